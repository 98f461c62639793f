"""Slurm's options, states and commands. Standard library only, since nodes run this too."""


class SlurmError(Exception):
    """A command failed, hung or is missing, or Slurm could not take an option."""

    def __init__(self, message: str, status: int = 1) -> None:
        super().__init__(message)
        self.status = status
