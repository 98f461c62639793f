"""From a class and a node's answers to packages, repositories and findings."""

import pytest

from gpuprov.errors import GpuprovError
from gpuprov.probe.frame import Reading
from gpuprov.probe.state import NodeState
from gpuprov.resources.driver import files
from gpuprov.resources.driver.compare import gaps_in
from gpuprov.resources.driver.packages import Package
from gpuprov.resources.driver.resource import Driver
from gpuprov.resources.recorded import RecordedNode
from gpuprov.site import load_site
from gpuprov.workflows.maintenance.record import record_for

DEBIAN = "ID=debian\nVERSION_ID=12\nVERSION_CODENAME=bookworm"
UBUNTU = 'ID=ubuntu\nVERSION_ID="24.04"\nVERSION_CODENAME=noble'
ALMA = 'ID="almalinux"\nVERSION_ID="9.6"'
NVIDIA = "https://developer.download.nvidia.com/compute/cuda/repos"


@pytest.fixture
def setup(tmp_path):
    def make(model="H100", driver="580.95.05", system=DEBIAN, install="vendor", more="", **parts):
        spec = f"gpu: {{model: {model}}}, driver: {driver}, install: {{driver: {install}}}"
        head = "schema: 1\nname: test\nroot: /srv/g\nsystem: {sudo: true}\n"
        (tmp_path / "site.yaml").write_text(f"{head}compute: {{c: {{nodes: n, {spec}}}}}\n{more}")
        parts = {"/etc/os-release": system, "running": "6.1 x86_64", "next": "6.1"} | parts
        text = "".join(f"==> {name} <==\n{text}\n" for name, text in parts.items())
        node = RecordedNode("n", {"n": NodeState({"driver": Reading("ok", 0, text)})})
        return Driver.of(load_site(tmp_path / "site.yaml"), "n").setup(node)

    return make


@pytest.mark.parametrize(
    ("model", "driver", "system", "some_packages"),
    [
        ("V100", "580.95.05", UBUNTU, ["nvidia-dkms-580"]),
        ("H100", "535.274.02", ALMA, ["kmod-nvidia-latest-dkms"]),
        ("H100", "590.48.01", UBUNTU, ["nvidia-dkms-open", "libnvidia-compute"]),
        (
            "B200",
            "570.195.03",
            UBUNTU,
            ["nvidia-dkms-570-open", "nvidia-fabricmanager-570", "nvlsm"],
        ),
        ("GB200", "580.95.05", ALMA, ["kmod-nvidia-open-dkms", "nvidia-imex"]),
    ],
)
def test_the_gpu_the_branch_and_the_system_choose_the_packages(
    setup, model, driver, system, some_packages
):
    assert set(some_packages) <= set(setup(model, driver, system).driver_packages)


def test_nvlink_5_and_rack_scale_nodes_get_their_modules_and_services(setup):
    b200, gb200 = setup("B200"), setup("GB200", running="6.1 aarch64")
    assert "ib_umad" in b200.boot_files[files.MODULES]
    assert b200.services == ["nvidia-fabricmanager", "gpuprov-gpus"]
    assert "NVreg_CreateImexChannel0=1" in gb200.boot_files[files.MODPROBE]
    assert gb200.services == ["nvidia-imex", "gpuprov-gpus"]
    assert f"{NVIDIA}/debian12/sbsa/ /" in gb200.source_files[files.APT_SOURCE]


def test_a_site_can_name_packages_that_the_table_lacks(setup):
    given = {"model": "B200", "install": "distribution, fabric: nvswitch"}
    with pytest.raises(GpuprovError, match=r'no "fabric-manager" package .* for debian'):
        gaps_in("n", setup(**given))
    row = "{part: fabric-manager, systems: debian, names: ['our-fm-{branch}']}"
    assert "our-fm-580" in setup(**given, more=f"tables: {{packages: [{row}]}}").driver_packages


@pytest.mark.parametrize(
    "system", ['ID=sles\nVERSION_ID=15.6\nPRETTY_NAME="SLES 15"', "ID=centos\nVERSION_ID=7", ""]
)
def test_other_systems_are_refused_by_name(setup, system):
    with pytest.raises(GpuprovError, match=r"on (SLES 15|centos|a system with no os-release)"):
        gaps_in("n", setup(system=system))


def test_a_repository_that_apt_already_has_is_not_listed_again(setup):
    own = f"deb [signed-by=/usr/share/keyrings/cuda.gpg] {NVIDIA}/debian12/x86_64/ /"
    assert setup(sources=own).source_files[files.APT_SOURCE] is None
    assert not setup(sources=own).needs_key
    assert setup(sources=own.replace("debian12", "debian11")).needs_key


@pytest.mark.parametrize(
    ("name", "version", "is_part", "suits"),
    [
        ("nvidia-driver-cuda", "3:580.95.05-1.el9", True, True),
        ("libnvidia-compute-570", "570.195.03-0ubuntu1", True, False),
        ("libcuda1", "580.95.051-1", True, False),
        ("nvidia-modprobe", "535.161.07-1~deb12u1", True, True),
        ("libnvidia-container1", "1.17.8-1", False, True),
        ("libnvjitlink-12-8", "12.8.93-1", False, True),
        ("nvidia-kernel-common", "20220217+3~deb12u1", False, True),
    ],
)
def test_what_belongs_to_the_driver(name, version, is_part, suits):
    package = Package(name, version)
    assert (package.is_part_of("nvidia"), package.suits("nvidia", "580.95.05")) == (is_part, suits)


def test_a_lock_on_another_version_is_no_hold(setup):
    rpms = "nvidia-driver-cuda 3:580.95.05-1.el9\nkmod-nvidia-open-dkms 3:580.95.05-1.el9"
    locks = "nvidia-driver-cuda-3:580.95.05-1.el9.*\nkmod-nvidia-open-dkms-3:570.195.03-1.el9.*"
    gaps = {gap.check: gap for gap in gaps_in("n", setup(system=ALMA, rpm=rpms, versionlock=locks))}
    assert gaps["install.hold"].actual.endswith("could move kmod-nvidia-open-dkms")


def test_new_libraries_over_the_loaded_module_are_an_error(setup):
    found = setup(modules="6.1 nvidia 580.95.05 Dual MIT/GPL", loaded="nvidia 570.195.03")
    [gap] = [gap for gap in gaps_in("n", found) if gap.check == "install.reboot"]
    assert gap.severity == "error"
    assert gap.actual == "nvidia 580.95.05 is installed, but 570.195.03 is loaded"


def test_a_record_of_a_newer_release_is_refused(setup):
    record = "/var/lib/gpuprov/maintenance.json"
    earlier = '{"schema": 1, "earlier_driver": "535.104.05", "earlier_modules": "proprietary"}'
    assert record_for(setup(**{record: earlier})).earlier.version == "535.104.05"
    with pytest.raises(GpuprovError, match="not a record of schema 1"):
        record_for(setup(**{record: '{"schema": 2}'}))
