"""Finds where the voice changes in an alignment, with the segmentation model.

The model relabels a speaker after a long pause, so it is given the speech without its pauses.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise

import numpy as np

from builders.alignment.aligned_word import AlignedWord
from builders.alignment.run_segmentation import find_sentence_ranges
from builders.audio.span import FRAME_SAMPLES, Span, merge_spans, to_samples
from builders.audio.spectra import compute_mfcc
from builders.audio.track import Track
from builders.inference.inference_cache import InferenceCache
from builders.inference.overlap_detection import find_window_speaker_changes, predict_activity
from builders.speech.overlap import WINDOW_SAMPLES, OverlapDetector, SpeakerActivity
from builders.text.transcript import UNKNOWN_SPEAKER

WORD_PADDING_SAMPLES = to_samples(0.15)
HOP_SAMPLES = WINDOW_SAMPLES // 2
COMPARED_SAMPLES = to_samples(1.5)  # on each side of a sentence boundary
MIN_LABELED_FRACTION = 0.2  # of the compared frames, for a side to have a speaker label
# The model cannot compare the voice of a shorter sentence, so without a label, a long pause
# beside it ends a turn.
MIN_COMPARABLE_SENTENCE_SAMPLES, MIN_TURN_PAUSE_SAMPLES = to_samples(2), to_samples(1)
# A change inside a sentence rejects it, so windows that start this much earlier must confirm it.
CONFIRMATION_OFFSET_SAMPLES = (to_samples(3.5), to_samples(6.5))
CHANGE_TOLERANCE_SAMPLES = to_samples(0.3)
SWAPPED_SIDE_SAMPLES = to_samples(3)
# The model misses about a quarter of the changes between similar voices in one room, so the mean
# spectra of two sentences are compared too. The limit is for sides of the full length.
SPECTRUM_SIDE_SAMPLES, MIN_SPECTRUM_SIDE_SAMPLES = to_samples(5), to_samples(1)
MAX_SPECTRAL_DISTANCE = 4.5
MFCC_COUNT, QUIET_FRAME_QUANTILE = 20, 0.3


class _SpeechTimeline:
    """The concatenated speech around `word_spans`, whose positions are offsets in samples."""

    def __init__(
        self, cache: InferenceCache[OverlapDetector], track: Track, word_spans: Sequence[Span]
    ) -> None:
        def round_to_frame(position: int) -> int:
            return min(max(position, 0), track.length) // FRAME_SAMPLES * FRAME_SAMPLES

        self.cache, self.track = cache, track
        self.pieces = merge_spans(
            Span(
                round_to_frame(span.start - WORD_PADDING_SAMPLES),
                round_to_frame(span.end + WORD_PADDING_SAMPLES),
            )
            for span in word_spans
        )
        self.offsets = list(accumulate((piece.length for piece in self.pieces), initial=0))
        self.length = self.offsets[-1]

    def to_offset(self, position: int) -> int:
        """Return the offset of the recording's sample `position`."""
        index = max(0, bisect_right(self.pieces, position, key=lambda piece: piece.start) - 1)
        return self.offsets[index] + self.pieces[index].clamp(position) - self.pieces[index].start

    def create_window(self, start: int) -> Span:
        """Return the frame-aligned window from the offset `start`, shifted to fit the timeline."""
        start = max(0, min(start, self.length - WINDOW_SAMPLES)) // FRAME_SAMPLES * FRAME_SAMPLES
        return Span(start, min(start + WINDOW_SAMPLES, self.length))

    def find_pieces(self, window: Span) -> Iterator[Span]:
        """Yield the spans of the recording that form `window`."""
        first_index = bisect_right(self.offsets, window.start) - 1
        for index in range(first_index, bisect_left(self.offsets, window.end)):
            piece = self.pieces[index]
            shift = piece.start - self.offsets[index]
            yield Span(piece.clamp(window.start + shift), piece.clamp(window.end + shift))

    def predict_windows(self, windows: Sequence[Span]) -> list[tuple[Span, SpeakerActivity]]:
        """Return each of `windows` with its speaker activity."""
        inputs = [tuple(self.find_pieces(window)) for window in windows]
        return list(zip(windows, predict_activity(self.cache, self.track, inputs), strict=True))


