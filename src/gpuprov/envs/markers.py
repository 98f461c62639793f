"""Environment markers, as the nodes see them. Left alone, they would describe the controller."""

from packaging.markers import Marker

from gpuprov.hardware.cpu import CONDA_PLATFORMS
from gpuprov.hardware.versions import series

_MACHINES = {platform: machine for machine, platform in CONDA_PLATFORMS.items()}
_PYTHONS = [f"3.{minor}.0" for minor in range(6, 30)]


def node_environment(platform: str, python: str) -> dict[str, str]:
    return {
        "implementation_name": "cpython",
        "implementation_version": python,
        "os_name": "posix",
        "platform_machine": _MACHINES[platform],
        "platform_python_implementation": "CPython",
        "platform_release": "",
        "platform_system": "Linux",
        "platform_version": "",
        "python_full_version": python,
        "python_version": series(python),
        "sys_platform": "linux",
    }


def holds(marker: str, platform: str, python: str | None = None) -> bool | None:
    """None if that depends on a Python which is not given. Raises ValueError for bad text."""
    if not marker:
        return True
    parsed, pythons = Marker(marker), [python] if python else _PYTHONS
    answers = {parsed.evaluate(node_environment(platform, each)) for each in pythons}
    return answers.pop() if len(answers) == 1 else None


def both(*markers: str) -> str:
    given = list(dict.fromkeys(filter(None, markers)))
    return given[0] if len(given) == 1 else " and ".join(f"({marker})" for marker in given)
