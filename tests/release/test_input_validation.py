"""Input errors that would silently produce a wrong result without validation."""

import shutil
import subprocess
import sys

import datasets
import pytest

import parczech4speech
import parsvoice
from builders.errors import InputError
from parczech4speech import ParCzech4Speech
from tests.corpora import read_config_rows
from tests.scripted import generate_sentences


@pytest.fixture
def built_parliament(parliament):
    parliament.add()
    parliament.build()
    return parliament


def test_out_of_range_threshold_is_rejected(built_parliament, library):
    with pytest.raises(InputError, match="ranges from -100 to 0"):
        built_parliament.build(min_match_score=6)
    with pytest.raises(InputError, match="ranges from 0 to 1"):
        library.build(min_asr_confidence=90)
    assert len(built_parliament.read_texts()) == 6


def test_empty_config_is_reported(built_parliament):
    assert "segmented: no row meets" in str(built_parliament.build(min_words=99))


def test_sample_rate_in_kilohertz_is_rejected_by_every_entry_point(built_parliament, tmp_path):
    loader = ParCzech4Speech(built_parliament.out)
    for entry_point in (
        built_parliament.build,
        loader.load,
        lambda **options: loader.clips([], **options),
        lambda **options: parczech4speech.export(
            built_parliament.out, format="nemo", out=tmp_path / "x", **options
        ),
    ):
        with pytest.raises(InputError, match="in hertz"):
            entry_point(sample_rate=22)


@pytest.mark.parametrize("keyword", ["speakers", "exclude_speakers"])
def test_misspelt_speaker_is_rejected(built_parliament, keyword):
    with pytest.raises(InputError, match="no speaker 'speaker1'; did you mean 'Speaker1'"):
        ParCzech4Speech(built_parliament.out).summary(**{keyword: ["Speaker0", "speaker1"]})


def test_misspelt_title_is_rejected(library):
    library.add("Babička/1.wav")
    library.build()
    loader = parsvoice.ParsVoice(library.out)
    assert loader.summary(titles="Babička", exclude_speakers=[-1]).rows == 4
    with pytest.raises(InputError, match="did you mean 'Babička'"):
        loader.summary(titles=["Babička", "Babicka"])


def test_columns_accepts_a_single_string(built_parliament):
    assert ParCzech4Speech(built_parliament.out).metadata(columns="dur").column_names == ["dur"]


def test_country_code_is_rejected_as_a_language(parliament):
    parliament.add()
    with pytest.raises(InputError, match="its language is cs"):
        parliament.build(language="cz")


def test_generated_report_is_rewritten_when_the_release_changes(built_parliament):
    report = parczech4speech.report(built_parliament.out, clips=2)
    inode = report.stat().st_ino
    built_parliament.build()
    assert report.stat().st_ino == inode
    built_parliament.build(min_words=7)
    assert "--min-words 7" in report.read_text() and report.read_text().count('"transcripts":') == 2
    report.write_text("user content")
    built_parliament.build()
    assert report.read_text() == "user content"


def test_rewritten_report_omits_a_requested_speaker_who_is_gone(built_parliament):
    report = parczech4speech.report(built_parliament.out, clips=0, speakers=["Speaker0"])
    built_parliament.add(lines=[("Speaker1", text) for text in generate_sentences(6, seed=1)])
    built_parliament.build()
    assert "Speaker1" in report.read_text() and "Speaker0" not in report.read_text()


def test_help_shows_the_syntax_of_ranges_and_lists():
    def run_command(*arguments):
        command = [sys.executable, "-m", "parczech4speech", *arguments]
        return " ".join(subprocess.check_output(command, text=True).split())

    assert (
        "--duration LOW HIGH" in (text := run_command("export", "--help")) and "repeatable" in text
    )
    assert run_command("--version").startswith("parspeech 0.")


def test_speaker_split_is_case_insensitive(parliament, tmp_path):
    parliament.add(lines=list(zip(["Eva", "EVA", "Petr"], generate_sentences(3), strict=True)))
    (tmp_path / "splits.csv").write_text("speaker,split\neva,test\n")
    parliament.build(splits=tmp_path / "splits.csv")
    assert [row["split"] for row in read_config_rows(parliament.out, "segmented")] == [
        "test",
        "test",
        "train",
    ]


def test_duplicate_audio_is_used_once(library):
    library.add("b/1.wav")
    library.build()
    shutil.copytree(library.root / "books/b", library.root / "books/a")
    assert "a/1.wav: the same audio as 1.wav" in str(library.build())
    assert list(library.read_speaker_ids()) == ["b/1.wav"]


def test_the_default_config_is_never_an_unfiltered_one(library):
    library.add("a/1.wav")
    library.build(min_snr=999)
    assert list(datasets.load_dataset(str(library.out), split="train")["state"]) == ["nothing kept"]


def test_split_file_in_the_code_page_of_the_language(parliament, tmp_path):
    parliament.add(lines=[("Řehoř", sentence) for sentence in generate_sentences(3)])
    (tmp_path / "splits.csv").write_text("speaker,split\nŘehoř,test\n", "cp1250")
    summary = parliament.build(splits=tmp_path / "splits.csv")
    assert summary.index.provenance.speaker_splits == {"Řehoř": "test"}
