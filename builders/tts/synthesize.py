"""Synthesises sentences in reference voices, and writes the table that `evaluate` reads."""

import csv
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

import torch
from TTS.tts.configs.xtts_config import XttsConfig
from TTS.tts.models.xtts import Xtts

from builders.audio.clips import encode_audio
from builders.audio.decode import AUDIO_SUFFIXES, decode_audio
from builders.cache.staging import stage_directory
from builders.cache.storage import require_empty_directory, walk_files
from builders.errors import InputError, ModelError
from builders.execution.progress import track_progress
from builders.release.tools.export_formats import escape_formula
from builders.speech.runtime.devices import check_device, initialize_first_device
from builders.speech.runtime.global_state import preserve_random_state
from builders.text.files import read_table, read_text
from builders.tts.run_record import RUN_RECORD_FILENAME, read_run_record
from builders.tts.samples import get_group_labels
from builders.tts.training_data import MAX_TEXT_TOKENS, RESERVED_TOKEN_IDS, SAMPLE_RATE
from builders.tts.vocabulary import MultilingualTokenizer

SAMPLING_OPTIONS = {"temperature": 0.1, "top_k": 10, "top_p": 0.3, "repetition_penalty": 10.0}


@dataclass(frozen=True)
class ReferenceSpeaker:
    """The reference audio that conditions synthesis, with optional demographic labels."""

    audio_path: Path
    gender: str = ""
    age: str = ""


def _read_reference_speakers(voices_path: Path) -> list[ReferenceSpeaker]:
    if voices_path.is_dir():
        speakers = [
            ReferenceSpeaker(path)
            for path in walk_files(voices_path)
            if path.suffix.lower() in AUDIO_SUFFIXES
        ]
        if not speakers:
            raise InputError(f"--voices {voices_path}: the directory has no audio files")
        return speakers
    if voices_path.suffix.lower() in AUDIO_SUFFIXES:
        return [ReferenceSpeaker(voices_path)]
    return [
        ReferenceSpeaker(row.resolve_path("reference_audio"), **get_group_labels(row))
        for row in read_table(voices_path, ["reference_audio"])
    ]


def _read_sentences(path: Path, tokenizer: MultilingualTokenizer, language: str) -> list[str]:
    sentences = []
    for line_number, line in enumerate(map(str.strip, read_text(path).split("\n")), 1):
        try:
            token_ids = tokenizer.encode(line, language)
        except ModelError:
            raise
        except InputError as error:
            raise InputError(f"{path}, line {line_number}: {error}") from error
        if RESERVED_TOKEN_IDS.intersection(token_ids):
            unknown_characters = [
                character
                for character in line
                if RESERVED_TOKEN_IDS.intersection(tokenizer.encode(character, language))
            ]
            raise InputError(
                f"{path}, line {line_number}: the model has no token for {''.join(unknown_characters)!r}"
            )
        if len(token_ids) > MAX_TEXT_TOKENS:
            raise InputError(
                f"{path}, line {line_number}: longer than {MAX_TEXT_TOKENS} tokens; split it"
            )
        sentences += [line] * bool(line)
    if not sentences:
        raise InputError(f"{path}: no sentences")
    return sentences


def synthesize_samples(
    model_directory: Path,
    sentences_path: Path,
    voices_path: Path,
    output_directory: Path,
    device: str,
    seed: int,
) -> Path:
    """Synthesise each line of `sentences_path` into `output_directory`; return the CSV's path.

    The speakers in `voices_path` are assigned to the sentences round-robin. The model in
    `model_directory` runs on `device`, and `seed` plus the sentence index seeds the sampling.
    """
    check_device(device)
    require_empty_directory(output_directory)
    if missing_files := [
        name
        for name in (RUN_RECORD_FILENAME, "model.pth")
        if not (model_directory / name).is_file()
    ]:
        raise InputError(
            f"{model_directory}: no {missing_files[0]}; specify the --out directory of `parsvoice finetune`"
        )
    run_record = read_run_record(model_directory)
    language = run_record["language"]
    tokenizer = MultilingualTokenizer(
        model_directory / "vocab.json", run_record["use_xtts_cleaners"]
    )
    texts = _read_sentences(sentences_path, tokenizer, language)
    speakers = _read_reference_speakers(voices_path)[: len(texts)]
    reference_wavs = [
        encode_audio(decode_audio(speaker.audio_path, SAMPLE_RATE), SAMPLE_RATE, "WAV")
        for speaker in speakers
    ]
    config = XttsConfig()
    config.load_json(str(model_directory / "config.json"))
    xtts = Xtts(config)
    xtts.load_checkpoint(config, checkpoint_dir=model_directory)
    xtts.tokenizer = tokenizer
    xtts.to(device := initialize_first_device(device)).eval()
    with stage_directory(output_directory) as staging_directory:
        conditioning_latents = []
        for index, reference_wav in enumerate(reference_wavs):
            (staging_directory / f"reference-{index:03}.wav").write_bytes(reference_wav)
            conditioning_latents.append(
                xtts.get_conditioning_latents(str(staging_directory / f"reference-{index:03}.wav"))
            )
        with (
            (staging_directory / "samples.csv").open("w", encoding="utf-8", newline="") as file,
            track_progress("Synthesising", len(texts), "sentences") as advance_progress,
            preserve_random_state(device),
        ):
            writer = csv.writer(file)
            writer.writerow(
                ["transcript", "reference_audio", "generated_audio", "speaker_id", "gender", "age"]
            )
            for index, (text, (speaker_index, speaker)) in enumerate(
                zip(texts, cycle(enumerate(speakers)))
            ):
                torch.manual_seed(seed + index)
                waveform = xtts.inference(
                    text, language, *conditioning_latents[speaker_index], **SAMPLING_OPTIONS
                )["wav"]
                (staging_directory / f"generated-{index:04}.wav").write_bytes(
                    encode_audio(waveform, config.audio.output_sample_rate, "WAV")
                )
                writer.writerow(
                    map(
                        escape_formula,
                        [
                            text,
                            f"reference-{speaker_index:03}.wav",
                            f"generated-{index:04}.wav",
                            speaker_index,
                            speaker.gender,
                            speaker.age,
                        ],
                    )
                )
                advance_progress(1)
    return output_directory / "samples.csv"
