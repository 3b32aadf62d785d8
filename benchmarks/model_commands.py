"""Times the commands that train or evaluate a model, on a small and a large input.

Usage: python -m benchmarks.model_commands
XTTS is tiny with random weights and the other models are small, so project code dominates the time.
"""

import csv
import shutil
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle, islice

import numpy as np
import soundfile

from benchmarks.common import SCRATCH_DIRECTORY, SHARED_DIRECTORY, run_python
from benchmarks.interfaces import LARGE_RELEASE_HOURS, get_release_directories
from benchmarks.tts_ranking import SOURCE_DIRECTORY, read_clips
from tests.tts.tiny_xtts import write_tiny_xtts

OUTPUT_DIRECTORY = SCRATCH_DIRECTORY / "model-commands"
MAX_AUDIO_TOKENS = 300  # enough for the longest clip that XTTS trains on
SENTENCE = "من هر روز کار دارم.\n"
ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


def write_sentences(count):
    """Write `count` short Persian sentences to a file, and return its path."""
    lines = (SHARED_DIRECTORY / "data/text/fa_sentences.txt").read_text("utf-8").splitlines()
    short_lines = [line for line in lines if len(line) < 60]
    (path := OUTPUT_DIRECTORY / f"{count}.txt").write_text("\n".join(short_lines[:count]), "utf-8")
    return path


def write_evaluation_table(count):
    """Write an evaluation table of `count` clips, and return its path.

    Real clips substitute for synthesised ones. Each has a different gain, so that no two files are
    identical.
    """
    clips = read_clips()
    with (path := OUTPUT_DIRECTORY / f"{count}.csv").open(
        "w", newline="", encoding="utf-8"
    ) as file:
        writer = csv.writer(file)
        writer.writerow(["transcript", "reference_audio", "generated_audio"])
        for clip, gain in zip(islice(cycle(clips), count), np.linspace(0.5, 1, count), strict=True):
            waveform, sample_rate = soundfile.read(SOURCE_DIRECTORY / clip["file"])
            soundfile.write(
                copy_path := OUTPUT_DIRECTORY / f"{count}-{gain}.wav", gain * waveform, sample_rate
            )
            writer.writerow([clip["text"], SOURCE_DIRECTORY / clips[0]["file"], copy_path])
    return path


def time_command(label, *arguments):
    """Run `parsvoice` with `arguments`, and print its time and peak memory under `label`."""
    print(f"  {arguments[0]}, {label}: {run_python('-m', 'parsvoice', *arguments)}", flush=True)


def main():
    """Time each model command on a small and a large input."""
    shutil.rmtree(OUTPUT_DIRECTORY, ignore_errors=True)
    (base_directory := OUTPUT_DIRECTORY / "xtts").mkdir(parents=True)
    # Use a subprocess: this process's RSS counts towards the peak of each command that it starts.
    with ProcessPoolExecutor(1) as pool:
        pool.submit(write_tiny_xtts, base_directory, MAX_AUDIO_TOKENS).result()
    finetune_options = (
        "--config",
        "asr",
        "--base",
        base_directory,
        "--steps",
        2,
        "--batch-size",
        2,
        "--accumulation",
        2,
    )
    for name, release in zip(
        ("the demo", f"{LARGE_RELEASE_HOURS} h"), get_release_directories("persian"), strict=True
    ):
        time_command(
            name,
            "finetune",
            release,
            *finetune_options,
            "--out",
            run_directory := OUTPUT_DIRECTORY / release.name,
        )
    voice_options = "--voices", min(SOURCE_DIRECTORY.glob("*.mp3"))
    for count in 1, 10:
        (text_path := OUTPUT_DIRECTORY / f"to-say-{count}.txt").write_text(
            SENTENCE * count, "utf-8"
        )
        output_options = "--out", OUTPUT_DIRECTORY / f"said-{count}"
        time_command(
            f"{count} sentences",
            "synthesize",
            run_directory,
            text_path,
            *voice_options,
            *output_options,
        )
    model_options = "--recognizer", "openai/whisper-tiny", "--speaker-model", "resemblyzer"
    for count in 2, 48:
        table_path = write_evaluation_table(count)
        time_command(f"{count} clips", "evaluate", table_path, *model_options)
        time_command(
            f"{count} clips", "listening-test", table_path, "--out", table_path.with_suffix(".html")
        )
    for count in 30, 300:
        options = "--base", ENCODER, "--epochs", 1, "--out", OUTPUT_DIRECTORY / f"trained-{count}"
        time_command(
            f"{count} sentences", "train", "completeness", write_sentences(count), *options
        )


if __name__ == "__main__":
    main()
