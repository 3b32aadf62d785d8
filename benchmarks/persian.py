"""Scores and times the ParsVoice build on generated books.

Usage: python -m benchmarks.persian INPUT [--seeds 0] [--text EDIT_RATE] [build options]
Several seeds are built and scored as one catalog.
"""

import argparse
import json

from benchmarks.book_texts import find_leaked_rows, write_texts
from benchmarks.common import (
    SCRATCH_DIRECTORY,
    SHARED_DIRECTORY,
    get_or_generate_input,
    get_release_directory,
    run_cold_build,
    run_known_answer_script,
    run_python,
)

SPEECH_DIRECTORY = SHARED_DIRECTORY / "data" / "speech"
# Maps each input name to its generator options and language code.
INPUTS = {
    "persian": ([], "fa"),
    "studio": (
        ["--clips", SPEECH_DIRECTORY / "cs/fillets", "--speakers", "big_fish", "small_fish"],
        "cs",
    ),
    "english-voices": (["--clips", SPEECH_DIRECTORY / "speakers/librispeech-en"], "en"),
    "persian-voices": (["--clips", SPEECH_DIRECTORY / "speakers/multicast-fa"], "fa"),
}


def merge_inputs(input_directories, name):
    """Merge `input_directories` into the directory `name`, with one catalog and ground truth."""
    merged_directory, lines = SCRATCH_DIRECTORY / name, ["title,narrator,audio_path"]
    truth = {"audio_seconds": 0, "chapters": {}}
    for input_directory in input_directories:
        input_truth = json.loads((input_directory / "truth.json").read_text())
        truth["audio_seconds"] += input_truth["audio_seconds"]
        for chapter, chapter_truth in input_truth["chapters"].items():
            copy_path = merged_directory / f"{input_directory.name} {chapter}"
            copy_path.parent.mkdir(parents=True, exist_ok=True)
            copy_path.write_bytes((input_directory / chapter).read_bytes())
            truth["chapters"][f"{input_directory.name} {chapter}"] = chapter_truth
            lines.append(f"{copy_path.parent.name},,{copy_path.parent.name}")
    (merged_directory / "catalog.csv").write_text("\n".join(dict.fromkeys(lines)))
    (merged_directory / "truth.json").write_text(json.dumps(truth))
    return merged_directory


def main():
    """Build, rebuild and score the generated books."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("input", choices=INPUTS)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument(
        "--text",
        type=float,
        help="provide the reference text, with this fraction of sentences edited",
    )
    args, options = parser.parse_known_args()
    generator_options, language = INPUTS[args.input]
    seeds = args.seeds
    input_directories = [
        get_or_generate_input(
            "make_books.py", f"{args.input}-{seed}", "--seed", seed, *generator_options
        )
        for seed in seeds
    ]
    books_directory = (
        input_directories[0]
        if len(input_directories) == 1
        else merge_inputs(input_directories, "-".join([args.input, *map(str, seeds)]))
    )
    output_directory = get_release_directory(books_directory, options)
    catalog, edits = books_directory / "catalog.csv", []
    if args.text is not None:
        catalog, edits = write_texts(books_directory, args.text, seeds[0])
    build_arguments = (catalog, "--language", language, "--speaker-model", "resemblyzer", *options)
    build_result = run_cold_build("parsvoice", output_directory, *build_arguments)
    seconds = json.loads((books_directory / "truth.json").read_text())["audio_seconds"]
    print(
        f"{seconds:.0f} s of books: build {build_result}; "
        f"rerun {run_python('-m', 'parsvoice', 'build', *build_arguments, '--out', output_directory)}"
    )
    for config, scores in run_known_answer_script(
        "score_books.py", books_directory, output_directory
    ).items():
        print(f"  {config}: {json.dumps(scores)}", flush=True)
    if edits:
        print(f"  of {len(edits)} edits, these leaked: {find_leaked_rows(output_directory, edits)}")


if __name__ == "__main__":
    main()
