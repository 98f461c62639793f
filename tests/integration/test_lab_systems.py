"""The lab's packages for each system, and what a node keeps of them."""

import os

import pytest

from gpuprov.errors import GpuprovError
from tests.integration.administering import AMD, APT, CUDA, HIP, NEW, OLD, Admin

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(os.geteuid(), reason="only root can install packages"),
]

VERSION = "nvidia-smi --query-gpu=driver_version --format=csv,noheader"
H100 = f"gpu: {{model: H100}}, driver: {OLD}, install"
SITE = f"""
    system: {{sudo: true, packages: [tmux]}}
    compute:
      rocky: {{nodes: "rocky[1-2]", {H100}: {{driver: vendor}}}}
      ubuntu: {{nodes: ubuntu1, {H100}: {{driver: vendor}}}}
      ubuntu-own: {{nodes: ubuntu2, {H100}: {{driver: distribution}}}}
      debian-own: {{nodes: debian1, {H100}: {{driver: distribution}}}}
      v100: {{nodes: volta1, gpu: {{model: V100}}}}
      mi250x:
        {{nodes: "amd[1-2]", gpu: {{model: MI250X}}, driver: 6.12.12, install: {{driver: vendor}}}}
      mi210: {{nodes: amd3, gpu: {{model: MI210}}, driver: 6.10.5, install: {{driver: vendor}}}}
"""
LAB = """
    sudo: true
    classes:
      rocky: {os: rocky9, nvswitch: true}
      ubuntu: {os: ubuntu2404}
      ubuntu-own: {os: ubuntu2404}
      v100: {os: rocky9, bare: true}
      mi250x: {os: rocky9}
"""


@pytest.fixture(scope="module")
def lab(make_module_lab):
    return make_module_lab(SITE, lab=LAB)


def rpms(version, module="kmod-nvidia-open-dkms"):
    return f"{module}-3:{version} nvidia-driver-cuda-3:{version}"


def test_dnf_upgrades_locks_and_goes_back_after_a_failure(lab):
    node = Admin(lab, "rocky2")
    assert node(VERSION) == OLD
    assert node("systemctl is-active nvidia-fabricmanager") == "active"
    node.fails("command -v apt-get")
    node.add_nvidia_source("rhel9")
    lab.fault("rocky2", "package-fails", NEW)
    assert "PREIN scriptlet" in node.fails(f"dnf -y install {rpms(NEW)}")
    node(f"dnf -y install --allowerasing {rpms(OLD)}; dnf check")
    assert node("modinfo -F version nvidia") == node(VERSION) == OLD

    lab.clear_faults()
    node(f"dnf -y install --allowerasing {rpms(NEW)} nvidia-fabricmanager-{NEW} tmux")
    assert "version mismatch" in node.fails("nvidia-smi")
    node("dnf versionlock add $(rpm -qa --qf '%{name} ' '*nvidia*'); dnf -y upgrade")
    node.reboot()
    assert (node(VERSION), node(CUDA)) == (NEW, "0")
    assert node("dkms status").count("nvidia/") == 1


def test_dnf_checks_signatures_and_only_the_proprietary_module_drives_a_v100(lab):
    node = Admin(lab, "volta1")
    node.add_nvidia_source("rhel9")
    node(f"sed -i 's|^gpgkey=.*|gpgkey=file://{AMD}/rocm/rocm.gpg.key|' /etc/yum.repos.d/vendor*")
    assert "GPG check FAILED" in node.fails("dnf -y install nvlsm")
    node.add_nvidia_source("rhel9")
    lab.fault("volta1", "no-headers")
    node.fails("dnf -y install kernel-devel-$(uname -r)")
    lab.clear_faults()
    node(f"dnf -y install kernel-devel-$(uname -r) {rpms(NEW)}")
    node("echo blacklist nouveau >/etc/modprobe.d/nouveau.conf; dracut --force")
    node.reboot()
    assert node.fails("nvidia-smi") == "No devices were found"

    proprietary = rpms(NEW, "kmod-nvidia-latest-dkms")
    assert "conflicts" in node.fails(f"dnf -y install {proprietary}")
    node(f"dnf -y install --allowerasing {proprietary}")
    node.reboot()
    assert (node("modinfo -F license nvidia"), node(VERSION)) == ("NVIDIA", NEW)


def test_amdgpu_is_upgraded_with_dnf(lab):
    node = Admin(lab, "amd2")
    assert (node("cat /sys/module/amdgpu/version"), node(HIP)) == ("6.12.12", "0")
    sources = f"{AMD}/amdgpu/30.30.4/el/9.6/main/x86_64", f"{AMD}/rocm/el9/7.2.4/main"
    node.add_dnf_source(f"{AMD}/rocm/rocm.gpg.key", *sources)
    node("dnf -y install amdgpu-dkms rocm7.2.4")
    node.reboot()
    assert node("cat /sys/module/amdgpu/version /opt/rocm/.info/version") == "6.16.13\n7.2.4"
    node("dnf -y remove rocm7.2.4")
    assert node("cat /opt/rocm/.info/version") == "6.4.3"


def test_one_of_ubuntus_branches_replaces_another(lab):
    node = Admin(lab, "ubuntu1")
    node.add_nvidia_source("ubuntu2404")
    node(f"{APT} install nvidia-dkms-580-open libnvidia-compute-580 nvidia-persistenced=580.*")
    assert "-570" not in node("dpkg -l | grep ^ii")
    assert node("dpkg-query -Wf '${Version}' nvidia-dkms-580-open") == f"{NEW}-0ubuntu1"
    node.reboot()
    assert node(VERSION) == NEW


def test_the_distributions_own_packages(lab):
    debian, ubuntu = Admin(lab, "debian1"), Admin(lab, "ubuntu2")
    assert debian("modinfo -F version nvidia-current-open") == debian(VERSION) == OLD
    ubuntu(f"{APT} install nvidia-headless-570-server-open tmux")
    assert ubuntu(VERSION) == OLD


def test_what_is_installed_survives_a_restart_but_not_a_change_of_system(make_lab):
    site = "compute: {a: {nodes: a1, gpu: {model: A100}}}"
    lab = make_lab(site, lab="classes: {a: {bare: true}}")
    node = Admin(lab, "a1")
    node("echo blacklist nouveau >/etc/modprobe.d/nouveau.conf")
    node(f"{APT} install linux-headers-$(uname -r) nvidia-kernel-dkms nvidia-smi libcuda1")
    lab.lab.down()
    lab.lab.up(tied=True)
    assert node(VERSION) == "535.261.03"
    assert "nvidia-smi" in node("dpkg -l")

    lab.lab.down()
    (lab.folder / "lab.yaml").write_text("schema: 1\nclasses: {a: {bare: true, os: ubuntu2404}}")
    with pytest.raises(GpuprovError, match="the disk of a1 holds debian12"):
        lab.lab.up(tied=True)
    lab.lab.up(tied=True, fresh=True)
    node.fails("nvidia-smi")
