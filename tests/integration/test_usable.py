"""What locks users out is drift, which one deploy repairs."""

import json
import os

import pytest

from gpuprov.resources.commands import tool
from gpuprov.resources.root.bootstrap import agent_folder, tools_folder
from tests.integration.building import deployed, generation, listing, refused
from tests.integration.people import edit_site
from tests.integration.users import as_user
from tests.integration.warm_root import ROOT
from tests.packages import make_wheel

SITE = """
compute: {plain: {nodes: gpu1, cpu: zen2, glibc: "2.28"}}
shared_root: true
probe_timeout: 120
envs: {ml: {file: env.yaml}}
"""
ENV = "dependencies: [python=3.11, {pip: [./demo-1.0-py3-none-any.whl]}]\n"
TOOLS = tools_folder(ROOT, "linux-64")
IMPORT = "source activate_gpu_env && python -c 'import json, demo.part'"
USE = f"{IMPORT} && submit_gpu_job --help && {ROOT}/conda/bin/conda --version"
slow = pytest.mark.slow


def deployed_lab(make, site=SITE):
    lab = make(site, files={"env.yaml": ENV}, warm=True)
    lab.wheel = make_wheel(lab.folder, "demo", "1.0", files={"demo/part.py": "PART = 1\n"})
    lab.admin, lab.user = lab.host("gpu1").check_output, as_user(lab, "gpu1")
    # The warm root shares its files with other labs, and these tests change them in place.
    for folder in (TOOLS, f"{ROOT}/cache/files"):
        lab.admin(f"cp -a {folder} {ROOT}/copy && rm -rf {folder} && mv {ROOT}/copy {folder}")
    deployed(lab)
    return lab


@pytest.fixture(scope="module")
def lab(make_module_lab):
    return deployed_lab(make_module_lab)


def drift(lab):
    """The findings, by check."""
    done = lab.gpuprov("drift", lab.inventory, "--json")
    report = json.loads(done.stdout)
    assert not report["unchecked"]
    assert done.returncode == bool(report["findings"])
    return {finding["check"]: finding for finding in report["findings"]}


def repair(lab, *checks, use=USE):
    """Drift names just these, and after one deploy a plain user can work and nothing is left."""
    found = drift(lab)
    assert {check: each["mendable"] for check, each in found.items()} == dict.fromkeys(checks, True)
    deployed(lab)
    used = lab.user(use)
    assert used.rc == 0, used.stderr
    assert "] Success" not in deployed(lab)
    return found


def check_of(folder):
    return f"file {folder.removeprefix(f'{ROOT}/')}"


def modes(lab):
    return lab.admin(f"cd {ROOT} && find . -name __pycache__ -prune -o -printf '%m %p\\n' | sort")


def build_again(lab):
    number = generation(lab, "ml_plain")
    (lab.folder / "env.yaml").write_text(f"{ENV}variables: {{AFTER: '{number}'}}\n")
    output = deployed(lab)
    assert generation(lab, "ml_plain") == number + 1
    used = lab.user(IMPORT)
    assert used.rc == 0, used.stderr
    return output


def test_closed_paths_are_opened_with_no_write_bit_and_no_build(lab):
    folders = "bin envs generations libexec modulefiles profiles tools conda"
    before, number = modes(lab), generation(lab, "ml_plain")
    lab.admin(f"cd {ROOT} && chmod o-rwx {folders} && chmod -R o-rwx generations/*/[0-9]* {TOOLS}")
    lab.admin(f"cd {ROOT} && chmod g-rx generations/* envs/*/lib && chmod 700 generations/*/builds")
    assert lab.user(USE).rc != 0
    repair(lab, "permissions")
    assert generation(lab, "ml_plain") == number
    changed = set(modes(lab).splitlines()) - set(before.splitlines())
    assert {line for line in changed if "/leases/" not in line} == {
        "700 ./generations/ml_plain/builds"
    }


