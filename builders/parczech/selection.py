"""Corpus-level row selection: duplicates, splits and thresholds. Loads no model or audio."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby

import numpy as np

from builders.audio.span import to_samples
from builders.cache.work_directory import WorkDirectory
from builders.execution.parallel import map_parallel
from builders.execution.tasks import Task
from builders.parczech.candidates import CandidateTable, compute_text_hash, load_candidate_table
from builders.parczech.corpus import CZECH
from builders.parczech.recording_pair import ProcessedPair, RecordingPair
from builders.parczech.rows import generate_alignment_rows
from builders.parczech.settings import CzechSettings
from builders.parczech.voice_assignment import RecordingVoices
from builders.pipeline.candidates import (
    Columns,
    extract_columns,
    find_failed_conditions,
)
from builders.pipeline.correction_records import NO_REVIEW, RecordingReview, find_reject_reason
from builders.pipeline.recording_reports import DAMAGE_REASON, create_recording_report
from builders.pipeline.totals import BuildTotals
from builders.release.schema import Review
from builders.release.write.shards import Partition, RecordingRows, Row
from builders.text.transcript import UNKNOWN_SPEAKER

DUPLICATE_COUNT_COLUMN = "speaker_text_cnt"
OUTSIDE_TRANSCRIPT_REASON = "outside the transcript"
BETWEEN_SENTENCES_REASON = "pauses and untranscribed speech"
MIN_MATCH_RATIO = 0.3  # exact matches per reference or hypothesis word; lower is reported


@dataclass(frozen=True)
class RecordingSelection:
    """The duplicate count and reject reason of each candidate row of one recording."""

    task: Task[RecordingPair]
    duplicate_counts: list[int]
    reject_reasons: list[str | None]
    voices: RecordingVoices | None


def _get_stored_config(config: str, reject_reason: str | None) -> str | None:
    """Return the config that stores a candidate of `config`, or None to drop it.

    A rejected candidate moves to the superset config, if one exists, unless its audio is damaged.
    """
    if not reject_reason:
        return config
    return None if reject_reason == DAMAGE_REASON else CZECH.find_superset_config(config)


def _apply_voices(table: CandidateTable, voices: RecordingVoices) -> CandidateTable:
    """Return `table` with the speakers of `voices`, and the `voice_matches_label` of each row."""
    candidates = []
    for candidate in table.candidates:
        speaker = voices.find_speaker(candidate.row["speaker"], candidate.span)
        row = candidate.row | {
            "speaker": speaker,
            "voice_matches_label": voices.matches_label(candidate.span),
        }
        text_hash = compute_text_hash(candidate.config, speaker, candidate.row["true_text"])
        candidates.append(replace(candidate, row=row, text_hash=text_hash))
    speakers = [
        *(voices.find_speaker(label, None) for label in table.speakers),
        *(speaker for speaker in voices.speakers if UNKNOWN_SPEAKER in table.speakers),
    ]
    return replace(table, speakers=list(dict.fromkeys(speakers)), candidates=candidates)


def _diagnose_alignment(word_counts: Counter[str]) -> str | None:
    """Return a warning if `word_counts` shows no words or too few exact matches, else None."""
    if not word_counts["reference"]:
        return "the transcript has no words"
    if not word_counts["hypothesis"]:
        return "no speech was recognised in it"
    match_count = word_counts["reference, exact match"]
    hypothesis_ratio, reference_ratio = (
        match_count / word_counts["hypothesis"],
        match_count / word_counts["reference"],
    )
    if hypothesis_ratio >= MIN_MATCH_RATIO:
        return None
    message = f"the transcript matches {hypothesis_ratio:.0%} of the speech"
    if reference_ratio < MIN_MATCH_RATIO:
        return f"{message}; check that it belongs to this recording, and check the language"
    return message


@dataclass(frozen=True)
class RowSelector:
    """Selects the rows of a release from the cached candidate tables."""

    work_directory: WorkDirectory
    settings: CzechSettings
    reviews: Mapping[str, RecordingReview] = field(default_factory=dict)  # by recording name

    def _load_table(
        self, task: Task[RecordingPair], voices: RecordingVoices | None
    ) -> tuple[CandidateTable, list[Review | None]]:
        """Return the candidate table of `task` with `voices`, and each candidate's `review`."""
        review = self.reviews.get(task.job.name, NO_REVIEW)
        table = load_candidate_table(
            self.work_directory, task, self.settings, review.rejected_spans
        )
        return _apply_voices(table, voices) if voices else table, [
            review.find_review((candidate.config, candidate.row["id"]), candidate.span)
            for candidate in table.candidates
        ]

    def _load_table_and_columns(
        self, task: Task[RecordingPair], voices: RecordingVoices | None
    ) -> tuple[CandidateTable, Columns]:
        """Return the table of `task` without its candidates, and the columns for selection."""
        table, reviews = self._load_table(task, voices)
        candidates = table.candidates
        column_names = {
            condition.column
            for conditions in self.settings.conditions.values()
            for condition in conditions
        }
        columns = extract_columns(
            [candidate.row for candidate in candidates], column_names | {"dur", "start", "end"}
        )
        speaker_indices = {speaker: index for index, speaker in enumerate(table.speakers)}
        return replace(table, candidates=[]), columns | {
            "config": np.array([candidate.config for candidate in candidates], object),
            "review": np.array(reviews, object),
            "speaker_index": np.array(
                [speaker_indices[candidate.row["speaker"]] for candidate in candidates], np.int32
            ),
            "text_hash": np.array([candidate.text_hash for candidate in candidates], np.int64),
            "is_damaged": np.array(
                [
                    table.metadata.diagnostics.overlaps_damage(candidate.span)
                    for candidate in candidates
                ],
                bool,
            ),
        }

    def select_rows(
        self,
        tasks: Sequence[Task[RecordingPair]],
        voices_by_recording: Mapping[str, RecordingVoices],
    ) -> tuple[list[RecordingSelection], BuildTotals]:
        """Count duplicates over `tasks`, apply the conditions, and return selections and totals.

        `voices_by_recording` is empty without a speaker model.
        """
        arguments = [(task, voices_by_recording.get(task.job.name)) for task in tasks]
        tables = list(map_parallel(self._load_table_and_columns, arguments, len(tasks)))
        text_hashes, occurrence_counts = np.unique(
            np.concatenate([columns["text_hash"] for _, columns in tables]), return_counts=True
        )
        selections, subtotals = [], []
        for (task, voices), (table, columns) in zip(arguments, tables, strict=True):
            columns[DUPLICATE_COUNT_COLUMN] = occurrence_counts[
                np.searchsorted(text_hashes, columns["text_hash"])
            ]
            reject_reasons = self._find_reject_reasons(columns)
            selections.append(
                RecordingSelection(
                    task, columns[DUPLICATE_COUNT_COLUMN].tolist(), reject_reasons, voices
                )
            )
            subtotals.append(_compute_totals(task.job.name, table, columns, reject_reasons))
        return selections, BuildTotals.from_subtotals(subtotals)

    def _find_reject_reasons(self, columns: Columns) -> list[str | None]:
        configs = columns["config"]
        failed_conditions = {
            config: find_failed_conditions(conditions, columns, len(configs))
            for config, conditions in self.settings.conditions.items()
        }
        return [
            DAMAGE_REASON
            if is_damaged
            else find_reject_reason(review, failed_conditions[config][index])
            for index, (config, is_damaged, review) in enumerate(
                zip(configs, columns["is_damaged"], columns["review"], strict=True)
            )
        ]

    def generate_rows(
        self, selections: Sequence[RecordingSelection], splits: Mapping[str, str]
    ) -> Iterator[RecordingRows]:
        """Yield the rows of each of `selections`; `splits` maps each speaker to a split."""
        for selection in selections:
            task = selection.task
            table, reviews = self._load_table(task, selection.voices)
            rows_by_partition: dict[Partition, list[Row]] = defaultdict(list)
            for candidate, duplicate_count, reason, review in zip(
                table.candidates,
                selection.duplicate_counts,
                selection.reject_reasons,
                reviews,
                strict=True,
            ):
                if config := _get_stored_config(candidate.config, reason):
                    row: Row = candidate.row | {
                        DUPLICATE_COUNT_COLUMN: duplicate_count,
                        "reject_reason": reason,
                        "review": review,
                        "words": candidate.words,
                    }
                    rows_by_partition[config, splits[row["speaker"]]].append(row)
            for clip_rows in rows_by_partition.values():
                clip_rows.sort(key=lambda row: row["start"])
            # An insertion takes the split of the preceding speaker, or else of the first speaker.
            word_rows = list(
                generate_alignment_rows(
                    self.work_directory.load_result(task.key, ProcessedPair),
                    task.job,
                    selection.voices,
                )
            )
            speaker = next(
                (word_row["speaker"] for word_row in word_rows if word_row["speaker"]), ""
            )
            for word_row in word_rows:
                speaker = word_row["speaker"] or speaker
                rows_by_partition["raw-alignment", splits[speaker]].append(word_row)
            yield RecordingRows(task.job.audio_path, task.audio_digest, dict(rows_by_partition))

    def create_shard_groups(
        self, selections: Sequence[RecordingSelection], splits: Mapping[str, str]
    ) -> dict[str, partial[Iterator[RecordingRows]]]:
        """Map each shard group of `selections` to a function that generates its rows."""
        sorted_selections = sorted(
            selections,
            key=lambda selection: (selection.task.job.shard_group, selection.task.job.name),
        )
        return {
            name: partial(self.generate_rows, list(group), splits)
            for name, group in groupby(
                sorted_selections, lambda selection: selection.task.job.shard_group
            )
        }


