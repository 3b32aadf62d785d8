"""Text is decoded correctly, or rejected with the file name, line number and cause."""

import zipfile

import pytest

from builders.errors import InputError
from builders.text.encoding import decode_text
from builders.text.files import read_table
from builders.text.formats.registry import read_passages

CZECH_TEXT = "Šťastný žák už ví, že příliš žluťoučký kůň úpěl ďábelské ódy."
POLISH_TEXT = "Świat jest piękny, a ludzie są źli."
RUSSIAN_TEXT = "Привет, мой старый друг!"
ENGLISH_TEXT = "It’s a café — he said “no”. We don’t agree."


@pytest.mark.parametrize(
    ("language_code", "text", "encoding"),
    [
        ("cs", CZECH_TEXT, "iso8859-2"), ("cs", CZECH_TEXT, "cp852"), ("cs", CZECH_TEXT, "mac-latin2"),
        ("cs", "To už není naše věc.", "iso8859-2"), ("cs", "Božena", "iso8859-2"),
        ("sk", "Všetko je už naše.", "iso8859-2"), ("pl", POLISH_TEXT, "iso8859-2"),
        ("en", ENGLISH_TEXT, "mac-roman"), ("en", "We don’t agree.", "mac-roman"),
        ("de", "Schöne Grüße", "mac-roman"), ("fr", "Mon cœur est là.", "iso8859-15"),
        ("ru", RUSSIAN_TEXT, "koi8-r"), ("ru", RUSSIAN_TEXT, "cp866"), ("ru", RUSSIAN_TEXT, "iso8859-5"),
        ("fa", "سلام دوست من، حال شما خوب است", "iso8859-6"), ("sr", "Čekam te kod kuće.", "cp1250"),
        ("en", RUSSIAN_TEXT, "cp1251"), (None, "Jiří Dvořák", "cp1250"),
        ("ja", "今日はいい天気です。", "iso2022-jp"), ("cs", CZECH_TEXT, "utf-16-le"),
    ],
)  # fmt: skip
def test_another_encoding_is_rejected(language_code, text, encoding):
    with pytest.raises(InputError, match=r"^a\.txt: .*(cp\d+).*; save it as UTF-8$"):
        decode_text(text.encode(encoding), "a.txt", language_code)


@pytest.mark.parametrize(
    ("language_code", "text", "encoding"),
    [
        ("cs", "Wałęsa, Ľubomír a Müller řekli: „veľmi dobre“ – na MěÚ, § 5, 3 °C…", "cp1250"),
        ("cs", "Úžasný", "cp1250"), ("pl", POLISH_TEXT, "cp1250"), ("sk", "Ľudia sú veľmi šťastní.", "cp1250"),
        ("en", "© 1901. Søren’s mediæval rôle cost £5½, señor Miloš; Acme® coöperated.", "cp1252"),
        ("es", "¿Dónde está el 1.º? ¡Aquí!", "cp1252"), ("fr", "«\xa0L’œuvre d’Ève, à Noël\xa0»", "cp1252"),
        ("pt", "A IRMÃ não viu a exceção.", "cp1252"), ("sr", "Чекам те код куће.", "cp1251"),
        ("fa", "اين يك كتاب است", "cp1256"), ("zh", "今天天气很好。", "gb18030"), ("cs", "", "cp1250"),
    ],
)  # fmt: skip
def test_the_code_page_of_the_language_is_read(language_code, text, encoding):
    assert decode_text(text.encode(encoding), "a.txt", language_code) == text


def test_a_long_text_may_have_an_ocr_error():
    text = f"{CZECH_TEXT}\n" * 100 + "slo©vo"
    assert decode_text(text.encode("cp1250"), "a.txt", "cs") == text


def test_the_error_names_the_line_and_the_word():
    with pytest.raises(InputError, match="nor cp1250, in which line 2 has 'ľák'"):
        decode_text(f"Ano.\r\n{CZECH_TEXT}".encode("iso8859-2"), "a.txt", "cs")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize(
    ("language_code", "text"), [("cs", CZECH_TEXT), ("en", ENGLISH_TEXT), ("zh", "今天天气很好")]
)
def test_an_invalid_byte_in_utf8_is_located(encoding, language_code, text):
    with pytest.raises(InputError, match=r"a\.txt: byte 0xE9 in line 2 is not valid utf-8"):
        decode_text(f"{text}\n".encode(encoding) + b"\xe9A", "a.txt", language_code)


def test_a_table_in_another_encoding_is_rejected(tmp_path):
    (tmp_path / "t.csv").write_text("audio,speaker\na.mp3,Miloš\n", "iso8859-2")
    with pytest.raises(InputError, match=r"t\.csv: .*line 2"):
        read_table(tmp_path / "t.csv", ["audio"], "cs")


def write_and_read_page(path, content, language_code):
    """Write the page `content` to the HTML or EPUB `path`, and return its passage texts."""
    if path.suffix == ".epub":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("META-INF/container.xml", '<c><rootfile full-path="a.opf"/></c>')
            archive.writestr("a.opf", '<p><item id="a" href="one.xhtml"/><itemref idref="a"/></p>')
            archive.writestr("one.xhtml", content)
    else:
        path.write_bytes(content)
    return [passage.text for passage in read_passages(path, language_code)]


@pytest.mark.parametrize("file_name", ["a.html", "a.xhtml", "a.epub"])
@pytest.mark.parametrize(
    ("declaration", "language_code", "text", "encoding"),
    [
        ('<meta charset="iso-8859-2">', "cs", CZECH_TEXT, "iso8859-2"),
        ('<?xml version="1.0" encoding="ISO-8859-2"?>', "en", "Dvořák", "iso8859-2"),
        ('<meta http-equiv="Content-Type" content="text/html; charset=KOI8-R">', "ru", RUSSIAN_TEXT, "koi8-r"),
        ("<meta charset=macintosh>", "en", ENGLISH_TEXT, "mac-roman"),
        ('<meta charset="iso-8859-1">', "en", ENGLISH_TEXT, "cp1252"),
        ('<meta charset="iso-8859-2">', "cs", CZECH_TEXT, "utf-8"),  # converted after it was declared
        ('<meta charset="iso-8859-2">', "cs", CZECH_TEXT, "utf-16"),
        ('<meta charset="hex">', "cs", CZECH_TEXT, "cp1250"),
    ],
)  # fmt: skip
def test_a_declared_charset_is_used(
    tmp_path, file_name, declaration, language_code, text, encoding
):
    content = f"{declaration}<p>{text}</p>".encode(encoding)
    assert write_and_read_page(tmp_path / file_name, content, language_code) == [text]


@pytest.mark.parametrize("charset", ["iso-8859-1", "iso-8859-2"])
def test_an_incorrect_charset_declaration_is_rejected(tmp_path, charset):
    content = f'<meta charset="{charset}"><p>Příliš mnoho věcí čeká.</p>'.encode("cp1250")
    with pytest.raises(InputError, match=r"a\.epub, page one\.xhtml: its encoding"):
        write_and_read_page(tmp_path / "a.epub", content, "cs")
