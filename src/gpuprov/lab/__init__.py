"""The rehearsal cluster: a site file turned into real sshd, Slurm and modules on this machine."""

from gpuprov.lab.cluster import Lab

__all__ = ["Lab"]
