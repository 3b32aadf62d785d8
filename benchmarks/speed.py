"""Times end-to-end builds against baseline recognisers that only transcribe, in interleaved runs.

Usage: python -m benchmarks.speed [sitting reading persian] [--runs 3]
The Persian baseline requires `faster-whisper`.
"""

import argparse
import json
import shutil
from statistics import median

from benchmarks.common import (
    SCRATCH_DIRECTORY,
    SHARED_DIRECTORY,
    get_release_directory,
    run_cold_build,
    run_known_answer_script,
    run_python,
)
from benchmarks.czech import get_sitting_directory
from benchmarks.reading import get_reading_directory
from builders.audio.decode import read_header_duration
from builders.speech.checkpoints import Checkpoint
from builders.speech.recognizers import WHISPER_MODEL
from builders.speech.runtime.precision import choose_precision
from builders.speech.whisperx.conversion import get_or_convert_checkpoint

SITTING_SEED, READING_SEED = 11, 21


def get_parakeet_baseline():
    """Return the arguments of peers.py for Parakeet, in the precision that a CPU build uses."""
    return "parakeet", "--dtype", choose_precision("auto", "cpu").dtype


def prepare_sitting_case():
    """Return the input directory, build command, baseline and scorer for a Czech sitting."""
    input_directory = get_sitting_directory(SITTING_SEED)
    build_command = (
        "parczech4speech",
        "--tei",
        input_directory / "ParCzech.TEI.ana",
        "--audio",
        input_directory,
    )
    return input_directory, build_command, get_parakeet_baseline(), "score_sitting.py"


def prepare_reading_case():
    """Return the input directory, build command, baseline and scorer for an English reading."""
    input_directory = get_reading_directory(READING_SEED)
    build_command = (
        "parczech4speech",
        "--manifest",
        input_directory / "pairs.csv",
        "--language",
        "en",
    )
    return input_directory, build_command, get_parakeet_baseline(), "score_reading.py"


def prepare_persian_case():
    """Return the input directory, build command and baseline for Persian; it has no scorer."""
    input_directory = SCRATCH_DIRECTORY / "narration"
    input_directory.mkdir(parents=True, exist_ok=True)
    for path in (SHARED_DIRECTORY / "data/speech/fa/multicast-narration").glob("*_g1-*.mp3"):
        shutil.copyfile(path, input_directory / path.name)
    seconds = sum(map(read_header_duration, input_directory.glob("*.mp3")))
    (input_directory / "truth.json").write_text(json.dumps({"audio_seconds": seconds}))
    baseline = (
        "whisper",
        "--model",
        get_or_convert_checkpoint(Checkpoint.from_name(WHISPER_MODEL, "--recognizer")),
    )
    return (
        input_directory,
        ("parsvoice", input_directory, "--speaker-model", "resemblyzer"),
        baseline,
        None,
    )


INPUTS = {
    "sitting": prepare_sitting_case,
    "reading": prepare_reading_case,
    "persian": prepare_persian_case,
}


def main():
    """Print the median speedup and the scores for each input."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("inputs", nargs="*", default=list(INPUTS))
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    for name in args.inputs:
        input_directory, (command, *build_arguments), (baseline, *baseline_options), scorer = (
            INPUTS[name]()
        )
        output_directory, speedups = get_release_directory(input_directory), []
        for _ in range(args.runs):
            build_result = run_cold_build(
                command, output_directory, *build_arguments, "--device", "cpu"
            )
            baseline_seconds = run_known_answer_script(
                "peers.py", baseline, input_directory, *baseline_options
            )["seconds"]
            speedups.append(baseline_seconds / build_result.seconds)
            print(
                f"  {name}: build {build_result}; baseline {baseline} {baseline_seconds} s",
                flush=True,
            )
        rerun_result = run_python(
            "-m", command, "build", *build_arguments, "--out", output_directory
        )
        print(
            f"{name}: {median(speedups):.2f} times as fast, the median of {args.runs}; "
            f"rerun {rerun_result}"
        )
        for config, scores in (
            run_known_answer_script(scorer, input_directory, output_directory).items()
            if scorer
            else ()
        ):
            print(f"  {config}: {json.dumps(scores, ensure_ascii=False)}", flush=True)


if __name__ == "__main__":
    main()
