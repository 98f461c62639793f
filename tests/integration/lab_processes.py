"""A lab's processes and sockets, as this machine sees them."""

import os
import re
import subprocess
from pathlib import Path

LOOPBACK = "0100007F"


def processes_of(folder):
    """Those that run in a lab's folder or on one of its nodes."""
    places = {(s.st_dev, s.st_ino) for s in map(os.stat, [folder, *folder.glob("nodes/*")])}
    found = set()
    for link in [*Path("/proc").glob("[0-9]*/root"), *Path("/proc").glob("[0-9]*/cwd")]:
        try:
            if ((stat := link.stat()).st_dev, stat.st_ino) in places:
                found.add(link.parent)
        except OSError:
            continue
    return found


def listeners(lab):
    """The address of each TCP socket that listens, as /proc/net writes it."""
    sockets = set()
    for process in processes_of(lab.lab.folder.path):
        listing = subprocess.run(["ls", "-l", process / "fd"], capture_output=True, text=True)
        sockets.update(re.findall(r"socket:\[(\d+)\]", listing.stdout))
    tables = [path.read_text() for path in Path("/proc/net").glob("tcp*")]
    rows = [line.split() for table in tables for line in table.splitlines()]
    return [row[1].partition(":")[0] for row in rows if row[3] == "0A" and row[9] in sockets]
