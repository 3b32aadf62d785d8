"""The `parsvoice` subcommands that train and evaluate a TTS model, also part of the Python API."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Unpack

from builders.cli import options
from builders.errors import require_extra
from builders.parsvoice.corpus import PERSIAN, PersianSelection
from parsvoice.commands import SpeakerModel

SamplesTable = Annotated[Path | str, "A CSV of transcript, reference_audio and generated_audio"]


def finetune(
    release: Annotated[Path | str, "A release's directory or Hub name"],
    *,
    base: Annotated[Path | str, "Directory with the XTTS-v2 files"],
    out: Annotated[Path | str, "Output directory of the run; pass it again to resume"],
    config: Annotated[str, "tts or asr"] = "tts",
    steps: Annotated[
        int, "Total number of optimiser steps; the default is 170,000 batches"
    ] = 21_250,
    batch_size: Annotated[int, "Clips per batch; a batch is split to fit the memory"] = 21,
    accumulation: Annotated[int, "Batches per optimiser step"] = 8,
    learning_rate: Annotated[float, "Learning rate of AdamW"] = 5e-6,
    new_tokens: Annotated[
        int, "Maximum number of tokens to add for a language that XTTS lacks"
    ] = 2500,
    save_every: Annotated[int, "Steps between checkpoints and validations"] = 1000,
    device: Annotated[str, "auto (the first GPU, or else the CPU), cpu or cuda:N"] = "auto",
    **filters: Unpack[PersianSelection],
) -> Any:
    """Fine-tune XTTS on a release."""
    require_extra("xtts", "TTS")
    from builders.tts import finetune as training

    hyperparameters = training.Hyperparameters(batch_size, accumulation, learning_rate, new_tokens)
    return training.finetune_xtts(
        release,
        PERSIAN,
        config,
        filters,
        Path(base),
        Path(out),
        hyperparameters,
        steps,
        save_every,
        device,
    )


def synthesize(
    model: Annotated[Path | str, "The --out of finetune"],
    sentences: Annotated[Path | str, "A text file with one sentence per line"],
    *,
    voices: Annotated[
        Path | str,
        "An audio file, a directory of them, or a CSV of reference_audio, gender and age",
    ],
    out: options.EmptyDirectory,
    device: options.Device = "auto",
    seed: Annotated[int, "Random seed for sampling"] = 0,
) -> Path:
    """Synthesise sentences in reference voices, and write the table for evaluate."""
    require_extra("xtts", "TTS")
    from builders.tts import synthesize as synthesis

    return synthesis.synthesize_samples(
        Path(model), Path(sentences), Path(voices), Path(out), device, seed
    )


def evaluate(
    samples: Annotated[
        Path | str | None, "A CSV of transcript, reference_audio and generated_audio"
    ] = None,
    rating_files: Annotated[
        list[Path] | None, "Files saved by a listening test, such as ratings-*.csv"
    ] = None,
    *,
    recognizer: Annotated[
        list[str] | str | None,
        "By Hub name or directory; may be repeated; "
        "by default Parakeet, or Whisper turbo in a language that Parakeet lacks",
    ] = None,
    speaker_model: SpeakerModel = "ecapa",
    real: Annotated[
        Path | str | None, "A CSV of transcript and audio: real speech to compare with"
    ] = None,
    ratings: Annotated[
        list[Path] | Path | str | None,
        "A file saved by a listening test, or a pattern such as ratings-*.csv; may be repeated",
    ] = None,
    language: options.LanguageCode = "fa",
    device: options.Device = "auto",
    json: Annotated[bool, "Print JSON"] = False,
) -> Mapping[str, Any]:
    """Score a TTS system: error rates, speaker similarity and listeners' ratings."""
    from builders.tts import evaluate as evaluation
    from builders.tts.ratings import resolve_tables

    recognizers = [recognizer] if isinstance(recognizer, str) else recognizer or []
    samples_path, rating_paths = resolve_tables(
        [Path(path).expanduser() for path in (samples, *(rating_files or ())) if path],
        [Path(ratings)] if isinstance(ratings, Path | str) else list(map(Path, ratings or ())),
    )
    result = evaluation.evaluate_samples(
        samples_path,
        options.to_optional_path(real),
        rating_paths,
        recognizers,
        speaker_model,
        language,
        device,
    )
    result.as_json = json
    return result


def listening_test(
    samples: SamplesTable,
    *,
    out: Annotated[Path | str, "The HTML file to write"] = "listening-test.html",
) -> Path:
    """Write an offline page on which listeners rate the samples."""
    from builders.tts.ratings import write_listening_test

    return write_listening_test(Path(samples), Path(out))
