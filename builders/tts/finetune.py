"""Fine-tunes XTTS's GPT on a release, with coqui-tts's model, loss and optimiser."""

import json
import math
import random
from collections.abc import Generator, Iterable, Mapping
from contextlib import closing
from dataclasses import asdict, dataclass
from itertools import islice, repeat
from pathlib import Path
from typing import Any

import torch
from joblib.externals.loky.backend import get_context
from torch import Tensor
from torch.utils.data import DataLoader

from builders.cache.storage import compute_fingerprint, replace_atomically, write_atomically
from builders.errors import InputError, ModelError, summarize_error
from builders.execution.progress import track_progress
from builders.log import log_notice
from builders.release.filters import Condition
from builders.release.read.reader import Query, ReleaseReader
from builders.release.schema import Corpus
from builders.release.tools.export_formats import is_spoken_form
from builders.release.write.directory import lock_directory
from builders.speech.runtime.devices import initialize_first_device
from builders.speech.runtime.global_state import preserve_random_state, preserve_thread_count
from builders.tts import training_data
from builders.tts.base_model import hash_base_model, read_base_weights
from builders.tts.micro_batches import MicroBatcher
from builders.tts.run_record import read_or_create_run_record
from builders.tts.training_data import TrainingData
from builders.tts.vocabulary import MultilingualTokenizer, extend_text_layers, extend_tokenizer

with preserve_thread_count():  # importing the dataset sets torch to one thread
    from TTS.tts.layers.xtts.trainer.dataset import XTTSDataset
    from TTS.tts.layers.xtts.trainer.gpt_trainer import GPTArgs, GPTTrainer, GPTTrainerConfig

BASE_FILES = ("config.json", "model.pth", "vocab.json", "dvae.pth", "mel_stats.pth")
CHECKPOINT_FILE = "checkpoint.pth"
GPU_LOADER_WORKER_COUNT = 4


@dataclass(frozen=True)
class Hyperparameters:
    """The training hyperparameters. The field names are keys of the run record."""

    batch_size: int
    accumulation: int
    learning_rate: float
    new_tokens: int


@dataclass(frozen=True, repr=False)
class FinetuneResult:
    """The result of a run: its directory, first step, losses and dropped clip counts by reason."""

    out: Path
    resumed_from: int
    validation_losses: dict[int, float]  # by step, including the steps before a resume
    dropped: dict[str, int]

    def __repr__(self) -> str:
        (first_step, first_loss), *_, (last_step, last_loss) = [*self.validation_losses.items()] * 2
        return (
            f"Saved the model in {self.out}. "
            f"Validation loss: {first_loss:.3f} at step {first_step}, {last_loss:.3f} at step {last_step}."
        )


def _create_model(
    base_directory: Path,
    weights: Mapping[str, Tensor],
    output_directory: Path,
    hyperparameters: Hyperparameters,
    language: str,
    tokenizer: MultilingualTokenizer,
    device: str,
) -> Any:
    config_json = json.loads((base_directory / "config.json").read_bytes())
    model_args = {
        name: value
        for name, value in config_json["model_args"].items()
        if name in GPTArgs.__dataclass_fields__
    }
    model_args |= {
        "tokenizer_file": str(output_directory / "vocab.json"),
        "dvae_checkpoint": str(base_directory / "dvae.pth"),
        "mel_norm_file": str(base_directory / "mel_stats.pth"),
        "xtts_checkpoint": "",
        "gpt_checkpoint": "",
        "min_conditioning_length": training_data.SAMPLE_RATE // 2,
        "max_conditioning_length": training_data.SAMPLE_RATE * 6,
        "max_wav_length": round(training_data.MAX_CLIP_SECONDS * training_data.SAMPLE_RATE),
        "max_text_length": training_data.MAX_TEXT_TOKENS,
    }
    config = GPTTrainerConfig(
        model_args=GPTArgs(**model_args),
        batch_size=hyperparameters.batch_size,
        eval_batch_size=hyperparameters.batch_size,
        lr=hyperparameters.learning_rate,
        optimizer="AdamW",
        optimizer_params={"betas": [0.9, 0.96], "eps": 1e-8, "weight_decay": 0.01},
        optimizer_wd_only_on_weights=True,
    )
    model = GPTTrainer(config)
    model.xtts.tokenizer = tokenizer
    load_result = model.xtts.load_state_dict(
        extend_text_layers(weights, tokenizer.get_number_tokens()), strict=False
    )
    if load_result.missing_keys:
        raise InputError(f"--base {base_directory}: model.pth lacks {load_result.missing_keys[0]}")
    config_json["model_args"] |= {
        "gpt_number_text_tokens": tokenizer.get_number_tokens(),
        "tokenizer_file": "",
    }
    config_json["languages"] = list(dict.fromkeys([*config_json.get("languages", []), language]))
    write_atomically(output_directory / "config.json", json.dumps(config_json, indent=1).encode())
    return model.to(device)


