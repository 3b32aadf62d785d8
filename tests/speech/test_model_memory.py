"""Tests that the worker count and Whisper's CPU batch size depend on the model size."""

import numpy as np
import pytest
import transformers

from builders.errors import InputError
from builders.execution import executors
from builders.speech.model_size import read_model_size
from builders.speech.recognizers import (
    PARAKEET_MODEL,
    choose_recognizer,
    estimate_recognizer_memory,
)
from builders.speech.whisper import decoding, search_memory
from builders.speech.whisper.search_memory import CpuSearchSizes


def create_whisper_config(decoder_layers):
    """Return a large Whisper config with `decoder_layers`: 4 for turbo, 32 for large-v3."""
    return transformers.WhisperConfig(
        d_model=1280,
        encoder_layers=32,
        decoder_layers=decoder_layers,
        **{f"{component}_attention_heads": 20 for component in ("encoder", "decoder")},
        **{f"{component}_ffn_dim": 5120 for component in ("encoder", "decoder")},
    )


@pytest.mark.parametrize(("decoder_layers", "expected"), [(4, (32, 4)), (32, (4, 1))])
def test_deeper_decoder_has_smaller_search_batches(decoder_layers, expected):
    sizes = CpuSearchSizes.from_config(create_whisper_config(decoder_layers))
    assert (sizes.window_count, sizes.batch_size) == expected
    assert sizes.estimate_bytes(2) < sizes.estimate_bytes(64) <= search_memory.MAX_SEARCH_BYTES


def test_whisper_search_stays_within_memory_budget(monkeypatch):
    choice = choose_recognizer("openai/whisper-tiny", "en", precision="float32")
    window_bytes = search_memory.estimate_window_bytes(read_model_size(choice.checkpoint).config)
    monkeypatch.setattr(search_memory, "MAX_SEARCH_BYTES", 4 * window_bytes)
    model, group_sizes, batch_sizes = choice.load("cpu").single_pass, [], set()
    original_map = decoding.map_across_cores

    def record_group(process_batch, windows, *arguments):
        group_sizes.append(len(windows))
        return original_map(process_batch, windows, *arguments)

    def record_batch(windows):
        batch_sizes.add(len(windows))
        return [[] for _ in windows]

    monkeypatch.setattr(decoding, "map_across_cores", record_group)
    monkeypatch.setattr(model, "_decode_batch", record_batch)
    assert len(list(model.recognize([np.zeros(8000, np.float32)] * 6))) == 6
    assert (group_sizes, batch_sizes) == ([4, 2], {1})


def test_memory_estimate_depends_on_parameter_count_and_precision():
    float32_bytes, bfloat16_bytes = (
        estimate_recognizer_memory(choose_recognizer(PARAKEET_MODEL, "cs", precision=precision), 4)
        for precision in ("float32", "bfloat16")
    )
    assert float32_bytes - bfloat16_bytes == pytest.approx(2 * 0.62e9, rel=0.03)


class WorkerCountChosen(BaseException):
    """Aborts a build before any model is loaded."""


@pytest.fixture
def count_workers(monkeypatch):
    """A function that returns a build's worker count on a machine with 64 cores and 64 GB."""
    original_compute_count = executors.compute_worker_count

    def abort_build(*arguments):
        raise WorkerCountChosen(original_compute_count(*arguments))

    monkeypatch.setattr(executors, "compute_worker_count", abort_build)
    monkeypatch.setattr(executors, "cpu_count", lambda: 64)
    monkeypatch.setattr(executors, "get_available_memory", lambda: 64e9)

    def get_worker_count(corpus, **options):
        with pytest.raises(WorkerCountChosen) as exception_info:
            corpus.build(device="cpu", workers=None, **options)
        return exception_info.value.args[0]

    return get_worker_count


@pytest.mark.parametrize("corpus_name", ["parliament", "library"])
def test_larger_model_reduces_worker_count(corpus_name, request, tmp_path, count_workers):
    corpus = request.getfixturevalue(corpus_name)
    corpus.add({"parliament": 1, "library": "a/1.wav"}[corpus_name])
    worker_counts = [count_workers(corpus)]
    for decoder_layers in 4, 32:
        create_whisper_config(decoder_layers).save_pretrained(tmp_path / "model")
        worker_counts.append(
            count_workers(corpus, recognizer=str(tmp_path / "model"), precision="bfloat16")
        )
    assert worker_counts == [16, 7, 6]


def test_custom_classifiers_count_towards_worker_memory(library, tmp_path, count_workers):
    library.add("a/1.wav")
    transformers.BertConfig(num_hidden_layers=144).save_pretrained(tmp_path / "bert")
    assert count_workers(library, completeness_model=str(tmp_path / "bert")) == 11


def test_invalid_config_error_names_the_file(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "whisper", "d_model": 7}')
    with pytest.raises(InputError, match=r"cannot build a model from its config\.json"):
        estimate_recognizer_memory(choose_recognizer(str(tmp_path), "cs"), 4)
