"""The GPUs that a source's own variables tell PyTorch's extension builder to compile for.

A profile's variables do not count, since the build sets these two over them.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

from gpuprov.compatibility.frameworks import judge_code
from gpuprov.compatibility.nvidia import Machine
from gpuprov.compatibility.verdicts import Result
from gpuprov.node.binaries.code import GpuCode
from gpuprov.site.envs import Source


@dataclass(frozen=True)
class ArchList:
    variable: str
    targets: tuple[str, ...]
    """Empty if it has names or references, which only the build can resolve."""
    example: str

    @classmethod
    def of(cls, source: Source, machine: Machine) -> Self | None:
        if machine.target.gpu_vendor == "amd":
            variable, parse, example = "PYTORCH_ROCM_ARCH", _amd_targets, "gfx90a;gfx942"
        else:
            variable, parse, example = "TORCH_CUDA_ARCH_LIST", _nvidia_targets, "7.5;8.0"
        text = source.variables.get(variable, "").strip()
        return cls(variable, tuple(parse(text)), example) if text else None

    def judge(self, name: str, cuda: str | None, machine: Machine) -> Iterator[Result]:
        """No compiler adds a target, so a list can fail before the compiler is known."""
        if not self.targets:
            reason = f"It is not known which GPUs the {self.variable} of {name} stands for."
            yield Result("unknown", reason, f"Remove it, or list them as in {self.example}.")
            return
        fix = f"Remove {self.variable}: by default a build targets every GPU of its arch."
        for result in judge_code(name, {name: GpuCode.of(self.targets, cuda)}, machine):
            yield result if result.verdict == "works" else replace(result, fix=fix)


def _nvidia_targets(text: str) -> list[str]:
    """From `7.0;8.0+PTX`."""
    if re.search(r"[A-Za-z]{2}|\$", text.replace("+PTX", "")):
        return []
    targets = []
    for major, minor, ptx in re.findall(r"(\d+)\.(\d[af]?)(\+PTX)?", text):
        targets += [f"sm_{major}{minor}", *([f"compute_{major}{minor}"] if ptx else [])]
    return targets


def _amd_targets(text: str) -> list[str]:
    """From `gfx90a:xnack-;gfx942`."""
    targets = [word.partition(":")[0] for word in re.findall(r"[^;,\s]+", text)]
    return targets if all(re.fullmatch(r"gfx[\w-]+", target) for target in targets) else []
