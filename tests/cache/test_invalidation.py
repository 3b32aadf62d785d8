"""Stale results, failures and results of modified inputs are neither cached nor released."""

import shutil
from importlib.resources import files

import numpy as np
import pytest

import parczech4speech
import parsvoice
from builders.errors import InputError
from builders.parczech.selection import RowSelector
from builders.pipeline.processing import ProcessingStage
from tests.corpora import read_config_rows, read_directory_contents, read_release_index
from tests.scripted import ScriptedScorer, generate_sentences, write_recording

SENTENCES = generate_sentences(16, seed=4)
LINES = [("A", text) for text in SENTENCES]


def patch_with_pre_hook(patch, owner, method_name, hook):
    """Patch `method_name` of `owner` to call `hook` first."""
    method = getattr(owner, method_name)

    def call_with_hook(*arguments):
        hook()
        return method(*arguments)

    patch.setattr(owner, method_name, call_with_hook)


def test_audio_modified_after_processing_is_not_cut(parliament, monkeypatch):
    audio = parliament.add(lines=LINES)
    parliament.build()
    expected = read_directory_contents(parliament.out)
    with monkeypatch.context() as patch:
        patch_with_pre_hook(
            patch, RowSelector, "select_rows", lambda: write_recording(audio, [3, *SENTENCES])
        )
        with pytest.raises(InputError, match=f"{audio.name}: it was modified during the build"):
            parliament.build(sample_rate=8000)
    assert read_directory_contents(parliament.out) == expected


@pytest.mark.parametrize("modified", ["audio", "text"])
def test_input_modified_after_planning_is_not_cached(parliament, monkeypatch, modified):
    parliament.add(lines=LINES)
    changes = (
        {"spoken_items": [3, *SENTENCES[::-1]]}
        if modified == "audio"
        else {"lines": LINES[:3], "spoken_items": SENTENCES}
    )
    with monkeypatch.context() as patch:
        patch_with_pre_hook(
            patch,
            ProcessingStage,
            "run_tasks",
            lambda: parliament.add(**{"lines": LINES} | changes),
        )
        with pytest.raises(InputError, match="modified during the build"):
            parliament.build()
    parliament.add(lines=LINES)
    parliament.build()
    assert parliament.read_texts() == SENTENCES


class OutOfMemoryScorer(ScriptedScorer):
    """Fails on the window that contains one specific word, while `is_failing` is true."""

    is_failing = True

    def recognize(self, windows):
        recognitions = list(super().recognize(windows))
        words = {word.text for recognition in recognitions for word in recognition.words}
        if self.is_failing and SENTENCES[8].split()[2] in words:
            raise RuntimeError("CUDA out of memory")
        return iter(recognitions)


@pytest.mark.parametrize("corpus", ["parliament", "library"])
def test_a_rerun_retries_a_failed_window(request, corpus):
    builder, recognizer = request.getfixturevalue(corpus), OutOfMemoryScorer()
    builder.add(
        **{"lines": LINES} if corpus == "parliament" else {"name": "a/1.wav", "items": SENTENCES}
    )
    assert "out of memory" in str(builder.build(recognizer=recognizer))
    recognizer.is_failing = False
    assert "out of memory" not in str(builder.build(recognizer=recognizer))
    assert len(
        read_config_rows(builder.out, "segmented" if corpus == "parliament" else "tts")
    ) == len(SENTENCES)


@pytest.mark.parametrize(
    "version",
    [
        "builders.inference.inference_cache.INFERENCE_VERSION",
        "builders.audio.decode.DECODING_VERSION",
    ],
)
def test_incremented_version_recomputes_processed_recordings(
    parliament, monkeypatch, capsys, version
):
    recognizer = ScriptedScorer(log=parliament.root / "log")
    parliament.add()
    parliament.build(recognizer=recognizer)
    window_count = len(recognizer.read_log_entries("window"))
    monkeypatch.setattr(version, 1000)
    parliament.build(recognizer=recognizer)
    assert len(recognizer.read_log_entries("window")) == 2 * window_count
    assert "recognised once more" in capsys.readouterr().err


def test_a_work_directory_deleted_during_a_build_is_accepted_afterwards(parliament):
    class DeletingScorer(ScriptedScorer):
        def load(self, device):
            shutil.rmtree(parliament.root / "release.work")
            return self

    parliament.add()
    parliament.build(recognizer=DeletingScorer())
    assert not (parliament.root / "release.work/parspeech-work.json").exists()
    parliament.build()
    assert len(parliament.read_texts()) == 6
    (parliament.root / "user-data/results").mkdir(parents=True)
    np.save(parliament.root / "user-data/results/scores.npy", [1])
    with pytest.raises(InputError, match="not a work"):
        parliament.build(work_dir=parliament.root / "user-data")


@pytest.mark.parametrize("package", [parczech4speech, parsvoice])
@pytest.mark.real_models
def test_work_directory_of_version_0_2_0_gets_the_local_view_with_a_notice(
    package, shared_data_directory, tmp_path, capsys, require_dependency
):
    require_dependency(module="resemblyzer")
    name = f"{package.__name__}-demo"
    for directory in (name, f"{name}.work"):
        source = shared_data_directory / "format-1-at-2d422ca" / directory
        shutil.copytree(source, tmp_path / directory, copy_function=shutil.copyfile)
    for path in tmp_path.rglob("*"):
        path.chmod(0o755)
    expected = read_release_index(tmp_path / name)
    cached_paths = set((tmp_path / f"{name}.work/inferences").rglob("*"))
    if package is parsvoice:  # the demo of 0.2.0 had no texts
        sample_directory = shutil.copytree(
            files("parsvoice") / "sample",
            tmp_path / "sample",
            ignore=shutil.ignore_patterns("*.txt", "*.csv"),
        )
        options = {"language": "cs", "speaker_model": "resemblyzer", "reset_option": "all"}
        package.build(sample_directory, out=tmp_path / name, **options)
    else:
        package.demo(out=tmp_path / name)
    assert "that model runs again" in capsys.readouterr().err
    assert cached_paths < set((tmp_path / f"{name}.work/inferences").rglob("*"))
    index = read_release_index(tmp_path / name)
    assert index.recordings == expected.recordings
    assert index.configs.keys() == expected.configs.keys()
    assert "error_probability" in next(iter(index.configs.values())).columns
