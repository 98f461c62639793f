"""A made-up machine in a folder, read by the real section scripts."""

import os
import shutil
import subprocess

from gpuprov.probe.frame import probe_script, read_answers
from gpuprov.probe.parts import section_of_parts
from gpuprov.probe.state import NodeState

SECTIONS = ("system", "nvidia", "amd", "toolkits")
HEALTH_SECTIONS = (*SECTIONS, "kernel-log", "gpu-health", "infiniband")
# All that the sections may use. This machine's own GPU tools, if it has any, stay out of sight.
PROGRAMS = "sh timeout head tail base64 cat sed grep uname getconf readlink sleep bash env"
HASWELL = (
    "processor\t: 0\nvendor_id\t: GenuineIntel\nmodel name\t: Sample Xeon\n"
    "flags\t\t: mmx sse sse2 ssse3 sse4_1 sse4_2 popcnt aes pclmulqdq avx rdrand f16c movbe fma "
    "avx2 bmi1 bmi2 cx16 lahf_lm abm xsave xsaveopt\n\nprocessor\t: 1\n"
)
A100 = {
    "product_name": "NVIDIA A100-SXM4-40GB",
    "persistence_mode": "Enabled",
    "vbios_version": "92.00.19.00.01",
    "performance_state": "P0",
    "mig_mode/current_mig": "Disabled",
    "mig_mode/pending_mig": "Disabled",
    "pci/pci_device_id": "20B010DE",
    "pci/pci_gpu_link_info/link_widths/max_link_width": "16x",
    "pci/pci_gpu_link_info/link_widths/current_link_width": "16x",
    "clocks_event_reasons/clocks_event_reason_hw_slowdown": "Not Active",
    "fb_memory_usage/total": "40960 MiB",
    "ecc_errors/volatile/dram_uncorrectable": "0",
    "remapped_rows/remapped_row_unc": "0",
}
UNCABLED = {"state": "1: DOWN", "phys_state": "2: Polling", "rate": "10 Gb/sec (4X SDR)"}


def bus(index):
    return f"0000:{0x1A + index:02x}:00.0"


def report(gpus, driver="535.104.05"):
    """`nvidia-smi -q -x`, from each GPU's values by path. A list repeats its tag."""

    def tags(tree):
        return "".join(
            f"<{tag}>{tags(each) if isinstance(each, dict) else each}</{tag}>"
            for tag, held in tree.items()
            for each in (held if isinstance(held, list) else [held])
        )

    body = ""
    for index, values in enumerate(gpus):
        tree = {}
        for path, text in values.items():
            *parents, leaf = path.split("/")
            branch = tree
            for parent in parents:
                branch = branch.setdefault(parent, {})
            branch[leaf] = text
        body += f'<gpu id="0000{bus(index).upper()}">{tags(tree)}</gpu>\n'
    head = f"<driver_version>{driver}</driver_version><cuda_version>12.2</cuda_version>"
    return f'<?xml version="1.0" ?>\n<nvidia_smi_log>{head}\n{body}</nvidia_smi_log>\n'


def infiniband_port(device, **changed):
    """The files of a healthy HDR port in sysfs, but for those named."""
    port = {
        "link_layer": "InfiniBand",
        "state": "4: ACTIVE",
        "phys_state": "5: LinkUp",
        "rate": "200 Gb/sec (4X HDR)",
    }
    values = port | {"symbol_error": 0, "port_rcv_errors": 0, "link_downed": 0} | changed
    folder = f"sys/class/infiniband/{device}/ports/1"
    return {
        f"{folder}/{'' if name in port else 'counters/'}{name}": f"{value}\n"
        for name, value in values.items()
    }


