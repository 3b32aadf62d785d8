"""Fine-tuning never writes to `--base`, and resumes if the base weights are unchanged."""

import json
import shutil

import pytest
import torch

import parsvoice
from builders.cache.storage import compute_file_sha256
from builders.errors import InputError
from tests.tts.tiny_xtts import TINY_HYPERPARAMETERS, pickle_config_into_checkpoint

pytestmark = pytest.mark.slow


@pytest.fixture
def settings(base, tmp_path):
    directory = shutil.copytree(base, tmp_path / "base")
    pickle_config_into_checkpoint(directory)
    return {"base": directory, "out": tmp_path / "run", **TINY_HYPERPARAMETERS}


def rewrite_with_coqui(directory):
    """Load `model.pth` in `directory` with coqui-tts, which rewrites the file in place."""
    from TTS.tts.models.xtts import Xtts

    original_size = (directory / "model.pth").stat().st_size
    Xtts._load_checkpoint(None, directory / "model.pth")
    assert (directory / "model.pth").stat().st_size != original_size


def test_base_model_is_unchanged_and_identified_by_its_weights(settings, books):
    directory = settings["base"]

    def hash_files():
        return {path.name: compute_file_sha256(path) for path in directory.iterdir()}

    expected = hash_files()
    parsvoice.finetune(books, steps=1, **settings)
    assert hash_files() == expected
    rewrite_with_coqui(directory)
    assert parsvoice.finetune(books, steps=1, **settings).resumed_from == 1
    checkpoint = torch.load(directory / "model.pth")
    checkpoint["model"]["gpt.text_head.bias"] += 1
    torch.save(checkpoint, directory / "model.pth")
    with pytest.raises(InputError, match="another base_model"):
        parsvoice.finetune(books, steps=2, **settings)


def test_run_recorded_by_version_0_2_resumes_without_xtts_cleaners(settings, books, monkeypatch):
    parsvoice.finetune(books, steps=1, **settings)
    record_path = settings["out"] / "finetune.json"
    record = json.loads(record_path.read_text())
    del record["base_model"], record["use_xtts_cleaners"]
    record_path.write_text(json.dumps(record | {"base": "0123456789abcdef"}))
    rewrite_with_coqui(settings["base"])
    monkeypatch.delattr("builders.tts.vocabulary._apply_xtts_cleaners")
    assert parsvoice.finetune(books, steps=2, **settings).resumed_from == 1


@pytest.mark.parametrize(
    ("write_checkpoint", "message"),
    [
        (lambda path: path.write_text("version 1"), "cannot read model.pth"),
        (lambda path: torch.save({"model": {}}, path), "model.pth lacks gpt.text_embedding"),
    ],
)
def test_invalid_checkpoint_raises_input_error(base, tmp_path, write_checkpoint, message):
    from builders.tts.base_model import read_base_weights

    write_checkpoint(tmp_path / "model.pth")
    with pytest.raises(InputError, match=message):
        read_base_weights(tmp_path)
