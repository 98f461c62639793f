import pytest

from gpuprov.probe.frame import Reading
from gpuprov.resources.storage.probe import Mounted, Usage, parse_mount


@pytest.mark.parametrize(
    ("inodes", "counts"),
    [("100 70", (100, 30)), ("4242 -1", (0, 0)), (f"4242 {2**64 - 1}", (0, 0)), ("0 0", (0, 0))],
)
def test_a_mount_works_whether_or_not_it_counts_inodes(inodes, counts):
    reading = Reading("ok", 0, f"==> type <==\nceph\n==> usage <==\n4194304 10 5 5 {inodes}\n")
    assert parse_mount(reading) == Mounted("ceph", Usage(40960, 20480, 20480, *counts))
