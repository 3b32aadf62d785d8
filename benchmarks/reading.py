"""Scores and times the builds on real, unsegmented readings whose text has injected edits.

Usage: python -m benchmarks.reading [--seeds 0] [--source DIRECTORY --language en]
    [--narration [--book FILE]] [build options]
"""

import argparse
import json
from pathlib import Path

from benchmarks.common import (
    SHARED_DIRECTORY,
    get_or_generate_input,
    get_release_directory,
    run_cold_build,
    run_known_answer_script,
)

LIBRIVOX_DIRECTORY = SHARED_DIRECTORY / "data/speech/en/librivox"


def get_reading_directory(seed, source_directory=LIBRIVOX_DIRECTORY):
    """Return the directory of the input generated from `source_directory` with `seed`."""
    return get_or_generate_input(
        "make_reading.py",
        f"{source_directory.name}-{seed}",
        "--seed",
        seed,
        "--source",
        source_directory,
    )


def prepare_catalog(input_directory, book_path):
    """Return the catalog of `input_directory`, with `book_path` as every row's text if set."""
    if not book_path:
        return input_directory / "catalog.csv"
    header, *rows = (input_directory / "catalog.csv").read_text("utf-8").splitlines()
    lines = [f"{header},text", *(f'{row},"{book_path.resolve()}"' for row in rows)]
    (input_directory / "with-text.csv").write_text("\n".join(lines), "utf-8")
    return input_directory / "with-text.csv"


def main():
    """Build and score one reading per seed."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--source", type=Path, default=LIBRIVOX_DIRECTORY)
    parser.add_argument("--language", default="en")
    parser.add_argument("--narration", action="store_true", help="build with parsvoice instead")
    parser.add_argument("--book", type=Path, help="with --narration: the text of all the files")
    args, options = parser.parse_known_args()
    for seed in args.seeds:
        input_directory = get_reading_directory(seed, args.source.resolve())
        if args.narration:
            command, scorer = "parsvoice", "score_narration.py"
            build_arguments = (
                prepare_catalog(input_directory, args.book),
                "--speaker-model",
                "resemblyzer",
            )
        else:
            command, scorer = "parczech4speech", "score_reading.py"
            build_arguments = "--manifest", input_directory / "pairs.csv"
        output_directory = get_release_directory(input_directory, [command, *options])
        build_result = run_cold_build(
            command, output_directory, *build_arguments, "--language", args.language, *options
        )
        print(f"Seed {seed}: build {build_result}", flush=True)
        for config, scores in run_known_answer_script(
            scorer, input_directory, output_directory
        ).items():
            print(f"  {config}: {json.dumps(scores, ensure_ascii=False)}", flush=True)


if __name__ == "__main__":
    main()
