"""Decodes any audio file sequentially, in blocks. MP3 headers make seeking inaccurate."""

import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
import numpy as np
import soxr

from builders.audio.channels import Downmixer, select_speech_channels
from builders.audio.span import SAMPLE_RATE, Samples
from builders.audio.timeline import AudioStreamDecoder, DecodeDiagnostics
from builders.errors import InputError

# Increment this when any file decodes to different samples, to invalidate all cached recognition.
DECODING_VERSION = 1
AUDIO_SUFFIXES = frozenset(
    ".3gp .aac .ac3 .aif .aifc .aiff .amr .ape .asf .au .avi .caf .eac3 .flac .flv .m2ts .m4a .m4b "
    ".m4v .mka .mkv .mov .mp2 .mp3 .mp4 .mpeg .mpg .mts .oga .ogg .ogv .opus .sph .spx .ts .w64 "
    ".wav .webm .wma .wmv .wv".split()
)
MAX_DURATION_HOURS = 48
BLOCK_SAMPLES = 1 << 17
# Container formats only: a playlist with an audio suffix could reference other files or URLs.
ALLOWED_FORMATS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,eac3,flac,flv,matroska,mov,mp3,mpeg,mpegts,nistsphere,"
    "ogg,w64,wav,wv"
)

# Receives the native sample rate and the samples of each mono block.
BlockListener = Callable[[int, Samples], None]


@contextmanager
def open_timeline(
    source: Path | bytes, diagnostics: DecodeDiagnostics | None = None
) -> Iterator[AudioStreamDecoder]:
    """Open `source`, a path or encoded audio, as a `AudioStreamDecoder` that updates `diagnostics`.

    Raises `InputError` if `source` has no audio stream or cannot be decoded.
    """
    source_name = source if isinstance(source, Path) else "a clip"
    try:
        with (
            source.open("rb") if isinstance(source, Path) else io.BytesIO(source) as file,
            av.open(file, "r", options={"format_whitelist": ALLOWED_FORMATS}) as container,
        ):
            timeline = AudioStreamDecoder(container, file, diagnostics or DecodeDiagnostics())
            if not timeline.stream or not timeline.stream.codec_context:
                raise InputError(f"{source_name}: contains no audio stream")
            yield timeline
    except (av.FFmpegError, OSError) as error:
        raise InputError(f"{source_name}: cannot be decoded as audio ({error.strerror})") from error


def _check_duration(source: Path | bytes, seconds: float) -> None:
    if seconds > MAX_DURATION_HOURS * 3600:
        raise InputError(f"{source!s}: longer than the limit of {MAX_DURATION_HOURS} hours")


def read_header_duration(path: Path) -> float:
    """Return the duration in seconds that the header of `path` declares.

    The value is accurate enough for progress and disk usage estimates.
    """
    with open_timeline(path) as timeline:
        _check_duration(path, timeline.header_duration_seconds)
        return timeline.header_duration_seconds


def read_sample_rate(source: Path | bytes) -> int:
    """Return the native sample rate of `source` in Hz."""
    with open_timeline(source) as timeline:
        return int(timeline.stream.codec_context.sample_rate)


def _decode_native_blocks(
    source: Path | bytes, diagnostics: DecodeDiagnostics
) -> Iterator[tuple[int, Samples]]:
    """Yield (sample rate, block of all channels). The rate may change in concatenated files."""
    current_format: tuple[int, str, str] | None = None
    converter, silence_seconds = av.AudioResampler(), 0.0

    def convert_frame(frame: av.AudioFrame | None) -> Iterator[tuple[int, Samples]]:
        for block in converter.resample(frame) if current_format else ():
            planes = block.to_ndarray().astype(np.float32, copy=False)
            planes[~np.isfinite(planes)] = 0
            yield block.sample_rate, planes

    with open_timeline(source, diagnostics) as timeline:
        for frame in timeline.decode_frames_and_gaps():
            _check_duration(source, max(timeline.decoded_seconds, timeline.header_duration_seconds))
            if not isinstance(frame, av.AudioFrame):
                silence_seconds = frame
                continue
            frame_format = frame.sample_rate, frame.layout.name, frame.format.name
            if current_format != frame_format or silence_seconds:
                yield from convert_frame(None)
                for remaining_samples in range(
                    round(silence_seconds * frame.sample_rate), 0, -BLOCK_SAMPLES
                ):
                    shape = frame.layout.nb_channels, min(remaining_samples, BLOCK_SAMPLES)
                    yield frame.sample_rate, np.zeros(shape, np.float32)
                current_format, converter, silence_seconds = (
                    frame_format,
                    av.AudioResampler("fltp", frame_size=BLOCK_SAMPLES),
                    0.0,
                )
            frame.pts = None
            yield from convert_frame(frame)
        yield from convert_frame(None)


def _decode_mono_blocks(
    source: Path | bytes, diagnostics: DecodeDiagnostics
) -> Iterator[tuple[int, Samples]]:
    with open_timeline(source) as timeline:
        channel_names = [channel.name for channel in timeline.stream.codec_context.layout.channels]
    downmixer, selected_channels = Downmixer(), None
    if len(channel_names) > 2:  # rare, so an extra decoding pass is acceptable
        selected_channels = select_speech_channels(
            _decode_native_blocks(source, DecodeDiagnostics()),
            len(channel_names),
            "FC" in channel_names,
        )
        channel_numbers = ", ".join(str(channel + 1) for channel in selected_channels)
        diagnostics.notes.append(
            f"of {len(channel_names)} channels, the speech was taken from {channel_numbers}"
        )
    for sample_rate, block in _decode_native_blocks(source, diagnostics):
        yield (
            sample_rate,
            downmixer(
                block[selected_channels]
                if selected_channels and len(block) == len(channel_names)
                else block
            ),
        )


class Resampler:
    """Resamples a stream of blocks, whose sample rate may change, to `target_rate`."""

    def __init__(self, target_rate: int) -> None:
        self.target_rate = self.source_rate = target_rate
        self.stream: Any = None

    def __call__(self, sample_rate: int | None, block: Samples) -> Iterator[Samples]:
        """Yield `block` resampled from `sample_rate`. None as `sample_rate` flushes the stream."""
        if sample_rate != self.source_rate and self.stream:
            yield self.stream.resample_chunk(block[:0], last=True)
        if sample_rate:
            if sample_rate != self.source_rate:
                self.stream, self.source_rate = (
                    soxr.ResampleStream(sample_rate, self.target_rate, 1),
                    sample_rate,
                )
            yield self.stream.resample_chunk(block) if self.stream else block


def decode_blocks(
    source: Path | bytes,
    sample_rate: int = SAMPLE_RATE,
    diagnostics: DecodeDiagnostics | None = None,
    listeners: Sequence[BlockListener] = (),
) -> Iterator[Samples]:
    """Yield all of `source` as mono blocks at `sample_rate`, and update `diagnostics`.

    Each of `listeners` receives every block before resampling.
    """
    resampler = Resampler(sample_rate)
    for native_rate, block in _decode_mono_blocks(source, diagnostics or DecodeDiagnostics()):
        for listener in listeners:
            listener(native_rate, block)
        yield from resampler(native_rate, block)
    yield from resampler(None, np.zeros(0, np.float32))


def decode_audio(source: Path | bytes, sample_rate: int = SAMPLE_RATE) -> Samples:
    """Return all mono samples of `source`, a short file or an encoded clip, at `sample_rate`."""
    return np.concatenate([np.zeros(0, np.float32), *decode_blocks(source, sample_rate)])
