"""Saves an English and a Czech text in every format, and compares the rows with the baseline's.

Usage: python -m benchmarks.formats
The English is an unsegmented LibriVox chapter. The Czech is the demo's synthesised sitting.
"""

import shutil
import time

import parczech4speech
from benchmarks.common import REPOSITORY_ROOT, SCRATCH_DIRECTORY
from benchmarks.reading import LIBRIVOX_DIRECTORY
from scripts.make_samples import SITTING
from tests.transcript_formats import write_all_formats

COMPARED_COLUMNS = ["true_text", "spoken_text", "start", "end"]


def compare_formats(language, audio_path, paragraphs, encoding):
    """Build `audio_path` with `paragraphs` in each format, and print whether the rows match.

    The first format is the baseline. `encoding` is the legacy code page of `language`.
    """
    directory, baseline_rows = SCRATCH_DIRECTORY / f"formats-{language}", None
    shutil.rmtree(directory, ignore_errors=True)
    for name, path in write_all_formats(directory, paragraphs, encoding).items():
        (directory / "pairs.csv").write_text(
            f"audio,transcript\n{audio_path},{path.name}\n", "utf-8"
        )
        start_time = time.perf_counter()
        parczech4speech.build(
            manifest=directory / "pairs.csv", language=language, out=directory / "out"
        )
        table = parczech4speech.ParCzech4Speech(directory / "out").metadata(
            columns=COMPARED_COLUMNS
        )
        rows = {tuple(row.values()) for row in table}
        baseline_rows = baseline_rows or rows
        comparison = (
            "identical"
            if rows == baseline_rows
            else f"DIFFERENT: {sorted(rows ^ baseline_rows)[:2]}"
        )
        print(
            f"{language} {name}: {len(rows)} rows in {time.perf_counter() - start_time:.1f} s, {comparison}"
        )


def main():
    """Compare the formats for English and for Czech."""
    book = (LIBRIVOX_DIRECTORY / "crimson_29.txt").read_text("utf-8").split("\n\n")
    compare_formats(
        "en",
        LIBRIVOX_DIRECTORY / "crimson_29.mp3",
        [" ".join(paragraph.split()) for paragraph in book if paragraph.strip()][1:],
        "cp1252",
    )
    sentences = [
        reference or spoken_form for _, spoken_form, reference in SITTING if reference is not None
    ]
    paragraphs = [" ".join(sentences[index : index + 4]) for index in range(0, len(sentences), 4)]
    compare_formats(
        "cs", next(REPOSITORY_ROOT.glob("parczech4speech/sample/**/*.mp3")), paragraphs, "cp1250"
    )


if __name__ == "__main__":
    main()
