"""Tests of the report's slider scales and word marks, without a browser."""

import math
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from builders.release.tools.report.controls import NULL_CODE
from builders.release.tools.report.slider_scale import compute_slider_scale
from builders.release.tools.report.word_marks import mark_words
from builders.text.languages.registry import find_language

FINITE_VALUES = st.integers(-(10**7), 10**7).map(lambda value: value / 1000)


@given(
    st.lists(FINITE_VALUES, min_size=1, max_size=30),
    FINITE_VALUES | st.sampled_from([math.inf, -math.inf, 1e300]),
)
def test_scale_encloses_the_values_and_is_linear_between_its_ticks(column_values, threshold):
    scale = compute_slider_scale(np.array(column_values), threshold, False, (-math.inf, math.inf))
    values = sorted(set(scale.values))
    assert values[0] - 1e-6 <= min(column_values) and max(column_values) <= values[-1] + 1e-6
    assert len(values) + 2 < NULL_CODE
    steps = np.diff([v for v in values if min(scale.tick_labels) <= v <= max(scale.tick_labels)])
    assert np.allclose(steps, steps[:1], rtol=1e-3)


def test_outliers_and_a_distant_threshold_are_off_the_scale():
    column_values = np.array([*np.linspace(2, 6, 2000), 300])
    scale = compute_slider_scale(column_values, 3600, False, (0, math.inf))
    assert list(scale.tick_labels.values()) == ["2", "3", "4", "5", "6+"]
    assert max(scale.values) == 300


def format_marks(text, other_text, scores, language="en", field="score"):
    """Return both texts with [] around a different word, and ! after a deciding word."""
    word_rows = [
        {"char_start": match.start(), field: scores.get(match[0], 0)}
        for match in re.finditer(r"[\w%]+", text)
    ]
    return [
        " ".join(
            (f"[{word.text}]" if word.is_different else word.text)
            + "!" * bool(word.decided_columns)
            for word in words
        )
        for words in mark_words(text, word_rows, other_text, find_language(language))
    ]


@pytest.mark.parametrize(
    ("text", "other_text", "scores", "expected"),
    [
        ("10 men on it", "ten men of it", {"on": -9}, ["10 men [on]! it", "ten men [of]! it"]),
        ("21 cats ran", "twenty one dogs ran", {"cats": -9}, ["21 [cats]! ran", "twenty one [dogs]! ran"]),
        ("10 men", "two men", {"10": -50}, ["[10]! men", "[two]! men"]),
        ("a big red bus", "the big bus", {"a": -2, "red": -9}, ["[a] big [red]! bus", "[the] big bus"]),
        ("we go home", "we all go home", {"go": -50}, ["we go home", "we [all]! go home"]),
        ("we go", "we go home", {"go": -50}, ["we go", "we go [home]!"]),
        ("“we — go”", "we go", {"go": -7}, ["“we — go”!", "we go"]),
    ],
)  # fmt: skip
def test_deciding_word_is_marked_apart_from_other_differences(text, other_text, scores, expected):
    assert format_marks(text, other_text, scores) == expected


def test_highest_error_probability_decides():
    marks = format_marks("we go home", None, {"go": 0.9, "we": 0.1}, field="error_probability")
    assert marks == ["we go! home", ""]


def test_most_doubtful_word_decides_a_confidence():
    word_rows = [
        {"char_start": 0, "error_probability": 0.1},
        {"char_start": 3, "error_probability": 0.6},
    ]
    words, _ = mark_words("we go", word_rows, None, find_language("en"))
    assert ["word_confidence" in word.decided_columns for word in words] == [False, True]
