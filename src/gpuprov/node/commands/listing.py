"""activate_gpu_env --list"""

from collections.abc import Sequence
from pathlib import Path

from gpuprov.node.commands import envs
from gpuprov.node.commands.settings import Settings

_MAIN = {
    "python": ("python",),
    "torch": ("torch", "pytorch"),
    "jax": ("jax",),
    "tensorflow": ("tensorflow",),
    "lightning": ("lightning", "pytorch-lightning"),
    "transformers": ("transformers",),
    "vllm": ("vllm",),
    "cupy": ("cupy", "cupy-cuda13x", "cupy-cuda12x", "cupy-cuda11x"),
    "openmm": ("openmm",),
    "numpy": ("numpy",),
    "CUDA": (
        *("cuda-version", "cudatoolkit", "nvidia-cuda-runtime", "nvidia-cuda-runtime-cu12"),
        "nvidia-cuda-runtime-cu11",
    ),
    "jupyterlab": ("jupyterlab",),
}
"""What is shown, and the names of the packages that may provide it."""


def main(settings: Settings, _arguments: Sequence[str]) -> int:
    rows = [("ENV", "ARCH", "GENERATION", "GPUS", "VERSIONS")]
    for name in sorted(envs.names(settings), key=lambda name: name != settings.default_env):
        for version in (name, f"{name}@next"):
            rows += filter(None, (_row(settings, version, arch) for arch in settings.archs))
    if not rows[1:]:
        print("No env is built yet.")
        return 0
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
    return 0


def _row(settings: Settings, name: str, arch: str) -> tuple[str, str, str, str, str] | None:
    if not (folders := envs.folders(settings, name, arch)):
        return None
    prefix, found = folders[0], envs.versions(*folders)
    marks = {
        "default": name == settings.default_env,
        "yours": prefix.is_relative_to(settings.personal),
        "with your layer": bool(folders[1:]),
        "being removed": envs.is_being_removed(settings, name, arch),
    }
    marked = ", ".join(mark for mark, applies in marks.items() if applies)
    versions = [
        f"{label} {version}"
        for label, packages in _MAIN.items()
        if (version := next((found[each] for each in packages if each in found), None))
    ]
    label = f"{name} ({marked})" if marked else name
    return label, arch, prefix.name, _gpus(settings, prefix, arch), ", ".join(versions)


def _gpus(settings: Settings, prefix: Path, arch: str) -> str:
    """Those that it was built for. A kind that the site added later has not been checked."""
    kinds = envs.stored(prefix, "lock.json")["target"].get("gpus") or []
    declared = settings.gpus.get(arch, {})
    names = [name for name, kind in declared.items() if kind in kinds or not kind]
    names += [kind for kind in kinds if kind not in declared.values()]
    unchecked = envs.stored(prefix, "generation.json").get("unchecked", {})
    is_waived = names and not {"compatibility", "gpu-code"}.isdisjoint(unchecked)
    return (",".join(names) or "none") + (" (unchecked)" if is_waived else "")
