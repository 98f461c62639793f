"""submit_gpu_job"""

from collections.abc import Sequence

from gpuprov.node.commands import RefusalError, envs, scheduled, unscheduled
from gpuprov.node.commands.job import Job
from gpuprov.node.commands.request import Request, parse, usage
from gpuprov.node.commands.sbatch_options import resolved
from gpuprov.node.commands.script import read_script
from gpuprov.node.commands.settings import Settings

_ALSO_FROM = {
    "n_threads": ("cpus-per-gpu", "ntasks-per-node", "ntasks"),
    "mem_limit": ("mem-per-cpu", "mem-per-gpu"),
}


def main(settings: Settings, arguments: Sequence[str]) -> int:
    request = parse(arguments)
    if "help" in request.given:
        print(usage(settings))
        return 0
    if not request.command and "interactive" not in request.given:
        raise RefusalError("name a script to run. See --help.")
    envs.choose(request.env)
    if not request.env:
        envs.note_other_active_env(settings)
    script = read_script(request.command)
    # Where the site has to name its cluster, so do its users' scripts.
    own = "clusters", settings.scheduler and settings.scheduler.cluster
    header, request.sbatch[:] = (
        [option for option in options if (option.name, option.value) != own]
        for options in (script.header, request.sbatch)
    )
    jobs = [Job(settings, each, script) for each in resolved(request, header)]
    try:
        if settings.scheduler:
            return scheduled.run(jobs, settings.scheduler)
        return unscheduled.run(jobs[0])
    except RefusalError as refusal:
        raise _with_origin(refusal, jobs[0].request) from None


def _with_origin(refusal: RefusalError, request: Request) -> RefusalError:
    """Names the #SBATCH line, if that is what asked for it."""
    origins = {option.name: option for option in request.sbatch} | request.origins
    names = [refusal.option, *_ALSO_FROM.get(refusal.option, ())]
    if not (origin := next((origins[name] for name in names if name in origins), None)):
        return refusal
    return RefusalError(f"{origin.place}: {origin}: {refusal}")
