"""Profiles and modulefiles under real Lmod and real Tcl Modules."""

import re
import shlex
import subprocess

import pytest

from tests.conftest import CHECKOUT
from tests.integration.building import deployed, refused, write_site
from tests.integration.test_upgrade import RELEASES
from tests.integration.warm_root import ROOT

AWKWARD = """it's "$HOME" `id` $(id) [x] {y} \\ ]]"""
SITE = """
shared_root: true
compute: {rome: {nodes: gpu1, cpu: zen2}, haswell: {nodes: gpu2, cpu: haswell}}
profiles:
  cray:
    steps:
      - purge
      - load: [rocm, spare, cray-mpich/8.1.7]
      - set: {WAS_SPARE: "${EBVERSIONSPARE}"}
      - unload: spare
      - use: /sw/extra
      - load: tensorflow
      - compute: {MPICC: command -v mpicc, LINES_OF: printf 'a\\n b '}
      - append: {FLAGS: -I/ml/}
      - set:
          SCRATCH: /scratch/${USER}
          NOTE: |-
            %s
      - optional: gpu_aware_mpi
        steps:
          - set: {MPICH_GPU_SUPPORT_ENABLED: 1}
          - append: {HIPCC_FLAGS: "-I${MPICH_DIR}/include"}
    arch:
      haswell: {modules: [spare]}
  small:
    steps:
      - load: rocm
      - set: {OLD_SET: a}
      - append: {FLAGS: -DOLD}
      - compute: {OLD_COMPUTED: echo b}
envs:
  old: {file: old.yaml, profile: small, only: [rome]}
"""
ML = "  ml: {file: env.yaml, profile: cray, only: [rome]}"
ENV = """
dependencies: [python=3.11]
variables:
  FROM_FILE: a b
  DATA: s3://bucket:9000/data/
  MODEL_PATH: /models/ü/
  EMPTY: ""
  LD_LIBRARY_PATH: ${CONDA_PREFIX}/lib/own
"""
OLD_ENV = """
dependencies: [python=3.11]
variables: {OLD_PATH: "s3://old:1/ü/", MODEL_PATH: /old, LD_LIBRARY_PATH: /old/lib}
"""
LAB = """
module_system: %s
shared: [/sw]
modules:
  rocm/4.1: {default: true, prepend_path: {LD_LIBRARY_PATH: /rocm/lib, PYTHONPATH: /rocm/py}}
  rocm/4.2: {}
  spare/1: {}
  cray-mpich/8.1.7: {variables: {MPICH_DIR: "${root}"}, files: {bin/mpicc: "#!/bin/sh"}}
  tensorflow/2.3: {tree: /sw/extra}
"""
LOADED = "rocm/4.1:cray-mpich/8.1.7:tensorflow/2.3"
MPICH = "/easybuild/rome/software/cray-mpich/8.1.7"
ACTIVATE = f". {ROOT}/bin/activate_gpu_env"
USE = f"module use {ROOT}/modulefiles"
RELEASED_ACTIVATE = "/tmp/released_activate"
OWN = {
    "MODEL_PATH": "/it's  ö\n",
    "FROM_FILE": "",
    "FLAGS": "-O2",
    "LD_LIBRARY_PATH": "/own/lib",
    "PYTHONPATH": "/own/py",
}
# What the shells, the module systems and gpuprov keep for themselves.
BOOKKEEPING = re.compile(
    r"_.*|SHLVL|(OLD)?PWD|(MAN|F)PATH|LMOD_.*|MODULE.*|LOADEDMODULES|GPUPROV_(UNDO.*|MODULE)|BASH_FUNC.*"
)


@pytest.fixture(scope="module", params=["lmod", "tcl"])
def lab(request, make_module_lab, first_release):
    files = {"env.yaml": ENV, "old.yaml": OLD_ENV}
    lab = make_module_lab(SITE % AWKWARD, files=files, lab=LAB % request.param, warm=True)
    if first_release:
        code = {"PYTHONPATH": str(first_release / "src")}
        deployed(lab, deploy=first_release / "deploys/gpu_env.py", env=code)
        lab.host("gpu1").check_output(f"cp {ROOT}/bin/activate_gpu_env {RELEASED_ACTIVATE}")
    write_site(lab, SITE % AWKWARD + ML)
    deployed(lab)
    return lab


