"""Stressing and measuring GPUs, and the links between their nodes."""

from secrets import randbits

from gpuprov.errors import InputError
from gpuprov.findings import Measurement, Outcome, Unchecked
from gpuprov.workflows.burn_in.all_reduce import AllReduce
from gpuprov.workflows.burn_in.history import History
from gpuprov.workflows.burn_in.runner import Runner
from gpuprov.workflows.burn_in.stress import StressTest
from gpuprov.workflows.verify.verification import Reach, Verification


def burn_in(
    verification: Verification,
    reach: Reach,
    wait: int | None,
    history: History,
    seconds: int,
    all_reduce: bool = True,
) -> list[Outcome | Measurement]:
    """Of the verification's nodes. The figures that were not slow are saved in `history`."""
    site = verification.topology.site
    submitter = verification.submitter if verification.uses_jobs else None
    runner = Runner(site, reach, submitter, wait or site.connection.queue_wait)
    with_gpus = [node for node in verification.nodes if verification.has_gpus(node)]
    stress = StressTest(site, verification.states, runner, seconds, randbits(32))
    results = list(stress.run(with_gpus, history))
    if all_reduce:
        # A GPU that is alone in its class has nothing to reduce with.
        nodes = [
            node
            for node in verification.nodes
            if len(site.compute[site.class_of[node]].nodes) > 1 or stress.gpu_count(node) > 1
        ]
        test = AllReduce(site, runner, history, verification.only)
        results += test.run(nodes, with_gpus, unfit=set(with_gpus) - stress.sound)
    try:
        history.save(result for result in results if isinstance(result, Measurement))
    except (OSError, InputError) as error:
        results.append(Unchecked((), "burn-in.history", f"the figures were not saved: {error}"))
    return results or [Unchecked(tuple(verification.nodes), "burn-in", "there is no GPU to stress")]
