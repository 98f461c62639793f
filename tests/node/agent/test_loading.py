"""The real loader, on tiny libraries."""

import json
import shutil
from types import SimpleNamespace

import pytest

from gpuprov.node.agent import AgentError

CALLS = "int {0}(void); void *PyInit__fast(void) {{ {0}(); return 0; }}"
HELP = "int help(void) { return 0; }"


@pytest.fixture(scope="module")
def built(gcc, tmp_path_factory):
    def library(name, code, *options):
        return gcc(name, code, "-shared", f"-Wl,-soname,{name}", *options)

    def versioned(number):
        script = tmp_path_factory.mktemp("versions") / "script"
        script.write_text(f"HELP_{number} {{ global: help; }};")
        return library("libversioned.so.1", HELP, f"-Wl,--version-script={script}")

    helper = library("libhelper.so.1", HELP)
    library("libcuda.so.1", "int cuInit(void) { return 0; } int cudbgApi(void) { return 0; }")
    versioned(2)
    needs_version = library("new.so", CALLS.format("help"), "-l:libversioned.so.1")
    return SimpleNamespace(
        helper=helper,
        old=versioned(1),
        sound=library("sound.so", CALLS.format("PyErr_Occurred")),
        needs_helper=library("needs.so", CALLS.format("help"), "-l:libhelper.so.1"),
        needs_version=needs_version,
        needs_driver=library("driver.so", CALLS.format("cudbgApi"), "-l:libcuda.so.1"),
        underlinked=library("under.so", CALLS.format("help")),
    )


@pytest.fixture
def env(generation):
    generation.plan.waived["computation"] = "not under test"
    return generation


def refusal(env):
    with pytest.raises(AgentError) as error:
        env.prove()
    return str(error.value).splitlines()[0]


@pytest.mark.parametrize(
    ("binary", "cause"),
    [
        ("needs_helper", "needs libhelper.so.1, which nothing provides"),
        ("underlinked", "has undefined symbols: help"),
    ],
)
def test_a_module_that_no_import_reaches_stops_the_build(env, built, binary, cause):
    env.install("pkg", {"pkg/_fast.so": getattr(built, binary)})
    assert refusal(env) == f"pkg: pkg/_fast.so {cause}"


def test_a_missing_version_names_the_library(env, built):
    env.install("pkg", {"pkg/_fast.so": built.needs_version})
    env.install("old", {"old/libversioned.so.1": built.old})
    assert "needs version HELP_2, which /" in refusal(env)


def test_a_file_that_is_no_library_is_refused(env):
    env.install("pkg", {"pkg/_fast.abi3.so": "version https://git-lfs " * 9})
    assert refusal(env).endswith("is rejected by the loader: invalid ELF header")


def test_python_and_the_driver_are_not_missed(env, built, capfd):
    env.export(LD_PRELOAD="libnowhere.so")
    env.install("pkg", {"pkg/a.abi3.so": built.sound, "pkg/b.abi3.so": built.needs_driver})
    assert env.prove() == {}
    assert "do not load" not in capfd.readouterr().out


@pytest.mark.parametrize("binary", ["needs_helper", "underlinked"])
def test_another_package_may_load_the_library_first(env, built, binary):
    env.plan.contents.imports = ["json"]
    env.install("nvidia", {"nvidia/lib/libhelper.so.1": built.helper}, named=False)
    env.install("pkg", {"pkg/_fast.so": getattr(built, binary)})
    assert env.prove() == {}


def test_a_stub_provides_nothing(env, built):
    env.install("pkg", {"pkg/_fast.so": built.needs_helper, "x/stubs/libhelper.so.1": built.helper})
    assert "needs libhelper.so.1" in refusal(env)


def test_the_profile_may_provide_the_library(env, built):
    env.export(LD_LIBRARY_PATH=built.helper.parent)
    env.install("pkg", {"pkg/_fast.so": built.needs_helper})
    assert env.prove() == {}


def test_a_package_may_load_a_library_from_outside_unless_it_must_not_be_imported(env, built):
    mark = env.context.prefix / "imported"
    code = f"import ctypes; ctypes.CDLL('{built.helper}'); open('{mark}', 'w')"
    env.install("pkg", {"pkg/__init__.py": code, "pkg/_fast.so": built.needs_helper})
    assert env.prove() == {}
    mark.unlink()
    env.plan.contents.imports = ["json"]
    assert "needs libhelper.so.1" in refusal(env)
    assert not mark.exists()


