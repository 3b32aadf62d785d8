"""Merges the local speakers of all groups into global speakers with stable ids."""

import io
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from builders.audio.span import Samples
from builders.errors import InputError, summarize_error
from builders.speakers.labels import UNIDENTIFIED
from builders.speakers.local_clustering import (
    Labels,
    apply_duration_correction,
    average_by_label,
    cluster_embeddings,
)
from builders.speech.embedders import Calibration

SPEAKER_TABLE_FILE = "voices.npz"
MIN_SPEAKER_SECONDS = 4.0  # of clean speech, for a new speaker id
SIMILARITY_BATCH_SIZE = 1024
_ARRAY_FIELDS = ("books", "centroids", "amounts", "ids")


@dataclass(frozen=True)
class SpeakerTable:
    """The centroid and global id of each local speaker of each group.

    The field names are the keys of `SPEAKER_TABLE_FILE`, so they must not change.
    """

    books: np.ndarray  # group ids
    centroids: Samples
    amounts: Samples  # speech seconds; clip counts with the paper preset
    ids: Labels
    model: str  # the embedding space
    grouping: str = ""  # the fixed merge threshold, or "calibrated"

    def encode(self) -> bytes:
        """Return the table as the bytes of an NPZ file."""
        buffer = io.BytesIO()
        np.savez(buffer, **vars(self))
        return buffer.getvalue()

    @classmethod
    def from_release(cls, release_directory: Path, embedding_space: str) -> SpeakerTable:
        """Read the table in `release_directory`.

        Raises `InputError` if the file is missing or corrupt, or was not built in
        `embedding_space`.
        """
        if not (release_directory / SPEAKER_TABLE_FILE).exists():
            raise InputError(
                f"{release_directory}: no {SPEAKER_TABLE_FILE}, which stores the speaker ids; "
                "it is never pushed, so specify the local output directory of the build"
            )
        try:
            with (
                (release_directory / SPEAKER_TABLE_FILE).open("rb") as file,
                np.load(file) as archive,
            ):
                arrays: dict[str, Any] = {name: archive[name] for name in _ARRAY_FIELDS}
                grouping = str(archive.get("grouping", ""))
                speaker_table = cls(**arrays, model=str(archive["model"]), grouping=grouping)
        except (BadZipFile, EOFError, KeyError, TypeError, ValueError) as error:
            raise InputError(
                f"{release_directory / SPEAKER_TABLE_FILE}: corrupt file "
                f"({summarize_error(error)}). It stores the speaker ids: "
                "restore it, or build into a new directory with the same --work-dir"
            ) from error
        if speaker_table.model != embedding_space:
            raise InputError(
                f"{release_directory}: its speaker ids come from {speaker_table.model}, "
                f"and cannot be preserved with {embedding_space}; build into a new directory"
            )
        return speaker_table

    def select_rows(self, indexer: np.ndarray) -> SpeakerTable:
        """Return the rows that `indexer`, a Boolean mask or an index array, selects."""
        return replace(self, **{name: getattr(self, name)[indexer] for name in _ARRAY_FIELDS})

    def concatenate_rows(self, other: SpeakerTable) -> SpeakerTable:
        """Return the rows of this table followed by those of `other`."""
        arrays: dict[str, Any] = {
            name: np.concatenate([getattr(self, name), getattr(other, name)])
            for name in _ARRAY_FIELDS
        }
        return replace(self, **arrays)

    def scale_centroids(self, calibration: Calibration) -> Samples:
        """Return the centroids with the duration correction of `calibration`."""
        return apply_duration_correction(self.centroids, self.amounts, calibration)

    def compute_global_centroids(self, calibration: Calibration) -> Samples:
        """Return the weighted mean centroid of each speaker id, corrected with `calibration`."""
        return average_by_label(self.scale_centroids(calibration), self.amounts, self.ids)


def _find_nearest(queries: Samples, centroids: Samples) -> tuple[Labels, Samples]:
    batches = (
        queries[start : start + SIMILARITY_BATCH_SIZE] @ centroids.T
        for start in range(0, len(queries), SIMILARITY_BATCH_SIZE)
    )
    indices, similarities = zip(
        *((batch.argmax(1), batch.max(1)) for batch in batches), strict=True
    )
    return np.concatenate(indices), np.concatenate(similarities)


# Returns each local speaker's cluster label, and whether each cluster has enough speech for an id.
ClusteringFunction = Callable[[SpeakerTable, Calibration], tuple[Labels, np.ndarray]]


