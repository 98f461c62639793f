"""Python packages from the site's modules: a small stand-in here, and real PyTorch when slow."""

from pathlib import Path

import pytest

from tests.integration.building import (
    build_jobs,
    deployed,
    generation,
    in_env,
    output_in_env,
    refused,
)
from tests.integration.warm_root import ROOT
from tests.packages import make_conda_package, make_wheel

SITE = """
scheduler: {partition: gpu}
login: {nodes: head}
compute:
  rome: {nodes: gpu1, cpu: zen2}
  haswell: {nodes: gpu2, cpu: haswell}
profiles: {site: {modules: [Engine]}}
envs: {ml: {file: env.yaml, profile: site, from_module: [engine]}}
"""
PACKAGES = "lib/python3.11/site-packages"
LAB = f"""
modules:
  Engine/1.0:
    files:
      bin/python: "#!/bin/sh\\necho the python of the module"
      {PACKAGES}/engine/__init__.py: "import enginegen, gears"
      {PACKAGES}/enginegen/__init__.py: ""
      {PACKAGES}/engine-1.0.dist-info/METADATA: "Metadata-Version: 2.1\\nName: engine\\nVersion: 1.0\\nRequires-Dist: gears\\nRequires-Dist: six"
      {PACKAGES}/engine-1.0.dist-info/RECORD: "engine/__init__.py,,\\nenginegen/__init__.py,,"
      {PACKAGES}/gears.py: ""
      {PACKAGES}/gears-1.0.dist-info/METADATA: "Name: gears\\nVersion: 1.0"
      {PACKAGES}/six.py: "raise SystemExit('the six of the module')"
      {PACKAGES}/six-1.0.dist-info/METADATA: "Name: six\\nVersion: 1.0"
"""  # noqa: E501


def tree_digest(host, tree):
    return host.check_output(f"cd {tree} && find . -type f -print0 | sort -z | xargs -0 sha256sum")


def attack(lab, host, root, label, module, names, upgrades):
    """With the seal broken and the module writable, every installer has a go at the package."""
    pip_name, conda_name = names
    prefix = f"{root}/generations/{label}/{generation(lab, label, root)}"
    root_user = lab.host(host.check_output("uname -n"), "root")
    root_user.check_output(
        f"find {module} -type d -exec chmod a+w {{}} + -exec chown labadmin {{}} +"
    )
    host.check_output(
        f"find {prefix} -type d -exec chmod u+w {{}} + && "
        f"chmod u+w {prefix}/conda-meta/history && "
        f"rm -f {prefix}/conda-meta/frozen {prefix}/lib/python3.11/EXTERNALLY-MANAGED"
    )
    before = tree_digest(host, module)
    uv, conda = f"$(echo {root}/tools/linux-64-*/bin/uv) --no-cache pip", f"{root}/conda/bin/conda"
    offline = f"-y -p {prefix} --offline --override-channels -c conda-forge"
    attempts = [
        f"pip uninstall -y {pip_name}",
        f"{conda} remove {offline} --force {conda_name}",
        f"pip install --no-deps --no-index --upgrade {upgrades[0]}",
        f"{uv} install --no-deps --offline --upgrade {upgrades[0]}",
        f"{uv} uninstall {pip_name}",
        f"{conda} install {offline} {upgrades[1]}",
    ]
    results = []
    for attempt in attempts:
        results.append(in_env(host, f"export PYTHONDONTWRITEBYTECODE=1; {attempt}", root=root))
        assert tree_digest(host, module) == before, attempt
    assert results[3].rc == 0, results[3].stderr
    assert results[5].rc == 0, results[5].stderr


def impostors(lab, pip_name, conda_name):
    """A wheel and a conda package of a later version, with files of the same names."""
    folder = Path(lab.site.root).parent
    files = {f"{PACKAGES}/{pip_name}/__init__.py": "# conda's\n"}
    wheel = make_wheel(lab.path(folder), pip_name, "99")
    package = make_conda_package(lab.path(folder), conda_name, "99", files)
    return folder / wheel.name, folder / package.name


@pytest.fixture(scope="module")
def lab(make_module_lab):
    files = {"env.yaml": "dependencies: [python=3.11, pip: [six]]"}
    return make_module_lab(SITE, files=files, lab=LAB, warm=True)


def test_a_module_for_another_python_fails_its_architecture_alone(lab):
    engine = f"/easybuild/haswell/software/Engine/1.0/{PACKAGES}/engine"
    lab.path(f"{engine}/_C.cpython-39-x86_64-linux-gnu.so").touch()
    output = refused(lab)
    assert "ml_haswell: the module's engine is built for Python 3.9, but the env has" in output
    assert "ml_rome: published generation 1" in output
    assert not lab.path(f"{ROOT}/envs/ml_haswell").is_symlink()


@pytest.mark.parametrize(
    "enter",
    [f"source {ROOT}/bin/activate_gpu_env", f"module use {ROOT}/modulefiles && module load ml"],
    ids=["activation", "modulefile"],
)
def test_the_package_comes_from_the_module_and_nothing_else_does(lab, enter):
    node = lab.host("gpu1", "labuser")
    node.check_output(f"mkdir -p ~/.local/{PACKAGES} && echo 1/0 >~/.local/{PACKAGES}/six.py")
    show = "import engine, six, os; print(*(os.path.realpath(m.__file__) for m in (engine, six)))"
    engine, six = node.check_output("bash -lc %s", f"{enter} && python -c '{show}'").split()
    assert engine.startswith("/easybuild/rome/software/Engine/1.0/")
    assert six.startswith(f"{ROOT}/generations/ml_rome/1/")


def test_a_change_to_the_module_makes_the_env_out_of_date(lab):
    assert "ml_rome (" not in deployed(lab, "--dry")
    with next(lab.path("/easybuild/rome/modules/Engine").glob("1.0*")).open("a") as modulefile:
        modulefile.write("\n")
    assert "build ml_rome (built with Engine/1.0, since changed" in deployed(lab, "--dry")


def test_a_package_that_needs_a_newer_module_is_not_published(lab):
    wheel = make_wheel(lab.folder, "addon", "1", ["engine>=2"])
    (lab.folder / "env.yaml").write_text(f"dependencies: [python=3.11, pip: [six, {wheel}]]")
    output = refused(lab, "--limit=gpu1")
    assert "`addon` requires `engine>=2`, but `1.0` is installed from the module" in output


def test_no_installer_touches_the_modules_files(lab):
    names, module = ("engine", "engine"), "/easybuild/rome/software/Engine/1.0"
    attack(lab, lab.host("gpu1"), ROOT, "ml_rome", module, names, impostors(lab, *names))


@pytest.mark.slow
def test_embl_as_shipped_with_real_pytorch(make_lab):
    lab, root = make_lab(Path("inventories/embl.py")), "/g/mylab/gpuprov"
    deployed(lab, timeout=3600)
    assert len(build_jobs(lab)) == 3
    node, module = lab.host("gpu11"), "/easybuild/rome/software/PyTorch/2.13.0"
    program = (
        "import torch, torchvision, kornia, scipy.optimize, numpy, os;"
        "assert kornia.color.rgb_to_grayscale(torch.ones(3, 2, 2)).numpy().shape == (1, 2, 2);"
        "print(os.path.realpath(torch.__file__), numpy.__file__)"
    )
    torch, numpy = output_in_env(node, f"python -B -c '{program}'", root=root).split()
    assert torch.startswith(module)
    assert numpy.startswith(root)
    names = ("torch", "pytorch")
    attack(lab, node, root, "cluster_gpu_rome", module, names, impostors(lab, *names))
