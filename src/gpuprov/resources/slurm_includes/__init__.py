"""Nodes' lines of slurm.conf and gres.conf, and the two files that a site may keep them in."""
