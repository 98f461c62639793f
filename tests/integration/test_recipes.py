"""docs/recipes.md, followed word for word. These tests run in order on one cluster."""

import json
import re
import shlex

import pytest

from tests.conftest import CHECKOUT
from tests.integration.building import build_jobs, deployed, generation, in_env, output_in_env
from tests.integration.users import as_user, log_of
from tests.integration.warm_root import ROOT

pytestmark = pytest.mark.slow

PAGE = (CHECKOUT / "docs/recipes.md").read_text()
SITE = """
scheduler: {partition: gpu}
login: {nodes: head}
compute: {rome: {nodes: gpu1, cpu: zen2, glibc: "2.28"}}
jobs: {gpus: 0}
"""
ML = "dependencies: [python=3.11]\nvariables: {VERSION: '%d'}\n"
OLD = "  old: {file: old.yaml}\n"


def blocks(heading, language="sh"):
    section = PAGE.partition(f"## {heading}")[2].partition("\n## ")[0]
    return re.findall(rf"```{language}\n(.*?)```", section, re.DOTALL)


def follow(lab, block):
    """Each command's result."""
    commands = (
        shlex.split(line.replace("SITE", str(lab.inventory))) for line in block.splitlines()
    )
    return [lab.run(*command, env=lab.unwaived) for command in commands]


def followed(lab, block):
    results = follow(lab, block)
    said = "".join(done.stdout + done.stderr for done in results)
    assert {done.returncode for done in results} == {0}, said
    return said


def edit_site(lab, old, new):
    text = lab.site_file.read_text()
    assert old in text
    lab.site_file.write_text(text.replace(old, new))


def version(lab, name="ml", root=ROOT):
    return output_in_env(lab.host("gpu1", "labuser"), "echo $VERSION", name=name, root=root)


def drift(lab):
    done = lab.gpuprov("drift", lab.inventory, "--json")
    return done.returncode, [each["actual"] for each in json.loads(done.stdout)["findings"]]


@pytest.fixture(scope="module")
def lab(make_module_lab):
    envs = f"envs:\n  ml: {{file: ml.yaml}}\n{OLD}"
    lab = make_module_lab(SITE + envs, files={"ml.yaml": ML % 1, "old.yaml": ML % 0}, warm=True)
    # These nodes have no GPU, so verify can really run here.
    overlay, unwaived = lab.lab.folder.overlay.read_text(), lab.folder / "unwaived.yaml"
    unwaived.write_text(overlay.replace("waive:", "x-waive:"))
    lab.unwaived = {"GPUPROV_OVERLAY": str(unwaived)}
    deployed(lab)
    as_user(lab, "head")("""echo 'import os; print("version", os.environ["VERSION"])' >train.py""")
    return lab


def test_try_then_promote(lab):
    heading, user = "Try an upgrade", as_user(lab, "head")
    edit_site(lab, "envs:\n  ml: {file: ml.yaml}\n", *blocks(heading, "yaml"))
    build, publish = blocks(heading)
    assert follow(lab, build.splitlines()[1])[0].returncode == 1  # there is no candidate yet
    (lab.folder / "ml.yaml").write_text(ML % 2)
    assert "is the candidate" in followed(lab, build)
    assert (version(lab), version(lab, "ml@next")) == ("1", "2")
    assert drift(lab) == (0, ["waiting to be promoted to generation 2"])

    assert "version 2" in log_of(lab, user(*blocks(heading, "bash")), "head")
    followed(lab, publish)
    assert (version(lab), version(lab, "ml@1")) == ("2", "1")
    assert drift(lab) == (0, [])
    assert "ml_rome 1: kept, as it is protected" in followed(lab, "gpuprov env gc SITE")


@pytest.mark.parametrize(
    ("name", "said"),
    [("ml@next", "has no candidate"), ("ml@9", "has no generation 9"), ("ml@../x", "after @")],
)
def test_a_version_that_is_not_there_is_refused(lab, name, said):
    assert said in in_env(lab.host("gpu1"), "true", name).stderr
    job = as_user(lab, "head")(f"CLUSTER_GPU_ENV={name} submit_gpu_job train.py")
    assert (job.rc, said in job.stderr) == (2, True)


def test_a_job_says_when_it_will_not_run_in_the_active_env(lab):
    user, submit = as_user(lab, "head"), "submit_gpu_job train.py --dry_run"
    assert "will run in ml, not in old" in user(f"source activate_gpu_env old; {submit}").stderr
    assert user(f"source activate_gpu_env ml; {submit}").stderr == ""


def test_roll_back(lab):
    edit_site(lab, ", publish: manual", "")
    back, forward = blocks("Roll back")
    followed(lab, back)
    assert version(lab) == "1"
    followed(lab, forward)
    assert version(lab) == "2"


def test_retire(lab):
    [block] = blocks("Retire an env")
    deploy, remove, gc = block.splitlines()
    assert "the site file lists old_rome" in follow(lab, remove)[0].stderr
    edit_site(lab, OLD, "")
    followed(lab, deploy)
    assert drift(lab) == (1, ["old_rome has left the site file, but users can still enter it"])
    node = lab.host("gpu1", "labuser")
    assert "no longer offers old" in in_env(node, "true", "old").stderr
    loaded = node.run("bash -lc %s", f"module use {ROOT}/modulefiles; module load old")
    assert "no longer offers old" in loaded.stderr

    assert "old_rome: kept, as labuser used it" in followed(lab, remove)
    assert "being removed" in as_user(lab, "head")("CLUSTER_GPU_ENV=old submit_gpu_job ls").stderr
    assert drift(lab)[0] == 0
    lab.host("head", "root").check_output(
        f"touch -d '8 days ago' {ROOT}/generations/old_rome/leases/*/*"
    )
    assert "old_rome: withdrawn" in followed(lab, gc)
    assert "old_rome is not built" in in_env(node, "true", "old").stderr
    assert not node.file(f"{ROOT}/modulefiles/old").exists
    assert "old_rome 1: removed" in followed(lab, f"{gc} --older-than 0")
    assert drift(lab) == (0, [])


def test_check_in_ci(lab):
    [block] = blocks("Check the site's repository")
    followed(lab, block)
    (lab.folder / "ml.yaml").write_text("dependencies: [python=3.11, six]")
    assert follow(lab, block)[1].returncode == 1
    (lab.folder / "ml.yaml").write_text(ML % 2)


@pytest.mark.parametrize("was_moved", [True, False])
def test_move_the_root(lab, was_moved):
    old, new = lab.site.root, f"/shared/moved-{was_moved}"
    edit_site(lab, f"root: {old}", f"root: {new}")
    builds, node = len(build_jobs(lab)), lab.host("gpu1", "labuser")
    if was_moved:
        built = f"{old}/generations/ml_rome/{generation(lab, 'ml_rome', old)}"
        lab.host("head", "root").check_output(f"mv {old} {new}")
        assert f"built for another root, as {built}" in drift(lab)[1]
        deployed(lab, deploy="deploys/login.py")
        assert "which is gone" in in_env(node, "true", "ml", root=new).stderr
    followed(lab, *blocks("Move the root"))
    assert len(build_jobs(lab)) == builds + 1
    assert output_in_env(node, "command -v python", root=new).startswith(new)
    assert node.run(f"{new}/bin/submit_gpu_job python -V --wait").succeeded
