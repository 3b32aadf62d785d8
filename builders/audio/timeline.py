"""Positions decoded frames at their playback times, and records where a file is damaged."""

from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import IO, Any

import av
from av.container import InputContainer

from builders.audio.span import Span, to_samples

MIN_START_OFFSET_SECONDS = 0.1  # codec delay is shorter
MIN_GAP_SECONDS = 0.04  # the timestamp jitter of live recordings is smaller
MIN_TRUNCATION_SECONDS = 0.3  # relative to the duration in the header
DAMAGE_MARGIN_SECONDS = 0.1  # a decoder needs a few frames to recover
TAG_SIGNATURES = (b"ID3", b"TAG", b"APETAGEX")  # these occur between concatenated MP3 files
MAX_OGG_PAGE_BYTES = 65_307


@dataclass
class DecodeDiagnostics:
    """The damaged spans, truncation flag and stream or channel selection notes of a decode."""

    damaged_spans: list[Span] = field(default_factory=list)
    is_truncated: bool = False
    notes: list[str] = field(default_factory=list)

    def overlaps_damage(self, span: Span) -> bool:
        """Return whether `span` overlaps any of `damaged_spans`."""
        return any(damaged_span.overlap(span) for damaged_span in self.damaged_spans)

    def mark_damaged(self, start_seconds: float, end_seconds: float) -> None:
        """Record damage from `start_seconds` to `end_seconds`, plus `DAMAGE_MARGIN_SECONDS`."""
        span = Span(
            max(0, to_samples(start_seconds - DAMAGE_MARGIN_SECONDS)),
            to_samples(end_seconds + DAMAGE_MARGIN_SECONDS),
        )
        if self.damaged_spans and self.damaged_spans[-1].end >= span.start:
            span = Span(min(span.start, self.damaged_spans.pop().start), span.end)
        self.damaged_spans.append(span)


def _has_ogg_end_of_stream(file: IO[bytes]) -> bool:
    """Return whether the last page of `file` is complete and has the end-of-stream flag.

    An Ogg header declares no duration to compare with.
    """
    file.seek(max(0, file.seek(0, 2) - MAX_OGG_PAGE_BYTES))
    page = file.read().rpartition(b"OggS")[2]
    if len(page) < 23:
        return False
    body_offset = 23 + page[22]
    return bool(page[1] & 4) and len(page) >= body_offset + sum(page[23:body_offset])


class AudioStreamDecoder:
    """The default audio stream of `container`, read from `file`; updates `diagnostics`."""

    def __init__(
        self, container: InputContainer, file: IO[bytes], diagnostics: DecodeDiagnostics
    ) -> None:
        self.container, self.file, self.diagnostics = container, file, diagnostics
        self.stream: Any = container.streams.best("audio")  # the stream that a player selects
        self.start_seconds = (container.start_time or 0) / av.time_base
        self.header_duration_seconds = (container.duration or 0) / av.time_base
        self.decoded_seconds = 0.0
        # Ogg has one timestamp per page, so a gap is detected only on the following page.
        self.page_start_seconds = deque([0.0], maxlen=2)
        self.end_timestamps: Counter[int] = Counter()  # by stream index, in its time base

    def decode_frames_and_gaps(self) -> Iterator[av.AudioFrame | float]:
        """Yield the decoded frames and, for each gap, the seconds of silence that fill it."""
        if (stream_count := len(self.container.streams.audio)) > 1:
            stream_number = list(self.container.streams.audio).index(self.stream) + 1
            self.diagnostics.notes.append(
                f"track {stream_number} of {stream_count}, the default, was used"
            )
        expected_pts_seconds, is_corrupt, has_decoded_frame = self.start_seconds, False, False
        for frame in self._decode_frames():
            if frame is None:
                is_corrupt = True
                continue
            frame_pts_seconds = expected_pts_seconds if frame.time is None else frame.time
            gap_seconds = (
                frame_pts_seconds - expected_pts_seconds
                if frame_pts_seconds - self.start_seconds
                <= max(self.header_duration_seconds, expected_pts_seconds + 60)
                else 0
            )
            is_gap = is_corrupt or (has_decoded_frame and gap_seconds > MIN_GAP_SECONDS)
            if is_gap:
                self.diagnostics.mark_damaged(
                    self.page_start_seconds[0], self.decoded_seconds + max(0, gap_seconds)
                )
            if gap_seconds > (0 if is_gap else MIN_START_OFFSET_SECONDS):
                yield gap_seconds
                self.decoded_seconds += gap_seconds
            frame_seconds = frame.samples / frame.sample_rate
            self.decoded_seconds += frame_seconds
            expected_pts_seconds, is_corrupt, has_decoded_frame = (
                frame_pts_seconds + frame_seconds,
                False,
                True,
            )
            yield frame
        if is_corrupt or self._is_truncated():
            self.diagnostics.is_truncated = True
            self.diagnostics.mark_damaged(self.decoded_seconds, self.decoded_seconds)

    def _decode_frames(self) -> Iterator[av.AudioFrame | None]:
        """Yield the decoded frames, and None for each corrupt packet."""
        byte_position = None
        try:
            for packet in self.container.demux():
                stream_index, end_timestamp = (
                    packet.stream_index,
                    (packet.pts or 0) + (packet.duration or 0),
                )
                self.end_timestamps[stream_index] = max(
                    self.end_timestamps[stream_index], end_timestamp
                )
                if packet.stream is not self.stream:
                    continue
                if packet.pos not in (None, byte_position):
                    byte_position = packet.pos
                    self.page_start_seconds.append(self.decoded_seconds)
                yield from self._decode_packet(packet)
        except av.InvalidDataError:
            if not self.decoded_seconds:
                raise
            yield None

    def _decode_packet(self, packet: Any) -> Iterator[av.AudioFrame | None]:
        try:
            yield from packet.decode()
        except av.FFmpegError:
            if not bytes(packet).startswith(TAG_SIGNATURES):
                yield None
        else:
            if packet.is_corrupt:
                yield None

    def _is_truncated(self) -> bool:
        format_name = self.container.format.name
        if format_name == "ogg":
            return not _has_ogg_end_of_stream(self.file)
        # Without a header, the duration is only an estimate from the bit rate.
        if format_name in ("aac", "ac3", "eac3", "amr") or (
            format_name == "mp3" and not self.start_seconds
        ):
            return False
        end_times = (
            float(self.end_timestamps[stream.index] * (stream.time_base or 0)) - self.start_seconds
            for stream in self.container.streams
        )
        return (
            max(self.decoded_seconds, *end_times)
            < self.header_duration_seconds - MIN_TRUNCATION_SECONDS
        )
