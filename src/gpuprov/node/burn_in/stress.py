"""The work on a GPU. Each piece is timed by the GPU's own clock, and its result is checked."""

from __future__ import annotations

import hashlib
import struct
import time
from collections import Counter
from collections.abc import Callable
from ctypes import c_char, c_float, c_int, c_size_t, c_uint32, c_uint64, c_void_p
from random import Random
from statistics import median

from .gpus import Gpu
from .inputs import TIMED_INPUTS, Input, exact_inputs, timed_inputs
from .kernels import THREADS

_BLOCKS_PER_MULTIPROCESSOR = 8
_COPY_BYTES = 1 << 30  # Far more than any cache holds.
_LINK_BYTES = 1 << 28
_LINK_COPIES = 7
_FREE_MEMORY_SHARE = 0.95
_HOST_MEMORY_SHARE = 0.25  # An integrated GPU's memory is also that of every other program.
_PATTERNS = (0, 0xFFFFFFFF, 0xAAAAAAAA, 0x55555555)


class WrongResultError(Exception):
    pass


class Stress:
    def __init__(self, gpu: Gpu, seed: int) -> None:
        gpu.select()
        self.gpu, self._seed, self._random = gpu, seed, Random(seed)
        self._kernels = gpu.kernels()
        self._functions = {name: gpu.function(kernel) for name, kernel in self._kernels.items()}
        self._arithmetic = [name for name in self._kernels if name != "pattern"]
        self._blocks = gpu.attribute(gpu.multiprocessor_count) * _BLOCKS_PER_MULTIPROCESSOR
        self._threads = self._blocks * THREADS
        self._out, self._errors = gpu.allocate(4 * self._threads), gpu.allocate(4)
        self._size = min(_COPY_BYTES, gpu.free_bytes() // 16 * 4)
        self._source, self._target = gpu.allocate(self._size), gpu.allocate(self._size)
        self._start, self._end = (gpu.get("event", c_void_p, 0) for _ in range(2))
        self._results: dict[tuple[str, Input], bytes] = {}

    @property
    def digest(self) -> str:
        return hashlib.sha256(b"".join(self._results.values())).hexdigest()[:16]

    def sustain(self, seconds: float) -> dict[str, float]:
        """TFLOPS and GB/s: the medians of the second half, by when the GPU has warmed up."""
        inputs = {name: timed_inputs(self._kernels[name], self._seed) for name in self._arithmetic}
        rates: dict[str, list[float]] = {name: [] for name in (*inputs, "memory-copy")}
        end, passes = time.monotonic() + seconds, 0
        while passes < 2 * TIMED_INPUTS or time.monotonic() < end:
            for name, cases in inputs.items():
                rates[name].append(self._compute(name, cases[passes % TIMED_INPUTS]))
            rates["memory-copy"].append(self._copy())
            passes += 1
        return {name: median(values[passes // 2 :]) for name, values in rates.items()}

    def check_arithmetic(self) -> None:
        for name in self._arithmetic:
            for case in exact_inputs(self._kernels[name], self._seed):
                self._compute(name, case)

    def check_memory(self) -> float:
        """Returns how many GiB it covered."""
        is_hosts = self.gpu.attribute(self.gpu.is_integrated)
        share = _HOST_MEMORY_SHARE if is_hosts else _FREE_MEMORY_SHARE
        size = int(self.gpu.free_bytes() * share) // 4 * 4
        base = self.gpu.allocate(size)
        for seed in (*_PATTERNS, self._random.getrandbits(32)):
            self._pattern(base, size, seed)
            self._check(base, size, seed, "a pattern in its memory")
        return size / 2**30

    def host_copies(self) -> dict[str, float]:
        size = min(_LINK_BYTES, self._size)
        host, length = self.gpu.get("pin", c_void_p, c_size_t(size)), c_size_t(size)
        copies = {"to-host": (host, self._source, length), "to-gpu": (self._target, host, length)}
        times: dict[str, list[float]] = {name: [] for name in copies}
        for _ in range(_LINK_COPIES):
            seed = self._fill(size)
            for name, arguments in copies.items():
                times[name].append(self._timed(self.gpu.call, name, *arguments))
            self._check(self._target, size, seed, "a copy to the host and back")
        return {name: size / median(values) / 1e9 for name, values in times.items()}

    def peer_copy(self, peer: Stress) -> float:
        """Where the GPUs cannot reach each other, the driver copies through the host."""
        gpu, size, times = self.gpu, min(_LINK_BYTES, self._size, peer._size), []
        gpu.select()
        if gpu.get("reaches", c_int, gpu.device, peer.gpu.device).value:
            gpu.call("open-peer", peer.gpu.handle, 0)
        ends = peer._target, peer.gpu.handle, self._source, gpu.handle
        for _ in range(_LINK_COPIES):
            gpu.select()
            seed = self._fill(size)
            times.append(self._timed(gpu.call, "to-peer", *ends, c_size_t(size)))
            peer.gpu.select()
            peer._check(peer._target, size, seed, "a copy to the next GPU")
        return size / median(times) / 1e9

    def _compute(self, name: str, case: Input) -> float:
        halves = c_uint32.from_buffer_copy(struct.pack("ee", *case.halves))
        values = self._out, c_uint32(case.rounds), c_float(case.factor), halves
        seconds = self._timed(self.gpu.launch, self._functions[name], self._blocks, *values)
        results = self._read(self._out, 4 * self._threads)
        if results != results[:4] * self._threads:
            agreeing = max(Counter(memoryview(results).cast("I")).values())
            odd = self._threads - agreeing
            raise WrongResultError(f"{name}: {odd} of {self._threads} threads differ from the rest")
        known = results[:4] if case.answer is None else struct.pack("f", case.answer)
        if results[:4] != (wanted := self._results.setdefault((name, case), known)):
            actual, right = struct.unpack("ff", results[:4] + wanted)
            source = "it gave before" if case.answer is None else "is right"
            raise WrongResultError(f"{name} gave {actual!r} where {right!r} {source}")
        return self._threads * case.rounds * self._kernels[name].flops / seconds / 1e12

    def _copy(self) -> float:
        """Counts the bytes read and the bytes written."""
        seed, size = self._fill(self._size), self._size
        seconds = self._timed(self.gpu.call, "copy", self._target, self._source, c_size_t(size))
        self._check(self._target, size, seed, "a copy within its memory")
        return 2 * size / seconds / 1e9

    def _fill(self, size: int) -> int:
        """A new pattern each time, so that a copy that did nothing cannot pass."""
        self._pattern(self._source, size, seed := self._random.getrandbits(32))
        return seed

    def _pattern(self, base: c_uint64, size: int, seed: int, errors: int = 0) -> None:
        values = base, c_uint64(size // 4), c_uint32(seed), c_uint64(errors)
        self.gpu.launch(self._functions["pattern"], self._blocks, *values)

    def _check(self, base: c_uint64, size: int, seed: int, what: str) -> None:
        self.gpu.call("fill", self._errors, 0, c_size_t(1))
        self._pattern(base, size, seed, self._errors.value)
        if wrong := struct.unpack("I", self._read(self._errors, 4))[0]:
            raise WrongResultError(f"{what} has {wrong} wrong of {size // 4} words")

    def _read(self, address: c_uint64, size: int) -> bytes:
        return bytes(self.gpu.get("to-host", c_char * size, address, c_size_t(size)).raw)

    def _timed(self, work: Callable[..., None], *arguments: object) -> float:
        self.gpu.call("record", self._start, None)
        work(*arguments)
        self.gpu.call("record", self._end, None)
        self.gpu.call("await", self._end)
        return float(self.gpu.get("elapsed", c_float, self._start, self._end).value) / 1e3
