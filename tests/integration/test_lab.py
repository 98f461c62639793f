import pytest

SITE = """
    group: mylab
    scheduler: {partition: gpu}
    login: {nodes: head}
    compute:
      rome: {nodes: gpu1, cpu: zen2, glibc: "2.28", gpu: {model: A100, count: 2, type: A100}}
"""


@pytest.fixture(scope="module")
def lab(make_module_lab):
    return make_module_lab(SITE)


def test_a_job_runs_on_a_node(lab):
    assert lab.host("head").check_output("srun hostname") == "gpu1"
    assert [job["NodeList"] for job in lab.jobs()] == ["gpu1"]
    assert lab.run("ssh", "-J", "head", "gpu1.cluster", "hostname").stdout == "gpu1\n"
    assert lab.host("gpu1").file("/shared").group == "mylab"
