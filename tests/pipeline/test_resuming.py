"""A rebuild reuses valid cached results, and an interrupted build never corrupts the release."""

import errno
import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import parczech4speech
from builders.audio.windows import plan_windows
from builders.errors import InputError
from builders.release.write.directory import lock_directory
from tests.corpora import read_config_rows, read_directory_contents, read_release_index
from tests.scripted import ScriptedScorer, generate_sentences, write_recording

REPOSITORY_ROOT = Path(__file__).parents[2]


@pytest.fixture
def logging_recognizer(tmp_path):
    return ScriptedScorer(log=tmp_path / "log")


def test_a_rerun_or_a_new_threshold_loads_no_model(parliament, logging_recognizer):
    parliament.add()
    parliament.build(recognizer=logging_recognizer)
    expected = read_directory_contents(parliament.out)
    parliament.build(recognizer=logging_recognizer, min_words=8)
    assert min(row["n_true_words"] for row in read_config_rows(parliament.out, "segmented")) >= 8
    parliament.build(recognizer=logging_recognizer)
    assert len(logging_recognizer.read_log_entries("load")) == 1
    assert read_directory_contents(parliament.out) == expected


def test_only_new_recordings_are_recognised_and_written(parliament, logging_recognizer):
    parliament.add(1)
    parliament.build(recognizer=logging_recognizer)
    window_count, shard_mtimes = (
        len(logging_recognizer.read_log_entries("window")),
        {path: path.stat().st_mtime_ns for path in parliament.out.glob("data/*/*/*")},
    )
    parliament.add(20, [("New", generate_sentences(1)[0])])
    parliament.build(recognizer=logging_recognizer)
    assert len(logging_recognizer.read_log_entries("window")) == window_count + 1
    assert all(path.stat().st_mtime_ns == mtime for path, mtime in shard_mtimes.items())


@pytest.mark.parametrize("change", ["audio", "model", "language", "corrupt cache"])
def test_stale_cache_entries_are_never_reused(parliament, logging_recognizer, change):
    audio_path = parliament.add()
    parliament.build(recognizer=logging_recognizer)
    file_stat = audio_path.stat()
    if change == "audio":  # same size and mtime, as after a copy that preserves timestamps
        content = audio_path.read_bytes()
        audio_path.write_bytes(content[:-2] + b"\1\1")
        os.utime(audio_path, ns=(file_stat.st_atime_ns, file_stat.st_mtime_ns))
    elif change == "corrupt cache":
        for path in parliament.root.glob("release.work/*/*/*"):
            path.write_bytes(b"x")
    if change == "model":
        logging_recognizer.revision = "2"
    parliament.build(recognizer=logging_recognizer, language="sk" if change == "language" else "cs")
    assert len(logging_recognizer.read_log_entries("load")) == 2


def test_invalid_recordings_are_reported_and_valid_recordings_are_built(parliament):
    parliament.add(1)
    parliament.add(2).unlink()
    parliament.add(3).write_bytes(b"not audio")
    parliament.add(4)
    (parliament.root / "tei/ps2017-001-04.ana.xml").write_text("<TEI")
    failures = parliament.build().failures
    assert len(failures) == 3 and all(Path(name).name in cause for name, cause in failures.items())
    assert len(parliament.read_texts()) == 6


def test_exception_in_one_recording_does_not_affect_other_recordings(parliament, monkeypatch):
    parliament.add(1)
    parliament.add(2)
    side_effects = iter([lambda *_: 1 / 0, plan_windows])
    monkeypatch.setattr(
        "builders.alignment.outward_search.plan_windows",
        lambda *arguments: next(side_effects)(*arguments),
    )
    (cause,) = parliament.build().failures.values()
    assert "2020010109580912.wav: ZeroDivisionError" in cause and len(parliament.read_texts()) == 6


def test_limit_or_missing_input_removes_no_released_recording(parliament):
    parliament.add(1)
    second_audio = parliament.add(2)
    parliament.build()
    expected = read_directory_contents(parliament.out)
    with pytest.raises(InputError, match="--allow-removal"):
        parliament.build(limit=1)
    second_audio.unlink()
    with pytest.raises(InputError, match=second_audio.name):
        parliament.build()
    assert read_directory_contents(parliament.out) == expected
    parliament.build(allow_removal=True)
    assert len(read_release_index(parliament.out).recordings) == 1


