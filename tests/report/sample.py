"""A site and a report of any size, with every kind of outcome."""

import yaml

from gpuprov.findings import Difference, Finding, Passed, Report, Unchecked
from gpuprov.site import load_site

CARDS = {"a100": "A100", "h100": "H100", "t4": "T4", "1080ti": "GTX 1080 Ti"}
PEERS = "cpu cuda driver glibc gpu.count gpu.model kernel memory mig mount os rocm vbios"
CHECKS = [
    *("node", "root", "cpu", "glibc", "driver"),
    *("nvidia.driver", "gpu.model", "gpu.count", "slurm.gres"),
    *(f"peers.{key}" for key in PEERS.split()),
]


def sample(folder, count):
    size = count // len(CARDS)
    compute = {
        name: {
            "nodes": f"gpu[{index * size + 1}-{(index + 1) * size}]",
            "cpu": "haswell",
            "glibc": "2.34",
            "driver": "570.86.15",
            "gpu": {"model": model},
        }
        for index, (name, model) in enumerate(CARDS.items())
    }
    envs = {"train": {"file": "train.yaml"}, "tools": {"file": "tools.yaml"}}
    keys = {"schema": 1, "name": "sample", "root": "/shared/gpuprov", "login": {"nodes": "head"}}
    (folder / "site.yaml").write_text(
        yaml.dump(keys | {"compute": compute, "envs": envs}, sort_keys=False)
    )
    (folder / "train.yaml").write_text("dependencies: [{pip: [torch==2.8.0+cu128]}]")
    (folder / "tools.yaml").write_text("dependencies: [python]")
    site = load_site(folder / "site.yaml")

    def every(step, first):
        return tuple(f"gpu{number}" for number in range(first, count + 1, step))

    down = every(97, 7)
    up = tuple(node for node in site.class_of if node not in down)
    words = {"subject": "NVIDIA driver", "wanted_by": "class a100"}
    driver = "driver", "error", "570.86.15", "550.54.15", "Install driver 570.86.15."
    edit = "as sealed", "tampered with (bin/pip)", "Run the deploy."
    kernel = "5.14.0", "kernel 6.1.0", "Bring the nodes into line."
    findings = [
        Difference(tuple(set(every(61, 1)) - set(down)), *driver, **words),
        Finding(("head",), "env train_a100", "error", *edit, mendable=True),
        Finding(tuple(set(every(23, 10)) - set(down)), "peers.kernel", "warning", *kernel),
        Finding(("gpu12",), "peers.vbios", "info", "92", "VBIOS 93", "Accepted until 2030-01-31"),
    ]
    passed = [Passed(up, check) for check in CHECKS]
    return site, Report(findings, [Unchecked(down, "node", "Slurm reports it down")], passed)
