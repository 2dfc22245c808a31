"""Work on all cores."""

import os
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager


@contextmanager
def threads() -> Iterator[Executor]:
    """One thread a core: compiled code releases the GIL."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    executor = ThreadPoolExecutor(cores)
    try:
        yield executor
    finally:
        executor.shutdown(cancel_futures=True)
