"""Scores and times the Czech build on generated sittings.

Usage: python -m benchmarks.czech [--seeds 0] [--snr 15] [build options]
"""

import argparse
import json

from benchmarks.common import (
    get_or_generate_input,
    get_release_directory,
    run_cold_build,
    run_known_answer_script,
    run_python,
)


def get_sitting_directory(seed, snr_db=35):
    """Return the directory of the sitting generated with `seed` and `snr_db`."""
    return get_or_generate_input(
        "make_sitting.py", f"sitting-{seed}-snr{snr_db}", "--seed", seed, "--snr", snr_db
    )


def main():
    """Build, rebuild and score one sitting per seed."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--snr", type=int, default=35)
    args, options = parser.parse_known_args()
    for seed in args.seeds:
        input_directory = get_sitting_directory(seed, args.snr)
        output_directory = get_release_directory(input_directory, options)
        build_arguments = (
            "--tei",
            input_directory / "ParCzech.TEI.ana",
            "--audio",
            input_directory,
            *options,
        )
        build_result = run_cold_build("parczech4speech", output_directory, *build_arguments)
        rerun_result = run_python(
            "-m", "parczech4speech", "build", *build_arguments, "--out", output_directory
        )
        print(f"Seed {seed}: build {build_result}; rerun {rerun_result}", flush=True)
        for config, scores in run_known_answer_script(
            "score_sitting.py", input_directory, output_directory
        ).items():
            print(f"  {config}: {json.dumps(scores)}", flush=True)


if __name__ == "__main__":
    main()
