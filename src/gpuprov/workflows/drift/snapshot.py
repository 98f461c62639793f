"""What the nodes said, kept unjudged. Drift is judged from this alone, live or from a file."""

import json
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, NonNegativeInt

from gpuprov.errors import InputError
from gpuprov.probe.frame import Reading, Readings
from gpuprov.probe.slurm import SlurmNode
from gpuprov.site.nodes import by_value

SCHEMA = 1


class _Answer(BaseModel):
    nodes: list[str]
    readings: dict[str, NonNegativeInt]
    """By section, an index into the file's readings."""


class _InSlurm(BaseModel):
    nodes: list[str]
    record: SlurmNode


class _File(BaseModel):
    version: int = Field(alias="schema")
    site: str
    taken: Annotated[float, Field(gt=0, lt=1e11)]
    deep: bool
    limited: bool
    readings: list[Reading]
    answers: list[_Answer]
    unreached: dict[str, str]
    slurm: list[_InSlurm]


@dataclass
class Snapshot:
    site: str
    taken: float
    answers: dict[str, Readings] = field(default_factory=dict)
    unreached: dict[str, str] = field(default_factory=dict)
    """Why, for each node that did not answer."""
    slurm: dict[str, SlurmNode] = field(default_factory=dict)
    deep: bool = False
    limited: bool = False
    """Only some of the site's nodes were asked."""

    def dumps(self) -> str:
        """What nodes have in common is written once."""
        numbers: dict[Reading, int] = {}
        answers = by_value(
            (node, tuple((name, numbers.setdefault(r, len(numbers))) for name, r in said.items()))
            for node, said in self.answers.items()
        )
        slurm = by_value((node, replace(record, name="")) for node, record in self.slurm.items())
        return _File(
            schema=SCHEMA,
            site=self.site,
            taken=self.taken,
            deep=self.deep,
            limited=self.limited,
            readings=list(numbers),
            answers=[_Answer(nodes=nodes, readings=dict(key)) for key, nodes in answers.items()],
            unreached=self.unreached,
            slurm=[_InSlurm(nodes=nodes, record=record) for record, nodes in slurm.items()],
        ).model_dump_json(by_alias=True)

    @classmethod
    def read(cls, path: Path, site_name: str) -> Self:
        try:
            snapshot = cls._from_json(json.loads(path.read_bytes()), path)
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from None
        except (ValueError, IndexError, RecursionError):
            cure = "Make one with `gpuprov drift SITE --save FILE`."
            raise InputError(f"{path}: not a whole snapshot. {cure}") from None
        if snapshot.site != site_name:
            raise InputError(f"{path} is a snapshot of site {snapshot.site!r}, not of {site_name}")
        return snapshot

    @classmethod
    def _from_json(cls, data: Any, path: Path) -> Self:
        version = data.get("schema") if isinstance(data, dict) else None
        if isinstance(version, int) and version > SCHEMA:
            raise InputError(f"{path} has the newer schema {version}. Upgrade gpuprov.")
        file = _File.model_validate(data)
        answers: dict[str, Readings] = {}
        for answer in file.answers:
            readings = {name: file.readings[index] for name, index in answer.readings.items()}
            answers |= dict.fromkeys(answer.nodes, readings)
        slurm = {node: group.record for group in file.slurm for node in group.nodes}
        return cls(file.site, file.taken, answers, file.unreached, slurm, file.deep, file.limited)
