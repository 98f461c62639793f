"""Module profiles, as shell code for bash and zsh."""

import re
import shlex
from collections.abc import Iterator, Sequence

from gpuprov import node
from gpuprov.probe.frame import Section
from gpuprov.resources.profiles.probe import profile_section
from gpuprov.site import Software
from gpuprov.site.profiles import Step

_INDENT = "    "


def profile_program(site: Software, name: str | None, arch: str) -> str:
    return program_of(site.profiles[name].steps_on(arch) if name else ())


def program_of(steps: Sequence[Step]) -> str:
    """Defines gpuprov_profile, with all that it needs."""
    return "\n".join([runtime(), *profile_function(steps)])


def runtime() -> str:
    return node.script("modules.sh", "activation/steps.sh")


def profile_function(steps: Sequence[Step]) -> list[str]:
    if not _uses_modules(steps):
        # Modules that a job brought from another node still have to go.
        begin = '[ -z "${LOADEDMODULES-}" ] || gpuprov_begin keep'
    elif steps[0].purge:
        begin, steps = "gpuprov_begin purge || return", steps[1:]
    else:
        begin = "gpuprov_begin keep || return"
    body = [begin, *_commands(steps), "return 0"]
    return ["gpuprov_profile() {", *(_INDENT + line for line in body), "}"]


def _uses_modules(steps: Sequence[Step]) -> bool:
    return any(s.purge or s.use or s.load or s.unload or _uses_modules(s.steps) for s in steps)


def _commands(steps: Sequence[Step]) -> Iterator[str]:
    """One to a line: activation/switch.sh knows each by its first word."""
    quote = shlex.quote
    for step in steps:
        if step.purge:
            yield "gpuprov_module purge"
        yield from (f"gpuprov_module use {quote(folder)} || return" for folder in step.use)
        yield from (f"gpuprov_load {quote(module)} || return" for module in step.load)
        yield from (f"gpuprov_module unload {quote(module)} || return" for module in step.unload)
        yield from (f"export {name}={_value(text)}" for name, text in step.set.items())
        for name, text in step.append.items():
            yield f"gpuprov_append {name} {quote(step.separator)} {_value(text)}"
        for name, command in step.compute.items():
            yield f"gpuprov_compute {name} {quote(command)} || return"
        if step.optional:
            yield f"if gpuprov_with {step.optional} {'on' if step.enabled else 'off'}; then"
            yield from (_INDENT + line for line in _commands(step.steps))
            yield "fi"


def _value(text: str) -> str:
    """One shell word in which `${NAME}` alone is expanded."""
    parts = re.split(r"(\$\{[A-Za-z_]\w*\})", text, flags=re.ASCII)
    words = [f'"{part}"' if i % 2 else shlex.quote(part) for i, part in enumerate(parts) if part]
    return "".join(words) or "''"


def profiles_on(site: Software, arch: str) -> list[str]:
    """All but those that serve only other architectures' envs."""
    used = {a: {env.profile for env in site.envs_on(a).values()} for a in site.archs}
    elsewhere = set().union(*used.values()) - used[arch]
    return [name for name in site.profiles if name not in elsewhere]


def section_for(site: Software, name: str, arch: str) -> Section:
    return profile_section(name, profile_program(site, name, arch))
