"""Manifests and catalogs as delimited tables or JSON Lines, with texts in files or inline."""

import csv
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import parczech4speech
from builders.cache.work_directory import WorkDirectory
from builders.errors import InputError
from builders.execution.tasks import SkippedFiles
from builders.parczech.manifest import load_recording_pairs
from builders.parsvoice.catalog import read_chapters
from builders.text.transcript import join_tokens
from tests.corpora import read_config_rows
from tests.scripted import ScriptedScorer, generate_sentences, write_recording

A, B, C = generate_sentences(3, seed=8)


def write_json_lines(path, *records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def load_pairs(path, text=None):
    """Return the pairs of the manifest at `path`, after writing `text` to it if provided."""
    if text:
        path.write_text(text, "utf-8")
    return load_recording_pairs(path, "en", WorkDirectory(path.parent / "work"), SkippedFiles())


def read_reference(pair):
    return join_tokens(pair.transcript.load_document().tokens)


def test_a_nemo_manifest_builds_with_its_segments_speakers_and_date(
    tmp_path, stub_overlap_detector
):
    write_recording(tmp_path / "a.wav", [A, B])
    write_recording(tmp_path / "b.wav", [C])
    segment = {"audio_filepath": "a.wav", "duration": 3.0, "date": "2024-05-01"}
    manifest = write_json_lines(
        tmp_path / "train_manifest.json",
        segment | {"offset": 10.5, "text": B, "speaker": "Tom & Co"},
        segment | {"offset": 0, "text": A, "speaker": 17},
        {"audio_filepath": str(tmp_path / "b.wav"), "text": C, "speaker": None},
        {"audio_filepath": "c.wav", "text": ""},
    )
    summary = parczech4speech.build(
        manifest=manifest, out=tmp_path / "out", recognizer=ScriptedScorer(), workers=1
    )
    assert [
        (row["true_text"], row["speaker"], row["date"])
        for row in read_config_rows(tmp_path / "out", "segmented")
    ] == [(A, "17@a.wav", "2024-05-01"), (B, "Tom & Co", "2024-05-01"), (C, "unknown", None)]
    assert "c.wav: no text on line 4" in str(summary)


def test_an_inline_text_may_end_in_a_file_name(tmp_path):
    texts = [A, "now open the file notes.txt"]
    pairs = load_pairs(tmp_path / "a.csv", "audio,text\na.wav,{}\nb.wav,{}\n".format(*texts))
    assert list(map(read_reference, pairs)) == texts


@pytest.mark.parametrize(
    "header", ["audio,transcript,speaker", "audio_path,text,narrator", "File,Text,Speaker ID"]
)
@pytest.mark.parametrize("text_cell", ["my talk.txt", A])
def test_both_programs_read_the_same_table(tmp_path, header, text_cell):
    write_recording(tmp_path / "a.wav", [A])
    (tmp_path / "my talk.txt").write_text(A)
    (pair,) = load_pairs(tmp_path / "a.csv", f"{header}\na.wav,{text_cell},Eva\n")
    (chapter,) = read_chapters(
        tmp_path / "a.csv", "en", WorkDirectory(tmp_path / "work"), SkippedFiles()
    )
    assert (read_reference(pair), pair.transcript.speaker) == (A, "Eva")
    assert (chapter.text_paths[0].read_text(), chapter.book.narrator) == (A, "Eva")


@given(st.lists(st.sampled_from([A, "Yes,", '"No"', "\n", ";", "and/or", "3.5"]), max_size=8))
def test_inline_text_survives_quoting(tmp_path_factory, fragments):
    path, text = tmp_path_factory.getbasetemp() / "inline.csv", " ".join([B, *fragments, C])
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([["audio", "text"], ["a.wav", text], ["b.wav", "yes"]])
    assert [pair.transcript.path.read_text() for pair in load_pairs(path)] == [text, "yes"]


@pytest.mark.parametrize("cell", ["my talk.txt", "texts/one", "one.xyz", "one"])
def test_the_name_of_a_missing_file_is_not_taken_for_text(tmp_path, cell):
    (pair,) = load_pairs(tmp_path / "a.csv", f"audio,transcript\na.wav,{cell}\n")
    assert pair.transcript.path == tmp_path / cell


@pytest.mark.parametrize(
    "cells",
    [
        ("2024-02-01 10:00", "20240315"), ("1. 2. 2024", "15.03.2024"), ("1/2/2024", "15/3/2024"),
        ("2/1/24", "3/15/24"), ("1 February 2024", "Mar 15, 2024"),
    ],
)  # fmt: skip
def test_dates_are_read_in_common_spellings(tmp_path, cells):
    text = "audio;text;Date\na.wav;a.txt;{}\nb.wav;b.txt;{}\nc.wav;c.txt;\n".format(*cells)
    dates = [pair.date for pair in load_pairs(tmp_path / "a.csv", text)]
    assert dates == ["2024-02-01", "2024-03-15", None]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("audio,text,date\na.wav,a.txt,1/2/2024", "line 2: .*may be 2024-01-02 or 2024-02-01"),
        ("audio,text,date\na.wav,a.txt,spring", "line 2: the date 'spring' is not a date"),
        ("audio,text\na.wav,Hi there.\na.wav,Bye now.", "line 3: a.wav is listed twice"),
        ("audio,text\na.wav,a.txt\n./a.wav,b.txt", "line 3: a.wav is listed twice"),
        ('audio,text\na.wav,"Hi there.\nb.wav,Bye now.', "a quotation mark is not closed"),
        ('{"audio_filepath": "a.wav", "text": "Hi."}\n{"audio_filepath": ', "line 2: .*JSON Lines"),
        ('[{"audio_filepath": "a.wav", "text": "Hi."}]', "line 1: .*one object on each line"),
        ('{"text": "Hi."}', "line 1: no audio_filepath"),
        ('{"audio_filepath": "a.wav"}', "no line has a `text`"),
    ],
)
def test_an_invalid_manifest_reports_its_line(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        load_pairs(tmp_path / "a.txt", text)
