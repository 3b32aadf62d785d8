"""Optional marks do not change a word, and the punctuation of an address is spoken."""

import pytest

from builders.text.languages.registry import find_language
from tests.text.test_spoken_forms import has_spoken_form


@pytest.mark.parametrize(
    ("language_code", "marked_word", "word", "expected"),
    [
        ("ru", "Ста\u0301рый", "старый", True), ("ru", "ещё", "еще", True), ("ru", "мой", "мои", False),
        ("uk", "моя\u0301", "моя", True), ("uk", "пʼять", "п'ять", True), ("uk", "її", "іі", False),
        ("bg", "пѐсен", "песен", True), ("mk", "ѓон", "гон", False), ("hr", "grȃd", "grad", True),
        ("hr", "kuća", "kuca", False), ("en", "naïve", "naive", True), ("tr", "İzmir", "izmir", True),
        ("he", "שָׁלוֹם", "שלום", True), ("ar", "كَتَبَ", "كتب", True), ("ro", "şi", "și", True),
        ("es", "habló", "hablo", False), ("de", "schön", "schon", False), ("el", "ὅλα", "όλα", True),
    ],
)  # fmt: skip
def test_only_optional_marks_are_ignored(language_code, marked_word, word, expected):
    compute_key = find_language(language_code).compute_phonetic_key
    assert (compute_key(marked_word) == compute_key(word)) == expected


def test_a_marked_word_is_also_scored_without_its_marks():
    assert find_language("ru").get_spelling_variants("за\u0301мок", "замог") == ("замок",)


@pytest.mark.parametrize(
    ("language_code", "written_form", "expected"),
    [
        ("en", "at example.com.", "at example dot com."),
        ("en", "jo_b@example.org,", "jo underscore b at example dot org,"),
        ("en", "www.example.net/forms", "w w w dot example dot net slash forms"),
        ("en", "report2.pdf", "report two dot pdf"), ("en", "#garden #1", "hashtag garden number one"),
        ("en", "example.com/?a=b", None), ("fr", "exemple.fr", None), ("de", "ard.de", "ard Punkt de"),
        ("en", "docs/notes.pdf", "docs slash notes dot pdf"), ("en", r"C:\Users\notes.txt", None),
        ("en", "main.c", "main dot c"), ("en", "Amazon.Com", "Amazon dot Com"),
        ("cs", "www.psp.cz", "vé vé vé tečka psp tečka cé zet"),
        ("en", "a Ph.D. in the U.S.", "a Ph.D. in the U.S."), ("sv", "t.ex. nu", "t.ex. nu"),
    ],
)  # fmt: skip
def test_an_address_is_spelled_out_or_unknown(language_code, written_form, expected):
    assert find_language(language_code).get_default_spoken_text(written_form.split()) == expected


@pytest.mark.parametrize(
    ("written_form", "spoken_form", "expected"),
    [
        ("notes.text", "notes dot text", True),
        ("left.then", "left then", True),
        ("example.com", "example com", False),
    ],
)
def test_only_a_doubtful_period_is_optional(written_form, spoken_form, expected):
    assert has_spoken_form(written_form, spoken_form, find_language("en")) == expected
