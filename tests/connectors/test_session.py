"""The session's protocol and the pool, against real shells on this machine."""

import os
import shutil
from io import BytesIO

import gevent
import pytest

from gpuprov import node
from gpuprov.connectors.channel import Process, UnreachableError
from gpuprov.connectors.lines import Lines
from gpuprov.connectors.pool import Allowance, Pool
from gpuprov.connectors.session import Command, Session
from tests.processes import is_running


@pytest.fixture(params=["sh", "bash --posix"])
def pool(request):
    chatty = f"echo Welcome; printf 'no newline' >&2; exec {request.param}"
    pool = Pool(lambda: Session(Process(["sh", "-c", chatty]), 60), Allowance())
    yield pool
    pool.close()


def run(pool, text, stdin="", timeout=60):
    stdout, stderr = bytearray(), bytearray()
    status = pool.run(Command(text, stdout.extend, stderr.extend, stdin, timeout))
    return status, bytes(stdout), bytes(stderr)


def eventually(condition):
    with gevent.Timeout(60):
        while not condition():
            gevent.sleep(0.01)


def test_a_reply_is_exactly_what_the_command_said(pool):
    assert run(pool, r"printf 'a\377\0b'; printf oops >&2; exit 3") == (3, b"a\xff\0b", b"oops")
    assert run(pool, "cat", "it's $HOME `x`\n\n") == (0, b"it's $HOME `x`\n\n", b"")
    assert run(pool, "cat") == (0, b"", b"")
    assert run(pool, "echo 'unclosed")[0] == 2
    assert run(pool, "kill -9 $$")[0] == 137


def test_commands_leave_nothing_to_the_next(pool):
    late = run(pool, "cd /; x=1; (sleep 0.1; echo late) &")
    assert late[1] == b"late\n"
    assert run(pool, 'echo "$PWD ${x-unset}"')[1].decode() == f"{os.getcwd()} unset\n"


def test_large_streams_pass_both_ways_at_once(pool):
    data = os.urandom(5 << 20)
    assert run(pool, "tee /dev/stderr", BytesIO(data)) == (0, data, data)


def test_unread_input_is_never_run(pool, tmp_path):
    assert run(pool, "exit 4", BytesIO(f"touch {tmp_path}/ran\n".encode() * 50_000))[0] == 4
    assert run(pool, "echo next")[1] == b"next\n"
    assert not (tmp_path / "ran").exists()


def test_giving_up_on_a_command_ends_all_of_it(pool, tmp_path):
    pid = tmp_path / "pid"
    waiting = gevent.spawn(run, pool, f"sleep 600 & echo $! >{pid}; wait", timeout=None)
    eventually(lambda: pid.exists() and pid.read_text())
    waiting.kill()
    eventually(lambda: not is_running(int(pid.read_text())))
    with pytest.raises(TimeoutError):
        run(pool, "sleep 600", timeout=0.1)
    assert run(pool, "echo again")[1] == b"again\n"


def test_a_long_command_blocks_no_other(pool, tmp_path):
    gate = tmp_path / "gate"
    os.mkfifo(gate)
    long = gevent.spawn(run, pool, f"cat {gate}")
    short = [gevent.spawn(run, pool, f"echo {n}") for n in range(20)]
    assert [greenlet.get()[1] for greenlet in short] == [b"%d\n" % n for n in range(20)]
    run(pool, f"echo opened >{gate}")
    assert long.get()[1] == b"opened\n"


def test_commands_queue_where_the_server_allows_one_session():
    opened = []

    def open_only_one():
        if opened:
            raise UnreachableError("refused")
        opened.append(Session(Process(["sh"]), 60))
        return opened[0]

    pool = Pool(open_only_one, Allowance())
    commands = [gevent.spawn(run, pool, f"echo {n}") for n in range(5)]
    assert [greenlet.get()[1] for greenlet in commands] == [b"%d\n" % n for n in range(5)]
    pool.close()


def test_a_shell_that_ended_while_idle_is_replaced():
    shells = []

    def open_session():
        shells.append(Process(["sh"]))
        return Session(shells[-1], 60)

    pool = Pool(open_session, Allowance())
    pool.connect()
    shells[0].sendall(b"exit\n")
    eventually(shells[0].has_ended)
    assert run(pool, "echo anew")[1] == b"anew\n"
    pool.close()


def test_a_failure_to_connect_gives_its_last_words():
    with pytest.raises(UnreachableError, match="no route"):
        Session(Process(["sh", "-c", "echo no route >&2; exit 255"]), 60)


def test_a_marker_may_arrive_a_byte_at_a_time():
    class Trickle(Process):
        def recv(self, size):
            return super().recv(1)

    pool = Pool(lambda: Session(Trickle(["sh"]), 60), Allowance())
    assert run(pool, "printf 'a\\n@gpuprov-b'; exit 12")[:2] == (12, b"a\n@gpuprov-b")
    pool.close()


def upload(pool, path, data, size=None):
    script = node.script("receive.sh", path=path, bytes=size or len(data))
    return run(pool, script, BytesIO(data))


def test_an_upload_replaces_a_file_whole_and_keeps_its_mode_and_links(pool, tmp_path):
    file, link = tmp_path / "it's a file", tmp_path / "link"
    shutil.copy("/bin/sh", file)
    file.chmod(0o750)
    link.symlink_to(file.name)
    with file.open("rb") as reader:
        assert upload(pool, link, b"new")[0] == 0
        assert reader.read(4) == b"\x7fELF"
    assert (file.read_bytes(), file.stat().st_mode & 0o777) == (b"new", 0o750)
    assert link.is_symlink()


def test_a_short_upload_leaves_nothing(pool, tmp_path):
    status, _, stderr = upload(pool, tmp_path / "file", b"half", size=8)
    assert status == 1
    assert b"cut short" in stderr
    assert b"not a regular file" in upload(pool, tmp_path, b"")[2]
    assert not list(tmp_path.iterdir())


def test_lines_survive_any_bytes_and_any_split():
    seen = []
    lines = Lines(seen.append)
    for block in (b"caf\xc3", b"\xa9\n\n\xff", b"\nlast"):
        lines.feed(block)
    lines.finish()
    assert seen == ["café", "", "\ufffd", "last"]
