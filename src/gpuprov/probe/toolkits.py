"""CUDA and ROCm toolkits."""

from dataclasses import dataclass

from gpuprov.probe.parts import Parts, search, version

_CUDA_VERSIONS = {
    "/version.json": r'"cuda"\s*:\s*\{[^}]*"version"\s*:\s*"([\d.]+)',
    "/version.txt": r"CUDA Version ([\d.]+)",
    "/nvcc": r"release ([\d.]+)",
}


@dataclass(frozen=True)
class Toolkit:
    path: str
    version: str


def cuda_toolkits(parts: Parts) -> tuple[Toolkit, ...]:
    found: dict[str, str] = {}
    for ending, pattern in _CUDA_VERSIONS.items():
        for name, text in parts.items():
            if name.endswith(ending) and (release := version(search(pattern, text))):
                found.setdefault(name.removesuffix(ending).removesuffix("/bin"), release)
    return tuple(Toolkit(*pair) for pair in sorted(found.items()))


def rocm_toolkits(parts: Parts) -> tuple[Toolkit, ...]:
    """The default comes first."""
    return tuple(
        Toolkit(name.removesuffix("/.info/version"), release)
        for name, text in parts.items()
        if name.endswith("/.info/version") and (release := version(text))
    )
