"""Tests the removal of unpaired quotation marks."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from builders.text.quotes import remove_unpaired_quotes


@pytest.mark.parametrize(
    ("text", "expected_text"),
    [
        ("او گفت: «بیا.", "او گفت: بیا."),
        ("برو.» و گفت: «بیا.", "برو. و گفت: بیا."),
        ('Go," he said, "and stay.', "Go, he said, and stay."),
        ("“He said ‘no’ twice.", "He said ‘no’ twice."),
        ("'Stay here.", "Stay here."),
        ("Stay here.’", "Stay here."),
        ("Il dit : « Viens.", "Il dit : Viens."),
        ("Jdi,“ řekl.", "Jdi, řekl."),
    ],
)
def test_unpaired_quotes_are_removed(text, expected_text):
    assert remove_unpaired_quotes(text) == expected_text


@pytest.mark.parametrize(
    "text",
    [
        "او گفت: «بیا.»",
        "„Jdi,“ řekl.",
        "»Geh«, sagte er.",
        "Il dit : « Viens. »",
        '"Go," he said, "and stay."',
        "'tis the boys' dog, isn’t it, in the '90s?",
    ],
)
def test_pairs_and_apostrophes_are_preserved(text):
    assert remove_unpaired_quotes(text) == text


@given(st.lists(st.sampled_from(["«a", "b»", "c", "«d»", "e.»"]), max_size=12))
def test_guillemets_are_balanced_and_words_are_preserved(words):
    text = remove_unpaired_quotes(" ".join(words))
    assert text.count("«") == text.count("»")
    assert [word.strip("«»") for word in text.split()] == [word.strip("«»") for word in words]
