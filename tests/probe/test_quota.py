from dataclasses import astuple

import pytest

from gpuprov.resources.storage.quota_parser import parse_quotas

M, G, T = 1 << 10, 1 << 20, 1 << 30

# Read off each capture: space in KiB, then files, each as used, soft and hard.
CAPTURED = {
    "plain-blocks-empty-grace": ("/dev/sdb2", (48, 100 * G, 100 * G), (10, 0, 0)),
    "us-nfs-wrapped-files-over-quota": (
        "storage:/export/users",
        (3289 * M, 50 * G, 75 * G),
        (321_000, 300_000, 350_000),
    ),
    "project-human-wrapped": ("/projects/csc000", (617.5 * G, 100 * T, 100 * T), (636875, 0, 0)),
    "user-bracketed-inaccurate": ("/univ_1", (10200224, 0, 0), (17724, 0, 0)),
    "user-human-default-settings": (".", (int(1.366 * G), 0, 0), (5486, 0, 0)),
    "user-human-files-over-quota": (
        "/pubhome/",
        (int(1.667 * T), 0, 0),
        (3_500_000, 3_000_000, 3_500_000),
    ),
    "user-human-new-header-bquota": (
        "/l",
        (int(2.021 * T), 3 * T, int(3.15 * T)),
        (2416558, 50_000_000, 52_500_000),
    ),
    "user-kbytes-overflowing-columns": (
        "/scratch",
        (758144624, 20_000_000_000, 20_200_000_000),
        (3928777, 4_000_000, 4_001_000),
    ),
    "user-kbytes-wrapped": ("/home/mila/u/user", (95747836, 0, 100 * G), (908722, 0, 1048576)),
}


def rows(text):
    return [astuple(quota) for quota in parse_quotas(text)]


def test_every_capture_parses(captures):
    found = {path.stem: rows(path.read_text()) for path in captures.glob("*quota/*.txt")}
    assert found == {name: [(*row, "inaccurate" not in name)] for name, row in CAPTURED.items()}


@pytest.mark.parametrize(
    ("text", "row"),
    [
        ("/dev/a 9* 5 10 6days 1 0 0", ("/dev/a", (9, 5, 10), (1, 0, 0), True)),
        ("/dev/a 1 0 0 7* 5 9 23:59", ("/dev/a", (1, 0, 0), (7, 5, 9), True)),
        ("/dev/a 9* 5 10 none 7* 5 9 2days", ("/dev/a", (9, 5, 10), (7, 5, 9), True)),
        ("/l 9* 5 10 59m 1 0 0 -", ("/l", (9, 5, 10), (1, 0, 0), True)),
        ("/l [8] 0 0 - [2] 0 0 -", ("/l", (8, 0, 0), (2, 0, 0), False)),
        (
            "nas:/long \n   1.5M 0K 2G 3k 0 1m",
            ("nas:/long", (1536, 0, 2 * G), (3000, 0, 10**6), True),
        ),
    ],
)
def test_grace_units_and_wrapping(text, row):
    assert rows(f"Disk quotas for user ann (uid 1):\n{text}\n") == [row]


@pytest.mark.parametrize(
    "text", ["", "Disk quotas for user ann (uid 1): none", "/l 1 2 3 - 4", "/l N/A 0 0 - 1 0 0 -"]
)
def test_other_text_is_no_quota(text):
    assert rows(text) == []
