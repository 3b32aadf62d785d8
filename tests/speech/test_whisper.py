"""Tests of Whisper's network, beam search, timestamps, scoring and int8 kernels."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import Levenshtein
from transformers import WhisperForConditionalGeneration

from builders.audio.decode import decode_audio
from builders.audio.loudness import normalize_level
from builders.audio.span import SAMPLE_RATE, Span
from builders.errors import InputError
from builders.speech.checkpoints import Checkpoint
from builders.speech.recognizer import FitRequest, Recognition, Word
from builders.speech.recognizers import choose_recognizer
from builders.speech.runtime import kernels
from builders.speech.runtime.int8 import Int8Linear
from builders.speech.runtime.precision import Precision
from builders.speech.whisper import encoder as whisper_encoder
from builders.speech.whisper.decoding import SinglePassWhisper
from builders.speech.whisper.layers import FeedForward, KernelConfig, find_inactive_neurons
from builders.speech.whisper.model import WhisperRecognizer
from builders.speech.whisper.network import DecoderState, WhisperNetwork
from builders.speech.whisper.pooled_attention import compute_pooled_attention
from builders.speech.whisper.token_timestamps import find_dtw_path
from builders.speech.whisper.vocabulary import create_non_latin_vocabulary
from tests.scripted import decode_tones, generate_sentences, synthesize_items

pytestmark = pytest.mark.real_models

TINY_WHISPER_MODEL = "openai/whisper-tiny"


def recognize_words(model, windows):
    """Return the hypothesis words of `model` for each of `windows`."""
    return [recognition.words for recognition in model.recognize(windows)]


def load_transformers_model():
    """Return the unmodified `transformers` model of whisper-tiny."""
    return WhisperForConditionalGeneration.from_pretrained(TINY_WHISPER_MODEL).requires_grad_(False)


@pytest.fixture(scope="module")
def tiny_whisper():
    return SinglePassWhisper(
        Checkpoint.from_name(TINY_WHISPER_MODEL, ""), "en", "cpu", Precision("float32", int8=True)
    )


@pytest.fixture(scope="module")
def clips(shared_data_directory):
    files = sorted((shared_data_directory / "speech/en/librispeech-aligned").glob("*.flac"))[:4]
    return [
        decode_audio(file)[: seconds * SAMPLE_RATE]
        for file, seconds in zip(files, (9, 2, 5, 3), strict=True)
    ]


@pytest.mark.parametrize(
    ("padding_stride", "dtype", "int8", "max_divergence"),
    [
        (1, torch.float32, False, 1e-5),
        (8, torch.float32, True, 0.05),
        (8, torch.bfloat16, True, 0.05),
    ],
)
@torch.inference_mode()
def test_network_matches_transformers_model(
    tiny_whisper, clips, monkeypatch, padding_stride, dtype, int8, max_divergence
):
    monkeypatch.setattr(whisper_encoder, "PADDING_STRIDE_FRAMES", padding_stride)
    features = tiny_whisper.feature_extractor(
        clips[0], sampling_rate=SAMPLE_RATE, return_tensors="pt"
    ).input_features
    model = load_transformers_model()
    tokens = [*tiny_whisper.prompt, *model.generate(features, language="en")[0].tolist()]
    expected = model(features, decoder_input_ids=torch.tensor([tokens])).logits[0, 3:].softmax(1)
    network = WhisperNetwork(model, "cpu", dtype, int8)
    decoder_state = DecoderState(network, network.encoder(features, [len(clips[0]) // 320]), 2)
    log_probs = []
    # The sequence alternates between two beams; the other beam gets a dummy token.
    for index, token in enumerate(tokens):
        beam_tokens, beam = torch.tensor([[token, 100]]).roll(index), index % 2
        output, _ = decoder_state.decode_step(beam_tokens, torch.tensor([[1 - beam] * 2]))
        log_probs.append(network.lm_head(output)[0, beam].float().log_softmax(0))
    divergence = torch.nn.functional.kl_div(
        torch.stack(log_probs[3:]), expected, reduction="batchmean"
    )
    assert len(tokens) > 15 and divergence < max_divergence


def test_batched_decoding_matches_unbatched_with_monotonic_timestamps(tiny_whisper, clips):
    batched_hypotheses = recognize_words(tiny_whisper, clips)
    for clip, words in zip(clips, batched_hypotheses, strict=True):
        (unbatched_words,) = recognize_words(tiny_whisper, [clip])
        assert len(words) > 2 and [word.text for word in words] == [
            word.text for word in unbatched_words
        ]
        timestamps = [
            0,
            *(timestamp for word in words for timestamp in (word.span.start, word.span.end)),
        ]
        assert timestamps == sorted(timestamps) and len(clip) - SAMPLE_RATE < timestamps[-1] <= len(
            clip
        )


@pytest.mark.parametrize("alignment_heads", [None, [[0, 0], [7, 0], [25, 6]], [[2, 19]]])
def test_timestamps_are_accurate_without_valid_alignment_heads(
    tiny_whisper, clips, monkeypatch, alignment_heads
):
    model = load_transformers_model()
    model.generation_config.alignment_heads = alignment_heads
    (expected_words,) = recognize_words(tiny_whisper, clips[:1])
    monkeypatch.setattr(tiny_whisper, "network", WhisperNetwork(model, "cpu", torch.float32, False))
    end_samples = {word.text: word.span.end for word in recognize_words(tiny_whisper, clips[:1])[0]}
    assert (
        np.median(
            [
                abs(word.span.end - end_samples[word.text])
                for word in expected_words
                if word.text in end_samples
            ]
        )
        < SAMPLE_RATE / 5
    )


def test_int8_whisper_uses_float32_to_bound_kernel_cache_memory(monkeypatch):
    monkeypatch.setattr(kernels, "has_cpu_bfloat16", lambda: True)
    monkeypatch.setattr(kernels, "has_cpu_int8", lambda: True)
    assert choose_recognizer(TINY_WHISPER_MODEL, "en").resolve_precision("cpu") == Precision(
        "float32", int8=True
    )


def test_unsupported_language_is_rejected():
    with pytest.raises(InputError, match="does not support"):
        SinglePassWhisper(
            Checkpoint.from_name(TINY_WHISPER_MODEL, ""), "xx", "cpu", Precision("float32")
        )


def test_int8_has_exact_zero_point_and_independent_rows():
    torch.manual_seed(0)
    weight, rows = torch.rand(8, 4096), torch.zeros(3, 4096)
    rows[:, :2] = torch.tensor([[-0.17, 9.0], [-0.1, 30.0], [0.0, 0.0]])
    layer = Int8Linear(weight, torch.ones(8))
    assert torch.allclose(layer(rows), rows @ weight.T + 1, atol=0.4)
    assert torch.equal(layer(rows)[:1], layer(rows[:1]))


@pytest.mark.parametrize("low, high", [(-0.17, 0.01), (-1, 1), (0, 5), (-3, -2)])
def test_int8_quantizes_over_the_range_of_each_row(low, high):
    torch.manual_seed(0)
    rows = torch.empty(4, 256).uniform_(low, high)
    error = (Int8Linear(torch.eye(256))(rows) - rows).abs().max()
    assert error <= (max(high, 0) - min(low, 0)) / 255


@pytest.mark.parametrize(
    "noise_scale, tolerance", [(0.1, 0.05), (2, 1e-5)], ids=["pooled", "exact"]
)
def test_attention_is_pooled_only_if_adjacent_keys_are_similar(noise_scale, tolerance):
    torch.manual_seed(0)
    query, noise = torch.randn(2, 1, 1, 1002, 64)
    key = torch.randn(1, 1, 251, 64).repeat_interleave(4, 2)[:, :, :1002] / 2 + noise_scale * noise
    arguments = query + 1, key, noise, torch.rand(1, 1, 1, 1002)
    expected = torch.nn.functional.scaled_dot_product_attention(*arguments)
    actual = compute_pooled_attention(*arguments)
    assert (actual - expected).norm() < tolerance * expected.norm()
    assert torch.equal(actual, expected) == (noise_scale > 1)


@torch.inference_mode()
def test_inactive_neurons_are_evaluated_on_the_mean_frame():
    layer = load_transformers_model().model.encoder.layers[0]
    assert not find_inactive_neurons(layer.fc1, layer.final_layer_norm).any()
    layer.fc1.weight[:300] *= 1e-3
    layer.fc1.bias[:300] = -0.7  # near the minimum of GELU
    inactive_mask = find_inactive_neurons(layer.fc1, layer.final_layer_norm)
    assert inactive_mask.nonzero().flatten().tolist() == list(range(300))
    hidden = torch.randn(1, 50, 384, generator=torch.Generator().manual_seed(0))
    expected = layer.fc2(layer.activation_fn(layer.fc1(layer.final_layer_norm(hidden))))
    actual = FeedForward(layer, KernelConfig("cpu", torch.float32, False), inactive_mask)(hidden)
    assert torch.allclose(actual, expected, atol=0.01)


def test_batched_scores_match_unbatched_scores(tiny_whisper, clips):
    requests = [
        FitRequest(recognition, range(start, start + length), ["", "elephant", "so it was"])
        for recognition in tiny_whisper.recognize(clips[:2])
        for start, length in ((0, 1), (1, 0), (1, 2), (len(recognition.words) - 1, 1))
    ]
    for request, batched_scores in zip(requests, tiny_whisper.fit_all(requests), strict=True):
        (unbatched_scores,) = tiny_whisper.fit_all([request])
        assert [score.log_likelihood for score in batched_scores] == pytest.approx(
            [score.log_likelihood for score in unbatched_scores], abs=0.3
        )


def test_persian_is_decoded_in_one_search_without_latin_tokens(shared_data_directory, monkeypatch):
    checkpoint = Checkpoint.from_name("openai/whisper-small", "")
    model = SinglePassWhisper(checkpoint, "fa", "cpu", Precision("float32", int8=True))
    assert len(model.search_vocabulary.tokens) < len(model.full_vocabulary.tokens) / 4
    windows = [
        decode_audio(min((shared_data_directory / "speech/fa/read-sentences").glob("*.mp3")))
    ]
    search_calls, original_search = [], model._run_beam_search
    monkeypatch.setattr(
        model,
        "_run_beam_search",
        lambda *arguments: search_calls.append(1) or original_search(*arguments),
    )
    (actual,) = recognize_words(model, windows)
    assert len(actual) > 3 and len(search_calls) == 1
    monkeypatch.setattr(model, "search_vocabulary", model.full_vocabulary)
    (expected,) = recognize_words(model, windows)
    texts = (" ".join(word.text for word in words) for words in (actual, expected))
    # Nearly tied beams may be ranked differently.
    assert Levenshtein.normalized_distance(*texts) < 0.15
    assert actual[0].confidence == pytest.approx(expected[0].confidence, abs=0.01)


def test_latin_words_fall_back_to_the_full_vocabulary(tiny_whisper, clips, monkeypatch):
    expected = recognize_words(tiny_whisper, clips[:2])
    non_latin_vocabulary = create_non_latin_vocabulary(
        tiny_whisper.full_vocabulary,
        load_transformers_model().proj_out.weight,
        tiny_whisper.tokenizer,
    )
    monkeypatch.setattr(tiny_whisper, "search_vocabulary", non_latin_vocabulary)
    assert all(expected) and recognize_words(tiny_whisper, clips[:2]) == expected


@given(st.integers(1, 4), st.integers(1, 5), st.integers(0, 1000))
def test_dtw_path_is_optimal(row_count, column_count, seed):
    scores = np.random.default_rng(seed).normal(size=(row_count, column_count))

    def compute_path_score(start_columns):
        """Score `start_columns`; a row ends at or one column before the start of the next."""
        inner_score = sum(
            scores[row, start:end].sum()
            + (max(0, scores[row, end]) if end > start else scores[row, end])
            for row, (start, end) in enumerate(itertools.pairwise(start_columns))
        )
        return inner_score + scores[-1, start_columns[-1] :].sum()

    paths = itertools.combinations_with_replacement(range(column_count), row_count - 1)
    assert compute_path_score(find_dtw_path(scores)) == pytest.approx(
        max(compute_path_score((0, *path)) for path in paths)
    )


def create_stub_whisper(transcribe):
    """Return a `WhisperRecognizer` whose single pass calls `transcribe` on each window."""
    return WhisperRecognizer(
        SimpleNamespace(
            recognize=lambda windows: [Recognition(transcribe(window)) for window in windows]
        )
    )


@pytest.mark.parametrize(
    "initial_words",
    [[], [Word("Music", Span(0, 9 * SAMPLE_RATE))]],
    ids=["repetition", "early_stop"],
)
def test_failed_window_is_bisected(initial_words):
    texts = generate_sentences(3)
    window, _ = synthesize_items(texts)
    (recognition,) = create_stub_whisper(
        lambda samples: decode_tones(samples) if len(samples) < len(window) else initial_words
    ).recognize([window])
    assert [word.text.lower() for word in recognition.words] == " ".join(texts).lower().split()
    assert [word.span.end for word in recognition.words] == pytest.approx(
        [word.span.end for word in decode_tones(window)], abs=SAMPLE_RATE / 20
    )


def test_window_that_always_fails_has_empty_hypothesis():
    window, _ = synthesize_items(generate_sentences(5))
    assert not next(create_stub_whisper(lambda samples: []).recognize([window])).words


@torch.inference_mode()
def test_likelihoods_match_transformers_model(clips, monkeypatch):
    monkeypatch.setattr(whisper_encoder, "PADDING_STRIDE_FRAMES", 1)
    recognizer = SinglePassWhisper(
        Checkpoint.from_name(TINY_WHISPER_MODEL, ""), "en", "cpu", Precision("float32")
    )
    (recognition,) = recognizer.recognize(clips[:1])
    hypothesis = [word.text for word in recognition.words]
    texts = [hypothesis[4], "", f"{hypothesis[4]} indeed", "elephants"]
    scored_texts = WhisperRecognizer(recognizer).fit(recognition, range(4, 5), texts)
    model = load_transformers_model()
    features = recognizer.feature_extractor(
        normalize_level(clips[0]), sampling_rate=SAMPLE_RATE, return_tensors="pt"
    ).input_features
    prefix = recognizer.prompt + recognizer.scorer.encode_texts(hypothesis[:4])
    for text, scored_text in zip(texts, scored_texts, strict=True):
        tokens = torch.tensor([prefix + recognizer.scorer.encode_texts([text, *hypothesis[5:7]])])
        log_probs = model(features, decoder_input_ids=tokens[:, :-1]).logits.log_softmax(2)
        expected = log_probs.gather(2, tokens[:, 1:, None])[0, len(prefix) - 1 :].sum()
        assert scored_text.log_likelihood == pytest.approx(float(expected), abs=0.05)
    assert (
        scored_texts[0].log_likelihood
        > max(scored_text.log_likelihood for scored_text in scored_texts[1:]) + 3
    )
