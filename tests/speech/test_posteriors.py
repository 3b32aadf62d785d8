"""Token posteriors and the local view, against direct computations on random weights."""

import numpy as np
import pytest
import torch

from builders.speech.parakeet import model as parakeet
from builders.speech.parakeet import posteriors
from builders.speech.recognizers import choose_recognizer
from tests.speech.tiny_checkpoints import create_noise_window, write_tiny_rnnt

WINDOW_LENGTHS = (41000, 9100, 100000)


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    directory = tmp_path_factory.mktemp("rnnt")
    model, processor = write_tiny_rnnt(directory, "Parakeet")
    return model, processor, choose_recognizer(str(directory), "fa", precision="float32")


def test_posteriors_are_ratios_of_prefix_probabilities(checkpoint, monkeypatch):
    model, processor, choice = checkpoint
    monkeypatch.setattr(posteriors, "BAND_MARGIN_FRAMES", 1000)
    recognizer, blank_id = choice.load("cpu"), model.config.blank_token_id
    is_spoken = recognizer.posterior_scorer.is_spoken
    windows = [create_noise_window(length) for length in WINDOW_LENGTHS[:2]]
    for window, recognition in zip(windows, recognizer.recognize(windows), strict=True):
        tokens = recognition.evidence[1][:, 0].astype(int).tolist()
        logits = model(
            **processor(window, sampling_rate=16000),
            decoder_input_ids=torch.tensor([[blank_id, *tokens]]),
        ).logits[0, : len(recognition.evidence[0])]
        probabilities = logits.double().softmax(-1).numpy()
        blanks = probabilities[..., [*np.flatnonzero(~is_spoken), blank_id]].sum(-1)
        arrivals = np.eye(len(probabilities))[0]
        for index in np.flatnonzero(is_spoken[tokens]):
            for frame in range(1, len(arrivals)):
                arrivals[frame] += arrivals[frame - 1] * blanks[frame - 1, index]
            arrivals = arrivals * probabilities[:, index, tokens[index]]
        log_posterior = sum(word.log_posteriors[0] for word in recognition.words)
        assert log_posterior == pytest.approx(np.log(arrivals.sum()), abs=0.02)
        assert log_posterior < -0.1


def test_padded_batch_has_the_views_of_the_packed_encoder(checkpoint, monkeypatch):
    """The padded batch is the code path of a GPU."""
    choice, windows = checkpoint[2], [create_noise_window(length) for length in WINDOW_LENGTHS]
    expected_encodings = choice.load("cpu")._encode_batch(windows)
    monkeypatch.setattr(parakeet, "PackedEncoder", lambda *_: None)
    encodings = choice.load("cpu")._encode_batch(windows)
    for encoding, expected in zip(encodings, expected_encodings, strict=True):
        assert (encoding - expected).abs().mean() < 0.02 * (
            expected[:, 0] - expected[:, 1]
        ).abs().mean()


def test_a_window_without_words_has_no_posteriors(checkpoint):
    recognizer = checkpoint[2].load("cpu")
    (encoding,) = recognizer._encode_batch([create_noise_window(9100)])
    empty_path, states = np.zeros((0, 4), np.float32), recognizer.decoder.initial_state[:0]
    (log_posteriors,) = recognizer.posterior_scorer.score_paths([empty_path], states, [encoding])
    assert log_posteriors.shape == (0, 2)


@pytest.mark.parametrize(
    ("token", "expected"), [("▁The", 0), ("▁the", 1), ("▁Thes", 0), ("▁x", None), ("the", None)]
)
def test_a_token_in_the_other_case_is_equivalent(token, expected):
    assert posteriors._find_other_case_token(token, {"▁the": 0, "▁The": 1}) == expected
