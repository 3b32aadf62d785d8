"""A decoded recording in a temporary file, so that memory use is independent of its duration."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import numpy as np

from builders.audio.decode import BlockListener, decode_blocks
from builders.audio.loudness import Loudness, compute_frame_levels
from builders.audio.span import FRAME_SAMPLES, SAMPLE_RATE, Samples, Span
from builders.audio.timeline import DecodeDiagnostics
from builders.errors import InputError

SAMPLE_BYTES = 4
CHUNK_SAMPLES = 6000 * FRAME_SAMPLES


def read_samples(file: IO[bytes], span: Span) -> Samples:
    """Return the samples of `span` from `file`, which contains raw float32 audio."""
    file.seek(span.start * SAMPLE_BYTES)
    return np.frombuffer(file.read(span.length * SAMPLE_BYTES), np.float32)


@dataclass(frozen=True)
class Track:
    """A mono recording in `file`, with its `length` in samples and its `peak_amplitude`."""

    file: IO[bytes]
    length: int
    loudness: Loudness
    peak_amplitude: float
    diagnostics: DecodeDiagnostics

    def read(self, *spans: Span) -> Samples:
        """Return the samples of `spans`, concatenated."""
        return np.concatenate([read_samples(self.file, span) for span in spans])


@contextmanager
def open_track(
    path: Path, temporary_directory: Path | None = None, listeners: Sequence[BlockListener] = ()
) -> Iterator[Track]:
    """Decode `path` to a file in `temporary_directory`, and yield it as a `Track`.

    Each of `listeners` receives every block at the native sample rate. Raises `InputError` if
    less than 0.1 s is decoded.
    """
    with TemporaryFile(dir=temporary_directory) as file:
        peak_amplitude, diagnostics = 1e-9, DecodeDiagnostics()
        for block in decode_blocks(path, SAMPLE_RATE, diagnostics, listeners):
            peak_amplitude = max(peak_amplitude, float(np.abs(block).max(initial=0)))
            file.write(np.ascontiguousarray(block).data)
        length = file.tell() // SAMPLE_BYTES // FRAME_SAMPLES * FRAME_SAMPLES
        if length < SAMPLE_RATE // 10:
            raise InputError(f"{path}: contains no audio (less than 0.1 s decoded)")
        chunks = (
            Span(start, min(start + CHUNK_SAMPLES, length))
            for start in range(0, length, CHUNK_SAMPLES)
        )
        levels = np.concatenate(
            [compute_frame_levels(read_samples(file, chunk)) for chunk in chunks]
        )
        yield Track(file, length, Loudness(levels), peak_amplitude, diagnostics)
