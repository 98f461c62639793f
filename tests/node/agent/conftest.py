"""A generation that is a bare venv, so that the proofs run on it without a cluster."""

import subprocess
import venv
from types import SimpleNamespace

import pytest

from gpuprov.node.agent.context import BuildContext
from gpuprov.node.agent.proofs import prove
from gpuprov.node.layout import EnvPaths


class Generation:
    def __init__(self, root):
        self.plan = SimpleNamespace(
            paths=EnvPaths(root, "ml_rome"),
            contents=SimpleNamespace(imports=[], checks=[]),
            unpacked=str(root),
            requested=[],
            gpus=["sm_80"],
            gpu_vendor="nvidia",
            waived={"gpu-code": "not under test"},
        )
        self.context = BuildContext(self.plan, 1)
        venv.create(self.context.prefix, symlinks=True)
        self.context.own.mkdir()
        self.export(GPUPROV_GENERATION=self.context.prefix)

    def export(self, **variables):
        with (self.context.own / "activate.sh").open("a") as script:
            script.writelines(f"export {name}='{value}'\n" for name, value in variables.items())

    def install(self, name, files, named=True):
        """Each file is a text, or the path of one to copy."""
        folder = self.context.site_packages
        files = {f"{name}/__init__.py": ""} | files
        files[f"{name}-1.dist-info/METADATA"] = f"Name: {name}\nVersion: 1\n"
        files[f"{name}-1.dist-info/RECORD"] = "".join(f"{path},,\n" for path in files)
        for path, content in files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            data = content.encode() if isinstance(content, str) else content.read_bytes()
            (folder / path).write_bytes(data)
        self.plan.requested += [name.replace("_", "-")] if named else []

    def prove(self):
        unchecked = prove(self.context, {}, [])
        return {check: why for check, why in unchecked.items() if why != "not under test"}


@pytest.fixture
def generation(tmp_path):
    return Generation(tmp_path)


@pytest.fixture(scope="module")
def gcc(tmp_path_factory):
    folder = tmp_path_factory.mktemp("binaries")

    def gcc(output, code, *options):
        command = ["gcc", "-w", "-fPIC", "-xc", "-", "-o", output, "-L.", "-Wl,--no-as-needed"]
        subprocess.run([*command, *options], input=code, text=True, cwd=folder, check=True)
        return folder / output

    return gcc
