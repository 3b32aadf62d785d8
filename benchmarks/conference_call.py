"""Voices in turn and speaker ids on a conference call whose transcript marks no turns.

Usage: python -m benchmarks.conference_call [RELEASE...]; given releases are only scored.
"""

import shutil
import sys
from collections import Counter
from pathlib import Path

from sklearn.metrics import adjusted_rand_score

from benchmarks.common import SCRATCH_DIRECTORY, SHARED_DIRECTORY, run_python
from tests.corpora import read_config_rows

SOURCE_DIRECTORY = SHARED_DIRECTORY / "data/speech/en/earnings"
# The reference turns are derived from word times, which are inexact at a change of speaker.
SECOND_SPEAKER_TOLERANCE_SECONDS = 0.25


def read_turns(rttm_path):
    """Return the start, end and speaker of each line of `rttm_path`."""
    lines = (line.split() for line in rttm_path.read_text().splitlines())
    return [(float(line[3]), float(line[3]) + float(line[4]), line[7]) for line in lines]


def rank_speakers(row, turns):
    """Return the speakers of `turns` with their seconds in `row`, in descending order."""
    seconds_by_speaker = Counter()
    for start, end, speaker in turns:
        seconds_by_speaker[speaker] += max(0, min(end, row["end"]) - max(start, row["start"]))
    return seconds_by_speaker.most_common()


def score_release(release_directory, turns):
    """Print the rows of `release_directory` that hold two speakers of `turns`, and its ARI."""
    for config in ("segmented", "unsegmented"):
        rows = read_config_rows(release_directory, config)
        rankings = [rank_speakers(row, turns) for row in rows]
        mixed_rows = [
            f"{row['start']:.1f}-{row['end']:.1f} s ({ranking[1][1]:.2f} s)"
            for row, ranking in zip(rows, rankings, strict=True)
            if ranking[1][1] > SECOND_SPEAKER_TOLERANCE_SECONDS
        ]
        speakers = [row["speaker"] for row in rows]
        rand_index = adjusted_rand_score([ranking[0][0] for ranking in rankings], speakers)
        print(
            f"{release_directory.name} {config}: {len(rows)} rows, "
            f"{sum(row['n_true_words'] for row in rows)} words; ARI {rand_index:.3f} with "
            f"{dict(Counter(speakers))}; two speakers in {len(mixed_rows)}: {', '.join(mixed_rows)}"
        )


def build_releases(audio_path):
    """Build `audio_path` without paragraph breaks, with and without a speaker model."""
    input_directory = SCRATCH_DIRECTORY / "call-input"
    input_directory.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(audio_path, input_directory / audio_path.name)
    text_path = audio_path.with_suffix(".txt")
    text = " ".join(text_path.read_text("utf-8").split())
    (input_directory / text_path.name).write_text(text, "utf-8")
    for name, options in {"call": [], "call-voices": ["--speaker-model", "resemblyzer"]}.items():
        shutil.rmtree(SCRATCH_DIRECTORY / name, ignore_errors=True)
        run_python(
            *("-m", "parczech4speech", "build", "--manifest", input_directory, "--language", "en"),
            *("--out", SCRATCH_DIRECTORY / name, "--work-dir", SCRATCH_DIRECTORY / "call.work"),
            *options,
        )
        yield SCRATCH_DIRECTORY / name


if __name__ == "__main__":
    (call_path,) = SOURCE_DIRECTORY.glob("*.mp3")
    for directory in list(map(Path, sys.argv[1:])) or build_releases(call_path):
        score_release(directory, read_turns(call_path.with_suffix(".rttm")))
