"""Installing drivers on lab nodes with the commands that an admin would type."""

import subprocess
import time

NVIDIA = "/.lab/repositories/nvidia"
AMD = "/.lab/repositories/amd"
OLD, NEW = "570.195.03", "580.95.05"
BOOT_ID = "cat /proc/sys/kernel/random/boot_id"
APT = "apt-get -qqy --allow-downgrades"
# Prints what cuInit or hipGetDeviceCount returns.
CUDA = """python3 -c 'import ctypes; print(ctypes.CDLL("libcuda.so.1").cuInit(0))'"""
HIP = """python3 -c 'import ctypes as c
print(c.CDLL("/opt/rocm/lib/libamdhip64.so").hipGetDeviceCount(c.byref(c.c_int())))'"""


class Admin:
    """Root on one node. Each command is a new login, so that it works across reboots."""

    def __init__(self, lab, node):
        self.lab, self.node = lab, node

    def attempt(self, command):
        """The exit status and all output."""
        ssh = self.lab.lab.running().ssh_command(self.node, "root")
        done = self.lab.run(
            *ssh,
            f"set -e\n{command}",
            capture_output=False,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=120,
        )
        return done.returncode, done.stdout.strip()

    def __call__(self, command):
        status, output = self.attempt(command)
        assert status == 0, output
        return output

    def fails(self, command):
        status, output = self.attempt(command)
        assert status, output
        return output

    def reboot(self):
        before = self(BOOT_ID)
        self.attempt("reboot")
        wait_for(lambda: (seen := self.attempt(BOOT_ID))[0] == 0 and seen[1] != before)
        self.attempt("systemctl is-system-running --wait")

    def add_apt_source(self, key, *lines):
        self(f"gpg --batch --yes --dearmor -o /etc/apt/keyrings/vendor.gpg {key}")
        entries = (f"deb [signed-by=/etc/apt/keyrings/vendor.gpg] file:{line}" for line in lines)
        self.write("/etc/apt/sources.list.d/vendor.list", "\n".join(entries))
        assert self("apt-get -qq update") == ""

    def add_dnf_source(self, key, *folders):
        sections = (
            f"[vendor{number}]\nname=vendor\nbaseurl=file://{folder}\ngpgcheck=1\ngpgkey=file://{key}"
            for number, folder in enumerate(folders)
        )
        self.write("/etc/yum.repos.d/vendor.repo", "\n".join(sections))

    def add_nvidia_source(self, distribution):
        folder = f"{NVIDIA}/{distribution}/x86_64"
        if distribution == "rhel9":
            self.add_dnf_source(f"{folder}/D42D0685.pub", folder)
        else:
            self.add_apt_source(f"{folder}/3bf863cc.pub", f"{folder}/ /")

    def pin(self, version):
        rule = f"Package: *nvidia* libcuda*\nPin: version {version}-*\nPin-Priority: 1001"
        self.write("/etc/apt/preferences.d/nvidia", rule)

    def write(self, path, text):
        self(f"cat >{path} <<'END'\n{text}\nEND")

    def slurm_state(self):
        return self.lab.slurm("sinfo", "-ho", "%t %E", "-n", self.node).strip()


def wait_for(done, seconds=60):
    deadline = time.monotonic() + seconds
    while not done():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.2)
