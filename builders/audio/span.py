"""Positions in a recording, as integer sample indices at the models' sample rate of 16 kHz."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import NDArray

SAMPLE_RATE = 16_000
FRAME_SAMPLES = SAMPLE_RATE // 100

Samples = NDArray[np.float32]


def to_samples(seconds: float) -> int:
    """Return `seconds` as a number of samples at `SAMPLE_RATE`."""
    return round(seconds * SAMPLE_RATE)


@dataclass(frozen=True, slots=True, order=True)
class Span:
    """The half-open interval of sample indices from `start` to `end`."""

    start: int
    end: int

    @property
    def length(self) -> int:
        """The length in samples."""
        return self.end - self.start

    @property
    def seconds(self) -> float:
        """The duration in seconds."""
        return self.length / SAMPLE_RATE

    @property
    def middle(self) -> int:
        """The sample index of the midpoint."""
        return (self.start + self.end) // 2

    @property
    def frames(self) -> slice:
        """The slice of 10 ms frame indices that corresponds to this span."""
        return slice(max(0, self.start) // FRAME_SAMPLES, max(0, self.end) // FRAME_SAMPLES)

    def overlap(self, other: Span) -> int:
        """Return the number of samples that this span shares with `other`."""
        return max(0, min(self.end, other.end) - max(self.start, other.start))

    def clamp(self, position: int) -> int:
        """Return `position` limited to the range from `start` to `end`, inclusive."""
        return min(max(position, self.start), self.end)


def merge_spans(spans: Iterable[Span]) -> list[Span]:
    """Return `spans` sorted, with overlapping and adjacent ones merged."""
    merged_spans: list[Span] = []
    for span in sorted(spans):
        if merged_spans and span.start <= merged_spans[-1].end:
            merged_spans[-1] = Span(merged_spans[-1].start, max(merged_spans[-1].end, span.end))
        else:
            merged_spans.append(span)
    return merged_spans


def compute_total_overlap(spans: Sequence[Span], target: Span) -> int:
    """Return the number of samples of `target` that the sorted, disjoint `spans` cover."""
    start = bisect_right(spans, target.start, key=lambda span: span.end)
    stop = bisect_left(spans, target.end, key=lambda span: span.start)
    return sum(span.overlap(target) for span in spans[start:stop])


def split_proportionally(span: Span, weights: Sequence[int]) -> list[Span]:
    """Split `span` into consecutive spans whose lengths are proportional to `weights`."""
    positions = [
        span.start + span.length * cumulative_weight // max(1, sum(weights))
        for cumulative_weight in accumulate([0, *weights])
    ]
    return [Span(start, end) for start, end in pairwise(positions)]
