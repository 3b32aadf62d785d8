"""A recording with its transcript, independent of the input format, and its processing result."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from builders.alignment.aligned_word import AlignedWord
from builders.audio.span import Span, merge_spans
from builders.cache.work_directory import WorkDirectory
from builders.pipeline.recording_reports import RecordingMetadata
from builders.speakers.utterances import Utterance
from builders.text.document import Document


class Transcript(Protocol):
    """The source of one recording's reference text."""

    @property
    def path(self) -> Path:
        """The transcript's file, or the first of several."""

    def load_document(self) -> Document:
        """Parse the transcript and return it as a `Document`."""

    def compute_digest(self, work_directory: WorkDirectory) -> str:
        """Return a hash that changes with the tokens; `work_directory` caches it for reruns."""


@dataclass(frozen=True)
class RecordingPair:
    """A recording and its transcript."""

    name: str
    audio_path: Path
    transcript: Transcript
    date: str | None
    shard_group: str  # recordings of one group are written to the same shards


@dataclass(frozen=True)
class ProcessedPair:
    """The cached result of processing one `RecordingPair`."""

    metadata: RecordingMetadata
    aligned_words: list[AlignedWord]
    overlap_spans: list[Span]  # overlapped speech
    second_pass_hypotheses: dict[str, str]  # keyed by `format_span_key` of the clip
    utterances: list[Utterance] = field(default_factory=list)  # if a speaker model is set

    def find_excluded_spans(self, max_overlap_seconds: float | None) -> list[Span]:
        """Return the spans that no run may overlap.

        The result contains the damaged spans and, unless `max_overlap_seconds` is None, each span
        of overlapped speech longer than `max_overlap_seconds / 2`.
        """
        overlap_spans = (
            []
            if max_overlap_seconds is None
            else [span for span in self.overlap_spans if span.seconds > max_overlap_seconds / 2]
        )
        return merge_spans([*self.metadata.diagnostics.damaged_spans, *overlap_spans])


def format_span_key(span: Span) -> str:
    """Return the dictionary key of `span`: its start and end sample indices."""
    return f"{span.start}-{span.end}"
