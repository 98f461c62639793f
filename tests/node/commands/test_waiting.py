"""--wait where Slurm has already forgotten the job, as it does with a short MinJobAge."""

import subprocess

import pytest

from gpuprov.node.commands import CommandError
from gpuprov.node.commands.job import Job
from gpuprov.node.commands.request import parse
from gpuprov.node.commands.script import read_script
from gpuprov.node.commands.settings import Settings
from gpuprov.node.commands.waiting import wait
from gpuprov.site.commands import Jobs
from gpuprov.slurm.client import Slurm


@pytest.fixture
def waited(tmp_path, monkeypatch):
    for name, value in {"HOME": tmp_path, "CLUSTER_GPU_ENV": "", "SLURM_JOB_ID": 7}.items():
        monkeypatch.setenv(name, str(value))
    scontrol = tmp_path / "scontrol"
    scontrol.write_text("#!/bin/sh\necho 'error: Invalid job id specified' >&2; exit 1\n")
    scontrol.chmod(0o755)
    slurm, jobs = Slurm(path=str(tmp_path)), Jobs(gpus=0).model_dump()
    settings = Settings(str(tmp_path), None, slurm, {}, "", str(tmp_path), False, {}, jobs, {})

    def run(code):
        request = parse(["bash", "-c", code, "--wait"])
        job = Job(settings, request, read_script(request.command))
        subprocess.run(job.write(job.text([])), start_new_session=True, stdout=subprocess.DEVNULL)
        return wait(job, slurm, "7", tmp_path / "log")

    return run


def test_the_jobs_own_status_serves(waited):
    assert (waited("exit 0"), waited("exit 3")) == (0, 3)


def test_a_job_that_was_told_to_end_has_not_succeeded(waited):
    with pytest.raises(CommandError, match="no longer knows"):
        waited("trap 'exit 0' TERM; kill 0")
