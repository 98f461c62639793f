"""What `lock` chooses, advises, keeps and reads."""

import json
import re
import shutil

import yaml

from tests.elf import extension, library
from tests.packages import make_wheel

V100 = {"node": ("V100", "550.54.15")}


def kernels(project, version, gpu, name="kernels", **options):
    return project.wheel(name, version, {f"{name}/_C.so": extension(gpu=gpu)}, **options)


def test_the_newest_release_that_runs_on_every_class_is_taken(project):
    for version, gpu in {"1.0": "sm_70 sm_80", "1.1": "sm_70 sm_80", "1.2": "sm_80"}.items():
        kernels(project, version, gpu)
    project.classes({"new": ("A100", "580.65.06")} | V100)
    project.ask("kernels")
    done = project.lock()
    assert "held kernels at 1.1, since on node, kernels 1.2 has no code for sm_70." in done.stdout
    assert (done.returncode, project.check()) == (0, "works. kernels 1.1 has code for sm_70.")
    again = project.lock()
    assert (again.stdout, "e_x" in again.stderr) == ("e_x: unchanged\n", False)


def test_a_card_that_joins_moves_only_the_pins_that_cannot_run(project):
    kernels(project, "1.1", "sm_70 sm_80"), kernels(project, "1.2", "sm_80")
    project.wheel("other", "1")
    project.judge("kernels", "other")
    project.wheel("other", "2")
    project.classes(V100)
    assert "gpuprov lock" not in project.check()
    assert project.lock().stdout.startswith("e_x: changed\n  ~ kernels (pip) 1.2 -> 1.1\n  held")


def test_cudnn_nvrtc_and_numpy_are_held_back_too(project):
    for version, gpu in {"9.9.0": "sm_70 sm_80", "9.10.2": "sm_75 sm_80"}.items():
        files = {"nvidia/libcudnn_ops.so.9": library("libcudnn_ops.so.9", gpu=gpu)}
        project.wheel("nvidia-cudnn-cu12", version, files)
    for version in ("12.4.127", "12.9.86"):
        project.wheel("nvidia-cuda-nvrtc-cu12", version)
    project.wheel("numpy", "1.26.4"), project.wheel("numpy", "2.3.0")
    project.wheel("openmm-cuda-12", "8.3", requires=["nvidia-cuda-nvrtc-cu12"])
    module = extension(gpu="sm_70", text="numpy.core._multiarray_umath _ARRAY_API")
    project.wheel("app", "1", {"app/_C.so": module}, ["nvidia-cudnn-cu12", "numpy"])
    project.classes(V100)
    assert project.judge("app", "openmm-cuda-12").startswith("works.")
    held = [project.pins[name] for name in ("nvidia-cudnn-cu12", "nvidia-cuda-nvrtc-cu12", "numpy")]
    assert held == ["9.9.0", "12.4.127", "1.26.4"]


def test_pytorchs_own_index_is_found_redirected_and_turned_off(project, serve):
    def publish(folder, name, version, gpu="", requires=()):
        files = {f"{name}/_C.so": extension(gpu=gpu)}
        make_wheel(project.folder / folder / name, name, version, requires, files)

    publish("simple", "torch", "2.13.0", "sm_80"), publish("simple", "torch", "2.10.0", "sm_70")
    publish("simple", "torchvision", "0.28.0", "sm_80", ["torch==2.13.0"])
    publish("simple", "torchvision", "0.25.0", "sm_70", ["torch==2.10.0"])
    publish("whl/cu126", "torch", "2.13.0+cu126", "sm_70")
    publish("whl/cu126", "torchvision", "0.28.0+cu126", "sm_70", ["torch==2.13.0"])
    url, project.pip_options = serve(project.folder), []

    def locked(index, *pip):
        shutil.rmtree(project.folder / "locks", ignore_errors=True)
        project.network |= {"pip_index": f"{url}/simple", "pytorch_index": index}
        project.classes(V100)
        assert project.judge(*pip).startswith("works.")
        return project.pins["torch"], project.pins["torchvision"]

    assert locked("off", "torch", "torchvision") == ("2.10.0", "0.25.0")
    assert locked(f"{url}/whl", "torch", "torchvision") == ("2.13.0+cu126", "0.28.0+cu126")
    assert url not in (project.folder / "locks/e_x.lock").read_text()
    shutil.rmtree(project.folder / ".cache")
    assert locked(f"{url}/whl", "torch==2.13.0+cu126", "torchvision")[1] == "0.28.0+cu126"
    assert locked(f"{serve(project.folder, 'a:b')}/whl", "torchvision")[0] == "2.10.0"


def test_a_fix_changes_the_package_that_was_named_and_can_be_locked(project):
    kernels(project, "1", "sm_70"), kernels(project, "2", "sm_80")
    project.wheel("wrapper", "1.0", requires=["kernels==1"])
    project.wheel("wrapper", "2.0", requires=["kernels==2"])
    project.classes(V100)
    assert (
        project.judge("wrapper==2.0") == "fails. kernels 2 has no code for sm_70. Use wrapper==1.0."
    )
    assert sorted(path.name for path in (project.folder / "locks").iterdir()) == [
        "e_x.binaries.json",
        "e_x.lock",
    ]
    assert project.judge("wrapper==1.0").startswith("works.")


