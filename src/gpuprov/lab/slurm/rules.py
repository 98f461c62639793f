"""The rules of lab.yaml that only a running Slurm can be given."""

from gpuprov.errors import GpuprovError, InputError
from gpuprov.lab.accounts import Accounts
from gpuprov.lab.running import RunningLab
from gpuprov.site.yamlfile import Document


def apply_rules(lab: RunningLab, accounts: Accounts, document: Document) -> None:
    slurm = lab.plan.slurm
    # The database knows of GPUs only once slurmctld has started.
    for name, limits in (slurm.accounting.qos if slurm.accounting else {}).items():
        for limit, value in limits.items():
            try:
                lab.slurm("sacctmgr", "-i", "modify", "qos", name, "set", f"{limit}={value}")
            except GpuprovError as error:
                place = document.place(("slurm", "accounting", "qos", name, limit))
                raise InputError(f"{place}: {error}") from None
    if reservation := slurm.require.reservation:
        users = ",".join(["root", *(user.name for user in accounts.users)])
        terms = "Nodes=ALL", "StartTime=now", "Duration=UNLIMITED", f"Users={users}"
        lab.slurm("scontrol", "create", f"ReservationName={reservation}", *terms)
