from gpuprov.facts.slurm import Slurm

__all__ = ["Slurm"]
