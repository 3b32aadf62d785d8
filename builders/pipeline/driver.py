"""Runs the stages that all builds share, with a pipeline's jobs and row selection."""

import json
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean

from builders.audio.decode import read_sample_rate
from builders.cache.work_directory import OPTIONS_NAMESPACE, WorkDirectory
from builders.errors import InputError, format_count, format_list
from builders.execution.tasks import Recording, RecordingProcessor, SkippedFiles, Task
from builders.log import log_notice
from builders.pipeline.correction_history import HISTORY_FILE, CorrectionHistory, load_corrections
from builders.pipeline.correction_records import RecordingReview, Replacement
from builders.pipeline.correction_resolution import CorrectionResolver, RowLister
from builders.pipeline.processing import ProcessingStage
from builders.pipeline.recording_reports import create_skipped_file_reports
from builders.pipeline.settings import Settings
from builders.pipeline.summary import BuildSummary, format_recording_report
from builders.pipeline.text_language import exclude_other_languages
from builders.release.arguments import ARGUMENTS_FILE, compute_pending_key
from builders.release.index import ReleaseIndex
from builders.release.recording_paths import RECORDING_PATHS_FILE, encode_recording_paths
from builders.release.recordings import sort_by_severity
from builders.release.schema import Corpus
from builders.release.tools.report.page import refresh_report
from builders.release.write.directory import (
    FLAC_BYTES_PER_SAMPLE,
    ReleaseContents,
    ReleaseDirectory,
    lock_directory,
)


@dataclass(frozen=True)
class Build:
    """One build's settings, directories and skipped files; `open_build` creates it."""

    settings: Settings
    release_directory: ReleaseDirectory
    work_directory: WorkDirectory
    skipped_files: SkippedFiles = field(default_factory=SkippedFiles)
    duplicate_names: list[str] = field(default_factory=list)  # exempt from the removal check

    @property
    def existing_release(self) -> ReleaseIndex | None:
        """The index of the release in the output directory, or None if there is none."""
        return self.release_directory.existing_release

    def run_stages[Job: Recording](
        self,
        jobs: Sequence[Job],
        processor: RecordingProcessor[Job],
        select_rows: Callable[[list[Task[Job]], Mapping[str, RecordingReview]], ReleaseContents],
        clip_ratio: float,
        list_rows: RowLister[Job],
        create_replacer: Callable[[Mapping[str, Sequence[Replacement]]], RecordingProcessor[Job]],
    ) -> BuildSummary:
        """Run `processor` on `jobs`, write the contents from `select_rows`, and return a summary.

        `clip_ratio` is the expected total clip duration divided by the input duration. A shard of
        an array job stops after the process stage.

        Corrections are matched with the rows from `list_rows`. `create_replacer` returns the
        processor that applies replacements, which it receives by recording name.
        """
        settings, failures = self.settings, self.skipped_files.failed
        corpus = self.release_directory.corpus
        history = load_corrections(settings, corpus)
        for cause in failures.values():
            log_notice(f"Skipped {cause}")
        is_shard = bool(settings.execution.shard)
        if not is_shard and not any(job.audio_path.exists() for job in jobs):
            raise InputError(f"No recording was found; expected the first at {jobs[0].audio_path}")
        stage = ProcessingStage(
            processor, self.work_directory, settings.execution, failures=failures
        )
        stage.plan_tasks(jobs)
        excluded_names = exclude_other_languages(
            stage.text_languages, settings.language, self.skipped_files, is_shard
        )
        stage.tasks = self._deduplicate_tasks(
            [task for task in stage.tasks if task.job.name not in excluded_names]
        )
        if stage.tasks:
            sample_rate = settings.sample_rate or read_sample_rate(stage.tasks[0].job.audio_path)
            total_seconds = fmean(task.duration_seconds for task in stage.tasks) * len(jobs)
            # Reserve disk space for the entire release.
            reserved_bytes = clip_ratio * sample_rate * total_seconds * FLAC_BYTES_PER_SAMPLE
            stage.tasks = [replace(task, reserved_bytes=reserved_bytes) for task in stage.tasks]
        if not is_shard:
            self._check_remaining_tasks(stage.tasks)
            released_names = set(self.existing_release.recordings if self.existing_release else ())
            new_seconds = sum(
                task.duration_seconds for task in stage.tasks if task.job.name not in released_names
            )
            self.release_directory.check_disk_space(clip_ratio * sample_rate * new_seconds)
        pending_key = compute_pending_key(settings.out)
        self.work_directory.write_entry(OPTIONS_NAMESPACE, pending_key, settings.arguments)
        stage.run_tasks(corpus.name)
        if is_shard:
            return BuildSummary(
                settings.out, None, failures, len(stage.tasks), language=settings.language
            )
        self._check_remaining_tasks(stage.tasks)
        resolver = CorrectionResolver(corpus, history.corrections, list_rows)
        tasks = stage.tasks
        if replacements := resolver.find_replacements(tasks):
            tasks = self._reprocess_tasks(tasks, set(replacements), create_replacer(replacements))
        reviews = resolver.create_reviews(tasks)
        contents = select_rows(tasks, reviews)
        if accepted_count := sum(len(review.accepted_texts) for review in reviews.values()):
            contents.provenance.notes.append(
                f"A review accepted {format_count(accepted_count, 'row')}, "
                "to which the row conditions do not apply."
            )
        if history.corrections or (settings.out / HISTORY_FILE).exists():
            encoded_history = CorrectionHistory(resolver.corrections, history.file_path).encode()
            contents = replace(
                contents, private_files={**contents.private_files, HISTORY_FILE: encoded_history}
            )
        summary = self._write_release(contents, jobs, sample_rate)
        self._discard_pending_options()
        refresh_report(settings.out, corpus)
        return replace(summary, correction_notes=list(resolver.format_outcome()))

    def _reprocess_tasks[Job: Recording](
        self, tasks: Sequence[Task[Job]], names: set[str], processor: RecordingProcessor[Job]
    ) -> list[Task[Job]]:
        """Return `tasks`, of which those with one of `names` have a result of `processor`."""
        stage = ProcessingStage(
            processor, self.work_directory, self.settings.execution, is_strict=True
        )
        stage.plan_tasks([task.job for task in tasks if task.job.name in names])
        keys = {task.job.name: task.key for task in stage.tasks}
        tasks = [replace(task, key=keys.get(task.job.name, task.key)) for task in tasks]
        stage.tasks = [task for task in tasks if task.job.name in names]
        stage.run_tasks(self.release_directory.corpus.name)
        return tasks

    def _discard_pending_options(self) -> None:
        pending_key = compute_pending_key(self.settings.out)
        self.work_directory.remove_entry(OPTIONS_NAMESPACE, pending_key)

    def _deduplicate_tasks[Job: Recording](self, tasks: Sequence[Task[Job]]) -> list[Task[Job]]:
        """Return one of `tasks` per audio digest, preferring an already released recording.

        The same audio under two names could be assigned to two splits.
        """
        released_names = set(self.existing_release.recordings if self.existing_release else ())
        names_by_digest: dict[str, str] = {}
        for task in sorted(tasks, key=lambda task: task.job.name not in released_names):
            if (
                original_name := names_by_digest.setdefault(task.audio_digest, task.job.name)
            ) != task.job.name:
                self.skipped_files.ignored[task.job.name] = (
                    f"the same audio as {Path(original_name).name}"
                )
                self.duplicate_names.append(task.job.name)
        return [task for task in tasks if names_by_digest[task.audio_digest] == task.job.name]

    def _check_remaining_tasks[Job: Recording](self, tasks: Sequence[Task[Job]]) -> None:
        """Raise `InputError` if `tasks` is empty, or omits a released recording.

        `--allow-removal` disables the check for omitted recordings.
        """
        if not self.settings.allow_removal:
            self.release_directory.check_no_removal(
                [*(task.job.name for task in tasks), *self.duplicate_names]
            )
        if not tasks:
            cause = next(iter(self.skipped_files.failed.values()))
            raise InputError(f"No recording could be used: {cause}")

    def _write_release(
        self, contents: ReleaseContents, jobs: Sequence[Recording], sample_rate: int
    ) -> BuildSummary:
        settings, corpus = self.settings, self.release_directory.corpus
        recording_reports = [
            *contents.recording_reports,
            *create_skipped_file_reports(self.skipped_files),
        ]
        if not any(any(report.seconds_kept.values()) for report in recording_reports):
            self._discard_pending_options()  # the next build must not inherit them
            causes = format_list(
                map(format_recording_report, sort_by_severity(recording_reports)),
                10,
                separator=". ",
            )
            raise InputError(
                f"No clip was kept from any recording, so nothing was written. {causes}."
            )
        private_files = {
            **contents.private_files,
            ARGUMENTS_FILE: json.dumps(settings.arguments).encode(),
            RECORDING_PATHS_FILE: encode_recording_paths(
                {job.name: job.audio_path for job in jobs}
            ),
        }
        contents = replace(
            contents, recording_reports=recording_reports, private_files=private_files
        )
        index = self.release_directory.write(
            contents, self.work_directory, settings.sample_rate, sample_rate, settings.licence
        )
        is_usable = any(
            config.is_trainable and config.name in index.configs for config in corpus.configs
        )
        return BuildSummary(
            settings.out,
            index,
            self.skipped_files.failed,
            len(index.recordings),
            recording_reports,
            not is_usable,
            language=settings.language,
        )


