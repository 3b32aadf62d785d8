"""Fine-tunes a completeness or punctuation classifier from a file of punctuated sentences."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from sklearn.metrics import f1_score
from transformers import AutoModelForSequenceClassification, AutoModelForTokenClassification

from builders.alignment.completion_status import COMPLETE, INCOMPLETE
from builders.cache.staging import stage_directory
from builders.cache.storage import require_empty_directory
from builders.errors import InputError
from builders.execution.progress import track_progress
from builders.parsvoice.text_models.classifiers import (
    MAX_SENTENCE_TOKENS,
    find_last_token_indices,
    load_classifier,
)
from builders.parsvoice.text_models.linear import PUNCTUATION_MARKS
from builders.parsvoice.text_models.punctuation_labels import extract_punctuation_labels
from builders.speech.checkpoints import Checkpoint
from builders.speech.runtime.devices import check_device, initialize_first_device
from builders.speech.runtime.global_state import preserve_random_state, suppress_transformers_output
from builders.text.files import read_text
from builders.text.languages.registry import find_language

IGNORE_INDEX = -100
MIN_SENTENCES = 20
_TASKS = {
    "completeness": (AutoModelForSequenceClassification, [INCOMPLETE, COMPLETE]),
    "punctuation": (AutoModelForTokenClassification, ["O", *PUNCTUATION_MARKS[1:]]),
}

Example = tuple[list[str], list[int]]  # words, and label ids: one per sentence or one per word


@dataclass(frozen=True)
class TrainingConfig:
    """The hyperparameters, sentence limit and device of a training run."""

    epochs: int
    batch_size: int
    learning_rate: float
    max_sentences: int | None
    device: str


def _create_examples(
    task: str, sentences: Sequence[list[tuple[str, str]]], rng: random.Random
) -> list[Example]:
    examples: list[Example] = []
    for labeled_words in sentences:
        words = [word for word, _ in labeled_words]
        if task == "punctuation":
            examples.append(
                (words, [PUNCTUATION_MARKS.index(punctuation) for _, punctuation in labeled_words])
            )
        else:
            examples += [(words, [1]), (words[: rng.randrange(1, len(words))], [0])]
    return examples


def _create_batches(
    task: str, tokenizer: Any, examples: list[Example], batch_size: int
) -> list[Any]:
    """Tokenise `examples` in batches of `batch_size`, sorted by length to minimise padding."""
    examples, batches = sorted(examples, key=lambda example: len(example[0])), []
    for start in range(0, len(examples), batch_size):
        words, labels = zip(*examples[start : start + batch_size], strict=True)
        batch = tokenizer(
            list(words), is_split_into_words=True, padding=True, truncation=True,
            max_length=MAX_SENTENCE_TOKENS, return_tensors="pt",
        )  # fmt: skip
        if task == "completeness":
            batch["labels"] = torch.tensor(labels)[:, 0]
        else:
            batch["labels"] = torch.full_like(batch["input_ids"], IGNORE_INDEX)
            for row_index, label_ids in enumerate(labels):
                for word_index, token_index in find_last_token_indices(
                    batch.word_ids(row_index)
                ).items():
                    batch["labels"][row_index, token_index] = label_ids[word_index]
        batches.append(batch)
    return batches


def train_classifier(
    task: str, sentences_path: Path, base_model: str, output_directory: Path, config: TrainingConfig
) -> dict[str, float]:
    """Fine-tune `base_model` for `task` on `sentences_path`, and save it in `output_directory`.

    `config` holds the hyperparameters. Return the F1 score of each label on a held-out tenth of
    the sentences, at most 2,000.
    """
    if task not in _TASKS:
        raise InputError(f"{task}: the task must be completeness or punctuation")
    if min(config.epochs, config.batch_size, config.learning_rate) <= 0:
        raise InputError("--epochs, --batch-size and --learning-rate must be greater than 0")
    check_device(config.device)
    require_empty_directory(output_directory)
    rng, language = random.Random(0), find_language("fa")
    lines = dict.fromkeys(map(language.normalize_text, read_text(sentences_path).split("\n")))
    sentences = [
        labeled_words
        for labeled_words in map(extract_punctuation_labels, lines)
        if len(labeled_words) > 1
    ]
    sentences = rng.sample(sentences, len(sentences))[: config.max_sentences]
    if len(sentences) < MIN_SENTENCES:
        raise InputError(
            f"{sentences_path}: {len(sentences)} usable sentences, one per line; "
            f"at least {MIN_SENTENCES} are required"
        )
    model_class, labels = _TASKS[task]
    device = initialize_first_device(config.device)
    with preserve_random_state(device):
        torch.manual_seed(0)
        tokenizer, model = load_classifier(
            Checkpoint.from_name(base_model, "--base"), model_class, require_trained_head=False,
            id2label=dict(enumerate(labels)),
            label2id={label: label_id for label_id, label in enumerate(labels)},
            ignore_mismatched_sizes=True,
        )  # fmt: skip
        model.to(device)
        validation_count = min(2000, len(sentences) // 10)
        validation_batches, training_batches = (
            _create_batches(task, tokenizer, _create_examples(task, subset, rng), config.batch_size)
            for subset in (sentences[:validation_count], sentences[validation_count:])
        )
        _run_training_loop(
            model,
            [
                batch
                for _ in range(config.epochs)
                for batch in rng.sample(training_batches, len(training_batches))
            ],
            config,
        )
    with suppress_transformers_output(), stage_directory(output_directory) as staging_directory:
        model.save_pretrained(staging_directory)
        tokenizer.save_pretrained(staging_directory)
    with torch.inference_mode():
        targets = torch.cat([batch["labels"].flatten() for batch in validation_batches])
        predictions = torch.cat(
            [
                model(**batch.to(model.device)).logits.argmax(-1).flatten().cpu()
                for batch in validation_batches
            ]
        )
    f1_scores = f1_score(
        targets[targets != IGNORE_INDEX],
        predictions[targets != IGNORE_INDEX],
        labels=range(len(labels)),
        average=None,
        zero_division=0,
    )
    return {
        f"F1 of {label}": round(float(score), 3)
        for label, score in zip(labels, f1_scores, strict=True)
    }


def _run_training_loop(model: Any, batches: list[Any], config: TrainingConfig) -> None:
    # Freeze the word embeddings: they are half of the parameters, and a small corpus updates few.
    model.get_input_embeddings().requires_grad_(False)
    optimizer = torch.optim.AdamW(
        [parameter for parameter in model.parameters() if parameter.requires_grad],
        config.learning_rate,
        fused=True,
    )
    step_count = len(batches)
    scheduler = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) * 10 / step_count, 1 - step / step_count)
    )
    model.train()
    with track_progress("Training", step_count, "steps") as advance:
        for batch in batches:
            model(**batch.to(model.device)).loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            scheduler.step()
            optimizer.zero_grad()
            advance(1)
    model.eval()
