"""What a layout adds to a text or hides in it does not reach the sentences."""

import zipfile

import docx
import pytest
from fpdf import FPDF

from builders.errors import InputError
from builders.text.document import read_document
from builders.text.formats.pdf_rtl import convert_to_logical_order
from builders.text.formats.registry import read_passages
from builders.text.languages.registry import find_language
from tests.text.test_documents import read_sentences
from tests.text.test_sentence_continuation import read_texts
from tests.transcript_formats import FONT_PATH


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ('<p><img alt="S"/>he left.</p>', "She left."),
        ('<p><img alt="“T"/>\n HE door.”</p>', "“THE door.”"),
        ('<p><img alt="I"/> went.</p><p><img alt="A"/>long it went.</p>', "I went.|Along it went."),
        ('<div><img alt="Drop cap T"/></div><p>The door.</p>', "The door."),
        ("<div>W</div><p>hen it opened.</p><div>A</div><p>cold wind.</p>", "When it opened.|A cold wind."),
        ("<p>A</p><p>fter dark.</p><p>I</p><p>t was.</p>", "After dark.|It was."),
        ("<p>I</p><p>It was.</p><h2>V</h2><p>THE END</p>", "I|It was.|V|THE END"),
        ('<p><b style="float: left">W</b> hen?</p><p><b class="dropcap">I</b> went.</p>', "When?|I went."),
        ('<p>It<i class="note">See the map.</i> ran in <i class="note">C sharp</i>.</p>',
         "It ran in C sharp.|See the map."),
        ('<p><b class="dropcap">A</b>\n<b>fter dark.</b></p><p><b class="dropcap">A</b> long way.</p>',
         "After dark.|A long way."),
        ('<p><img alt="A decorative letter M"/>orning came.</p>', "Morning came."),
        ("<table><tr><td>T<td>he day was long.</table>", "The day was long."),
        ("<p>V</p><p>AN OLD FRIEND</p><p>T</p><p>HE SUN rose.</p>", "V|AN OLD FRIEND|THE SUN rose."),
        ("<p>We need vitamin<br>C<br>and iron.</p>", "We need vitamin C and iron."),
        ("<p>Pumps<sup>1, 2</sup> fail<sup>3–5</sup> often.<sup>a,b</sup></p>", "Pumps fail often."),
        ("<p>She sang,</p><figure class='poem'><p>Row On</p><p>To Sea.</p></figure><p>We left.</p>",
         "She sang, Row On To Sea.|We left."),
        ("<table><tr><th>Speaker<th>Text<tr><td>Alexandra Richardson<td>No way.</table>", "No way."),
        ('<p>In 1990<a href="#n">1</a> we met.</p>', "In 1990 we met."),
        ('<p>We saw <img alt="A map"/>it.</p>', "We saw it."),
        ('<p>A cell<span class="sidenote">It is zinc.</span> lasts.</p>', "A cell lasts.|It is zinc."),
        ("<div>We check<aside><p>See it.</p></aside> it. Yes.</div>", "We check it.|Yes.|See it."),
        ("<p>We check</p><figure><p>A pump</p></figure><p>it.</p>", "We check it.|A pump"),
        ('<p>Fuel<a href="#a">*</a> ran out.<sup>b</sup> We left.</p>', "Fuel ran out.|We left."),
        ('<p>We left<a href="n.html#c">c</a>.</p>', "We left."),
        ('<p>See part <a href="#c">3</a> on the 2<sup>nd</sup>.</p>', "See part 3 on the 2nd."),
        ('<p>We <b style="display: none">never </b>left<i class="sr-only">link</i>.</p>', "We left."),
        ("<style>.a { display: none } p .b.a { display: inline } :: {}</style>"
         "<p>We <i class=a>never </i><i class='a b'>all </i>left.</p>", "We all left."),
        ("<style>span { display: block }</style>"
         "<p><span>We ran,</span><span>And fell.</span></p>", "We ran, And fell."),
        ("<table><tr><td>Apples<td>12<tr><td>pears<td>7</table>", "Apples 12|pears 7"),
    ],
)  # fmt: skip
def test_html_is_read_as_it_is_displayed(tmp_path, markup, expected):
    assert read_texts(tmp_path, markup, "html") == expected


