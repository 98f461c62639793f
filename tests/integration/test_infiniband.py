"""verify and drift on nodes whose /sys/class/infiniband is made up."""

import json

import pytest

from tests.probe.machine import UNCABLED, infiniband_port

SITE = """
    compute:
      a100: {nodes: "gpu[1-3]", cpu: zen2, gpu: {model: A100, count: 1}}
      plain: {nodes: cpu1}
"""


@pytest.mark.slow
def test_a_bad_link_is_found_on_its_node_alone(make_lab, tmp_path):
    lab, saved = make_lab(SITE), tmp_path / "snapshot.json"

    def plant(node, device, **port):
        for name, text in infiniband_port(device, **port).items():
            path = lab.path(f"/{name}", node)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)

    def said(command, *options):
        report = json.loads(lab.gpuprov(command, lab.inventory, "--json", *options).stdout)
        return [
            {each["check"]: each["nodes"] for each in report[kind] if "infiniband" in each["check"]}
            for kind in ("findings", "unchecked", "passed")
        ]

    nodes = ["gpu1", "gpu2", "gpu3"]
    for number, node in enumerate(nodes):
        plant(node, "mlx5_0", symbol_error=100 * number)
        plant(node, "mlx5_1", **UNCABLED)
    assert said("drift", "--save", saved) == [{}, {}, {"peers.infiniband": nodes}]
    passed = {"infiniband.link": nodes, "infiniband.counters": nodes}
    assert said("verify", "--health-only") == [{}, {}, passed]

    plant("gpu1", "mlx5_0", link_downed=2)
    plant("gpu2", "mlx5_0", rate="50 Gb/sec (1X HDR)")
    assert said("verify", "--health-only")[0] == {"infiniband.link": ["gpu2"]}
    assert said("drift", "--since", saved)[0] == {
        "past infiniband.errors": ["gpu1"],
        "past infiniband": ["gpu2"],
        "peers.infiniband": ["gpu2"],
    }
