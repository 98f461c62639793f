"""The hashing section, on a made-up env with records in conda's and pip's forms."""

import base64
import hashlib
import json
import subprocess
import sys

import pytest

from gpuprov.probe.frame import Reading, probe_script, read_answers
from gpuprov.resources.envs.probe import Hashed, hashes_section, parse_hashes

SITE_PACKAGES = "lib/python3.11/site-packages"


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return hashlib.sha256(text.encode())


def conda(env, name, files):
    paths = []
    for path, text in files.items():
        real = path.replace("site-packages", SITE_PACKAGES).replace("python-scripts", "bin")
        digest = write(env / real, text).hexdigest()
        paths.append({"_path": path, "sha256": "before the prefix", "sha256_in_prefix": digest})
    write(env / f"conda-meta/{name}.json", json.dumps({"paths_data": {"paths": paths}}))


def pip(env, name, files):
    rows = [f"{name}.dist-info/RECORD,,"]
    for path, text in files.items():
        digest = base64.urlsafe_b64encode(write(env / SITE_PACKAGES / path, text).digest())
        rows.append(f'"{path}",sha256={digest.decode().rstrip("=")},1')
    write(env / SITE_PACKAGES / f"{name}.dist-info/RECORD", "\n".join(rows))


@pytest.fixture
def env(tmp_path):
    env = tmp_path / "envs" / "train_rome"
    stale_record = "six.py,sha256=AAAA,1"
    files = {"site-packages/six.py": "6", "site-packages/six-1.0.dist-info/RECORD": stale_record}
    conda(env, "six", files | {"python-scripts/six": "run", "site-packages/six.pyc": "code"})
    conda(env, "zlib", {"share/zlib.txt": "z"})
    pip(env, "demo-1.0", {"demo/a,b.py": "a", "../../../bin/demo": "run"})
    (tmp_path / "tools/linux/bin").mkdir(parents=True)
    (tmp_path / "tools/linux/bin/python").symlink_to(sys.executable)
    return env


def hashed(env):
    sections = [hashes_section(str(env.parents[1]))]
    said = subprocess.check_output(["sh"], input=probe_script(sections, 120), text=True)
    return parse_hashes(read_answers(sections, said.splitlines())["hashes"], env.name)


def test_edited_and_missing_files_are_named_but_not_bytecode(env):
    assert hashed(env) == Hashed()
    for path in ("bin/six", "bin/demo", f"{SITE_PACKAGES}/six.py", f"{SITE_PACKAGES}/six.pyc"):
        (env / path).write_text("edited")
    (env / "share/zlib.txt").unlink()
    paths = "bin/demo", "bin/six", f"{SITE_PACKAGES}/six.py", "share/zlib.txt"
    assert hashed(env) == Hashed(4, paths)


def test_pip_may_replace_a_conda_package(env):
    (env / SITE_PACKAGES / "six-1.0.dist-info/RECORD").unlink()
    (env / "bin/six").unlink()
    pip(env, "Six-2.0", {"six.py": "newer"})
    assert hashed(env) == Hashed()
    (env / SITE_PACKAGES / "six.py").write_text("edited")
    assert hashed(env).paths == (f"{SITE_PACKAGES}/six.py",)


def test_what_could_not_be_hashed_says_why(env):
    (env / "conda-meta/zlib.json").write_text("{")
    assert "JSONDecodeError" in hashed(env).problem
    (env.parents[1] / "tools/linux/bin/python").unlink()
    assert "no Python under" in hashed(env).problem
    assert "time ran out" in parse_hashes(Reading("timeout", 124, ""), env.name).problem
