"""Runs the generators, the scorers and the project's commands as subprocesses, and times them."""

import json
import os
import re
import shutil
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile

import psutil

REPOSITORY_ROOT = Path(__file__).resolve().parent.parent
SHARED_DIRECTORY = Path(os.environ.get("PARSPEECH_SHARED", REPOSITORY_ROOT.parent / "shared"))
KNOWN_ANSWER_DIRECTORY = REPOSITORY_ROOT / "benchmarks" / "known_answer"
SCRATCH_DIRECTORY = Path(os.environ.get("PARSPEECH_SCRATCH", REPOSITORY_ROOT / "out" / "bench"))


@dataclass(frozen=True)
class ProcessResult:
    """The wall time, peak memory and standard output of a subprocess."""

    seconds: float
    peak_gigabytes: float  # peak RSS of the largest process
    output: str

    def __str__(self):
        return f"{self.seconds:.1f} s, {self.peak_gigabytes:.2f} GB"


class PeakMemoryMonitor(threading.Thread):
    """A context manager that records the peak RSS of this process and its children."""

    def __enter__(self):
        self.total_bytes = self.worker_bytes = 0
        self.stop_event = threading.Event()
        self.start()
        return self

    def __exit__(self, *_):
        self.stop_event.set()

    def run(self):
        """Sample the RSS once per second until the context exits."""
        while not self.stop_event.wait(1):
            with suppress(psutil.Error):
                main_process = psutil.Process()
                rss_bytes = [
                    process.memory_info().rss
                    for process in (main_process, *main_process.children(True))
                ]
                self.total_bytes, self.worker_bytes = (
                    max(self.total_bytes, sum(rss_bytes)),
                    max([self.worker_bytes, *rss_bytes[1:]]),
                )

    def __str__(self):
        return f"{self.total_bytes / 1e9:.2f} GB in all processes, {self.worker_bytes / 1e9:.2f} GB in a worker"


def run_python(*arguments, **environment):
    """Run Python with `arguments` and extra `environment` variables, and return its result."""
    with TemporaryFile("w+") as stdout, TemporaryFile("w+") as stderr:
        start_time = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, *map(str, arguments)],
            stdout=stdout,
            stderr=stderr,
            env=os.environ | environment,
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start_time
        stdout.seek(0), stderr.seek(0)
        if status:
            raise SystemExit(f"{arguments} failed:\n{stderr.read()[-3000:]}")
        return ProcessResult(seconds, usage.ru_maxrss / 1e6, stdout.read())


def run_known_answer_script(script, *arguments):
    """Run the generator, scorer or baseline `script`, and return its output, parsed if JSON."""
    output = run_python("-B", KNOWN_ANSWER_DIRECTORY / script, *arguments).output
    return json.loads(output) if output.startswith("{") else output


def get_or_generate_input(script, name, *options):
    """Return the input directory `name`, first running `script` with `options` if it is missing."""
    directory = SCRATCH_DIRECTORY / name
    if not (directory / "truth.json").exists():
        run_known_answer_script(script, directory, *options)
    return directory


def run_cold_build(command, output_directory, *arguments):
    """Delete `output_directory` and its work directory, then time `command`'s build."""
    for directory in (
        output_directory,
        output_directory.with_name(output_directory.name + ".work"),
    ):
        shutil.rmtree(directory, ignore_errors=True)
    return run_python("-m", command, "build", *arguments, "--out", output_directory)


def get_release_directory(input_directory, options=()):
    """Return the release directory for `input_directory` and the build `options`."""
    return SCRATCH_DIRECTORY / re.sub(
        r"\W+", "-", " ".join([input_directory.name, "release", *options])
    )
