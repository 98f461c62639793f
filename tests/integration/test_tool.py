"""ROOT/tool, and the envs that users build with it."""

import pytest

from tests.integration.users import as_user, has_users, log_of, wheel
from tests.integration.warm_root import ROOT, TINY_ENV

pytestmark = pytest.mark.slow

SITE = """
    tool: true
    personal_envs: /shared/people/{user}
    scheduler: {partition: gpu}
    login: {nodes: head}
    compute:
      rome: {nodes: gpu1, cpu: zen2, gpu: {model: A100, count: 2}}
    profiles:
      tools: {modules: [Widget/1.0]}
    envs:
      main: {file: base-env.yaml, profile: tools, from_module: [widget]}
"""
LAB = r"""
    shared: [/shared/people]
    modules:
      Widget/1.0:
        files:
          lib/python3.11/site-packages/widget/__init__.py: ""
          lib/python3.11/site-packages/widget-1.0.dist-info/METADATA: "Name: widget\nVersion: 1.0\n"
"""
OWN = "/shared/people/labuser"


@pytest.fixture(scope="module")
def lab(make_module_lab):
    lab = make_module_lab(SITE, files={"base-env.yaml": TINY_ENV}, lab=LAB, warm=True)
    if not has_users(lab):
        pytest.skip("a lab started without root has one account, and these tests need three")
    planned = lab.deploy("--dry")
    assert f"would install gpuprov in {ROOT}/tool/code/" in planned.stderr
    assert not lab.path(f"{ROOT}/tool").exists()
    deployed = lab.deploy()
    assert deployed.returncode == 0, deployed.stderr
    return lab


def test_a_second_deploy_has_nothing_to_do(lab):
    planned = lab.deploy("--dry")
    assert planned.returncode == 0
    assert "would " not in planned.stderr


def test_a_plain_user_runs_it_on_a_node_with_no_network(lab):
    lab.fault("gpu1", "no-network")
    try:
        said = as_user(lab, "gpu1")(
            f"cd {ROOT}/tool && bin/gpuprov --version && bin/gpuprov validate site/site.yaml"
        )
    finally:
        lab.clear_faults()
    assert said.rc == 0, said.stderr
    assert "main_rome" in said.stdout


def test_a_user_builds_an_env_in_a_job_and_submits_in_it(lab):
    run = as_user(lab, "head")
    extra = wheel(lab, "extra")
    run(f"echo 'dependencies: [python=3.11, pip: [{extra}]]' > mine.yaml")
    run("echo 'import sys, extra, widget; print(sys.prefix)' > show.py")
    built = run("setup_env.sh rome mine mine.yaml")
    assert built.rc == 0, built.stderr
    assert "published generation 1, built on gpu1" in built.stderr
    assert [job["UserId"][:7] for job in lab.jobs() if "mine" in job["JobName"]] == ["labuser"]
    assert "already as locked" in run("setup_env.sh rome mine mine.yaml").stderr
    submitted = run("CLUSTER_GPU_ENV=mine submit_gpu_job show.py --wait")
    assert submitted.rc == 0, log_of(lab, submitted)
    assert log_of(lab, submitted).endswith(f"{OWN}/generations/mine_rome/1\n")


def test_conda_installs_it_if_asked_and_the_users_env_comes_first(lab):
    built = as_user(lab, "head")("setup_env.sh rome conda")
    assert built.rc == 0, built.stderr
    history = lab.path(f"{OWN}/generations/main_rome/1/conda-meta/history").read_text()
    assert f"{ROOT}/conda/bin/conda create" in history
    enter = "source activate_gpu_env && python -c 'import widget' && echo $GPU_PY"
    assert as_user(lab, "gpu1")(enter).stdout.startswith(f"{OWN}/generations/main_rome/")
    assert as_user(lab, "gpu1", "labadmin")(enter).stdout.startswith(f"{ROOT}/generations/")


def test_a_layer_for_another_python_stops_submissions_until_it_is_made_again(lab):
    run = as_user(lab, "head", "labadmin2")
    assert run(f"setup_env.sh --add {wheel(lab, 'extra')}").rc == 0
    (lab.folder / "base-env.yaml").write_text("dependencies: [python=3.12]\n")
    deployed = lab.deploy()
    assert deployed.returncode == 0, deployed.stderr
    job = "submit_gpu_job python -c 'import extra' --wait"
    refused = run(job)
    assert refused.rc == 2
    assert "is for python3.11" in refused.stderr
    assert run(refused.stderr.rpartition("with: ")[2]).rc == 0
    assert run(job).rc == 0
