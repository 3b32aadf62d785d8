"""Divides the report's clips among speakers, thresholds, recordings and review."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from builders.errors import InputError, format_list
from builders.release.filters import Condition
from builders.release.schema import Review
from builders.release.tools.report import clip_selection
from builders.release.tools.report.clip_selection import interleave_rows
from builders.release.tools.report.table import SPEAKER_CONFIDENCE_COLUMN, ReportTable

MAX_RECORDING_CLIPS = 20  # one for each of the worst recordings


@dataclass(frozen=True)
class EmbeddedRows:
    """The indices of the `rows` whose audio the report embeds, and two subsets of them."""

    rows: list[int]
    random_rows: list[int]
    rows_by_speaker: dict[int, list[int]]  # by speaker index; the most typical row first


def _find_speaker_indices(table: ReportTable, speaker_names: Sequence[str]) -> list[int]:
    index_by_name = {str(name): index for index, name in enumerate(table.speaker_names)}
    if unknown_speakers := [name for name in speaker_names if name not in index_by_name]:
        raise InputError(
            f"--speakers {unknown_speakers[0]}: the release has no such speaker; it "
            f"has {format_list(index_by_name)}"
        )
    return [index_by_name[name] for name in speaker_names]


def _select_speaker_rows(table: ReportTable, speaker_indices: list[int]) -> dict[int, list[int]]:
    """Return the example rows of each of `speaker_indices`, from its kept rows if it has any."""
    confidences = (
        table.table[SPEAKER_CONFIDENCE_COLUMN].fill_null(0).to_numpy()
        if SPEAKER_CONFIDENCE_COLUMN in table.column_descriptions
        else np.zeros(len(table.table))
    )
    shuffled_speakers, rows_by_speaker = table.speaker_indices[table.shuffled_indices], {}
    for speaker_index in speaker_indices:
        row_indices = table.shuffled_indices[shuffled_speakers == speaker_index]
        kept_rows = row_indices[table.kept_mask[row_indices]]
        rows_by_speaker[speaker_index] = clip_selection.select_speaker_rows(
            kept_rows if kept_rows.size else row_indices, confidences, table.source_indices
        )
    return rows_by_speaker


def _select_threshold_rows(table: ReportTable) -> list[int]:
    """Return row indices near the thresholds, prioritising the conditions of the build."""
    active_row_lists, inactive_rows = [], []
    for control, failure_mask in zip(table.controls, table.failure_masks, strict=True):
        row_indices = clip_selection.select_threshold_rows(
            control, table.failure_counts - failure_mask, table.shuffled_indices
        )
        if control.condition:
            active_row_lists.append(row_indices)
        else:
            inactive_rows += row_indices[: clip_selection.MAX_CLIPS_PER_GROUP + 1]
    return interleave_rows([*active_row_lists, inactive_rows[::2], inactive_rows[1::2]])


def _select_recording_rows(table: ReportTable, recording_names: Sequence[str]) -> list[int]:
    """Return the longest row of each of the first `recording_names` that have rows."""
    index_by_name = {name: index for index, name in enumerate(table.source_names)}
    source_indices = [index_by_name[name] for name in recording_names if name in index_by_name]
    return [
        int(np.argmax(np.where(table.source_indices == source_index, table.durations, -1)))
        for source_index in source_indices[:MAX_RECORDING_CLIPS]
    ]


def _select_review_rows(table: ReportTable, row_count: int) -> list[int]:
    """Return `row_count` rows to review: rejected ones with the fewest failures, then kept ones.

    Rows that are already reviewed come last.
    """
    is_reviewed = table.evaluate(Condition("review", "!=", ""))
    sort_keys = (table.failure_counts, table.kept_mask, is_reviewed)
    order = np.lexsort([keys[table.shuffled_indices] for keys in sort_keys])
    return list(table.shuffled_indices[order[:row_count]].tolist())


def select_embedded_rows(
    table: ReportTable,
    max_clips: int,
    requested_speakers: Sequence[str],
    recording_names: Sequence[str],
) -> EmbeddedRows:
    """Return `max_clips` rows of `table`, or all of them if it has fewer.

    The examples of `requested_speakers` replace those of the other speakers, and are included even
    if they exceed `max_clips`. `recording_names` has the worst recordings first.
    """
    rows_by_speaker = _select_speaker_rows(
        table, _find_speaker_indices(table, requested_speakers) or table.rank_speakers()[:max_clips]
    )
    speaker_examples = list(rows_by_speaker.values())
    speaker_rows = [row for examples in speaker_examples for row in examples]
    required_rows = speaker_rows if requested_speakers else []
    random_rows = clip_selection.sample_random_rows(table.kept_mask)
    threshold_rows = _select_threshold_rows(table)
    # The outcome of a replacement is known only after the rebuild, so the reviewer must see it.
    failed_replacements = (
        table.evaluate(Condition("review", "==", Review.REPLACE)) & ~table.kept_mask
    )
    rows_by_priority = [
        *required_rows,
        *random_rows,
        *np.flatnonzero(failed_replacements)[: max_clips // 6].tolist(),
        *speaker_rows[: max_clips // 3],
        *threshold_rows[: max_clips // 3],
        *interleave_rows(
            [
                [examples[0] for examples in speaker_examples],
                _select_recording_rows(table, recording_names),
            ]
        ),
        *interleave_rows([speaker_rows, threshold_rows]),
        *_select_review_rows(table, max_clips),
    ]
    rows = list(dict.fromkeys(rows_by_priority))[: max(max_clips, len(set(required_rows)))]
    row_set = set(rows)
    return EmbeddedRows(
        rows,
        [row for row in random_rows if row in row_set],
        {
            speaker_index: [row for row in examples if row in row_set]
            for speaker_index, examples in rows_by_speaker.items()
            if examples[0] in row_set
        },
    )
