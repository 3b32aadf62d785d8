"""The context of a Czech number selects its default form and the spelling of homophones."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from builders.alignment.verbalization import select_spoken_form
from builders.text.languages.registry import find_language
from builders.text.words import find_matching_forms
from tests.text.test_spoken_forms import has_spoken_form

CZECH = find_language("cs")


@pytest.mark.parametrize(
    ("written_form", "expected"),
    [
        ("45 m", "čtyřicet pět metrů"), ("45m", "čtyřicet pět metrů"), ("1 km", "jeden kilometr"),
        ("3 kg", "tři kilogramy"), ("2 Kč", "dvě koruny"), ("1,5 l", "jedna celá pět litru"),
        ("od 2 m", "od dvou metrů"), ("po 12 letech", "po dvanácti letech"),
        ("k 25 %", "k dvaceti pěti procentům"), ("se 4 ženami", "se čtyřmi ženami"),
        ("ze 3000", "ze tří tisíc"), ("od 1000", "od tisíce"), ("20 TWh", "dvacet terawatthodin"),
        ("od roku 2008 do 2010", "od roku dva tisíce osm do dva tisíce deset"),
        ("pro 126. Konstatuji", "pro sto dvacet šest Konstatuji"), ("je 16. bod", "je šestnáctý bod"),
    ],
)  # fmt: skip
def test_the_default_form_is_grammatical(written_form, expected):
    assert CZECH.get_default_spoken_text(written_form.split()) == expected


@pytest.mark.parametrize(
    ("written_form", "spoken_form", "expected"),
    [
        ("roce|2008", "roce dvě tisíce osum", True), ("roce|2008", "roce dvou tisíc osmi", False),
        ("roku|1989", "roku tisíc devět set devětaosmdesát", True), ("2000", "dvou tisíc", True),
        ("2000", "dva tisícům", False), ("od|12|let", "od dvanáct let", True),
    ],
)  # fmt: skip
def test_only_impossible_forms_are_excluded(written_form, spoken_form, expected):
    assert has_spoken_form(written_form, spoken_form) == expected


@given(st.integers(1000, 2099), st.integers(1000, 2099))
def test_a_year_matches_only_itself(year, other_year):
    spoken_form = CZECH.get_default_spoken_text(["roku", str(year)])
    assert has_spoken_form(f"roku|{other_year}", spoken_form) == (year == other_year)


@pytest.mark.parametrize(
    ("number", "recognized_word"), [("45", "metrů"), ("45", "metru"), ("1,5", "metrů")]
)
def test_a_homophone_has_the_spelling_of_the_recognizer(number, recognized_word):
    parts = CZECH.verbalize_words([number, "m"])[1].parts
    assert find_matching_forms(parts, [(recognized_word,)], CZECH.compute_phonetic_key) == [
        recognized_word
    ]


def test_an_unspelled_homophone_has_the_standard_spelling():
    (forms,) = CZECH.verbalize_words(["45", "m"])[1].parts
    log_probs = dict.fromkeys(forms, -20.0) | {"metru": 0.0, "metrů": -4.0}
    assert select_spoken_form([log_probs], None, CZECH) == "metrů"