def _get_sides(left: Span, right: Span, max_samples: int) -> tuple[Span, Span]:
    """Return the last `max_samples` of `left` and the first of `right`."""
    return (
        Span(max(left.start, left.end - max_samples), left.end),
        Span(right.start, min(right.end, right.start + max_samples)),
    )


def _find_dominant_label(window: Span, activity: SpeakerActivity, side: Span) -> int:
    """Return the most frequent speaker label in `side` of `window`, or 0 if there is none."""
    labels = activity.speaker_labels[
        Span(side.start - window.start, side.end - window.start).frames
    ]
    counts = np.bincount(labels, minlength=2)[1:]
    return int(counts.argmax()) + 1 if counts.max() > MIN_LABELED_FRACTION * len(labels) else 0


def _have_different_spectra(timeline: _SpeechTimeline, left: Span, right: Span) -> bool:
    """Return whether the mean MFCCs at the end of `left` and the start of `right` are distant.

    The squared Mahalanobis distance of one voice is inversely proportional to the duration.
    """
    sides = _get_sides(left, right, SPECTRUM_SIDE_SAMPLES)
    if min(side.length for side in sides) < MIN_SPECTRUM_SIDE_SAMPLES:
        return False
    means, covariances = [], []
    for side in sides:
        mfcc = compute_mfcc(timeline.track.read(*timeline.find_pieces(side)), MFCC_COUNT)
        frames = mfcc[mfcc[:, 0] >= np.quantile(mfcc[:, 0], QUIET_FRAME_QUANTILE), 1:]
        means.append(frames.mean(axis=0))
        covariances.append(np.cov(frames.T))
    difference = means[0] - means[1]
    distance = difference @ np.linalg.pinv(np.mean(covariances, axis=0)) @ difference
    duration_factor = sum(SPECTRUM_SIDE_SAMPLES / side.length for side in sides) / 2
    return bool(distance > MAX_SPECTRAL_DISTANCE * duration_factor)


def _has_change_between(
    timeline: _SpeechTimeline,
    left: Span,
    right: Span,
    predictions: Sequence[tuple[Span, SpeakerActivity]],
) -> bool:
    """Return whether the sentences `left` and `right` differ in any of `predictions`, or spectrally."""
    sides = _get_sides(left, right, COMPARED_SAMPLES)
    first_index = bisect_left(predictions, sides[1].end, key=lambda item: item[0].end)
    stop_index = bisect_right(predictions, sides[0].start, key=lambda item: item[0].start)
    label_sets = [
        {_find_dominant_label(window, activity, side) for side in sides}
        for window, activity in predictions[first_index:stop_index]
    ]
    has_voice = any(map(any, label_sets))
    return any(len(labels) > 1 for labels in label_sets) or (
        has_voice and _have_different_spectra(timeline, left, right)
    )


def _persists_when_swapped(timeline: _SpeechTimeline, change: Span) -> bool:
    """Return whether the sides of `change` get different labels in the reverse order too."""
    left, right = _get_sides(
        Span(0, change.start), Span(change.end, timeline.length), SWAPPED_SIDE_SAMPLES
    )
    (activity,) = predict_activity(
        timeline.cache,
        timeline.track,
        [(*timeline.find_pieces(right), *timeline.find_pieces(left))],
    )
    length = left.length + right.length
    # The speech beside the change is now at the two ends of the window.
    sides = _get_sides(Span(right.length, length), Span(0, right.length), COMPARED_SAMPLES)
    labels = {_find_dominant_label(Span(0, length), activity, side) for side in sides}
    return len(labels) > 1 and 0 not in labels


