"""The defaults of the users' commands."""

from typing import Annotated, Literal, Self

from pydantic import NonNegativeInt, PositiveInt, model_validator

from gpuprov.site.values import Line, Many, Model, Name, NodePath, Size, Time, Word, shaped
from gpuprov.slurm.units import minutes

_PART = r"([\w./@+-]|\{user\}|\{group\})*"

UserFolder = Annotated[
    str, shaped(rf"(/|~/){_PART}", "a folder that starts with / or ~/, such as /scratch/{user}")
]
"""`~`, `{user}` and `{group}` are the user's home, name and primary group."""
LogFolder = Annotated[
    str, shaped(rf"(~/)?{_PART}", "a folder, such as . or ~/logs or /scratch/{user}/logs")
]
Domain = Annotated[str, shaped(r"\w[\w.-]*", "a mail domain, such as example.org")]


class Resources(Model):
    """What is not set is left to Slurm."""

    cpus: PositiveInt | None = None
    gpus: NonNegativeInt = 1
    gpu_type: Word | None = None
    memory: Size | None = None
    time: Time | None = None
    qos: Word | None = None


class Jobs(Resources):
    """For submit_gpu_job."""

    mail_domain: Domain | None = None
    logs: LogFolder = "~/.gpu_submissions"
    """A relative one starts at the folder that the job was submitted from."""
    scratch_logs: UserFolder = "/scratch/{user}/slurm_out"
    login_shell: bool = False
    report: Many[Line] = ()
    """Shell commands whose output follows the opening lines of each job's log."""


class Sshd(Resources):
    """For gpu_sshd."""

    time: Time | None = "4:00:00"
    max_time: Time | None = None
    alias: Name | None = None
    """What users call their job in ssh. By default the site's name and `-job`."""
    listen: Literal["never", "port"] = "never"
    program: NodePath = "/usr/sbin/sshd"

    @model_validator(mode="after")
    def _time_is_allowed(self) -> Self:
        if self.time and self.max_time and minutes(self.time) > minutes(self.max_time):
            raise ValueError(f'"time" is {self.time}, which is above "max_time"')
        return self
