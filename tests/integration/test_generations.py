"""Updates on a busy cluster. These tests run in order on one env."""

import json
import os
import signal
import subprocess
import time

import pytest

from tests.integration.building import (
    ONE_ARCH,
    build_jobs,
    deployed,
    eventually,
    generation,
    in_env,
    output_in_env,
    refused,
    write_site,
)
from tests.integration.connecting import kill_its_ssh
from tests.integration.warm_root import ROOT
from tests.packages import make_wheel

VERSION = "python -c 'import iniconfig, importlib.metadata as m; print(m.version(\"iniconfig\"))'"
GATE = "while [ -e /shared/gate ]; do touch /shared/waiting; sleep 0.2; done"
SITE = ONE_ARCH + f"group: mylab\nenvs: {{ml: {{file: env.yaml, checks: ['{GATE}', '%s']}}}}"


def ask_for(lab, requirement, check="true"):
    (lab.folder / "env.yaml").write_text(f"dependencies: [python=3.11, pip: [{requirement}]]")
    write_site(lab, SITE % check)


def version_now(lab):
    return output_in_env(lab.host("gpu1", "labuser"), VERSION)


def env_command(lab, verb, *arguments):
    result = lab.gpuprov("env", verb, lab.site_file, *arguments)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def deploy_up_to_the_gate(lab):
    lab.host("head").check_output("touch /shared/gate && rm -f /shared/waiting")
    deploy = lab.popen("pyinfra", "-y", lab.inventory, "deploys/gpu_env.py")
    eventually(lambda: lab.path("/shared/waiting").exists() or deploy.poll() is not None)
    assert deploy.poll() is None, deploy.stdout.read()
    return deploy


def interrupted(lab, strike, *flags):
    """The rest of what a deploy says, if it is struck while it waits for the build."""
    command = "pyinfra", "-y", *flags, lab.inventory, "deploys/gpu_env.py"
    deploy = lab.popen(*command, start_new_session=True)
    assert any("ml_rome: the check" in line for line in deploy.stdout)
    time.sleep(0.3)
    strike(deploy.pid)
    return deploy.communicate(timeout=60)[0]


@pytest.fixture(scope="module")
def lab(make_module_lab):
    lab = make_module_lab(SITE % "true", files={"env.yaml": "dependencies: []"}, warm=True)
    lab.host("head").check_output("echo 'umask 077' >~/.bashrc")
    ask_for(lab, "iniconfig==2.0.0")
    deployed(lab)
    return lab


@pytest.fixture(autouse=True)
def open_gate(lab):
    """Or else every deploy after a failed test would wait at it."""
    yield
    lab.path("/shared/gate").unlink(missing_ok=True)


def test_a_running_job_keeps_its_generation_and_a_new_one_gets_the_next(lab):
    job = f"""#!/bin/bash
        source {ROOT}/bin/activate_gpu_env
        exec python -c 'if 1:
            import os, time
            open("started", "w").close()
            while not os.path.exists("go"): time.sleep(0.1)
            import iniconfig
            print(iniconfig.__file__, flush=True)
            while not os.path.exists("stop"): time.sleep(0.1)'
    """
    user = lab.host("head", "labuser")
    user.check_output("printf %%s %s | sbatch -p gpu -o job.log", job)
    eventually(lambda: user.file("started").exists)
    ask_for(lab, "iniconfig==2.1.0")
    deployed(lab)
    user.check_output("touch go")
    imported = eventually(lambda: user.file("job.log").content_string)
    assert imported.startswith(f"{ROOT}/generations/ml_rome/1/")
    assert version_now(lab) == "2.1.0"
    assert "~ iniconfig (pip) 2.0.0 -> 2.1.0" in env_command(lab, "diff", "ml")


def test_a_rollback_holds_until_it_is_released(lab):
    assert "held at generation 1" in env_command(lab, "rollback", "ml")
    assert version_now(lab) == "2.0.0"
    assert "held at generation 1 by a rollback" in deployed(lab)
    assert generation(lab, "ml_rome") == 1
    assert "released" in env_command(lab, "rollback", "ml_rome", "--release")


def test_two_deploys_at_once_build_once_even_for_two_admins(lab):
    jobs = len(build_jobs(lab))
    first = deploy_up_to_the_gate(lab)
    second = lab.popen("pyinfra", "-y", "--user=labadmin2", lab.inventory, "deploys/gpu_env.py")
    assert any("joining the build" in line for line in second.stdout)
    lab.path("/shared/gate").unlink()
    for deploy in (first, second):
        output = deploy.communicate()[0]
        assert deploy.returncode == 0, output
    assert len(build_jobs(lab)) == jobs + 1
    assert version_now(lab) == "2.1.0"


def test_an_env_is_sealed(lab):
    node, uv = lab.host("gpu1"), f"$(echo {ROOT}/tools/linux-64-*/bin/uv) --no-cache"
    for attempt in ("pip uninstall -y iniconfig", f"{uv} pip uninstall iniconfig"):
        assert "sealed by gpuprov" in in_env(node, attempt).stderr
    assert not node.check_output(f"find {ROOT}/envs/ml_rome/ ! -type l -perm /222")


