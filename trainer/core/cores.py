"""Using every core of a CPU.

Our layers are too small for torch to share each of them among cores: a second core then gains only a third. So each
core takes a whole job, such as a few lines of a batch. Threads are enough for that, because torch, OpenCV and our
compiled code all release Python's lock while they work.
"""

import ctypes
import functools
import os
import platform
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import torch

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8  # from glibc's malloc.h


def core_count() -> int:
    """It follows `taskset`, OMP_NUM_THREADS and `torch.set_num_threads`."""
    return torch.get_num_threads()


def side_by_side[Job, Result](function: Callable[[Job], Result], jobs: Sequence[Job]) -> list[Result]:
    """Like `map`, with one core for each call. A lone job has all the cores.

    torch's modes, such as autocast and inference, belong to a thread, so `function` must set them itself.
    """
    if len(jobs) < 2 or core_count() == 1:
        return list(map(function, jobs))
    return list(_threads(core_count(), os.getpid()).map(function, jobs))


@functools.lru_cache(1)
def _threads(count: int, _process: int) -> ThreadPoolExecutor:
    """Threads keep the kernels that they have prepared, so they are reused. They do not survive a fork."""
    pool, together = ThreadPoolExecutor(count, "trainer"), threading.Barrier(count)

    def take_one_core(_: int) -> None:
        torch.get_num_threads()  # a thread's first call would otherwise undo the next one
        torch.set_num_threads(1)
        together.wait()

    list(pool.map(take_one_core, range(count)))
    torch.set_num_threads(count)  # the latest call also sets the default of threads that start later
    return pool


@functools.cache
def keep_memory_and_kernels() -> None:
    """Stop the libraries from throwing away what the next step of training needs again.

    glibc returns large tensors to the system, and a tenth of a step goes on getting them back. oneDNN compiles
    a kernel for each layer and shape, and by default keeps fewer than a run meets.
    """
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "16384")
    if platform.libc_ver()[0] == "glibc":
        for option, value in ((_M_TRIM_THRESHOLD, 1 << 30), (_M_MMAP_THRESHOLD, 1 << 25), (_M_ARENA_MAX, 1)):
            ctypes.CDLL(None).mallopt(option, value)
