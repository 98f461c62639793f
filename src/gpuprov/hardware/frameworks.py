"""The published builds of PyTorch, TensorFlow and JAX."""

from dataclasses import dataclass

from gpuprov.hardware.tables import table
from gpuprov.hardware.toolkits import Runtime
from gpuprov.hardware.versions import version_key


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


def release_for_torch(package: str, torch: str, preferred: str) -> str | None:
    """A release that pins this torch: the preferred one if it does, or else the newest."""
    fitting = [release for release, pin in torch_of(package).items() if pin == torch]
    return preferred if preferred in fitting else max(fitting, key=version_key, default=None)