@pytest.mark.parametrize(
    ("requirement", "check", "said"),
    [
        ("iniconfig==0.0.404", "true", "ml_rome cannot be solved for class rome"),
        ("iniconfig==2.1.0", "echo the last words; false", "  | the last words"),
    ],
    ids=["solve", "check"],
)
def test_a_failure_leaves_the_published_env(lab, requirement, check, said):
    before = generation(lab, "ml_rome")
    ask_for(lab, requirement, check)
    assert said in refused(lab)
    assert generation(lab, "ml_rome") == before
    assert version_now(lab) == "2.1.0"


def test_an_extension_that_cannot_load_is_not_published(lab, tmp_path):
    code = b"int gone(void); int PyInit__C(void) { return gone(); }"
    command = ["gcc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "_C.so"]
    subprocess.run(command, input=code, check=True)
    files = {"addon/_C.so": (tmp_path / "_C.so").read_bytes()}
    before = generation(lab, "ml_rome")
    ask_for(lab, f"./{make_wheel(lab.folder, 'addon', '1', files=files).name}")
    assert "addon: addon/_C.so has undefined symbols: gone" in refused(lab)
    assert generation(lab, "ml_rome") == before


def test_a_failed_download_leaves_the_published_env(lab):
    ask_for(lab, "iniconfig==2.1.0, six==1.16.0")
    assert lab.gpuprov("lock", lab.site_file).returncode == 0
    path = lab.site.locks / "ml_rome.lock"
    good = path.read_text()
    sha256 = next(p["sha256"] for p in json.loads(good)["pip"] if p["name"] == "six")
    path.write_text(good.replace(sha256, "0" * 64))
    assert f"has the sha256 {sha256}, not 0000" in refused(lab)
    path.write_text(good)
    assert version_now(lab) == "2.1.0"


def test_a_cancelled_job_leaves_the_published_env(lab):
    before = generation(lab, "ml_rome")
    deploy = deploy_up_to_the_gate(lab)
    lab.slurm("scancel", "--name=gpuprov-ml_rome")
    output = deploy.communicate()[0]
    assert deploy.returncode == 1
    assert "ended CANCELLED" in output
    assert f"The whole log is {ROOT}/generations/ml_rome/builds/" in output
    assert generation(lab, "ml_rome") == before
    assert version_now(lab) == "2.1.0"


def test_after_the_controller_is_killed_or_interrupted_the_next_run_finds_its_job(lab):
    jobs = len(build_jobs(lab))
    killed = deploy_up_to_the_gate(lab)
    killed.send_signal(signal.SIGKILL)
    killed.wait()
    # With the flag, as on a site of one node, the build takes up all of pyinfra's pool.
    for flags in ([], ["--parallel=1"]):
        said = interrupted(lab, lambda pid: os.kill(pid, signal.SIGINT), *flags)
        assert "ml_rome is still running as job" in said
        assert "did not succeed" not in said
    # A terminal signals ssh too.
    assert "rejoins it" in interrupted(lab, lambda pid: os.killpg(pid, signal.SIGINT))
    assert "The build was running as job" in interrupted(lab, kill_its_ssh)
    assert version_now(lab) == "2.1.0"
    again = lab.popen("pyinfra", "-y", lab.inventory, "deploys/gpu_env.py")
    assert any("joining the build" in line for line in again.stdout)
    lab.path("/shared/gate").unlink()
    output = again.communicate()[0]
    assert again.returncode == 0, output
    assert len(build_jobs(lab)) == jobs + 1
    assert (
        output_in_env(lab.host("gpu1"), "python -c 'import six; print(six.__version__)'")
        == "1.16.0"
    )


def test_gc_spares_what_a_job_may_be_using(lab):
    assert "ml_rome 1: kept" in env_command(lab, "gc")
    assert lab.path(f"{ROOT}/generations/ml_rome/1/bin/python3.11").exists()
    lab.host("head", "labuser").check_output("touch stop")
    eventually(lambda: not lab.slurm("squeue", "--noheader").strip())
    admin, cached = lab.host("head"), f"{ROOT}/cache/files/*/iniconfig*"
    for part in ("files", "unpacked"):
        for entry in lab.path(f"{ROOT}/cache/{part}").iterdir():
            os.utime(entry, (0, 0), follow_symlinks=False)
    for lease in lab.path(f"{ROOT}/generations/ml_rome/leases").glob("*/*"):
        os.utime(lease, (0, 0))
    assert "ml_rome 1: removed" in env_command(lab, "gc", "--older-than=0")
    assert admin.check_output(f"basename -a {cached}") == "iniconfig-2.1.0-py3-none-any.whl"
    kept = json.loads(env_command(lab, "list", "--json"))["generations"]
    assert [entry["current"] for entry in kept] == [False, True]
    assert not lab.path(f"{ROOT}/generations/ml_rome/1").exists()
    assert version_now(lab) == "2.1.0"


def test_another_admin_mends_an_edit_without_linking_it_back_in(lab):
    edited = f"{ROOT}/envs/ml_rome/lib/python3.11/this.py"
    lab.host("head").check_output(f"chmod u+w {edited} && echo '# edited' >>{edited}")
    assert "tampered with" in deployed(lab, "--dry")
    deployed(lab, "--user=labadmin2")
    assert not lab.host("gpu1", "labuser").file(edited).contains("# edited")
    assert lab.host("gpu1").file(edited).user == "labadmin2"
    assert version_now(lab) == "2.1.0"
