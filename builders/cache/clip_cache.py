"""Cuts and encodes clips during processing, so that each recording is decoded only once.

The clips are cached in the work directory until their shards are written. The shard writer cuts any
missing clip from the source audio.
"""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import msgspec
import numpy as np

from builders.audio.clips import encode_audio, to_sample_range
from builders.audio.decode import DECODING_VERSION, BlockListener, Resampler
from builders.audio.span import SAMPLE_RATE, Samples, Span
from builders.audio.track import read_samples
from builders.cache.storage import compute_fingerprint, replace_atomically
from builders.cache.work_directory import WorkDirectory

CLIPS_DIRECTORY = "clips"
TimeRange = tuple[float, float]  # start and end in seconds
_PackIndex = list[tuple[TimeRange, int, int]]  # time range, byte count and CRC-32 of each clip


@dataclass(frozen=True)
class ClipPack:
    """One recording's clip file: concatenated FLAC streams, an index, and the index's size."""

    path: Path

    @classmethod
    def from_digest(
        cls, work_directory: WorkDirectory, audio_digest: str, sample_rate: int | None
    ) -> ClipPack:
        """Return the pack of `audio_digest` at `sample_rate` Hz (None for the source rate)."""
        return cls(
            work_directory.path
            / CLIPS_DIRECTORY
            / compute_fingerprint(audio_digest, DECODING_VERSION, sample_rate)[:32]
        )

    def write_clips(self, clips: Iterable[tuple[TimeRange, bytes]]) -> None:
        """Atomically replace the pack with `clips`, which are (time range, FLAC bytes) pairs."""
        with (
            replace_atomically(self.path, durable=False) as temporary_path,
            temporary_path.open("wb") as file,
        ):
            index = msgspec.msgpack.encode(
                [(time_range, file.write(flac), zlib.crc32(flac)) for time_range, flac in clips]
            )
            file.write(index + len(index).to_bytes(8))

    def read_clips(self, time_ranges: Sequence[TimeRange]) -> Iterator[bytes]:
        """Yield the FLAC bytes for `time_ranges`, up to the first missing or corrupt clip."""
        with (
            suppress(OSError, KeyError, OverflowError, ValueError, msgspec.DecodeError),
            self.path.open("rb") as file,
        ):
            file.seek(-8, 2)
            file.seek(-8 - (index_size := int.from_bytes(file.read())), 2)
            locations, offset = {}, 0
            for time_range, byte_count, checksum in msgspec.msgpack.decode(
                file.read(index_size), type=_PackIndex
            ):
                locations[time_range], offset = (offset, byte_count, checksum), offset + byte_count
            for offset, byte_count, checksum in map(locations.__getitem__, time_ranges):
                file.seek(offset)
                if zlib.crc32(flac := file.read(byte_count)) != checksum:
                    return
                yield flac

    def remove(self) -> None:
        """Delete the pack file if it exists."""
        self.path.unlink(missing_ok=True)


class ClipCutter:
    """Buffers audio in `file` at `sample_rate` Hz for `pack`; does nothing if `file` is None."""

    def __init__(self, pack: ClipPack, file: IO[bytes] | None, sample_rate: int) -> None:
        self.pack, self.file, self.sample_rate, self.resampler = (
            pack,
            file,
            sample_rate,
            Resampler(sample_rate),
        )
        self.listeners: list[BlockListener] = [self._write_block] if file else []

    def _write_block(self, block_sample_rate: int | None, block: Samples) -> None:
        assert self.file
        for resampled_block in self.resampler(block_sample_rate, block):
            self.file.write(np.ascontiguousarray(resampled_block).data)

    def cut_clips(self, spans: Iterable[Span]) -> None:
        """Encode the audio of `spans` (sample indices at 16 kHz) and write it to the pack."""
        if file := self.file:
            self._write_block(None, np.zeros(0, np.float32))
            time_ranges = sorted(
                {(span.start / SAMPLE_RATE, span.end / SAMPLE_RATE) for span in spans}
            )
            clip_waveforms = (
                read_samples(file, Span(*to_sample_range(*time_range, self.sample_rate)))
                for time_range in time_ranges
            )
            self.pack.write_clips(
                zip(
                    time_ranges,
                    (encode_audio(clip, self.sample_rate) for clip in clip_waveforms),
                    strict=True,
                )
            )
