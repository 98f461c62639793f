"""A node's record that its driver is being changed, with the driver to go back to."""

from typing import Literal

from pydantic import Field, ValidationError

from gpuprov.errors import GpuprovError
from gpuprov.hardware.drivers import Flavour
from gpuprov.node.maintenance import RECORD
from gpuprov.resources.driver.probe import Module
from gpuprov.resources.driver.wanted import Setup
from gpuprov.site.values import Model, Version


class Record(Model):
    schema_version: Literal[1] = Field(alias="schema")
    earlier_driver: Version | None = None
    earlier_modules: Flavour = "open"
    drained_for: str | None = None
    """Somebody else's reason, to be put back."""

    @property
    def earlier(self) -> Module | None:
        return Module(self.earlier_driver, self.earlier_modules) if self.earlier_driver else None

    @property
    def text(self) -> str:
        return self.model_dump_json(by_alias=True) + "\n"


def record_for(setup: Setup) -> Record:
    """The one that an interrupted run left, or else a new one."""
    found = setup.found
    if found.maintenance:
        try:
            return Record.model_validate_json(found.maintenance)
        except ValidationError:
            cure = "Is this gpuprov older than it? If it is damaged, remove it."
            raise GpuprovError(f"{RECORD} is not a record of schema 1. {cure}") from None
    built = found.modules.get((found.kernel, setup.module))
    earlier = {"earlier_driver": found.loaded.get(setup.module) or None}
    modules = {"earlier_modules": built.flavour if built else setup.flavour}
    return Record.model_validate({"schema": 1} | earlier | modules)
