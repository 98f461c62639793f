"""sbatch's options as people write them: in #SBATCH lines, or on a command line."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from gpuprov.slurm import SlurmError

_SHORT = dict(
    re.findall(
        r"(\w):(\S+)",
        """A:account a:array B:extra-node-info b:begin C:constraint c:cpus-per-task D:chdir
        d:dependency e:error F:nodefile G:gpus H:hold h:help i:input J:job-name k:no-kill
        L:licenses M:clusters m:distribution N:nodes n:ntasks O:overcommit o:output p:partition
        Q:quiet q:qos S:core-spec s:oversubscribe t:time V:version v:verbose W:wait w:nodelist
        x:exclude""",
    )
)
_FLAGS = re.compile(
    r"hold|help|no-kill|overcommit|quiet|oversubscribe|version|verbose|wait|parsable|test-only"
    r"|usage|exclusive|(no-)?requeue"
)
_VALUED = {name for name in _SHORT.values() if not _FLAGS.fullmatch(name)} | {
    *("cpus-per-gpu", "gpus-per-node", "gpus-per-task", "gres", "mem", "mem-per-cpu"),
    *("mem-per-gpu", "ntasks-per-node", "ntasks-per-gpu", "export", "mail-type", "mail-user"),
    *("open-mode", "signal", "wrap"),
}
_ALIASES = {"tasks-per-node": "ntasks-per-node", "workdir": "chdir", "cluster": "clusters"}


@dataclass(frozen=True)
class Option:
    name: str
    """The long name, in full."""
    value: str | None
    place: str

    def __str__(self) -> str:
        return f"--{self.name}" if self.value is None else f"--{self.name}={self.value}"


def read_directives(text: str, file: str) -> tuple[list[Option], list[int]]:
    """A script's options, and the numbers of the #SBATCH lines that sbatch would pass over."""
    words, ignored, in_header = [], [], True
    for number, line in enumerate(text.split("\n"), 1):
        if in_header and re.match(r"#SBATCH(\s|-|$)", line):
            place = f"{file}:{number}"
            try:
                words += [(word, place) for word in shlex.split(line[7:], comments=True)]
            except ValueError as error:
                raise SlurmError(f"{place}: {str(error).lower()} in this #SBATCH line", 2) from None
        elif re.match(r"\s*#SBATCH\s+-", line):
            ignored.append(number)
        elif line.strip() and not line.lstrip().startswith("#"):
            in_header = False
    return list(_options(words)), ignored


def read_option(text: str, place: str) -> list[Option]:
    """From `--name=value`, `--name value` or `-n value`. The value may hold anything."""
    words = [text] if re.match(r"--[\w-]+=", text) else text.split(maxsplit=1) or [text]
    return list(_options([(word, place) for word in words]))


def _options(words: Sequence[tuple[str, str]]) -> Iterator[Option]:
    """Unknown names are kept: they may be a plug-in's, or a newer Slurm's."""
    rest = list(words)
    while rest:
        word, place = rest.pop(0)
        name, value = _split(word, place)
        # A word that follows an unknown option on its line can only be its value.
        is_next = rest and rest[0][1] == place and not re.match(r"-.", rest[0][0])
        if value is None and is_next and not _FLAGS.fullmatch(name):
            value = rest.pop(0)[0]
        if value is None and name in _VALUED:
            raise SlurmError(f"{place}: {word} needs a value", 2)
        if value and not value.replace("\t", " ").isprintable():
            raise SlurmError(f"{place}: {word.partition('=')[0]} cannot take {value!r}", 2)
        yield Option(name, value, place)


def _split(word: str, place: str) -> tuple[str, str | None]:
    if match := re.fullmatch(r"--([A-Za-z][\w-]*)(?:=(.*))?", word, re.ASCII | re.DOTALL):
        name = _ALIASES.get(match[1], match[1])
        longer = [each for each in _VALUED if each.startswith(name)]  # sbatch takes abbreviations
        return (longer[0] if len(longer) == 1 else name), match[2]
    if word.startswith("-") and (short := _SHORT.get(word[1:2])):
        return short, word[2:] or None
    if word.lower() in ("hetjob", "packjob"):
        raise SlurmError(f"{place}: submit a heterogeneous job with sbatch itself", 2)
    raise SlurmError(f"{place}: {word!a} is not an option of sbatch", 2)
