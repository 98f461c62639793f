"""Starting to retire the envs that have left the site file. `gc` does the rest."""

from collections.abc import Sequence
from dataclasses import replace

from gpuprov.errors import InputError
from gpuprov.node.agent import removal
from gpuprov.workflows.generations.published import Published


def begin_removal(envs: Sequence[Published], dry: bool) -> list[Published]:
    """Returns those among them that the site file does not list."""
    if not (unlisted := [env for env in envs if not env.is_listed]):
        raise InputError(f"the site file lists {envs[0].label}. Take it out, and deploy first.")
    if routed := [env.label for env in unlisted if env.is_routed_to]:
        raise InputError(f"users are still sent to {routed[0]}. Deploy first, to switch them over.")
    return [replace(env, removal_began=env.call(removal.begin_removal, dry)) for env in unlisted]
