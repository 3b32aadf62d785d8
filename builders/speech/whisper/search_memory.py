"""Batch sizes for Whisper's CPU beam search, whose memory grows with decoder depth and width.

The sizes depend only on the model; machine-dependent sizes could make results differ.
"""

from dataclasses import dataclass
from typing import Any, Self

MAX_SEARCH_BYTES = 5.3e9  # 32 windows of turbo, or 4 of large-v3
MAX_WINDOW_COUNT = 32
MAX_PARALLEL_BATCHES = 8


def estimate_window_bytes(config: Any) -> int:
    """Return the bytes of one window's KV cache over all beams and layers, for model `config`."""
    return int(32_000 * config.d_model * config.decoder_layers)


@dataclass(frozen=True)
class CpuSearchSizes:
    """The memory per window and the batch sizes of a beam search on a CPU."""

    window_bytes: int
    window_count: int  # windows that are encoded together and then distributed across cores
    batch_size: int  # windows per batch on one core

    @classmethod
    def from_config(cls, config: Any) -> Self:
        """Return the sizes for the model `config` that fit in `MAX_SEARCH_BYTES`."""
        window_bytes = estimate_window_bytes(config)
        window_count = max(1, min(MAX_WINDOW_COUNT, int(MAX_SEARCH_BYTES // window_bytes)))
        return cls(window_bytes, window_count, max(1, window_count // MAX_PARALLEL_BATCHES))

    def estimate_bytes(self, thread_count: int) -> int:
        """Return the peak memory of the search with `thread_count` threads, in bytes."""
        return self.window_bytes * min(self.window_count, self.batch_size * thread_count)