def cluster_with_min_duration(
    speaker_table: SpeakerTable, calibration: Calibration
) -> tuple[Labels, np.ndarray]:
    """Cluster `speaker_table` at the merge threshold of `calibration`.

    Returns the cluster label of each row, and whether each cluster has `MIN_SPEAKER_SECONDS`.
    """
    cluster_labels = cluster_embeddings(
        speaker_table.scale_centroids(calibration),
        speaker_table.amounts,
        calibration.global_merge_threshold,
    )
    return cluster_labels, np.bincount(cluster_labels, speaker_table.amounts) >= MIN_SPEAKER_SECONDS


def _find_previous_ids(speaker_table: SpeakerTable, previous_table: SpeakerTable) -> Labels:
    """Return the id in `previous_table` of each row whose group and centroid are unchanged.

    A centroid is unchanged above a cosine similarity of 0.98. Other rows are `UNIDENTIFIED`.
    """
    speaker_ids = np.full(len(speaker_table.books), UNIDENTIFIED)
    rows_by_group = defaultdict(list)
    for index, group_id in enumerate(previous_table.books.tolist()):
        rows_by_group[group_id].append(index)
    for index, group_id in enumerate(speaker_table.books.tolist()):
        if (group_rows := rows_by_group[group_id]) and (
            similarities := previous_table.centroids[group_rows] @ speaker_table.centroids[index]
        ).max() > 0.98:
            speaker_ids[index] = previous_table.ids[group_rows[similarities.argmax()]]
    return speaker_ids


def _reassign_previous_ids(cluster_labels: Labels, speaker_ids: Labels, weights: Samples) -> Labels:
    """Return the id of each row after matching clusters to the previous `speaker_ids`.

    The matching is greedy and one-to-one, in descending order of their shared `weights`.
    """
    shared_weights: dict[tuple[int, int], float] = defaultdict(float)
    for cluster_label, speaker_id, weight in zip(
        cluster_labels.tolist(), speaker_ids.tolist(), weights.tolist(), strict=True
    ):
        shared_weights[cluster_label, speaker_id] += weight
    cluster_ids, assigned_ids = np.full(len(cluster_labels), UNIDENTIFIED), {UNIDENTIFIED}
    for cluster_label, speaker_id in sorted(
        shared_weights, key=shared_weights.__getitem__, reverse=True
    ):
        if cluster_ids[cluster_label] < 0 and speaker_id not in assigned_ids:
            cluster_ids[cluster_label] = speaker_id
            assigned_ids.add(speaker_id)
    return np.asarray(cluster_ids[cluster_labels], np.int64)


def assign_speaker_ids(
    speaker_table: SpeakerTable,
    previous_table: SpeakerTable | None,
    calibration: Calibration,
    cluster_speakers: ClusteringFunction,
) -> SpeakerTable:
    """Return `speaker_table` with a global id for each local speaker that has enough speech.

    A local speaker keeps the id that it has for its group in `previous_table`, else joins the
    nearest known speaker within the threshold of `calibration`, else gets a new id from
    `cluster_speakers`. If `grouping` differs between the tables, all rows are reclustered and as
    many ids as possible are preserved.
    """
    speaker_ids, next_id = np.full(len(speaker_table.books), UNIDENTIFIED), 0
    if (
        previous_table
        and (previous_table := previous_table.select_rows(previous_table.ids >= 0)).ids.size
        and speaker_ids.size
    ):
        next_id, speaker_ids = (
            int(previous_table.ids.max()) + 1,
            _find_previous_ids(speaker_table, previous_table),
        )
        if previous_table.grouping == speaker_table.grouping:
            nearest_ids, similarities = _find_nearest(
                speaker_table.scale_centroids(calibration),
                previous_table.compute_global_centroids(calibration),
            )
            speaker_ids = np.where(
                (speaker_ids < 0) & (similarities >= calibration.global_merge_threshold),
                nearest_ids,
                speaker_ids,
            )
        else:
            speaker_ids = _reassign_previous_ids(
                cluster_speakers(speaker_table, calibration)[0], speaker_ids, speaker_table.amounts
            )
    unassigned_rows = np.flatnonzero(speaker_ids < 0)
    cluster_labels, has_enough_speech = cluster_speakers(
        speaker_table.select_rows(unassigned_rows), calibration
    )
    cluster_weights = np.bincount(cluster_labels, speaker_table.amounts[unassigned_rows])
    ranks = np.argsort(np.argsort(-cluster_weights, kind="stable"))
    speaker_ids[unassigned_rows] = np.where(
        has_enough_speech[cluster_labels], next_id + ranks[cluster_labels], UNIDENTIFIED
    )
    return replace(speaker_table, ids=speaker_ids)
