"""Reports the plan of a build without loading a model or writing a file."""

import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from builders.audio.decode import read_header_duration, read_sample_rate
from builders.cache.work_directory import WorkDirectory
from builders.errors import InputError, format_count
from builders.execution.tasks import Recording, RecordingProcessor, SkippedFiles, TextLanguage
from builders.pipeline.recording_reports import create_skipped_file_reports
from builders.pipeline.settings import Settings
from builders.pipeline.summary import BuildSummary, format_recording_problems
from builders.pipeline.text_language import exclude_other_languages
from builders.release.card import format_duration
from builders.release.write.directory import FLAC_BYTES_PER_SAMPLE

MAX_LISTED_RECORDINGS = 20
CACHE_BYTES_PER_HOUR, DECODED_BYTES_PER_HOUR = 2e6, 230e6


def _get_free_bytes(directory: Path) -> int:
    return shutil.disk_usage(
        next(path for path in (directory, *directory.parents) if path.exists())
    ).free


def _format_size(byte_count: float) -> str:
    return f"{byte_count / 1e9:,.1f} GB" if byte_count >= 1e9 else f"{byte_count / 1e6:,.0f} MB"


def _format_disk_usage(
    settings: Settings, durations_seconds: Sequence[float], sample_rate: int, clip_ratio: float
) -> Iterator[str]:
    release_bytes = clip_ratio * sum(durations_seconds) * sample_rate * FLAC_BYTES_PER_SAMPLE
    work_directory_bytes = (
        sum(durations_seconds) * CACHE_BYTES_PER_HOUR
        + max(durations_seconds) * DECODED_BYTES_PER_HOUR
    ) / 3600
    yield (
        f"Disk: about {_format_size(release_bytes)} for the release, "
        f"and {_format_size(work_directory_bytes)} for the work directory with one worker"
    )
    yield f"  {_format_size(_get_free_bytes(settings.out.resolve()))} are free at {settings.out}"


def run_dry_run[Job: Recording](
    settings: Settings,
    jobs: Sequence[Job],
    processor: RecordingProcessor[Job],
    skipped_files: SkippedFiles,
    clip_ratio: float,
    get_source_name: Callable[[Job], str],
    describe_jobs: Callable[[list[Job]], Iterable[str]],
) -> BuildSummary:
    """Return a summary of the build that `processor` would run on `jobs` with `settings`.

    `clip_ratio` is the expected total clip duration divided by the input duration.
    `get_source_name` names a job's transcript or book. `describe_jobs` returns additional summary
    lines, and may add to `skipped_files`.
    """
    seconds_by_name: dict[str, float] = {}
    text_languages: dict[str, TextLanguage] = {}
    for job in jobs:
        try:
            duration_seconds = read_header_duration(job.audio_path)
            text_languages |= processor.identify_text_language(job)
            seconds_by_name[job.name] = duration_seconds
        except InputError as error:
            skipped_files.failed[job.name] = str(error)
    excluded_names = exclude_other_languages(text_languages, settings.language, skipped_files)
    jobs = [job for job in jobs if job.name not in excluded_names]
    detail_lines = list(describe_jobs([job for job in jobs if job.name in seconds_by_name]))
    usable_jobs = [job for job in jobs if job.name not in skipped_files.failed]
    if not usable_jobs:
        raise InputError(f"No recording could be used: {next(iter(skipped_files.failed.values()))}")
    durations_seconds = [seconds_by_name[job.name] for job in usable_jobs]
    lines = [
        f"Would build {settings.out} from {format_count(len(usable_jobs), 'recording')}, "
        f"{format_duration(sum(durations_seconds))}"
    ]
    lines += (
        f"  {job.name}  {seconds_by_name[job.name] / 60:.1f} min  {get_source_name(job)}"
        for job in usable_jobs[:MAX_LISTED_RECORDINGS]
    )
    if len(usable_jobs) > MAX_LISTED_RECORDINGS:
        lines.append(f"  and {len(usable_jobs) - MAX_LISTED_RECORDINGS:,} more")
    lines += detail_lines
    if WorkDirectory(settings.work_directory_path).has_cached_outputs:
        lines.append(
            "Cached recognition is reused, but the audio of a new or changed text is encoded again, "
            "which takes most of the time of a first build"
        )
    lines += _format_disk_usage(
        settings,
        durations_seconds,
        settings.sample_rate or read_sample_rate(usable_jobs[0].audio_path),
        clip_ratio,
    )
    lines += format_recording_problems(
        create_skipped_file_reports(SkippedFiles(ignored=skipped_files.ignored))
    )
    return BuildSummary(
        settings.out,
        None,
        skipped_files.failed,
        len(usable_jobs),
        dry_run_report="\n".join(lines),
        language=settings.language,
    )
