"""Renames and other switches under jobs. These tests run in order on one cluster."""

import json
import os

import pytest

from tests.integration.building import (
    build_jobs,
    deployed,
    eventually,
    generation,
    output_in_env,
    refused,
    write_site,
)
from tests.integration.life_cycle.model import LAB, Cluster, Env, site_text
from tests.integration.users import wheel
from tests.integration.warm_root import ROOT

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(os.geteuid() != 0, reason="a lab without root has one user"),
]


@pytest.fixture(scope="module")
def cluster(make_module_lab):
    cluster = Cluster(make_module_lab(site_text("rome", {}), lab=LAB, warm=True), seed=0)
    cluster.step_edit()
    return cluster


def version(cluster, name="", node="gpu1"):
    return int(output_in_env(cluster.lab.host(node, "labuser"), "echo $VERSION", name=name))


def findings(lab):
    found = json.loads(lab.gpuprov("drift", lab.site_file, "--json").stdout)["findings"]
    return {finding["check"]: finding for finding in found}


def let_the_builds_end(cluster):
    cluster.set_paused(False)
    eventually(lambda: "gpuprov-" not in cluster.lab.slurm("squeue", "-o%j"))


def test_a_build_that_was_queued_before_a_rollback_does_not_undo_it(cluster):
    cluster.set_paused(True)
    assert "left a build" in cluster.step_edit()
    cluster.env_command("rollback", "ml")
    let_the_builds_end(cluster)
    assert cluster.save_and_deploy() == "0 built, 0 renamed"
    assert (version(cluster), version(cluster, "ml@next")) == (0, 2)
    cluster.env_command("rollback", "ml", "--release")
    assert cluster.save_and_deploy() == "0 built, 0 renamed"
    assert version(cluster) == 2


def test_renaming_the_arch_and_the_env_builds_nothing_and_spares_queued_jobs(cluster):
    lab, builds = cluster.lab, len(build_jobs(cluster.lab))
    cluster.set_paused(True)
    for how, name in [("submit", ""), ("submit", "ml@1"), ("by name", "ml")]:
        assert cluster.users.start("labuser", how, name)
    bob = cluster.users.shell["bob"]
    assert bob(f"setup_env.sh --add {wheel(lab, 'mine')}").succeeded
    cluster.env_command("protect", "ml@1")
    cluster.arch, cluster.envs[0].name = "zen2", "train"
    assert cluster.save_and_deploy() == "0 built, 2 renamed"
    assert "ml_rome: generation 1 is no longer" in cluster.env_command(
        "protect", "ml@1", "--release"
    )
    assert (cluster.mapped_arch(), version(cluster), version(cluster, "train@1")) == ("zen2", 2, 0)
    assert lab.gpuprov("lock", lab.site_file, "--check").returncode == 0
    assert set(findings(lab)) == {"env ml_rome", "env ml_zen2"}
    assert bob("source activate_gpu_env ml && python -c 'import mine'").succeeded
    assert "ml_zen2: kept, as job" in lab.gpuprov("env", "remove", lab.site_file, "ml").stdout
    cluster.finish_all()
    assert "] Success" not in deployed(lab)
    assert len(build_jobs(lab)) == builds


def test_renaming_back_keeps_a_rollback_that_was_made_under_the_other_name(cluster):
    cluster.envs[0].name = "ml"
    assert cluster.save_and_deploy() == "0 built, 1 renamed"
    assert "held at generation 2" in cluster.env_command("rollback", "ml")
    cluster.arch = "rome"
    assert cluster.save_and_deploy().startswith("0 built")
    assert (cluster.mapped_arch(), version(cluster)) == ("rome", 1)
    cluster.env_command("rollback", "ml", "--to=3")
    cluster.arch, cluster.envs[0].name = "zen2", "train"
    assert cluster.save_and_deploy().startswith("0 built")
    assert version(cluster) == 2


def test_a_new_default_waits_for_its_build(cluster):
    cluster.set_paused(True)
    cluster.envs = [Env("fresh", 7)]
    assert "left a build" in cluster.save_and_deploy()
    assert version(cluster) == 2
    assert "from train to fresh once fresh_zen2" in findings(cluster.lab)["switch"]["actual"]
    assert "Deploy first" in cluster.env_command("remove", "train")
    assert cluster.users.start("bob", "submit", "")
    cluster.envs[0].manual = True  # The build that is queued must obey this.
    cluster.save_and_deploy()
    let_the_builds_end(cluster)
    assert (version(cluster), version(cluster, "fresh@next")) == (2, 7)
    cluster.envs[0].manual = False
    cluster.save_and_deploy()
    assert version(cluster) == 7
    cluster.finish_all()


def test_a_node_keeps_its_arch_while_the_new_ones_build_fails(cluster):
    lab = cluster.lab
    site = """
scheduler: {partition: gpu}
login: {nodes: head}
compute:
  zen2: {nodes: gpu1, cpu: zen2, glibc: "2.28"}
  own: {nodes: gpu2, cpu: zen2, glibc: "2.28"}
profiles: {tag: {arch: {zen2: {steps: [set: {TAG: old}]}, own: {steps: [set: {TAG: new}]}}}}
envs: {fresh: {file: fresh.yaml, arch: {own: {checks: [test -e /shared/fixed]}}}}
"""
    node, tag = lab.host("gpu2", "labuser"), f". {ROOT}/profiles/tag.profile; echo $TAG"
    write_site(lab, site)
    assert "fresh_own: the check" in refused(lab)
    assert (version(cluster, node="gpu2"), node.check_output("bash -c %s", tag)) == (7, "old")
    failed = findings(lab)["env fresh_own"]
    assert (failed["mendable"], "Its last build failed: the check" in failed["fix"]) == (
        False,
        True,
    )

    lab.path("/shared/fixed").touch()
    deployed(lab)
    assert generation(lab, "fresh_own") == 2
    assert "/fresh_own/2" in output_in_env(node, "echo $GPUPROV_GENERATION")
    assert node.check_output("bash -c %s", tag) == "new"
