"""The plan and process stages: creates a task per recording, and runs the uncached tasks."""

import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

import msgspec

from builders.audio.decode import read_header_duration
from builders.cache.storage import compute_fingerprint
from builders.cache.work_directory import INFERENCES_NAMESPACE, RESULTS_NAMESPACE, WorkDirectory
from builders.errors import InputError, format_count, format_list, require_extra
from builders.execution.executors import Executor, run_tasks_locally
from builders.execution.parallel import map_parallel
from builders.execution.progress import track_progress
from builders.execution.tasks import (
    Recording,
    RecordingProcessor,
    Task,
    TextLanguage,
    compute_result_key,
    get_versions,
)
from builders.log import log_notice
from builders.speech.runtime.devices import check_device

SHARDS_DIRECTORY = "shards"
PLAN_BATCH_SIZE = 32


@dataclass(frozen=True)
class ExecutionOptions:
    """The validated `--device`, `--executor`, `--workers` and `--shard` options."""

    device: str = "auto"
    executor: str = "local"
    workers: int | None = None
    shard: str | None = None

    def __post_init__(self) -> None:
        check_device(self.device)
        if self.executor not in ("local", "ray"):
            raise InputError(f"--executor {self.executor}: use local or ray")
        if self.executor == "ray":
            require_extra("ray", "ray")
        if self.workers is not None and self.workers < 1:
            raise InputError("--workers must be at least 1")
        if self.shard is not None:
            shard_match = re.fullmatch(r"(\d+)/(\d+)", self.shard)
            if not shard_match or int(shard_match[1]) >= int(shard_match[2]):
                raise InputError(f"--shard {self.shard}: use I/N, where I counts from 0 to N-1")

    @property
    def executor_function(self) -> Executor:
        """The function that runs tasks for `executor`; Ray is imported only if selected."""
        if self.executor == "local":
            return run_tasks_locally
        from builders.execution.ray_executor import run_tasks_on_ray

        return run_tasks_on_ray


@dataclass(frozen=True)
class _ResultMetadata:
    failed_windows: list[msgspec.Raw]


@dataclass(frozen=True)
class _ResultHeader:
    """The subset of fields that is decoded from either pipeline's result; the names must match."""

    metadata: _ResultMetadata


def _has_complete_result(work_directory: WorkDirectory, key: str) -> bool:
    """Return whether `key` has a cached result with no failed window.

    A result with a failed window is not reused, so that the next build retries the window.
    """
    header = work_directory.read_entry(RESULTS_NAMESPACE, key, _ResultHeader)
    return header is not None and not header.metadata.failed_windows


def _plan_jobs[Job: Recording](
    processor: RecordingProcessor[Job], work_directory: WorkDirectory, jobs: Sequence[Job]
) -> list[tuple[Task[Job], dict[str, TextLanguage]] | str]:
    """Return for each of `jobs` its task and reference language, or the cause of its failure."""
    outcomes: list[tuple[Task[Job], dict[str, TextLanguage]] | str] = []
    for job in jobs:
        try:
            duration_seconds = work_directory.get_cached(
                job.audio_path, "seconds", read_header_duration, float
            )
            audio_digest = work_directory.get_digest(job.audio_path)
            task = Task(
                job,
                compute_result_key(processor, job, audio_digest),
                audio_digest,
                duration_seconds,
            )
            outcomes.append((task, processor.identify_text_language(job)))
        except InputError as error:
            outcomes.append(str(error))
    return outcomes


