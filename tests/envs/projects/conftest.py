"""Projects whose packages are on a channel and two indexes of their own."""

import hashlib
import io
import tarfile
from textwrap import dedent

import pytest
import yaml

from gpuprov.envs.locking import request_for, solve
from gpuprov.errors import GpuprovError
from gpuprov.site import load_site
from tests.packages import make_channel, make_wheel

PYTHONS = ("3.10.9", "3.11.9", "3.12.9", "3.13.1", "3.14.0rc1")


def make_sdist(folder, name, version, files=()):
    metadata = f"Metadata-Version: 2.2\nName: {name}\nVersion: {version}\n"
    backend = '[build-system]\nrequires = []\nbuild-backend = "none"\n'
    folder.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path := folder / f"{name}-{version}.tar.gz", "w:gz") as archive:
        for member, text in (
            dict(files) or {"PKG-INFO": metadata, "pyproject.toml": backend}
        ).items():
            entry = tarfile.TarInfo(f"{name}-{version}/{member}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return path


def _fill(top):
    main, other = top / "simple", top / "whl" / "cu126"
    for name in ("alpha", "beta", "gamma", "checker", "setuptools", "wheel"):
        for version in ("1.0", "2.0"):
            make_wheel(main / name, name, version)
    make_wheel(main / "top", "top", "1.0", ["alpha<2", "beta; extra == 'more'"])
    for name, minors in {"binary": ("310", "311", "312"), "either": ("310", "311")}.items():
        for minor in minors:
            tag = f"cp{minor}-cp{minor}-manylinux_2_28_x86_64"
            make_wheel(main / name, name, "1.0").rename(main / name / f"{name}-1.0-{tag}.whl")
    make_sdist(main / "either", "either", "1.0")
    make_wheel(other / "gamma", "gamma", "1.5+cu126")
    make_wheel(other / "beta", "beta", "9.0")
    for folder in (*main.iterdir(), *other.iterdir()):
        hashes = {f.name: hashlib.sha256(f.read_bytes()).hexdigest() for f in folder.iterdir()}
        links = (f'<a href="{name}#sha256={digest}">{name}</a>' for name, digest in hashes.items())
        (folder / "index.html").write_text("\n".join(links))
    conda = {f"python {version} 0_cpython": [] for version in PYTHONS}
    conda |= {"pip 25.0 py_0": ["python"], "tool 1.0 0": ["lib"], "tool 2.0 0": ["lib"]}
    conda |= {"lib 1.0 0": [], "lib 2.0 0": [], "extra 1.0 0": [], "extra 2.0 0": []}
    make_channel(top / "conda-forge", {text: (needs, {}) for text, needs in conda.items()})


@pytest.fixture(scope="session")
def packages(tmp_path_factory, serve):
    """The folder that holds them, and its URL."""
    _fill(top := tmp_path_factory.mktemp("packages"))
    return top, serve(top)


class Project:
    def __init__(self, folder, url):
        self.top, self.folder, self.url = folder, folder / "project", url
        self.network = {"conda_mirror": url, "pip_index": f"{url}/simple", "pytorch_index": "off"}
        self.glibc = "2.28"

    def write(self, files):
        for name, text in files.items():
            (path := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(dedent(text).replace("URL", self.url))

    def request(self, file, **keys):
        hardware = {
            "cpu": "zen2",
            "glibc": self.glibc,
            "gpu": {"model": "A100"},
            "driver": "550.54",
        }
        site = {"schema": 1, "name": "t", "root": "/r", "network": self.network}
        site["compute"] = {"x": {"nodes": "n1", **hardware}}
        site["envs"] = {"e": {"file": f"project/{file}", **keys}}
        (self.top / "site.yaml").write_text(yaml.dump(site))
        return request_for(load_site(self.top / "site.yaml"), "e", "x")

    def lock(self, file, earlier=None, **keys):
        return solve(self.request(file, **keys), earlier)

    def pins(self, file, **keys):
        """All but Python and pip. A package that is built has no version."""
        lock = self.lock(file, **keys)
        pins = {p.name: p.version for p in lock.packages if p.name not in ("python", "pip")}
        return pins | {source.name: None for source in lock.sources}

    def error(self, file, **keys):
        with pytest.raises(GpuprovError) as caught:
            self.lock(file, **keys)
        return str(caught.value).replace(f"{self.folder}/", "")


@pytest.fixture
def project(tmp_path, packages):
    return Project(tmp_path, packages[1])
