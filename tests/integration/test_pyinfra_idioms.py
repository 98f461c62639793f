"""What a pyinfra user expects of a deploy. These tests run in order on one cluster."""

import json
import re
from collections import Counter
from textwrap import dedent

import pytest

from tests.integration.building import build_jobs, deployed, generation, listing, refused
from tests.integration.connecting import connecting
from tests.integration.people import edit_site
from tests.integration.warm_root import ROOT, TINY_ENV
from tests.packages import make_wheel

SITE = """
scheduler: {partition: gpu}
login: {nodes: head}
storage: {nodes: nas}
probe_timeout: 120
compute:
  a100: {nodes: gpu1, cpu: zen2, glibc: "2.28", driver: 535.104.05, gpu: {model: A100, count: 2}}
  plain: {nodes: "cpu[1-2]"}
profiles: {gcc: {modules: GCC}}
envs: {train: {file: train.yaml, profile: gcc}}
"""
BY_GROUP = """
    if "login" in host.groups:
        login()
    if "compute" in host.groups:
        compute()
"""


def env_with(*wheels):
    pip = ", ".join(f"./{wheel}-py3-none-any.whl" for wheel in wheels)
    return f"dependencies: [python=3.11, {{pip: [{pip}]}}]"


@pytest.fixture(scope="module")
def lab(make_module_lab):
    files = {"train.yaml": env_with("kept-1.0", "lost-1.0"), "tiny.yaml": TINY_ENV}
    lab = make_module_lab(SITE, files=files, lab="modules: {GCC/12: {}}", warm=True)
    for name, version in (("kept", "1.0"), ("kept", "2.0"), ("lost", "1.0"), ("gained", "1.0")):
        make_wheel(lab.folder, name, version)
    return lab


def own(lab, code):
    file = lab.folder / "own.py"
    imports = "import os\nfrom pyinfra import host\nfrom pyinfra.operations import python, server\n"
    imports += "from gpuprov.deploys import compute, gpu_env, login, steps\n"
    file.write_text(imports + dedent(code))
    return file


def test_a_node_without_a_root_fails_the_check_of_access(lab):
    marker = lab.path(f"{ROOT}/.gpuprov")
    marker.rename(marker.with_name("away"))
    output = refused(lab, "--limit=gpu1", deploy=own(lab, "steps.check_access()"))
    marker.with_name("away").rename(marker)
    assert f"{ROOT} cannot be read on this node" in output


def test_a_limit_plans_only_its_architectures(lab):
    def planned(*limits):
        output = deployed(lab, "--dry", *(f"--limit={name}" for name in limits))
        return re.findall(r"would build (\w+)", output)

    assert planned("a100", "login") == planned("gpu1") == ["train_a100"]
    assert planned() == ["train_a100", "train_plain"]


def test_a_first_dry_run_folds_gpuprovs_own_code(lab):
    output = deployed(lab, "--dry", "--diff", "--limit=login", "--limit=a100")
    assert len(re.findall(r"would write \d+ of gpuprov's own program files", output)) == 1
    assert "lines of gpuprov's own code]" in output
    assert "gpuprov_load GCC" in output
    assert "import " not in output
    assert "+ kept (pip) 1.0" in output
    assert not list(lab.site.locks.glob("*"))


def test_a_limit_builds_only_its_architectures(lab):
    deployed(lab, "--limit=a100", "--limit=login", deploy="deploys/compute.py")
    assert [job["JobName"] for job in build_jobs(lab)] == ["gpuprov-train_a100"]


def test_deploys_called_by_group_build_on_the_login_node(lab):
    plan = deployed(lab, "--dry", deploy=own(lab, BY_GROUP))
    assert re.findall(r"\[(\w+)\] +would build (\w+)", plan) == [("head", "train_plain")]

    deployed(lab, deploy=own(lab, BY_GROUP))

    command = f"source {ROOT}/bin/activate_gpu_env && python -c 'import kept'"
    assert lab.host("cpu2").run("bash -c %s", command).succeeded
    assert len(build_jobs(lab)) == 2
    assert lab.gpuprov("drift", lab.inventory).returncode == 0


@pytest.mark.parametrize("flags", [(), ("--dry",)])
def test_work_that_no_host_can_do_is_an_error(lab, flags):
    result = lab.deploy("--limit=storage", *flags)
    assert f"no host in this run can install in {ROOT}" in result.stderr
    assert result.returncode == (0 if flags else 1)  # pyinfra's --dry always exits 0


@pytest.mark.parametrize("flag", ["--serial", "--no-wait"])
def test_running_hosts_out_of_step_is_refused(lab, flag):
    output = refused(lab, flag)
    assert f"gpuprov refuses {flag}" in output
    assert "Starting operation" not in output


def test_the_deploy_file_and_the_function_are_one_list(lab):
    def operations(output):
        return re.findall(r"Starting operation: .*\| (.*?) *$", output, re.MULTILINE)

    by_function = deployed(lab, deploy=own(lab, "gpu_env(_sudo=False)"))
    assert operations(by_function) == operations(deployed(lab))
    assert "Build envs" in operations(by_function)
    assert "] Success" not in by_function


