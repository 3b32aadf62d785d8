"""Batch construction, and batch sizes that fit a device's memory."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from builders.audio.loudness import MIN_PEAK_AMPLITUDE, TARGET_PEAK_AMPLITUDE
from builders.audio.span import Samples

if TYPE_CHECKING:
    from torch import Tensor


def create_normalized_batch(signals: Sequence[Samples], sample_count: int, device: str) -> Tensor:
    """Return `signals` as one tensor on `device`, zero-padded to `sample_count` samples.

    Each row is scaled to the same peak as by `normalize_level`, but on the device.
    """
    import torch

    batch = torch.empty(len(signals), sample_count, pin_memory=device.startswith("cuda"))
    for row, signal in zip(batch.numpy(), signals, strict=True):
        row[: len(signal)], row[len(signal) :] = signal, 0
    batch = batch.to(device, non_blocking=True)
    return batch.mul_(
        TARGET_PEAK_AMPLITUDE / batch.abs().amax(1, keepdim=True).clamp_min(MIN_PEAK_AMPLITUDE)
    )


def map_sorted[Item, Result](
    key: Callable[[Item], float],
    process_items: Callable[[list[Item]], Iterable[Result]],
    items: Sequence[Item],
) -> list[Result]:
    """Call `process_items` on `items` sorted by `key`; return the results in the input order."""
    sorted_indices = sorted(range(len(items)), key=lambda index: key(items[index]))
    results = dict(
        zip(sorted_indices, process_items([items[index] for index in sorted_indices]), strict=True)
    )
    return [results[index] for index in range(len(items))]


class Batcher:
    """Runs a model in batches, and permanently halves `batch_size` on an out-of-memory error.

    One process owns a GPU and runs one batch at a time, so a batch may use half of the free memory.
    """

    def __init__(self, batch_size: int) -> None:
        self.batch_size = batch_size

    @classmethod
    def from_device(cls, device: str, cpu_batch_size: int, bytes_per_item: float) -> Batcher:
        """Return a batcher for `device`, with `cpu_batch_size` items per batch on a CPU.

        On a GPU, a batch has 1 to 128 items: as many of `bytes_per_item` bytes as fit in half of
        the free memory.
        """
        if device == "cpu":
            return cls(cpu_batch_size)
        import torch

        free_bytes, _ = torch.cuda.mem_get_info(device)
        return cls(min(128, max(1, int(free_bytes / 2 / bytes_per_item))))

    def map_batches[Item, Result](
        self, process_batch: Callable[[Sequence[Item]], list[Result]], items: Sequence[Item]
    ) -> Iterator[Result]:
        """Call `process_batch` on consecutive batches of `items`, and yield one result per item."""
        start = 0
        while start < len(items):
            batch = items[start : start + self.batch_size]
            try:
                results = process_batch(batch)
            except RuntimeError as error:  # CUDA libraries have only this message text in common
                if "out of memory" not in str(error) or len(batch) == 1:
                    raise
                self.batch_size = len(batch) // 2
                continue
            start += len(batch)
            yield from results
