import io

import pytest
from archspec.cpu import TARGETS, detect

from gpuprov.lab.cpuinfo import cpuinfo

CPUS = [name for name, target in TARGETS.items() if target.family.name == "x86_64"]
CPUS += ["neoverse_n1", "neoverse_v1", "neoverse_v2", "a64fx"]


@pytest.mark.parametrize("cpu", CPUS)
def test_archspec_finds_the_declared_cpu(cpu, monkeypatch):
    monkeypatch.setattr(detect, "open", lambda _: io.StringIO(cpuinfo(cpu)), raising=False)
    monkeypatch.setattr(detect, "_machine", lambda: TARGETS[cpu].family.name)
    assert getattr(detect.host, "__wrapped__", detect.host)().name == cpu
