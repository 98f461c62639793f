"""gc beside work that it cannot look into. These tests run in order on one env."""

import os
import time

import pytest

from tests.integration.building import eventually
from tests.integration.life_cycle.model import LAB, Cluster, site_text
from tests.integration.users import as_user
from tests.integration.warm_root import ROOT

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="a lab without root has one user")

FIRST, LEASES = f"{ROOT}/generations/ml_rome/1", f"{ROOT}/generations/ml_rome/leases/1"
INHERITED = f"export PATH={FIRST}/bin:$PATH GPUPROV_GENERATION={FIRST}"


@pytest.fixture(scope="module")
def cluster(make_module_lab):
    """A user starts a job on generation 1. The env then changes twice."""
    cluster = Cluster(make_module_lab(site_text("rome", {}), lab=LAB, warm=True), seed=0)
    job = cluster.users.start("labuser", "inherit", "ml")
    eventually(lambda: job.says("started"))
    cluster.step_edit()
    cluster.step_edit()
    return cluster


def verdict(cluster, *options):
    done = cluster.lab.gpuprov("env", "gc", cluster.lab.site_file, *options)
    assert done.returncode == 0, done.stdout + done.stderr
    cluster.users.check()
    return done.stdout.partition("ml_rome 1: ")[2].partition("\n")[0]


def age_leases(cluster, days):
    for lease in cluster.lab.path(LEASES).iterdir():
        os.utime(lease, (0, time.time() - days * 86400))


def test_a_job_that_inherited_the_env_from_another_keeps_it(cluster):
    time.sleep(3)  # so that the child is newer than the change, beyond the clocks' slack
    [parent] = cluster.users.live
    child = cluster.users.chain(parent)
    eventually(lambda: child.says("started") and cluster.users.state(parent) == "COMPLETED")
    age_leases(cluster, 3)
    said = verdict(cluster, "--older-than=0")
    assert said == f"kept, as labuser has used it, and job {child.job} may have inherited it"


def test_a_requeued_job_keeps_it(cluster):
    [job] = cluster.users.live
    cluster.users.requeue(job)
    age_leases(cluster, 30)
    assert verdict(cluster, "--older-than=0").startswith(f"kept, as job {job.job} is older")
    cluster.finish_all()


def test_a_shell_loop_keeps_it_though_it_never_activates_again(cluster):
    bob, leases = as_user(cluster.lab, "head", "bob"), cluster.lab.path(LEASES)
    age_leases(cluster, 30)
    loop = "while [ ! -e /shared/stop ]; do python -c pass; sleep 2; done"
    bob(f"{INHERITED}; HOME=/none setsid bash -c '{loop}' &>/dev/null &")
    eventually(lambda: any(lease.stat().st_mtime > time.time() - 60 for lease in leases.iterdir()))
    assert "kept, as bob " in verdict(cluster, "--older-than=0")
    cluster.lab.path("/shared/stop").touch()
    eventually(lambda: bob("pgrep -u bob -f 'python -[c] pass'").rc)


def test_a_venv_of_the_envs_python_keeps_it_and_its_own_sitecustomize(cluster):
    bob = as_user(cluster.lab, "head", "bob")
    assert bob(f"{FIRST}/bin/python -m venv --without-pip venv").succeeded
    bob("echo 'print(\"mine\")' >venv/lib/python3.11/site-packages/sitecustomize.py")
    bob(f"rm {LEASES}/$UID.*")
    assert bob("venv/bin/python -c pass").stdout == "mine\n"
    assert verdict(cluster, "--older-than=0") == "kept, as bob used it a moment ago"


def test_many_ranks_write_one_lease_in_a_period(cluster):
    bob = as_user(cluster.lab, "gpu1", "bob")
    show = f"stat -c '%n %y' {LEASES}/$UID.* 2>/dev/null"
    rank = f"(source activate_gpu_env ml@1 && python -c pass && {show})"
    seen = set(bob(f"for rank in {{1..16}}; do {rank} & done; wait").stdout.splitlines())
    assert 0 < len(seen) == len({line.split()[0] for line in seen}) < 4


def test_a_grace_period_that_is_no_number_is_refused(cluster):
    done = cluster.lab.gpuprov("env", "gc", cluster.lab.site_file, "--older-than=nan")
    assert (done.returncode, "must be a number" in done.stderr) == (2, True)


def test_it_goes_once_nothing_has_used_it_for_the_grace_period(cluster):
    age_leases(cluster, 3)
    assert "used it less than 7 days ago" in verdict(cluster)
    age_leases(cluster, 8)
    assert "it was replaced less than 7 days ago" in verdict(cluster)
    assert verdict(cluster, "--older-than=0") == "removed"
    assert not cluster.lab.path(FIRST).exists()
    assert not cluster.lab.path(LEASES).exists()
