"""Projects in every format, and adopted envs, against what their own tools install."""

import json
import shutil
import subprocess
from textwrap import dedent

import pytest
from packaging.utils import canonicalize_name

from tests.integration.building import ONE_ARCH, deployed, listing, output_in_env, write_site
from tests.integration.users import as_user, has_users
from tests.integration.warm_root import ROOT
from tests.project_tools import PIXI_WORKSPACE, pixi, uv
from tests.toolchains import conda_prefix

pytestmark = pytest.mark.slow

PYPROJECT = """
    [project]
    name = "app"
    version = "1.0"
    requires-python = ">=3.11,<3.12"
    dependencies = ["markupsafe", "six<1.17", "helper", "colorama; sys_platform == 'win32'"]
    [project.optional-dependencies]
    web = ["idna"]
    [dependency-groups]
    dev = ["iniconfig"]
    [tool.uv.sources]
    helper = {path = "helper"}
    [build-system]
    requires = ["hatchling"]
    build-backend = "hatchling.build"
"""
HELPER = """
    [project]
    name = "helper"
    version = "2.0"
    dependencies = ["tomli-w"]
"""
PIXI = """
    [dependencies]
    python = "3.11.*"
    markupsafe = "*"
    [pypi-dependencies]
    six = "<1.17"
    helper = {path = "../uv/helper"}
"""
ENVS = {
    "requirements": "file: projects/pip/requirements.txt, python: '3.11'",
    "pyproject": "file: projects/uv/pyproject.toml, extras: web",
    "uv": "file: projects/uv/uv.lock, extras: web",
    "pylock": "file: projects/uv/pylock.toml",
    "manifest": "file: projects/pixi/pixi.toml",
    "pixi": "file: projects/pixi/pixi.lock",
    "explicit": "file: projects/pixi/default_linux-64_conda_spec.txt",
}
SITE = f"tool: true\npersonal_envs: /shared/people/{{user}}\n{ONE_ARCH}"
LISTING = (
    "import importlib.metadata as m, json; "
    "print(json.dumps({d.name: d.version for d in m.distributions()}))"
)
WITH_CONDAS_PIP = {"pip", "setuptools", "wheel", "packaging"}


def site(envs):
    return SITE + "envs:\n" + "".join(f"  {name}: {{{keys}}}\n" for name, keys in envs.items())


def versions(text):
    found = {canonicalize_name(name): version for name, version in json.loads(text).items()}
    return {name: version for name, version in found.items() if name not in WITH_CONDAS_PIP}


def in_prefix(prefix):
    return versions(subprocess.check_output([prefix / "bin/python", "-IBc", LISTING]))


def on_node(host, name):
    return versions(output_in_env(host, f"python -c '{LISTING}'", name=name))


def conda_files(prefix):
    return {
        path.name: json.loads(path.read_text())["sha256"]
        for path in prefix.glob("conda-meta/*.json")
    }


@pytest.fixture(scope="module")
def projects(tmp_path_factory):
    """Each is locked and installed by its own tool."""
    top = tmp_path_factory.mktemp("projects")
    files = {
        "uv/pyproject.toml": PYPROJECT,
        "uv/app.py": "import helper, six",
        "uv/helper/pyproject.toml": HELPER,
        "uv/helper/helper.py": "import tomli_w",
        "pip/requirements.in": "markupsafe\npython-dateutil<2.9",
        "pixi/pixi.toml": PIXI_WORKSPACE + dedent(PIXI),
    }
    for name, text in files.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text(dedent(text))
    python = conda_prefix("python 3.11.*") / "bin/python"
    for folder, *command in (
        ("uv", "sync", "--extra=web"),
        ("uv", "export", "--extra=web", "--output-file=pylock.toml"),
        ("pip", "pip", "compile", "requirements.in", "--generate-hashes", "-o", "requirements.txt"),
        ("pip", "venv"),
        ("pip", "pip", "sync", "requirements.txt", "--python=.venv"),
    ):
        uv(top / folder, *command, python=python)
    pixi(top / "pixi", "install")
    pixi(top / "pixi", "workspace", "export", "conda-explicit-spec", "--ignore-pypi-errors", ".")
    return top


