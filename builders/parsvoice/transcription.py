"""Transcribes a chapter in one pass, and detects hallucinated text."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from builders.audio.loudness import Loudness
from builders.audio.span import FRAME_SAMPLES, SAMPLE_RATE, Span, to_samples
from builders.audio.windows import plan_windows
from builders.inference.cached_recognizer import CachedRecognizer
from builders.inference.gap_decoding import decode_gaps
from builders.speech.hypothesis import RecognizedWord
from builders.speech.speaking_rate import compute_excess_speech_samples, count_letters
from builders.text.languages.base import Language
from builders.text.words import strip_punctuation

MAX_LOOP_WORDS = 12  # the length of the repeated phrase
MAX_LETTERS_PER_SECOND = 30
MIN_MEAN_CONFIDENCE = 0.25
# Whisper hallucinates these phrases on silence and music, as it was trained on subtitles.
_SUBTITLE_CREDITS_PATTERN = re.compile(
    r"زیرنویس (از|توسط)|ترجمه و زیرنویس|^موسیقی$|^موزیک$|amara\.org|subtitles by|titulky vytvořil|"
    r"^thanks? (you )?for watching|pym jbz",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class NormalizedWord:
    """A normalised hypothesis word, merged from one or more `parts` of the recogniser's output."""

    parts: tuple[RecognizedWord, ...]
    text: str
    span: Span
    confidence: float
    has_doubtful_spelling: bool = False  # it is not in the lexicon, or has a likely homophone


def get_recognized_parts(words: Iterable[NormalizedWord]) -> list[RecognizedWord]:
    """Return the parts of `words`, excluding those that are only punctuation."""
    return [part for word in words for part in word.parts if strip_punctuation(part.text)]


def transcribe_chapter(
    recognizer: CachedRecognizer, loudness: Loudness, language: Language
) -> list[NormalizedWord]:
    """Return the hypothesis of `recognizer`, normalised for `language`.

    `loudness` determines the recognition windows.
    """
    windows = plan_windows(loudness, recognizer.window_seconds)
    return normalize_words(
        decode_gaps(recognizer.recognize_windows(windows), recognizer, loudness), language
    )


def normalize_words(words: Sequence[RecognizedWord], language: Language) -> list[NormalizedWord]:
    """Normalise `words` for `language`.

    Standalone punctuation and each continuation of a split word are merged into the preceding word.
    """
    normalized_words: list[NormalizedWord] = []
    for word in words:
        text = language.normalize_text(word.text)
        is_lexical = bool(strip_punctuation(text))
        separator = (
            language.get_word_separator(normalized_words[-1].text, text)
            if normalized_words and is_lexical
            else ""
        )
        if (
            normalized_words
            and separator != " "
            and (
                not is_lexical or word.span.start - normalized_words[-1].span.end < to_samples(0.3)
            )
        ):
            previous_word = normalized_words.pop()
            span = (
                Span(previous_word.span.start, word.span.end) if is_lexical else previous_word.span
            )
            normalized_words.append(
                NormalizedWord(
                    (*previous_word.parts, word),
                    previous_word.text + separator + text,
                    span,
                    previous_word.confidence,
                )
            )
        elif is_lexical:
            normalized_words.append(NormalizedWord((word,), text, word.span, word.confidence))
    return normalized_words


def has_repetition_loop(texts: Sequence[str]) -> bool:
    """Return whether `texts` contains a word five times in a row, or a phrase three times."""
    stripped_words = [strip_punctuation(text).casefold() for text in texts]
    for phrase_length in range(1, MAX_LOOP_WORDS + 1):
        match_count = 0
        for index in range(phrase_length, len(stripped_words)):
            match_count = (
                match_count + 1
                if stripped_words[index] == stripped_words[index - phrase_length]
                else 0
            )
            if match_count >= max(4, 2 * phrase_length):
                return True
    return False


def count_speech_samples(span: Span, loudness: Loudness) -> int:
    """Return the number of samples in `span` that `loudness` does not classify as silence."""
    return int((~loudness.silence_mask[span.frames]).sum()) * FRAME_SAMPLES


def has_too_few_letters(words: Sequence[NormalizedWord], span: Span, loudness: Loudness) -> bool:
    """Return whether `words` have too few letters for the duration of speech in `span`.

    An example is a single word that is hallucinated over a jingle.
    """
    return compute_excess_speech_samples(
        (word.text for word in words), count_speech_samples(span, loudness)
    ) > to_samples(1)


def is_hallucination(
    words: Sequence[NormalizedWord], clip_span: Span, loudness: Loudness, is_verified: bool = False
) -> bool:
    """Return whether `words` loop, are subtitle credits or mismatch the speech in `clip_span`.

    A replacement character (U+FFFD) or a mean confidence below `MIN_MEAN_CONFIDENCE` also counts.
    If `is_verified`, the reference contains the same words, so a loop or a credit is accepted.
    """
    texts = [word.text for word in words]
    is_loop_or_credit = has_repetition_loop(texts) or bool(
        _SUBTITLE_CREDITS_PATTERN.search(strip_punctuation(" ".join(texts)))
    )
    return (
        (is_loop_or_credit and not is_verified)
        or "\ufffd" in "".join(texts)
        or has_too_few_letters(words, clip_span, loudness)
        or count_letters(texts) * SAMPLE_RATE
        > MAX_LETTERS_PER_SECOND * count_speech_samples(clip_span, loudness)
        or sum(word.confidence for word in words) < MIN_MEAN_CONFIDENCE * len(words)
    )
