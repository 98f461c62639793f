"""What becomes of a generation that has passed its proofs."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from gpuprov import node
from gpuprov.node.agent import AgentError, records
from gpuprov.node.agent.generations import Generations
from gpuprov.node.agent.plan import Plan


def offer(plan: Plan, number: int) -> None:
    """Publishes it, or makes it the candidate."""
    env = Generations(plan.paths)
    with _locked(plan):
        # Slurm hid this job from another admin.
        if (newest := max(env.current or 0, env.candidate or 0)) > number:
            raise AgentError(f"generation {newest} was published in the meantime")
        # A later deploy may have changed this.
        is_manual = records.read(plan.paths.build(number) / "plan.json")["manual"]
        hold = records.read(plan.paths.hold)
        if hold and hold.get("at") != plan.known_hold:  # a rollback came after the deploy
            env.hold_against(plan.spec)
            env.nominate(number)
        elif is_manual and not _is_repair(plan, env):
            env.nominate(number)
        else:
            env.publish(number)
            env.nominate(None)
            env.release()


def _is_repair(plan: Plan, env: Generations) -> bool:
    """The same packages again, in place of a generation that is broken."""
    if not (current := env.current) or env.record(current).get("spec") != plan.spec:
        return False
    return current in plan.replaces or not plan.paths.is_usable(current)


@contextmanager
def _locked(plan: Plan) -> Iterator[None]:
    """A shell holds the env's lock until its input ends."""
    script = node.script("install/root.sh", "install/lock.sh", root=plan.root)
    command = ["sh", "-c", f"{script}\ntake_lock env-{plan.paths.label}\necho held\ncat"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not (holder.stdout and holder.stdout.readline()):
            raise AgentError("the env's lock could not be taken")
        yield
