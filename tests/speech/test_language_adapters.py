"""Tests that an MMS checkpoint uses the adapter of the requested language."""

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from builders.errors import InputError
from builders.speech.recognizers import choose_recognizer
from tests.speech.tiny_checkpoints import (
    create_tiny_wav2vec2,
    create_vocabulary,
    write_tiny_wav2vec2,
)

VOCABULARIES = {
    "eng": create_vocabulary(["a", "b", "th"]),
    "ces": create_vocabulary("ščřžý"),
    "fas": create_vocabulary("پچژ"),
    "cmn-script_simplified": create_vocabulary("中文"),
    "srp-script_latin": create_vocabulary("đ"),
    "srp-script_cyrillic": create_vocabulary("ђ"),
}


def write_adapter(directory, name):
    """Write the adapter `name` to `directory`; it always predicts its last token."""
    weights = create_tiny_wav2vec2(len(VOCABULARIES[name]), adapter_attn_dim=4)._get_adapters()
    with torch.no_grad():
        weights["lm_head.bias"][-1] = 100
    save_file(weights, directory / f"adapter.{name}.safetensors")


@pytest.fixture
def mms(tmp_path):
    write_tiny_wav2vec2(tmp_path, VOCABULARIES, "eng", adapter_attn_dim=4)
    for name in VOCABULARIES:
        write_adapter(tmp_path, name)
    return tmp_path


def recognize_text(directory, language):
    """Return the hypothesis for random noise from the checkpoint in `directory`, in `language`."""
    window = np.random.default_rng(0).normal(0, 0.1, 16_000).astype(np.float32)
    recognizer = choose_recognizer(str(directory), language).load("cpu")
    return "".join(word.text for word in next(recognizer.recognize([window])).words)


@pytest.mark.parametrize(
    ("language", "adapter"),
    [("en", "eng"), ("cs", "ces"), ("ces", "ces"), ("fa", "fas"), ("zh", "cmn-script_simplified")],
)
def test_language_selects_adapter_and_cache_identity(mms, language, adapter):
    assert recognize_text(mms, language) == list(VOCABULARIES[adapter])[-1]
    assert choose_recognizer(str(mms), language).record["adapter"] == adapter


@pytest.mark.parametrize(
    ("language", "message"),
    [("de", "no adapter for this language"), ("sr", "several adapters .*srp-script_latin")],
)
def test_language_without_exactly_one_adapter_is_rejected_before_loading(mms, language, message):
    with pytest.raises(InputError, match=f"--language {language}: .*{message}"):
        choose_recognizer(str(mms), language)


def test_missing_adapter_error_names_the_file(mms):
    (mms / "adapter.ces.safetensors").unlink()
    with pytest.raises(InputError, match=r"adapter\.ces\.safetensors is missing"):
        recognize_text(mms, "cs")


@pytest.mark.parametrize("is_nested", [True, False])
def test_monolingual_checkpoint_needs_no_adapter_file(tmp_path, is_nested):
    czech_vocabulary = VOCABULARIES["ces"]
    vocabulary, target_lang = (
        ({"ces": czech_vocabulary}, "ces") if is_nested else (czech_vocabulary, None)
    )
    write_tiny_wav2vec2(tmp_path, vocabulary, target_lang, adapter_attn_dim=4)
    assert set() < set(recognize_text(tmp_path, "cs")) <= set(czech_vocabulary)
    assert ("adapter" in choose_recognizer(str(tmp_path), "cs").record) == is_nested
