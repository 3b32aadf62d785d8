"""Tests of CTC decoding and text scoring, against torch, `transformers` and real weights."""

import math

import numpy as np
import pytest
import torch
import transformers

from builders.audio.decode import decode_audio
from builders.speech import ctc
from builders.speech.ctc_alignment import force_align_ctc
from builders.speech.recognizers import choose_recognizer
from tests.speech.tiny_checkpoints import create_noise_window, create_sentencepiece_tokenizer


@pytest.mark.parametrize("seed", range(30))
def test_likelihood_matches_torch_and_path_is_valid(seed):
    rng = np.random.default_rng(seed)
    frame_count, tokens = int(rng.integers(1, 12)), rng.integers(1, 4, rng.integers(6)).tolist()
    log_probs = np.log(rng.dirichlet([0.5] * 4, frame_count))
    log_likelihood, path = force_align_ctc(log_probs[:, 0], log_probs[:, tokens], tokens)
    loss = torch.nn.functional.ctc_loss(
        torch.tensor(log_probs)[:, None],
        torch.tensor([tokens], dtype=torch.long),
        [frame_count],
        [len(tokens)],
        reduction="sum",
    )
    assert log_likelihood == pytest.approx(-float(loss))
    if math.isfinite(log_likelihood):
        labels = np.zeros(frame_count, int)
        for token, frames in zip(tokens, path, strict=True):
            labels[frames] = token
        assert labels[(labels > 0) & (np.diff(labels, prepend=0) != 0)].tolist() == tokens


@pytest.fixture
def omniasr(tmp_path):
    """A tiny Omnilingual ASR checkpoint in `tmp_path`, whose blank is not its padding token."""
    tokens = ["<s>", "<blank>", "<unk>", "▁", *"abcčd"]
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.OmniASRCTCConfig(
        vocab_size=len(tokens), audio_config=sizes | {"conv_dim": [8] * 7, "intermediate_size": 16}
    )
    model = transformers.OmniASRForCTC(config).eval().requires_grad_(False)
    model.ctc_head.weight.normal_()
    processor = transformers.OmniASRCTCProcessor(
        transformers.OmniASRFeatureExtractor(), create_sentencepiece_tokenizer(tokens)
    )
    inputs = processor(create_noise_window(32000), sampling_rate=16000, return_tensors="pt")
    model.ctc_head.bias -= model(**inputs).logits.mean((0, 1))
    model.save_pretrained(tmp_path)
    processor.save_pretrained(tmp_path)
    return model, processor


@pytest.mark.parametrize("max_stored_tokens", [64, 4])
def test_omniasr_matches_transformers_and_scores_texts(
    omniasr, tmp_path, monkeypatch, max_stored_tokens
):
    monkeypatch.setattr(ctc, "MAX_STORED_TOKENS", max_stored_tokens)
    (model, processor), window = omniasr, create_noise_window(32000)
    recognizer = choose_recognizer(str(tmp_path), "cs").load("cpu")
    (recognition,) = recognizer.recognize([window])
    tokens = model.generate(**processor(window, sampling_rate=16000, return_tensors="pt"))[0]
    expected_words = processor.decode(tokens, skip_special_tokens=True).split()
    assert [word.text for word in recognition.words] == expected_words
    assert len(expected_words) > 2
    fit, styled_fit, unknown_fit, deleted_fit = recognizer.fit(
        recognition, range(1, 2), ["č", "„Č!“", "č7", ""]
    )
    assert fit == styled_fit
    assert [word.text for word in fit.words] == ["č"]
    assert unknown_fit.log_likelihood == -math.inf
    assert math.isfinite(deleted_fit.log_likelihood)
    assert not deleted_fit.words


@pytest.mark.real_models
def test_wav2vec2_prefers_the_spoken_text_and_times_it(shared_data_directory):
    audio = decode_audio(shared_data_directory / "speech/en/librivox/crimson_06.mp3")
    recognizer = choose_recognizer("facebook/wav2vec2-base-960h", "en").load("cpu")
    (recognition,) = recognizer.recognize([audio[30 * 16000 : 38 * 16000]])
    assert len(recognition.words) > 10
    for index, word in enumerate(recognition.words):
        fit, *edited_fits = recognizer.fit(
            recognition,
            range(index, index + 1),
            [word.text.title() + ",", "", "zebra", f"very {word.text}"],
        )
        assert fit.log_likelihood > max(edited.log_likelihood for edited in edited_fits)
        assert [(timed.text, timed.span) for timed in fit.words] == [(word.text, word.span)]
