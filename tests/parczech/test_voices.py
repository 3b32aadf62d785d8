"""Voice changes, speaker ids by voice, recording-local labels and splits by recording."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import parczech4speech
from builders.errors import InputError
from builders.pipeline.recording_splits import assign_recording_splits
from builders.pipeline.speaker_splits import assign_linked_splits
from builders.speech.overlap import SpeakerActivity
from tests.corpora import read_config_rows, read_release_index
from tests.scripted import (
    HOP_SAMPLES,
    SPEAKER_FREQUENCIES_HZ,
    ScriptedEmbedder,
    ScriptedScorer,
    generate_sentences,
    write_recording,
)

SENTENCES = A, B, C, D, E, F = generate_sentences(6, seed=41, word_count_range=(7, 8))


def predict_tone_speakers(detector, windows):
    """Stub for the overlap `detector`: label each frame of `windows` by its speaker frequency."""
    activities = []
    for window in windows:
        frames = window[: len(window) // HOP_SAMPLES * HOP_SAMPLES].reshape(-1, HOP_SAMPLES)
        bins = [frequency // 100 for frequency in SPEAKER_FREQUENCIES_HZ[:3]]
        magnitudes = np.abs(np.fft.rfft(frames))[:, bins]
        labels = (magnitudes.argmax(1) + 1) * (magnitudes.max(1) > 0.05)
        activities.append(SpeakerActivity(bytes(len(frames)), labels.astype(np.uint8).tobytes()))
    return activities


@pytest.fixture
def add_recording(tmp_path, stub_overlap_detector):
    def write_pair(name, text, items):
        write_recording(tmp_path / "in" / f"{name}.wav", items)
        (tmp_path / "in" / f"{name}.txt").write_text(text, "utf-8")

    return write_pair


@pytest.fixture
def build(tmp_path):
    """A function that builds with `options`, and returns `columns` of the rows of `config`."""

    def run_build(config, *columns, **options):
        defaults = {"manifest": tmp_path / "in", "recognizer": ScriptedScorer(), "workers": 1}
        parczech4speech.build(out=tmp_path / "out", reset_option="all", **defaults | options)
        rows = read_config_rows(tmp_path / "out", config)
        return [tuple(row[column] for column in columns) for row in rows]

    return run_build


def test_no_row_has_two_voices_in_turn(add_recording, build, monkeypatch, tmp_path):
    monkeypatch.setattr(
        "builders.speech.overlap.OverlapDetector.predict_activity", predict_tone_speakers
    )
    shared_sentence = f"{C[:-1]} {D.lower()}"
    items = [(A, 0), (B, 1), (C[:-1], 1), (D, 2)]
    add_recording("a", f"EVA: {A} {B} {shared_sentence}", items)
    assert build("segmented-all", "true_text", "single_voice") == [
        (A, True),
        (B, True),
        (shared_sentence, False),
    ]
    assert len(read_config_rows(tmp_path / "out", "segmented")) == 2
    runs = [row["true_text"] for row in read_config_rows(tmp_path / "out", "unsegmented")]
    assert (runs[0], runs[-1]) == (A, D.lower()) and " ".join(runs[1:-1]) == f"{B} {C[:-1]}"


def test_a_short_reply_after_a_pause_joins_a_run_only_under_a_label(add_recording, build):
    add_recording("a", f"{A} Ano.", [A, 0.6, "Ano."])
    add_recording("b", f"EVA: {B} Ano.", [B, 0.6, "Ano."])
    assert build("unsegmented", "true_text") == [(A,), (f"{B} Ano.",)]


def test_a_run_ends_at_a_turn_marker(add_recording, build):
    add_recording("a", f">> {A} {B}\n>> {C}", [A, B, C])
    assert build("unsegmented", "true_text") == [(f"{A} {B}",), (C,)]


def test_voices_get_stable_ids_across_recordings(add_recording, build, tmp_path):
    add_recording("b", f"{A} {B} {C}", [(A, 0), (B, 0), (C, 1)])
    add_recording("c", f"Speaker 1: {D}\nSpeaker 2: {E}", [(D, 1), (E, 0)])
    assert build("unsegmented", "true_text", "speaker", speaker_model=ScriptedEmbedder()) == [
        (f"{A} {B}", "voice-0"),
        (C, "voice-1"),
        (D, "voice-1"),
        (E, "voice-0"),
    ]
    word_rows = read_config_rows(tmp_path / "out", "raw-alignment")
    assert {row["speaker"] for row in word_rows if row["start"]} == {"voice-0", "voice-1"}
    add_recording("a", " ".join(SENTENCES), [(text, 2) for text in SENTENCES])
    speakers = build("segmented", "speaker", speaker_model=ScriptedEmbedder())
    assert [speaker[-1] for (speaker,) in speakers] == list("22222200110")


def test_a_voice_that_does_not_fit_its_label_is_reported(add_recording, build, tmp_path):
    add_recording("a", f"EVA: {A} {B} {C}", [(A, 0), (B, 0), (C, 1)])
    assert build(
        "segmented-all", "speaker", "voice_matches_label", speaker_model=ScriptedEmbedder()
    ) == [("EVA", True), ("EVA", True), ("EVA", False)]
    assert [row["true_text"] for row in read_config_rows(tmp_path / "out", "unsegmented")] == [
        f"{A} {B}"
    ]
    assert "label in 1 sentence" in read_release_index(tmp_path / "out").provenance.notes[0]


def test_generic_labels_are_separate_and_held_out_only_by_recording(add_recording, build, tmp_path):
    add_recording("a", f"Speaker 1: {A} {B} {C} {D}\nSpeaker 2: Ano.", [A, B, C, D, "Ano."])
    add_recording("b", f"Speaker 1: {E}", [E])
    assert set(build("segmented", "speaker", "split")) == {
        ("Speaker 1@a.wav", "train"),
        ("Speaker 2@a.wav", "train"),
        ("Speaker 1@b.wav", "train"),
    }
    expected = {("a.wav", "train"), ("b.wav", "test")}
    assert set(build("raw-alignment", "filePath", "split", split_by="recording")) == expected
    add_recording("c", F, [F])
    assert set(build("segmented", "filePath", "split", split_by="recording")) == {
        *expected,
        ("c.wav", "validation"),
    }
    assert "Each recording is in exactly one split" in (tmp_path / "out/README.md").read_text()


def test_one_narrator_is_split_by_recording(library):
    for index in range(3):
        library.add(f"book/{index}.wav")
    library.build(split_by="recording")
    splits = {(row["source"], row["split"]) for row in read_config_rows(library.out, "asr")}
    assert sorted(split for _, split in splits) == ["test", "train", "validation"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"split_by": "date"}, "use speaker or recording"),
        ({"split_by": "recording", "splits": "a.csv"}, "conflicts with"),
        ({"require_voice_match": True}, "requires --speaker-model"),
        ({"from_date": "2020-01-01"}, "none for a.wav"),
    ],
)
def test_invalid_options_are_reported(add_recording, build, options, message):
    add_recording("a", A, [A])
    with pytest.raises(InputError, match=message):
        build("segmented", **options)


@given(st.lists(st.integers(1, 1000), min_size=3, max_size=40))
def test_every_split_has_a_recording_and_earlier_ones_stay(durations):
    seconds_by_name = {f"{index}.wav": seconds for index, seconds in enumerate(durations)}
    splits = assign_recording_splits(seconds_by_name, {})
    assert set(splits.values()) == {"train", "validation", "test"}
    assert (
        assign_recording_splits(seconds_by_name | {"new.wav": 5}, splits).items() > splits.items()
    )


def test_a_voice_shares_the_split_of_the_name_that_it_resembles():
    seconds = {"Eva": 1, "voice-3": 1, "Jan": 500}
    links = [("Eva", "voice-7"), ("voice-7", "voice-3")]
    assert assign_linked_splits(seconds, links, {"eva": "validation"}, is_automatic=True) == {
        "Eva": "validation",
        "eva": "validation",
        "voice-3": "validation",
        "Jan": "train",
    }
