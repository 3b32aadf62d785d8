"""Detects repeats and fillers that a recogniser omits, from speech between hypothesis words."""

from builders.audio.loudness import Loudness, find_mask_spans
from builders.audio.span import Span, to_samples
from builders.speech.hypothesis import RecognizedWord, Scorer, ScoringRequest
from builders.text.languages.base import Language
from builders.text.words import strip_punctuation

MIN_DISFLUENCY_SAMPLES = to_samples(0.1)
MAX_OMITTED_WORD_CHARACTERS = 5  # recognisers transcribe the repeat of a longer word
# In real speech, true repeats scored above this threshold and other gaps below it.
MIN_DISFLUENCY_LOG_LIKELIHOOD_RATIO = -6.0
MIN_FILLER_SAMPLES, MAX_FILLER_SAMPLES = to_samples(0.15), to_samples(1)


def has_speech_between(word: RecognizedWord, next_word: RecognizedWord, loudness: Loudness) -> bool:
    """Return whether speech lies between `word` and `next_word`, adjacent in one window."""
    is_adjacent = word.source is next_word.source and next_word.index == word.index + 1
    gap = Span(word.span.end, next_word.span.start)
    return (
        is_adjacent
        and gap.length >= MIN_DISFLUENCY_SAMPLES
        and loudness.count_speech_samples(gap) >= MIN_DISFLUENCY_SAMPLES
    )


def detect_omitted_disfluency(
    word: RecognizedWord, next_word: RecognizedWord, language: Language
) -> Scorer[bool]:
    """Return whether a repeat or a filler was probably omitted between `word` and `next_word`.

    The log-likelihood ratio of the text with an insertion to the text without it must exceed
    `MIN_DISFLUENCY_LOG_LIKELIHOOD_RATIO`.
    """
    stripped_words = (strip_punctuation(neighbor.text).lower() for neighbor in (word, next_word))
    insertions = [
        *(
            stripped_word
            for stripped_word in stripped_words
            if len(stripped_word) <= MAX_OMITTED_WORD_CHARACTERS
        ),
        *language.fillers[:1],
    ]
    if not insertions:
        return False
    texts = [
        f"{word.text} {next_word.text}",
        *(f"{word.text} {insertion} {next_word.text}" for insertion in insertions),
    ]
    scored_baseline, *scored_candidates = yield ScoringRequest(
        word.source, range(word.index, next_word.index + 1), texts
    )
    return (
        max(scored_text.log_likelihood for scored_text in scored_candidates)
        - scored_baseline.log_likelihood
        > MIN_DISFLUENCY_LOG_LIKELIHOOD_RATIO
    )


def find_filler_span(gap: Span, loudness: Loudness) -> Span | None:
    """Return the only isolated sound in `gap` if it has the length of a filler, else None."""
    non_silent_spans = find_mask_spans(~loudness.silence_mask[gap.frames], gap.frames.start)
    isolated_spans = [
        span
        for span in non_silent_spans
        if gap.start < span.start
        and span.end < gap.end
        and loudness.count_speech_samples(span) >= MIN_DISFLUENCY_SAMPLES
    ]
    return (
        isolated_spans[0]
        if len(isolated_spans) == 1
        and MIN_FILLER_SAMPLES <= isolated_spans[0].length <= MAX_FILLER_SAMPLES
        else None
    )