class _TrainingRun:
    """The training loop, with validation and checkpointing.

    Coqui's `Trainer` is not used: it has no device parameter, and fails if two GPUs are visible.
    """

    def __init__(
        self,
        model: Any,
        dataset_splits: TrainingData,
        hyperparameters: Hyperparameters,
        output_directory: Path,
        device: str,
    ) -> None:
        (
            self.model,
            self.dataset_splits,
            self.hyperparameters,
            self.output_directory,
            self.device,
        ) = (
            model,
            dataset_splits,
            hyperparameters,
            output_directory,
            device,
        )
        self.optimizer = model.get_optimizer()
        self.step, self.validation_losses = 0, dict[int, float]()
        if (output_directory / CHECKPOINT_FILE).exists():
            checkpoint = torch.load(output_directory / CHECKPOINT_FILE, "cpu", weights_only=True)
            model.xtts.gpt.load_state_dict(checkpoint["gpt"])
            self.optimizer.load_state_dict(checkpoint["optimizer"])
            self.step, self.validation_losses = checkpoint["step"], checkpoint["losses"]
            log_notice(f"Resuming from step {self.step}")
        self.micro_batcher = MicroBatcher(model, device)

    def _generate_batches(self) -> Generator[Any]:
        """Yield training batches indefinitely.

        The dataset ignores the index and samples at random, so one loader suffices for the run.
        """
        seed_generator = random.Random(self.step)  # a resumed run must not repeat previous batches
        torch.manual_seed(seed_generator.getrandbits(30))
        config = self.model.config
        config.training_seed = seed_generator.getrandbits(30)
        dataset = XTTSDataset(
            config,
            list(self.dataset_splits.train_samples),
            self.model.xtts.tokenizer,
            config.audio.sample_rate,
        )
        worker_count = 0 if self.device == "cpu" else GPU_LOADER_WORKER_COUNT
        yield from DataLoader(
            dataset,
            self.hyperparameters.batch_size,
            sampler=repeat(0),
            collate_fn=dataset.collate_fn,
            num_workers=worker_count,
            # Unlike the standard contexts, loky needs no `__main__` guard in the user's script.
            multiprocessing_context=get_context("loky") if worker_count else None,
        )

    def _move_to_device(self, batch: Mapping[str, Any]) -> Any:
        return self.model.format_batch_on_device(
            {
                name: value.to(self.device) if torch.is_tensor(value) else value
                for name, value in batch.items()
            }
        )

    @torch.no_grad()
    def _run_validation(self) -> None:
        self.model.eval()
        loader = self.model.get_data_loader(
            self.model.config, is_eval=True, samples=self.dataset_splits.validation_samples
        )
        losses = [self.micro_batcher.evaluate_loss(self._move_to_device(batch)) for batch in loader]
        if not losses:
            raise InputError(
                f"coqui-tts cannot read {self.output_directory / 'clips'}; is FFmpeg installed?"
            )
        if not math.isfinite(loss := sum(losses) / len(losses)):
            raise InputError(
                f"The loss is {loss} at step {self.step}, so that step was not saved. "
                "Restart in a new --out directory with a lower --learning-rate."
            )
        self.validation_losses[self.step] = loss
        log_notice(f"Step {self.step}: validation loss {loss:.4f}")
        self.model.xtts.gpt.train()

    def run_optimizer_step(self, batches: Iterable[Any]) -> None:
        """Accumulate the gradients of `batches`, and update the weights once."""
        for batch in batches:
            self.micro_batcher.accumulate_gradients(
                self._move_to_device(batch), 1 / self.hyperparameters.accumulation
            )
        self.optimizer.step()
        self.optimizer.zero_grad()
        self.step += 1

    def _save_checkpoint(self) -> None:
        checkpoint = {
            "gpt": self.model.xtts.gpt.state_dict(),
            "optimizer": self.optimizer.state_dict(),
        }
        with replace_atomically(self.output_directory / "model.pth") as temporary_path:
            torch.save({"model": self.model.xtts.state_dict()}, temporary_path)
        with replace_atomically(self.output_directory / CHECKPOINT_FILE) as temporary_path:
            torch.save(
                checkpoint | {"step": self.step, "losses": self.validation_losses}, temporary_path
            )

    def train_until(self, max_steps: int, save_every: int) -> None:
        """Train until step `max_steps`, validating and saving every `save_every` steps."""
        self._run_validation()
        with (
            closing(self._generate_batches()) as batches,
            track_progress("Training", max(0, max_steps - self.step), "steps") as advance_progress,
        ):
            while self.step < max_steps:
                self.run_optimizer_step(islice(batches, self.hyperparameters.accumulation))
                advance_progress(1)
                if self.step % save_every == 0 or self.step == max_steps:
                    self._run_validation()
                    self._save_checkpoint()