def _find_inner_changes(
    timeline: _SpeechTimeline,
    predictions: Sequence[tuple[Span, SpeakerActivity]],
    sentences: Sequence[Span],
) -> Iterator[Span]:
    """Yield the confirmed changes of `predictions` that lie inside one of `sentences`."""
    inner_changes = []
    for change in merge_spans(
        change for prediction in predictions for change in find_window_speaker_changes(*prediction)
    ):
        index = max(0, bisect_right(sentences, change.start, key=lambda span: span.start) - 1)
        if (
            sentences[index].start + CHANGE_TOLERANCE_SAMPLES <= change.start
            and change.end <= sentences[index].end - CHANGE_TOLERANCE_SAMPLES
        ):
            inner_changes.append(change)
    confirmations = [
        timeline.predict_windows(
            [timeline.create_window(change.middle - offset) for change in inner_changes]
        )
        for offset in CONFIRMATION_OFFSET_SAMPLES
    ]
    for change, *change_predictions in zip(inner_changes, *confirmations, strict=True):
        if all(
            any(
                max(other.start - change.end, change.start - other.end) <= CHANGE_TOLERANCE_SAMPLES
                for other in find_window_speaker_changes(*prediction)
            )
            for prediction in change_predictions
        ) and _persists_when_swapped(timeline, change):
            yield change


def find_sentence_word_spans(words: Sequence[AlignedWord]) -> list[list[Span]]:
    """Return the word spans of each sentence of `words` that has a timed word."""
    sentences = (
        [span for index in word_range if (span := words[index].span)]
        for word_range in find_sentence_ranges(words)
    )
    return list(filter(None, sentences))


def find_voice_changes(
    cache: InferenceCache[OverlapDetector], track: Track, words: Sequence[AlignedWord]
) -> list[int]:
    """Return the sorted midpoints, in samples, of those `words` that may begin another voice.

    Between sentences any doubt counts as a change, because it only ends a run. Predictions for
    `track` are cached in `cache`.
    """
    sentence_word_spans = find_sentence_word_spans(words)
    word_spans = [span for spans in sentence_word_spans for span in spans]
    timeline = _SpeechTimeline(cache, track, word_spans)
    if not timeline.length:
        return []
    predictions = timeline.predict_windows(
        sorted({timeline.create_window(start) for start in range(0, timeline.length, HOP_SAMPLES)})
    )
    sentences = [
        Span(timeline.to_offset(spans[0].start), timeline.to_offset(spans[-1].end))
        for spans in sentence_word_spans
    ]
    unlabeled_spans = {
        word.span for word in words if word.tokens and word.tokens[0].speaker == UNKNOWN_SPEAKER
    }
    positions = {
        next_spans[0].middle
        for (spans, next_spans), (left, right) in zip(
            pairwise(sentence_word_spans), pairwise(sentences), strict=True
        )
        if _has_change_between(timeline, left, right, predictions)
        or (
            next_spans[0] in unlabeled_spans
            and next_spans[0].start - spans[-1].end >= MIN_TURN_PAUSE_SAMPLES
            and min(left.length, right.length) < MIN_COMPARABLE_SENTENCE_SAMPLES
        )
    }
    midpoints = sorted(span.middle for span in word_spans)
    for change in _find_inner_changes(timeline, predictions, sentences):
        # A word within the change may belong to either voice, so it forms a turn of its own.
        start, last = (
            bisect_left(midpoints, offset, key=timeline.to_offset)
            for offset in (change.start, change.end)
        )
        positions.update(midpoints[start : last + 1])
    return sorted(positions)


def split_turns_at_changes(
    words: Sequence[AlignedWord], voice_changes: Sequence[int]
) -> list[AlignedWord]:
    """Return `words` with a new turn at each of the sorted sample positions `voice_changes`.

    Untimed words stay in the turn of the nearest timed word of their sentence.
    """
    split_words = list(words)
    for word_range in find_sentence_ranges(words) if voice_changes else ():
        position = next((span.middle for index in word_range if (span := words[index].span)), 0)
        for index in word_range:
            word = words[index]
            position = word.span.middle if word.span else position
            if change_count := bisect_right(voice_changes, position):
                tokens = tuple(
                    replace(token, turn_index=token.turn_index + change_count)
                    for token in word.tokens
                )
                split_words[index] = replace(word, tokens=tokens)
    return split_words
