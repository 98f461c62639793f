"""A mistyped root is left as it was, and a first run that fails does not spoil the right one."""

import pytest

from tests.faults.machines import Disk
from tests.integration.building import listing, refused
from tests.integration.people import edit_site
from tests.integration.warm_root import ROOT, TINY_ENV

SITE = """
compute: {plain: {nodes: gpu1}}
shared_root: true
group: mylab
envs: {ml: {file: env.yaml}}
"""
BELONGINGS = """
mkdir -p bin conda/envs/ml /shared/miniconda/bin /shared/miniconda/envs/ml_plain/bin
mkdir -p /shared/dotted/.gpuprov /shared/dotted/conda /shared/marked/conda
echo precious >conda/precious
touch bin/activate_gpu_env /shared/marked/.gpuprov /shared/marked/conda/precious
install /dev/null /shared/miniconda/bin/conda
install /dev/null /shared/miniconda/envs/ml_plain/bin/python
ln -s miniconda /shared/link
"""
OPERATIONS = """
from gpuprov.operations import conda, envs, profiles

go_on = dict(root={root!r}, _ignore_errors=True)
conda.installed(**go_on)
profiles.installed(profile="p", steps=[], **go_on)
envs.built(env="ml", file={file!r}, **go_on)
envs.activation(envs=["ml"], **go_on)
"""
CLAIM = """
from gpuprov.operations import envs

envs.activation(root={root!r}, envs=["ml"])
"""
FOREIGN = "holds files that gpuprov did not make"
slow = pytest.mark.slow


@pytest.fixture(scope="module")
def lab(make_module_lab):
    lab = make_module_lab(SITE, files={"env.yaml": TINY_ENV})
    lab.disk = Disk(lab, ["gpu1"])
    lab.node = lab.host("gpu1")
    lab.node.check_output("sh -ec %s", BELONGINGS)
    return lab


def everything(lab):
    return listing(lab.node, "/shared", "/home/labadmin", "/opt", "/usr/local/bin")


def deploy_file(lab, text, root):
    path = lab.folder / "deploy.py"
    path.write_text(text.format(root=root, file=str(lab.folder / "env.yaml")))
    return path


@pytest.mark.parametrize(
    ("root", "said"),
    [
        ("/home/labadmin", FOREIGN),
        pytest.param("/shared/..", "/ cannot be the root", marks=slow),
        pytest.param("/shared/miniconda", FOREIGN, marks=slow),
        pytest.param("/shared/link", FOREIGN, marks=slow),
        pytest.param("/shared/dotted", FOREIGN, marks=slow),
        pytest.param("/shared/marked", FOREIGN, marks=slow),
    ],
)
def test_no_operation_touches_a_folder_that_is_not_gpuprovs(lab, root, said):
    before = everything(lab)
    edit_site(lab, root=ROOT)
    assert lab.deploy(deploy=deploy_file(lab, OPERATIONS, root)).stderr.count(said) == 4
    edit_site(lab, root=root)
    done = lab.deploy()
    assert done.returncode != 0
    assert said in done.stderr
    assert everything(lab) == before


@slow
@pytest.mark.parametrize("root", ["/home/labadmin", "/shared/miniconda"])
def test_nor_does_any_command(lab, root):
    before = everything(lab)
    edit_site(lab, root=root)
    assert "Traceback" not in lab.gpuprov("env", "gc", lab.site_file).stderr
    assert lab.gpuprov("env", "rollback", lab.site_file, "ml").returncode != 0
    assert everything(lab) == before


@slow
def test_a_root_that_was_claimed_on_a_full_disk_is_claimed_again(lab):
    edit_site(lab, root=ROOT)
    claim = deploy_file(lab, CLAIM, ROOT)
    lab.disk.fill()
    assert "Is it full?" in refused(lab, deploy=claim)
    lab.disk.make_room()
    assert lab.deploy(deploy=claim).returncode == 0
    assert lab.node.file(f"{ROOT}/.gpuprov").content_string == "1\n"
