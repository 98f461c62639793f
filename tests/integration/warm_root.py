"""A root that already has conda, the build tools and a Python, to spare each test a minute."""

import fcntl
import subprocess
from pathlib import Path

from gpuprov.envs.digest import digest
from gpuprov.envs.root_locks import TOOLS
from gpuprov.lab.folder import remove
from gpuprov.node import source

ROOT = "/shared/gpuprov"
TINY_ENV = "dependencies: [python=3.11]\n"

_CACHE = Path(__file__).parents[2] / ".cache"
_SITE = """
    compute: {plain: {nodes: seed}}
    shared_root: true
    envs: {seed: {file: env.yaml}}
"""


def warm(lab, make_lab, scratch):
    """Seed a lab whose root is ROOT, on every node that has a root of its own."""
    template = scratch / "warm-root"  # on the lab's filesystem, for hard links
    if not template.exists():
        _copy("-a", _template(make_lab), template)
    site = lab.site
    assert site.root == ROOT
    for node in site.nodes[:1] if site.is_shared else site.class_of:
        root = lab.path(ROOT, node)
        _copy("-al", template / "linked", root)
        # Tests edit envs, and such an edit reaches these through hard links.
        _copy("-a", template / "unpacked", root / "cache" / "unpacked")
    return lab


def _template(make_lab):
    scripts = "../resources/root/claim.sh", "../resources/conda/install.sh", "install/mamba.sh"
    recipe = digest(TOOLS, list(map(source, scripts)))
    template = _CACHE / f"warm-root-{recipe}"
    _CACHE.mkdir(exist_ok=True)
    with open(_CACHE / "warm-root.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not template.exists():
            seed = make_lab(_SITE, files={"env.yaml": TINY_ENV})
            deployed = seed.deploy()
            assert deployed.returncode == 0, deployed.stderr
            draft = template.with_suffix(".draft")
            remove(draft)
            draft.mkdir()
            _copy("-a", seed.path(ROOT), draft / "linked")
            (draft / "linked/cache/unpacked").rename(draft / "unpacked")
            for folder in ("envs", "generations", "modulefiles", "bin", "libexec"):
                for entry in (draft / "linked" / folder).iterdir():
                    entry.unlink() if not entry.is_dir() or entry.is_symlink() else remove(entry)
            draft.rename(template)
    return template


def _copy(options, origin, destination):
    subprocess.run(["cp", options, "-T", origin, destination], check=True)
