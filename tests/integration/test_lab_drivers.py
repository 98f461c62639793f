"""The lab's nodes with driver packages, under the real apt."""

import os
import xml.etree.ElementTree as ET

import pytest

from tests.integration.administering import AMD, APT, CUDA, HIP, NEW, NVIDIA, OLD, Admin, wait_for

pytestmark = pytest.mark.skipif(os.geteuid(), reason="only root can install packages")

SITE = f"""
    scheduler: {{partition: gpu}}
    login: {{nodes: head}}
    system: {{sudo: true}}
    compute:
      h100: {{nodes: bare1, gpu: {{model: H100, count: 2}}}}
      mi250x: {{nodes: amd1, gpu: {{model: MI250X}}}}
      hgx:
        nodes: gpu[1-5]
        gpu: {{model: H100, count: 2}}
        driver: {NEW}
        install: {{driver: vendor}}
"""
LAB = f"""
    sudo: true
    classes:
      h100: {{bare: true}}
      mi250x: {{bare: true, os: ubuntu2404}}
      hgx: {{driver: {OLD}, nvswitch: true}}
"""
DRIVER = "nvidia-kernel-open-dkms nvidia-driver-cuda nvidia-persistenced"
VERSION = "nvidia-smi --query-gpu=driver_version --format=csv,noheader -i 0"
UNIT = """\
[Unit]
After=nvidia-persistenced.service
[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=/bin/sh -c 'nvidia-smi -mig 1 && nvidia-smi mig -cgi 3g.40gb,3g.40gb -C'
[Install]
WantedBy=multi-user.target"""


@pytest.fixture(scope="module")
def lab(make_module_lab):
    return make_module_lab(SITE, lab=LAB)


@pytest.fixture(autouse=True)
def _no_faults_are_left(lab):
    yield
    lab.clear_faults()


def test_a_bare_node_joins_slurm_once_it_boots_with_a_driver(lab):
    node = Admin(lab, "bare1")
    assert node.slurm_state().startswith("down")
    assert node.slurm_state().endswith("Not responding")
    assert "not found" in node.fails("nvidia-smi")
    assert "libcuda.so.1" in node.fails(CUDA)

    node.add_nvidia_source("debian12")
    assert "Candidate: 590." in node("apt-cache policy nvidia-kernel-open-dkms")
    node.pin(NEW)
    node(f"{APT} install linux-headers-$(uname -r) {DRIVER} cuda-toolkit-12-8")
    assert node("modinfo -F version nvidia; modinfo -F license nvidia") == f"{NEW}\nDual MIT/GPL"
    assert "release 12.8" in node("/usr/local/cuda/bin/nvcc --version")
    node.reboot()
    assert node("ls /sys/bus/pci/drivers") == "nouveau"
    assert "couldn't communicate" in node.fails("nvidia-smi")
    assert "No such device" in node.fails("modprobe nvidia")

    node("echo blacklist nouveau >/etc/modprobe.d/nouveau.conf; update-initramfs -u; touch /run/x")
    node.reboot()
    assert (node(VERSION), node(CUDA)) == (NEW, "0")
    node("test ! -e /run/x")
    wait_for(lambda: node.slurm_state() == "idle none")


def test_an_upgrade_shows_a_mismatch_until_a_reboot_that_leaves_the_node_drained(lab):
    node = Admin(lab, "gpu1")
    assert (node(VERSION), node("apt-mark showhold")) == (OLD, "")
    assert node("systemctl is-active nvidia-fabricmanager") == "active"
    assert node("cat /sys/bus/pci/devices/*/device | grep -c 0x22a3") == "4"
    lab.slurm("scontrol", "update", "NodeName=gpu1", "State=DRAIN", "Reason=upgrade")
    node.add_nvidia_source("debian12")
    node.pin(NEW)
    node(f"{APT} install {DRIVER}")
    assert "Driver/library version mismatch" in node.fails("nvidia-smi")
    assert node(CUDA) == "803"

    def started():
        return lab.slurm("scontrol", "show", "node", "gpu1").split("SlurmdStartTime=")[1][:19]

    before = started()
    node("setsid sleep 4321 </dev/null >/dev/null 2>&1 &")
    node.reboot()
    assert node(VERSION) == NEW
    assert node("cat /proc/[0-9]*/comm").split().count("sleep") == 0
    assert float(node("cat /proc/uptime").split()[0]) < 60
    assert node.fails("systemctl is-active nvidia-fabricmanager") == "failed"
    node(f"{APT} install nvidia-fabricmanager; systemctl restart nvidia-fabricmanager")
    wait_for(lambda: started() != before)
    assert node.slurm_state() == "drain upgrade"


