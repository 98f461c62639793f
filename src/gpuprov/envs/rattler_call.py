"""Calling py-rattler's coroutines from code that is not asynchronous."""

import asyncio
import time
from collections.abc import Coroutine
from typing import Any, TypeVar

Result = TypeVar("Result")


class _Loop(asyncio.SelectorEventLoop):
    """A Rust thread delivers each result. If Python exits during that call, the process crashes."""

    _deliveries = 0  # Not a lock, which gevent would replace with one that needs its hub.

    def call_soon_threadsafe(self, *args: Any, **options: Any) -> Any:  # type: ignore[override]
        self._deliveries += 1
        try:
            return super().call_soon_threadsafe(*args, **options)
        finally:
            self._deliveries -= 1

    def close(self) -> None:
        while self._deliveries:
            time.sleep(0.001)
        super().close()


def run_rattler(call: Coroutine[Any, Any, Result]) -> Result:
    with asyncio.Runner(loop_factory=_Loop) as runner:
        return runner.run(call)
