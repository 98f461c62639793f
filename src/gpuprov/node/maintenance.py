"""How a node says that its driver is being changed, and keeps jobs off where no scheduler does."""

RECORD = "/var/lib/gpuprov/maintenance.json"
"""It is there from the moment that the node is taken out of service until it is proven."""
JOBS = "jobs"
"""Beside the claims on GPUs: the claim that every job on the node shares."""
