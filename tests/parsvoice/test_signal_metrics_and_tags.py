"""Tests the audio metric columns and the metadata tags of audio files."""

import subprocess

import numpy as np
import pyloudnorm
import pytest
import soundfile

import parsvoice
from builders.audio.bandwidth import BandwidthMeter
from builders.audio.decode import decode_audio
from builders.audio.span import SAMPLE_RATE, Span
from builders.audio.tags import read_tags
from builders.audio.track import open_track
from builders.errors import InputError
from builders.speech.dnsmos import Dnsmos
from tests.conftest import REPOSITORY_ROOT
from tests.corpora import read_config_rows


@pytest.mark.parametrize("original_sample_rate", [8000, 16_000, 32_000])
def test_upsampled_audio_reports_original_bandwidth(tmp_path, original_sample_rate):
    soundfile.write(
        tmp_path / "a.wav",
        np.random.default_rng(0).normal(0, 0.1, 5 * original_sample_rate),
        original_sample_rate,
    )
    soundfile.write(tmp_path / "b.flac", decode_audio(tmp_path / "a.wav", 48_000), 48_000)
    with open_track(tmp_path / "b.flac", listeners=[meter := BandwidthMeter()]):
        assert meter.get_bandwidth(Span(SAMPLE_RATE, 3 * SAMPLE_RATE)) == pytest.approx(
            original_sample_rate / 2, abs=400
        )
        assert meter.get_bandwidth(Span(0, 1600)) > 0 and meter.min_sample_rate == 48_000


def test_rows_have_loudness_sample_rate_and_speaking_rate(library):
    library.add("a/1.wav", sample_rate=44_100)
    library.build()
    for row in read_config_rows(library.out, "tts"):
        expected_lufs = pyloudnorm.Meter(44_100).integrated_loudness(
            decode_audio(row["audio"]["bytes"], 44_100)
        )
        assert row["loudness_lufs"] == pytest.approx(expected_lufs, abs=0.3)
        assert row["source_rate"] == 44_100 and 11 < row["speaking_rate"] < 13
        assert "dnsmos_ovrl" not in row


@pytest.mark.real_models
def test_dnsmos_columns_are_added_when_enabled(library, require_dependency):
    require_dependency(module="speechmos")
    speech = decode_audio(REPOSITORY_ROOT / "parsvoice/sample/The garden/1.mp3")[: 12 * SAMPLE_RATE]
    noise = np.random.default_rng(0).normal(0, speech.std() / 2, len(speech)).astype(np.float32)
    clean_scores, noisy_scores = Dnsmos().predict_scores(
        [speech, (speech + noise)[: 5 * SAMPLE_RATE]]
    )
    assert (
        clean_scores.background > noisy_scores.background + 1
        and clean_scores.overall > noisy_scores.overall
    )
    library.add("a/1.wav")
    with pytest.raises(InputError, match="requires --dnsmos"):
        library.build(min_dnsmos=3)
    library.build(dnsmos=True)
    assert all(0.5 < row["dnsmos_ovrl"] < 5 for row in read_config_rows(library.out, "asr"))
    assert "is valid" in parsvoice.verify(library.out)


def test_tags_supply_metadata_missing_from_catalog(library, tmp_path, require_dependency):
    require_dependency(program="ffmpeg")
    library.add("plain.wav")
    boundary_ms = round(library.time_ranges[2][0] * 1000) - 200
    chapter_metadata = "".join(
        f"[CHAPTER]\nTIMEBASE=1/1000\nSTART={start}\nEND={end}\ntitle={title}\n"
        for start, end, title in ((0, boundary_ms, "Úvod"), (boundary_ms, 99_000, "Závěr"))
    )
    (tmp_path / "tags").write_text(
        f";FFMETADATA1\nalbum=Mlýn\nartist=Autor\ncomposer=Eva\n{chapter_metadata}", "utf-8"
    )
    book_path = library.root / "books/book.m4b"
    input_arguments = (
        "-i",
        book_path.with_name("plain.wav"),
        "-i",
        tmp_path / "tags",
        "-map_metadata",
        "1",
    )
    subprocess.run(
        ["ffmpeg", "-v", "error", *input_arguments, "-c:a", "alac", book_path], check=True
    )
    library.build(book_path)
    row_metadata = [
        (row["title"], row["narrator"], row["chapter"])
        for row in read_config_rows(library.out, "asr")
    ]
    assert row_metadata == [("Mlýn", "Eva", "Úvod")] * 2 + [("Mlýn", "Eva", "Závěr")] * 2
    book_path.with_name("catalog.csv").write_text("title,audio_path\nMine,book.m4b\n")
    library.build(book_path.with_name("catalog.csv"))
    assert {(row["title"], row["narrator"]) for row in read_config_rows(library.out, "asr")} == {
        ("Mine", "Eva")
    }


def test_non_utf8_tag_does_not_fail_build(library):
    library.add("a/1.wav")
    path = library.root / "books/a/1.wav"
    signal, sample_rate = soundfile.read(path)
    with soundfile.SoundFile(path, "w", sample_rate, 1) as file:
        file.album = file.title = "MlXn"
        file.write(signal)
    path.write_bytes(path.read_bytes().replace(b"MlXn", "Mlýn".encode("cp1250")))
    assert not library.build().failures and len(read_config_rows(library.out, "tts")) == 4


def read_latin_1_tags(directory, content):
    """Return the tags of an MP3 in `directory` whose ID3v2.3 Latin-1 frames contain `content`."""
    path = directory / "a.mp3"
    soundfile.write(path, np.zeros(SAMPLE_RATE), SAMPLE_RATE)
    frames = b"".join(
        frame_id + (len(content) + 1).to_bytes(4) + b"\0\0\0" + content
        for frame_id in (b"TALB", b"TIT2", b"TCOM")
    )
    header = b"ID3\3\0\0\0\0" + bytes(divmod(len(frames), 128))
    path.write_bytes(header + frames + path.read_bytes())
    tags = read_tags(path)
    return tags.book_title, tags.narrator, tags.get_chapter_title(0) or ""


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Řehoř Vymyšlený", "utf-8"), ("Řehoř Vymyšlený", "cp1250"), ("François", "utf-8"),
        ("Voilà", "utf-8"), ("Karel Čapek", "cp1250"), ("Věra Nová", "cp1250"),
        ("Jan Přibáň", "cp1250"), ("Miloš", "iso8859-2"), ("Michał", "cp1250"), ("Ayşe", "cp1254"),
        ("Лев Толстой", "cp1251"), ("Лев", "cp1251"), ("Лев", "utf-8"), ("بوف كور", "cp1256"),
        ("بوف کور", "utf-8"), ("红楼梦", "gbk"), ("红楼梦", "utf-8"),
    ],
)  # fmt: skip
def test_misencoded_tag_is_ignored(tmp_path, text, encoding):
    assert read_latin_1_tags(tmp_path, text.encode(encoding)) == ("", "", "")


@pytest.mark.parametrize(
    "text",
    [
        "Søren Høeg", "François Lefèvre", "João Gonçalves", "Þórður Guðmundsson", "Väinö Määttä",
        "¿Qué pasó, Iñaki?", "Così è, Niccolò", "Zoë Brontë", "Jan Malý", "GRÜßE", "«Été» © 1999, 8½",
    ],
)  # fmt: skip
def test_valid_latin_1_tag_is_preserved(tmp_path, text):
    assert read_latin_1_tags(tmp_path, text.encode("latin-1")) == (text, text, text)
