"""Compares the RNN-T recognisers with `transformers` on random weights."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

from builders.errors import InputError
from builders.speech.recognizers import choose_recognizer
from builders.speech.tokens import find_word_starts, get_token_text
from tests.speech.tiny_checkpoints import create_noise_window, write_tiny_rnnt


@pytest.fixture(scope="module", params=["Nemotron3_5Asr", "NemotronAsrStreaming", "Parakeet"])
def rnnt(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp("rnnt")
    model, processor = write_tiny_rnnt(directory, request.param)
    options = {"language": "fa-IR"} if request.param == "Nemotron3_5Asr" else {}
    choice = choose_recognizer(str(directory), "fa", precision="float32")
    assert choice.gives_likelihoods
    return SimpleNamespace(
        model=model,
        processor=processor,
        recognizer=choice.load("cpu"),
        prepare_inputs=lambda window: processor(window, sampling_rate=16000, **options),
    )


def test_tokens_frames_and_words_match_transformers(rnnt):
    windows = [create_noise_window(sample_count) for sample_count in (41000, 9100, 100000)]
    for window, recognition in zip(windows, rnnt.recognizer.recognize(windows), strict=True):
        output = rnnt.model.generate(**rnnt.prepare_inputs(window), max_new_tokens=1000)
        tokens, durations = output.sequences[0], output.durations[0]
        is_emitted = tokens != rnnt.model.config.blank_token_id
        expected_path = torch.stack([tokens, durations.cumsum(0) - durations], 1)[is_emitted]
        assert recognition.evidence[1][:, :2].tolist() == expected_path.tolist()
        expected_text = rnnt.processor.decode(tokens, skip_special_tokens=True)
        text = " ".join(word.text for word in recognition.words)
        assert text.replace("\ufffd", "").split() == expected_text.split()
    # The longest window must cover emissions, blanks and several words.
    assert set(is_emitted[1:].tolist()) == {True, False}
    assert len(recognition.words) > 2


def test_likelihood_matches_forward_algorithm_on_transformers_logits(rnnt):
    window, texts = create_noise_window(20000), ["اب پت", "ت", "با با تب"]
    (recognition,) = rnnt.recognizer.recognize([window])
    fits = rnnt.recognizer.fit(recognition, range(len(recognition.words)), texts)
    blank_id = rnnt.model.config.blank_token_id
    for text, fit in zip(texts, fits, strict=True):
        tokens = rnnt.processor.tokenizer.encode(text, add_special_tokens=False)
        logits = rnnt.model(
            **rnnt.prepare_inputs(window), decoder_input_ids=torch.tensor([[blank_id, *tokens]])
        ).logits[0]
        frame_count = len(recognition.evidence[0])
        log_probs = logits.log_softmax(-1).numpy()
        scores = np.array([0, *[-np.inf] * len(tokens)])
        for frame_log_probs in log_probs[:frame_count]:
            for index, token in enumerate(tokens):
                emission_score = scores[index] + frame_log_probs[index, token]
                scores[index + 1] = np.logaddexp(scores[index + 1], emission_score)
            scores += frame_log_probs[:, blank_id]
        assert fit.log_likelihood == pytest.approx(scores[-1], abs=0.01)
        assert [word.text for word in fit.words] == text.split()


def test_every_word_can_be_rescored_in_context(rnnt):
    (recognition,) = rnnt.recognizer.recognize([create_noise_window(41000)])
    for index in range(len(recognition.words)):
        (fit,) = rnnt.recognizer.fit(recognition, range(index, index + 1), ["اب"])
        assert [word.text for word in fit.words] == ["اب"]
        assert np.isfinite(fit.log_likelihood)


def test_nemotron_rejects_unknown_language_and_int8(tmp_path):
    write_tiny_rnnt(tmp_path, "Nemotron3_5Asr")
    with pytest.raises(InputError, match=r"--language cy: .* has no prompt"):
        choose_recognizer(str(tmp_path), "cy").load("cpu")
    with pytest.raises(InputError, match="needs float32 or bfloat16"):
        choose_recognizer(str(tmp_path), "fa", precision="int8")


@pytest.mark.parametrize(
    ("tokens", "expected"),
    [
        ("▁a b ▁ c ▁d", [0, 2, 4]),
        ("▁ <fa-IR> ▁a . ▁ <fa-IR>", [0]),
        ("a ▁ ▁b ▁ <unk>", [0, 2, 3]),
        ("▁ <fa-IR>", []),
    ],
)
def test_markers_and_tags_form_no_empty_word(tokens, expected):
    assert find_word_starts([get_token_text(token) for token in tokens.split()]) == expected