def test_optional_binaries_cost_one_line(env, built, capfd):
    env.install("mpi4py", {"mpi4py/MPI.mpich.cpython-311-x86_64-linux-gnu.so": built.needs_helper})
    env.install("pkg", {"pkg/a.abi3.so": built.sound, "pkg/gui.abi3.so": built.needs_helper})
    env.install("other", {"other/libunlinked.so": built.needs_helper})
    assert env.prove() == {}
    assert (
        "\noptional binaries that do not load: mpi4py (MPI), pkg (gui)\n" in capfd.readouterr().out
    )


@pytest.mark.parametrize(("name", "binary"), [("_C", "needs_helper"), ("ops", "underlinked")])
def test_a_sound_sibling_excuses_no_core_module_and_no_mismatch(env, built, name, binary):
    env.install(
        "pkg", {"pkg/a.abi3.so": built.sound, f"pkg/{name}.abi3.so": getattr(built, binary)}
    )
    assert refusal(env).startswith(f"pkg: pkg/{name}.abi3.so ")


def test_a_feature_or_a_bridge_with_undefined_symbols_is_optional(env, built, gcc, capfd):
    web = gcc("web.so", "int web;", "-shared", "-l:under.so", f"-Wl,-rpath,{built.helper.parent}")
    env.install("pkg", {"pkg/a.abi3.so": built.sound, "pkg/web.abi3.so": web})
    env.install("cu", {"cu/a.abi3.so": built.sound, "cu/core/bridge.abi3.so": built.underlinked})
    assert env.prove() == {}
    assert "do not load: cu (bridge), pkg (web)" in capfd.readouterr().out


def test_a_gpu_plug_in_is_needed_on_its_vendors_gpus_alone(env, built):
    env.install("jax", {})
    files = {"jax_plugins/xla_cuda13/xla_cuda_plugin.so": built.needs_helper}
    env.install("jax_cuda13_pjrt", files, named=False)
    assert refusal(env).startswith("jax-cuda13-pjrt: jax_plugins/xla_cuda13/xla_cuda_plugin.so")
    env.plan.gpu_vendor = "amd"
    assert env.prove() == {}


def test_a_dependency_may_lack_a_library_but_not_a_symbol(env, built):
    env.install("cv2", {"cv2/_fast.so": built.needs_helper}, named=False)
    assert "needs libhelper.so.1" in env.prove()["cv2"]
    env.install("ops", {"ops/_fast.so": built.underlinked}, named=False)
    assert refusal(env).startswith("ops: ")


def test_a_package_from_a_module_is_loaded(env, built, tmp_path):
    (tmp_path / "torchvision").mkdir()
    shutil.copy(built.underlinked, tmp_path / "torchvision/_C.so")
    (env.context.own / "module-packages").mkdir()
    (env.context.own / "module-packages/torchvision").symlink_to(tmp_path / "torchvision")
    assert refusal(env) == "torchvision: torchvision/_C.so has undefined symbols: help"


def test_the_programs_of_a_named_package_are_loaded_and_not_run(env, built, gcc):
    prefix, mark = env.context.prefix, env.context.prefix / "ran"
    code = f'int main(void) {{ return creat("{mark}", 0600); }}'
    for folder in ("conda-meta", "bin.SSE2"):
        (prefix / folder).mkdir()
    shutil.copy(gcc("gmx", code, "-l:libhelper.so.1"), prefix / "bin.SSE2/gmx")
    shutil.copy(gcc("static", code, "-static"), prefix / "bin/static")
    (prefix / "bin/gmx").write_text(f"#!/bin/sh\ntouch {mark}\n")
    record = {"name": "gromacs", "files": ["bin/gmx", "bin/static", "bin.SSE2/gmx"]}
    (prefix / "conda-meta/gromacs-1-0.json").write_text(json.dumps(record))
    assert env.prove() == {}
    env.plan.requested.append("gromacs")
    assert refusal(env) == "gromacs: bin.SSE2/gmx needs libhelper.so.1, which nothing provides"
    env.export(LD_LIBRARY_PATH=built.helper.parent)
    assert env.prove() == {}
    assert not mark.exists()


@pytest.mark.parametrize("gpus", [["sm_80"], []])
def test_a_waiver_is_recorded_as_unchecked(env, built, gpus):
    env.plan.gpus = gpus
    env.plan.waived["compatibility"] = "jobs load it"
    env.install("pkg", {"pkg/_fast.so": built.needs_helper})
    assert env.prove() == {"compatibility": "jobs load it"}
