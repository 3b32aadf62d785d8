"""Tests that the GPU code path, with padded batches and infrequent syncs, matches the CPU.

The weights are random or included in a package, so these tests run without downloading any.
"""

import shutil

import numpy as np
import pytest
import torch
import transformers

from builders.audio.decode import decode_audio
from builders.speech.checkpoints import Checkpoint
from builders.speech.embedders import choose_embedder
from builders.speech.overlap import OverlapDetector, find_segmentation_checkpoint
from builders.speech.recognizer import FitRequest, fit_all
from builders.speech.recognizers import PARAKEET_MODEL, WHISPER_MODEL, choose_recognizer
from builders.speech.vad import load_silero
from tests.conftest import REPOSITORY_ROOT

pytestmark = pytest.mark.real_models

CONFIG_FILE_STEMS = {
    PARAKEET_MODEL: ("config", "processor_config", "tokenizer"),
    WHISPER_MODEL: ("config", "preprocessor_config", "tokenizer", "tokenizer_config"),
}
SMALL_CONFIG_OVERRIDES = {
    PARAKEET_MODEL: {
        "num_hidden_layers": 2,
        "hidden_size": 64,
        "intermediate_size": 64,
        "initializer_range": 0.1,
    },
    WHISPER_MODEL: {"encoder_layers": 2, "decoder_layers": 2, "d_model": 80, "init_std": 0.15},
}


@pytest.fixture(
    params=[
        "cpu:0",
        pytest.param(
            "cuda:0", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
        ),
    ]
)
def device(request, monkeypatch):
    """A device that takes the GPU code path; `cpu:0` does, because it differs from `cpu`."""
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    if request.param == "cpu:0":
        monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (4e9, 4e9))
    return request.param


@pytest.fixture(scope="module")
def clips():
    speech = decode_audio(REPOSITORY_ROOT / "parsvoice/sample/The garden/1.mp3")
    return [speech[8000:72_000], speech[70_000:95_123], speech[90_000:140_000], speech[:64_000]]


def write_small_model(name, directory):
    """Write a small random-weight version of the model `name`; return `directory` as a string."""
    checkpoint = Checkpoint.from_name(name, "")
    for file_stem in CONFIG_FILE_STEMS[name]:
        config_directory = checkpoint.fetch_file(f"{file_stem}.json").parent
    shutil.copytree(config_directory, directory, ignore=shutil.ignore_patterns("*.safetensors"))
    config = transformers.AutoConfig.from_pretrained(directory)
    getattr(config, "encoder_config", config).update(SMALL_CONFIG_OVERRIDES[name])
    if name == WHISPER_MODEL:
        config.max_target_positions = 40
    torch.manual_seed(0)
    model = getattr(transformers, config.architectures[0])(config)
    with torch.no_grad():
        if name == PARAKEET_MODEL:
            model.joint.head.weight *= 20
            model.joint.head.bias[config.blank_token_id + 1] = -100  # no duration of 0
        else:  # make end-of-text likely from position 20
            eos_embedding = model.proj_out.weight[config.eos_token_id].normal_(0, 0.2)
            model.model.decoder.embed_positions.weight[20:] += 100 * eos_embedding
    model.save_pretrained(directory)
    return str(directory)


@pytest.mark.parametrize("name", [PARAKEET_MODEL, WHISPER_MODEL])
def test_words_and_likelihoods_match_across_devices(name, device, clips, tmp_path):
    choice = choose_recognizer(
        write_small_model(name, tmp_path / "model"), "cs", precision="float32"
    )
    results = []
    for model in choice.load("cpu"), choice.load(device):
        model = getattr(model, "single_pass", model)
        recognitions = list(model.recognize(clips))
        requests = [
            FitRequest(recognition, range(index % 2, 1), ["ano", "", "tak ne"])
            for index, recognition in enumerate(recognitions)
        ]
        scores = [
            scored_text.log_likelihood
            for scores in fit_all(model, requests)
            for scored_text in scores
        ]
        results.append(
            (
                [
                    [(word.text, word.span) for word in recognition.words]
                    for recognition in recognitions
                ],
                scores,
            )
        )
    (cpu_words, scores), (device_words, device_scores) = results
    assert all(cpu_words) and device_words == cpu_words
    assert device_scores == pytest.approx(scores, abs=0.1, rel=0.002)


def test_voice_activity_and_overlap_match_across_devices(device, clips):
    for expected, actual in zip(
        *(load_silero(device_name).detect_speech(clips) for device_name in ("cpu", device)),
        strict=True,
    ):
        assert expected.max() > 0.9 and np.abs(expected - actual).max() < 0.01
    activities = (
        OverlapDetector(find_segmentation_checkpoint(), device_name).predict_activity(clips)
        for device_name in ("cpu", device)
    )
    for expected, actual in zip(*activities, strict=True):
        assert (
            expected.speaker_labels.any()
            and (expected.speaker_labels == actual.speaker_labels).mean() > 0.99
        )
        assert np.abs(expected.overlap_probabilities - actual.overlap_probabilities).max() < 0.03


def test_speaker_embeddings_match_across_devices(device, clips, require_dependency):
    require_dependency(module="resemblyzer")
    unbatched_embeddings = np.concatenate(
        [choose_embedder("resemblyzer").load("cpu").embed([clip]) for clip in clips]
    )
    batched_embeddings = choose_embedder("resemblyzer").load(device).embed(clips)
    assert (
        (unbatched_embeddings * batched_embeddings).sum(1).min()
        > 0.9999
        > (unbatched_embeddings[0] * batched_embeddings[1]).sum()
    )


def test_torch_ports_match_onnx_exports(clips):
    from importlib.metadata import distribution

    from builders.audio.loudness import normalize_level
    from builders.speech import overlap, vad
    from builders.speech.runtime.onnx import open_session

    clip, state = normalize_level(clips[0]), np.zeros((1, 1, 128), np.float32)
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(clip, (64, 0)), 576)[
        :: vad.HOP_SAMPLES
    ]
    silero_session = open_session(str(distribution("silero-vad").locate_file(vad.WEIGHTS_FILE)))
    expected = silero_session.run(None, {"input": frames.copy(), "h": state, "c": state})[0].ravel()
    assert load_silero("cpu").detect_speech([clip])[0] == pytest.approx(expected, abs=1e-3)
    segmentation_session = open_session(
        str(find_segmentation_checkpoint().fetch_file(overlap.WEIGHTS_FILE))
    )
    expected = np.exp(segmentation_session.run(None, {"input_values": clip[None, None]})[0])
    actual = OverlapDetector(find_segmentation_checkpoint(), "cpu").network(
        torch.from_numpy(clip)[None]
    )
    assert actual.numpy() == pytest.approx(expected, abs=1e-3)
