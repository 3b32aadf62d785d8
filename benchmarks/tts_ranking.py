"""Checks `evaluate` on real Persian clips: matching against mismatched texts and speakers.

Usage: python -m benchmarks.tts_ranking [CLIPS_PER_SPEAKER]
"""

import csv
import sys

import parsvoice
from benchmarks.common import SCRATCH_DIRECTORY, SHARED_DIRECTORY

SOURCE_DIRECTORY = SHARED_DIRECTORY / "data/speech/fa/read-sentences"


def read_clips():
    """Return the manifest rows of the Persian clips."""
    with (SOURCE_DIRECTORY / "manifest.tsv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def main():
    """Print the error rates and speaker similarity of the matching and mismatched cases."""
    clips = read_clips()
    clips_per_speaker = int(sys.argv[1]) if sys.argv[1:] else None
    clips_by_speaker = [
        [clip for clip in clips if clip["speaker"] == name][:clips_per_speaker]
        for name in sorted({clip["speaker"] for clip in clips})
    ]
    SCRATCH_DIRECTORY.mkdir(parents=True, exist_ok=True)
    with (SCRATCH_DIRECTORY / "ranking.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(
            ["transcript", "reference_audio", "generated_audio", "age"]
        )  # `age` stores the test case, because `evaluate` groups its results by that column
        for speaker_clips, other_speaker_clips in (clips_by_speaker, clips_by_speaker[::-1]):
            for index, clip in enumerate(speaker_clips):
                writer.writerow(
                    [
                        clip["text"],
                        SOURCE_DIRECTORY / speaker_clips[index - 1]["file"],
                        SOURCE_DIRECTORY / clip["file"],
                        "matching",
                    ]
                )
                writer.writerow(
                    [
                        speaker_clips[index - 1]["text"],
                        SOURCE_DIRECTORY / other_speaker_clips[index - 1]["file"],
                        SOURCE_DIRECTORY / clip["file"],
                        "mismatched",
                    ]
                )
    for case, result in parsvoice.evaluate(
        SCRATCH_DIRECTORY / "ranking.csv", speaker_model="resemblyzer"
    )["by_age"].items():
        (error_rates,) = result["recognizers"].values()
        print(
            case,
            {
                "wer": error_rates["wer"],
                "cer": error_rates["cer"],
                "cosine": result["similarity"]["cosine"],
            },
        )


if __name__ == "__main__":
    main()
