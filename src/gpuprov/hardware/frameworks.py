"""The published builds of PyTorch, TensorFlow and JAX."""

from dataclasses import dataclass

from gpuprov.hardware.tables import table
from gpuprov.hardware.toolkits import Runtime


@dataclass(frozen=True)
class PublishedBuild:
    package: str
    origin: str
    """`pip`, or a conda channel."""
    series: str
    runtime: Runtime
    targets: tuple[str, ...]


def torch_of(package: str) -> dict[str, str]:
    """Each release of a package, such as torchvision, that pins one version of torch: its pin."""
    rows: dict[str, str] = table("pypi")["torch_pins"].get(package, {})
    return {release: pin for pin in rows if pin != "none" for release in rows[pin].split()}
