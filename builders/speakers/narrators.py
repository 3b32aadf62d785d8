"""Uses the narrator names of a catalog to merge and check the speaker ids of recording groups."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from builders.errors import format_count, format_list
from builders.speakers.global_clustering import SpeakerTable
from builders.speech.embedders import Calibration

MIN_DOMINANT_FRACTION = 0.5  # of a group's speech, for a speaker to count as its narrator


def _find_dominant_speakers(
    speaker_table: SpeakerTable, narrators: Mapping[str, str]
) -> dict[str, list[int]]:
    """Return the row index of each group's dominant speaker, by narrator name."""
    rows_by_group, rows_by_narrator = defaultdict(list), defaultdict(list)
    for index, group_id in enumerate(speaker_table.books.tolist()):
        rows_by_group[group_id].append(index)
    for group_id, row_indices in rows_by_group.items():
        dominant_row = row_indices[int(speaker_table.amounts[row_indices].argmax())]
        if (
            group_id in narrators
            and speaker_table.amounts[dominant_row]
            > MIN_DOMINANT_FRACTION * speaker_table.amounts[row_indices].sum()
        ):
            rows_by_narrator[narrators[group_id]].append(dominant_row)
    return rows_by_narrator


def merge_by_narrator(
    speaker_table: SpeakerTable, narrators: Mapping[str, str], calibration: Calibration
) -> SpeakerTable:
    """Return `speaker_table` with the dominant speakers of each narrator merged.

    `narrators` maps group ids to names. Merged speakers share their minimum id, which was assigned
    first. A speaker is not merged if its similarity is below the merge threshold of `calibration`
    by more than its margin.
    """
    speaker_ids, centroids = speaker_table.ids.copy(), speaker_table.scale_centroids(calibration)
    min_similarity = calibration.global_merge_threshold - calibration.similarity_margin
    for dominant_rows in _find_dominant_speakers(speaker_table, narrators).values():
        unmerged_rows = np.array(dominant_rows)
        while (speaker_ids[unmerged_rows] >= 0).any():
            min_id = speaker_ids[unmerged_rows][speaker_ids[unmerged_rows] >= 0].min()
            has_min_id = speaker_ids[unmerged_rows] == min_id
            is_similar = has_min_id | (
                (centroids[unmerged_rows] @ centroids[unmerged_rows[has_min_id]].T).max(1)
                >= min_similarity
            )
            speaker_ids[unmerged_rows[is_similar]], unmerged_rows = (
                min_id,
                unmerged_rows[~is_similar],
            )
    return replace(speaker_table, ids=speaker_ids)


def format_narrator_notes(
    speaker_table: SpeakerTable, narrators: Mapping[str, str], titles: Mapping[str, str]
) -> list[str]:
    """Return summary lines that compare the ids in `speaker_table` with `narrators`.

    `titles` maps each group id to its title and narrator, without normalisation.
    """
    speaker_table = speaker_table.select_rows(speaker_table.ids >= 0)
    if not (dominant_rows := _find_dominant_speakers(speaker_table, narrators)):
        return ["No book has a narrator name, so the speaker ids were not compared with narrators."]
    narrators_by_id, conflicting_titles = defaultdict(set), []
    for narrator, row_indices in dominant_rows.items():
        titles_by_id = {
            int(speaker_table.ids[index]): titles[speaker_table.books[index]]
            for index in row_indices
        }
        for speaker_id in titles_by_id:
            narrators_by_id[speaker_id].add(narrator)
        if len(titles_by_id) > 1:
            conflicting_titles.append(" and ".join(list(titles_by_id.values())[:3]))
    shared_id_count = sum(len(narrator_names) > 1 for narrator_names in narrators_by_id.values())
    notes = [
        f"Narrators: {len(dominant_rows)} named in {format_count(sum(map(len, dominant_rows.values())), 'book')}, "
        f"whose dominant speakers have {format_count(len(narrators_by_id), 'id')}. "
        f"Narrators with several ids: {len(conflicting_titles)}. Ids with several narrators: {shared_id_count}."
    ]
    if conflicting_titles:
        notes.append(
            f"Same narrator but dissimilar speaker embeddings in {format_list(conflicting_titles, 10, separator='; ')}."
        )
    return notes
