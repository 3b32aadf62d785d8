"""A sentence continues over cues, verses and blocks, and ends at the marks of its script."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from builders.text.transcript import Passage
from builders.text.typography import remove_layout_artifacts
from tests.text.test_documents import format_srt_cues, read_sentences


def read_texts(directory, content, suffix="txt", language_code="en"):
    """Return the sentences of a file with `content`, joined with "|"."""
    (path := directory / f"a.{suffix}").write_text(content, "utf-8")
    return "|".join(text for _, text in read_sentences(path, language_code))


@pytest.mark.parametrize(
    ("cues", "expected"),
    [
        ("When we came -|- everyone slept.|We left.", "When we came everyone slept.|We left."),
        ("We ran, –|– and fell.|We met -|- Anna there.", "We ran, and fell.|We met Anna there."),
        ("We walked with...|...Anna.|Wait…|…for me.", "We walked with Anna.|Wait for me."),
        ("We walked with...|Anna and Tom.", "We walked with... Anna and Tom."),
        ("I thought that--|--we had left.", "I thought that we had left."),
        ("We ran,|-and fell.", "We ran, and fell."),
        ("We ran -|- and fell.\n- Really?", "We ran and fell.|Really?"),
        ("I was going to -|- No way.", "I was going to -|No way."),
        ("We ran -|- and I--|- Anna, stop!", "We ran and I--|Anna, stop!"),
        ("It is over.|...and then we left.|- Yes.", "It is over. ...and then we left.|Yes."),
        ("- are you in|- yes i am", "are you in|yes i am"),
    ],
)
def test_a_sentence_continues_over_cues(tmp_path, cues, expected):
    assert read_texts(tmp_path, format_srt_cues(*cues.split("|")), "srt") == expected


def test_a_continued_sentence_keeps_its_speaker(tmp_path):
    cues = format_srt_cues("<v Eva>We came -", "- and left,", "then slept.", "<v Tom>and I ran.")
    (path := tmp_path / "a.vtt").write_text(f"WEBVTT\n\n{cues}", "utf-8")
    assert read_sentences(path) == [("Eva", "We came and left, then slept."), ("Tom", "and I ran.")]


@pytest.mark.parametrize(
    ("blocks", "expected"),
    [
        ("The boat went out,/And left us.", "The boat went out, And left us."),
        ("He opened the/door. We left.", "He opened the door.|We left."),
        (
            "The night was long,/And at last/We saw it.",
            "The night was long, And at last We saw it.",
        ),
        ("The sun went down the hill/And left us in the dark.", None),
        ("She only said:/“Go.”", "She only said: “Go.”"),
        ("The Long Way Home/We left in the dark.", "The Long Way Home|We left in the dark."),
        ("Chapter 1/We left.", "Chapter 1|We left."),
        ("We ran,/* * */and fell.", "We ran,|and fell."),
        ("We ran,/— Stop!", "We ran,|— Stop!"),
    ],
)
@pytest.mark.parametrize(("suffix", "template"), [("txt", "{}\n\n"), ("html", "<p>{}</p>")])
def test_a_sentence_continues_over_blocks(tmp_path, blocks, expected, suffix, template):
    content = "".join(map(template.format, blocks.split("/")))
    assert read_texts(tmp_path, content, suffix) == (expected or blocks.replace("/", " "))


def test_a_short_line_of_verse_is_no_heading(tmp_path):
    stanza = "The wind\nWas blowing hard across the bay,\nAnd all the boats had gone away."
    assert read_texts(tmp_path, stanza) == stanza.replace("\n", " ")


def test_markup_identifies_verses_and_headings(tmp_path):
    content = (
        "<h2>How we came to the sea</h2><p>We sang it all day.</p>"
        "<div class='poem'><p>Row</p><p>Row On</p><p>To Sea.</p></div>"
    )
    assert read_texts(tmp_path, content, "html") == (
        "How we came to the sea|We sang it all day.|Row Row On To Sea."
    )


@pytest.mark.parametrize(
    ("language_code", "text"),
    [
        ("en", "“Is it far?” Martin asked.|“No!” I told him.|We left."),
        ("en", '"Stop!" Mr. Lee called across the yard.|"Why?" Anna spluttered.'),
        ("en", "“Stop!”|The horse stood still.|“Go.” Tom said.|“Why?”|“Because.”"),
        ("en", "“Go home.”|Martin left.|Is it far?|We walked on.|“Who?”|Tom asked: why?"),
        ("en", "It was Henry VIII.|Wolsey left.|See bbc.com.|Martin did."),
        ("fa", "«کجا رفتی؟» علی پرسید.|او به خانه رفت."),
        ("cs", "Psal králi Ferdinandu I. Habsburskému.|Vládl Karel IV. Lucemburský.|Šel."),
        ("cs", "Vládl Karel IV.|Potom přišel Václav.|Přišel I. Novák."),
        ("cs", "Papež Pius X. Veliký zemřel.|Přišel Jan Novák, Ph.D., MBA, a odešel."),
        ("en", "We met Acme Inc., Boston, today.|At 5 p.m., Anna left.|Buy pens, etc.; I have ink."),
        ("en", "We saw No. 5 there.|We left.|12 stayed."),
        ("el", "Πού είναι;|Εδώ.|Το 1990;|«Γιατί;»|Το άφησα στο τραπέζι."),
        ("en", "We left; Tom stayed."), ("hy", "Այո։|Նա եկավ:|Մենք գնացինք։"),
        ("ka", "ის მოვიდა.|ჩვენ წავედით."), ("my", "သူ လာတယ်၊ စားတယ်။|ငါ သွားတယ်။"),
        ("am", "የት ነው፧|እዚህ ነው።"),
    ],
)  # fmt: skip
def test_sentence_boundaries(tmp_path, language_code, text):
    assert read_texts(tmp_path, text.replace("|", " "), "txt", language_code) == text


@settings(max_examples=40)
@given(st.lists(st.sampled_from(["We ran", "and fell", "Tom", ",", ".", " -", "- ", "...", "|"])))
def test_continuation_loses_no_letter(tmp_path_factory, fragments):
    blocks, directory = f"Start. {''.join(fragments)}".split("|"), tmp_path_factory.getbasetemp()
    for suffix, content in ("srt", format_srt_cues(*blocks)), ("txt", "\n\n".join(blocks)):
        letters = filter(str.isalpha, read_texts(directory, content, suffix))
        assert list(letters) == list(filter(str.isalpha, "".join(blocks)))


def test_a_long_turn_is_not_copied_for_each_of_its_lines():
    class CountingText(str):
        strip_count = 0

        def strip(self, *arguments):
            self.strip_count += 1
            return super().strip(*arguments)

    text = CountingText("and so it goes on \n" * 1000)
    (passage,) = remove_layout_artifacts([Passage(None, text, is_wrapped=False)], "en", [])
    assert len(passage.text.split()) == 5000 and text.strip_count < 10
