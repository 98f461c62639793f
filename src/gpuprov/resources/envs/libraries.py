"""Where the loader would find some libraries, once a profile is loaded."""

import re
import shlex
from collections.abc import Sequence

from gpuprov import node
from gpuprov.probe.frame import Reading, Section
from gpuprov.resources.profiles.probe import bash_section

Files = dict[str, str]
"""By soname, the name of the file that it leads to."""


def libraries_section(program: str, sonames: Sequence[str]) -> Section:
    """`program` defines gpuprov_profile."""
    search = f"{program}\nset -- {shlex.join(sonames)}\n{node.source('activation/libraries.sh')}"
    return bash_section("libraries", search)


def parse_libraries(reading: Reading) -> tuple[Files, Files] | None:
    """Those on LD_LIBRARY_PATH, and the system's. None if the search did not finish."""

    def files(where: str) -> Files:
        return dict(re.findall(rf"^@{where} (\S+) \S*?([^/\s]+)$", reading.text, re.MULTILINE))

    return (files("path"), files("system")) if reading.status == "ok" else None
