"""Builds concatenated English clips, and scores word times and boundaries against ground truth.

Usage: python -m benchmarks.word_times [build options]
Every 12th word of the transcript is replaced, so that runs must be split inside sentences.
"""

import csv
import sys

import numpy as np
import soundfile

from benchmarks.common import SCRATCH_DIRECTORY, SHARED_DIRECTORY, run_cold_build
from builders.audio.decode import decode_audio
from builders.audio.span import SAMPLE_RATE
from parczech4speech import ParCzech4Speech

SOURCE_DIRECTORY = SHARED_DIRECTORY / "data/speech/en/librispeech-aligned"
EDIT_INTERVAL_WORDS = 12


def read_tsv(name):
    """Return the rows of the TSV file `name` in `SOURCE_DIRECTORY`."""
    with (SOURCE_DIRECTORY / name).open() as file:
        return list(csv.DictReader(file, delimiter="\t"))


def write_pair(directory, clips):
    """Write `clips` to `directory` as all.flac and all.txt; return each word's true times."""
    waveforms, true_times, lines = [], [], []
    directory.mkdir(parents=True, exist_ok=True)
    for clip in clips:
        offset_seconds, words = (
            sum(map(len, waveforms)) / SAMPLE_RATE,
            [word for word in read_tsv("words.tsv") if word["file"] == clip["file"]],
        )
        waveforms.append(decode_audio(SOURCE_DIRECTORY / clip["file"]))
        texts = [
            "indeed" if is_replaced(word_index) else word["word"]
            for word_index, word in enumerate(words, len(true_times))
        ]
        lines.append(" ".join(texts).capitalize() + ".")
        true_times += [
            (offset_seconds + float(word["start_s"]), offset_seconds + float(word["end_s"]))
            for word in words
        ]
    soundfile.write(directory / "all.flac", np.concatenate(waveforms), SAMPLE_RATE)
    (directory / "all.txt").write_text("\n\n".join(lines))
    return true_times


def is_replaced(word_index):
    """Return whether the transcript has another word than the audio at `word_index`."""
    return word_index % EDIT_INTERVAL_WORDS == 6


def main():
    """Build the concatenated clips, and print the word time and clip boundary errors."""
    directory = SCRATCH_DIRECTORY / "english"
    true_times = write_pair(directory, read_tsv("manifest.tsv"))
    (directory / "pairs.csv").write_text("audio,transcript\nall.flac,all.txt\n")
    print(
        "Build:",
        run_cold_build(
            "parczech4speech",
            directory / "release",
            "--manifest",
            directory / "pairs.csv",
            "--language",
            "en",
            *sys.argv[1:],
        ),
    )

    release = ParCzech4Speech(directory / "release")
    tokens = [row for row in release.metadata("raw-alignment") if row["token_id"]]
    words = [row for row in tokens if row["is_token_word"]]
    assert len(words) == len(true_times)
    time_errors = [
        abs(predicted_time - true_time)
        for word_index, (word, span) in enumerate(zip(words, true_times, strict=True))
        for predicted_time, true_time in zip((word["start"], word["end"]), span, strict=True)
        if predicted_time is not None and not is_replaced(word_index)
    ]
    print(
        f"Word boundary error: mean {1000 * np.mean(time_errors):.0f} ms, "
        f"median {1000 * np.median(time_errors):.0f} ms"
    )
    word_indices = np.cumsum([token["is_token_word"] for token in tokens]) - 1
    word_index_by_token_id, boundary_errors, kept_word_count = (
        dict(zip((token["token_id"] for token in tokens), word_indices, strict=True)),
        [],
        0,
    )
    for run in release.metadata("unsegmented"):
        first_index, last_index = (
            word_index_by_token_id[run["start_token_id"]],
            word_index_by_token_id[run["end_token_id"]],
        )
        kept_word_count += last_index + 1 - first_index
        inside_sentence_flags = (
            not run["start_token_id"].endswith(".w1"),
            not run["true_text"].endswith("."),
        )
        for boundary_time, next_word_index, is_inside_sentence in zip(
            (run["start"], run["end"]),
            (first_index, last_index + 1),
            inside_sentence_flags,
            strict=True,
        ):
            boundary_errors += (
                [
                    max(
                        0,
                        true_times[next_word_index - 1][1] - boundary_time,
                        boundary_time - true_times[next_word_index][0],
                    )
                ]
                if is_inside_sentence
                else []
            )
    error_fractions = ", ".join(
        f"{np.mean(np.array(boundary_errors) > threshold_ms / 1000):.1%} over {threshold_ms} ms"
        for threshold_ms in (50, 100)
    )
    print(
        f"{kept_word_count} of {len(words)} words in runs; "
        f"{len(boundary_errors)} boundaries inside sentences miss the pause between"
    )
    print(
        f"their words by a median of {1000 * np.median(boundary_errors):.0f} ms: {error_fractions}"
    )


if __name__ == "__main__":
    main()