@pytest.fixture(scope="module")
def first_release(tmp_path_factory):
    """It builds the env `old`, if this checkout's history has it."""
    archive = subprocess.run(["git", "archive", RELEASES[0]], cwd=CHECKOUT, capture_output=True)
    if archive.returncode:
        return None
    folder = tmp_path_factory.mktemp("released")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder


def sourced(host, show, shell="bash", before=""):
    script = f"{before}\n. {ROOT}/profiles/cray.profile\nprintf '%s\\n' {show}"
    return host.check_output(f"{shell} -euc %s", script).splitlines()


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_steps_run_in_order_and_text_stays_text(lab, shell):
    shown = sourced(lab.host("gpu1"), '$LOADEDMODULES $MPICC "$NOTE" "${HIPCC_FLAGS-off}"', shell)
    assert shown == [LOADED, f"{MPICH}/bin/mpicc", AWKWARD, "off"]


def test_an_optional_block_is_switched_on_by_the_user(lab):
    before = "export GPUPROV_WITH=gpu_aware_mpi HIPCC_FLAGS=-O2"
    shown = sourced(lab.host("gpu1"), '$MPICH_GPU_SUPPORT_ENABLED "$HIPCC_FLAGS"', before=before)
    assert shown == ["1", f"-O2 -I{MPICH}/include"]


def test_an_architecture_follows_its_own_recipe(lab):
    assert sourced(lab.host("gpu2"), "$LOADEDMODULES") == ["spare/1"]


def test_a_profile_on_its_own_records_nothing(lab):
    assert sourced(lab.host("gpu1"), '"$FLAGS" "${GPUPROV_UNDO-none}"') == ["-I/ml/", "none"]


def variables_after(lab, shell, *steps, **own):
    """The exported variables of a user who has some of their own: at first, and after each step."""
    exports = shlex.join(f"{name}={value}" for name, value in (OWN | own).items())
    start = f". /etc/profile; {USE}; export {exports}; set -eu"
    script = "".join(f"{step}\nenv -0; printf '\\0'\n" for step in (start, *steps))
    result = lab.host("gpu1", "labuser").run(f"{shell} -c %s", script)
    assert result.rc == 0, result.stderr
    return [
        {name: value for name, value in pairs if not BOOKKEEPING.fullmatch(name)}
        for listing in result.stdout_bytes.decode().split("\0\0")[:-1]
        for pairs in [(entry.split("=", 1) for entry in listing.split("\0"))]
    ]


@pytest.mark.parametrize(("shell", "locale"), [("bash", "C"), ("zsh", "C.UTF-8")])
def test_an_env_is_the_same_however_it_is_entered_and_whatever_came_before(lab, shell, locale):
    steps = [
        *("module load ml", "module switch ml old", "module unload old"),
        *("module load old", f"{ACTIVATE} ml", f"{ACTIVATE} old"),
        *(f"{USE}; module load ml", "module purge"),
    ]
    own, ml, old, unloaded, *later = variables_after(lab, shell, *steps, LC_ALL=locale)
    assert unloaded == own
    assert later == [old, ml, old, ml, own]
    prefix = f"{ROOT}/generations/ml_rome/1"
    assert ml["PATH"].startswith(f"{prefix}/bin:")
    assert ml == ml | {
        "DATA": "s3://bucket:9000/data/",
        "MODEL_PATH": "/models/ü/",
        "EMPTY": "",
        "NOTE": AWKWARD,
        "LINES_OF": "a\n b ",
        "WAS_SPARE": "1",
        "FLAGS": "-O2 -I/ml/",
        "LD_LIBRARY_PATH": f"{prefix}/lib/own:/rocm/lib:/own/lib",
    }
    assert old == old | {"OLD_PATH": "s3://old:1/ü/", "FROM_FILE": "", "FLAGS": "-O2 -DOLD"}
    assert not old.keys() & {"DATA", "NOTE", "MPICC", "PYTHONPATH"}


