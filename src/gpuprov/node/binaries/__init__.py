"""What binaries hold and need, read from their headers with no toolkit."""

from .gaps import missing_code
from .inspection import Inspection
from .scan import inspect_path

__all__ = ["Inspection", "inspect_path", "missing_code"]
