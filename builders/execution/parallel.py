"""Runs model-free functions in parallel on all CPU cores."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import Any

from joblib import cpu_count
from joblib.externals.loky import ProcessPoolExecutor

MIN_PROCESS_POOL_RECORDINGS = 100


def _start_parent_watchdog() -> None:
    """Start a thread that exits this process when its parent exits."""
    parent_pid = os.getppid()

    def poll_parent() -> None:
        while os.getppid() == parent_pid:
            time.sleep(1)
        os._exit(1)

    threading.Thread(target=poll_parent, daemon=True).start()


def create_process_pool(process_count: int) -> Any:
    """Return a pool of `process_count` processes.

    Unlike the standard library's pool, it needs no `__main__` guard in the user's script.
    """
    return ProcessPoolExecutor(
        process_count, initializer=_start_parent_watchdog, env={"OPENBLAS_NUM_THREADS": "1"}
    )


def map_parallel[Result](
    function: Callable[..., Result],
    argument_tuples: Sequence[tuple[object, ...]],
    recording_count: int,
) -> Iterator[Result]:
    """Yield `function(*arguments)` for `argument_tuples` in order, with bounded prefetching.

    Threads are used instead of processes if `recording_count` is below
    `MIN_PROCESS_POOL_RECORDINGS`.
    """
    core_count = cpu_count()
    pool: Executor = (
        create_process_pool(core_count)
        if recording_count >= MIN_PROCESS_POOL_RECORDINGS
        else ThreadPoolExecutor(core_count)
    )
    yield from map_ordered(pool, function, argument_tuples, max_pending=core_count + 1)


def map_ordered[Result](
    pool: Executor,
    function: Callable[..., Result],
    argument_tuples: Iterable[tuple[object, ...]],
    max_pending: int,
) -> Iterator[Result]:
    """Yield `function(*arguments)` for `argument_tuples` in order, then shut down `pool`.

    At most `max_pending` calls are submitted ahead of the consumer.
    """
    futures: deque[Future[Result]] = deque()
    try:
        for arguments in argument_tuples:
            futures.append(pool.submit(function, *arguments))
            if len(futures) > max_pending:
                yield futures.popleft().result()
        while futures:
            yield futures.popleft().result()
    finally:
        for future in futures:
            future.cancel()
        pool.shutdown()