@slow
@pytest.mark.parametrize(
    "path",
    [
        "envs/ml_plain/lib/python3.11/site-packages/demo",
        "envs/ml_plain/bin/python",
        "envs/ml_plain/",
        "generations/ml_plain",
        "tools",
        "conda/lib/python3.12/site-packages/conda",
        "libexec/gpuprov",
        "bin",
    ],
)
def test_one_closed_path_is_enough(lab, path):
    lab.admin(f"chmod o-rwx {ROOT}/{path}")
    assert lab.user(USE).rc != 0
    repair(lab, "permissions")


def test_the_root_and_what_is_above_it_are_never_opened(lab):
    above = lab.path("/shared")
    owner, mode = above.stat().st_uid, above.stat().st_mode
    os.chown(above, lab.path(ROOT).stat().st_uid, -1)
    lab.admin(f"chmod go-rwx /shared && chmod o-rwx {ROOT}")
    try:
        assert f"chmod go+rx {ROOT}" in deployed(lab)
        found = {check: (each["severity"], each["mendable"]) for check, each in drift(lab).items()}
        checks = "permissions /shared", f"permissions {ROOT}"
        assert found == dict.fromkeys(checks, ("warning", False))
    finally:
        lab.admin(f"chmod go+rx {ROOT}")
        os.chown(above, owner, -1)
        above.chmod(mode)


def test_a_purge_of_the_tools_and_their_caches_is_repaired_beside_what_runs(lab):
    lab.admin(f"""
        cd {ROOT} && rm -r {TOOLS}/lib/python3.12/json {agent_folder(ROOT)}/gpuprov/node/layout.py
        rm -r state cache/files/*/agent.tar.gz cache/files/*/libzlib-*
        find cache/unpacked -path '*/python-3.12*/lib/python3.12/json/*.py' -delete
        chmod u+w cache/files/*/micromamba && truncate -s 1000 cache/files/*/micromamba
    """)
    assert lab.user(USE).rc != 0
    inode = lab.path(f"{TOOLS}/bin/python").stat().st_ino
    found = repair(lab, check_of(TOOLS), check_of(agent_folder(ROOT)))
    assert "lacks lib/python3.12/json/__init__.py and" in found[check_of(TOOLS)]["actual"]
    kept = lab.path(f"{ROOT}/tools").glob(".replaced.*/bin/python")
    assert inode in [python.stat().st_ino for python in kept]


@slow
def test_damaged_downloads_and_gaps_in_unpacked_packages_do_not_reach_an_env(lab):
    lab.admin(f"""
        cd {ROOT}/cache && chmod u+w files/*/demo-*.whl && truncate -s 100 files/*/demo-*.whl
        package=$(echo files/*/wheel-*.conda) && cp $package copy && chmod u+w copy
        printf damage | dd of=copy bs=1 seek=2000 conv=notrunc && mv -f copy $package
        touch -d '1 minute ago' $(dirname $package) && rm -r unpacked/*/conda/*/*/*/noarch/wheel-*
        find unpacked -path '*/python-3.11*/lib/python3.11/json/decoder.py' -delete
        rm unpacked/*/conda/*/*/*/noarch/pip-*/info/link.json
    """)
    assert "fetching 2 files" in build_again(lab)
    assert lab.user(f"{ROOT}/envs/ml_plain/bin/pip --version").rc == 0
    lab.admin(f"rm {ROOT}/cache/unpacked/*/uv/archive-*/*/demo/part.py")
    assert "fetching" not in build_again(lab)


