"""A correction, the row to which it is bound, and their effect on one recording."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from builders.audio.span import Span, compute_total_overlap, to_samples
from builders.pipeline.candidates import describe_rejection
from builders.release.filters import Condition
from builders.release.schema import Review

# Boundaries that differ by at most this delimit the same clip.
MAX_BOUNDARY_SHIFT_SAMPLES = to_samples(0.1)
REVIEW_REASON = "rejected in review"


class Action(StrEnum):
    """The `action` of a line of a corrections file."""

    ACCEPT, REJECT, REPLACE, UNDO = Review.ACCEPT, Review.REJECT, Review.REPLACE, "undo"


type RowKey = tuple[str, str]  # (config, id); a rejected row has the config that it failed


@dataclass(frozen=True, slots=True)
class RowIdentity:
    """The audio and text that an id names in one build."""

    config: str
    id: str
    recording: str
    audio_digest: str  # a prefix of the digest; empty if a release does not record it
    span: Span
    texts: tuple[str, ...]  # the reference; for an audiobook, then the hypothesis
    is_reviewed: bool = False

    @property
    def key(self) -> RowKey:
        """The config and id."""
        return self.config, self.id

    def find_text(self, text: str) -> str | None:
        """Return the one of `texts` that equals `text` except for whitespace, or None."""
        return next((own for own in self.texts if is_same_text(own, text)), None)


def is_same_text(text: str, other_text: str) -> bool:
    """Return whether `text` and `other_text` are equal except for whitespace."""
    return "".join(text.split()) == "".join(other_text.split())


@dataclass(frozen=True, slots=True)
class Correction:
    """A reviewer's decision on one row."""

    config: str
    id: str
    action: Action
    text: str = ""  # the `text` cell of an `accept` or `reject` line, which identifies the row
    replacement: str = ""  # also set if the replaced row was then accepted or rejected
    row: RowIdentity | None = None  # as first reviewed, without `replacement`

    @property
    def key(self) -> RowKey:
        """The config and id of the line."""
        return self.config, self.id


@dataclass(frozen=True, slots=True)
class Replacement:
    """The text that replaces the reference of the row `key`."""

    key: RowKey
    span: Span
    text: str


@dataclass(frozen=True)
class RecordingReview:
    """The corrections that apply to the candidate rows of one recording."""

    reviews: Mapping[RowKey, Review] = field(default_factory=dict)
    accepted_texts: Mapping[RowKey, str] = field(default_factory=dict)
    rejected_spans: Sequence[Span] = ()  # sorted and disjoint

    def find_review(self, key: RowKey, span: Span) -> Review | None:
        """Return the `review` of the row `key` at `span`.

        A row that contains audio of a rejected row is rejected too, unless it was accepted itself.
        """
        review = self.reviews.get(key)
        is_rejected = compute_total_overlap(self.rejected_spans, span) > MAX_BOUNDARY_SHIFT_SAMPLES
        return Review.REJECT if is_rejected and review != Review.ACCEPT else review


NO_REVIEW = RecordingReview()


def find_reject_reason(review: Review | None, failed_condition: Condition | None) -> str | None:
    """Return the `reject_reason` of a row with `review` that first fails `failed_condition`."""
    if review == Review.REJECT:
        return REVIEW_REASON
    if review == Review.ACCEPT or not failed_condition:
        return None
    return describe_rejection(failed_condition)