def test_a_fix_adds_the_extras_that_bring_the_libraries(project):
    cublas = library("libcublas.so.12")
    project.wheel("nvidia-cublas-cu12", "12.4", {"nvidia/libcublas.so.12": cublas})
    files = {"runtime/_C.so": extension(gpu="sm_80", needs=(cublas,))}
    project.wheel("runtime", "1", files, ["nvidia-cublas-cu12; extra == 'cuda'"])
    assert "Use runtime[cuda]==1." in project.judge("runtime")
    assert project.judge("runtime[cuda]==1").startswith("works.")


def test_where_nothing_suits_all_classes_the_edit_splits_the_arch(project):
    kernels(project, "1", "sm_70"), kernels(project, "2", "sm_90")
    project.classes({"new": ("H100", "580.65.06")} | V100)
    said = project.judge("kernels")
    for_class, for_env = map(yaml.safe_load, re.findall("`(.*?)`", said))
    file, pin = re.search(r"where (\S+) is a copy of env.yml with (\S+)\.", said).groups()
    site = yaml.safe_load((project.folder / "site.yaml").read_text())
    site["compute"]["node"] |= for_class
    site["envs"]["e"] |= for_env
    (project.folder / "site.yaml").write_text(yaml.dump(site))
    (project.folder / file).write_text(
        (project.folder / "env.yml").read_text().replace("kernels", pin)
    )
    assert project.lock().returncode == 0
    assert project.run("check").exit_code == 0


def test_a_conda_package_gets_its_cuda_build_for_the_oldest_card(project):
    project.conda(
        {
            "gromacs 2026 nompi_0": ([], {}),
            "gromacs 2026 nompi_cuda_0": (["__cuda_arch >=7.5"], {}),
            "gromacs 2025 nompi_cuda_0": (["__cuda_arch >=7.0"], {}),
            "arrow 20 0": ([], {}),
            "arrow 10 cuda_0": ([], {}),
        }
    )
    project.classes({"new": ("A100", "580.65.06")} | V100)
    project.judge(conda=["gromacs", "arrow"])
    assert (project.pins["gromacs"], project.pins["arrow"]) == ("2025 nompi_cuda_0", "20 0")


def test_what_conda_brings_unasked_does_not_drag_pip_back(project):
    project.conda(
        {"setuptools 84.0 0": (["python"], {}), "pip 26 0": (["python", "setuptools"], {})}
    )
    project.wheel("setuptools", "80.0"), project.wheel("setuptools", "84.0")
    project.wheel("serve", "0.8"), project.wheel("serve", "0.35", requires=["setuptools<81"])
    project.wheel("modest", "1", requires=["setuptools"])
    project.judge("modest")
    assert project.pins["setuptools"] == "84.0 0"
    project.judge("serve")
    assert (project.pins["serve"], project.pins["setuptools"]) == ("0.35", "80.0")


def test_unread_and_stale_locks_are_named(project):
    kernels(project, "1", "sm_80")
    project.ask("kernels")
    assert "is missing" in project.lock("--check").stdout
    assert not (project.folder / "locks").exists()
    assert project.lock("--no-read").returncode == 0
    assert project.check().startswith("unknown. The binaries of the locked packages have not been")
    assert "reading 3 packages" in project.lock("--read").stderr

    for name in ("mirror", "wheels", ".cache"):
        shutil.rmtree(project.folder / name)
    assert (project.lock("--check").returncode, project.run("check").exit_code) == (0, 0)
    project.ask("kernels", "more")
    assert project.lock("--check").returncode == 1
    for command in ("check", "validate"):
        assert "e_x.lock is stale: the env has changed." in project.run(command).stdout


def test_what_is_kept_belongs_to_one_lock_and_one_schema(project):
    kernels(project, "1", "sm_80"), kernels(project, "2", "sm_90")
    project.judge("kernels==1")
    project.ask("kernels==2")
    project.lock("--no-read")
    assert project.check().startswith("unknown.")
    (project.folder / "locks/e_x.binaries.json").write_text(json.dumps({"schema": 2}))
    done = project.run("check")
    assert (done.exit_code, "upgrade gpuprov" in done.output) == (2, True)


def test_a_lock_that_fails_is_searched_anew_among_patches_and_later_releases(project):
    kernels(project, "1.2.1", "sm_80")
    project.classes(V100)
    assert "found none" in project.judge("kernels")
    kernels(project, "1.2.0", "sm_70")
    assert project.judge("kernels") == "works. kernels 1.2.0 has code for sm_70."
    kernels(project, "1.3.0", "sm_90")
    for manifest in project.folder.glob(".cache/manifests/*/*"):
        manifest.write_text("damaged")
    project.classes({"node": ("H100", "550.54.15")})
    assert project.judge("kernels") == "works. kernels 1.3.0 has code for sm_90."


def test_a_damaged_download_on_the_controller_is_fetched_again(project, monkeypatch):
    monkeypatch.setenv("GPUPROV_CACHE", str(cache := project.folder / "cache"))
    kernels(project, "1.0", "sm_80")
    verdict = project.judge("kernels")
    [python] = cache.glob("files/*/python-*")
    whole = python.read_bytes()
    python.write_bytes(whole[:20])
    for folder in (cache / "manifests", project.folder / "locks"):
        shutil.rmtree(folder)
    assert (project.judge("kernels"), python.read_bytes()) == (verdict, whole)
