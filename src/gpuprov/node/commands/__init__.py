"""The users' commands. They lie in ROOT/libexec, and run on the Python under ROOT/tools."""


class CommandError(Exception):
    """A failure that the user can read, with no traceback."""

    def __init__(self, message: str, status: int = 1) -> None:
        super().__init__(message)
        self.status = status


class RefusalError(CommandError):
    """The request is wrong, or cannot be met."""

    def __init__(self, message: str) -> None:
        super().__init__(message, 2)
