"""Running a renderer's shards on this machine's cores."""

import itertools
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool

import cv2

from synthgen.core.errors import UserError
from synthgen.core.files import usable_cores
from synthgen.jobs.shard_renderer import ShardRenderer
from synthgen.shards.manifest import Shard
from synthgen.shards.records import CompletionRecord

_renderer: ShardRenderer


def run_locally(
    renderer: ShardRenderer, shards: Sequence[Shard], workers: int | None
) -> Iterator[CompletionRecord]:
    workers = min(workers or usable_cores(), len(shards))
    threads = cv2.getNumThreads()
    cv2.setNumThreads(0)  # a line is too small to share among threads, and they do not survive a fork
    try:
        yield from _run_in_children(renderer, shards, workers) if workers > 1 else map(renderer.write, shards)
    finally:
        cv2.setNumThreads(threads)


def as_finished[Result](
    executor: Executor,
    function: Callable[[Shard], Result],
    shards: Sequence[Shard],
    window: Callable[[], int],
) -> Iterator[Result]:
    """Results in any order, with at most `window()` shards submitted at a time."""
    waiting, running = iter(shards), set[Future[Result]]()
    while True:
        room = max(window() - len(running), 0)
        running |= {executor.submit(function, shard) for shard in itertools.islice(waiting, room)}
        if not running:
            return
        finished, running = wait(running, return_when=FIRST_COMPLETED)
        yield from (future.result() for future in finished)


def _run_in_children(
    renderer: ShardRenderer, shards: Sequence[Shard], workers: int
) -> Iterator[CompletionRecord]:
    # Forked children start with everything loaded. Connections to remote stores do not survive a fork.
    method = "fork" if sys.platform == "linux" and renderer.store.local else "spawn"
    for index in range(8):
        renderer.sampler(shards[0].split).sample(index)
    executor = ProcessPoolExecutor(workers, multiprocessing.get_context(method), _start, (renderer,))
    try:
        yield from as_finished(executor, _write, shards, lambda: 2 * workers)
    except BrokenProcessPool:
        raise UserError(
            "A worker process died, perhaps for lack of memory. Run the same command to continue."
        ) from None
    finally:
        executor.shutdown(cancel_futures=True)


def _start(renderer: ShardRenderer) -> None:
    global _renderer
    _renderer = renderer
    cv2.setNumThreads(0)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _write(shard: Shard) -> CompletionRecord:
    return _renderer.write(shard)
