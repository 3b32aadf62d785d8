"""Extracts many clips from a file in one decoding pass, and encodes them."""

import io
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import soundfile

from builders.audio.decode import decode_blocks
from builders.audio.span import Samples
from builders.errors import InputError


def to_sample_range(start_seconds: float, end_seconds: float, sample_rate: int) -> tuple[int, int]:
    """Return `start_seconds` and `end_seconds` as sample indices at `sample_rate`."""
    return round(start_seconds * sample_rate), round(end_seconds * sample_rate)


def extract_clips(
    source: Path, time_ranges: Iterable[tuple[float, float]], sample_rate: int
) -> Iterator[Samples]:
    """Yield the samples of `source` at `sample_rate` for each of `time_ranges`.

    The ranges are in seconds, are sorted by start, and may overlap. Raises `InputError` if a range
    ends more than 10 ms after the audio.
    """
    stream = decode_blocks(source, sample_rate)
    buffered_blocks: deque[tuple[int, Samples]] = deque()
    position = 0
    for start_seconds, end_seconds in time_ranges:
        start_sample, end_sample = to_sample_range(start_seconds, end_seconds, sample_rate)
        while True:
            while (
                buffered_blocks
                and buffered_blocks[0][0] + len(buffered_blocks[0][1]) <= start_sample
            ):
                buffered_blocks.popleft()
            if position >= end_sample or (block := next(stream, None)) is None:
                break
            buffered_blocks.append((position, block))
            position += len(block)
        if position < end_sample - sample_rate // 100:
            raise InputError(
                f"{source}: the audio ends before {end_seconds:.2f} s; the file may have changed"
            )
        chunks = [
            block[max(0, start_sample - block_start) : max(0, end_sample - block_start)]
            for block_start, block in buffered_blocks
        ]
        yield np.concatenate([np.zeros(0, np.float32), *chunks])


def encode_audio(clip: Samples, sample_rate: int, container_format: str = "FLAC") -> bytes:
    """Return `clip` as 16-bit audio at `sample_rate`, in `container_format`.

    A clip above full scale, which floating-point sources allow, is scaled down.
    """
    buffer = io.BytesIO()
    scaled_samples = clip * (
        32768 / max(1.0, float(clip.max(initial=0)), -float(clip.min(initial=0)))
    )
    pcm = (
        np.rint(scaled_samples, out=scaled_samples)
        .clip(-32768, 32767, out=scaled_samples)
        .astype(np.int16)
    )
    soundfile.write(buffer, pcm, sample_rate, format=container_format)
    return buffer.getvalue()
