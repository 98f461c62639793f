"""The lab's processes and its shared disk, as seen from outside."""

import os
import subprocess
from contextlib import suppress
from pathlib import Path

_ROOMY = "size=6g,nr_inodes=2m"


def processes(link, folder, title):
    """Those whose `cwd` or `root` is this folder of the lab, and whose command line starts so."""
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            is_ours = (process / link).samefile(folder)
            if is_ours and (process / "cmdline").read_text().startswith(title):
                yield int(process.name)


class Disk:
    """Moves the homes and the root to a tmpfs, which is mounted in the lab alone."""

    def __init__(self, lab, nodes):
        self._init = min(processes("cwd", lab.lab.folder.path, "sh\0common/bin/init"))
        self._name = lab.lab.folder.shared.name
        self._top = Path(f"/proc/{self._init}/cwd/{self._name}")
        self._run(
            f"mkdir capped && mount -n -t tmpfs -o {_ROOMY} tmpfs capped && "
            f"cp -a {self._name}/. capped && mount -n --bind capped {self._name}"
        )
        for node in nodes:
            lab.fault(node, "reboot")

    def path(self, node_path):
        return self._top / node_path.lstrip("/")

    def fill(self, inodes=False):
        """Cap it at what it holds. The kernel refuses if that has grown meanwhile."""
        self._run(
            f"for try in $(seq 1000); do set -- $(stat -f -c '%b %f %S %c %d' {self._name}); "
            + ("cap=nr_inodes=$(($4 - $5 + try - 1)); " if inodes else "")
            + ("" if inodes else "cap=size=$((($1 - $2 + (try - 1) * 64) * $3)); ")
            + f"mount -n --options-mode=ignore -o remount,$cap {self._name} && exit; done; false"
        )

    def make_room(self):
        self._run(f"mount -n --options-mode=ignore -o remount,{_ROOMY} {self._name}")

    def _run(self, script):
        user = [] if os.geteuid() == 0 else ["--user", "--preserve-credentials"]
        enter = ["nsenter", f"--target={self._init}", *user, "--mount", "--pid", "--wd"]
        done = subprocess.run([*enter, "sh", "-c", script], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
