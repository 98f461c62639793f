"""The lock that keeps two admins apart, under dash or whatever sh is."""

import os
import subprocess

import pytest

from gpuprov import node


@pytest.fixture
def start(tmp_path):
    (tmp_path / "state").mkdir()

    def start(commands, stale_seconds=600):
        script = node.script("install/root.sh", "install/lock.sh", root=tmp_path)
        return subprocess.Popen(
            ["sh", "-c", f"{script}\ntake_lock it\n{commands}"],
            cwd=tmp_path,
            env=os.environ | {"GPUPROV_LOCK_STALE_SECONDS": str(stale_seconds)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )

    return start


def test_holders_take_turns_even_when_all_find_a_dead_ones_lock(start, tmp_path):
    dead = start("echo held; read -r _")
    dead.stdout.readline()
    dead.kill()
    dead.wait()
    (tmp_path / "count").write_text("0")
    racers = [start("n=$(cat count); sleep 0.05; echo $((n + 1)) >count") for _ in range(8)]
    assert [racer.wait(300) for racer in racers] == [0] * 8
    assert (tmp_path / "count").read_text() == "8\n"
    assert not list((tmp_path / "state").iterdir())


def test_the_lock_of_a_silent_holder_on_another_node_is_recovered(start, tmp_path):
    (tmp_path / "state/it.lock").symlink_to("elsewhere:1000:42:1")
    assert start("true", stale_seconds=1).wait(300) == 0


def test_a_live_holder_is_waited_for(start):
    holder = start("echo held; read -r _ || :")
    holder.stdout.readline()
    waiter = start("true")
    with pytest.raises(subprocess.TimeoutExpired):
        waiter.wait(1)
    holder.stdin.close()
    assert (holder.wait(300), waiter.wait(300)) == (0, 0)


def test_a_lock_from_before_a_reboot_is_taken_at_once_though_its_pid_is_in_use(start, tmp_path):
    holder = f"{os.uname().nodename}:{os.getuid()}:{os.getpid()}:0"
    (tmp_path / "state/it.lock").symlink_to(holder)
    assert start("true").wait(300) == 0
