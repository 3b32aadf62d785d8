"""Every input file has a recording report, and all excluded speech has a reason."""

import io
import os
import shutil
import subprocess
import sys

import datasets
import pytest
import soundfile

import parczech4speech
from builders.errors import InputError
from builders.execution.tasks import SkippedFiles
from builders.pipeline.recording_reports import create_skipped_file_reports
from parczech4speech import ParCzech4Speech
from parsvoice import ParsVoice
from tests.corpora import read_config_rows, read_release_index
from tests.scripted import ScriptedScorer, generate_sentences, write_recording


def get_recording_states(loader):
    """Return the state of each recording in the release of `loader`."""
    return {row["recording"]: row["state"] for row in loader.recordings()}


def test_mismatched_transcript_is_reported_with_its_cause(parliament):
    parliament.add(1)
    mismatched_audio = parliament.add(2, spoken_items=generate_sentences(12, seed=9))
    parliament.add(3).unlink()
    shutil.copy(mismatched_audio, mismatched_audio.with_name("unpaired.wav"))
    summary = parliament.build()
    assert f"{mismatched_audio.name}: the transcript matches 0% of the speech" in str(summary)
    table = datasets.load_dataset(str(parliament.out), "recordings", split="train")
    assert table["state"] == ["skipped", "nothing kept", "passed over", "used"]
    assert table[3]["hours_segmented"] == pytest.approx(summary.hours_kept["segmented"], abs=1e-6)
    assert table[3]["hours_unsegmented"] == pytest.approx(
        summary.hours_kept["unsegmented"], abs=1e-6
    )
    assert table[1]["hours"] + table[3]["hours"] == pytest.approx(summary.hours_in, abs=1e-6)
    assert str(parliament.root) not in str(table.to_list())


def test_low_yield_recording_is_reported(parliament):
    texts = generate_sentences(2, seed=1)
    parliament.add(
        lines=[("A", line) for line in texts],
        spoken_items=[*texts, *generate_sentences(30, seed=2)],
    )
    assert "Little kept: 1 file" in str(parliament.build())


@pytest.mark.parametrize("spoken_items", [[60], ["Ano."]], ids=["room tone", "other words"])
def test_build_without_clips_fails_and_preserves_the_existing_release(parliament, spoken_items):
    parliament.add()
    parliament.build()
    parliament.add(spoken_items=spoken_items)
    with pytest.raises(InputError, match=r"No clip.*0912\.wav: (no speech|the transcript matches)"):
        parliament.build()
    assert len(parliament.read_texts()) == 6


@pytest.mark.slow
def test_release_without_verified_clips_sets_the_exit_status(parliament):
    parliament.add()
    script = (
        "import sys, pathlib; from tests.corpora import ParliamentCorpus; from builders.cli.app import run_commands\n"
        f"def build(): return ParliamentCorpus(pathlib.Path({str(parliament.root)!r})).build(min_words=99)\n"
        "run_commands('x', '', [build])"
    )
    process = subprocess.run(
        [sys.executable, "-c", script, "build"], capture_output=True, text=True
    )
    assert process.returncode == 1 and "no row meets" in process.stdout


@pytest.mark.parametrize("inserted_count", [10, 60])
@pytest.mark.parametrize("insertion_index", [1, 30, 59])
def test_text_around_untranscribed_speech_is_kept(parliament, inserted_count, insertion_index):
    texts = generate_sentences(60, seed=1)
    spoken_items = [
        *texts[:insertion_index],
        *generate_sentences(inserted_count, seed=2),
        *texts[insertion_index:],
    ]
    parliament.add(lines=[("A", line) for line in texts], spoken_items=spoken_items)
    parliament.build()
    assert parliament.read_texts() == texts


