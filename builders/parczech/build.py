"""The ParCzech4Speech build, from validated settings to a release."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from builders.cache.work_directory import WorkDirectory
from builders.errors import InputError, format_list
from builders.execution.tasks import SkippedFiles, Task
from builders.parczech.corpus import CZECH
from builders.parczech.dry_run import describe_transcripts
from builders.parczech.manifest import load_recording_pairs
from builders.parczech.parliament import read_parliament
from builders.parczech.processing import PairProcessor
from builders.parczech.recording_pair import RecordingPair
from builders.parczech.review import PairReplacer, list_rows
from builders.parczech.selection import RowSelector
from builders.parczech.settings import CzechSettings
from builders.parczech.voice_assignment import assign_voices, describe_mismatches
from builders.pipeline.correction_history import load_corrections
from builders.pipeline.correction_records import RecordingReview
from builders.pipeline.driver import open_build
from builders.pipeline.dry_run import run_dry_run
from builders.pipeline.recording_splits import split_by_recording
from builders.pipeline.speaker_splits import assign_linked_splits
from builders.pipeline.splits import (
    RECORDING_SPLIT_SOURCE,
    load_previous_recording_splits,
    load_previous_splits,
    read_split_file,
)
from builders.pipeline.summary import BuildSummary
from builders.release.index import Provenance
from builders.release.write.directory import ReleaseContents
from builders.speakers.global_clustering import SPEAKER_TABLE_FILE, SpeakerTable
from builders.text.speaker_names import find_label_recording
from builders.text.transcript import UNKNOWN_SPEAKER

# Clip duration (sentences plus runs) per unit of source duration, for overlapping recordings.
CLIP_DURATION_RATIO = 1.3


def build_release(settings: CzechSettings) -> BuildSummary:
    """Run the build that `settings` describes, or its dry run, and return the summary."""
    file_splits = (
        read_split_file(settings.split_file, settings.language) if settings.split_file else None
    )
    if settings.dry_run:
        load_corrections(settings, CZECH)
        return _plan_dry_run(settings)
    model_records = settings.models
    with open_build(CZECH, settings) as build_run:
        recording_splits = None
        if settings.split_by == RECORDING_SPLIT_SOURCE:
            fixed_splits, split_source = dict[str, str](), RECORDING_SPLIT_SOURCE
            recording_splits = load_previous_recording_splits(
                settings.previous, build_run.existing_release, CZECH
            )
        elif file_splits:
            fixed_splits, split_source = file_splits, "file"
        else:
            fixed_splits, split_source = load_previous_splits(
                settings.previous, build_run.existing_release, CZECH
            )
        select_contents = partial(
            _select_contents,
            RowSelector(build_run.work_directory, settings),
            model_records,
            fixed_splits,
            split_source,
            recording_splits,
            _load_previous_speaker_table(settings),
        )
        pairs = _discover_pairs(settings, build_run.work_directory, build_run.skipped_files)
        return build_run.run_stages(
            pairs,
            PairProcessor(build_run.work_directory, settings),
            select_contents,
            CLIP_DURATION_RATIO,
            partial(list_rows, build_run.work_directory, settings),
            partial(PairReplacer, build_run.work_directory, settings),
        )


def _load_previous_speaker_table(settings: CzechSettings) -> SpeakerTable | None:
    """Return the voice ids of the previous release, if it has any and `settings` need them."""
    directory = Path(settings.previous or settings.out).expanduser()
    if not settings.embedder_choice or not (directory / SPEAKER_TABLE_FILE).exists():
        return None
    return SpeakerTable.from_release(directory, settings.embedding_space)


def _plan_dry_run(settings: CzechSettings) -> BuildSummary:
    skipped_files = SkippedFiles()
    describe_inputs = partial(describe_transcripts, settings.language_rules, skipped_files)
    with TemporaryDirectory() as temporary_directory:
        work_directory = WorkDirectory.open(Path(temporary_directory))
        pairs, processor = (
            _discover_pairs(settings, work_directory, skipped_files),
            PairProcessor(work_directory, settings),
        )
        return run_dry_run(
            settings,
            pairs,
            processor,
            skipped_files,
            CLIP_DURATION_RATIO,
            lambda pair: pair.transcript.path.name,
            describe_inputs,
        )


def _discover_pairs(
    settings: CzechSettings, work_directory: WorkDirectory, skipped_files: SkippedFiles
) -> list[RecordingPair]:
    """Return at most `settings.limit` input pairs within the date range of `settings`."""
    if settings.manifest:
        pairs = load_recording_pairs(
            settings.manifest, settings.language, work_directory, skipped_files
        )
    else:
        assert settings.tei and settings.audio
        pairs = read_parliament(
            settings.tei, settings.audio, settings.language, work_directory, skipped_files
        )
    first_date, last_date = settings.date_range
    undated_names = [pair.name for pair in pairs if not pair.date]
    if settings.manifest and undated_names and (settings.from_date or settings.to_date):
        raise InputError(
            "--from-date and --to-date require --tei, or a manifest with a date in each row; "
            f"there is none for {format_list(undated_names, 3)}"
        )
    if not (
        pairs_in_range := [pair for pair in pairs if first_date <= (pair.date or "") <= last_date]
    ):
        dates = sorted(pair.date or "" for pair in pairs)
        raise InputError(
            f"No recording in the selected date range; the recordings span {dates[0]} to {dates[-1]}."
        )
    return pairs_in_range[: settings.limit]


def _select_contents(
    selector: RowSelector,
    model_records: dict[str, dict[str, str]],
    fixed_splits: Mapping[str, str],
    split_source: str,
    recording_splits: Mapping[str, str] | None,
    previous_speaker_table: SpeakerTable | None,
    tasks: list[Task[RecordingPair]],
    reviews: Mapping[str, RecordingReview],
) -> ReleaseContents:
    selector, settings, notes = replace(selector, reviews=reviews), selector.settings, []
    voices = settings.embedder_choice and assign_voices(
        selector.work_directory,
        tasks,
        settings.embedder_choice.calibration,
        settings.embedding_space,
        previous_speaker_table,
    )
    selections, totals = selector.select_rows(tasks, voices.voices_by_recording if voices else {})
    # An unknown or recording-local speaker may be any other speaker, so it is never held out.
    recording_names, linked_speakers = (
        {task.job.name for task in tasks},
        voices.linked_speakers if voices else [],
    )
    linked_names = {name for name, _ in linked_speakers}
    unidentified_splits = {
        speaker: "train"
        for speaker in totals.samples_by_speaker
        if speaker not in linked_names
        and (speaker == UNKNOWN_SPEAKER or find_label_recording(speaker) in recording_names)
    }
    splits = assign_linked_splits(
        totals.samples_by_speaker,
        linked_speakers,
        unidentified_splits | dict(fixed_splits),
        split_source == "automatic",
    )
    notes += describe_mismatches(voices) if voices else []
    speaker_names = {name.casefold() for name in totals.samples_by_speaker}
    if split_source != "automatic" and (
        missing_speakers := [name for name in fixed_splits if name.casefold() not in speaker_names]
    ):
        notes.append(
            f"{len(missing_speakers)} of the {len(fixed_splits)} speakers with a fixed split "
            "are not in these transcripts."
        )
    provenance = Provenance(
        language=settings.language,
        settings=settings.release_metadata | {"precision": totals.precision},
        models=model_records,
        speaker_splits=splits,
        split_source=split_source,
        seconds_in=totals.input_seconds,
        seconds_lost=totals.sorted_seconds_lost,
        words=dict(totals.word_counts),
        notes=notes,
    )
    contents = ReleaseContents(
        provenance,
        {task.job.name: task.audio_digest for task in tasks},
        totals.recording_reports,
        selector.create_shard_groups(selections, splits),
        settings.conditions,
        omitted_columns=settings.omitted_columns,
        private_files={SPEAKER_TABLE_FILE: voices.speaker_table.encode()} if voices else {},
    )
    if recording_splits is None:
        return contents
    return split_by_recording(contents, "segmented", recording_splits)
