"""Tests that loading and training models preserves the caller's process-wide state."""

import subprocess
import sys

import pytest
import torch
import transformers
from transformers.utils import logging

import parsvoice
from builders.errors import InputError
from builders.speech.recognizers import choose_recognizer
from tests.conftest import REPOSITORY_ROOT
from tests.speech.tiny_checkpoints import create_vocabulary, write_tiny_wav2vec2

pytestmark = pytest.mark.slow

ECAPA_SCRIPT = """
import os, sys
import numpy as np, torch, torchaudio
from torch.utils.data.dataloader import _BaseDataLoaderIter

def get_state():
    is_profiling = torch._C._jit_set_profiling_executor(True)
    torch._C._jit_set_profiling_executor(is_profiling)
    return {
        "tf32": (torch.backends.cuda.matmul.allow_tf32, torch.backends.cudnn.allow_tf32),
        "jit profiling": is_profiling,
        "environment": {name: os.environ[name] for name in os.environ if name.startswith("SB_")},
        "loader iterator": dict(vars(_BaseDataLoaderIter)),
        "modules": [name for name in sys.modules if name.startswith("speechbrain")],
    }

torch.backends.cudnn.allow_tf32 = False
expected = get_state()
from builders.speech.ecapa import Ecapa, build_voxceleb_model
torch.save(build_voxceleb_model().state_dict(), sys.argv[1])
assert Ecapa(sys.argv[1], "cpu").embed([np.ones(8000, np.float32)]).shape == (1, 192)
changed = [name for name, value in get_state().items() if value != expected[name]]
assert not changed, changed

import speechbrain
assert torch.backends.cuda.matmul.allow_tf32 and hasattr(_BaseDataLoaderIter, "__old_init__")
"""


def test_speechbrain_has_side_effects_only_when_the_caller_imports_it(tmp_path):
    command = [sys.executable, "-c", ECAPA_SCRIPT, tmp_path / "weights.ckpt"]
    result = subprocess.run(command, cwd=REPOSITORY_ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


@pytest.fixture
def assert_logging_unchanged():
    def create_progress_bar(factory, args, kwargs):
        return factory(*args, **kwargs)

    def assert_unchanged():
        assert logging.get_verbosity() == logging.WARNING + 1
        assert logging.set_tqdm_hook(create_progress_bar) is create_progress_bar

    verbosity, previous_hook = logging.get_verbosity(), logging.set_tqdm_hook(create_progress_bar)
    logging.set_verbosity(logging.WARNING + 1)
    yield assert_unchanged
    logging.set_verbosity(verbosity)
    logging.set_tqdm_hook(previous_hook)


def test_recognizer_loads_without_output_and_restores_logging(
    tmp_path, capfd, assert_logging_unchanged
):
    write_tiny_wav2vec2(tmp_path, create_vocabulary("ab"))
    choice = choose_recognizer(str(tmp_path), "en")
    capfd.readouterr()
    choice.load("cpu")
    assert capfd.readouterr().err == ""
    assert_logging_unchanged()
    (tmp_path / "model.safetensors").unlink()
    with pytest.raises(InputError):
        choice.load("cpu")
    assert_logging_unchanged()


def test_classifier_training_restores_logging_and_rng_state(tmp_path, assert_logging_unchanged):
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    tokenizer = transformers.BertTokenizer({token: index for index, token in enumerate(tokens)})
    tokenizer.save_pretrained(tmp_path / "base")
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "vocab_size": 5}
    transformers.BertModel(transformers.BertConfig(**sizes)).save_pretrained(tmp_path / "base")
    sentences_path = tmp_path / "sentences.txt"
    sentences_path.write_text(
        "".join(f"سلام، علی {'کتاب ' * count}را خواند.\n" for count in range(20))
    )
    expected_state = torch.get_rng_state()
    parsvoice.train(
        "punctuation", sentences_path, base=str(tmp_path / "base"), out=tmp_path / "out", epochs=1
    )
    assert torch.equal(torch.get_rng_state(), expected_state)
    assert_logging_unchanged()
