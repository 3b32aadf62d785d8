"""Tests that only the required weight files are downloaded, and that every layout loads."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from huggingface_hub.utils import filter_repo_objects
from huggingface_hub.utils.tqdm import progress_bar_states

from builders.errors import InputError
from builders.speech import checkpoints
from builders.speech.checkpoints import Checkpoint
from builders.speech.recognizers import PARAKEET_MODEL, choose_recognizer
from tests.speech.test_devices import write_small_model


def create_shards(weights_name, index_name):
    """Return the contents, by file name, of two shards of `weights_name` and of `index_name`."""
    stem, suffix = weights_name.rsplit(".", 1)
    shards = [f"{stem}-0000{shard_index}-of-00002.{suffix}" for shard_index in (1, 2)]
    index_json = json.dumps({"weight_map": dict(zip("ab", shards, strict=True))})
    return dict.fromkeys(shards, "") | {index_name: index_json}


SAFETENSORS_FILES = {"model.safetensors": ""}
SAFETENSORS_SHARDS = create_shards("model.safetensors", "model.safetensors.index.json")
PYTORCH_FILES = {"pytorch_model.bin": ""}
PYTORCH_SHARDS = create_shards("pytorch_model.bin", "pytorch_model.bin.index.json")
UNUSED_FILES = {
    **create_shards("model.fp32.safetensors", "model.safetensors.index.fp32.json"),
    **create_shards("pytorch_model.fp32.bin", "pytorch_model.bin.index.fp32.json"),
    "language_model/unigrams.txt": "",
}


@pytest.fixture
def create_hub_checkpoint(tmp_path, monkeypatch):
    """A factory of checkpoints with a mock Hub client, which downloads into `tmp_path`."""

    def create_checkpoint(files):
        def download_snapshot(name, revision, tqdm_class=None, **patterns):
            for file in filter_repo_objects(files, **patterns):
                (tmp_path / file).parent.mkdir(exist_ok=True)
                (tmp_path / file).write_text(files[file])

        monkeypatch.setattr(checkpoints, "snapshot_download", download_snapshot)
        monkeypatch.setattr(checkpoints, "hf_hub_download", lambda _, name, **__: tmp_path / name)
        return Checkpoint("owner/model", "revision")

    return create_checkpoint


@pytest.mark.parametrize(
    ("expected_files", "other_files"),
    [
        (SAFETENSORS_FILES, SAFETENSORS_SHARDS | PYTORCH_FILES),
        (SAFETENSORS_SHARDS, PYTORCH_FILES),
        (PYTORCH_FILES, {}),
        (PYTORCH_SHARDS, {}),
    ],
)
def test_only_required_weight_files_are_downloaded(
    create_hub_checkpoint, expected_files, other_files
):
    directory = create_hub_checkpoint(expected_files | other_files | UNUSED_FILES).fetch_model()
    downloaded = {path.name for path in directory.iterdir() if path.suffix != ".json"}
    assert downloaded == {name for name in expected_files if Path(name).suffix != ".json"}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (UNUSED_FILES, "owner/model: no `transformers` weight files found"),
        ({"model.safetensors.index.json": "{}"}, "index.json: invalid shard index"),
    ],
)
def test_missing_or_invalid_weights_are_rejected(create_hub_checkpoint, files, message):
    with pytest.raises(InputError, match=message):
        create_hub_checkpoint(files).fetch_model()


def test_cached_weights_show_no_progress_bar_and_preserve_global_settings(capfd, monkeypatch):
    checkpoint = Checkpoint.from_name("openai/whisper-tiny", "")
    checkpoint.fetch_model()
    monkeypatch.setitem(progress_bar_states, "caller", False)
    capfd.readouterr()
    checkpoint.fetch_model()
    assert capfd.readouterr().err == "" and progress_bar_states.get("caller") is False


@pytest.mark.parametrize("layout", ["sharded", "pytorch"])
def test_parakeet_output_is_independent_of_weight_layout(layout, tmp_path):
    window = np.random.default_rng(0).normal(0, 0.1, 32_000).astype(np.float32)
    directory = write_small_model(PARAKEET_MODEL, tmp_path / "model")

    def recognize_window():
        recognizer = choose_recognizer(directory, "cs", precision="float32").load("cpu")
        return next(recognizer.recognize([window]))

    expected = recognize_window()
    model = transformers.ParakeetForTDT.from_pretrained(directory)
    Path(directory, "model.safetensors").unlink()
    if layout == "sharded":
        model.save_pretrained(directory, max_shard_size="50kB")
    else:
        torch.save(model.state_dict(), Path(directory, "pytorch_model.bin"))
    actual = recognize_window()
    assert expected.words and [word.text for word in actual.words] == [
        word.text for word in expected.words
    ]
    np.testing.assert_allclose(actual.evidence[0], expected.evidence[0], atol=1e-4)
