"""Transcripts in every format are parsed into the expected sentences and speakers."""

import contextlib
import random
import zipfile
from itertools import groupby

import pytest
from fpdf import FPDF
from hypothesis import given
from hypothesis import strategies as st

from builders.errors import InputError
from builders.text.document import read_document
from builders.text.encoding import decode_text
from builders.text.languages.registry import find_language
from builders.text.tokenizer import tokenize_passages
from builders.text.transcript import Passage, group_into_words, join_tokens
from builders.text.words import is_pronounced, strip_punctuation
from tests.transcript_formats import RUNNING_HEADER, write_all_formats

CZECH_PARAGRAPHS = [
    "Příliš žluťoučký kůň úpěl ďábelské ódy. Schůze začne 5. ledna v tzv. Velkém sále, který nedávno opravili.",
    "Předsedající poděkoval všem přítomným poslancům. Cena vzrostla o 2,5 % a nikdo se nedivil.",
    "Řekl jen jedno: přijďte zítra včas. Rozpočtový výbor doporučuje sněmovně návrh schválit bez připomínek.",
]


def read_sentences(path, language_code="en"):
    """Return the (speaker, text) of each sentence in `path`, without asides."""
    tokens = read_document(path, "A", "t", find_language(language_code)).tokens
    sentences = (list(group) for _, group in groupby(tokens, lambda token: token.sentence_id))
    sentences_without_asides = (
        [token for token in sentence if not token.aside_id] for sentence in sentences
    )
    return [
        (sentence[0].speaker, join_tokens(sentence))
        for sentence in sentences_without_asides
        if sentence
    ]


@pytest.fixture
def parse_transcript(tmp_path):
    def write_and_read(text, file_name="a.txt", language_code="en"):
        (tmp_path / file_name).write_text(text, "utf-8")
        return read_sentences(tmp_path / file_name, language_code)

    return write_and_read


def test_every_format_yields_the_sentences_of_the_clean_file(tmp_path):
    sentences_by_file = {
        file_name: [
            text
            for _, text in read_sentences(path, "cs")
            if text != RUNNING_HEADER and not text.isdecimal()
        ]
        for file_name, path in write_all_formats(tmp_path, CZECH_PARAGRAPHS, "cp1250").items()
    }
    assert len(sentences_by_file["clean.txt"]) == 6 and " ".join(
        sentences_by_file["clean.txt"]
    ) == " ".join(CZECH_PARAGRAPHS)
    assert {
        file_name: texts
        for file_name, texts in sentences_by_file.items()
        if texts != sentences_by_file["clean.txt"]
    } == {}


@pytest.mark.parametrize(
    ("language_code", "text", "code_pages"),
    [
        ("cs", CZECH_PARAGRAPHS[0], "cp1250"), ("cs", "Šťastný kůň", "cp1250"), ("cs", "a,b\nŘeč.mp3,č.txt", "cp1250"),
        ("en", "“It’s a café,” she said — twice.", "cp1252"), ("de", "Grüße aus Köln", "cp1252"),
        ("ru", "Привет, мир!", "cp1251"), ("fa", "سلام دوست من", "cp1256"), ("pl", "Zażółć gęślą jaźń", "cp1250"),
    ],
)  # fmt: skip
def test_unicode_and_code_pages_round_trip(language_code, text, code_pages):
    for encoding in (*code_pages.split(), "utf-8", "utf-8-sig", "utf-16"):
        assert decode_text(text.encode(encoding), "a", language_code) == text, encoding


def test_labels_become_speakers_and_colons_in_sentences_do_not(parse_transcript):
    text = (
        "MARA: Hello there. (LAUGHS) I said this: go home.\n>> Tom: Fine.\nIt holds.\n"
        "Dr. Lee [00:12]: We met in\nParis: a fine town.\n\nNote: this is speech.\n\n"
        "[00:20] mara: no.\nMara: Again.\nSpeaker 2  1:05\nLast."
    )
    assert parse_transcript(text.replace("  ", " ")) == [
        *(("MARA", "Hello there."), ("MARA", "I said this: go home.")),
        *(("Tom", "Fine."), ("Tom", "It holds."), ("Dr. Lee", "We met in Paris: a fine town.")),
        *(("Dr. Lee", "Note: this is speech."), ("MARA", "no.")),
        *(("MARA", "Again."), ("Speaker 2", "Last.")),
    ]
    assert parse_transcript("Warning: it is wet.\n\nWe left.\n\nThe End: A Play.") == [
        ("A", text) for text in ("Warning: it is wet.", "We left.", "The End: A Play.")
    ]
    assert parse_transcript("CHAPTER I: THE START\n\nJohn 3:16\n\nWARNING: Wet.") == [
        ("A", text) for text in ("CHAPTER I: THE START", "John 3:16", "WARNING: Wet.")
    ]
    assert parse_transcript("Speaker 1  0:00\nHello.\n\nBob 12:05\nHi.") == [
        ("Speaker 1", "Hello."),
        ("Bob", "Hi."),
    ]
    assert parse_transcript("Eva: Hi.\nPetr: Hello.") == [("Eva", "Hi."), ("Petr", "Hello.")]


