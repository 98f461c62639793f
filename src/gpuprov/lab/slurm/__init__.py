"""The lab's Slurm: its release, its configuration and its accounting."""