def _compute_totals(
    recording_name: str,
    table: CandidateTable,
    columns: Columns,
    reject_reasons: Sequence[str | None],
) -> BuildTotals:
    metadata, word_counts = table.metadata, Counter(table.word_counts)
    totals = BuildTotals(precisions={metadata.precision}, word_counts=word_counts)
    totals.samples_by_speaker.update(dict.fromkeys(table.speakers, 0))
    kept_seconds: dict[str, float] = defaultdict(float)
    column_values = (columns[column].tolist() for column in ("config", "dur", "speaker_index"))
    for config, seconds, speaker_index, reason in zip(*column_values, reject_reasons, strict=True):
        for containing_config in CZECH.find_containing_configs(_get_stored_config(config, reason)):
            kept_seconds[containing_config] += seconds
        if config == "segmented" and reason:
            totals.seconds_lost[reason] += seconds
        elif config == "segmented":
            totals.samples_by_speaker[table.speakers[speaker_index]] += to_samples(seconds)
    starts, ends, durations = (
        columns[column][columns["config"] == "segmented"].tolist()
        for column in ("start", "end", "dur")
    )
    covered_seconds = ends[-1] - starts[0] if starts else 0.0
    totals.seconds_lost[OUTSIDE_TRANSCRIPT_REASON] += metadata.duration_seconds - covered_seconds
    totals.seconds_lost[BETWEEN_SENTENCES_REASON] += max(0.0, covered_seconds - sum(durations))
    totals.recording_reports.append(
        create_recording_report(
            recording_name,
            CZECH,
            metadata,
            kept_seconds,
            totals.seconds_lost,
            _diagnose_alignment(word_counts),
        )
    )
    return totals