def test_subtitle_cues_are_parsed_into_sentences(parse_transcript):
    timing_line = "00:00:01,000 --> 00:00:02,000\n"
    assert parse_transcript(
        f"1\n{timing_line}No.\n\n2\n{timing_line}No.\n\n3\n{timing_line}NOTE the time.\n- Yes\n12",
        "a.srt",
    ) == [("A", "No."), ("A", "No."), ("A", "NOTE the time."), ("unknown", "Yes 12")]
    assert parse_transcript(
        "WEBVTT\n\n00:01.000 --> 00:02.000\n<v Eva>Ahoj\n<v.loud Petr>Na&nbsp;zdar"
    ) == [("Eva", "Ahoj"), ("Petr", "Na zdar")]
    assert parse_transcript("We grew.\n1990 -> 2000\nwas good.") == [
        ("A", "We grew."),
        ("A", "1990 -> 2000 was good."),
    ]


def format_srt_cues(*texts):
    return "".join(
        f"{index}\n00:00:01,000 --> 00:00:02,000\n{text}\n\n" for index, text in enumerate(texts)
    )


def test_speakers_in_subtitles(parse_transcript):
    sentences = parse_transcript(
        format_srt_cues("John Smith: Hello and,", "Jane Doe: Thanks.", "- Who?"), "a.srt"
    )
    assert sentences == [("John Smith", "Hello and,"), ("Jane Doe", "Thanks."), ("unknown", "Who?")]


@pytest.mark.parametrize(
    ("file_name", "text", "expected"),
    [
        ("a.srt", format_srt_cues(*["Happy day to you."] * 3), "Happy day to you. " * 3),
        ("a.txt", "1\nRow on\nSing\n\n2\nRow on\nSing\n\n3\nRow on\nSing", "1 Row on Sing 2 Row on Sing 3 Row on Sing"),
        ("a.txt", "How many?\n\n42", "How many? 42"),
        ("a.txt", "10:30 is the start.\n\n11:45 is the end.", "10:30 is the start. 11:45 is the end."),
        ("a.txt", "[00:00.000 --> 00:04.000]  Hello to\n[00:04.000 --> 00:08.000] you.", "Hello to you."),
        ("a.sbv", "0:00:01.000,0:00:03.000\nHello to\n\n0:00:03.000,0:00:05.000\nyou.", "Hello to you."),
        ("a.txt", "\u200eHello there my friend.", "Hello there my friend."),
        ("a.md", "1990. It is 2*3 and 4*5, <your name>.", "1990. It is 2*3 and 4*5, <your name>."),
        ("a.html", '<div class="pagebreak-before"><p>The chapter is here.</p></div>', "The chapter is here."),
    ],
)  # fmt: skip
def test_spoken_text_is_not_removed(parse_transcript, file_name, text, expected):
    assert (
        " ".join(sentence for _, sentence in parse_transcript(text, file_name)) == expected.strip()
    )


def test_layout_artifacts_are_removed(parse_transcript):
    text = "A well-\nknown and extraordi-\nnary ﬁeld of 5 m².¹ "
    text += "It was _not_ a neigh\u00adbour's long\n\n47\n\nmap² at all."
    assert [text for _, text in parse_transcript(text)] == [
        "A well-known and extraordinary field of 5 m².",
        "It was not a neighbour's long map at all.",
    ]


@pytest.mark.parametrize(
    ("language_code", "text"),
    [
        ("en", "The U.S. Senate voted.|Gen. Lee and Sgt. Bell crossed.|They climbed Mt. Hood."),
        ("en", "He said no.|So do I.|J. R. Hill Jr. left."),
        ("en", "He moved to the U.S.|Then it was 1990.|We left."),
        ("de", "Wir treffen uns am 15. Mai.|Es ist z. B. im 19. Jahrhundert.|Es sind 15.|Dann ging er."),
        ("fr", "M. Dupont est là.|Il dort."), ("sv", "Det var t.ex. Anna.|Ja."), ("hr", "Npr. Zagreb je grad.|Da."),
        ("cs", "Přišel vlk.|Pak tzv. Velký pán.|Karel IV. stavěl."), ("ru", "В г. Москве жил проф. Иванов.|Он ушёл."),
        ("zh", "今天天气很好。|我们去公园。|你来吗？"), ("hi", "यह घर है।|वह आया।"),
    ],
)  # fmt: skip
def test_sentences_in_many_languages(parse_transcript, language_code, text):
    joined_text = text.replace("|", "" if language_code == "zh" else " ")
    assert [
        sentence for _, sentence in parse_transcript(joined_text, language_code=language_code)
    ] == text.split("|")


