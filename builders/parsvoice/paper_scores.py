"""The paper's audio and text quality scores, as its reference implementation computes them."""

import unicodedata
from collections import Counter
from collections.abc import Sequence

import numpy as np

from builders.audio.span import SAMPLE_RATE, Samples

EPSILON = 1e-10
_LETTER_NORMALIZATION = str.maketrans("كيئأإةؤ", "کییااهو")
_PERSIAN_LETTERS = frozenset("آابپتثجچحخدذرزژسشصضطظعغفقکگلمنوهی")
_VERB_MARKERS = ("است", "بود", "شد", "می", "خواهد")
_COMMON_WORDS = frozenset(
    "آن از است این با باید برای به بود بوده بین تا خواهد دارد داشت در را روی زیر شد شده کرد کنار "
    "کند که می\u200cشود نیست هست و یک".split()
)


def _get_band_points(value: float, bands: Sequence[tuple[float, int]]) -> int:
    return next((points for lower_bound, points in bands if value > lower_bound), 0)


def compute_audio_quality(samples: Samples, has_music: bool) -> int:
    """Return the audio score of `samples`, from 0 to 100; it is 0 for less than 1 s.

    `samples` are at 16 kHz, from a file that is normalised to a peak of 0.95. If `has_music`, the
    score is 10 points lower before it is clamped.
    """
    duration_seconds = len(samples) / SAMPLE_RATE
    if duration_seconds < 1:
        return 0
    magnitude = np.abs(samples).astype(np.float64)
    power = float(np.mean(magnitude**2))
    snr_db = 10 * np.log10(power / (np.percentile(magnitude**2, 5) + EPSILON) + 1e-300)
    crest_factor_db = 20 * np.log10(magnitude.max() / (np.sqrt(power) + EPSILON) + 1e-300)
    points = (
        _get_band_points(snr_db, [(20, 30), (10, 20), (5, 10)]),
        5,  # for the sample rate
        _get_band_points(100 * float(np.mean(magnitude > 0.95)), [(5, -20), (1, -10), (0.1, -5)]),
        _get_band_points(100 * float(np.mean(magnitude < 0.01)), [(50, -15), (30, -10), (20, -5)]),
        _get_band_points(crest_factor_db, [(20, 10), (15, 7), (10, 5)]),
        10 if 30 <= duration_seconds <= 300 else 5 if 10 <= duration_seconds <= 600 else 0,
        0 if has_music else 10,
    )
    return min(100, max(0, 50 + sum(points)))


def _compute_length_score(word_count: int, character_count: int) -> float:
    bands = ((5, 20, 30, 150, 1.0), (3, 30, 20, 200, 0.8), (1, 50, 10, 300, 0.6))
    return next(
        (
            score
            for min_words, max_words, min_characters, max_characters, score in bands
            if min_words <= word_count <= max_words
            and min_characters <= character_count <= max_characters
        ),
        0.2,
    )


def compute_text_quality(text: str) -> float:
    """Return the score of the Persian `text`, from 0 to 1."""
    words = text.translate(_LETTER_NORMALIZATION).split()
    if not words:
        return 0.0
    text = " ".join(words)
    character_count, word_count, distinct_letters = (
        len(text),
        len(words),
        _PERSIAN_LETTERS.intersection(text),
    )
    punctuation_count = sum(unicodedata.category(character).startswith("P") for character in text)
    character_score = (
        0.6 * sum(character in _PERSIAN_LETTERS for character in text) / character_count
        + min(0.2, 10 * sum(map(str.isdigit, text)) / character_count)
        + min(0.15, 5 * punctuation_count / character_count)
    )
    sentence_score = (
        0.3 * (text[-1] in ".!?؟")
        + 0.2 * ("\u0600" <= text[0] <= "\u06ff")
        + 0.5 * any(marker in text for marker in _VERB_MARKERS)
    )
    max_occurrence_count = max(Counter(words).values())
    repetition_score = (
        1.0
        if word_count < 3
        else max(0, len(set(words)) / word_count - min(0.5, 3 * max_occurrence_count / word_count))
    )
    complexity_score = (
        0.4 * sum(word in _COMMON_WORDS for word in words) / word_count
        + 0.4 * (1 - min(0.5, sum(map(len, words)) / word_count / 15))
        + 0.2 * (1 - min(0.3, 2 * (text.count("،") + text.count("؛")) / word_count))
    )
    coverage_score = min(
        1,
        len(distinct_letters) / 33
        + 0.2 * bool(distinct_letters & set("اآوی") and distinct_letters & set("بپتدکگ")),
    )
    secondary_score = (
        _compute_length_score(word_count, character_count)
        + repetition_score
        + complexity_score
        + coverage_score
    )
    return 0.2 * (min(1, character_score) + sentence_score) + 0.15 * secondary_score
