"""Keeping a node drained in Slurm under gpuprov's name, and giving it back as it was found.

Somebody else's reason is carried inside gpuprov's meanwhile. Left as it is, it would let its
owner, or NHC, resume the node before it is proven.
"""

import re
from dataclasses import dataclass

from gpuprov.errors import GpuprovError
from gpuprov.findings import printable
from gpuprov.slurm.nodes import SlurmNode
from gpuprov.workflows.maintenance.slurm import SlurmControl
from gpuprov.workflows.maintenance.waiting import attempts

_OURS = "gpuprov rollout: "
_WAS = " (was drained for: "
# What slurmctld itself says of a node that has no driver yet.
_SLURMS_OWN = ("Not responding", "gres/gpu count reported lower")
_PHASE_LENGTH = 200
_REGISTER_SECONDS = 300


def is_ours(node: SlurmNode | None) -> bool:
    return bool(node and (node.reason or "").startswith(_OURS))


def is_out(node: SlurmNode) -> bool:
    return not {"DRAIN", "DOWN", "FAIL", "INVALID_REG"}.isdisjoint(node.state)


def others_reason(node: SlurmNode | None) -> str | None:
    """Why somebody else has taken it out of service, if anybody has."""
    if not node or not is_out(node) or (reason := node.reason or "").startswith(_SLURMS_OWN):
        return None
    if not is_ours(node):
        return reason or "no reason given"
    carried = re.search(rf"{re.escape(_WAS)}(.*)\)", reason)
    return carried[1] if carried else None


@dataclass
class Drain:
    slurm: SlurmControl
    name: str
    theirs: str | None = None
    """Slurm 23.02 and later replace any reason when they refuse a node's registration."""
    was_taken: bool = False
    """Somebody else has drained it since this run began on it."""
    is_held: bool = False
    """By this run or an earlier one. Slurm erases the reason when it powers a node up."""

    def look(self, is_first: bool = False) -> SlurmNode | None:
        node = self.slurm.node(self.name)
        is_slurms = node and "INVALID_REG" in node.state and (self.theirs or not is_first)
        is_erased = node and self.is_held and not node.reason
        if is_first and node and not is_out(node) and not is_ours(node):
            self.theirs = None
        elif not (is_slurms or is_erased) and (reason := others_reason(node)):
            self.was_taken |= not (is_first or self.theirs or is_ours(node))
            self.theirs = reason
        return node

    def hold(self, phase: str) -> None:
        if self.look():
            was = f"{_WAS}{self.theirs})" if self.theirs else ""
            reason = printable(_OURS + phase).replace(_WAS, " ")[:_PHASE_LENGTH] + was
            self.slurm.update(self.name, "DRAIN", reason)
            self.is_held = True

    def release(self) -> str | None:
        """Returns how the node is left, unless Slurm does not have it."""
        if not (node := self.look()):
            return None
        if self.theirs:
            self.slurm.update(self.name, "DRAIN", self.theirs)
            if self.was_taken:  # Going on would take more nodes out than the batch allows.
                raise GpuprovError(f"it was drained meanwhile, and stays so: {self.theirs}")
            return f"left drained as it was found ({self.theirs})"
        if is_out(node) and "INVALID_REG" not in node.state:
            self.slurm.update(self.name, "RESUME")
        for _ in attempts(_REGISTER_SECONDS):
            if (node := self.slurm.node(self.name)) and is_out(node):
                raise GpuprovError(f"Slurm keeps it out of service: {node.reason}")
            if node and not node.is_down:
                return "in service"
        raise GpuprovError("it is resumed, but Slurm hears nothing from it. See its slurmd's log.")
