"""Runs one batch per CPU core, which is faster than multithreading each matrix product."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import torch
from threadpoolctl import threadpool_limits

MAX_BATCH_SIZE = 8


@contextmanager
def open_thread_pool() -> Iterator[ThreadPoolExecutor]:
    """Yield a pool with one worker per torch thread, in which torch and BLAS use one thread."""
    thread_count = torch.get_num_threads()
    pool = ThreadPoolExecutor(thread_count, initializer=torch.set_num_threads, initargs=(1,))
    with threadpool_limits(1, "blas"):
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)
            torch.set_num_threads(thread_count)


def split_decreasing_batches[Item](
    items: Sequence[Item], max_batch_size: int
) -> Iterator[Sequence[Item]]:
    """Yield `items` in batches of decreasing size, each of at most `max_batch_size`.

    Decreasing sizes balance the load across cores. The sizes must not depend on the core count, or
    results could differ between machines.
    """
    start = 0
    while remaining_item_count := len(items) - start:
        batch_size = max(1, min(max_batch_size, remaining_item_count // 3))
        yield items[start : (start := start + batch_size)]


def split_range(length: int, slice_count: int) -> list[slice]:
    """Return `slice_count` slices of nearly equal size that partition `range(length)`."""
    return [
        slice(length * index // slice_count, length * (index + 1) // slice_count)
        for index in range(slice_count)
    ]


def split_equal_batches[Item](
    items: Sequence[Item], max_batch_size: int
) -> Iterator[Sequence[Item]]:
    """Split `items` into nearly equal batches, each of at most `max_batch_size` items.

    The batch count is the smallest sufficient even number, which balances two cores, capped at
    `len(items)`. Use this when the cost per batch is nearly independent of the batch size.
    """
    batch_count = min(len(items), 2 * math.ceil(len(items) / (2 * max_batch_size)))
    return (items[batch_slice] for batch_slice in split_range(len(items), batch_count))


def map_across_cores[Item, Result](
    process_batch: Callable[[Sequence[Item]], list[Result]],
    items: Sequence[Item],
    max_batch_size: int = MAX_BATCH_SIZE,
    split_batches: Callable[
        [Sequence[Item], int], Iterator[Sequence[Item]]
    ] = split_decreasing_batches,
) -> list[Result]:
    """Call `process_batch` on batches of `items` in parallel, and return the results in order.

    `split_batches` forms the batches, each of at most `max_batch_size` items.
    """
    with open_thread_pool() as pool:
        return [
            result
            for batch_results in pool.map(process_batch, split_batches(items, max_batch_size))
            for result in batch_results
        ]
