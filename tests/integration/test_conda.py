"""The base conda: from a real installer, from packages, or already there."""

import hashlib
import os
import subprocess

import pytest

from tests.integration.building import deployed, listing, refused, write_site
from tests.integration.warm_root import ROOT
from tests.toolchains import CACHE, conda_prefix

CONSTRUCT = """
name: Miniconda3
version: "1"
installer_type: sh
channels:
  - conda-forge
specs:
  - python 3.12.*
  - conda
condarc:
  channels:
    - the-installers-own
"""
NODES = "compute: {plain: {nodes: gpu1}}\n"
CONDA = f"{ROOT}/conda/bin/conda"


@pytest.fixture(scope="module")
def installer():
    folder = CACHE / "installer"
    if not (folder / "done").exists():
        (folder / "home").mkdir(parents=True, exist_ok=True)
        (folder / "construct.yaml").write_text(CONSTRUCT)
        (folder / "home/.condarc").write_text("channels: [conda-forge]\n")
        tools = conda_prefix("constructor", "conda-standalone", "python 3.12.*")
        env = os.environ | {"HOME": str(folder / "home"), "PATH": f"{tools}/bin:/usr/bin:/bin"}
        subprocess.run(["constructor", "."], cwd=folder, env=env, check=True)
        (folder / "done").touch()
    return next(folder.glob("Miniconda3-1-*.sh"))


@pytest.fixture(scope="module")
def miniconda(installer, serve):
    """The site's conda section for a checksum."""
    url = serve(installer.parent) + "/Miniconda3-{version}-Linux-{machine}.sh"
    right = hashlib.sha256(installer.read_bytes()).hexdigest()
    return lambda sha256=right, more="": (
        f"conda: {{distribution: miniconda, version: 1, url: '{url}', "
        f"sha256: {{x86_64: '{sha256}'}}, {more}}}\n"
    )


@pytest.fixture(scope="module")
def lab(make_module_lab):
    return make_module_lab(NODES)


def test_a_folder_that_is_not_ours_is_left_alone(lab):
    node = lab.host("gpu1")
    node.check_output(f"mkdir -p {ROOT}/conda && touch {ROOT}/conda/precious")
    before = listing(node, ROOT)
    assert "holds files that gpuprov did not make" in refused(lab)
    assert listing(node, ROOT) == before
    node.check_output(f"rm -r {ROOT}")


def test_a_wrong_checksum_stops_the_installer_before_it_runs(lab, miniconda):
    write_site(lab, NODES + miniconda("0" * 64))
    assert "It was not used" in refused(lab)
    assert not lab.host("gpu1").file(f"{ROOT}/conda").exists
    assert not lab.host("gpu1").check_output(f"find {ROOT}/cache/files -type f")


def test_the_installer_runs_once_and_the_sites_channels_replace_its_own(lab, miniconda):
    node = lab.host("gpu1")
    home = listing(node, "~")
    write_site(lab, NODES + miniconda())
    deployed(lab)
    assert listing(node, "~") == home
    settings = node.check_output(f"{CONDA} config --show channels pkgs_dirs")
    assert settings.split() == [
        "channels:",
        "-",
        "conda-forge",
        "pkgs_dirs:",
        "-",
        f"{ROOT}/cache/users/labadmin",
    ]
    before = listing(node, ROOT)
    deployed(lab)
    assert listing(node, ROOT) == before


def test_bashrc_is_edited_only_when_asked_and_only_once(lab, miniconda):
    node = lab.host("gpu1")
    node.check_output("printf 'export MINE=1' >~/.bashrc")
    write_site(lab, NODES + miniconda(more="init_shell: true"))
    deployed(lab)
    assert "would" not in deployed(lab, "--dry")
    assert node.check_output("bash -ic 'echo $MINE $(type -t conda)'") == "1 function"


def test_a_half_finished_install_is_redone_as_an_upgrade_that_keeps_the_envs(lab):
    node = lab.host("gpu1")
    node.check_output(f"cd {ROOT}/conda && mkdir -p envs/mine && touch envs/mine/kept stale")
    node.check_output(f"rm {ROOT}/conda/.gpuprov {CONDA}")
    write_site(lab, NODES + "conda: {version: '26.7'}")
    assert "installed conda 26.7" in deployed(lab)
    assert node.file(f"{ROOT}/conda/envs/mine/kept").exists
    assert not node.file(f"{ROOT}/conda/stale").exists


def test_a_failed_upgrade_brings_the_earlier_conda_back(lab):
    node = lab.host("gpu1")
    (lab.folder / "broken.sh").write_text("echo no luck >&2; exit 1\n")
    sha256 = hashlib.sha256((lab.folder / "broken.sh").read_bytes()).hexdigest()
    write_site(
        lab, NODES + f"conda: {{distribution: miniforge, file: broken.sh, sha256: '{sha256}'}}"
    )
    assert "the earlier one is back" in refused(lab)
    assert node.check_output(f"{CONDA} --version").startswith("conda 26.7")
    assert node.file(f"{ROOT}/conda/envs/mine/kept").exists


def test_with_no_shared_filesystem_each_node_gets_its_own(make_lab):
    lab = make_lab("compute: {plain: {nodes: 'gpu[1-2]'}}")
    assert deployed(lab).count("installed conda ") == 2
    assert lab.path(CONDA, "gpu1").stat().st_ino != lab.path(CONDA, "gpu2").stat().st_ino
    assert lab.host("gpu2").check_output(f"{CONDA} --version").startswith("conda")