@pytest.mark.slow
def test_a_unit_makes_mig_instances_at_each_boot(lab):
    node = Admin(lab, "gpu2")
    node.write("/etc/systemd/system/mig.service", UNIT)
    node("systemctl daemon-reload; systemctl enable mig")
    node.reboot()
    assert node("nvidia-smi -L").count("\n  MIG 3g.40gb     Device  1: (UUID: MIG-") == 2
    gpu = ET.fromstring(node("nvidia-smi -q -x")).find("gpu")
    assert gpu.findtext("persistence_mode") == gpu.findtext("mig_mode/current_mig") == "Enabled"
    assert len(gpu.findall("mig_devices/mig_device")) == 2
    assert "Insufficient Resources" in node.fails("nvidia-smi mig -cgi 2g.20gb -C")
    shown = node("systemctl show --all --property Id --property SubState mig.service")
    assert shown == "Id=mig.service\nSubState=exited"

    node("systemctl disable mig nvidia-persistenced")
    node.reboot()
    assert "MIG" not in node("nvidia-smi -L")
    settings = "nvidia-smi --query-gpu=persistence_mode,mig.mode.current --format=csv,noheader"
    assert node(f"{settings} -i 1") == "Disabled, Disabled"


def test_amdgpu_and_rocm_on_ubuntu(lab):
    node = Admin(lab, "amd1")
    assert node(". /etc/os-release; echo $ID $ID_LIKE $VERSION_CODENAME") == "ubuntu debian noble"
    sources = f"{AMD}/amdgpu/6.4.3/ubuntu noble main", f"{AMD}/rocm/apt/6.4.3 noble main"
    node.add_apt_source(f"{AMD}/rocm/rocm.gpg.key", *sources)
    node(f"{APT} install linux-{{headers,modules-extra}}-$(uname -r) amdgpu-dkms rocm6.4.3")
    assert node("dpkg-query -Wf '${Version}' amdgpu-dkms") == "1:6.12.12.60403-2194681.24.04"
    assert "NOT loaded" in node.fails("rocminfo")
    assert node(HIP) == "100"
    node("modprobe amdgpu")
    assert node("cat /sys/module/amdgpu/version /opt/rocm/.info/version") == "6.12.12\n6.4.3"
    assert ("gfx90a" in node("rocminfo"), node(HIP)) == (True, "0")


def test_the_overlay_names_the_repositories_and_each_vendors_own_key(lab):
    node, mirrors = Admin(lab, "gpu3"), lab.site.system.repositories
    assert (mirrors.nvidia.url, mirrors.amd.url) == (f"file://{NVIDIA}", f"file://{AMD}")
    shown = node(f"gpg --show-keys --with-colons {NVIDIA}/debian12/x86_64/3bf863cc.pub")
    assert mirrors.nvidia.fingerprints[0] in shown
    with pytest.raises(AssertionError, match="NO_PUBKEY"):
        node.add_apt_source(f"{AMD}/rocm/rocm.gpg.key", f"{NVIDIA}/debian12/x86_64/ /")


