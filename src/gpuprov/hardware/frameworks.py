"""The published builds of PyTorch, TensorFlow and JAX."""

from dataclasses import dataclass

from gpuprov.hardware.tables import table
from gpuprov.hardware.toolkits import GpuRange, Runtime
from gpuprov.hardware.versions import series


@dataclass(frozen=True)
class Published:
    package: str
    origin: str
    """`pip`, or a conda channel."""
    series: str
    runtime: Runtime
    targets: tuple[str, ...]


def published(package: str, platform: str) -> list[Published]:
    return [
        Published(
            package,
            row.get("origin", "pip"),
            version,
            Runtime("cuda", row["cuda"]) if "cuda" in row else Runtime("rocm", row["rocm"]),
            tuple(row["targets"].split()),
        )
        for row in table("frameworks")["builds"]
        if (row["package"], row.get("platform", "linux-64")) == (package, platform)
        for version in row["versions"].split()
    ]


def default_cuda(package: str, version: str) -> str | None:
    """The CUDA of a wheel whose version does not name one."""
    rows: dict[str, str] = table("frameworks")["default_cuda"]
    return rows.get(f"{package} {series(version)}")


def jax_gpus() -> dict[str, GpuRange]:
    """By series, such as `0.4`."""
    return {version: GpuRange.from_row(row) for version, row in table("frameworks")["jax"].items()}
