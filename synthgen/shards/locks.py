"""Keeping two processes off the same shards, in a way that a killed process cannot block."""

import math
import re
import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from synthgen.core.errors import UserError
from synthgen.shards.store import Store

PREFIX = ".claim-"
HEARTBEAT = 2.0  # seconds


def lock_shards(store: Store, rank: int, world_size: int) -> AbstractContextManager[None]:
    """Hold the shards of one rank. Ranks whose shards cannot coincide do not exclude each other."""
    name = f"{PREFIX}{rank}-of-{world_size}"
    return _lock(store, store.local, name) if store.local else _lease(store, name)


def _rivals(store: Store, name: str) -> list[str]:
    def numbers(lock_name: str) -> list[int]:
        return [int(number) for number in re.findall(r"\d+", lock_name)[:2]]

    rank, size = numbers(name)
    others = {other: numbers(other) for other in store.sizes() if re.fullmatch(rf"{PREFIX}\d+-of-\d+", other)}
    return [other for other, (r, s) in others.items() if (r - rank) % math.gcd(s, size) == 0]


def _busy(store: Store) -> UserError:
    return UserError(f"Another process is writing these shards of {store}. Wait for it, or stop it first.")


@contextmanager
def _lock(store: Store, folder: Path, name: str) -> Iterator[None]:
    """The system drops a file lock when its process dies."""
    from filelock import FileLock, Timeout

    folder.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(folder / name, timeout=0.5):
            try:
                for rival in set(_rivals(store, name)) - {name}:
                    with FileLock(folder / rival, timeout=0.5):
                        (folder / rival).unlink(missing_ok=True)
                yield
            finally:
                with suppress(OSError):
                    (folder / name).unlink()
    except Timeout:
        raise _busy(store) from None


@contextmanager
def _lease(store: Store, name: str) -> Iterator[None]:
    """Object stores have no locks. A living holder keeps changing its lock file, so no clocks need agree."""

    def read(lock_name: str) -> bytes | None:
        with suppress(FileNotFoundError):
            return store.read(lock_name)
        return None

    if before := {rival: read(rival) for rival in _rivals(store, name)}:
        time.sleep(3 * HEARTBEAT)
        if any(read(rival) not in (beat, None) for rival, beat in before.items()):
            raise _busy(store)
        for rival in before:
            with suppress(FileNotFoundError):
                store.remove(rival)
    finished = threading.Event()

    def keep_beating() -> None:
        while not finished.wait(HEARTBEAT):
            with suppress(OSError):
                store.write(name, secrets.token_bytes(8))

    store.write(name, secrets.token_bytes(8))
    heart = threading.Thread(target=keep_beating, daemon=True)
    heart.start()
    try:
        yield
    finally:
        finished.set()
        heart.join()
        with suppress(OSError):
            store.remove(name)