@contextmanager
def _remove_on_input_error(directory: Path, is_removable: Callable[[], bool]) -> Iterator[None]:
    """On `InputError`, remove `directory` and its parents if the block created them.

    Nothing is removed unless `is_removable()`, so that cached outputs are preserved.
    """
    created_directories = [path for path in (directory, *directory.parents) if not path.exists()]
    try:
        yield
    except InputError:
        if created_directories and is_removable():
            shutil.rmtree(directory, ignore_errors=True)
            with suppress(OSError):
                for parent in created_directories[1:]:
                    parent.rmdir()
        raise


@contextmanager
def open_build(corpus: Corpus, settings: Settings) -> Iterator[Build]:
    """Lock the output directory of `settings`, and yield a `Build` of `corpus`.

    Shards of an array job share the work directory, and neither lock nor modify the release.
    """
    output_directory, work_directory_path = settings.out.resolve(), settings.work_directory_path
    ReleaseDirectory(settings.out, corpus)
    with ExitStack() as stack:
        if not settings.execution.shard:
            stack.enter_context(
                _remove_on_input_error(
                    output_directory, lambda: not any(output_directory.glob("*"))
                )
            )
            try:
                output_directory.mkdir(parents=True, exist_ok=True)
                stack.enter_context(lock_directory(output_directory))
            except OSError as error:
                raise InputError(f"--out {settings.out}: {error.strerror}") from error
            stack.enter_context(
                _remove_on_input_error(
                    work_directory_path,
                    lambda: not WorkDirectory(work_directory_path).has_cached_outputs,
                )
            )
        yield Build(
            settings,
            ReleaseDirectory(settings.out, corpus),
            WorkDirectory.open(work_directory_path),
        )
