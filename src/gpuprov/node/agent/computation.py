"""Running the GPU probes in a generation."""

import re
import subprocess

from gpuprov.node import compute
from gpuprov.node.agent import AgentError
from gpuprov.node.agent.context import BuildContext, Environment
from gpuprov.node.compute import selection
from gpuprov.node.compute.results import ProbeResult, read_result, shortfalls

# Long enough for a cold import, or for the driver to compile a framework's PTX.
_SECONDS_PER_PROBE = 1800


def check_computation(context: BuildContext, env: Environment) -> dict[str, str]:
    """Returns what is left unchecked, each with the reason."""
    if not context.plan.gpu_vendor:
        return {}
    env = env | {"GPUPROV_GPU_VENDOR": context.plan.gpu_vendor}
    listing = context.output("choosing the probes", [context.python, selection.__file__], env)
    chosen = re.findall(r"@select (\w+) (\w+)", listing)
    results = [_run(context, probe, role, env) for probe, role in chosen]
    drivers = selection.DRIVERS.values()
    gpu_works = any(r.status == "passed" and r.required and r.probe not in drivers for r in results)
    errors, unchecked = [], {}
    for result, reason in shortfalls(results):
        if reason:
            print(f"warning: {result.probe}: {reason}: {result.detail}", flush=True)
            check = "computation" if result.probe in drivers else result.probe
            unchecked[check] = f"{reason}: {result.detail}"
        elif result.status == "failed":
            errors.append(f"the {result.probe} probe failed on the GPU: {result.detail}")
        elif not gpu_works:
            errors.append(f"none of the env's frameworks can see the GPU: {result.detail}")
    if errors:
        raise AgentError("\n".join(errors))
    return unchecked


def _run(context: BuildContext, probe: str, role: str, env: Environment) -> ProbeResult:
    context.announce(f"computing on the GPU with the {probe} probe")
    try:
        done = subprocess.run(
            [context.python, "-"],
            input=compute.program(probe).encode(),
            env=env | {"GPUPROV_PROBE_ROLE": role},
            cwd="/",
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=_SECONDS_PER_PROBE,
        )
    except subprocess.TimeoutExpired:
        detail = f"it gave no result within {_SECONDS_PER_PROBE} s"
        return ProbeResult(probe, "failed", detail, role == "required")
    output = done.stdout.decode(errors="replace")
    print(output.rstrip(), flush=True)
    status = done.returncode if done.returncode >= 0 else 128 - done.returncode
    return read_result(probe, role, output, status)
