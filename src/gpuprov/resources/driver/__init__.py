"""A node's GPU driver, and all that comes with it. It is changed only out of service."""
