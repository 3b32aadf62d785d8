"""Assigns corpus-wide speaker ids to the local speakers of all groups of recordings."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from builders.log import log_notice
from builders.speakers.calibration import SimilarityStatistics, calibrate_merge_threshold
from builders.speakers.global_clustering import SpeakerTable
from builders.speakers.labels import UNIDENTIFIED
from builders.speakers.local_clustering import Labels, LocalSpeakers, compute_merge_similarities
from builders.speech.embedders import Calibration

# Returns a table with ids, given the table without ids and that of the previous build.
IdAssigner = Callable[[SpeakerTable, SpeakerTable | None, Calibration], SpeakerTable]


@dataclass(frozen=True)
class GlobalSpeakers:
    """The speaker ids of a corpus, and the calibration that produced them."""

    speaker_table: SpeakerTable
    clip_ids_by_group: dict[str, Labels]
    calibration: Calibration


def identify_global_speakers(
    speakers_by_group: Mapping[str, LocalSpeakers],
    similarity_statistics: Sequence[SimilarityStatistics],
    calibration: Calibration,
    previous_table: SpeakerTable | None,
    embedding_space: str,
    merge_threshold: float | None,
    assign_ids: IdAssigner,
) -> GlobalSpeakers:
    """Merge `speakers_by_group`, whose keys have 12 characters, with `assign_ids`.

    If `merge_threshold` is None, it is estimated from `similarity_statistics` and `calibration`.
    The ids in `previous_table`, which must be in `embedding_space`, are preserved.
    """
    group_ids = [key for key, speakers in speakers_by_group.items() for _ in speakers.seconds]
    embedding_dimension = previous_table.centroids.shape[1] if previous_table else 1
    speaker_table = SpeakerTable(
        np.array(group_ids, "U12"),
        np.concatenate(
            [speakers.centroids for speakers in speakers_by_group.values()]
            or [np.zeros((0, embedding_dimension), np.float32)]
        ),
        np.concatenate(
            [
                np.zeros(0, np.float32),
                *(speakers.seconds for speakers in speakers_by_group.values()),
            ]
        ),
        np.full(len(group_ids), UNIDENTIFIED),
        embedding_space,
        str(merge_threshold or "calibrated"),
    )
    if merge_threshold:
        calibration = replace(calibration, global_merge_threshold=merge_threshold)
    else:
        linkage_similarities = compute_merge_similarities(
            speaker_table.scale_centroids(calibration)
        )
        calibration = calibrate_merge_threshold(
            calibration, similarity_statistics, linkage_similarities
        )
    if previous_table and previous_table.grouping != speaker_table.grouping:
        log_notice(
            f"The merge threshold is now {calibration.global_merge_threshold}, so the speakers are reclustered. "
            "A speaker whose cluster is unchanged keeps the same id."
        )
    speaker_table = assign_ids(speaker_table, previous_table, calibration)
    clip_ids_by_group, start = {}, 0
    for key, speakers in speakers_by_group.items():
        stop = start + len(speakers.seconds)
        # The label -1 indexes the appended element.
        speaker_ids = np.append(speaker_table.ids[start:stop], UNIDENTIFIED)
        clip_ids_by_group[key], start = speaker_ids[speakers.labels], stop
    # Speakers that occur only in groups outside this build keep their ids for later builds.
    if previous_table and previous_table.ids.size:
        is_absent = ~np.isin(previous_table.ids, [UNIDENTIFIED, *speaker_table.ids])
        speaker_table = speaker_table.concatenate_rows(
            previous_table.select_rows(
                is_absent & ~np.isin(previous_table.books, speaker_table.books)
            )
        )
    return GlobalSpeakers(speaker_table, clip_ids_by_group, calibration)
