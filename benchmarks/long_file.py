"""Peak memory of both builds on one very long recording, with a scripted recogniser.

Usage: python -m benchmarks.long_file [HOURS ...]
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common import SCRATCH_DIRECTORY, run_python
from tests.long_recordings import write_long_recording

BUILD_SCRIPT = (
    "import sys, pathlib; from tests.long_recordings import build_long_recording;"
    "print(build_long_recording(pathlib.Path(sys.argv[1]), sys.argv[2]))"
)


def main():
    """Print the time and peak memory of each build, for each duration in `sys.argv`."""
    SCRATCH_DIRECTORY.mkdir(parents=True, exist_ok=True)
    for hours in map(float, sys.argv[1:] or (1, 12)):
        with TemporaryDirectory(dir=SCRATCH_DIRECTORY) as directory:
            sentence_count = write_long_recording(Path(directory), hours)
            for corpus in ("czech", "books"):
                result = run_python("-c", BUILD_SCRIPT, directory, corpus)
                print(
                    f"{hours} h, {corpus}: {result.output.strip()} of {sentence_count} sentences; {result}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
