"""Seeded inputs for the arithmetic kernels, with the exact answer where a CPU can know it."""

from __future__ import annotations

import struct
from ctypes import c_float
from dataclasses import dataclass
from random import Random

from .kernels import CHAINS, FP32_STEPS, TENSOR_ACCUMULATORS, Kernel

TIMED_INPUTS = 8
_EXACT_INPUTS = 32
_FP32_ROUNDS, _TENSOR_ROUNDS = 8192, 16384  # About 10 ms on any GPU, as the grid grows with it.
_ONE, _SIGN, _MANTISSA = 0x3F800000, 1 << 31, 23


@dataclass(frozen=True)
class Input:
    rounds: int
    factor: float = 1.0
    halves: tuple[float, float] = (1.0, 1.0)
    answer: float | None = None


def exact_inputs(kernel: Kernel, seed: int) -> list[Input]:
    """Short runs, each with its answer."""
    random = Random(seed)
    if kernel.depth:
        # Tensor cores do not round as IEEE 754 says, so these are small enough to need no rounding.
        pairs = [(random.randint(-31, 31), random.randint(-31, 31)) for _ in range(_EXACT_INPUTS)]
        return [Input(16, halves=pair, answer=_tensor_sum(kernel, 16, pair)) for pair in pairs]
    factors = [_float(_ONE | random.getrandbits(_MANTISSA)) for _ in range(_EXACT_INPUTS)]
    return [Input(2, factor, answer=_fp32_sum(2, factor)) for factor in factors]


def timed_inputs(kernel: Kernel, seed: int) -> list[Input]:
    """Long runs. Only the first, of ones, has an answer: the rest must agree between GPUs."""
    random, others = Random(seed), range(TIMED_INPUTS - 1)
    if kernel.depth:
        ones = Input(_TENSOR_ROUNDS, answer=_tensor_sum(kernel, _TENSOR_ROUNDS, (1, 1)))
        pairs = [(_half(random), _half(random)) for _ in others]
        return [ones, *(Input(_TENSOR_ROUNDS, halves=pair) for pair in pairs)]
    total = sum(chain + _FP32_ROUNDS * FP32_STEPS * (chain + 1) for chain in range(CHAINS))
    # Further from 1, the chains would overflow, or shrink an early error until it is lost.
    bits = [_ONE + random.randint(-512, 512) | random.choice((0, _SIGN)) for _ in others]
    return [Input(_FP32_ROUNDS, answer=total), *(Input(_FP32_ROUNDS, _float(b)) for b in bits)]


def _fp32_sum(rounds: int, factor: float) -> float:
    """For a factor from 1 to 2 and two rounds, a double holds each step exactly, as an FMA does."""
    total = 0.0
    for chain in range(CHAINS):
        value = float(chain)
        for _ in range(rounds * FP32_STEPS):
            value = c_float(value * factor + (chain + 1)).value
        total = c_float(total + value).value
    return total


def _tensor_sum(kernel: Kernel, rounds: int, halves: tuple[int, int]) -> int:
    gain = rounds * kernel.depth // 2 * (halves[0] ** 2 + halves[1] ** 2)
    return sum(start + gain for start in range(TENSOR_ACCUMULATORS))


def _float(bits: int) -> float:
    return float(struct.unpack("f", struct.pack("I", bits))[0])


def _half(random: Random) -> float:
    """Any sign and mantissa, from 1/8 to 8."""
    bits = random.getrandbits(1) << 15 | random.randint(12, 17) << 10 | random.getrandbits(10)
    return float(struct.unpack("e", struct.pack("H", bits))[0])
