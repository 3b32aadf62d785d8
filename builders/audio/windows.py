"""Divides a recording into recogniser input windows, split at pauses and without long silences."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from builders.audio.loudness import Loudness, find_mask_spans
from builders.audio.span import FRAME_SAMPLES, Span, to_samples

SPLIT_SEARCH_SAMPLES = to_samples(7)  # searched for a pause at the end of a window
SILENCE_PADDING_SAMPLES = to_samples(0.24)  # kept on each side of a removed silence
MIN_SOUND_SAMPLES = to_samples(0.05)


@dataclass(frozen=True, slots=True)
class Window:
    """Spans of a recording that are concatenated into one recogniser input."""

    pieces: tuple[Span, ...]

    @property
    def span(self) -> Span:
        """The span from the start of the first piece to the end of the last."""
        return Span(self.pieces[0].start, self.pieces[-1].end)

    def locate(self, window_span: Span) -> Span:
        """Map `window_span`, a span of the concatenated audio, to a span of the recording."""
        cumulative_lengths = list(accumulate(piece.length for piece in self.pieces))

        def to_recording_position(position: int, index: int) -> int:
            index = min(index, len(cumulative_lengths) - 1)
            return self.pieces[index].clamp(
                self.pieces[index].end - cumulative_lengths[index] + position
            )

        start = to_recording_position(
            window_span.start, bisect_right(cumulative_lengths, window_span.start)
        )
        return Span(
            start,
            max(
                start,
                to_recording_position(
                    window_span.end, bisect_left(cumulative_lengths, window_span.end)
                ),
            ),
        )


def _find_non_silent_spans(loudness: Loudness) -> list[Span]:
    pieces: list[Span] = []
    for non_silent_span in find_mask_spans(~loudness.silence_mask):
        if non_silent_span.length < MIN_SOUND_SAMPLES:
            continue
        start = loudness.full_span.clamp(non_silent_span.start - SILENCE_PADDING_SAMPLES)
        if pieces and start <= pieces[-1].end + 8 * FRAME_SAMPLES:
            start = pieces.pop().start
        pieces.append(
            Span(start, loudness.full_span.clamp(non_silent_span.end + SILENCE_PADDING_SAMPLES))
        )
    return pieces


def plan_windows(loudness: Loudness, max_seconds: float) -> list[Window]:
    """Return windows of at most `max_seconds` that cover the non-silent audio in `loudness`."""
    max_samples = to_samples(max_seconds)
    min_samples = max(max_samples // 2, max_samples - SPLIT_SEARCH_SAMPLES)
    pieces = _find_non_silent_spans(loudness)
    remaining_samples = sum(piece.length for piece in pieces)
    pieces.reverse()
    windows = []
    while pieces:
        # The last two windows divide the remaining audio, because a short window has too little
        # context.
        min_length, max_length = (
            (remaining_samples // 3, remaining_samples * 2 // 3)
            if max_samples < remaining_samples < 1.5 * max_samples
            else (min_samples, max_samples)
        )
        window_pieces: list[Span] = []
        remaining_capacity = max_length
        while pieces and pieces[-1].length <= remaining_capacity:
            window_pieces.append(pieces.pop())
            remaining_capacity -= window_pieces[-1].length
        if pieces:
            _finalize_window(window_pieces, pieces, loudness, min_length, max_length)
        remaining_samples -= sum(piece.length for piece in window_pieces)
        windows.append(Window(tuple(window_pieces)))
    return windows


def _finalize_window(
    window_pieces: list[Span],
    remaining_pieces: list[Span],
    loudness: Loudness,
    min_length: int,
    max_length: int,
) -> None:
    """End the window at its longest silence after `min_length`, or else inside the next piece."""
    cumulative_lengths = np.cumsum([0, *(piece.length for piece in window_pieces)]).tolist()
    next_pieces = [*window_pieces[1:], remaining_pieces[-1]]
    candidate_indices = [
        index for index in range(len(window_pieces)) if cumulative_lengths[index + 1] >= min_length
    ]
    if candidate_indices:
        last_index = max(
            candidate_indices,
            key=lambda index: (
                min(next_pieces[index].start - window_pieces[index].end, to_samples(0.5)),
                index,
            ),
        )
        remaining_pieces += reversed(window_pieces[last_index + 1 :])
        del window_pieces[last_index + 1 :]
        return
    piece = remaining_pieces.pop()
    position = loudness.find_split_position(
        Span(
            piece.start + min_length - cumulative_lengths[-1],
            piece.start + max_length - cumulative_lengths[-1],
        )
    )
    position = max(position, piece.start + FRAME_SAMPLES)
    window_pieces.append(Span(piece.start, position))
    remaining_pieces.append(Span(position, piece.end))
