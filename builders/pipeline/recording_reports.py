"""Reports the outcome of each recording, with an actionable cause."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath

from builders.audio.span import SAMPLE_RATE, Span
from builders.audio.timeline import DecodeDiagnostics
from builders.errors import format_list
from builders.execution.tasks import SkippedFiles
from builders.inference.cached_recognizer import CachedRecognizer
from builders.release.recordings import RecordingReport, RecordingState
from builders.release.schema import Corpus

MIN_KEPT_RATIO = 0.1  # of a recording's duration; below it, the state is "little kept"
DAMAGE_REASON = "overlaps a damaged span of the file"
# Matches the directory in "PATH: cause" or in any rooted path, but not in "Input/output".
_DIRECTORY_PATTERN = re.compile(
    r"""^(?:(?!: ).)*[/\\](?=.*: )|(?<![^\s'"(=])(?:[A-Za-z]:|~|\.\.?)?(?=[/\\]\S)(?:(?!: |['"] | \().)*[/\\]"""
)


@dataclass(frozen=True)
class RecordingMetadata:
    """The content-independent properties of a recording, which both pipelines collect."""

    sample_count: int
    diagnostics: DecodeDiagnostics
    precision: str  # the recogniser's numeric precision
    failed_windows: list[tuple[Span, str]]  # span and error message

    @classmethod
    def from_recognizer(cls, recognizer: CachedRecognizer) -> RecordingMetadata:
        """Collect the metadata of the track that `recognizer` has processed."""
        failed_windows = [
            (window.span, cause) for window, cause in recognizer.failed_windows.items()
        ]
        precision = ", ".join(sorted(recognizer.precisions))
        return cls(recognizer.track.length, recognizer.track.diagnostics, precision, failed_windows)

    @property
    def duration_seconds(self) -> float:
        """The decoded duration in seconds."""
        return self.sample_count / SAMPLE_RATE

    @property
    def error_messages(self) -> list[str]:
        """A message for each type of error: damage, truncation and failed windows."""
        diagnostics, messages = self.diagnostics, []
        if damaged_spans := [
            span
            for span in diagnostics.damaged_spans
            if span.end <= self.sample_count or not diagnostics.is_truncated
        ]:
            messages.append(
                f"damaged at {format_list(_format_timestamp(span.start) for span in damaged_spans)}"
            )
        if diagnostics.is_truncated:
            messages.append(f"truncated: it breaks off at {_format_timestamp(self.sample_count)}")
        if self.failed_windows:
            timestamps = format_list(
                _format_timestamp(span.start) for span, _ in self.failed_windows
            )
            cause = _strip_directory_names(self.failed_windows[0][1])
            messages.append(f"the recogniser failed on the window at {timestamps} ({cause})")
        return messages


def _format_timestamp(sample_index: int) -> str:
    minutes, seconds = divmod(round(sample_index / SAMPLE_RATE), 60)
    return f"{minutes}:{seconds:02}"


def _strip_directory_names(cause: str, recording_name: str = "") -> str:
    """Return `cause` without the directories of its paths, because a release is published.

    `cause` may begin with the path of `recording_name`, which may contain any character.
    """
    _, filename, message = cause.partition(os.sep + PurePosixPath(recording_name).name + ": ")
    cause = filename[1:] + message if recording_name and filename else cause
    return _DIRECTORY_PATTERN.sub("", cause).encode(errors="backslashreplace").decode()


def create_recording_report(
    name: str,
    corpus: Corpus,
    metadata: RecordingMetadata,
    seconds_kept: Mapping[str, float],
    seconds_lost: Mapping[str, float],
    diagnosis: str | None,
) -> RecordingReport:
    """Return the report of the recording `name` in `corpus`.

    `seconds_kept` is keyed by config and `seconds_lost` by reason. A `diagnosis` is more specific
    than the reason with the longest duration, so it takes precedence.
    """
    verified_seconds = max(
        seconds_kept.get(config.name, 0.0) for config in corpus.configs if not config.extends
    )
    if not verified_seconds:
        state = RecordingState.ZERO_YIELD
    elif verified_seconds < MIN_KEPT_RATIO * metadata.duration_seconds:
        state = RecordingState.LOW_YIELD
    else:
        state = RecordingState.CORRUPT if metadata.error_messages else RecordingState.USED
    main_reason, excluded_seconds = max(seconds_lost.items(), key=lambda item: item[1])
    return RecordingReport(
        name,
        state,
        diagnosis
        or f"{excluded_seconds / metadata.duration_seconds:.0%} of its length: {main_reason}",
        metadata.duration_seconds,
        dict(seconds_kept),
        [*metadata.error_messages, *metadata.diagnostics.notes],
    )


def create_skipped_file_reports(skipped_files: SkippedFiles) -> list[RecordingReport]:
    """Return a report for each failed or ignored file in `skipped_files`."""
    causes_by_state = (
        (RecordingState.SKIPPED, skipped_files.failed),
        (RecordingState.IGNORED, skipped_files.ignored),
    )
    return [
        RecordingReport(name, state, _strip_directory_names(cause, name))
        for state, causes in causes_by_state
        for name, cause in causes.items()
    ]