def test_an_epub_stylesheet_hides_text(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.epub", "w") as archive:
        archive.writestr("META-INF/container.xml", '<c><rootfile full-path="a.opf"/></c>')
        archive.writestr("a.opf", '<p><item id="a" href="t/a.html"/><itemref idref="a"/></p>')
        archive.writestr("s.css", ".x { visibility: hidden }")
        links = '<link rel="stylesheet" href="../s.css"/><link rel="stylesheet" href="no.css"/>'
        archive.writestr("t/a.html", f'{links}<p>We <i class="x">never </i>left.</p>')
    assert read_sentences(tmp_path / "a.epub") == [("A", "We left.")]


@pytest.mark.parametrize("header", [[], [["Time", "Speaker", "Text"]], [["At", "Name", "Line"]]])
def test_a_table_column_names_the_speakers(tmp_path, header):
    rows = [
        *header,
        ["0:01", "Anna Lee", "We begin now."],
        ["0:05", "Tom", "Thank you very much."],
        ["0:09", "Anna Lee", "Go on."],
    ]
    (tmp_path / "a.html").write_text(
        "<table>" + "".join(f"<tr><td>{'<td>'.join(row)}" for row in rows) + "</table>"
    )
    document = docx.Document()
    table = document.add_table(0, 3)
    for row in rows:
        for cell, text in zip(table.add_row().cells, row, strict=True):
            cell.text = text
    document.save(tmp_path / "a.docx")
    expected = [(name, text) for _, name, text in rows[len(header) :]]
    assert read_sentences(tmp_path / "a.html") == read_sentences(tmp_path / "a.docx") == expected


def test_docx_drop_caps_hidden_text_and_letter_marks(tmp_path):
    document = docx.Document()
    document.add_paragraph("T")
    paragraph = document.add_paragraph("he pump")
    paragraph.add_run("a").font.superscript = True
    paragraph.add_run(" never").font.hidden = True
    paragraph.add_run(" runs.").font.hidden = False
    document.save(tmp_path / "a.docx")
    assert read_sentences(tmp_path / "a.docx") == [("A", "The pump runs.")]


def format_ass_events(*events):
    header = "[Script Info]\nScriptType: v4.00+\n\n[Events]\n"
    return header + "\n".join(
        f"Dialogue: 0,0:00:{second:02}.00,0:00:{second + 1:02}.00,{style},,0,0,0,,{text}"
        for second, style, text in events
    )


def test_signs_and_layers_are_not_dialogue(tmp_path):
    content = format_ass_events(
        (1, "Main", "We reach the station"),
        (2, "Street signs", "North Station"),
        (3, "Main", r"{\pos(3,4)}ROAD CLOSED"),
        (4, "Red", r"{\move(1,2,3,4)}Keep out."),
        (5, "Main", r"{\pos(3,4)}before dark.{\alpha&HFF&} Hidden."),
        *[(6, "Main", "No."), (6, "Main", r"{\blur3}No."), (7, "Main", "No.")],
    )
    assert read_texts(tmp_path, content, "ass") == "We reach the station before dark.|No.|No."
    document = read_document(tmp_path / "a.ass", "A", "t", find_language("en"))
    assert document.unspoken_texts == ["North Station", "ROAD CLOSED", "Keep out."]


def test_a_positioned_phrase_beside_dialogue_is_a_sign(tmp_path):
    content = format_ass_events(
        (1, "Main", "Take the"), (2, "Main", r"{\pos(3,4)}Three days later"), (2, "Main", "lamp.")
    )
    assert read_texts(tmp_path, content, "ass") == "Take the lamp."


def test_captions_that_position_every_line_are_dialogue(tmp_path):
    content = format_ass_events((1, "A", r"{\pos(3,4)}WE LEFT"), (2, "A", r"{\pos(3,4)}AT NOON."))
    assert read_texts(tmp_path, content, "ass") == "WE LEFT AT NOON."


def write_pdf(path, text):
    document = FPDF()
    document.add_font("text", fname=FONT_PATH)
    document.set_font("text", size=8)
    document.add_page()
    document.text(10, 10, text)
    document.output(path)
    return path


HEBREW_TEXT = "אנחנו הולכים היום לבית הספר החדש בעיר הגדולה ואחר כך חוזרים הביתה לארוחת ערב."


def test_a_right_to_left_pdf_is_read_in_logical_order(tmp_path):
    path = write_pdf(tmp_path / "a.pdf", f"(םולש) 45 {HEBREW_TEXT[::-1]}")
    assert read_passages(path, "he")[0].text == f"{HEBREW_TEXT} 45 (שלום)"


@pytest.mark.parametrize("run", ["۴۵", "12:30", "3.5", "New York", "MP3"])
def test_left_to_right_runs_keep_their_order(run):
    assert convert_to_logical_order(f".ب {run} ا") == f"ا {run} ب."


def test_a_pdf_that_is_not_words_is_refused(tmp_path):
    text = "Nobody knows whether these words would still make sense after being turned around"
    with pytest.raises(InputError, match=r"a\.pdf: the PDF's text layer is not words"):
        read_passages(write_pdf(tmp_path / "a.pdf", text[::-1]), "en")


def test_a_persian_pdf_keeps_its_half_spaces_and_numbers(shared_data_directory):
    directory = shared_data_directory.parent / "cases" / "persian-pdf"
    assert read_sentences(directory / "pdf.pdf", "fa") == read_sentences(
        directory / "pdf-control.txt", "fa"
    )
