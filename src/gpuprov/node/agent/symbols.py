"""What an ELF file offers to the loader. A file that cannot be read as one offers nothing."""

from contextlib import suppress

from gpuprov.node.binaries.elf import Elf
from gpuprov.node.binaries.region import Region, UnreadableError


def interpreter(path: str) -> str | None:
    """The loader that a program names. A script or a static program has none."""
    with suppress(OSError, UnreadableError), open(path, "rb") as file:
        if section := Elf(Region.whole(file.fileno())).section(".interp"):
            return section.text(0)
    return None


def defined_among(path: str, names: set[str]) -> set[str]:
    with suppress(OSError, UnreadableError), open(path, "rb") as file:
        symbols = Elf(Region.whole(file.fileno())).symbols()
        return names & {name.decode("latin-1") for name, is_defined, _ in symbols if is_defined}
    return set()
