"""Input discovery, and the errors for a URL or a file of the wrong type, in both pipelines."""

import mimetypes
from pathlib import Path

import pytest

import parczech4speech
import parsvoice
from builders.cache.work_directory import WorkDirectory
from builders.errors import InputError
from builders.execution.tasks import SkippedFiles
from builders.parczech.manifest import load_recording_pairs
from builders.parsvoice.catalog import read_chapters
from tests.scripted import write_recording

TEXTGRID_CONTENT = 'File type = "ooTextFile"\nObject class = "TextGrid"\n\ntext = "Ano."\n'
ASS_CONTENT = "[Events]\nDialogue: 0,0:00:00.00,0:00:01.00,Default,,0,0,0,,Ano.\n"
URL_ERROR = "https://example.org/a.mp3: it is a URL"


@pytest.fixture(autouse=True)
def input_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_recording(tmp_path / "a.wav", ["Ano."])
    return tmp_path


def write_files(contents):
    """Write `contents`, a text per relative path, to the current directory."""
    for name, text in contents.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text, "utf-8")


def discover_pairs():
    """Return the (audio, transcript) name pairs in the current directory, and the skipped files."""
    skipped_files = SkippedFiles()
    pairs = load_recording_pairs(Path(), "cs", WorkDirectory(Path("work")), skipped_files)
    return [(pair.name, pair.transcript.path.name) for pair in pairs], skipped_files


def test_subtitles_are_not_audio_regardless_of_the_mime_table(monkeypatch):
    monkeypatch.setattr(mimetypes, "guess_type", lambda name: ("audio/aac", None))
    write_files({"a.ass": ASS_CONTENT})
    assert discover_pairs() == ([("a.wav", "a.ass")], SkippedFiles())
    (chapter,) = read_chapters(Path(), "cs", WorkDirectory(Path("work")), SkippedFiles())
    assert (chapter.name, chapter.text_paths) == ("a.wav", (Path("a.ass"),))


def test_no_recording_is_silently_skipped_without_a_mime_table(monkeypatch):
    monkeypatch.setattr(mimetypes, "guess_type", lambda name: (None, None))
    for name in ("b.MPGA", "c.uva", "d"):
        write_recording(Path(name), ["Ano."], format="MP3")
    write_files({"a.txt": "Ano.", "b.txt": "Ano.", "e.ra": "x", "cover.jpg": "x", "f.m3u": "a.wav"})
    pairs, skipped_files = discover_pairs()
    assert pairs == [("a.wav", "a.txt"), ("b.MPGA", "b.txt")]
    assert {name: reason.split(";")[0] for name, reason in skipped_files.ignored.items()} == {
        "c.uva": "it holds audio, but has no audio suffix",
        "d": "it holds audio, but has no audio suffix",
        "e.ra": "its format is not decoded",
    }


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"manifest": "https://example.org/a.mp3"}, f"--manifest {URL_ERROR}"),
        ({"manifest": "s3://bucket/pairs.csv"}, "--manifest s3://bucket/pairs.csv: it is a URL"),
        ({"manifest": "a.wav"}, "--manifest a.wav: it is an audio file; specify a CSV"),
        ({"manifest": "a.TextGrid"}, "--manifest a.TextGrid: it is a Praat TextGrid; specify a CSV"),
        ({"manifest": "a.ass"}, "--manifest a.ass: it is a text document; specify a CSV"),
        ({"tei": "https://example.org/a.mp3", "audio": "."}, f"--tei {URL_ERROR}"),
        ({"tei": "a.TextGrid", "audio": "."}, "--tei a.TextGrid: it is a Praat TextGrid; specify a TEI"),
        ({"tei": ".", "audio": "https://example.org/a.mp3"}, f"--audio {URL_ERROR}"),
        ({"tei": ".", "audio": "a.wav"}, "--audio a.wav: it is an audio file; specify the directory"),
        ({"manifest": ".", "lexicon": "https://example.org/a.mp3"}, URL_ERROR),
    ],
)  # fmt: skip
def test_an_option_of_the_wrong_type_is_reported(options, message):
    write_files({"a.TextGrid": TEXTGRID_CONTENT, "a.ass": ASS_CONTENT})
    with pytest.raises(InputError, match=message):
        parczech4speech.build(out="out", dry_run=True, **options)


@pytest.mark.parametrize(
    ("books", "message"),
    [
        ("https://example.org/a.mp3", URL_ERROR),
        ("www.example.org/book", "www.example.org/book: it is a URL"),
        ("a.TextGrid", "a.TextGrid: it is a Praat TextGrid; specify a CSV catalog"),
        ("a.epub", "a.epub: it is a text document; specify a CSV catalog"),
        ("a.xlsx", "a.xlsx: it is a spreadsheet; specify a CSV catalog"),
    ],
)
def test_a_books_argument_of_the_wrong_type_is_reported(books, message):
    write_files({"a.TextGrid": TEXTGRID_CONTENT, "a.epub": "x", "a.xlsx": "x"})
    with pytest.raises(InputError, match=message):
        parsvoice.build(books, out="out", dry_run=True)


@pytest.mark.parametrize(
    ("header", "read_input"),
    [("audio,transcript", load_recording_pairs), ("audio_path,text", read_chapters)],
)
@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ("https://example.org/a.mp3,a.txt", URL_ERROR),
        ("a.wav,https://example.org/a.mp3", URL_ERROR),
        ("a.wav,a.wav", "must name a text, but a.wav is an audio file"),
        ("a.txt,a.txt", "must name audio, but a.txt is a text document"),
        ("a.TextGrid,a.txt", "must name audio, but a.TextGrid is a Praat TextGrid"),
    ],
)
def test_a_cell_of_the_wrong_type_is_reported(header, read_input, cells, message):
    write_files(
        {"a.txt": "Ano.", "a.TextGrid": TEXTGRID_CONTENT, "table.csv": f"{header}\n{cells}\n"}
    )
    with pytest.raises(InputError, match=f"table.csv, line 2: .*{message}"):
        read_input(Path("table.csv"), "cs", WorkDirectory(Path("work")), SkippedFiles())


@pytest.mark.parametrize("name", ["a.TextGrid", "a.txt"])
def test_a_textgrid_is_rejected_as_a_transcript(name):
    write_files({name: TEXTGRID_CONTENT})
    with pytest.raises(InputError, match=f"{name}: a Praat TextGrid is not supported"):
        parczech4speech.build(manifest=".", out="out", dry_run=True)


def test_a_sibling_textgrid_does_not_replace_the_transcript():
    write_files({"a.TextGrid": TEXTGRID_CONTENT, "texts/a.txt": "Ano."})
    pairs, skipped_files = discover_pairs()
    assert pairs == [("a.wav", "a.txt")]
    assert skipped_files.ignored == {"a.TextGrid": "unsupported format"}
    assert [
        chapter.text_paths
        for chapter in read_chapters(Path(), "cs", WorkDirectory(Path("work")), SkippedFiles())
    ] == [()]


def test_local_paths_that_resemble_other_types_are_read():
    write_recording(Path("www.talks.zip/a.wav"), ["Ano."])
    write_files(
        {"www.talks.zip/a.txt": "Ano.", "pairs.txt": "audio,transcript\na.wav,www.talks.zip/a.txt"}
    )
    for manifest in ("www.talks.zip", "pairs.txt"):
        assert "1 recording" in str(
            parczech4speech.build(manifest=manifest, out="out", dry_run=True)
        )
