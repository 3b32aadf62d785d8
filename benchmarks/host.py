"""Measures host CPU time per hour of audio and device utilisation, or the throughput of a GPU.

Usage: python -m benchmarks.host czech|persian [--hours 10] [--speed 300 | --gpu [--random-weights]]
The input is copies of a generated sitting, or of Persian books. A simulated device replays the real
models' outputs for this input, so alignment, verification and segmentation run unmodified.
"""

import argparse
import datetime
import json
import pickle
import shutil
import time
from collections import Counter
from tempfile import TemporaryDirectory

import psutil

import parczech4speech
import parsvoice
from benchmarks.common import SCRATCH_DIRECTORY, PeakMemoryMonitor, get_or_generate_input
from benchmarks.czech import get_sitting_directory
from benchmarks.replay import OutputRecorder, ReplayRecognizer
from builders.execution import executors
from builders.execution.device_server import DeviceServer
from builders.speech.checkpoints import Checkpoint
from builders.speech.recognizers import PARAKEET_MODEL, WHISPER_MODEL

SEED = 11
SITTING_INTERVAL_DAYS = 4


def copy_with_unique_tag(source, target, copy_index):
    """Copy `source` to `target`, and append an ID3v1 tag that contains `copy_index`.

    The tag changes the file's digest; the build would skip an identical copy as a duplicate.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_bytes(source.read_bytes() + f"TAG{copy_index}".encode().ljust(128, b"\0"))


def copy_sitting(source, directory, copy_index):
    """Copy the sitting at `source` to `directory`, with a date and ids unique to `copy_index`."""
    (component,) = source.glob("ParCzech.TEI.ana/*/*.xml")
    text, date = component.read_text("utf-8"), datetime.date(2010, 1, 1)
    date += datetime.timedelta(copy_index * SITTING_INTERVAL_DAYS)
    for audio_path in source.glob("audio/psp/*/*/*/*.mp3"):
        source_date = datetime.datetime.strptime(audio_path.name[:8], "%Y%m%d")
        copy_with_unique_tag(
            audio_path,
            directory / f"audio/psp/{date:%Y/%m/%d/%Y%m%d}{audio_path.name[8:]}",
            copy_index,
        )
        for date_format in ("%Y/%m/%d/%Y%m%d", "%Y-%m-%d"):
            text = text.replace(source_date.strftime(date_format), date.strftime(date_format))
    name = component.name.removesuffix(".ana.xml")
    (directory / "tei").mkdir(exist_ok=True)
    (directory / f"tei/s{copy_index}.ana.xml").write_text(
        text.replace(name, f"s{copy_index}"), "utf-8"
    )


def copy_books(source, directory, copy_index):
    """Copy the chapters at `source` to `directory` as the book `copy_index`."""
    for index, audio_path in enumerate(sorted(source.glob("*/*.mp3"))):
        copy_with_unique_tag(audio_path, directory / f"books/{copy_index}/{index}.mp3", copy_index)


def build_sittings(directory, **options):
    """Build the sittings in `directory` with `options`, and return the summary."""
    return parczech4speech.build(
        tei=directory / "tei", audio=directory / "audio", out=directory / "out", **options
    )


def build_books(directory, **options):
    """Build the books in `directory` with `options`, and return the summary."""
    return parsvoice.build(
        directory / "books", out=directory / "out", speaker_model="resemblyzer", **options
    )


def get_persian_books_directory():
    """Return the directory of the generated Persian books."""
    return get_or_generate_input("make_books.py", f"persian-{SEED}", "--seed", SEED)


CORPORA = {
    "czech": (
        lambda: get_sitting_directory(SEED),
        copy_sitting,
        build_sittings,
        PARAKEET_MODEL,
        "cs",
    ),
    "persian": (get_persian_books_directory, copy_books, build_books, WHISPER_MODEL, "fa"),
}


def write_copies(corpus, directory, hours):
    """Write about `hours` hours of copies of the input of `corpus` to `directory`."""
    get_source, copy_input, *_ = CORPORA[corpus]
    seconds = json.loads((get_source() / "truth.json").read_text("utf-8"))["audio_seconds"]
    for copy_index in range(round(hours * 3600 / seconds)):
        copy_input(get_source(), directory, copy_index)


def get_or_record_outputs(corpus):
    """Return the path of the real models' outputs for `corpus`, recording them if missing."""
    get_source, copy_input, build, model, language = CORPORA[corpus]
    if not (path := SCRATCH_DIRECTORY / f"replay-{corpus}/answers.pickle").exists():
        shutil.rmtree(path.parent, ignore_errors=True)
        copy_input(get_source(), path.parent, 0)
        build(
            path.parent,
            recognizer=(recorder := OutputRecorder(model, language)),
            device="cpu",
            workers=1,
        )
        path.write_bytes(pickle.dumps(recorder.outputs))
    return path


