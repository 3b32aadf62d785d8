from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from builders.alignment.boundaries import find_word_boundaries
from builders.audio.loudness import Loudness
from builders.audio.span import FRAME_SAMPLES, SAMPLE_RATE, Span
from builders.audio.windows import plan_windows
from builders.speech.recognizer import Word
from builders.speech.whisper.model import trim_leading_pause


def create_loudness(segments):
    """Return a `Loudness` and the span of each of `segments`, given as (frame count, dB).

    The speech level is modulated, because a constant level is classified as noise.
    """
    levels = np.concatenate(
        [np.full(frame_count, level_db, np.float32) for frame_count, level_db in segments]
    )
    levels -= 12 * (levels > -30) * (np.arange(len(levels)) % 20 < 7)
    positions = np.cumsum([0, *(frame_count for frame_count, _ in segments)]) * FRAME_SAMPLES
    return Loudness(levels), [Span(int(start), int(end)) for start, end in pairwise(positions)]


@given(
    st.lists(
        st.tuples(st.integers(35, 90), st.integers(8, 200), st.integers(-15, 4)),
        min_size=2,
        max_size=12,
    )
)
def test_boundaries_lie_in_pauses_despite_timestamp_errors(words):
    loudness, spans = create_loudness(
        [
            (50, -70),
            *(segment for length, pause, _ in words for segment in ((length, -15), (pause, -70))),
        ]
    )
    true_spans = spans[1::2]
    recognized_spans = [
        Span(span.start + error * FRAME_SAMPLES, span.end - 8 * FRAME_SAMPLES)
        for span, (_, _, error) in zip(true_spans, words, strict=True)
    ]
    boundaries = find_word_boundaries(
        recognized_spans, [True] * (len(recognized_spans) + 1), loudness
    )
    for (start_boundary, end_boundary), previous_pause, next_pause in zip(
        boundaries, spans[0::2], spans[2::2], strict=False
    ):
        assert previous_pause.start <= start_boundary.position <= previous_pause.end
        assert next_pause.start <= end_boundary.position <= next_pause.end
    assert all(
        previous[1].position <= current[0].position for previous, current in pairwise(boundaries)
    )


def test_clip_ends_in_pause_before_later_click():
    loudness, (_, word, pause, click, _) = create_loudness(
        [(50, -70), (60, -15), (300, -70), (3, -10), (100, -70)]
    )
    ((_, end_boundary),) = find_word_boundaries([Span(word.start, click.end)], [True], loudness)
    assert pause.start < end_boundary.position < pause.start + 0.3 * SAMPLE_RATE


def test_clip_includes_low_energy_final_consonant():
    loudness, (_, word, _, burst, _) = create_loudness(
        [(50, -70), (60, -15), (7, -70), (6, -40), (100, -70)]
    )
    ((_, end_boundary),) = find_word_boundaries([word], [True], loudness)
    assert end_boundary.position > burst.end


def test_clip_includes_word_decay_masked_by_noise():
    loudness, (_, word, pause, _) = create_loudness([(100, -37), (60, -15), (150, -37), (60, -15)])
    (_, end_boundary), _ = find_word_boundaries(
        [word, Span(pause.end, pause.end + SAMPLE_RATE // 2)], [True] * 2, loudness
    )
    assert pause.start + 0.4 * SAMPLE_RATE < end_boundary.position < pause.end


def test_first_whisper_word_excludes_preceding_jingle():
    loudness, (jingle, pause, word, _) = create_loudness(
        [(150, -15), (25, -70), (40, -15), (50, -70)]
    )
    adjusted_word = trim_leading_pause(Word("slovo", Span(0, word.end)), loudness)
    ((start_boundary, _),) = find_word_boundaries([adjusted_word.span], [True], loudness)
    assert jingle.end <= start_boundary.position <= pause.end


def test_pause_is_not_assigned_across_short_word():
    loudness, (pause, short_word, word, _) = create_loudness(
        [(100, -70), (15, -15), (60, -15), (100, -70)]
    )
    early_spans = [
        Span(short_word.start - 18 * FRAME_SAMPLES, short_word.start),
        Span(short_word.start, word.end),
    ]
    first_boundaries, second_boundaries = find_word_boundaries(early_spans, [True, False], loudness)
    assert first_boundaries[0].position < pause.end
    assert second_boundaries[0].pause_samples == 0


@given(
    st.lists(st.tuples(st.integers(10, 7000), st.integers(0, 500)), min_size=1, max_size=12),
    st.sampled_from([16, 30]),
)
def test_windows_cover_all_speech_once_and_omit_long_silences(frame_counts, max_seconds):
    loudness, spans = create_loudness(
        [segment for speech, pause in frame_counts for segment in ((speech, -15), (pause, -70))]
        + [(20, -70)]
    )
    windows = plan_windows(loudness, max_seconds)
    pieces = [piece for window in windows for piece in window.pieces]
    assert all(
        sum(piece.length for piece in window.pieces) <= max_seconds * SAMPLE_RATE
        for window in windows
    )
    assert all(previous.end <= current.start for previous, current in pairwise(pieces))
    assert all(
        sum(piece.overlap(speech) for piece in pieces) == speech.length for speech in spans[:-1:2]
    )
    assert all(
        sum(piece.overlap(pause) for piece in pieces) < 0.7 * SAMPLE_RATE for pause in spans[1::2]
    )
