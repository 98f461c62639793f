"""The build agent, which is copied to the cluster and run by the Python under ROOT/tools."""


class AgentError(Exception):
    """A failure that the admin can read, with no traceback."""