@pytest.mark.parametrize(("shell", "job"), [("bash", "zsh"), ("zsh", "bash")])
def test_a_job_leaves_the_env_that_it_inherits_but_keeps_the_users_changes(lab, shell, job):
    change = 'export DATA=$DATA:1 FLAGS="$FLAGS -g" LD_LIBRARY_PATH=/new:$LD_LIBRARY_PATH'
    inside = shlex.quote(
        f". /etc/profile; {USE}; module load old; module purge; env -0; printf '\\0'"
    )
    steps = f"{ACTIVATE} ml; {change}; unset MODEL_PATH", f"exec {job} -c {inside}"
    own, _, left = variables_after(lab, shell, *steps)
    del own["MODEL_PATH"]
    changed = {"DATA": "s3://bucket:9000/data/:1", "LD_LIBRARY_PATH": "/new:/own/lib"}
    assert left == own | changed | {"FLAGS": "-O2 -g"}


def test_an_env_that_the_first_release_entered_is_left(lab, first_release):
    if not first_release:
        pytest.skip(f"this checkout's history lacks {RELEASES[0]}")
    _, old, ml = variables_after(lab, "bash", f". {RELEASED_ACTIVATE} old", f"{ACTIVATE} ml")
    assert old.keys() - ml.keys() == {"OLD_PATH", "OLD_SET", "OLD_COMPUTED"}
    assert ml["FLAGS"] == "-O2 -I/ml/"
    assert "old" not in ml["PATH"] + ml["LD_LIBRARY_PATH"]


def test_two_envs_modules_are_never_loaded_at_once(lab):
    script = f"{USE}; module load old; module load ml; echo $? $LOADEDMODULES"
    result = lab.host("gpu1").run("bash -lc %s", script)
    assert result.stdout.split() == ["1", "rocm/4.1:old"]
    assert "the env old is loaded. To change envs, run: module switch old ml" in " ".join(
        result.stderr.split()
    )


@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
def test_other_shells_get_the_values_that_activation_gave_at_the_build(lab, locale):
    steps = "set +u; module load ml", "module unload ml"
    own, ml, unloaded = variables_after(lab, "sh", *steps, LC_ALL=locale)
    prefix = f"{ROOT}/generations/ml_rome/1"
    assert ml == ml | {
        "DATA": "s3://bucket:9000/data/",
        "MODEL_PATH": "/models/ü/",
        "NOTE": AWKWARD,
        "SCRATCH": "/scratch/labuser",
        "PATH": f"{prefix}/bin:{MPICH}/bin:{own['PATH']}",
        "LD_LIBRARY_PATH": f"{prefix}/lib/own:/rocm/lib:/own/lib",
    }
    assert ml["FLAGS"].rstrip("/") == "-O2 -I/ml"  # Lmod tidies what it appends
    assert unloaded.items() <= own.items()
    assert unloaded["FLAGS"] == "-O2"


def test_a_purge_keeps_what_a_logins_purge_would(lab):
    node, tree = lab.host("gpu2", "root"), "/easybuild/haswell/modules"
    is_lmod = bool(node.check_output("bash -lc 'echo $LMOD_CMD'"))
    sticky = "add-property lmod sticky" if is_lmod else ""
    files = {
        f"{tree}/slurm": f"#%Module\n{sticky}\nsetenv SITE_SLURM $env(SITE_SOFTWARE)/slurm",
        f"{tree}/compiler": "#%Module\nprepend-path MODULEPATH /built/by/the/default/compiler",
        f"{tree}/.modulerc": "#%Module" + ("" if is_lmod else "\nmodule-tag sticky slurm"),
        "/etc/profile.d/zz.sh": "export SITE_SOFTWARE=/sw; module load slurm compiler",
    }
    for path, text in files.items():
        node.check_output("printf '%%s\\n' %s >%s", text, path)
    shown = sourced(lab.host("gpu2"), "$LOADEDMODULES $SITE_SLURM $MODULEPATH")
    assert shown == ["slurm:spare/1", "/sw/slurm", tree]


def test_a_missing_module_is_an_error_with_near_matches(lab):
    write_site(lab, (SITE % AWKWARD + ML).replace("cray-mpich/8.1.7", "cray-mpich/8.1.4"))
    assert "there is no module cray-mpich/8.1.4. Near matches: cray-mpich/8.1.7" in refused(lab)
