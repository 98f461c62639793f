"""Calling py-rattler's coroutines from code that is not asynchronous."""

import asyncio
import sys
import time
import traceback
from collections.abc import Coroutine
from typing import Any, TypeVar

Result = TypeVar("Result")


def completed(call: Coroutine[Any, Any, Result]) -> Result:
    """Also waits for the Rust thread that brought the result, which cannot be joined.

    If Python exits while that thread is still waking the event loop, the process crashes.
    """
    try:
        return asyncio.run(call)
    finally:
        while _a_thread_is_delivering():
            time.sleep(0.001)


def _a_thread_is_delivering() -> bool:
    return any(
        frame.f_code.co_name == "call_soon_threadsafe"
        for top in sys._current_frames().values()
        for frame, _ in traceback.walk_stack(top)
    )