def test_a_driver_that_the_site_comes_to_declare_is_offered(lab):
    node = Admin(lab, "gpu3")
    node.add_nvidia_source("debian12")
    assert "580.126.09" not in node("apt-cache madison libcuda1")
    lab.site_file.write_text(lab.site_file.read_text().replace(NEW, "580.126.09"))
    lab.lab.refresh_packages()
    assert "580.126.09-1" in node("apt-get -qq update; apt-cache madison libcuda1")


def test_after_a_package_fails_the_earlier_one_can_be_put_back(lab):
    node = Admin(lab, "gpu3")
    lab.fault("gpu3", "package-fails", NEW)
    node.add_nvidia_source("debian12")
    node.pin(NEW)
    assert "Bad return status" in node.fails(f"{APT} install {DRIVER}")
    assert "not found" in node.fails("modinfo nvidia")
    node.pin(OLD)
    node(f"{APT} install {DRIVER}")
    assert node("modinfo -F version nvidia") == node(VERSION) == OLD


def test_a_node_that_does_not_come_back_boots_when_the_fault_is_cleared(lab):
    node = Admin(lab, "gpu4")
    lab.fault("gpu4", "no-boot")
    node.attempt("systemctl reboot")
    lab.fault("gpu4", "ecc")  # It waits for the end of the reboot, and must not start the node.
    assert "refused" in node.fails("true")
    lab.clear_faults()
    assert node(VERSION) == OLD


def test_busy_and_bad_gpus(lab):
    node, apps = Admin(lab, "gpu4"), "nvidia-smi --query-compute-apps=pid --format=csv,noheader"
    assert node(apps) == ""
    lab.fault("gpu4", "busy")
    assert node(apps).isdigit()
    for version, is_corrupt in ((NEW, False), (OLD, True)):
        lab.fault("gpu4", "bad-driver", version)
        assert ("corrupt" in node("cat /var/lib/gpu-stand-in/libcuda")) == is_corrupt
    lab.fault("gpu4", "driver", "550.54.15")
    assert node(VERSION) == "550.54.15"


@pytest.mark.slow
def test_secure_boot_refuses_a_module_until_its_key_is_enrolled(lab):
    node = Admin(lab, "gpu4")
    assert node("mokutil --sb-state") == "SecureBoot disabled"
    lab.fault("gpu4", "secure-boot")
    node.reboot()
    assert node("mokutil --sb-state") == "SecureBoot enabled"
    assert "is not enrolled" in node("mokutil --test-key /var/lib/dkms/mok.pub")
    assert "Key was rejected" in node.fails("modprobe nvidia")
    lab.fault("gpu4", "secure-boot", "enrolled")
    lab.fault("gpu4", "reboot")
    assert node(VERSION) == OLD


@pytest.mark.slow
def test_a_new_kernel_has_no_driver_until_it_has_headers(lab):
    node = Admin(lab, "gpu5")
    lab.fault("gpu5", "no-headers")
    node.fails("test -e /lib/modules/$(uname -r)/build")
    node.fails(f"{APT} install linux-headers-$(uname -r)")
    lab.clear_faults()

    before = node("uname -r")
    lab.fault("gpu5", "new-kernel")
    newest = node("ls -v /boot/vmlinuz-* | tail -n 1").removeprefix("/boot/vmlinuz-")
    node.fails(f"modinfo -k {newest} nvidia")
    node.reboot()
    assert node("uname -r") == newest != before
    node.fails("nvidia-smi")
    node(f"{APT} install linux-headers-$(uname -r); modprobe nvidia")
    assert f"nvidia/{OLD}, {newest}, x86_64: installed" in node("dkms status")
    assert node(VERSION) == OLD


@pytest.mark.slow
def test_slurm_learns_that_a_reboot_has_killed_a_job(lab):
    job = lab.slurm("sbatch", "--parsable", "--no-requeue", "-wgpu2", "--wrap=sleep 600").strip()

    def state():
        return next(each["JobState"] for each in lab.jobs() if each["JobId"] == job)

    wait_for(lambda: state() == "RUNNING")
    Admin(lab, "gpu2").reboot()
    wait_for(lambda: state() == "NODE_FAIL")
