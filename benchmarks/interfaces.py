"""Times the commands and loader calls on a small and a large release of each corpus.

Usage: python -m benchmarks.interfaces
The small releases are the demos. The large ones are built with the simulated device of `host`.
`push` uploads to a local fake Hub server.
"""

import shutil
import time
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

import datasets
import pyarrow.parquet as pq

from benchmarks.common import SCRATCH_DIRECTORY, run_python
from benchmarks.host import write_copies
from parczech4speech import ParCzech4Speech
from parsvoice import ParsVoice
from tests.release.mock_hub import REPOSITORY, MockHub

LARGE_RELEASE_HOURS = 10
EXPORT_FORMATS = ("lhotse", "nemo", "coqui", "ljspeech", "paper")


def time_call(function):
    """Call `function`, and return its wall time as text, in seconds."""
    start_time = time.perf_counter()
    function()
    return f"{time.perf_counter() - start_time:.2f} s"


def get_release_directories(corpus):
    """Return the directories of the demo release and the large release of `corpus`."""
    return SCRATCH_DIRECTORY / f"demo-{corpus}", SCRATCH_DIRECTORY / f"large-{corpus}"


def prepare_build_arguments(command, corpus, temporary_directory):
    """Write the large input of `corpus`, and return the build arguments of both releases."""
    sample_directory, directory = files(command) / "sample", Path(temporary_directory)
    write_copies(corpus, directory, LARGE_RELEASE_HOURS)
    if corpus == "czech":
        return [
            ("--tei", input_directory, "--audio", input_directory)
            for input_directory in (sample_directory, directory)
        ]
    speaker_options = "--speaker-model", "resemblyzer"
    return (sample_directory, "--language", "cs", *speaker_options), (
        directory / "books",
        *speaker_options,
    )


def time_interfaces(command, loader_class, release, build_arguments, temporary_directory):
    """Yield the name and formatted time of each loader call and command on `release`."""
    loader, corpus = loader_class(release), loader_class.corpus
    config = corpus.find_superset_config(corpus.configs[0].name)
    ids = loader.metadata(config, columns=["id"])[:5]["id"]

    def time_command(*arguments, **environment):
        return time_call(lambda: run_python("-m", command, *arguments, **environment))

    yield "rows", f"{loader.summary(config).rows:,}"
    yield "summary()", time_call(lambda: loader.summary(config, min_match_score=-20))
    yield "metadata()", time_call(lambda: loader.metadata(config))
    yield "recordings()", time_call(loader.recordings)
    yield "clips() of five", time_call(lambda: loader.clips(ids))
    yield "load()", time_call(lambda: loader.load(config))
    streaming_options = {"split": "train", "streaming": True, "sample_rate": 16_000}
    yield (
        "first streamed row",
        time_call(lambda: next(iter(loader.load(config, **streaming_options)))),
    )
    yield (
        "build --dry-run",
        time_command(
            "build", *build_arguments, "--out", f"{temporary_directory}/none", "--dry-run"
        ),
    )
    yield "report", time_command("report", release, "--out", f"{temporary_directory}/report.html")
    yield "verify", time_command("verify", release)
    export_arguments = "export", release, "--config", config
    for export_format in EXPORT_FORMATS:
        yield (
            f"export {export_format}",
            time_command(
                *export_arguments,
                "--format",
                export_format,
                "--out",
                f"{temporary_directory}/{export_format}",
            ),
        )
    loudness_options = (
        "--format",
        "ljspeech",
        "--loudness",
        -23,
        "--out",
        f"{temporary_directory}/levelled",
    )
    yield "export --loudness", time_command(*export_arguments, *loudness_options)
    with MockHub() as hub:
        hub_environment = {
            "HF_ENDPOINT": hub.url,
            "HF_TOKEN": "none",
            "HF_HOME": f"{temporary_directory}/home",
        }
        yield "push", time_command("push", release, REPOSITORY, **hub_environment)
        yield "push, unchanged", time_command("push", release, REPOSITORY, **hub_environment)
        hub.shutdown()


def time_million_row_summary(release, temporary_directory):
    """Return the formatted time of `summary()` on `release`, enlarged to a million rows.

    `summary` reads only the metadata tables, so only those are repeated.
    """
    directory = Path(temporary_directory, "million")
    (directory / "tables").mkdir(parents=True)
    shutil.copy(release / "release.json", directory)
    for path in release.glob("tables/segmented*"):
        table = pq.read_table(path)
        with pq.ParquetWriter(
            directory / "tables" / path.name, table.schema, compression="zstd"
        ) as writer:
            for _ in range(1_000_000 // len(table)):
                writer.write_table(table)
    loader = ParCzech4Speech(directory)
    elapsed_text = time_call(lambda: loader.summary(min_match_score=-5, max_edit_distance=3))
    return f"summary() of {loader.summary().rows:,} rows: {elapsed_text}"


def main():
    """Build both releases of each corpus, and print a table of timings."""
    datasets.disable_progress_bars()
    for name in ("datasets", "parczech4speech", "parsvoice"):
        print(f"import {name}:", run_python("-c", f"import {name}"))
    for command, loader_class, corpus in (
        ("parczech4speech", ParCzech4Speech, "czech"),
        ("parsvoice", ParsVoice, "persian"),
    ):
        small_release, large_release = get_release_directories(corpus)
        shutil.rmtree(f"{small_release}.work", ignore_errors=True)
        print(f"{command} demo:", run_python("-m", command, "demo", "--out", small_release))
        shutil.rmtree(large_release, ignore_errors=True)
        print(
            run_python(
                "-m",
                "benchmarks.host",
                corpus,
                "--hours",
                LARGE_RELEASE_HOURS,
                "--keep",
                large_release,
            ).output
        )
        results = []
        with TemporaryDirectory() as copies_directory:
            for release, build_arguments in zip(
                (small_release, large_release),
                prepare_build_arguments(command, corpus, copies_directory),
                strict=True,
            ):
                with TemporaryDirectory() as temporary_directory:
                    datasets.config.HF_DATASETS_CACHE = temporary_directory
                    results.append(
                        dict(
                            time_interfaces(
                                command, loader_class, release, build_arguments, temporary_directory
                            )
                        )
                    )
        for name in results[0]:
            print(f"  {name:<20}", *(f"{result[name]:>10}" for result in results), flush=True)
    with TemporaryDirectory() as temporary_directory:
        print(time_million_row_summary(get_release_directories("czech")[1], temporary_directory))


if __name__ == "__main__":
    main()