@pytest.mark.parametrize("suffix", ["mp3", "ogg", "flac"])
def test_no_clip_spans_corrupt_audio_and_the_file_is_reported(library, tmp_path, suffix):
    texts = generate_sentences(20, seed=3)
    library.add(f"a.{suffix}", items=texts)
    path = library.root / f"books/a.{suffix}"
    content = path.read_bytes()
    path.write_bytes(content[: len(content) // 2] + content[len(content) // 2 + 2001 :])
    (library.root / "a.txt").write_text("\n".join(texts))
    (library.root / "pairs.csv").write_text(f"audio,transcript\nbooks/a.{suffix},a.txt\n")
    czech_summary = parczech4speech.build(
        manifest=library.root / "pairs.csv", out=tmp_path / "cs", recognizer=ScriptedScorer()
    )
    for summary in library.build(), czech_summary:
        assert f"a.{suffix}: damaged at 0:" in str(summary)
    for kept_texts in (
        [row["text"] for row in read_config_rows(library.out, "tts")],
        [row["true_text"] for row in read_config_rows(tmp_path / "cs", "segmented")],
    ):
        assert (
            set(kept_texts) < set(texts)
            and (kept_texts[0], kept_texts[-2] in texts) == (texts[0], True)
            and len(kept_texts) > 14
        )


def test_other_audio_formats_are_decoded_and_ignored_files_are_reported(
    library, require_dependency
):
    require_dependency("ffmpeg")
    library.add("a/1.wav")
    books_directory = library.root / "books"
    for suffix in ("wma", "mkv", "mka", "aiff", "mov"):
        subprocess.run(
            ["ffmpeg", "-v", "error", "-i", "1.wav", f"2.{suffix}"],
            cwd=books_directory / "a",
            check=True,
        )
    library.add("a/.3.wav")
    library.add(".old/1.wav")
    for name in ("more.zip", "cover.jpg", "list.m3u"):
        (books_directory / name).touch()
    summary = library.build()
    states_by_name = get_recording_states(ParsVoice(library.out))
    assert {name for name, state in states_by_name.items() if state == "passed over"} == {
        "a/.3.wav",
        ".old/1.wav",
        "more.zip",
    }
    assert len(library.read_speaker_ids("asr")) == 6 == len(
        states_by_name
    ) - 3 and "a/.3.wav: hidden" in str(summary)


def test_unreadable_directory_is_reported(library, monkeypatch):
    library.add("a/1.wav")
    library.add("locked/1.wav")
    scandir = os.scandir

    def scan_or_deny(path):
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied", str(path))
        return scandir(path)

    monkeypatch.setattr(os, "scandir", scan_or_deny)  # file permissions do not apply to root
    assert "Permission denied" in library.build().failures["locked"]
    assert get_recording_states(ParsVoice(library.out))["locked"] == "skipped"


def test_names_that_are_not_utf8_or_differ_only_in_encoding_stay_distinct(library):
    for index, name in enumerate(
        [b"k\xf9n.wav", b"k\xe9n.wav", "ů.wav".encode(), "u\u030a.wav".encode()]
    ):
        library.add(f"{index}.wav")
        (library.root / f"books/{index}.wav").rename(library.root / "books" / os.fsdecode(name))
    library.build()
    assert (
        len(library.read_speaker_ids()) == 4
        and len({row["id"] for row in read_config_rows(library.out, "asr")}) == 16
    )


def test_unannotated_tei_is_rejected_during_planning(shared_data_directory, tmp_path):
    with pytest.raises(InputError, match="annotated edition"):
        parczech4speech.build(
            tei=shared_data_directory.parent / "cases/unannotated-tei",
            audio=tmp_path,
            out=tmp_path / "new/out",
            recognizer=ScriptedScorer(),
        )
    assert not list(tmp_path.iterdir())  # no lock file or directory remains


def test_translation_next_to_the_transcript_is_ignored(parliament):
    parliament.add()
    czech_path = next(parliament.root.glob("tei/*"))
    czech_path.with_name("ParlaMint-CZ-en_1.ana.xml").write_text(
        czech_path.read_text().replace("ps2017", "en")
    )
    parliament.build()
    assert (
        len(parliament.read_texts()) == 6
        and read_release_index(parliament.out).provenance.words["reference, without a timestamp"]
        == 0
    )
    assert (
        get_recording_states(ParCzech4Speech(parliament.out))["ParlaMint-CZ-en_1.ana.xml"]
        == "passed over"
    )
    czech_path.unlink()
    with pytest.raises(InputError, match="a translation"):
        parliament.build()


def test_loud_float_audio_is_not_clipped(parliament):
    path = parliament.add(subtype="FLOAT")
    soundfile.write(path, soundfile.read(path)[0] * 30, 16_000, "FLOAT")
    parliament.build()
    clip = read_config_rows(parliament.out, "segmented")[0]["audio"]["bytes"]
    assert (abs(soundfile.read(io.BytesIO(clip))[0]) > 0.99).mean() < 0.001


def test_transcript_over_the_word_limit_is_rejected_early(tmp_path):
    write_recording(tmp_path / "a.wav", ["Ano."])
    (tmp_path / "a.txt").write_text("Ano ne. " * 400_000)
    (tmp_path / "pairs.csv").write_text("audio,transcript\na.wav,a.txt\n")
    with pytest.raises(InputError, match=r"a\.txt: .*limit of 750,000 words"):
        parczech4speech.build(
            manifest=tmp_path / "pairs.csv", out=tmp_path / "out", recognizer=ScriptedScorer()
        )


@pytest.mark.parametrize(
    ("cause", "expected"),
    [
        ("/home/me/My Books/a.mp3: Input/output error", "a.mp3: Input/output error"),
        (
            "in/Dune: Part 1/a.mp3: cannot be decoded (I/O error)",
            "a.mp3: cannot be decoded (I/O error)",
        ),
        ("texts/vol 1/a.txt, line 3: 1/2 is odd", "a.txt, line 3: 1/2 is odd"),
        (
            "OSError: [Errno 5] Input/output error: '/home/o'neil/x y/m.bin'",
            "OSError: [Errno 5] Input/output error: 'm.bin'",
        ),
        (
            "RuntimeError: cannot open /srv/x/m.bin (Input/output error)",
            "RuntimeError: cannot open m.bin (Input/output error)",
        ),
        ("C:\\Users\\me\\a.txt: the transcript is empty", "a.txt: the transcript is empty"),
    ],
)
def test_only_directories_are_removed_from_a_published_cause(cause, expected):
    (report,) = create_skipped_file_reports(SkippedFiles(failed={"book/a.mp3": cause}))
    assert report.main_exclusion_reason == expected


def test_dry_run_rejects_a_recording_that_the_build_rejects(parliament, monkeypatch):
    parliament.add(1, spoken_items=[1])
    long_audio = parliament.add(2, spoken_items=[40])
    monkeypatch.setattr("builders.audio.decode.MAX_DURATION_HOURS", 0.01)
    (cause,) = parliament.build(dry_run=True).failures.values()
    assert f"{long_audio.name}: longer than the limit" in cause
