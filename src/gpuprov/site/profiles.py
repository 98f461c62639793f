"""Module profiles: ordered steps that prepare a shell."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, model_validator

from gpuprov.site.values import Line, Many, Model, Name, NodePath, Variable, Word

_ACTIONS = ("purge", "use", "load", "unload", "set", "append", "compute", "optional")


def _bare_purge(step: Any) -> Any:
    return {"purge": True} if step == "purge" else step


Steps = tuple[Annotated["Step", BeforeValidator(_bare_purge)], ...]


class Step(Model):
    """One action. In a value, `${NAME}` is that variable on the node, and the rest is text."""

    purge: bool = False
    use: Many[NodePath] = ()
    load: Many[Word] = ()
    unload: Many[Word] = ()
    set: dict[Variable, Line] = {}
    append: dict[Variable, Line] = {}
    separator: str = " "
    compute: dict[Variable, Line] = {}
    """Variables, each set to the output of a shell command."""
    optional: Name | None = None
    """The name of a block of `steps` that can be switched on and off."""
    enabled: bool = False
    steps: Steps = ()

    @model_validator(mode="after")
    def _one_action(self) -> Self:
        if sum(bool(getattr(self, action)) for action in _ACTIONS) != 1:
            raise ValueError(f"a step does exactly one of: {', '.join(_ACTIONS)}")
        if bool(self.optional) != bool(self.steps):
            raise ValueError('"optional" and "steps" go together')
        return self


class Recipe(Model):
    modules: Many[Word] = ()
    """Short for a purge and these loads, ahead of any steps."""
    steps: Steps = ()

    @property
    def all_steps(self) -> tuple[Step, ...]:
        loads = (Step(purge=True), Step(load=self.modules)) if self.modules else ()
        return (*loads, *self.steps)


class Profile(Recipe):
    arch: dict[Name, Recipe] = {}
    """Architectures that follow another recipe."""

    def steps_on(self, arch: str) -> tuple[Step, ...]:
        return self.arch.get(arch, self).all_steps
