"""What a changed node must pass before it gets a job: health, computations and a burn-in."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from secrets import randbits

from gpuprov.errors import GpuprovError
from gpuprov.findings import CheckFailed, Finding, Unchecked, sentence
from gpuprov.probe.state import NodeState
from gpuprov.resources import Node
from gpuprov.resources.driver.resource import Driver
from gpuprov.resources.gpus.computation import Trial, envs_to_run, not_run
from gpuprov.resources.gpus.diagnosis import errors_among
from gpuprov.resources.gpus.hardware import check_hardware
from gpuprov.resources.gpus.health import HEALTH, check_health
from gpuprov.resources.root.probe import installed_section, parse_installed
from gpuprov.site import Site
from gpuprov.slurm.nodes import SlurmNode
from gpuprov.workflows.burn_in.history import History
from gpuprov.workflows.burn_in.runner import Runner
from gpuprov.workflows.burn_in.stress import RESULTS, StressTest
from gpuprov.workflows.maintenance.forecast import root_reader
from gpuprov.workflows.verify.jobs import run_directly
from gpuprov.workflows.verify.verification import Reach


class UnprovenError(GpuprovError):
    pass


@dataclass
class Proof:
    site: Site
    driver: Driver
    node: Node
    reach: Reach
    remarks: list[Finding | Unchecked] = field(default_factory=list)
    """What is worth knowing, but keeps no node out of service."""

    def run(self, slurm: SlurmNode | None) -> None:
        """Raises UnprovenError at the first stage that fails, or that could not be carried out."""
        name, node = self.node.name, self.node
        state = NodeState(
            node.read([*HEALTH, *self.driver.sections], fresh=True), self.site.hardware
        )
        _refuse(
            [each for each in self.driver.compare(node) if isinstance(each, Finding | Unchecked)]
        )
        declared = check_hardware(name, self.site.class_of[name], self.driver.spec, state)
        health = [*declared, *check_health(name, state, slurm, self.site.has_gres)]
        _refuse(errors_among(health))
        self.remarks += [each for each in health if isinstance(each, Finding)]
        _refuse(list(self._computations()))
        _refuse(list(self._burn_in(state)))

    def _computations(self) -> Iterator[Finding | Unchecked]:
        site, name = self.site, self.node.name
        class_name, section = site.class_of[name], installed_section(site.root)
        reader = root_reader(site, name, self.reach)
        installed = parse_installed(reader.read([section], fresh=True)[section.name])
        if installed.problem:
            yield Unchecked((name,), "computation", f"{site.root}: {installed.problem}")
        wanted, arch = envs_to_run(site, class_name), site.arch_of(class_name)
        built = tuple(env for env in wanted if installed.env(f"{env}_{arch}").is_linked)
        self.remarks += not_run(site, class_name, (name,))
        for env in (env for env in wanted if env not in built):
            self.remarks.append(Unchecked((name,), f"computation {env}", "it is not built yet"))
        outcomes = run_directly(site, Trial(class_name, (name,), built, True), self.node)
        for each in outcomes:
            if isinstance(each, Finding | CheckFailed):
                yield each
            elif isinstance(each, Unchecked):  # Such as a probe of a package that nothing uses.
                self.remarks.append(each)

    def _burn_in(self, state: NodeState) -> Iterator[Finding | Unchecked]:
        site, name, install = self.site, self.node.name, self.driver.spec.install
        assert install
        if not install.burn_in or any(gpu.mig is not None for gpu in state.gpus):
            why = "MIG is on" if install.burn_in else '"install.burn_in" is 0'
            self.remarks.append(Unchecked((name,), "burn-in", why))
            return
        runner = Runner(site, self.reach, submitter=None, wait=0, shows_progress=False)
        stress = StressTest(site, {name: state}, runner, install.burn_in, randbits(32))
        for each in stress.run([name], History(site, install.burn_in)):
            if isinstance(each, Finding) and each.severity == "info":
                self.remarks.append(each)
            elif isinstance(each, Finding) or (
                isinstance(each, Unchecked) and each.check == RESULTS
            ):
                yield each


def describe(outcome: Finding | Unchecked) -> str:
    if isinstance(outcome, Unchecked):
        return f"{outcome.check} is unchecked: {outcome.reason}"
    return f"{outcome.check}: {sentence(outcome)}"


def _refuse(problems: Sequence[Finding | Unchecked]) -> None:
    if problems:
        raise UnprovenError(*map(describe, problems))
