import pytest
import yaml

from gpuprov.compatibility import check_env
from gpuprov.envs.evidence import write_evidence
from gpuprov.envs.lock import CondaPackage, Lock, PipPackage, lock_path, write_lock
from gpuprov.envs.request import EnvRequest

FILE = {"sha256": "0" * 64, "size": 1}


@pytest.fixture
def judge(make_site):
    """The result for one env on one class. Keys that are not named here go into the env.

    `locked` has `NAME VERSION BUILD CHANNEL` for conda, and file names for wheels.
    """

    def judge(
        gpu,
        driver="580.65.06",
        *,
        pip=(),
        conda=(),
        channels=("conda-forge",),
        modules=(),
        variables=None,
        node=None,
        locked=None,
        inspected=None,
        tables=None,
        **env,
    ):
        hardware = {"cpu": "zen2", "glibc": "2.28", "driver": driver, "gpu": {"model": gpu}}
        steps = [{"set": variables}] if variables else []
        text = {
            "compute": {"nodes": {"nodes": "gpu1", **hardware, **(node or {})}},
            "profiles": {"site": {"modules": list(modules), "steps": steps}},
            "envs": {"env": {"file": "env.yaml", "profile": "site", **env}},
            "tables": tables,
        }
        file = {"channels": list(channels), "dependencies": [*conda, {"pip": list(pip)}]}
        site = make_site(yaml.dump(text), {"env.yaml": yaml.dump(file)})
        if locked:
            write_lock(lock_path(site, "env", "nodes"), _lock(site, locked))
        found = {
            name: {"version": version, **inspection.to_json()}
            for name, (version, inspection) in (inspected or {}).items()
        }
        write_evidence(site, "env", "nodes", found)
        return check_env(site, "env", "nodes", site.compute["nodes"].declared)

    return judge


def _lock(site, lines):
    target = site.compute["nodes"].declared
    conda = [
        CondaPackage(name=n, version=v, build=b, channel=c, subdir="linux-64", file=n, **FILE)
        for n, v, b, c in (line.split() for line in lines if " " in line)
    ]
    pip = [
        PipPackage(name=file.split("-")[0], version=file.split("-")[1], file=file, **FILE)
        for file in lines
        if " " not in file
    ]
    inputs = EnvRequest(site, "env", "nodes", target).inputs
    return Lock(inputs=inputs, target=target, conda=conda, pip=pip)
