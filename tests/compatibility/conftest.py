import pytest
import yaml

from gpuprov.compatibility import check_site
from gpuprov.envs.examination import write_inspections
from gpuprov.envs.lock import CondaPackage, Lock, PipPackage, write_lock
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
        request = EnvRequest(site, "env", "nodes", site.compute["nodes"].declared)
        if locked:
            write_lock(request.lock_path, _lock(request, locked))
        found = {
            name: {"version": version, **inspection.to_json()}
            for name, (version, inspection) in (inspected or {}).items()
        }
        write_inspections(request, found)
        return check_site(site, {})["env", "nodes"]

    return judge


def _lock(request, lines):
    conda = [
        CondaPackage(name=n, version=v, build=b, channel=c, subdir="linux-64", file=n, **FILE)
        for n, v, b, c in (line.split() for line in lines if " " in line)
    ]
    pip = [
        PipPackage(name=file.split("-")[0], version=file.split("-")[1], file=file, **FILE)
        for file in lines
        if " " not in file
    ]
    return Lock(inputs=request.inputs, target=request.target, conda=conda, pip=pip)