def finetune_xtts(
    release: Path | str,
    corpus: Corpus,
    config_name: str,
    filters: Mapping[str, object],
    base_directory: Path,
    output_directory: Path,
    hyperparameters: Hyperparameters,
    max_steps: int,
    save_every: int,
    device: str,
) -> FinetuneResult:
    """Fine-tune the XTTS model in `base_directory`, and return a `FinetuneResult`.

    The data are the non-test rows of `config_name` that pass `filters`, in the `release` of
    `corpus`. Training runs on `device` until step `max_steps`, and writes a checkpoint to
    `output_directory` every `save_every` steps. An existing run resumes from its checkpoint if its
    data, base model and `hyperparameters` match; otherwise `InputError` is raised.
    """
    if min(max_steps, save_every, *asdict(hyperparameters).values()) <= 0:
        raise InputError(
            "--steps, --save-every, --batch-size, --accumulation, --learning-rate and --new-tokens "
            "must be greater than 0."
        )
    if missing_files := [name for name in BASE_FILES if not (base_directory / name).is_file()]:
        raise InputError(
            f"--base {base_directory}: the directory lacks {', '.join(missing_files)}; "
            "download all XTTS-v2 files into it"
        )
    device, reader = initialize_first_device(device), ReleaseReader.open(release, corpus)
    requested_query = reader.create_query(config_name, None, filters)
    query = Query(
        requested_query.config,
        [split for split in requested_query.splits if split != "test"],
        requested_query.conditions,
    )
    language, output_directory = reader.index.provenance.language, output_directory.resolve()
    training_query = Query(
        query.config, query.splits, [*query.conditions, Condition("split", "==", "train")]
    )
    spoken_texts = reader.read_table(training_query, ["spoken_text"])["spoken_text"].to_pylist()
    texts = list(filter(is_spoken_form, spoken_texts))
    if not texts:
        raise InputError(f"{release}: no training row passes the filters")
    weights = read_base_weights(base_directory)
    run_record = read_or_create_run_record(
        output_directory,
        {
            "release": reader.index.id,
            "selection": compute_fingerprint(query)[:16],
            "base_model": hash_base_model(base_directory, weights),
            "language": language,
            **asdict(hyperparameters),
        },
    )
    use_xtts_cleaners = run_record["use_xtts_cleaners"]
    with lock_directory(output_directory), preserve_random_state(device):
        if not (output_directory / "vocab.json").exists():
            vocabulary_json = extend_tokenizer(
                (base_directory / "vocab.json").read_text("utf-8"),
                texts,
                language,
                hyperparameters.new_tokens,
                use_xtts_cleaners,
            )
            write_atomically(output_directory / "vocab.json", vocabulary_json.encode())
        tokenizer = MultilingualTokenizer(output_directory / "vocab.json", use_xtts_cleaners)
        dataset_splits = training_data.prepare_training_data(
            reader.iter_rows(query), tokenizer, language, output_directory
        )
        log_notice(
            f"{len(dataset_splits.train_samples)} training clips, "
            f"{len(dataset_splits.validation_samples)} validation clips"
        )
        for reason, clip_count in dataset_splits.drop_counts_by_reason.items():
            log_notice(f"Dropped {clip_count} clips: {reason} (listed in dropped.csv)")
        batch_count = max_steps * hyperparameters.accumulation
        log_notice(
            f"On {device}: step {max_steps:,} ends at batch {batch_count:,}, "
            f"after about {batch_count * hyperparameters.batch_size / len(dataset_splits.train_samples):,.1f} epochs"
        )
        try:
            model = _create_model(
                base_directory,
                weights,
                output_directory,
                hyperparameters,
                language,
                tokenizer,
                device,
            )
            del weights
            run = _TrainingRun(model, dataset_splits, hyperparameters, output_directory, device)
            initial_step = run.step
            run.train_until(max_steps, save_every)
        except torch.OutOfMemoryError as error:
            raise ModelError(
                f"--device {device}: too little free memory to train, even with a micro-batch size of 1 "
                f"({summarize_error(error)}). The same command resumes from the last checkpoint."
            ) from error
    return FinetuneResult(
        output_directory,
        initial_step,
        run.validation_losses,
        dict(dataset_splits.drop_counts_by_reason),
    )
