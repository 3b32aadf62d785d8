"""Standalone punctuation belongs to the correct sentence and word, or to none."""

from itertools import groupby

import pytest

from builders.errors import InputError
from builders.text.document import read_document
from builders.text.languages.registry import find_language
from builders.text.transcript import group_into_words, join_tokens


@pytest.fixture
def read_words(tmp_path):
    def write_and_read(text, language_code="en", suffix=".txt"):
        path, language = tmp_path / f"a{suffix}", find_language(language_code)
        path.write_text(text, "utf-8")
        return group_into_words(read_document(path, "A", "t", language).tokens, language)

    return write_and_read


def join_sentences(words):
    """Return the text of `words`, with "|" between sentences."""
    groups = groupby(words, lambda word: word[0].sentence_id)
    return "|".join(join_tokens(token for word in group for token in word) for _, group in groups)


@pytest.mark.parametrize(
    ("language_code", "text", "expected"),
    [
        ("en", "We left.\n\n* * *\n\nIt rained.", "We left.|It rained."),
        ("en", "We left. * * * It rained. ---", "We left.|It rained."),
        ("en", "The storm\n=====\nit rained.\n+ + +\nWe left.", "The storm|it rained.|We left."),
        ("en", "We left.\n…\nIt rained. ... We ran. . . .", "We left.|It rained.|We ran."),
        ("en", "We left . . . It rained.", "We left . . .|It rained."),
        ("en", "We left. 😀 It rained. ❤\ufe0f", "We left.|It rained."),
        ("en", "We left. [laughs]. It rained [music].", "We left.|It rained."),
        ("en", "Well, [laughs], we left.", "Well, we left."),
        ("en", "- We left.\n- [music]\n- It rained.", "- We left.|- It rained."),
        ("en", "We left. (laughs). It rained. (...) Yes.", "We left.|(laughs).|It rained.|Yes."),
        ("en", "See Smith etc. (2010). We left.", "See Smith etc. (2010).|We left."),
        ("en", '" We left . " " Why ? " It rained .', '" We left . "|" Why ? "|It rained .'),
        ("en", "We left. < 5 stayed. He said —", "We left.|< 5 stayed.|He said —"),
        ("fr", "« Il dort. » « Où ? » Elle rit.", "« Il dort. »|« Où ? »|Elle rit."),
        ("fr", "«\xa0Où\u202f?\xa0» dit-il. — Ici !", "« Où ? » dit-il.|— Ici !"),
        ("fr", "« Il dort.\n\nElle rit. » Bien.", "« Il dort.|Elle rit. »|Bien."),
        ("cs", "Ne. „ Spí. “ Je to tzv. „ Velký sál “ .", "Ne.|„ Spí. “|Je to tzv. „ Velký sál “ ."),
        ("de", "» Er schläft. « Sie lacht.", "» Er schläft. «|Sie lacht."),
        ("es", "Duerme. ¿ Dónde ? ¡ Aquí !", "Duerme.|¿ Dónde ?|¡ Aquí !"),
        ("ru", "— Привет! — сказал он. — Иди.", "— Привет! — сказал он.|— Иди."),
        ("fa", "او رفت.\nـــــ\nـ کجا رفت ؟", "او رفت.|ـ کجا رفت ؟"),
    ],
)  # fmt: skip
def test_standalone_punctuation_is_assigned_to_the_correct_sentence(
    read_words, language_code, text, expected
):
    assert join_sentences(read_words(text, language_code)) == expected


def test_subtitle_cues_without_words_yield_no_sentence(read_words):
    cues = ["We left.", "- [music]\n- ♪", "...", "-----", "- It rained. 😀"]
    text = "".join(f"1\n00:00:01,000 --> 00:00:02,000\n{cue}\n\n" for cue in cues)
    assert join_sentences(read_words(text, suffix=".srt")) == "We left.|It rained."


def test_an_opening_mark_belongs_to_the_next_word(read_words):
    words = read_words("Il dit : « Non » .", "fr")
    assert list(map(join_tokens, words)) == ["Il", "dit :", "« Non » ."]


def test_a_long_run_of_punctuation_is_not_a_word(read_words):
    assert len(read_words("Index" + " -" * 50_000 + " five")) == 2


def test_a_transcript_of_only_punctuation_is_empty(read_words):
    with pytest.raises(InputError, match=r"a\.txt: the transcript is empty"):
        read_words("* * *\n\n- [music] …")