def create_recognizer(args):
    """Return the replay, real or random-weight recogniser that the CLI `args` select."""
    _, _, _, model, language = CORPORA[args.corpus]
    if not args.gpu:
        executors.needs_device_server = lambda device: True
        return ReplayRecognizer(get_or_record_outputs(args.corpus), args.speed)
    if not args.random_weights:
        return model
    from benchmarks.random_weights import RandomWeightsRecognizer, write_random_model

    if not (directory := SCRATCH_DIRECTORY / f"random-{args.corpus}").exists():
        write_random_model(
            Checkpoint.from_name(model, "").fetch_file("config.json").parent, directory
        )
    return RandomWeightsRecognizer(get_or_record_outputs(args.corpus), None, directory, language)


def instrument_device_server():
    """Patch `DeviceServer`, and return its busy seconds by method and its call timestamps."""
    busy_seconds, timestamps, original_run = Counter(), [], DeviceServer._invoke_method

    def run_with_timing(server, model, method, items):
        timestamps.append(time.perf_counter())
        results = original_run(server, model, method, items)
        timestamps.append(time.perf_counter())
        busy_seconds[method] += timestamps[-1] - timestamps[-2]
        return results

    DeviceServer._invoke_method = run_with_timing
    return busy_seconds, timestamps


def get_cpu_seconds():
    """Return the CPU seconds of the entire machine, which must be otherwise idle."""
    return sum(psutil.cpu_times()[:3])


def main():
    """Build copies of one input, and print the host and device statistics."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", choices=CORPORA)
    parser.add_argument("--hours", type=float, default=10)
    parser.add_argument(
        "--speed",
        type=float,
        default=1000,
        help="of the simulated device, as a multiple of real time",
    )
    parser.add_argument("--gpu", action="store_true", help="use the GPU, not the simulated device")
    parser.add_argument("--random-weights", action="store_true")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--keep", help="a new directory for the release")
    args = parser.parse_args()
    SCRATCH_DIRECTORY.mkdir(parents=True, exist_ok=True)
    _, _, build, _, _ = CORPORA[args.corpus]
    recognizer, (busy_seconds, timestamps) = create_recognizer(args), instrument_device_server()
    with (
        TemporaryDirectory(dir=SCRATCH_DIRECTORY) as temporary_directory,
        PeakMemoryMonitor() as memory,
    ):
        write_copies(args.corpus, SCRATCH_DIRECTORY / temporary_directory, args.hours)
        start_time, cpu_seconds = time.perf_counter(), get_cpu_seconds()
        device = "cuda:0" if args.gpu else "cpu"
        summary = build(
            SCRATCH_DIRECTORY / temporary_directory,
            recognizer=recognizer,
            device=device,
            workers=args.workers,
        )
        wall_seconds, cpu_seconds = (
            time.perf_counter() - start_time,
            get_cpu_seconds() - cpu_seconds,
        )
        if args.keep:
            shutil.move(summary.out, args.keep)
    if summary.failures or any(report.notes for report in summary.recording_reports):
        raise SystemExit(f"The build had failures or warnings:\n{str(summary)[-3000:]}")
    hours, processing_seconds = summary.hours_in, timestamps[-1] - timestamps[0]
    kept_description = ", ".join(
        f"{config} {duration:.1f} h" for config, duration in summary.hours_kept.items() if duration
    )
    print(
        f"{hours:.1f} h in {wall_seconds:.1f} s: {hours * 3600 / wall_seconds:,.0f} times real time. "
        f"Kept: {kept_description}"
    )
    print(
        f"  host: {cpu_seconds / hours:.1f} core-seconds per hour, on {psutil.cpu_count()} cores; {memory}"
    )
    print(
        f"  {timestamps[0] - start_time:.1f} s before the device's first task, "
        f"{processing_seconds:.1f} s until its last"
    )
    method_description = ", ".join(
        f"{method} {duration:.1f} s" for method, duration in busy_seconds.most_common()
    )
    print(
        f"  device: busy {busy_seconds.total() / processing_seconds:.0%} of that time ({method_description})"
    )


if __name__ == "__main__":
    main()
