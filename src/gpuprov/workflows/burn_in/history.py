"""Each GPU's and node's earlier figures, in a file beside the site's locks."""

from collections.abc import Collection, Iterable
from statistics import median
from typing import Annotated

from pydantic import Field

from gpuprov.envs.lock import read_json, write_json_lines
from gpuprov.errors import InputError
from gpuprov.findings import Measurement
from gpuprov.hardware.measures import SPEEDS
from gpuprov.site import Site
from gpuprov.site.validation import validated
from gpuprov.site.values import Model

SCHEMA = 1
_KEPT = 20
_LONG_SECONDS = 60
"""A GPU slows down as it warms up, so short and long burn-ins are not compared."""


class Series(Model):
    node: str
    gpu: int | None = None
    measure: str
    is_long: bool
    model: str
    uuid: str | None = None
    peer: int | None = None
    values: Annotated[tuple[Annotated[float, Field(gt=0)], ...], Field(min_length=1)]
    """The latest last."""


class _File(Model):
    schema_version: int = Field(alias="schema")
    series: tuple[Series, ...]


class History:
    """Raises InputError if the file cannot be read."""

    def __init__(self, site: Site, seconds: int, forget: Collection[str] = ()) -> None:
        self.path = site.locks / "burn-in.json"
        self._site, self._is_long, self._forget = site, seconds >= _LONG_SECONDS, set(forget)
        self._series = self._read()

    def baselines(self) -> list[Measurement]:
        """The median of each series that compares with this burn-in."""
        class_of = self._site.class_of
        return [
            Measurement(
                *(s.node, class_of[s.node], s.measure, median(s.values), s.model),
                gpu=s.gpu,
                uuid=s.uuid,
                peer=s.peer,
            )
            for s in self._series.values()
            if s.is_long == self._is_long and s.node in class_of and s.measure in SPEEDS
        ]

    def save(self, figures: Iterable[Measurement]) -> None:
        """A slow figure is left out, or a slow GPU would come to pass by its own record."""
        new = [m for m in figures if m.measure in SPEEDS and m.verdict != "slow"]
        series = self._read()  # Another burn-in may have ended meanwhile.
        for m in new:
            key, same = (m.node, m.gpu, m.measure, self._is_long), (m.model, m.uuid, m.peer)
            old = series.get(key)
            values = old.values if old and (old.model, old.uuid, old.peer) == same else ()
            series[key] = Series(
                node=m.node,
                gpu=m.gpu,
                measure=m.measure,
                is_long=self._is_long,
                model=m.model,
                uuid=m.uuid,
                peer=m.peer,
                values=(*values, m.value)[-_KEPT:],
            )
        if new or self._forget:
            rows = [each.model_dump(mode="json", exclude_none=True) for each in series.values()]
            write_json_lines(self.path, {"schema": SCHEMA, "series": rows})

    def _read(self) -> dict[tuple[str, int | None, str, bool], Series]:
        if not self.path.exists():
            return {}
        data = read_json(self.path, "a burn-in history")
        if not isinstance(data, dict) or data.get("schema") != SCHEMA:
            cure = "Is this gpuprov older than it?"
            raise InputError(f"{self.path}: not a burn-in history of schema {SCHEMA}. {cure}")
        series = validated(_File, data, lambda _: str(self.path)).series
        kept = (each for each in series if each.node not in self._forget)
        return {(s.node, s.gpu, s.measure, s.is_long): s for s in kept}