def test_global_arguments_reach_the_operations(lab):
    activate = lab.path(f"{ROOT}/bin/activate_gpu_env")
    activate.unlink()
    deployed(lab, deploy=own(lab, "gpu_env(_if=lambda: False)"))
    assert not activate.exists()
    hidden = "steps.check_gpus(_env={'PATH': '/usr/local/nowhere:/sbin'})"
    assert "[gpu1] Error" in refused(lab, "--limit=gpu1", deploy=own(lab, hidden))


def test_an_own_operation_runs_between_two_steps_and_a_step_can_be_dropped(lab):
    code = f"""
        steps.user_commands()
        if "compute" in host.groups:
            server.shell("cp {ROOT}/bin/activate_gpu_env /tmp/seen")
        steps.check_gpus()
    """
    output = deployed(lab, deploy=own(lab, code))
    assert lab.host("cpu2").file("/tmp/seen").exists
    assert "Build envs" not in output


def test_a_module_that_an_own_operation_removes_on_one_node_is_missed_on_another(lab):
    modules = lab.path("/easybuild/a100/modules/GCC", "head")
    code = f"""
        steps.base_conda()
        if "login" in host.groups:
            python.call(lambda: os.rename("{modules}", "{modules.parent.parent}/away"))
        steps.check_access()
    """
    output = refused(lab, "--limit=login", "--limit=a100", deploy=own(lab, code))
    (modules.parent.parent / "away").rename(modules)
    assert re.search(r"gpu1.*there is no module GCC", output)


@pytest.mark.parametrize(
    ("code", "limit"),
    [
        ("steps.user_commands(_run_once=True)", "*"),
        ("steps.user_commands(_if=lambda: 'compute' in host.groups)", "*"),
        (BY_GROUP, "compute"),
    ],
)
def test_shared_work_is_done_when_the_login_node_does_not_run_the_step(lab, code, limit):
    lab.path(f"{ROOT}/bin/activate_gpu_env").unlink()
    deployed(lab, f"--limit={limit}", deploy=own(lab, code))
    assert lab.host("head").file(f"{ROOT}/bin/activate_gpu_env").exists


@pytest.mark.parametrize("code", ["login()\ncompute()", "gpu_env(_env={'A': '1'})"])
def test_a_fanned_out_deploy_elects_no_dead_node(lab, code):
    lab.fault("cpu1", "sshd-stopped")
    result = lab.deploy("--json", deploy=own(lab, code), env=connecting(lab, fan_out="always"))
    lab.clear_faults()
    assert json.loads(result.stdout)["results"]["failed_hosts"] == ["cpu1"], result.stderr


def test_an_idle_deploy_and_the_gpu_facts_take_one_command_on_a_compute_node(lab):
    code = """
        from gpuprov.facts.cuda import Cuda
        from gpuprov.facts.rocm import Rocm

        gpu_env()
        if "compute" in host.groups:
            host.log(f"{host.get_fact(Cuda)['driver']} and {host.get_fact(Rocm)['status']}")
    """
    output = deployed(lab, "--debug", deploy=own(lab, code))
    assert re.search(r"\[gpu1\] 535.104.05 and absent", output)
    counts = Counter(re.findall(r"Running a command on (\w+)", output))
    assert [counts[node] for node in lab.site.class_of] == [1, 1, 1]


def test_dry_with_diff_is_fit_for_a_change_ticket(lab):
    (lab.folder / "train.yaml").write_text(env_with("kept-2.0", "gained-1.0"))
    lab.site_file.write_text(
        lab.site_file.read_text()
        .replace("envs: {", "envs: {tiny: {file: tiny.yaml, only: a100}, ")
        .replace("{modules: GCC}", "{modules: GCC, steps: [{set: {CC: gcc}}]}")
    )
    before = listing(lab.host("head"), ROOT), sorted(map(str, lab.site.locks.iterdir()))

    output = deployed(lab, "--dry", "--diff", "--limit=login", "--limit=a100")

    lines = [line.strip().removeprefix("[head]").strip() for line in output.splitlines()]
    at = next(n for n, line in enumerate(lines) if line.startswith("train_a100 (not locked yet"))
    changes = ["+ gained (pip) 1.0", "~ kept (pip) 1.0 -> 2.0", "- lost (pip) 1.0"]
    assert lines[at + 1 : at + 4] == changes
    assert "change the default env from train to tiny once tiny_a100 is published" in output
    assert {f"+++ {ROOT}/profiles/gcc.profile", "+    export CC=gcc"} <= set(lines)
    assert (listing(lab.host("head"), ROOT), sorted(map(str, lab.site.locks.iterdir()))) == before


def test_a_failed_build_ends_with_its_name(lab):
    edit_site(lab, envs={"train": {"file": "train.yaml", "checks": ["exit 7"]}})
    result = lab.deploy("--limit=login", "--limit=a100", "--json")
    assert json.loads(result.stdout)["results"]["failed_hosts"] == ["head"]
    assert "Error: 1 of 1 builds did not succeed: train_a100" in result.stderr
    assert "executed 0 commands" not in result.stderr
    assert generation(lab, "train_a100") == 1
