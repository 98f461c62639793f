"""Debian's own NVIDIA packages, installed by gpu_node.py in a throw-away copy of this machine.

apt, dpkg, DKMS and the compiler are real. The PCI bus and the running kernel's name are made up.
Nothing in there may load a module or reboot, and all that it writes is dropped.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.conftest import CHECKOUT

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(os.geteuid(), reason="only root can mount the copy"),
    pytest.mark.skipif(
        "VERSION_CODENAME=bookworm" not in Path("/etc/os-release").read_text(),
        reason="it needs Debian 12",
    ),
]

ENTER = """
set -e
mount -t overlay -o lowerdir=/,upperdir=upper,workdir=work overlay root
cd root
mount -t proc -o ro proc proc
for device in null zero random urandom; do
    touch dev/$device
    mount --bind /dev/$device dev/$device
done
ln -sfT /proc/self/fd dev/fd
exec chroot . setpriv --bounding-set -sys_module,-sys_boot,-sys_admin,-mknod sh -ec "$1"
"""
PREPARE = """
printf '#!/bin/sh\\nexit 101\\n' >/usr/sbin/policy-rc.d
chmod +x /usr/sbin/policy-rc.d
cd /etc/apt
more='contrib non-free non-free-firmware'
{ cat sources.list 2>/dev/null || :; } | sed "s/^deb .*/& $more/" >new
mv new sources.list
find sources.list.d -type f ! -name debian.sources -delete
find sources.list.d -type f -exec sed -i "s/^Components:.*/& $more/" {} +
apt-get -qq update
DEBIAN_FRONTEND=noninteractive apt-get -qqy install --no-install-recommends systemd kmod >&2

mkdir -p /sys/bus/pci/devices/0000:3b:00.0
cd /sys/bus/pci/devices/0000:3b:00.0
echo 0x10de >vendor; echo 0x1db4 >device; echo 0x030200 >class

kernel=$(apt-cache depends linux-headers-amd64 | sed -n 's/.*Depends: linux-headers-//p')
cat >/usr/local/bin/uname <<END
#!/bin/sh
/bin/uname "\\$@" | sed "s/$(uname -r)/$kernel/"
END
chmod +x /usr/local/bin/uname
echo "$kernel"
apt-cache madison nvidia-kernel-dkms | grep Packages | cut -d '|' -f 2 | sort -V | head -n 1
"""
SITE = """
schema: 1
name: real
root: /srv/gpuprov
system: {{sudo: true}}
compute:
  v100: {{nodes: "@local", gpu: {{model: V100}}, driver: {}, install: {{driver: distribution}}}}
"""
INVENTORY = "from gpuprov.inventory import groups\nglobals().update(groups('/srv/site.yaml'))\n"


@pytest.fixture
def inside(tmp_path):
    for folder in ("upper/srv", "work", "root"):
        (tmp_path / folder).mkdir(parents=True)

    def run(script, status=0):
        namespaces = ["unshare", "--mount", "--pid", "--fork", "--kill-child"]
        path = f"/usr/local/bin:/usr/sbin:/usr/bin:{os.path.dirname(sys.executable)}"
        done = subprocess.run(
            [*namespaces, "sh", "-c", ENTER, "sh", script],
            cwd=tmp_path,
            env=os.environ | {"PATH": path, "TMPDIR": "/tmp", "SYSTEMD_OFFLINE": "1"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return run


def test_debians_packages_are_installed_and_held_and_dkms_builds_the_module(inside, tmp_path):
    # The oldest on offer, so that the security archive's newer packages must be kept out.
    kernel, version = inside(PREPARE).stdout.split()
    driver = version.partition("-")[0]
    (tmp_path / "upper/srv/site.yaml").write_text(SITE.format(driver))
    (tmp_path / "upper/srv/inventory.py").write_text(INVENTORY)
    deploy = f"cd /srv; pyinfra {{}} inventory.py {CHECKOUT}/deploys/gpu_node.py"

    assert "Reboot it, and run the same command again" in inside(deploy.format("-y"), 1).stderr

    assert re.search(
        rf"nvidia-current/{driver}, {kernel}, \w+: installed", inside("dkms status").stdout
    )
    for module in ("nvidia-current", "nvidia-current-uvm"):
        assert inside(f"modinfo -k {kernel} -F version {module}").stdout.strip() == driver
    held = inside("apt-mark showhold").stdout.split()
    assert {"nvidia-kernel-dkms", "libcuda1", "nvidia-smi", "libnvidia-ml1"} <= set(held)
    assert "nvidia" not in "".join(
        re.findall(r"(?m)^Inst \S+", inside("apt-get -s dist-upgrade").stdout)
    )
    assert inside("systemctl is-enabled gpuprov-gpus").stdout.strip() == "enabled"
    inside("systemd-analyze verify /etc/systemd/system/gpuprov-gpus.service")

    report = json.loads(inside("gpuprov drift --json /srv/site.yaml", 1).stdout)
    left = {f["check"] for f in report["findings"] if f["check"].startswith("install.")}
    assert left == {"install.reboot", "install.services"}
    planned = re.findall(r"would (\w+)", inside(deploy.format("--dry")).stderr)
    assert planned == ["take", "reboot", "check", "put"]
