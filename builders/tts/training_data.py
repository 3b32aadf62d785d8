"""Writes a release's clips in the XTTS trainer's format, and logs the unusable clips."""

import csv
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from builders.audio.clips import encode_audio
from builders.cache.storage import compute_fingerprint, write_atomically
from builders.errors import InputError
from builders.release.read.clip_audio import decode_clip
from builders.release.tools.export_formats import (
    MAX_VALIDATION_CLIPS,
    NO_SPOKEN_FORM_REASON,
    compute_validation_size,
    is_spoken_form,
)
from builders.tts.vocabulary import MultilingualTokenizer

SAMPLE_RATE = 22_050
MIN_CLIP_SECONDS, MAX_CLIP_SECONDS, MAX_TEXT_TOKENS = 0.5, 15.0, 400
RESERVED_TOKEN_IDS = {0, 1}  # [STOP] and [UNK]

TrainingSample = dict[str, str]


@dataclass
class TrainingData:
    """The training and validation samples, and the counts of dropped clips by reason."""

    train_samples: list[TrainingSample] = field(default_factory=list)
    validation_samples: list[TrainingSample] = field(default_factory=list)
    drop_counts_by_reason: Counter[str] = field(default_factory=Counter)


def _find_drop_reason(row: Mapping[str, Any], token_ids: list[int]) -> str | None:
    conditions_by_reason = {
        NO_SPOKEN_FORM_REASON: not is_spoken_form(row["spoken_text"]),
        f"shorter than {MIN_CLIP_SECONDS} s": row["duration"] < MIN_CLIP_SECONDS + 0.001,
        f"longer than {MAX_CLIP_SECONDS} s": row["duration"] > MAX_CLIP_SECONDS,
        f"more than {MAX_TEXT_TOKENS} tokens": len(token_ids) > MAX_TEXT_TOKENS,
        "an unknown token": bool(RESERVED_TOKEN_IDS.intersection(token_ids)),
    }
    return next((reason for reason, is_met in conditions_by_reason.items() if is_met), None)


def prepare_training_data(
    rows: Iterable[Mapping[str, Any]],
    tokenizer: MultilingualTokenizer,
    language: str,
    output_directory: Path,
) -> TrainingData:
    """Write the audio of `rows` to `output_directory`, and return the samples by split.

    `tokenizer` encodes each text in `language`. Unusable rows are listed in `dropped.csv`. If no
    row is in the validation split, training samples are moved to it. Validation is subsampled to
    at most `MAX_VALIDATION_CLIPS`. Raise `InputError` if fewer than 2 training clips remain.
    """
    training_data = TrainingData()
    with (output_directory / "dropped.csv").open("w", encoding="utf-8", newline="") as file:
        csv_writer = csv.writer(file)
        csv_writer.writerow(["id", "reason"])
        for row in rows:
            text = row["spoken_text"] if is_spoken_form(row["spoken_text"]) else ""
            if reason := _find_drop_reason(row, tokenizer.encode(text, language)):
                csv_writer.writerow([row["id"], reason])
                training_data.drop_counts_by_reason[reason] += 1
                continue
            clip_hash = compute_fingerprint(row["id"], row["end"], len(row["audio"]["bytes"]))[:24]
            path = output_directory / "clips" / clip_hash[:2] / f"{clip_hash}.flac"
            if not path.exists():
                waveform = decode_clip(row["audio"], SAMPLE_RATE)["array"][
                    : round(MAX_CLIP_SECONDS * SAMPLE_RATE)
                ]
                write_atomically(path, encode_audio(waveform, SAMPLE_RATE))
            sample = {"text": row["spoken_text"], "audio_file": str(path), "language": language}
            (
                training_data.train_samples
                if row["split"] == "train"
                else training_data.validation_samples
            ).append(sample)
    if len(training_data.train_samples) < 2:
        raise InputError(
            f"Fewer than two training clips remain; see {output_directory / 'dropped.csv'}"
        )
    training_data.train_samples.sort(key=lambda sample: Path(sample["audio_file"]).name)
    if not training_data.validation_samples:  # a small release has no validation split
        validation_sample_count = compute_validation_size(len(training_data.train_samples))
        training_data.validation_samples, training_data.train_samples = (
            training_data.train_samples[:validation_sample_count],
            training_data.train_samples[validation_sample_count:],
        )
    training_data.validation_samples = training_data.validation_samples[
        :: -(-len(training_data.validation_samples) // MAX_VALIDATION_CLIPS)
    ]
    return training_data