def test_a_sentence_keeps_its_id_when_another_is_added():
    def get_token_ids(text):
        return [
            token.id for token in tokenize_passages([Passage("A", text)], "t", find_language("en"))
        ]

    assert get_token_ids("New one. We left (soon). Yes. Yes.")[3:] == get_token_ids(
        "We left (soon). Yes. Yes."
    )


def test_unreadable_files_report_the_cause(tmp_path):
    scanned_pdf = FPDF()
    scanned_pdf.add_page()
    scanned_pdf.output(tmp_path / "scan.pdf")
    with zipfile.ZipFile(tmp_path / "bomb.docx", "w", zipfile.ZIP_DEFLATED) as zip_bomb:
        zip_bomb.writestr("word/document.xml", b" " * (65 << 20))
    texts = {
        "a.txt": "\n",
        "a.epub": "x",
        "a.pdf": "x",
        "a.doc": "x",
        "a.html": "<div>" * 5000 + "x",
        "b.txt": "-" * 9000,
    }
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    expected_causes = {
        "scan.pdf": "no text layer", "bomb.docx": "limit", "a.txt": "empty", "a.epub": "not a readable",
        "a.pdf": "not a readable", "a.doc": "save it as DOCX", "a.html": "nested", "b.txt": "is it text",
    }  # fmt: skip
    for name, cause in expected_causes.items():
        with pytest.raises(InputError, match=f"{name}: .*{cause}"):
            read_sentences(tmp_path / name)


def test_xml_external_entities_are_not_resolved(tmp_path):
    (tmp_path / "secret").write_text("hidden")
    entity = f'<!DOCTYPE d [<!ENTITY x SYSTEM "{(tmp_path / "secret").as_uri()}">]>'
    with zipfile.ZipFile(tmp_path / "a.docx", "w") as file:
        file.writestr("word/document.xml", f"{entity}<d><p><r><t>Hello &x;</t></r></p></d>")
    assert read_sentences(tmp_path / "a.docx") == [("A", "Hello")]


def test_corrupt_files_yield_sentences_or_raise_input_error(tmp_path):
    rng, outcomes = random.Random(0), set()
    for path in write_all_formats(tmp_path, CZECH_PARAGRAPHS, "cp1250").values():
        content = path.read_bytes()
        for _ in range(12):
            offset = rng.randrange(len(content))
            path.write_bytes(
                content[:offset]
                + rng.randbytes(rng.randrange(3))
                + content[offset + rng.randrange(30) :]
            )
            try:
                outcomes.add(bool(read_sentences(path, "cs")))
            except InputError as error:
                outcomes.add(path.name in str(error))
    assert outcomes == {True}


@given(
    st.lists(
        st.sampled_from(
            [*"aA1 .\n\n\f()[]:->_*。", "00:01.000 --> 00:02.000\n", "<v B>", "MARA: ", "0:12"]
        ),
        max_size=40,
    ),
    st.sampled_from(["txt", "srt", "vtt", "md", "html", "ass"]),
)
def test_any_text_yields_unique_ids_or_raises_input_error(tmp_path_factory, fragments, suffix):
    path = tmp_path_factory.getbasetemp() / f"fuzz.{suffix}"
    path.write_text("".join(fragments), "utf-8")
    with contextlib.suppress(InputError):
        tokens = read_document(path, "A", "t", find_language("en")).tokens
        assert len({token.id for token in tokens}) == len(tokens) > 0


@given(st.text('aA1 .,\n?-"§č()', max_size=60))
def test_the_tokenizer_drops_only_punctuation(text):
    czech = find_language("cs")
    words = group_into_words(tokenize_passages([Passage("A", text)], "t", czech), czech)
    characters = "".join(token.text for word in words for token in word)
    assert list(filter(is_pronounced, characters)) == list(filter(is_pronounced, text))
    remaining = iter(text)
    assert all(character in remaining for character in characters)
    assert all(strip_punctuation(join_tokens(word)) for word in words)
