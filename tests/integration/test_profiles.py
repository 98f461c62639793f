"""Profiles and modulefiles under real Lmod and real Tcl Modules."""

import pytest

from tests.integration.building import deployed, output_in_env, refused, write_site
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
      - unload: spare
      - use: /sw/extra
      - load: tensorflow
      - compute: {MPICC: command -v mpicc}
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
envs: {ml: {file: env.yaml, profile: cray, only: [rome]}}
"""
LAB = """
module_system: %s
shared: [/sw]
modules:
  rocm/4.1: {default: true}
  rocm/4.2: {}
  spare/1: {}
  cray-mpich/8.1.7: {variables: {MPICH_DIR: "${root}"}, files: {bin/mpicc: "#!/bin/sh"}}
  tensorflow/2.3: {tree: /sw/extra}
"""
LOADED = "rocm/4.1:cray-mpich/8.1.7:tensorflow/2.3"
MPICH = "/easybuild/rome/software/cray-mpich/8.1.7"


@pytest.fixture(scope="module", params=["lmod", "tcl"])
def lab(request, make_module_lab):
    files = {"env.yaml": "dependencies: [python=3.11]\nvariables: {FROM_FILE: a b}"}
    lab = make_module_lab(SITE % AWKWARD, files=files, lab=LAB % request.param, warm=True)
    deployed(lab)
    return lab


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


def test_the_modulefile_gives_what_activation_gives_and_unloads(lab):
    node, show = (
        lab.host("gpu1", "labuser"),
        'printf "%s\\n" "$(command -v python)" $SCRATCH $MPICC "$NOTE" "$FROM_FILE"',
    )
    load = f"module use {ROOT}/modulefiles; module load ml"
    activated = output_in_env(node, show)
    assert activated.startswith(f"{ROOT}/generations/ml_rome/1/bin/python")
    assert node.check_output("bash -lc %s", f"{load}; {show}") == activated
    after = node.check_output("bash -lc %s", f"{load}; module unload ml; echo $PATH $GPU_PY")
    assert ROOT not in after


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
    write_site(lab, (SITE % AWKWARD).replace("cray-mpich/8.1.7", "cray-mpich/8.1.4"))
    assert "there is no module cray-mpich/8.1.4. Near matches: cray-mpich/8.1.7" in refused(lab)
