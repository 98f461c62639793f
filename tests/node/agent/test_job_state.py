"""Waiting for builds' jobs, with a stand-in for squeue and a clock that the test moves."""

import os
import time
from dataclasses import replace
from itertools import count

import pytest

from gpuprov.node.agent import launch, records, slurm
from gpuprov.node.agent.protocol import Failed, InProgress
from gpuprov.node.layout import EnvPaths
from gpuprov.slurm import SlurmError
from gpuprov.slurm.client import QueuedJob


class Cluster:
    def __init__(self, root):
        self.root, self.now, self.squeues = root, 1_800_000_007.0, 0
        self.states, self.is_up, self.ids = {}, True, count(1)

    def submit(self):
        job = str(next(self.ids))
        paths = EnvPaths(self.root, f"env{job}_rome")
        records.write(paths.build(1) / "plan.json", {"job": {"nodes": ["gpu1"]}})
        records.write(paths.build(1) / "runner.json", {"job": job, "submitted": self.now})
        self.states[paths.build(1)] = job, "PENDING"
        return paths

    def squeue(self, _user):
        self.squeues += 1
        if not self.is_up:
            raise SlurmError("no controller")
        return [
            QueuedJob(job, "", state, "Priority", "", "", "", str(folder))
            for folder, (job, state) in self.states.items()
        ]

    def leave(self, paths, name, text=""):
        (paths.build(1) / name).write_text(text)
        os.utime(paths.build(1) / name, (self.now, self.now))

    def watch(self, builds, seconds, step=1):
        for _ in range(0, seconds, step):
            self.now += step
            found = [launch.status(paths, 1, is_waiting=True) for paths in builds]
        return found


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    cluster = Cluster(tmp_path)
    monkeypatch.setattr(time, "time", lambda: cluster.now)
    monkeypatch.setattr(slurm, "build_jobs", cluster.squeue)
    return cluster


@pytest.mark.parametrize("is_up", [True, False])
def test_builds_share_thirty_questions_an_hour(cluster, is_up):
    cluster.is_up, builds = is_up, []
    for _ in range(6):
        builds.append(cluster.submit())
        found = cluster.watch(builds, 600, step=6)
    assert 30 <= cluster.squeues <= 31
    assert {each.state for each in found} == {"queued" if is_up else "unknown"}


def test_two_admins_take_turns(cluster, monkeypatch):
    paths, turns = cluster.submit(), []
    for _ in range(0, 1200, 3):
        cluster.now += 3
        for admin in (1001, 1002):
            monkeypatch.setattr(os, "getuid", lambda admin=admin: admin)
            before = cluster.squeues
            assert launch.status(paths, 1, is_waiting=True).state == "queued"
            turns += [admin] * (cluster.squeues - before)
    assert turns == [1001, 1002] * 5 + [1001]


def test_a_refused_submission_is_not_taken_for_the_job(cluster, monkeypatch):
    paths = cluster.submit()
    [job] = cluster.squeue(0)
    refused = replace(job, id="0", state="FAILED")
    monkeypatch.setattr(slurm, "build_jobs", lambda _: [refused, job])
    assert cluster.watch([paths], 1)[0].state == "queued"


def test_a_start_needs_no_question(cluster):
    paths = cluster.submit()
    assert cluster.watch([paths], 1) == [InProgress("queued", "queued as job 1 (Priority)")]
    cluster.leave(paths, "started", "1 gpu1\n")
    assert cluster.watch([paths], 1) == [InProgress("running", "running as job 1 on gpu1")]
    assert cluster.squeues == 1


@pytest.mark.parametrize(("last_file", "seconds"), [("ended", 4), ("heartbeat", 24), (None, 125)])
def test_a_cancelled_job_is_noticed(cluster, last_file, seconds):
    paths = cluster.submit()
    cluster.watch([paths], 1)
    if last_file:
        cluster.leave(paths, last_file)
    cluster.states[paths.build(1)] = "1", "CANCELLED"
    [failed] = cluster.watch([paths], seconds)
    assert isinstance(failed, Failed)
    assert failed.reason.startswith("job 1 ended CANCELLED")


def test_a_job_that_slurm_cannot_end_is_asked_about_ever_less(cluster):
    paths = cluster.submit()
    cluster.leave(paths, "ended")
    cluster.states[paths.build(1)] = "1", "COMPLETING"
    assert cluster.watch([paths], 3600, step=2)[0].state == "running"
    assert cluster.squeues < 40
