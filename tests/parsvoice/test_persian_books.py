"""Tests respelling, clause structure and verse in builds of scripted Persian speech."""

from dataclasses import replace

import pytest

from builders.parsvoice.text_models.config import PersianTextModel, RuleBasedTextModel
from builders.speech.recognizer import Recognition
from tests.corpora import read_config_rows
from tests.scripted import ALPHABET, ScriptedScorer, decode_tones, generate_sentences

PERSIAN_LETTERS = "آابپتثجچحخدذرزژسشصضطظعغفقکگلمنوهی"
TO_TONES = str.maketrans(PERSIAN_LETTERS, ALPHABET[: len(PERSIAN_LETTERS)])
FROM_TONES = str.maketrans(ALPHABET[: len(PERSIAN_LETTERS)], PERSIAN_LETTERS)
OPENING, CLOSING = "دیروز باران تندی در شهر ما بارید", "مردم شهر تا صبح بیدار ماندند"
FIRST_CLAUSE, SECOND_CLAUSE = (
    "پدرم صبح زود با قطار به تبریز رفت",
    "اما مادرم تمام روز در خانه ماند",
)


class PersianRecognizer(ScriptedScorer):
    """Decodes each tone as a Persian letter."""

    def recognize(self, windows):
        """Yield the hypothesis of each of `windows`."""
        for window in windows:
            words = decode_tones(window)
            yield Recognition(
                [replace(word, text=word.text.lower().translate(FROM_TONES)) for word in words]
            )


def build_rows(library, phrases, book_text=None, **options):
    """Build the spoken `phrases` with `book_text`, and return the `tts` and the `asr` rows."""
    library.add("a/1.wav", items=[phrase.translate(TO_TONES) for phrase in phrases])
    if book_text:
        (library.root / "books/a/1.txt").write_text(book_text)
    library.build(language="fa", recognizer=PersianRecognizer(), **options)
    return [read_config_rows(library.out, config) for config in ("tts", "asr")]


def get_texts(rows):
    """Return the `text` of each of `rows` without its final period."""
    return [row["text"].removesuffix(".") for row in rows]


def test_sure_spellings_are_corrected_and_doubtful_ones_exclude_the_row(library):
    misspelt = "او با اتمینان از سروتمن بودن خیش خبر داده است"
    non_word, ambiguous = "برادرم یک ژپغخث بزرگ خریده است", "او در این شهر قریب بود"
    split_compound = "این کار به سلاح دید مدیر انجام شد"
    tts_rows, asr_rows = build_rows(
        library, [OPENING, misspelt, non_word, ambiguous, split_compound, CLOSING]
    )
    corrected = "او با اطمینان از ثروتمند بودن خویش خبر داده است"
    assert get_texts(tts_rows) == [OPENING, corrected, CLOSING]
    assert (tts_rows[1]["raw_text"], tts_rows[1]["spoken_text"]) == (misspelt, f"{corrected}.")
    assert get_texts(asr_rows)[2:5] == [non_word, ambiguous, split_compound]
    assert all(row["word_confidence"] < 0.5 for row in asr_rows[2:5])


def test_pause_after_a_subordinate_clause_does_not_end_the_sentence(library):
    sentences = [
        ["مردی که دیروز از سفر برگشته بود", "امروز به دیدن ما آمد"],
        ["او تمام شب را درس خواند", "تا در امتحان قبول شود"],
    ]
    tts_rows, _ = build_rows(library, [OPENING, *sentences[0], *sentences[1], CLOSING])
    assert [text.replace("،", "") for text in get_texts(tts_rows)] == [
        OPENING,
        *map(" ".join, sentences),
        CLOSING,
    ]


def test_long_pause_ends_a_sentence_whose_clause_count_is_wrong(library):
    sentence = "چقدر بزرگ از این خانه که پدرم برای ما ساخته است"  # از is a misrecognised است
    library.add(
        "a/1.wav",
        items=[
            OPENING.translate(TO_TONES),
            sentence.translate(TO_TONES),
            0.2,
            *(phrase.translate(TO_TONES) for phrase in (FIRST_CLAUSE, CLOSING)),
        ],
    )
    library.build(language="fa", recognizer=PersianRecognizer())
    assert get_texts(read_config_rows(library.out, "tts"))[1] == sentence


def test_tail_of_an_overlong_sentence_is_not_complete(library):
    clauses = ["مردی که دیروز با قطار از سفر برگشته بود", "او را در خیابان بزرگ شهر دید"]
    tts_rows, asr_rows = build_rows(library, [OPENING, *clauses, CLOSING], duration=(1, 4))
    assert get_texts(tts_rows) == [OPENING, CLOSING]
    assert [row["completion_status"] for row in asr_rows[1:3]] == ["Clause", "Clause"]


