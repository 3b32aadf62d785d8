"""The word-level alignment, from which the clips for any thresholds are derived."""

from dataclasses import dataclass

from builders.alignment.boundaries import Boundary
from builders.alignment.word_evidence import WordEvidence
from builders.audio.span import Span
from builders.text.transcript import ReferenceWord

# A reference word that does not score above this keeps the timestamps of its hypothesis words.
MIN_RETIMING_SCORE = -30.0


@dataclass(frozen=True, slots=True)
class AlignedWord:
    """A reference word with its hypothesis text, or an insertion, which has no `tokens`."""

    tokens: ReferenceWord
    hypothesis: str | None  # None for a deletion; empty if merged into the previous word
    span: Span | None
    score: float | None = None  # at most 0; None for an insertion between sentences
    spoken_form: str | None = None
    # If the hypothesis also has digits or an abbreviation: the relative log-probability of each
    # candidate spoken form, per set of alternatives.
    unresolved_forms: tuple[dict[str, float], ...] = ()
    start_boundary: Boundary | None = None  # for a clip that starts with this word
    end_boundary: Boundary | None = None
    # True if speech that is aligned to no word lies between this word and the next.
    precedes_unaligned_speech: bool = False
    evidence: WordEvidence | None = None  # None if the alignment was not verified
    # That a clip with this word misquotes its audio at the word or directly before it.
    error_probability: float | None = None

    @property
    def is_match(self) -> bool:
        """Whether the reference and the hypothesis are the same spoken words."""
        return self.score == 0 and not (self.evidence and self.evidence.mismatch)