@pytest.fixture(scope="module")
def lab(make_module_lab, projects):
    lab = make_module_lab(site(ENVS), lab="shared: [/shared/people]", warm=True)
    shutil.copytree(projects, lab.folder / "projects", symlinks=True)
    deployed(lab)
    return lab


@pytest.mark.parametrize("name", ENVS)
def test_it_deploys_to_the_versions_that_its_own_tool_installs(lab, projects, name):
    by_pixi = projects / "pixi/.pixi/envs/default"
    own = {"requirements": projects / "pip/.venv", "manifest": by_pixi, "pixi": by_pixi}
    wanted = in_prefix(own.get(name, projects / "uv/.venv"))
    if name == "explicit":
        wanted = {"markupsafe": in_prefix(by_pixi)["markupsafe"]}
    assert on_node(lab.host("gpu1"), name) == wanted
    if name in ("pixi", "explicit"):
        assert conda_files(lab.path(f"{ROOT}/generations/{name}_rome/1")) == conda_files(by_pixi)


def test_a_second_deploy_changes_nothing_and_every_env_works(lab):
    before = listing(lab.host("head"), f"{ROOT}/generations", f"{ROOT}/envs")
    deployed(lab)
    assert listing(lab.host("head"), f"{ROOT}/generations", f"{ROOT}/envs") == before
    rows = json.loads(lab.gpuprov("check", "--json", lab.site_file).stdout)["results"]
    assert {row["env"]: row["verdict"] for row in rows} == dict.fromkeys(ENVS, "works")


def test_the_sites_copy_on_the_cluster_has_the_projects_other_files(lab):
    said = lab.host("head").run(f"{ROOT}/tool/bin/gpuprov validate {ROOT}/tool/site/site.yaml")
    assert said.rc == 0, said.stderr


def test_a_project_whose_version_is_in_git_builds_without_it(lab):
    (folder := lab.folder / "scm").mkdir()
    (folder / "scm.py").touch()
    (folder / "pyproject.toml").write_text(
        '[project]\nname = "scm"\ndynamic = ["version"]\n[tool.setuptools_scm]\n'
        '[build-system]\nrequires = ["setuptools", "setuptools-scm"]\n'
    )
    write_site(lab, site(ENVS | {"scm": "file: scm/pyproject.toml, python: '3.11'"}))
    deployed(lab)
    assert on_node(lab.host("gpu1"), "scm") == {"scm": "0+unknown"}


def test_a_user_builds_a_uv_lock(lab, projects):
    if not has_users(lab):
        pytest.skip("a lab started without root has one account")
    shutil.copytree(projects / "uv", lab.path("/shared/checkout"), symlinks=True)
    run = as_user(lab, "head")
    built = run("cd /shared/checkout && setup_env.sh rome mine uv.lock --extra web")
    assert built.rc == 0, built.stderr
    assert on_node(lab.host("gpu1", "labuser"), "mine") == in_prefix(projects / "uv/.venv")
    refused = run("cd /shared/checkout && setup_env.sh rome pyproject.toml --extra wbe")
    assert (refused.rc, 'Did you mean "web"?' in refused.stderr) == (2, True)


@pytest.mark.parametrize("original", ["pip/.venv", "pixi/.pixi/envs/default"])
def test_an_adopted_env_deploys_to_what_was_installed(lab, projects, original):
    name, head = original.partition("/")[0] + "-old", lab.host("head")
    shutil.copytree(projects / original, lab.path(f"/shared/{name}"), symlinks=True)
    subprocess.run(["chmod", "-R", "a+rX", lab.path(f"/shared/{name}")], check=True)
    before = listing(head, f"/shared/{name}")
    done = lab.gpuprov("env", "adopt", lab.site_file, name, f"/shared/{name}")
    assert "Traceback" not in done.stderr, done.stderr
    assert listing(head, f"/shared/{name}") == before
    wanted = in_prefix(projects / original)
    if wanted.pop("helper", None):
        assert (done.returncode, "helper 2.0 is left out" in done.stderr) == (1, True)
    write_site(lab, site(ENVS) + done.stdout.splitlines()[-1])
    assert lab.gpuprov("lock", "--check", lab.site_file).returncode == 0
    deployed(lab)
    assert on_node(lab.host("gpu1"), name) == wanted
    if files := conda_files(projects / original):
        assert conda_files(lab.path(f"{ROOT}/generations/{name}_rome/1")) == files
