"""Another release of Debian, with the real apt and a mirror in a folder."""

import hashlib
import subprocess

import pytest

from gpuprov.errors import GpuprovError
from gpuprov.lab.apt import Apt


@pytest.fixture
def apt_with(tmp_path, monkeypatch):
    """A machine whose one source is unsigned, and trusted all the same."""
    architecture = subprocess.check_output(["dpkg", "--print-architecture"], text=True).strip()
    index, name = "Package: a\nVersion: 1\nArchitecture: all\n", f"main/binary-{architecture}"

    def make(origin):
        for suite in ("own", "other"):
            folder = tmp_path / "mirror/dists" / suite
            (folder / name).mkdir(parents=True)
            (folder / name / "Packages").write_text(index)
            listed = f"{hashlib.sha256(index.encode()).hexdigest()} {len(index)} {name}/Packages"
            fields = f"Origin: {origin}\nLabel: {origin}\nCodename: {suite}\nSHA256:\n {listed}\n"
            (folder / "Release").write_text(fields)
        (tmp_path / "own.list").write_text(f"deb [trusted=yes] file:{tmp_path}/mirror own main\n")
        (tmp_path / "apt.conf").write_text(
            f'Dir::Etc::SourceList "{tmp_path}/own.list"; Dir::Etc::SourceParts "-";\n'
            'Acquire::AllowInsecureRepositories "true";\n'
        )
        monkeypatch.setenv("APT_CONFIG", str(tmp_path / "apt.conf"))
        return Apt(tmp_path / "work", "Slurm 24.11")

    return make


def test_it_comes_from_the_machines_mirror_and_must_be_signed(apt_with, tmp_path):
    with pytest.raises(GpuprovError, match=f"file:{tmp_path}/mirror other Release' is not signed"):
        apt_with("Debian").use_suite("other")


def test_another_distributions_mirror_is_not_asked(apt_with):
    with pytest.raises(GpuprovError, match="apt has no source of Debian's"):
        apt_with("Ubuntu").use_suite("other")