@slow
@pytest.mark.parametrize(
    ("purge", "check"),
    [
        (f"rm {TOOLS}/bin/python3.12", check_of(TOOLS)),
        (f"rm {TOOLS}/bin/uv {TOOLS}/conda-meta/uv-*", check_of(TOOLS)),
        (f"rm {TOOLS}/bin/micromamba && install /dev/null {TOOLS}/bin/micromamba", check_of(TOOLS)),
        ("rm -r conda/lib/python3.12/site-packages/requests cache/unpacked/*", "conda base"),
        ("rm conda/lib/libz.so.1.* conda/conda-meta/libzlib-*", "conda base"),
    ],
    ids=["python", "uv and its record", "empty micromamba", "conda's library", "a whole package"],
)
def test_other_purges(lab, purge, check):
    lab.admin(f"cd {ROOT} && {purge}")
    repair(lab, check, use=f"{USE} && {TOOLS}/bin/uv -V && {TOOLS}/bin/micromamba --version")


def test_a_root_too_long_for_conda_is_refused_before_anything_changes(lab):
    before = listing(lab.host("gpu1"), "/shared -maxdepth 1")
    too_long = {"GPUPROV_ROOT": "/shared/".ljust(109, "r")}
    said = "has 109 characters, and the base conda's #! line allows 108"
    assert said in lab.gpuprov("validate", lab.site_file, env=too_long).stderr
    assert said in refused(lab, env=too_long)
    assert listing(lab.host("gpu1"), "/shared -maxdepth 1") == before


@slow
def test_a_damaged_wheel_that_was_built_here_is_built_again(lab):
    (lab.folder / "own").mkdir()
    (lab.folder / "own/setup.py").write_text("import setuptools; setuptools.setup(name='own')")
    edit_site(lab, envs={"ml": {"file": "env.yaml", "sources": {"own": {"path": "own"}}}})
    build_again(lab)
    lab.admin(f"truncate -s 100 {ROOT}/cache/wheels/*/own-*.whl")
    build_again(lab)
    assert lab.user("source activate_gpu_env && pip show own").rc == 0


@pytest.fixture(scope="module")
def tool_lab(make_module_lab):
    return deployed_lab(make_module_lab, f"{SITE}tool: true\n")


@slow
def test_a_purge_of_the_installed_gpuprov_is_repaired(tool_lab):
    lab, code = tool_lab, tool.code_folder(ROOT)
    libraries = tool.libraries_folder(ROOT, "linux-64")
    use = f"{ROOT}/tool/bin/gpuprov validate {ROOT}/tool/site/site.yaml"
    lab.admin(f"rm {code}/gpuprov/cli/validate.py {libraries}/click/core.py")
    assert lab.user(use).rc != 0
    repair(lab, check_of(code), check_of(libraries), use=use)
    lab.admin(f"cd {libraries} && touch -d yesterday .gpuprov && rm -r click click-*")
    assert lab.user(use).rc != 0
    repair(lab, check_of(libraries), use=use)


@slow
def test_a_moved_root_gets_its_programs_again_and_its_caches_still_serve(tool_lab):
    """The new root is the longest that is allowed."""
    lab, root = tool_lab, "/shared/".ljust(108, "r")
    libraries = tool.libraries_folder(ROOT, "linux-64")
    programs = {"conda base", check_of(TOOLS), check_of(libraries)}
    lab.admin(f"ln -s {ROOT} {root}")
    edit_site(lab, root=root)
    assert programs.isdisjoint(drift(lab))

    lab.admin(f"rm {root} && cp -al {ROOT} {root}")
    found = drift(lab)
    assert all(found[check]["actual"].startswith(f"installed for {ROOT}/") for check in programs)
    lab.admin(f"mv {ROOT} /shared/away")
    (lab.folder / "env.yaml").write_text(f"{ENV}variables: {{MOVED: 'yes'}}\n")
    assert "fetching" not in deployed(lab)
    used = lab.user(f"""
        cd {root} && PATH=$PWD/bin:$PATH && conda/bin/conda -V && tool/bin/gpuprov --version &&
        {IMPORT} && pip --version && tools/linux-64-*/bin/python -c 'import ssl'
    """)
    assert used.rc == 0, used.stderr
    assert not drift(lab)
    assert "] Success" not in deployed(lab)
