"""The released versions of gpuprov, from the checkout's history."""

import subprocess

import pytest

from tests.conftest import CHECKOUT

RELEASES = ["08b32bc"]


def checkout_of(release, folder):
    archive = subprocess.run(["git", "archive", release], cwd=CHECKOUT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"this checkout's history lacks {release}")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder
