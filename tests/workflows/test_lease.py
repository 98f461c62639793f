"""The rollout's lock on a node that reboots at an awkward moment."""

import itertools
import os
import subprocess

import gevent
import pytest

from gpuprov.errors import RemoteError
from gpuprov.workflows.maintenance.errors import PausedError
from gpuprov.workflows.maintenance.lease import Lease, Place, _identity


class Rebooting:
    """This machine, except that it misses the commands with these numbers."""

    def __init__(self, missed):
        self.missed, self.numbers = missed, itertools.count()

    def run(self, script, *_):
        if next(self.numbers) in self.missed:
            raise RemoteError("it does not answer")
        done = subprocess.run(["sh", "-c", script], capture_output=True, text=True)
        if done.returncode:
            raise RemoteError(done.stderr)
        return done.stdout.splitlines()


@pytest.fixture(autouse=True)
def yielding_sleep(monkeypatch):
    """As in the commands, where gevent patches it. Or else the heartbeat would block."""
    monkeypatch.setattr("time.sleep", gevent.sleep)


def lease_on(lock, missed):
    node = Rebooting(missed)
    return Lease(lambda _name: node, [Place("gpu1", str(lock), as_root=True)], print)


@pytest.mark.parametrize("missed", [{0}, {1, 2}], ids=["comes back", "goes down"])
def test_a_reboot_does_not_stop_the_rollout_and_the_lock_is_taken_afterwards(tmp_path, missed):
    lease = lease_on(tmp_path / "lock", missed)
    with lease.held():
        lease.confirm()
        assert os.readlink(tmp_path / "lock") == _identity(os.getpid())


def test_a_dead_controllers_lock_on_a_node_that_comes_back_is_taken_over(tmp_path):
    with subprocess.Popen("true") as dead:
        (tmp_path / "lock").symlink_to(_identity(dead.pid))
    lease = lease_on(tmp_path / "lock", {0})
    with lease.held():
        lease.confirm()
        assert os.readlink(tmp_path / "lock") == _identity(os.getpid())


def test_a_live_controllers_lock_on_a_node_that_comes_back_stops_the_rollout(tmp_path):
    (tmp_path / "lock").symlink_to(_identity(os.getppid()))
    lease = lease_on(tmp_path / "lock", {0})
    with lease.held(), pytest.raises(PausedError, match="has taken this rollout over"):
        lease.confirm()
    assert os.readlink(tmp_path / "lock") == _identity(os.getppid())


def test_a_node_that_answers_but_cannot_be_locked_stops_the_rollout(tmp_path):
    (tmp_path / "file").touch()
    lease = lease_on(tmp_path / "file" / "lock", set())
    with pytest.raises(PausedError, match="gpu1: the lock cannot be taken"), lease.held():
        pass
