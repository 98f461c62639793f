"""The faults, and the trial of one: strike, see that all is whole, and run once more."""

import os
import signal
import time
from contextlib import suppress

from tests.faults.cluster import ADMIN
from tests.faults.machines import processes

# Each returns whether there was anything to strike.


def kill_the_controller(cluster, deploy):
    deploy.kill()
    return deploy.wait() == -signal.SIGKILL


def cut_the_connection(cluster, _):
    cluster.hosts.pop("head", None)
    logins = list(processes("root", cluster.lab.lab.folder.disk("head"), f"sshd: {ADMIN}"))
    for login in logins:
        with suppress(ProcessLookupError):
            os.kill(login, signal.SIGKILL)
    return bool(logins)


def reboot_the_login_node(cluster, _):
    cluster.hosts.pop("head", None)
    cluster.lab.fault("head", "reboot")
    return True


def reboot_the_compute_node(cluster, _):
    cluster.hosts.pop("gpu1", None)
    cluster.lab.fault("gpu1", "reboot")
    return True


def cancel_the_job(cluster, _):
    return "Terminating job" in cluster.lab.slurm("sh", "-c", f"scancel -v -u {ADMIN} 2>&1")


def fill_the_disk(cluster, _):
    cluster.disk.fill()
    return True


def use_up_the_inodes(cluster, _):
    cluster.disk.fill(inodes=True)
    return True


ANYWHERE = (
    kill_the_controller,
    cut_the_connection,
    reboot_the_login_node,
    fill_the_disk,
    use_up_the_inodes,
)
IN_THE_JOB = (cancel_the_job, reboot_the_compute_node)


def interrupt(cluster, step, fault, files=None):
    cluster.ask_for_a_change()
    try:
        with cluster.deploying(files) as (deploy, steps):
            hit = step in steps and deploy.poll() is None and fault(cluster, deploy)
            time.sleep(0.2)  # for the signals to arrive before the command is let go
        cluster.assert_whole()
    finally:
        cluster.disk.make_room()
    return _recover(cluster, hit, deploy.returncode, cluster.output.read_text())


def spoil_the_download(cluster, damage, client):
    cluster.ask_for_a_change()
    cluster.mirror.spoil(damage, client)
    try:
        done = cluster.lab.deploy()
        hit = cluster.mirror.spoilt > 0
    finally:
        cluster.mirror.spoil(None)
    version, _ = cluster.assert_whole()
    assert (version == cluster.wanted) == (done.returncode == 0), done.stderr
    return _recover(cluster, hit, done.returncode, done.stderr)


def _recover(cluster, hit, status, said):
    """Says what became of the deploy. The fault has missed it unless it was running."""
    cluster.assert_one_run_converges()
    assert "\nTraceback" not in said, said
    return "missed" if not hit else "stopped" if status else "survived"
