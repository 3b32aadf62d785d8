"""The measurements from which the error model judges an aligned word."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from builders.audio.loudness import Loudness
from builders.audio.span import Span
from builders.speech.hypothesis import RecognizedWord

type MismatchType = Literal[
    "non-word",
    "rare word",
    "non-word suffix",
    "substitution",
    "word edit",
    "inflection",
    "closer inflection",
]


@dataclass(frozen=True, slots=True)
class Mismatch:
    """The properties of reference words that differ from their hypothesis."""

    margin: float  # the log-likelihood of the reference minus that of the hypothesis; at most 0
    mismatch_type: MismatchType
    has_spoken_insertion: bool
    similarity: float  # of the phonetic keys, from 0 to 1
    reference_zipf: float  # the frequency of the rarest word
    hypothesis_zipf: float


@dataclass(frozen=True, slots=True)
class WordEvidence:
    """The acoustic evidence for the hypothesis of an aligned word. The defaults are a deletion's."""

    confidence: float = 1.0
    log_posteriors: tuple[float, ...] = ()  # as in `Word`
    word_speech_samples: int = 0  # within the recogniser's timestamps
    gap_speech_samples: int = 0  # between the previous hypothesis word and this one
    mismatch: Mismatch | None = None
    is_contradicted: bool = False  # by a second recogniser


def collect_evidence(
    hypothesis_words: Sequence[RecognizedWord], word_range: range, loudness: Loudness
) -> WordEvidence:
    """Return the joint evidence for `word_range` of `hypothesis_words`."""
    if not (words := hypothesis_words[word_range.start : word_range.stop]):
        return WordEvidence()
    start = words[0].span.start
    previous_end = hypothesis_words[word_range.start - 1].span.end if word_range.start else start
    log_posteriors = (word.source.words[word.index].log_posteriors for word in words)
    return WordEvidence(
        min(word.confidence for word in words),
        tuple(map(sum, zip(*log_posteriors, strict=True))),
        loudness.count_speech_samples(Span(start, words[-1].span.end)),
        loudness.count_speech_samples(Span(min(previous_end, start), start)),
    )
