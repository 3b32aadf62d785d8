"""Verbalization, phonetic keys and normalization in each language."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from num2words import num2words

from builders.text.languages.registry import find_language
from builders.text.sentences import is_sentence_end
from builders.text.words import find_matching_forms, has_digit, strip_punctuation

CZECH, PERSIAN = find_language("cs"), find_language("fa")


def has_spoken_form(written_form, spoken_form, language=CZECH):
    """Return whether `spoken_form` verbalizes `written_form`, whose words are separated by "|"."""
    parts = [
        alternatives
        for verbalization in language.verbalize_words(written_form.split("|"))
        for alternatives in verbalization.parts
    ]
    return find_matching_forms(parts, [(spoken_form,)], language.compute_phonetic_key) is not None


@pytest.mark.parametrize(
    ("written_form", "spoken_form"),
    [
        ("21", "jedenadvacet"), ("21", "dvaceti jedna"), ("35", "třiceti pěti"), ("2", "dvěma"),
        ("5.", "pátému"), ("23.", "dvacáté třetí"), ("42.", "dvaačtyřicáté"), ("1.", "prvém"),
        ("135.", "sto třicátý pátý"), ("200", "dvou set"), ("1998.", "devatenáct set devadesát osm"),
        ("1998", "tisíc devět set devadesát osm"), ("2015", "dva tisíce patnáct"),
        ("2 000 000 000", "dvě miliardy"), ("27.|10.", "dvacátého sedmého října"),
        ("27.10.2015", "dvacátého sedmého desátý dva tisíce patnáct"), ("14.30", "čtrnáct třicet"),
        ("9:05", "devět hodin pět minut"), ("3,5", "tři a půl"), ("0,25", "nula celá dvacet pět"),
        ("§|97|odst.|3", "paragrafu devadesát sedm odstavce tři"), ("5%", "pěti procent"),
        ("č.|353/2003|Sb.,", "číslo tři sta padesát tři lomeno dva tisíce tři Sbírky"),
        ("10|Kč", "deset korun"), ("tzv.", "takzvaných"), ("11|hod.", "jedenácti hodin"),
        ("resp.", "respektive"), ("Mgr.", "magistra"), ("JUDr.", "doktor"), ("ČR", "České republiky"),
        ("ČSSD", "čé es es dé"), ("II", "druhé"), ("10-15", "deset až patnáct"), ("5letý", "pětiletý"),
    ],
)  # fmt: skip
def test_czech_verbalizations(written_form, spoken_form):
    assert has_spoken_form(written_form, spoken_form)


@pytest.mark.parametrize(
    ("written_form", "spoken_form"),
    [
        ("12", "dvacet jedna"),
        ("5", "pátý"),
        ("3,05", "tři celé pět"),
        ("-5", "pět"),
        ("100", "sto jedna"),
        ("V", "ve"),
    ],
)
def test_incorrect_verbalizations_do_not_match(written_form, spoken_form):
    assert not has_spoken_form(written_form, spoken_form)


@given(st.integers(0, 999_999), st.integers(1, 1000))
def test_a_verbalization_matches_only_its_number(number, offset):
    spoken_form = num2words(number, lang="cs")
    assert has_spoken_form(str(number), spoken_form)
    assert not has_spoken_form(str(number + offset), spoken_form)


@pytest.mark.parametrize(
    "pair",
    ["byli byly", "led let", "shoda zhoda", "Praha praha", "mě mně", "objet oběd", "jsem sem"],
)
def test_homophones_have_equal_phonetic_keys(pair):
    assert len(set(map(CZECH.compute_phonetic_key, pair.split()))) == 1


@pytest.mark.parametrize(
    "pair", ["ti ty", "byl pil", "se ze", "který která", "může nemůže", "11 1"]
)
def test_non_homophones_have_different_phonetic_keys(pair):
    assert len(set(map(CZECH.compute_phonetic_key, pair.split()))) == 2


@pytest.mark.parametrize(
    ("word", "next_word", "expected"),
    [
        ("tzv.", "Lex", False),
        ("5.", "ledna", False),
        ("1998.", "Potom", True),
        ("Sb.", "Děkuji", True),
        ("ano?", "Ne", True),
    ],
)
def test_sentence_end_detection(word, next_word, expected):
    assert is_sentence_end(word, next_word, CZECH) == expected


@pytest.mark.parametrize(
    ("language_code", "written_form", "expected"),
    [
        ("en", "$5 million", "five million dollars"), ("en", "£6.5 million", "six point five million pounds"),
        ("en", "$1.25.", "one dollar and twenty-five cents."), ("en", "$1", "one dollar"),
        ("en", "1990s", "nineteen nineties"), ("en", "1905", "nineteen oh-five"),
        ("en", "1,200", "one thousand two hundred"), ("en", "3.14", "three point one four"),
        ("en", "7:00", "seven o'clock"), ("en", "9:05", "nine oh five"), ("en", "21st", "twenty-first"),
        ("en", "50 km", "fifty kilometers"), ("en", "1kg", "one kilogram"),
        ("en", "-5°C", "minus five degrees Celsius"),
        ("en", "Henry VIII", "Henry the eighth"), ("en", "Chapter IV", "Chapter four"),
        ("en", "the part I like", "the part I like"), ("en", "2-3%", "two to three percent"),
        ("en", "Mt. Hood", "Mount Hood"), ("de", "2,5 %", "zwei Komma fünf Prozent"),
        ("de", "1.200 €", "eintausendzweihundert Euro"), ("fr", "$20", "vingt dollars"),
        ("ru", "2 км", "два километра"), ("sk", "5. mája", None), ("sk", "5-6", None), ("xx", "5", None),
        ("en", "1½ cups", None), ("en", "an IV drip", None), ("en", "Malcolm X", None),
        ("en", "$5-10 million", None), ("en", "1st-2nd", None), ("en", "1:30:05", None),
        ("en", "$5 Million", "five Million dollars"), ("en", "Main St. is", "Main Street is"),
        ("en", "2.5-million", "two point five million"), ("de", "3-mal", "drei mal"),
        ("de", "10.30 Uhr", None), ("fr", "1er", None), ("fr", "XIXe", None), ("it", "1° maggio", None),
        ("cs", "Karel IV. stavěl", "Karel čtvrtý stavěl"), ("fa", "۲/۵ درصد", "دو ممیز پنج درصد"),
    ],
)  # fmt: skip
def test_the_default_spoken_text_or_none(language_code, written_form, expected):
    assert find_language(language_code).get_default_spoken_text(written_form.split()) == expected


@pytest.mark.parametrize(
    ("written_form", "spoken_form", "expected"),
    [
        ("125", "a hundred and twenty five", True), ("1,200", "twelve hundred", True),
        ("10.30", "ten thirty", True), ("2.5", "two five", False), ("2-3", "twenty three", False),
        ("-5", "five", False), ("neighbours", "neighbors", True), ("our", "or", False),
    ],
)  # fmt: skip
def test_english_verbalizations(written_form, spoken_form, expected):
    assert has_spoken_form(written_form, spoken_form, find_language("en")) == expected


def test_vowel_signs_are_part_of_a_word():
    hindi = find_language("hi")
    assert (
        len({hindi.compute_phonetic_key(strip_punctuation(word)) for word in ("का", "की", "के।")})
        == 3
    )


@pytest.mark.parametrize(
    "text", ["ماه می سال بعد", "جام می را نوشید", "میگو", "که ای مرد", "خانۀ من"]
)
def test_persian_normalization_preserves_correct_words(text):
    words = PERSIAN.normalize_text(text).split()
    assert words == text.split() and set(
        map(PERSIAN.get_word_separator, words, words[1:], strict=False)
    ) <= {" "}


def test_persian_is_normalized_to_a_canonical_spelling():
    assert PERSIAN.normalize_text("كتاب هاي 12 ميشود?") == "کتاب های ۱۲ می\u200cشود؟"
    assert PERSIAN.normalize_text("میدان میوه") == "میدان میوه"
    assert (
        PERSIAN.get_word_separator("می", "رود"),
        PERSIAN.get_word_separator("کتاب", "ها"),
        PERSIAN.get_word_separator("او", "رفت"),
    ) == ("\u200c", "\u200c", " ")


@pytest.mark.parametrize(
    ("written_form", "spoken_form"),
    [("۱۲،", "دوازده،"), ("۳.۵", "سه ممیز پنج"), ("۲۰%", "بیست درصد"), ("۵ام", "پنجم")],
)
def test_persian_numbers(written_form, spoken_form):
    assert PERSIAN.get_default_spoken_text([written_form]) == spoken_form


def test_persian_times_and_thousands():
    assert PERSIAN.get_default_spoken_text(["ساعت", "۹.۴۵"]) == "ساعت نه و چهل و پنج"
    assert PERSIAN.get_default_spoken_text([PERSIAN.normalize_text("2،000")]) == "دو هزار"


@given(
    st.text("0123456789۱۲.,:/-%§aAč²½ ", min_size=1, max_size=30),
    st.sampled_from(["cs", "fa", "en", "de"]),
)
def test_spoken_text_never_contains_digits(text, language_code):
    language = find_language(language_code)
    assert not has_digit(language.get_default_spoken_text(text.split()) or "")
    assert language.get_default_spoken_text(re.findall("[0-9]+", text)) is not None
