"""Times a rebuild after small changes to one chapter, against its first build.

Usage: python -m benchmarks.rebuild
"""

import shutil

from benchmarks.common import SCRATCH_DIRECTORY, run_cold_build, run_python
from benchmarks.reading import LIBRIVOX_DIRECTORY
from builders.audio.decode import read_header_duration

CHAPTER = "crimson_06"


def main():
    """Build one chapter, then time a rebuild after each change."""
    directory = SCRATCH_DIRECTORY / "rebuild"
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir(parents=True)
    audio_path, text = (
        LIBRIVOX_DIRECTORY / f"{CHAPTER}.mp3",
        (LIBRIVOX_DIRECTORY / f"{CHAPTER}.txt").read_text("utf-8"),
    )

    def write_inputs(text, speaker):
        (directory / "a.txt").write_text(text, "utf-8")
        (directory / "pairs.csv").write_text(
            f"audio,transcript,speaker\n{audio_path},a.txt,{speaker}\n"
        )
        return "--manifest", directory / "pairs.csv", "--language", "en"

    first_result = run_cold_build(
        "parczech4speech",
        directory / "out",
        *write_inputs(text.replace(" snake ", " snail ", 1), "A"),
    )
    hours = read_header_duration(audio_path) / 3600
    print(f"First build of {hours * 60:.1f} min: {first_result}")
    for namespace in ("inferences", "results"):
        size_bytes = sum(
            path.stat().st_size for path in directory.glob(f"out.work/{namespace}/*/*")
        )
        print(f"  {namespace}: {size_bytes / hours / 1e3:.0f} kB per hour")
    changes = {
        "a word corrected to match the hypothesis": (text, "A"),
        "a word changed to one that must be scored": (text.replace(" snake ", " snakes ", 1), "A"),
        "a new speaker": (text, "B"),
    }
    for name, change in changes.items():
        result = run_python(
            "-m", "parczech4speech", "build", *write_inputs(*change), "--out", directory / "out"
        )
        print(
            f"After {name}: {result}; "
            f"{result.seconds / first_result.seconds:.2f} of the first build"
        )


if __name__ == "__main__":
    main()
