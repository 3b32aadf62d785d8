"""Tests the Persian lexicon, comparison by sound, and the reading of Persian books."""

import random
from itertools import groupby

import pytest

from builders.text.document import read_document
from builders.text.languages.registry import find_language
from builders.text.transcript import join_tokens

PERSIAN, ZWNJ = find_language("fa"), "\u200c"
GHAZAL = [
    ("دل من باز هوای تو به سر دارد و بس", "شب تنهایی من چشم به در دارد و بس"),
    ("باغبان گرچه گل سرخ فراوان چیده", "از دل تنگ من او نیم خبر دارد و بس"),
    ("هر که در کوی تو یک بار قدم بگذارد", "تا ابد آرزوی بار دگر دارد و بس"),
]
MASNAVI = [
    ("یکی مرد دانا به بازار رفت", "به امید دیدار دلدار رفت"),
    ("چو خورشید بر کوه بنهاد پای", "برآمد ز هر سوی آواز نای"),
    ("بدو گفت پیری که ای نیک‌نام", "چه جویی در این شهر هر صبح و شام"),
]


def read_sentences(tmp_path, text):
    """Return the text of each sentence of the Persian transcript `text`, and its couplet flag."""
    (path := tmp_path / "book.txt").write_text(text)
    tokens = read_document(path, "reader", "b", PERSIAN).tokens
    sentences = [list(group) for _, group in groupby(tokens, lambda token: token.sentence_id)]
    return [(join_tokens(sentence), sentence[0].is_in_couplet) for sentence in sentences]


@pytest.mark.parametrize(
    ("word", "expected_spelling"),
    [
        ("انایت", "عنایت"),
        ("خاهش", "خواهش"),
        ("موسای", "موسی"),
        ("اخیرن", "اخیراً"),
        ("سندوقچه", "صندوقچه"),
        ("قفلتهایشان", f"غفلت{ZWNJ}هایشان"),
        ("نمیپزیرفتید", f"نمی{ZWNJ}پذیرفتید"),
        ("ارامش", "آرامش"),
        ("مسئله", "مسئله"),
        ("مسأله", "مسأله"),
    ],
)
def test_most_frequent_spelling_of_a_sound(word, expected_spelling):
    assert PERSIAN.find_spellings(word)[0].text == expected_spelling


def test_lexicon_separates_non_words_from_words_outside_its_scope():
    assert PERSIAN.find_spellings("ژپغخث") == ()
    assert [PERSIAN.find_spellings(word) for word in ("۱۲", "PyTorch", "")] == [None] * 3
    assert PERSIAN.get_word_frequency("نهادید،", 5) > 2 > PERSIAN.get_word_frequency("نحادید", 5)


@pytest.mark.parametrize(
    ("text", "hypothesis", "is_same_sound"),
    [
        ("مطیع", "متی", True),
        ("عیسی", "ایسای", True),
        ("آنچه را", "آنچرا", True),
        (f"بهره{ZWNJ}مند", "بحرمند", True),
        ("قبلاً،", "قبلن", True),
        ("ارادهٔ خویش", "اراده خیش", True),
        ("قلمرو", "قلم روی", True),
        ("مرقس", "مرقوس", True),
        ("دانشجو", "دانشجوی", False),
        ("درست", "دروست", False),
        ("متی", "مطیع", False),
        ("یافته و", "یافت و", False),
        ("دنیایی", "دنیای", False),
        ("باد", "بعد", False),
        ("کارهای", "اعمال", False),
        ("بود", "", False),
    ],
)
def test_only_a_phonetic_spelling_scores_as_the_reference(text, hypothesis, is_same_sound):
    assert (hypothesis in PERSIAN.get_spelling_variants(text, hypothesis)) == is_same_sound


def test_any_substitution_of_homophonic_letters_finds_the_word():
    rng, letter_groups = random.Random(0), ("سصث", "زذضظ", "تط", "قغ", "حه")
    for word in "صداقت اضطراب مغازه تصحیح ثابت نظافت حقیقت لذت غلیظ".split() * 5:
        misspelling = "".join(
            rng.choice(next((group for group in letter_groups if letter in group), letter))
            for letter in word
        )
        assert word in [spelling.text for spelling in PERSIAN.find_spellings(misspelling)]


@pytest.mark.parametrize(
    "text",
    [
        *(
            f"او کتاب{separator}ها را دقیقاً می{separator}شمارد."
            for separator in (ZWNJ, "\u200f", "\u200e", "¬", "\u00ad", "\u200b", ZWNJ + "\u200f")
        ),
        f"او كتاب{ZWNJ}ها را دقيقاً مى{ZWNJ}شمارد.",
        f"او کِتــاب{ZWNJ}ها را دَقیقاً می{ZWNJ}شُمارَد.",
        "ﺍﻭ ﮐﺘﺎﺏﻫﺎ ﺭﺍ ﺩﻗﯿﻘﺎً ﻣﯽﺷﻤﺎﺭﺩ.",
    ],
)
def test_book_text_is_normalized(tmp_path, text):
    assert read_sentences(tmp_path, text) == [(f"او کتاب{ZWNJ}ها را دقیقاً می{ZWNJ}شمارد.", False)]


def test_missing_space_after_a_sentence_is_restored(tmp_path):
    sentences = read_sentences(tmp_path, "باران بارید.هوا سرد شد.و سال ۱۲ ه.ق بود.")
    assert [text for text, _ in sentences] == ["باران بارید.", "هوا سرد شد.", "و سال ۱۲ ه.ق بود."]


@pytest.mark.parametrize("poem", [GHAZAL, MASNAVI], ids=["ghazal", "masnavi"])
@pytest.mark.parametrize(
    ("line_separator", "couplet_separator"),
    [("\n", "\n\n"), ("\n", "\n"), ("\n\n", "\n\n"), (" *** ", "\n"), ("     ", "\n")],
)
def test_verse_is_split_into_couplets(tmp_path, poem, line_separator, couplet_separator):
    title = f"شعر نخست {poem[0][0]}"
    text = f"{title}\n\n{couplet_separator.join(map(line_separator.join, poem))}"
    assert read_sentences(tmp_path, text) == [
        (title, False),
        *((" ".join(couplet), True) for couplet in poem),
    ]


def test_lines_without_rhyme_are_not_couplets(tmp_path):
    lines = [first_line for first_line, _ in GHAZAL + MASNAVI]
    assert read_sentences(tmp_path, "\n".join(lines)) == [(" ".join(lines), False)]
