"""Determines the confidence, spoken form and omission flags of each hypothesis word."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from statistics import median

from builders.alignment.alignment_scorer import AlignmentScorer
from builders.alignment.forced_alignment import assign_boundaries
from builders.audio.loudness import Loudness
from builders.audio.span import Span, to_samples
from builders.parsvoice.chapter_context import ChapterContext
from builders.parsvoice.transcription import (
    NormalizedWord,
    count_speech_samples,
    get_recognized_parts,
)
from builders.speech.speaking_rate import count_letters
from builders.text.frequency import is_non_word
from builders.text.language_id import has_foreign_letters
from builders.text.sentences import has_sentence_terminator
from builders.text.transcript import UNKNOWN_SPEAKER, Token
from builders.text.words import has_digit

MIN_NON_WORD_CONFIDENCE = 0.97  # below this value, 90% of non-words were misspelt
MIN_RELIABLE_CONFIDENCE = 0.97
MAX_DOUBTFUL_SPELLING_CONFIDENCE = 0.4
MIN_OMITTED_SYLLABLE_SAMPLES, MIN_OMITTED_SPEECH_SAMPLES = to_samples(0.2), to_samples(1)
MIN_SYLLABLE_PROMINENCE_DB = 15
# The audio of a word with a shorter span may continue past its end time.
MIN_FULL_WORD_SAMPLES = to_samples(0.3)
MIN_INTRA_WORD_PAUSE_SAMPLES = to_samples(0.12)
# Relative to the duration expected at the narrator's median speaking rate.
MAX_DURATION_RATIO, DURATION_TOLERANCE_SAMPLES = 1.6, to_samples(0.3)


@dataclass(frozen=True, slots=True)
class WordCheck:
    """The results of the checks of one hypothesis word."""

    confidence: float
    spoken_form: str | None  # None if unknown
    is_overlong: bool  # spans omitted speech, as Whisper's words do at a false start
    precedes_omission: bool  # the hypothesis probably omits a word after this one


def _compute_confidence(word: NormalizedWord, language_code: str) -> float:
    if has_foreign_letters(word.text, language_code):
        return 0.0
    if word.has_doubtful_spelling:
        return word.confidence * MAX_DOUBTFUL_SPELLING_CONFIDENCE
    is_probable_misspelling = word.confidence < MIN_NON_WORD_CONFIDENCE and is_non_word(
        word.text, language_code
    )
    return word.confidence / 2 if is_probable_misspelling else word.confidence


def _has_omission_between(
    word: NormalizedWord, next_word: NormalizedWord, loudness: Loudness
) -> bool:
    """Return whether the gap between `word` and `next_word` contains untranscribed speech.

    A prolonged vowel also leaves energy in the gap, but only a separate syllable has a level peak.
    """
    gap = Span(word.span.end, next_word.span.start)
    if (
        speech_samples := loudness.count_speech_samples(gap)
    ) < MIN_OMITTED_SYLLABLE_SAMPLES or speech_samples >= MIN_OMITTED_SPEECH_SAMPLES:
        return speech_samples >= MIN_OMITTED_SPEECH_SAMPLES
    if min(word.confidence, next_word.confidence) >= MIN_RELIABLE_CONFIDENCE or has_digit(
        word.text + next_word.text
    ):
        return False
    levels = loudness.levels[gap.frames]
    peak_index = int(levels.argmax())
    has_prominent_peak = (
        levels[peak_index] - max(levels[: peak_index + 1].min(), levels[peak_index:].min())
        >= MIN_SYLLABLE_PROMINENCE_DB
    )
    return bool(has_prominent_peak) and word.span.length >= MIN_FULL_WORD_SAMPLES


def _is_overlong(word: NormalizedWord, expected_samples: float, loudness: Loudness) -> bool:
    """Return whether the speech in `word` exceeds `MAX_DURATION_RATIO` times `expected_samples`.

    `DURATION_TOLERANCE_SAMPLES` is added to the limit unless the word contains a pause, which also
    indicates an omission.
    """
    inner_span = Span(
        word.span.start + MIN_FULL_WORD_SAMPLES // 2, word.span.end - MIN_FULL_WORD_SAMPLES // 2
    )
    has_inner_pause = any(
        pause.length >= MIN_INTRA_WORD_PAUSE_SAMPLES for pause in loudness.find_pauses(inner_span)
    )
    return count_speech_samples(
        word.span, loudness
    ) > MAX_DURATION_RATIO * expected_samples + DURATION_TOLERANCE_SAMPLES * (not has_inner_pause)


def check_words(context: ChapterContext, words: Sequence[NormalizedWord]) -> list[WordCheck]:
    """Return a `WordCheck` for each of the hypothesis `words` of the chapter in `context`.

    The hypothesis is aligned with itself as the reference, which resolves spoken forms and detects
    repetitions.
    """
    language, loudness = context.language, context.loudness
    sentence_indices = accumulate((has_sentence_terminator(word.text) for word in words), initial=0)
    reference = [
        (Token("", word.text, True, False, UNKNOWN_SPEAKER, str(sentence_index)),)
        for word, sentence_index in zip(words, sentence_indices, strict=False)
    ]
    # A respelled word must match itself.
    hypothesis = [
        replace(part, text=word.text) if len(word.parts) == 1 else part
        for word in words
        for part in get_recognized_parts([word])
    ]
    aligned_words = AlignmentScorer(
        reference, hypothesis, context.recognizer, language
    ).score_words()
    if any(aligned_word.unresolved_forms for aligned_word in aligned_words):
        aligned_words = assign_boundaries(aligned_words, context.track, language)
    aligned_words = [aligned_word for aligned_word in aligned_words if aligned_word.tokens]
    speech_lengths = [count_speech_samples(word.span, loudness) for word in words]
    letter_counts = [
        max(2, count_letters([aligned_word.spoken_form or word.text]))
        for word, aligned_word in zip(words, aligned_words, strict=True)
    ]
    samples_per_letter = median(
        [
            speech_samples / word_letter_count
            for speech_samples, word_letter_count in zip(speech_lengths, letter_counts, strict=True)
        ]
        or [0]
    )
    checks = []
    for index, (word, aligned_word) in enumerate(zip(words, aligned_words, strict=True)):
        is_last = index == len(words) - 1
        precedes_omission = not is_last and (
            _has_omission_between(word, words[index + 1], loudness)
            or max(aligned_word.score or 0, aligned_words[index + 1].score or 0) < 0
        )
        # The audio of a number is often included in an adjacent word's span.
        is_near_digits = any(
            has_digit(neighbor.text) for neighbor in words[max(0, index - 1) : index + 2]
        )
        is_overlong = not is_near_digits and _is_overlong(
            word, samples_per_letter * letter_counts[index], loudness
        )
        checks.append(
            WordCheck(
                _compute_confidence(word, language.code),
                aligned_word.spoken_form,
                is_overlong,
                precedes_omission,
            )
        )
    return checks