class Machine:
    def __init__(self, folder):
        self.root, self.bin = folder / "root", folder / "bin"
        self.bin.mkdir()
        for program in PROGRAMS.split():
            (self.bin / program).symlink_to(shutil.which(program))
        self.write("proc/cpuinfo", HASWELL)
        self.write("proc/meminfo", "MemTotal:       16777216 kB\nMemFree: 1 kB\n")
        self.write("proc/uptime", "200000.12 1.00\n")
        self.write("etc/os-release", 'NAME="Rocky Linux"\nID="rocky"\nVERSION_ID="8.10"\n')
        self.tool("dmesg", "[    0.000000] Linux version 4.18.0\n")

    def write(self, path, text="", mode=0o644):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        file.chmod(mode)
        return self

    def script(self, name, body):
        (self.bin / name).unlink(missing_ok=True)
        (self.bin / name).write_text(f"#!/bin/sh\n{body}\n")
        (self.bin / name).chmod(0o755)
        return self

    def tool(self, name, text, exit_code=0, cases=None):
        """Prints `text`, or that of the case which its arguments start with."""
        body = 'case "$*" in\n'
        for number, (start, said) in enumerate([*(cases or {}).items(), ("", text)]):
            self.write(f"said/{name}{number}", said)
            body += f"'{start}'*) cat {self.root}/said/{name}{number} ;;\n"
        return self.script(name, f"{body}esac\nexit {exit_code}")

    def pci(self, index, vendor="10de", device="20b0", kind="030200", driver=None):
        for name, value in {"vendor": vendor, "device": device, "class": kind}.items():
            self.write(f"sys/bus/pci/devices/{bus(index)}/{name}", f"0x{value}\n")
        return self.write(f"sys/bus/pci/drivers/{driver}/{bus(index)}/uevent") if driver else self

    def nvidia(self, *gpus, driver="535.104.05", module=None, nvlink="", capabilities=""):
        """Each GPU is given by how it differs from a healthy A100."""
        for index in range(len(gpus)):
            self.pci(index)
        version = f"NVRM version: NVIDIA UNIX x86_64 Kernel Module  {module or driver}  Sat Aug 19"
        self.write("proc/driver/nvidia/version", version)
        cases = {"nvlink": nvlink, "--query-gpu": capabilities}
        return self.tool("nvidia-smi", report([A100 | gpu for gpu in gpus], driver), cases=cases)

    def hide_nvidia(self, index):
        self.pci(index).write(f"dev/nvidia{index}", mode=0).write("dev/nvidiactl")
        model = f"Model: \t\t {A100['product_name']}\nDevice Minor: \t {index}\n"
        return self.write(f"proc/driver/nvidia/gpus/{bus(index)}/information", model)

    def amd(self, count, device="740f", target=90010, driver="6.8.5", rocm="6.2.4-139"):
        nodes = "sys/class/kfd/kfd/topology/nodes"
        self.write(f"{nodes}/0/properties", "cpu_cores_count 64\nsimd_count 0\n")
        self.write("dev/kfd").write("opt/rocm/.info/version", rocm)
        self.write("sys/module/amdgpu/version", driver)
        for index in range(count):
            self.pci(index, "1002", device, "038000", "amdgpu")
            self.write(
                f"{nodes}/{index + 1}/properties",
                f"simd_count 416\ngfx_target_version {target}\ndevice_id {int(device, 16)}\n"
                f"location_id {(0x1A + index) << 8}\ndomain 0\ndrm_render_minor {128 + index}\n",
            )
            self.write(f"{nodes}/{index + 1}/mem_banks/0/properties", f"size_in_bytes {64 << 30}\n")
            self.ras(index, "umc_err_count", "ue: 0\nce: 3\n").ras(index, "gpu_vram_bad_pages", "")
        return self

    def ras(self, index, name, text):
        return self.write(f"sys/bus/pci/drivers/amdgpu/{bus(index)}/ras/{name}", text)

    def infiniband(self, device, **port):
        for path, text in infiniband_port(device, **port).items():
            self.write(path, text)
        return self

    def read(self, sections, seconds=60):
        # Root may open any file, unless it gives up that right.
        unprivileged = [shutil.which("setpriv"), "--bounding-set=-dac_override,-dac_read_search"]
        answer = subprocess.run(
            [*(unprivileged if os.getuid() == 0 else []), self.bin / "sh"],
            input=probe_script(sections, seconds),
            env={"PATH": str(self.bin), "HOME": str(self.root)},
            capture_output=True,
            text=True,
            check=True,
        )
        return read_answers(sections, answer.stdout.splitlines())

    def state(self, names=SECTIONS, seconds=60):
        sections = [section_of_parts(name, sysroot=self.root) for name in names]
        return NodeState(self.read(sections, seconds))
