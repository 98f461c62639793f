"""Where a job's output goes."""

import os
import re
from pathlib import Path

from gpuprov.node.commands import RefusalError
from gpuprov.node.commands.job import Job
from gpuprov.node.commands.settings import user_name
from gpuprov.slurm.options import log_pattern


def patterns(job: Job) -> dict[str, str]:
    """The absolute values of --output, and of --error if there is one."""
    request = job.request
    number = "%A_%a" if request.array else "%j"
    names = {"output": f"{request.name}.{number}.log"}
    if request.logs_to_scratch:
        names = {"output": f"%N.{number}.out", "error": f"%N.{number}.err"}
    found = {kind: log_pattern(job.logs, name) for kind, name in names.items()}
    for kind in ("output", "error"):
        if own := request.others.get(kind):
            found[kind] = own if own.startswith("/") else log_pattern(job.folder, own)
    return found


def shown(job: Job, pattern: str, job_id: str = "*") -> Path:
    """With * for what is not known until the job runs."""
    name = job.request.others.get("job-name") or job.request.name
    known = {"%": "%", "x": name, "u": user_name(), "A": job_id}
    known |= {} if job.request.array else {"j": job_id}

    def value(mark: re.Match[str]) -> str:
        text = known.get(mark[2], "*")
        return text.zfill(int(mark[1] or 0)) if mark[2] in "Aj" and text != "*" else text

    return Path(re.sub(r"%(\d{0,2})([%AaJjNnstux])", value, pattern))


def prepare(job: Job, pattern: str) -> None:
    """Slurm ends a job without a word where it cannot open the log."""
    path = shown(job, pattern)
    if str(path.parent).count("*") > os.path.dirname(pattern).count("*"):
        slurm = job.settings.scheduler
        version = re.findall(r"\d+", slurm.run("sbatch", "--version")) if slurm else []
        if tuple(map(int, version[:2])) < (23, 2):
            raise RefusalError(f"this Slurm cannot make a folder for each job, as {pattern} needs")
    elif path.is_dir() or (path.exists() and not os.access(path, os.W_OK)):
        raise RefusalError(f"you cannot write the log to {path}")
    elif not path.exists():
        make_folder(path.parent)


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise RefusalError(f"cannot make {folder} for the log: {error.strerror}") from None
    if not os.access(folder, os.W_OK):
        raise RefusalError(f"you cannot write the log in {folder}")
