"""The main job, on EMBL's hardware with a short env. These tests run in order on one cluster."""

import json
import re
from pathlib import Path

import pytest

from tests.integration.building import (
    build_jobs,
    deployed,
    in_env,
    listing,
    output_in_env,
    refused,
)
from tests.integration.connecting import connecting

pytestmark = pytest.mark.also_on("24.11")

ROOT = "/g/mylab/gpuprov"
SHORT = """
site:
  probe_timeout: 120
  envs: {cluster_gpu: {file: short.yaml, from_module: [], module_builds: {torch: }, imports: []}}
"""
ARCH_OF = {
    "gpu4": "haswell",
    "gpu6": "skylake",
    "gpu10": "skylake",
    "gpu11": "rome",
    "gpu21": "rome",
    "gpu23": "rome",
}


@pytest.fixture(scope="module")
def lab(make_module_lab):
    files = {"short.yaml": "dependencies: [python 3.11.*, tqdm, {pip: [iniconfig]}]"}
    return make_module_lab(Path("inventories/embl.py"), files=files, lab=SHORT)


def test_dry_on_a_bare_cluster_lists_the_work_and_writes_nothing(lab):
    before = listing(lab.host("embl-login"), "/g", "~")
    output = deployed(lab, "--dry", "--limit=embl-login")
    assert f"would install conda-forge-any in {ROOT}/conda" in output
    for arch in ("haswell", "skylake", "rome"):
        assert f"would build cluster_gpu_{arch} (not built)" in output
    assert "would fail" not in output
    assert listing(lab.host("embl-login"), "/g", "~") == before
    assert not list(lab.site.locks.glob("*"))
    assert not lab.jobs()


def test_each_architecture_is_built_in_a_job_on_its_own_nodes(lab):
    output = deployed(lab)
    assert output.count("installed conda ") == 1
    assert "computation is unchecked" in output
    site, jobs = lab.site, build_jobs(lab)
    ran_on = {job["JobName"]: site.arch_of(site.class_of[job["NodeList"]]) for job in jobs}
    assert ran_on == {f"gpuprov-cluster_gpu_{arch}": arch for arch in site.archs}
    assert len(jobs) == 3
    assert lab.host("gpu11").check_output(f"{ROOT}/conda/bin/conda --version").startswith("conda")


@pytest.mark.parametrize(("node", "arch"), ARCH_OF.items())
def test_activation_gives_the_architectures_python(lab, node, arch):
    command = 'python -c "import sys, tqdm, iniconfig; print(sys.prefix)"; echo $GPU_PY $EBROOTGCC'
    prefix = f"{ROOT}/generations/cluster_gpu_{arch}/1"
    modules = f"/easybuild/{arch}/software/GCC/12.3.0"
    shell = "zsh" if node == "gpu21" else "bash"
    answer = output_in_env(lab.host(node, "labuser"), command, root=ROOT, shell=shell)
    assert answer.split() == [prefix, f"{prefix}/bin/python", modules]


def test_a_job_drops_the_modules_and_env_of_the_node_that_sent_it(lab):
    job = f"source {ROOT}/bin/activate_gpu_env; echo $EBROOTGCC $MODULEPATH $PATH"
    send = f"srun -p gpu -w gpu11 bash -euc '{job}' script an-argument"
    answer = output_in_env(lab.host("gpu4"), send, root=ROOT)
    assert "/easybuild/rome/software/GCC" in answer
    assert "cluster_gpu_rome/1/bin" in answer
    assert "haswell" not in answer


def test_activation_beats_aliases(lab):
    script = (
        f"shopt -s expand_aliases\nalias python=false pip=false\n"
        f"source {ROOT}/bin/activate_gpu_env\npip --version"
    )
    assert "cluster_gpu_rome" in lab.host("gpu11").check_output("bash -c %s", script)


def test_an_unknown_env_is_refused_with_the_choices(lab):
    result = in_env(lab.host("gpu4"), "echo went on", name="nosuch", root=ROOT)
    assert result.rc == 1
    assert "nosuch_haswell is not built. Built for it: cluster_gpu." in result.stderr
    assert not result.stdout