@dataclass
class ProcessingStage[Job: Recording]:
    """Tracks each recording of a build as either a task or a failure."""

    processor: RecordingProcessor[Job]
    work_directory: WorkDirectory
    execution: ExecutionOptions
    tasks: list[Task[Job]] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)
    text_languages: dict[str, TextLanguage] = field(default_factory=dict)  # by job name
    is_strict: bool = False  # a failure raises `InputError`

    def plan_tasks(self, jobs: Sequence[Job]) -> None:
        """Create a task or record a failure for each of `jobs` in this shard."""
        self._jobs_fingerprint = compute_fingerprint([job.name for job in jobs])[:16]
        if self.execution.shard:
            shard_index, shard_count = map(int, self.execution.shard.split("/"))
            jobs = jobs[
                len(jobs) * shard_index // shard_count : len(jobs)
                * (shard_index + 1)
                // shard_count
            ]
            self._shard_marker_directory.mkdir(parents=True, exist_ok=True)
            (self._shard_marker_directory / f"of-{shard_count}").touch()
        batch_size = 1 + min(PLAN_BATCH_SIZE, len(jobs) // 16)  # adjacent jobs share transcripts
        argument_tuples = [
            (self.processor, self.work_directory, jobs[start : start + batch_size])
            for start in range(0, len(jobs), batch_size)
        ]
        with track_progress("Checking inputs", len(jobs), "recordings") as advance_progress:
            outcomes = chain.from_iterable(map_parallel(_plan_jobs, argument_tuples, len(jobs)))
            for job, outcome in zip(jobs, outcomes, strict=True):
                if isinstance(outcome, str):
                    self._record_failure(job, outcome)
                else:
                    self.tasks.append(replace(outcome[0], job=job))
                    self.text_languages |= outcome[1]
                advance_progress(1)

    @property
    def _shard_marker_directory(self) -> Path:
        return self.work_directory.path / SHARDS_DIRECTORY / self._jobs_fingerprint

    def _record_failure(self, job: Job, cause: str) -> None:
        if self.is_strict:
            raise InputError(cause)
        self.failures[job.name] = cause
        log_notice(f"Skipped {cause}")

    def run_tasks(self, corpus_name: str) -> None:
        """Run the uncached tasks of `corpus_name`, and remove the failed ones from `tasks`."""
        pending_tasks = [
            task for task in self.tasks if not _has_complete_result(self.work_directory, task.key)
        ]
        versions = get_versions(self.processor)
        previous_versions = self.work_directory.update_versions(corpus_name, versions)
        if (
            pending_tasks
            and previous_versions != versions
            and (self.work_directory.path / RESULTS_NAMESPACE).exists()
        ):
            self._log_method_change(
                len(pending_tasks), previous_versions[1:] not in ([], versions[1:])
            )
        execution_options = self.execution
        if pending_tasks:
            if not execution_options.shard:
                self._require_finished_shards()
            pending_hours = sum(task.duration_seconds for task in pending_tasks) / 3600
            with track_progress(
                "Recognising", pending_hours, "hours", decimals=2
            ) as advance_progress:
                outcomes = execution_options.executor_function(
                    pending_tasks,
                    self.processor,
                    self.work_directory,
                    execution_options.device,
                    execution_options.workers,
                )
                for task, cause in outcomes:
                    if cause:
                        self._record_failure(task.job, cause)
                    advance_progress(task.duration_seconds / 3600)
        self.tasks = [task for task in self.tasks if task.job.name not in self.failures]
        if execution_options.shard:
            (self._shard_marker_directory / execution_options.shard.replace("/", "-")).touch()
        else:
            shutil.rmtree(self._shard_marker_directory, ignore_errors=True)

    def _log_method_change(self, recording_count: int, is_inference_stale: bool) -> None:
        if (self.work_directory.path / INFERENCES_NAMESPACE).exists() and not is_inference_stale:
            cache_status = (
                "Cached inferences are reused, except those of a model whose method changed: "
                "that model runs again."
            )
        else:
            cache_status = "No cached inference is reusable, so the audio is recognised once more."
        log_notice(
            f"{self.work_directory.path} contains results of a previous method version, so "
            f"{format_count(recording_count, 'recording')} must be processed again. {cache_status} Nothing is deleted."
        )

    def _require_finished_shards(self) -> None:
        """Raise `InputError` if a shard of the latest array job is unfinished.

        The final step of an array job usually has no GPU, so it must not run the shards' tasks.
        """
        if marker_path := max(
            self._shard_marker_directory.glob("of-*"),
            key=lambda path: path.stat().st_mtime,
            default=None,
        ):
            shard_count = int(marker_path.name.removeprefix("of-"))
            unfinished_shards = [
                f"{index}/{shard_count}"
                for index in range(shard_count)
                if not marker_path.with_name(f"{index}-{shard_count}").exists()
            ]
            if unfinished_shards:
                raise InputError(
                    f"Unfinished shards: {format_list(unfinished_shards, 50)}. "
                    "Run each again with --shard, or all here with --shard 0/1."
                )
