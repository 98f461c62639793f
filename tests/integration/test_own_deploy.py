"""gpuprov's operations and facts beside pyinfra's own, with a plain list of hosts."""

import json
import re

from tests.conftest import CHECKOUT
from tests.integration.building import output_in_env
from tests.integration.warm_root import ROOT, TINY_ENV

[DEPLOY] = re.findall(
    r"```python\n(.*?)```", (CHECKOUT / "docs/operations.md").read_text(), re.DOTALL
)


def test_hosts_that_share_a_root_do_the_work_once(make_lab):
    lab = make_lab(
        "shared_root: true\n"
        "compute: {a: {nodes: 'gpu[1-2]', cpu: zen2, gpu: {model: A100, count: 2}}}",
        files={"env.yaml": TINY_ENV, "deploy.py": DEPLOY},
        lab="modules: {GCC/12: {}}",
        warm=True,
    )

    def pyinfra(*arguments):
        result = lab.run("pyinfra", "-y", "--json", "gpu1,gpu2", *arguments, cwd=lab.folder)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    pyinfra("deploy.py")
    node = lab.host("gpu2")
    assert output_in_env(node, "command -v python") == f"{ROOT}/generations/train_rome/1/bin/python"
    assert node.file(f"{ROOT}/generations/train_rome/builds").listdir() == ["1"]
    assert node.file(f"{ROOT}/profiles/gcc.profile").is_file
    assert node.file("/tmp/zen2").is_directory
    assert pyinfra("deploy.py")["results"]["totals"]["success"] == 0
    [fact] = pyinfra("fact", "gpuprov.facts.envs.Envs", f"root={ROOT}").values()
    assert fact["gpu1"]["envs"]["train_rome"] == {
        "generation": 1,
        "modules": ["GCC/12"],
        "held": False,
    }
