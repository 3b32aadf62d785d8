"""Tests of XTTS fine-tuning, vocabulary extension and synthesis on a tiny model."""

import copy
import csv
import errno
import inspect
from unittest.mock import Mock

import numpy as np
import pytest
import soundfile
import wordfreq

import parsvoice
from builders.errors import InputError
from tests.scripted import write_recording
from tests.tts.tiny_xtts import TINY_HYPERPARAMETERS

pytestmark = pytest.mark.slow


def test_finetune_resume_and_synthesize(
    base, books_demo, tmp_path, require_dependency, monkeypatch
):
    require_dependency("ffmpeg")
    import torch

    output_directory = tmp_path / "run"
    settings = {"base": base, "out": output_directory, "save_every": 3, **TINY_HYPERPARAMETERS}
    first_run = parsvoice.finetune(books_demo, steps=3, **settings)
    resumed_run = parsvoice.finetune(books_demo, steps=6, **settings)
    losses = resumed_run.validation_losses
    assert (resumed_run.resumed_from, losses[3]) == (
        3,
        pytest.approx(first_run.validation_losses[3]),
    )
    assert losses[6] < losses[3] < losses[0]
    base_weights, trained_weights = (
        torch.load(directory / "model.pth")["model"] for directory in (base, output_directory)
    )
    changed_modules = {
        name.split(".")[0]
        for name in base_weights
        if not torch.equal(base_weights[name], trained_weights[name])
    }
    assert changed_modules == {"gpt"}
    with pytest.raises(InputError, match="another batch_size"):
        parsvoice.finetune(books_demo, steps=9, **settings | {"batch_size": 3})

    (tmp_path / "sentences.txt").write_text("Starý maják.\n\n")
    write_recording(tmp_path / "voices/a.wav", ["Pole kolo maso voda."])
    arguments = output_directory, tmp_path / "sentences.txt"
    options = {"voices": tmp_path / "voices", "out": tmp_path / "samples"}
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(csv, "writer", Mock(side_effect=OSError(errno.ENOSPC, "No space")))
        parsvoice.synthesize(*arguments, **options)
    samples_path = parsvoice.synthesize(*arguments, **options)
    (row,) = csv.DictReader(samples_path.read_text().splitlines())
    waveform, sample_rate = soundfile.read(samples_path.parent / row["generated_audio"])
    assert sample_rate == 24_000 and np.abs(waveform).max() > 0


def test_persian_has_no_unknown_token_and_base_embeddings_are_preserved(
    base, shared_data_directory, tmp_path
):
    import torch

    from builders.tts.vocabulary import (
        TEXT_LAYERS,
        MultilingualTokenizer,
        extend_text_layers,
        extend_tokenizer,
    )

    lines = (shared_data_directory / "text/fa_sentences.txt").read_text().splitlines()
    (tmp_path / "vocab.json").write_text(
        extend_tokenizer((base / "vocab.json").read_text(), lines[1000:], "fa", 2500)
    )
    base_tokenizer, extended_tokenizer = (
        MultilingualTokenizer(base / "vocab.json"),
        MultilingualTokenizer(tmp_path / "vocab.json"),
    )
    assert 2450 < len(extended_tokenizer) - len(base_tokenizer) <= 2501
    assert not any(1 in extended_tokenizer.encode(line, "fa") for line in lines[:1000])
    assert extended_tokenizer.encode("the lazy quick frog", "en") == base_tokenizer.encode(
        "the lazy quick frog", "en"
    )
    weights = torch.load(base / "model.pth")["model"]
    extended_weights = extend_text_layers(weights, len(extended_tokenizer))
    assert all(
        torch.equal(extended_weights[name][: len(base_tokenizer)], weights[name])
        and len(extended_weights[name]) == len(extended_tokenizer)
        for name in TEXT_LAYERS
    )


def test_clips_that_the_trainer_would_drop_are_listed(base, tmp_path):
    from builders.tts.training_data import prepare_training_data
    from builders.tts.vocabulary import MultilingualTokenizer

    write_recording(tmp_path / "a.flac", [1])
    default_row = {
        "split": "train",
        "end": 1,
        "duration": 2,
        "spoken_text": "dog",
        "audio": {"bytes": (tmp_path / "a.flac").read_bytes(), "path": "a.flac"},
    }
    overrides = [
        {},
        {},
        {},
        {"duration": 0.3},
        {"duration": 16},
        {"spoken_text": "ž"},
        {"spoken_text": "a " * 400},
    ]
    data = prepare_training_data(
        [default_row | override | {"id": str(index)} for index, override in enumerate(overrides)],
        MultilingualTokenizer(base / "vocab.json"),
        "en",
        tmp_path,
    )
    assert (
        len(data.train_samples),
        len(data.validation_samples),
        len(data.drop_counts_by_reason),
    ) == (2, 1, 4)
    assert "5,an unknown token" in (tmp_path / "dropped.csv").read_text()


