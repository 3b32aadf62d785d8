"""Each model output is computed only once."""

import shutil
from dataclasses import replace

import pytest

import parczech4speech
import parsvoice
from builders.audio.span import Span
from builders.inference.cached_recognizer import _remap_word_range
from builders.parczech import processing as parczech_processing
from builders.parsvoice import processing as parsvoice_processing
from builders.speech.recognizer import Word
from tests.corpora import read_config_rows, read_directory_contents, read_release_index
from tests.scripted import ScriptedEmbedder, ScriptedScorer, generate_sentences

SENTENCES = generate_sentences(24, seed=8)


@pytest.fixture
def logging_recognizer(tmp_path):
    return ScriptedScorer(log=tmp_path / "log")


def create_reference_lines(edited_indices, speaker="A"):
    """Return lines of `speaker`, with an unspoken word in the sentences at `edited_indices`."""
    return [
        (speaker, text.replace(" ", " tedy ", index in edited_indices))
        for index, text in enumerate(SENTENCES)
    ]


def test_changed_word_reruns_the_model_on_only_its_window(parliament, logging_recognizer):
    parliament.add(lines=create_reference_lines({3, 20}), spoken_items=SENTENCES)
    parliament.build(recognizer=logging_recognizer)
    window_count = len(logging_recognizer.read_log_entries("window"))
    parliament.add(lines=create_reference_lines({3, 12, 20}), spoken_items=SENTENCES)
    parliament.build(recognizer=logging_recognizer)
    assert (
        window_count > 4 and len(logging_recognizer.read_log_entries("window")) == window_count + 1
    )
    parliament.build(out=parliament.root / "cold")
    assert read_directory_contents(parliament.out) == read_directory_contents(
        parliament.root / "cold"
    )


@pytest.mark.parametrize("change", ["correction", "speaker", "boundary rule", "corrupt result"])
def test_other_changes_load_no_model(parliament, logging_recognizer, monkeypatch, capsys, change):
    parliament.add(lines=create_reference_lines({3, 20}), spoken_items=SENTENCES)
    parliament.build(recognizer=logging_recognizer)
    rows_before = read_config_rows(parliament.out, "segmented")
    monkeypatch.delattr("builders.speech.overlap.OverlapDetector.__init__")
    if change == "correction":
        parliament.add(lines=create_reference_lines({3}), spoken_items=SENTENCES)
    elif change == "speaker":
        parliament.add(lines=create_reference_lines({3, 20}, "B"), spoken_items=SENTENCES)
    elif change == "boundary rule":
        monkeypatch.setattr("builders.alignment.boundaries.PAUSE_MARGIN_SAMPLES", 1600)
        monkeypatch.setattr(parczech_processing, "METHOD_VERSION", -1)
    else:
        next(parliament.root.glob("release.work/results/*/*")).write_bytes(b"x")
    assert not parliament.build(recognizer=logging_recognizer).failures
    assert len(logging_recognizer.read_log_entries("load")) == 1
    assert (read_config_rows(parliament.out, "segmented") == rows_before) == (
        change == "corrupt result"
    )
    assert ("a previous method version" in capsys.readouterr().err) == (change == "boundary rule")


def test_new_boundary_rule_loads_no_model_for_books(library, logging_recognizer, monkeypatch):
    library.add("a/1.wav")
    library.build(recognizer=logging_recognizer)
    rows_before = read_config_rows(library.out, "tts")
    monkeypatch.setattr("builders.alignment.boundaries.PAUSE_MARGIN_SAMPLES", 1600)
    monkeypatch.setattr(parsvoice_processing, "METHOD_VERSION", -1)
    monkeypatch.delattr(ScriptedEmbedder, "embed")
    monkeypatch.delattr("builders.speech.silero.Silero.detect_speech")
    library.build(recognizer=logging_recognizer)
    rows_after = read_config_rows(library.out, "tts")
    assert (
        len(logging_recognizer.read_log_entries("load")) == 1
        and len(rows_after) == len(rows_before) == 4
    )
    assert all(
        new_row["duration"] < old_row["duration"]
        for new_row, old_row in zip(rows_after, rows_before, strict=True)
    )