def test_an_unlisted_host_goes_by_its_cpu_or_is_refused(lab):
    def arch_when_unlisted(node, archs):
        edits = f's/{node}\\b/other/g; s/^archs=.*/archs="{archs}"/'
        return lab.host(node).run(f"sed %s {ROOT}/libexec/node_arch | sh", edits)

    assert arch_when_unlisted("gpu6", "haswell skylake rome").stdout == "skylake\n"
    assert arch_when_unlisted("gpu11", "haswell skylake rome").stdout == "rome\n"
    assert "fits its CPU and GPU" in arch_when_unlisted("gpu4", "skylake rome").stderr
    assert "equally well" in arch_when_unlisted("gpu11", "rome rome").stderr


def test_a_second_run_changes_nothing_and_needs_no_network(lab):
    lab.fault("embl-login", "no-network")
    before, jobs = listing(lab.host("embl-login"), "/g", "~"), len(lab.jobs())
    no_network = dict.fromkeys(("https_proxy", "HTTPS_PROXY", "ALL_PROXY"), "http://127.0.0.1:0")
    result = lab.deploy("--json", env=no_network)
    lab.clear_faults()
    assert result.returncode == 0, result.stderr
    totals = json.loads(result.stdout)["results"]["totals"]
    assert totals["no_change"] == totals["hosts"] > 0
    assert listing(lab.host("embl-login"), "/g", "~") == before
    assert len(lab.jobs()) == jobs


def test_nothing_lands_in_the_home_folder(lab):
    found = lab.host("embl-login").check_output("ls -A ~").split()
    assert not {".conda", ".cache", ".mamba", ".condarc", ".local"} & set(found)


def test_nodes_that_slurm_has_down_are_named_and_skipped(lab):
    lab.fault("gpu12", "down")
    lab.fault("gpu13", "powered-off")
    output = deployed(lab, "--limit=gpu1[1-3]")
    skipped = [line.split()[0] for line in output.splitlines() if "Skipped: " in line]
    assert sorted(skipped) == ["[gpu12]", "[gpu13]"]


def test_a_fanned_out_deploy_asks_from_the_login_node_and_elects_no_dead_node(lab):
    """gpu6 would speak for skylake's modules. The controller has no way into gpu8."""
    lab.fault("gpu6", "dead")
    env = connecting(lab, "Host gpu8\n PubkeyAuthentication no", fan_out="always")
    result = lab.deploy("--json", "--limit=embl-login", "--limit=gpu[6-8]", env=env)
    lab.clear_faults()
    assert result.returncode == 1
    assert re.findall(r"\[(.*)\] +(Unreachable|Error)", result.stderr) == [("gpu6", "Unreachable")]
    assert re.findall(r"\[(.*)\] +Connected", result.stderr) == ["embl-login"]
    results = json.loads(result.stdout)["results"]
    assert results["failed_hosts"] == ["gpu6"]
    assert results["totals"]["no_change"] == results["totals"]["hosts"] > 0
    assert "no skylake node is in this run" not in result.stderr


def test_a_dead_node_and_a_hung_tool_are_named_and_the_others_finish(lab):
    lab.fault("gpu7", "dead")
    lab.fault("gpu8", "hang")
    lab.host("embl-login").check_output(f"rm {ROOT}/bin/activate_gpu_env")
    limits = ("--limit=embl-login", "--limit=gpu[6-8]", "--data=gpuprov_probe_timeout=15")
    output = refused(lab, *limits)
    lines = {node: [x for x in output.splitlines() if f"[{node}]" in x] for node in lab.site.nodes}
    assert any("connect" in line.lower() for line in lines["gpu7"])
    assert any("hung" in line for line in lines["gpu8"])
    assert not any("Error" in line for line in lines["gpu6"] + lines["embl-login"])
    assert output_in_env(lab.host("gpu6"), "python -V", root=ROOT).startswith("Python 3.11")
