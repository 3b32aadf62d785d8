"""Selects the rows whose audio is embedded in the report."""

from collections.abc import Iterable, Sequence
from itertools import chain, zip_longest

import numpy as np

from builders.release.tools.report.controls import NULL_CODE, Control

MAX_CLIPS_PER_GROUP, MAX_RANGE_CLIPS, RANDOM_CLIP_COUNT, OUTLIER_CLIP_COUNT = 3, 24, 4, 2


def sample_random_rows(kept_mask: np.ndarray) -> list[int]:
    """Return random row indices, alternating between the kept and rejected rows of `kept_mask`."""
    rng = np.random.default_rng(0)
    row_groups = np.flatnonzero(kept_mask), np.flatnonzero(~kept_mask)
    sampled_groups = (
        rng.choice(row_indices, min(RANDOM_CLIP_COUNT, len(row_indices)), replace=False)
        for row_indices in row_groups
    )
    return interleave_rows(row_indices.tolist() for row_indices in sampled_groups)


def interleave_rows(row_lists: Iterable[Sequence[int]]) -> list[int]:
    """Merge `row_lists` round-robin, so that a short prefix has rows from every list."""
    return [row for row in chain(*zip_longest(*row_lists)) if row is not None]


def _compute_bit_reversal_order(count: int) -> list[int]:
    """Return `range(count)` in bit-reversed order, so that any prefix covers the range evenly."""
    return sorted(range(count), key=lambda index: f"{index:08b}"[::-1])


def select_threshold_rows(
    control: Control, other_failed_condition_counts: np.ndarray, shuffled_indices: np.ndarray
) -> list[int]:
    """Return row indices on both sides of the build's threshold, then across `control`'s range.

    Rows with low `other_failed_condition_counts` are preferred, as they isolate this condition.
    `shuffled_indices` breaks ties, so that the rows do not all come from one recording. For a
    switch or choice, return up to `MAX_CLIPS_PER_GROUP` rows per code instead.
    """
    sort_keys = (
        other_failed_condition_counts[shuffled_indices].astype(np.uint16) << 8
        | control.codes[shuffled_indices]
    )
    rows_by_code: dict[int, list[int]] = {}
    sort_order = np.argsort(sort_keys, kind="stable")
    unique_keys, key_offsets, row_counts = np.unique(
        sort_keys[sort_order], return_index=True, return_counts=True
    )
    for sort_key, key_offset, row_count in zip(
        unique_keys.tolist(), key_offsets.tolist(), row_counts.tolist(), strict=True
    ):
        row_indices = shuffled_indices[
            sort_order[key_offset : key_offset + min(row_count, MAX_CLIPS_PER_GROUP)]
        ].tolist()
        rows_by_code[sort_key & 0xFF] = [*rows_by_code.get(sort_key & 0xFF, []), *row_indices][
            :MAX_CLIPS_PER_GROUP
        ]
    if control.control_type in ("switch", "choice"):
        return interleave_rows(rows_by_code.values())
    codes = sorted(rows_by_code.keys() - {NULL_CODE})
    row_lists = []
    if control.condition:
        codes_below = [code for code in reversed(codes) if code <= control.initial_state]
        for side_codes in (codes_below, codes[len(codes_below) :]):
            row_indices = [row_index for code in side_codes for row_index in rows_by_code[code]]
            row_lists.append(
                sorted(row_indices, key=lambda row_index: other_failed_condition_counts[row_index])[
                    :MAX_CLIPS_PER_GROUP
                ]
            )
    range_rows = [
        rows_by_code[codes[index]][0] for index in _compute_bit_reversal_order(len(codes))
    ]
    return interleave_rows(
        [*row_lists, [*range_rows[:MAX_RANGE_CLIPS], *rows_by_code.get(NULL_CODE, [])[:1]]]
    )


def select_speaker_rows(
    row_indices: np.ndarray, confidences: np.ndarray, recording_indices: np.ndarray
) -> list[int]:
    """Return the element of `row_indices` with the maximum in `confidences`, then the outliers.

    Up to `OUTLIER_CLIP_COUNT` outliers have the lowest confidence and, where possible, differ in
    `recording_indices`.
    """
    *candidate_rows, max_confidence_row = row_indices[
        np.argsort(confidences[row_indices], kind="stable")
    ].tolist()
    selected_rows = [max_confidence_row]
    while candidate_rows and len(selected_rows) <= OUTLIER_CLIP_COUNT:
        # Include the row of minimum confidence unless all are tied. Then prefer other recordings,
        # because wrongly merged speakers are audible only across recordings.
        selected_sources = set(recording_indices[selected_rows].tolist())
        other_source_rows = (
            row_index
            for row_index in candidate_rows
            if recording_indices[row_index] not in selected_sources
        )
        is_first_outlier = (
            len(selected_rows) == 1
            and confidences[candidate_rows[0]] < confidences[max_confidence_row]
        )
        selected_rows.append(
            candidate_rows[0] if is_first_outlier else next(other_source_rows, candidate_rows[0])
        )
        candidate_rows.remove(selected_rows[-1])
    return selected_rows