def test_user_files_are_never_modified(parliament):
    parliament.add()
    user_paths = [
        parliament.out / name
        for name in ("data/segmented/train/user.parquet", "tables/notes.txt", "README.md")
    ]
    for path in user_paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("user data")
    with pytest.raises(InputError, match="did not write"):
        parliament.build()
    user_paths.pop().unlink()
    parliament.build()
    with (parliament.out / "README.md").open("a") as card:
        card.write("\nUser acknowledgements.\n")
    parliament.build(min_words=7)
    assert all(path.read_text() == "user data" for path in user_paths)
    assert "User acknowledgements." in (parliament.out / "README.md").read_text()
    with pytest.raises(InputError, match="not a work directory"):
        parliament.build(work_dir=parliament.root / "tei")


def test_concurrent_builds_cannot_share_an_output_directory(parliament):
    parliament.add()
    parliament.out.mkdir()
    with lock_directory(parliament.out), pytest.raises(InputError, match="another build"):
        parliament.build()


def test_insufficient_disk_space_is_detected_before_loading_a_model(
    parliament, logging_recognizer, monkeypatch
):
    parliament.add()
    monkeypatch.setattr("shutil.disk_usage", lambda _: type("Usage", (), {"free": 1000}))
    with pytest.raises(InputError, match="GB"):
        parliament.build(recognizer=logging_recognizer)
    assert not logging_recognizer.read_log_entries("load")


def test_full_disk_at_any_write_leaves_a_valid_release(parliament, monkeypatch):
    parliament.add(1)
    parliament.build()
    original_rows = read_config_rows(parliament.out, "segmented")
    parliament.add(2)
    parliament.build(out=parliament.root / "uninterrupted")
    fsync, failure_count = os.fsync, 0
    while True:
        allowed_writes = iter(range(failure_count % 5 + 1 if failure_count < 30 else 99))

        def sync_or_fail(descriptor, allowed_writes=allowed_writes):
            if next(allowed_writes, None) is None:
                raise OSError(errno.ENOSPC, "No space left on device")
            fsync(descriptor)

        monkeypatch.setattr(os, "fsync", sync_or_fail)
        try:
            parliament.build()
            break
        except OSError:
            failure_count += 1
            assert (
                read_config_rows(parliament.out, "segmented")[: len(original_rows)] == original_rows
            )
    assert failure_count >= 3
    assert read_directory_contents(parliament.out) == read_directory_contents(
        parliament.root / "uninterrupted"
    )


@pytest.mark.slow
def test_twenty_kills_and_interrupts_do_not_change_the_release(parliament):
    parliament.add(1)
    parliament.build()
    original_rows = read_config_rows(parliament.out, "segmented")
    for day in range(2, 31, 2):
        parliament.add(day)
    start_time = time.perf_counter()
    parliament.build(out=parliament.root / "uninterrupted", previous=parliament.out)
    build_seconds, rng, interrupted_count = time.perf_counter() - start_time, random.Random(0), 0
    script = (
        "import sys, pathlib, builders.parczech.build; from tests.corpora import ParliamentCorpus\n"
        "from builders.speech.overlap import OverlapDetector; from tests import scripted\n"
        "OverlapDetector.predict_activity = scripted.predict_no_overlap  # as in this process\n"
        "print(flush=True); ParliamentCorpus(pathlib.Path(sys.argv[1])).build()"
    )
    for attempt in range(20):
        with subprocess.Popen(
            [sys.executable, "-c", script, parliament.root],
            cwd=REPOSITORY_ROOT,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        ) as process:
            process.stdout.readline()
            time.sleep(rng.uniform(0, build_seconds * (0.15 + attempt / 50)))
            process.send_signal(signal.SIGINT if attempt % 4 == 0 else signal.SIGKILL)
        interrupted_count += process.returncode != 0
        assert read_config_rows(parliament.out, "segmented")[: len(original_rows)] == original_rows
    parliament.build()
    assert interrupted_count >= 5
    assert read_directory_contents(parliament.out) == read_directory_contents(
        parliament.root / "uninterrupted"
    )
    assert "is valid" in parczech4speech.verify(parliament.out)


def test_command_prints_a_one_line_error_and_sets_the_exit_status(tmp_path):
    write_recording(tmp_path / "a.wav", [1])
    command = [
        sys.executable,
        "-m",
        "parczech4speech",
        "build",
        "--tei",
        "nowhere",
        "--audio",
        tmp_path,
        "--out",
        tmp_path / "o",
    ]
    process = subprocess.run(command, capture_output=True, text=True)
    assert (process.returncode, process.stderr) == (
        2,
        "Error: --tei nowhere: no such file or directory\n",
    )
