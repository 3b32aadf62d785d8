"""Scores the word times of `align` on English clips: concatenated, and then each one alone.

Usage: python -m benchmarks.align_times
Every 12th word of a transcript is replaced, and must get no times.
"""

import numpy as np

import parczech4speech
from benchmarks.common import SCRATCH_DIRECTORY
from benchmarks.word_times import is_replaced, read_tsv, write_pair


def score_recordings(clip_groups):
    """Align each of `clip_groups` as one recording, and return a line of scores over all."""
    directory, errors_ms, spoken_flags, replaced_flags = SCRATCH_DIRECTORY / "align", [], [], []
    for clips in clip_groups:
        true_times = write_pair(directory, clips)
        alignment = parczech4speech.align(
            directory / "all.flac",
            directory / "all.txt",
            language="en",
            work_dir=directory / "work",
        )
        for index, (word, (start, end)) in enumerate(zip(alignment.words, true_times, strict=True)):
            (replaced_flags if is_replaced(index) else spoken_flags).append(word.end is not None)
            if word.end is not None and not is_replaced(index):
                errors_ms += [1000 * abs(word.start - start), 1000 * abs(word.end - end)]
    return (
        f"word boundary error: mean {np.mean(errors_ms):.0f} ms, median {np.median(errors_ms):.0f} ms; "
        f"timed {sum(spoken_flags)} of {len(spoken_flags)} spoken words, "
        f"and {sum(replaced_flags)} of {len(replaced_flags)} replaced ones"
    )


if __name__ == "__main__":
    all_clips = read_tsv("manifest.tsv")
    print("One recording:", score_recordings([all_clips]), flush=True)
    print("Each clip alone:", score_recordings([clip] for clip in all_clips))
