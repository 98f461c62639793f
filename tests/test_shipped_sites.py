"""The sites in inventories/, judged from their files alone."""

import re
import shutil
from pathlib import Path

import pytest
import yaml

from gpuprov.compatibility.matrix import check_site
from gpuprov.envs.spec import read_env_file
from gpuprov.lab.folder import Folder
from gpuprov.lab.overlay import apply_overlay
from gpuprov.lab.settings import read_settings
from gpuprov.site import load_site

INVENTORIES = Path(__file__).parents[1] / "inventories"
SITES = ["embl", "cyens", "csil", "mit", "spock"]
KNN_WHEEL = (
    "https://github.com/unlimblue/KNN_CUDA/releases/download/0.2/KNN_CUDA-0.2-py3-none-any.whl"
)


@pytest.fixture
def shipped(tmp_path):
    """A copy of a site without any locks, with other keys or env files if they are given."""

    def copy(name, changes=None, files=None):
        ignore = shutil.ignore_patterns(".*", "locks")
        folder = shutil.copytree(INVENTORIES / name, tmp_path / name, ignore=ignore)
        for file, content in {"changes.yaml": changes or {"schema": 1}, **(files or {})}.items():
            (folder / file).write_text(yaml.safe_dump(content))
        return load_site(folder / "site.yaml", folder / "changes.yaml")

    return copy


def verdicts(site):
    return {key: result.verdict for key, result in check_site(site, {}).items()}


def from_the_pytorch_channel(*specs):
    return {"channels": ["pytorch", "conda-forge"], "dependencies": ["python 3.8", *specs]}


@pytest.mark.parametrize("name", SITES)
def test_no_rule_objects_to_any_env_on_any_class(shipped, name):
    for result in check_site(shipped(name), {}).values():
        assert re.fullmatch(r"No rule knows [^.]*\.", result.reason), result


@pytest.mark.parametrize("name", SITES)
def test_in_the_lab_a_site_needs_the_package_registries_alone(shipped, tmp_path, name):
    site, folder = shipped(name), Folder(tmp_path / "lab")
    site = apply_overlay(folder, site, *read_settings(site.path))
    assert not site.conda.uses_installer
    for env in (env for arch in site.archs for env in site.envs_on(arch).values()):
        spec = read_env_file(env.file, "linux-64")
        assert list(spec.channels) == ["conda-forge"]
        assert not spec.pip_options
        assert not [requirement for requirement in spec.pip if "://" in requirement]
        for source in env.sources.values():
            assert not source.enabled or source.sdist or source.path.is_dir()


def test_no_shipped_key_lets_anyone_in(shipped):
    assert not [user for name in SITES for user in shipped(name).users.values() if user.keys]


def test_the_build_of_the_newer_mit_server_would_fail_on_the_older(shipped):
    found = verdicts(shipped("mit", {"envs": {"pytorch": {"arch": None}}}))
    assert (found["pytorch", "pascal"], found["pytorch", "turing"]) == ("fails", "unknown")


def test_embls_published_versions(shipped):
    env = {"profile": None, "from_module": None, "module_builds": None}
    files = {"base-env.yaml": from_the_pytorch_channel("pytorch 1.7.1", "cudatoolkit 11.0")}
    files["base-env.yaml"]["dependencies"].append("mkl 2024.0.0")
    found = verdicts(shipped("embl", {"envs": {"cluster_gpu": env}}, files))
    assert set(found.values()) == {"works"}


@pytest.mark.parametrize(("mkl", "fails"), [("2024.0.0", False), ("2024.1.0", True)])
def test_cyens_published_versions_need_an_older_mkl(shipped, mkl, fails):
    env = from_the_pytorch_channel("pytorch 1.10.1", "cudatoolkit 11.3", f"mkl {mkl}")
    knn = {"git": None, "ref": None, "files": None, "wheel": KNN_WHEEL}
    changes = {"envs": {"pointgpt": {"sources": {"knn_cuda": knn}}}}
    site = shipped("cyens", changes, {"py3-mink.yaml": env, "pointgpt.yaml": env})
    assert {verdict == "fails" for verdict in verdicts(site).values()} == {fails}


@pytest.mark.parametrize(("driver", "verdict"), [("525.60.13", "works"), ("470.57.02", "fails")])
def test_csils_published_version_needs_driver_525(shipped, driver, verdict):
    files = {"simenv.yaml": {"dependencies": [{"pip": ["torch==2.2.0"]}]}}
    site = shipped("csil", {"compute": {"a100": {"driver": driver}}}, files)
    assert verdicts(site) == {("simenv", "a100"): verdict}


@pytest.mark.parametrize(("cuda", "verdict"), [("9.2", "works"), ("10.1", "fails")])
def test_mits_published_versions_on_the_drivers_of_their_time(shipped, cuda, verdict):
    drivers = {"pascal": {"driver": "396.37"}, "turing": {"driver": "418.39"}}
    files = {
        file: from_the_pytorch_channel("pytorch 1.7.1", f"cudatoolkit {toolkit}", "mkl 2020.2")
        for file, toolkit in {"pytorch-cuda12.yaml": cuda, "pytorch-cuda13.yaml": "10.1"}.items()
    }
    found = verdicts(shipped("mit", {"compute": drivers}, files))
    assert (found["pytorch", "pascal"], found["pytorch", "turing"]) == (verdict, "works")


def test_spocks_published_rocm_cannot_serve_todays_tensorflow(shipped):
    changes = {"profiles": {"frnn_spock": {"steps": [{"load": "rocm/4.1.0"}]}}}
    [result] = check_site(shipped("spock", changes), {}).values()
    assert (result.verdict, result.fix.endswith("Load rocm/6.0.")) == ("fails", True)