def test_other_hardware_reuses_cached_outputs_without_modifying_them(
    parliament, logging_recognizer, monkeypatch
):
    parliament.add(lines=create_reference_lines({3}), spoken_items=SENTENCES)
    parliament.build(recognizer=logging_recognizer)
    window_count = len(logging_recognizer.read_log_entries("window"))
    cached = read_directory_contents(parliament.root / "release.work/inferences")
    monkeypatch.setattr(
        "builders.inference.cached_recognizer.get_precision_name", lambda *_: "float8"
    )
    parliament.build(
        recognizer=logging_recognizer
    )  # like the final step of an array job, on other hardware
    assert len(logging_recognizer.read_log_entries("window")) == window_count
    parliament.add(lines=create_reference_lines({4}), spoken_items=SENTENCES)
    parliament.build(recognizer=logging_recognizer)
    assert len(logging_recognizer.read_log_entries("window")) == window_count + 1
    assert (
        read_release_index(parliament.out).provenance.settings["precision"]
        == "float8, its own on cpu"
    )
    assert (
        cached.items()
        < read_directory_contents(parliament.root / "release.work/inferences").items()
    )


def test_word_range_is_remapped_to_a_different_hypothesis():
    def create_words(*spans):
        return [Word(str(span), Span(*span)) for span in spans]

    cached_words, new_words = (
        create_words((0, 10), (10, 20), (20, 30)),
        create_words((0, 4), (5, 10), (11, 19), (20, 30)),
    )
    assert _remap_word_range(range(1, 2), cached_words, new_words) == range(2, 3)
    assert _remap_word_range(range(3, 3), cached_words, new_words) == range(4, 4)


@pytest.mark.parametrize("package", [parczech4speech, parsvoice])
@pytest.mark.usefixtures("cached_recognizers")
def test_format_version_1_release_and_work_directory_are_readable(
    package, shared_data_directory, tmp_path, capsys, require_dependency
):
    require_dependency(module="resemblyzer")
    name = f"{package.__name__}-demo"
    for directory in (name, f"{name}.work"):
        shutil.copytree(
            shared_data_directory / "format-1" / directory,
            tmp_path / directory,
            copy_function=shutil.copyfile,
        )
    for path in tmp_path.rglob("*"):
        path.chmod(0o755)
    release, old_work_files = tmp_path / name, read_directory_contents(tmp_path / f"{name}.work")
    loader_type = package.ParsVoice if package is parsvoice else package.ParCzech4Speech
    assert (
        len(loader_type(release).load(split="train", sample_rate=16_000)[0]["audio"]["array"])
        > 8000
    )
    assert "is valid" in package.verify(release) and package.report(release).exists()
    assert "Exported 1" in package.export(release, format="lhotse", out=tmp_path / "export")
    package.demo(out=release)
    assert "recognised once more" in " ".join(capsys.readouterr().err.split())
    assert old_work_files.items() <= read_directory_contents(tmp_path / f"{name}.work").items()
    assert "is valid" in package.verify(release) and loader_type(release).summary().rows >= 8


def test_likelihoods_of_two_precisions_are_never_compared(parliament, monkeypatch):
    class OffsetScorer(ScriptedScorer):
        offset = 0.0

        def fit(self, *arguments):
            fits = super().fit(*arguments)
            return [replace(fit, log_likelihood=fit.log_likelihood + self.offset) for fit in fits]

    def build_with_word(word):
        first, _, *others = sentence.split()
        parliament.add(lines=[("A", " ".join([first, word, *others]))], spoken_items=[sentence])
        parliament.build(recognizer=recognizer)
        return [row["match_score"] for row in read_config_rows(parliament.out, "segmented-all")]

    recognizer, (sentence,) = OffsetScorer(), generate_sentences(1, seed=2)
    word = sentence.split()[1]
    expected = build_with_word(word[:-1] + "i")
    monkeypatch.setattr(
        "builders.inference.cached_recognizer.get_precision_name", lambda *_: "float8"
    )
    recognizer.offset = -1000.0
    build_with_word(word[:-1] + "ix")
    assert build_with_word(word[:-1] + "i") == expected != [0]
