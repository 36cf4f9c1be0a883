"""Stateless random numbers: each is a hash of a key and a counter, so any sample can be made alone."""

import hashlib
from collections.abc import Callable
from typing import cast

import numba
import numpy as np
from numpy.typing import NDArray

from synthgen.core.files import cache_folder

Floats = NDArray[np.float32]
Ints = NDArray[np.int32]
Pixels = NDArray[np.uint8]


def compiled[Function: Callable[..., object]](function: Function) -> Function:
    """Compile with numba, keeping the machine code on disk and the signature for type checkers.

    Only shortcuts that keep the rounding are allowed. With the others, freshly compiled code and code from
    the cache draw slightly different pictures.
    """
    shortcuts = {"nnan", "ninf", "nsz"}
    decorate = numba.njit(cache=True, fastmath=shortcuts, error_model="numpy", nogil=True)
    try:
        return cast(Function, decorate(function))
    except RuntimeError:  # numba can write neither beside the source nor in the home folder
        numba.config.CACHE_DIR = str(cache_folder("compiled"))  # type: ignore[attr-defined]
        return cast(Function, decorate(function))


def key_of(*parts: object) -> int:
    """A key from names and numbers."""
    return int.from_bytes(hashlib.blake2b(repr(parts).encode(), digest_size=8).digest()) >> 1


@compiled
def subkey(key: int, counter: int) -> int:
    """63 random bits (the SplitMix64 finaliser), which can serve as a key in turn."""
    z = np.uint64(key) + (np.uint64(counter) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return int(np.int64((z ^ (z >> np.uint64(31))) >> np.uint64(1)))


@compiled
def uniform(key: int, counter: int) -> float:
    return (subkey(key, counter) >> 10) / 2.0**53


@compiled
def normal(key: int, counter: int) -> float:
    """Bell-shaped with unit variance, and never beyond ±3, so that no draw can wreck a letter."""
    bits = subkey(key, counter)
    return ((bits & 0x1FFFFF) + (bits >> 21 & 0x1FFFFF) + (bits >> 42)) / 2.0**20 - 3.0


@compiled
def wave(key: int, position: float) -> float:
    """Smooth noise with one random knot per unit of `position`."""
    knot = int(np.floor(position))
    t = position - knot
    t = t * t * (3 - 2 * t)
    return normal(key, knot) * (1 - t) + normal(key, knot + 1) * t


@compiled
def permute(key: int, index: int, count: int) -> int:
    """Where a keyed shuffle of range(count) sends `index`: a Feistel network, walked until in range."""
    half = 1
    while 1 << 2 * half < count:
        half += 1
    mask = (1 << half) - 1
    while True:
        left, right = index >> half, index & mask
        for step in range(4):
            left, right = right, left ^ (subkey(key, right * 4 + step) & mask)
        index = left << half | right
        if index < count:
            return index