def test_optimizer_step_matches_coqui_trainer_with_accumulation(base, books, tmp_path, monkeypatch):
    import torch
    from trainer import Trainer, TrainerArgs
    from trainer.logging import DummyLogger

    from builders.tts.finetune import _TrainingRun

    original_step, coqui_step_counts = _TrainingRun.run_optimizer_step, []

    def compare_step_with_coqui(run, batches):
        batches, model = list(batches), copy.deepcopy(run.model)
        model.config.run_eval = False
        coqui_trainer = Trainer(
            TrainerArgs(grad_accum_steps=2),
            model.config,
            tmp_path / "coqui",
            dashboard_logger=DummyLogger(),
            model=model,
            parse_command_line_args=False,
            gpu=0 if torch.cuda.is_available() else None,
        )
        torch.manual_seed(0)
        for batch_index, batch in enumerate(copy.deepcopy(batches)):
            coqui_trainer.train_step(batch, 100, batch_index, 0)
        torch.manual_seed(0)
        original_step(run, batches)
        torch.testing.assert_close(run.model.xtts.gpt.state_dict(), model.xtts.gpt.state_dict())
        coqui_step_counts.append(coqui_trainer.total_steps_done)

    monkeypatch.setattr(_TrainingRun, "run_optimizer_step", compare_step_with_coqui)
    parsvoice.finetune(books, base=base, out=tmp_path / "run", steps=1, **TINY_HYPERPARAMETERS)
    assert coqui_step_counts == [TINY_HYPERPARAMETERS["accumulation"]]
    parameters = inspect.signature(parsvoice.finetune).parameters
    assert parameters["steps"].default * parameters["accumulation"].default == 170_000


def test_finetune_runs_with_multiple_visible_gpus(base, books, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1")  # as Slurm sets it
    monkeypatch.setattr("torch.cuda.device_count", lambda: 2)
    settings = {"base": base, "out": tmp_path / "run", "steps": 1, **TINY_HYPERPARAMETERS}
    with pytest.raises(InputError, match="has 2 CUDA devices"):
        parsvoice.finetune(books, device="cuda:2", **settings)
    assert list(parsvoice.finetune(books, device="cpu", **settings).validation_losses) == [0, 1]
    assert "On cpu: step 1 ends at batch 2" in capsys.readouterr().err


def test_a_diverged_model_is_not_saved(base, books, tmp_path):
    settings = TINY_HYPERPARAMETERS | {"learning_rate": 1e30}
    with pytest.raises(InputError, match="loss is nan at step 1"):
        parsvoice.finetune(books, base=base, out=tmp_path / "run", steps=1, **settings)
    assert not (tmp_path / "run/model.pth").exists()


def get_frequent_words(language_code, count):
    """Return the alphabetic words among the `count` most frequent in `language_code`."""
    return [word for word in wordfreq.top_n_list(language_code, count) if word.isalpha()]


@pytest.fixture(scope="module")
def multilingual(require_dependency):
    """A tokenizer that, like XTTS's, has merges of the letters that Arabic shares with Persian."""
    require_dependency(module="TTS")
    from tokenizers import Tokenizer, models, pre_tokenizers, trainers

    tokenizer = Tokenizer(models.BPE(unk_token="[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    special_tokens = ["[STOP]", "[UNK]", "[SPACE]", "[START]", "[en]", "[ar]", "[cs]"]
    trainer = trainers.BpeTrainer(
        special_tokens=special_tokens, vocab_size=1200, show_progress=False
    )
    words = (
        word
        for language_code in ("en", "ar", "cs")
        for word in get_frequent_words(language_code, 3000)
    )
    tokenizer.train_from_iterator(words, trainer)
    return tokenizer


def create_extended_tokenizer(tokenizer, texts, language_code, max_new_tokens):
    """Return `tokenizer` with up to `max_new_tokens` learnt from `texts` in `language_code`."""
    from builders.tts.vocabulary import extend_tokenizer

    return tokenizer.from_str(
        extend_tokenizer(tokenizer.to_str(), texts, language_code, max_new_tokens)
    )


def test_arabic_merges_do_not_make_persian_tokens_unreachable(multilingual):
    words = get_frequent_words("fa", 5000)
    extended_tokenizer, base_vocabulary = (
        create_extended_tokenizer(multilingual, words, "fa", 1000),
        multilingual.get_vocab(),
    )
    added_tokens = extended_tokenizer.get_vocab().keys() - base_vocabulary.keys() - {"[fa]"}
    assert (
        len(added_tokens) == 1000
        and base_vocabulary.items() <= extended_tokenizer.get_vocab().items()
    )
    assert [
        token for token in added_tokens if extended_tokenizer.encode(token).tokens != [token]
    ] == []
    english_text = " ".join(get_frequent_words("en", 3000))
    assert extended_tokenizer.encode(english_text).ids == multilingual.encode(english_text).ids


def test_supported_language_keeps_its_tokenization(multilingual):
    text = " ".join(get_frequent_words("cs", 3000))
    extended_tokenizer = create_extended_tokenizer(multilingual, [text, "Ångström"], "cs", 1000)
    assert extended_tokenizer.encode(text).ids == multilingual.encode(text).ids
    assert "[UNK]" in multilingual.encode("å").tokens and extended_tokenizer.encode("å").tokens == [
        "å"
    ]
