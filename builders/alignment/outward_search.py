"""Recognises a recording from its middle outwards, until the hypothesis covers the transcript."""

import math
from collections.abc import Sequence

from rapidfuzz import fuzz

from builders.alignment.anchors import Anchor, find_anchors, find_unique_matches
from builders.audio.windows import plan_windows
from builders.inference.cached_recognizer import CachedRecognizer
from builders.speech.hypothesis import RecognizedWindow
from builders.text.languages.base import Language

FAST_SPEECH_WORDS_PER_SECOND = (
    2.5  # fast speech, so that the first iteration stays within the transcript
)
OUTER_ANCHOR_COUNT = 8  # anchors at each end from which the missing word count is estimated
# A reference prefix of up to this length counts as matched at this similarity. The suffix is
# compared as the prefix of the reversed reference.
MAX_PREFIX_WORDS, MIN_PREFIX_SIMILARITY_PERCENT = 6, 65
MIN_REORDERED_WORD_FRACTION = 0.3  # of a window's words, which match the reference out of order


def _estimate_missing_word_count(anchors: Sequence[Anchor]) -> int:
    """Return how many more words must be recognised before the first of `anchors`."""
    unanchored_word_count = anchors[0][0] - 1
    # The margin allows for untranscribed speech.
    margin_word_count = min(40, 2 * unanchored_word_count + 6) if unanchored_word_count else 0
    return (
        max(
            reference_index - hypothesis_index
            for reference_index, hypothesis_index in anchors[:OUTER_ANCHOR_COUNT]
        )
        + margin_word_count
    )


def _is_prefix_matched(reference: Sequence[str], hypothesis: Sequence[str], anchor: Anchor) -> bool:
    """Return whether the first words of `reference` occur in `hypothesis` before `anchor`.

    If not, untranscribed speech may separate them from the recognised audio.
    """
    if anchor[0] <= 2:
        return True
    reference_prefix = "".join(reference[: min(MAX_PREFIX_WORDS, anchor[0] - 1)])
    hypothesis_prefix = "".join(hypothesis[: anchor[1]])
    return (
        len(hypothesis_prefix) >= len(reference_prefix)
        and fuzz.partial_ratio(reference_prefix, hypothesis_prefix) >= MIN_PREFIX_SIMILARITY_PERCENT
    )


def _estimate_missing_window_count(
    reference: Sequence[str],
    hypothesis: Sequence[str],
    anchors: Sequence[Anchor],
    recognized_window_count: int,
) -> int:
    """Return how many windows to recognise before the start of `hypothesis`.

    `hypothesis` covers `recognized_window_count` windows. Reversed inputs give the count for the
    end.
    """
    missing_window_count = math.ceil(
        0.8 * _estimate_missing_word_count(anchors) * recognized_window_count / len(hypothesis)
    )
    if missing_window_count <= 0 and not _is_prefix_matched(reference, hypothesis, anchors[0]):
        return max(2, recognized_window_count // 16)
    return max(0, missing_window_count)


def recognize_covering_windows(
    reference: Sequence[str], recognizer: CachedRecognizer, language: Language
) -> list[RecognizedWindow]:
    """Return the recognised windows that cover `reference`, the transcript's phonetic keys."""
    window_seconds = recognizer.window_seconds
    windows = plan_windows(recognizer.track.loudness, window_seconds)
    start = stop = len(windows) // 2
    left_window_count = right_window_count = max(
        1, round(0.5 * len(reference) / FAST_SPEECH_WORDS_PER_SECOND / window_seconds)
    )
    recognized_windows: list[RecognizedWindow] = []
    while True:
        left_windows, right_windows = (
            windows[max(0, start - left_window_count) : start],
            windows[stop : stop + right_window_count],
        )
        if not left_windows and not right_windows:
            return recognized_windows
        new_windows = recognizer.recognize_windows(left_windows + right_windows)
        recognized_windows = (
            new_windows[: len(left_windows)] + recognized_windows + new_windows[len(left_windows) :]
        )
        start, stop = start - len(left_windows), stop + len(right_windows)
        hypothesis = [
            language.compute_phonetic_key(word.text)
            for window in recognized_windows
            for word in window.words
        ]
        anchors = find_anchors(reference, hypothesis, range(len(reference)), range(len(hypothesis)))
        if len(anchors) < OUTER_ANCHOR_COUNT:
            left_window_count = right_window_count = max(2, len(recognized_windows) // 2)
            continue
        reversed_anchors = [
            (len(reference) - 1 - reference_index, len(hypothesis) - 1 - hypothesis_index)
            for reference_index, hypothesis_index in reversed(anchors)
        ]
        left_window_count = _estimate_missing_window_count(
            reference, hypothesis, anchors, len(recognized_windows)
        )
        right_window_count = _estimate_missing_window_count(
            _reverse_phonetic_keys(reference),
            _reverse_phonetic_keys(hypothesis),
            reversed_anchors,
            len(recognized_windows),
        )
        # A passage that is read out of order lies outside the anchors, and may continue further.
        match_indices = {index for _, index in find_unique_matches(reference, hypothesis)}
        first_range = range(len(recognized_windows[0].words))
        last_range = range(len(hypothesis) - len(recognized_windows[-1].words), len(hypothesis))
        step_window_count = max(2, len(recognized_windows) // 8)
        if first_range.stop <= anchors[0][1] and _is_matched(first_range, match_indices):
            left_window_count = max(left_window_count, step_window_count)
        if last_range.start > anchors[-1][1] and _is_matched(last_range, match_indices):
            right_window_count = max(right_window_count, step_window_count)


def _is_matched(word_range: range, match_indices: set[int]) -> bool:
    match_count = len(match_indices.intersection(word_range))
    return match_count > MIN_REORDERED_WORD_FRACTION * len(word_range)


def _reverse_phonetic_keys(keys: Sequence[str]) -> list[str]:
    return [key[::-1] for key in reversed(keys)]
