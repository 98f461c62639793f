"""A cluster that a released gpuprov deployed, under this one."""

import pytest

from tests.integration.building import (
    ONE_ARCH,
    build_jobs,
    deployed,
    eventually,
    generation,
    output_in_env,
)
from tests.integration.releases import RELEASES, checkout_of
from tests.integration.warm_root import ROOT
from tests.packages import make_wheel

SITE = f"""{ONE_ARCH}
probe_timeout: 120
profiles: {{gcc: {{modules: GCC}}}}
envs: {{train: {{file: env.yaml, profile: gcc}}}}
"""
ENV = "dependencies: [python=3.11, {pip: [./demo-1.0-py3-none-any.whl]}]"


@pytest.mark.parametrize("release", RELEASES)
def test_an_upgrade_rebuilds_nothing_and_leaves_no_drift(make_lab, tmp_path, release):
    released = {"PYTHONPATH": str(checkout_of(release, tmp_path) / "src")}
    lab = make_lab(SITE, files={"env.yaml": ENV}, lab="modules: {GCC/12: {}}", warm=True)
    make_wheel(lab.folder, "demo", "1.0")
    old_deploy = tmp_path / "deploys/gpu_env.py"
    assert "operation: Verify nodes" in deployed(lab, deploy=old_deploy, env=released)
    snapshot = lab.folder / "released.json"
    assert lab.gpuprov("drift", lab.inventory, "--save", snapshot, env=released).returncode == 0
    lock = (lab.site.locks / "train_rome.lock").read_bytes()
    head, job = lab.host("head"), f"{ROOT}/bin/submit_gpu_job python -c 'print(6 * 7)' --dry_run"
    queued = head.check_output(f"{job} | sbatch --parsable --hold --output=/shared/queued.log")

    assert "Check CPUs, GPUs and drivers" in deployed(lab, deploy=old_deploy)

    head.check_output(f"scontrol release {queued}")
    eventually(lambda: lab.jobs()[-1]["JobState"] in ("COMPLETED", "FAILED"))
    assert lab.path("/shared/queued.log").read_text().endswith("\n42\n")
    assert (generation(lab, "train_rome"), len(build_jobs(lab))) == (1, 1)
    assert (lab.site.locks / "train_rome.lock").read_bytes() == lock
    assert output_in_env(lab.host("gpu1"), "python -c 'import demo; print(1)'") == "1"
    assert head.run(f"{ROOT}/bin/submit_gpu_job --dry_run python").succeeded
    drift = lab.gpuprov("drift", lab.inventory, "--deep")
    assert drift.returncode == 0, drift.stdout
    assert "] Success" not in deployed(lab)
    past = lab.gpuprov("drift", lab.inventory, "--from", snapshot)
    assert "unchecked" not in past.stdout, past.stdout
    assert "train_rome" not in past.stdout, past.stdout