def test_misspelling_costs_nothing_and_another_word_fails(library):
    book_text = f"{OPENING}. «عيسي مطيع پدر خويش بود. {FIRST_CLAUSE}.» {CLOSING}."
    phrases = [OPENING, "ایسا متی پدر خیش بود", FIRST_CLAUSE.replace("قطار", "اتوبوس"), CLOSING]
    tts_rows, _ = build_rows(library, phrases, book_text)
    assert get_texts(tts_rows) == [OPENING, "«عیسی مطیع پدر خویش بود", CLOSING]
    assert tts_rows[1]["spoken_text"] == "عیسی مطیع پدر خویش بود."
    assert tts_rows[1]["match_score"] > -1


def test_sentence_whose_last_word_is_recognised_in_two_parts_is_complete(library):
    sentence = "دوست قدیمی ما از سفر بازگشت"
    phrases = [OPENING, sentence.replace("بازگشت", "باز گشت"), CLOSING]
    tts_rows, _ = build_rows(library, phrases, f"{OPENING}. {sentence}. {CLOSING}.")
    assert get_texts(tts_rows) == [OPENING, sentence, CLOSING]


def test_book_sentence_is_split_only_if_too_long_or_partly_changed(library):
    phrases = [OPENING, FIRST_CLAUSE, SECOND_CLAUSE, CLOSING]
    book_text = f"{OPENING}. {FIRST_CLAUSE}، {SECOND_CLAUSE}. {CLOSING}."
    for text, max_seconds, expected_texts in (
        (book_text, 15, [f"{FIRST_CLAUSE}، {SECOND_CLAUSE}"]),
        (book_text, 4, [f"{FIRST_CLAUSE}،", SECOND_CLAUSE]),
        (book_text.replace("قطار", "اتوبوس"), 15, [SECOND_CLAUSE]),
    ):
        tts_rows, _ = build_rows(library, phrases, text, duration=(1, max_seconds))
        assert get_texts(tts_rows) == [OPENING, *expected_texts, CLOSING]


def test_long_sentence_is_split_at_a_semicolon_in_any_language(library):
    first, second, third = generate_sentences(3, seed=3, word_count_range=(6, 6))
    library.add("a/1.wav", items=[first[:-1], second.lower(), third])
    (library.root / "books/a/1.txt").write_text(f"{first[:-1]}; {second.lower()} {third}")
    library.build(duration=(1, 4))
    assert get_texts(read_config_rows(library.out, "tts")) == [
        f"{first[:-1]};",
        second.lower()[:-1],
        third[:-1],
    ]


def test_verse_is_aligned_by_couplet(library):
    couplets = [
        ("یکی مرد دانا به بازار رفت", "به امید دیدار دلدار رفت"),
        ("چو خورشید بر کوه بنهاد پای", "برآمد ز هر سوی آواز نای"),
        ("بدو گفت پیری که ای مرد راه", "نگه کن در این شب به رخسار ماه"),
    ]
    half_verses = [half_verse for couplet in couplets for half_verse in couplet]
    tts_rows, _ = build_rows(library, half_verses, "\n".join(half_verses))
    assert get_texts(tts_rows) == list(map(" ".join, couplets))


@pytest.mark.parametrize(
    ("model", "text", "is_separable"),
    [
        (PersianTextModel(), f"{FIRST_CLAUSE}؛|{CLOSING}.", True),
        (PersianTextModel(), f"{FIRST_CLAUSE}|و {CLOSING}.", True),
        (PersianTextModel(), f"{FIRST_CLAUSE}،|{CLOSING}.", False),
        (PersianTextModel(), f"وقتی {FIRST_CLAUSE}|و {OPENING}، {CLOSING}.", False),
        (PersianTextModel(), f"شنیدم که {FIRST_CLAUSE}|و {OPENING}.", False),
        (PersianTextModel(), f"{FIRST_CLAUSE}؛|تا برادرش را در آنجا ببیند.", False),
        (RuleBasedTextModel(), "The rain had stopped;|we went out again.", True),
        (RuleBasedTextModel(), "The rain had stopped,|and we went out.", False),
        (RuleBasedTextModel(), "The rain had stopped;|which pleased us all.", False),
        (RuleBasedTextModel(), "We bought three things;|green apples;", False),
    ],
)
def test_both_parts_must_stand_as_sentences(model, text, is_separable):
    assert model.separates_sentences(*map(str.split, text.split("|"))) == is_separable
