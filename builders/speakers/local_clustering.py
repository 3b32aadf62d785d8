"""Clusters the speakers of one group of recordings, in time and memory linear in its clips."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from builders.audio.span import Samples
from builders.speakers.labels import UNIDENTIFIED
from builders.speech.embedders import Calibration

MAX_LINKAGE_EMBEDDINGS = 2000  # embeddings that are compared pairwise
BASE_ITERATION_LIMIT = 8
MIN_RELIABLE_SECONDS = 2.0
MAX_MINOR_CLUSTER_RATIO = 0.2
MIN_MULTI_SPEAKER_CLUSTERS = 5
DISTANCE_OFFSET = 10.0  # exceeds any similarity, so that distances are positive

Labels = NDArray[np.int64]


@dataclass(frozen=True)
class LocalSpeakers:
    """The speaker clusters of one group of recordings."""

    labels: Labels  # per clip
    confidences: Samples  # per clip
    centroids: Samples  # per speaker, L2-normalised
    seconds: Samples  # per speaker, of the clips that define its centroid


def normalize_embeddings(embeddings: Samples) -> Samples:
    """Return `embeddings` scaled to unit L2 norm along the last axis."""
    return np.asarray(
        embeddings / np.maximum(np.linalg.norm(embeddings, axis=-1, keepdims=True), 1e-9),
        np.float32,
    )


def apply_duration_correction(
    embeddings: Samples, seconds: np.ndarray, calibration: Calibration
) -> Samples:
    """Scale `embeddings` to compensate for the noise that `calibration` predicts at `seconds`.

    The dot product of two results estimates the cosine similarity that long speech would have.
    """
    noise_ratios = calibration.noise_equivalent_seconds / np.maximum(seconds, 0.5)
    return np.asarray(embeddings * np.sqrt(1 + noise_ratios)[:, None], np.float32)


def sum_by_label(
    embeddings: Samples, weights: Samples, labels: Labels, label_count: int
) -> Samples:
    """Return the sum of `embeddings` times `weights` for each label in `range(label_count)`."""
    sums = np.zeros((label_count, embeddings.shape[1]), np.float32)
    is_labeled = labels >= 0
    np.add.at(sums, labels[is_labeled], embeddings[is_labeled] * weights[is_labeled, None])
    return sums


def average_by_label(embeddings: Samples, weights: Samples, labels: Labels) -> Samples:
    """Return the mean of `embeddings` under `weights` for each non-negative value of `labels`."""
    label_count = int(labels.max(initial=-1)) + 1
    total_weights = sum_by_label(
        np.ones((len(labels), 1), np.float32), weights, labels, label_count
    )
    return np.asarray(
        sum_by_label(embeddings, weights, labels, label_count) / total_weights.clip(1e-9)
    )


def _compute_linkage(embeddings: Samples) -> np.ndarray:
    """Return the average-linkage matrix of `embeddings`, with dot products as similarities."""
    from scipy.cluster.hierarchy import linkage
    from scipy.spatial.distance import squareform

    return np.asarray(
        linkage(squareform(DISTANCE_OFFSET - embeddings @ embeddings.T, checks=False), "average")
    )


def cluster_agglomeratively(embeddings: Samples, threshold: float) -> Labels:
    """Return the average-linkage cluster labels of `embeddings` at the similarity `threshold`."""
    from scipy.cluster.hierarchy import fcluster

    if len(embeddings) < 2:
        return np.zeros(len(embeddings), np.int64)
    return np.asarray(
        fcluster(_compute_linkage(embeddings), DISTANCE_OFFSET - threshold, "distance") - 1,
        np.int64,
    )


def compute_merge_similarities(embeddings: Samples) -> Samples:
    """Return the similarities at which the clusters of a subsample of `embeddings` merge."""
    subsample = embeddings[:: 1 + len(embeddings) // MAX_LINKAGE_EMBEDDINGS]
    return np.asarray(
        DISTANCE_OFFSET - _compute_linkage(subsample)[:, 2] if len(subsample) > 1 else [],
        np.float32,
    )


def cluster_embeddings(embeddings: Samples, weights: Samples, threshold: float) -> Labels:
    """Return the cluster labels of `embeddings` at the similarity `threshold`.

    Each iteration clusters a subsample and assigns the other embeddings to its centroids, which are
    means under `weights`. The next iteration samples from the unassigned embeddings.
    """
    labels, unassigned_indices = np.full(len(embeddings), UNIDENTIFIED), np.arange(len(embeddings))
    for _ in range(max(BASE_ITERATION_LIMIT, len(embeddings) // MAX_LINKAGE_EMBEDDINGS + 1)):
        if not len(unassigned_indices):
            break
        subsample_indices = unassigned_indices[
            :: -(-len(unassigned_indices) // MAX_LINKAGE_EMBEDDINGS)
        ]
        next_label, subsample_labels = (
            labels.max() + 1,
            cluster_agglomeratively(embeddings[subsample_indices], threshold),
        )
        labels[subsample_indices] = next_label + subsample_labels
        unassigned_indices = np.setdiff1d(unassigned_indices, subsample_indices)
        similarities = (
            embeddings[unassigned_indices]
            @ average_by_label(
                embeddings[subsample_indices], weights[subsample_indices], subsample_labels
            ).T
        )
        is_assigned = similarities.max(axis=1) >= threshold
        labels[unassigned_indices[is_assigned]] = next_label + similarities[is_assigned].argmax(
            axis=1
        )
        unassigned_indices = unassigned_indices[~is_assigned]
    return labels


def _select_major_clusters(
    centroids: Samples, seconds: Samples, threshold: float, similarity_margin: float
) -> list[int]:
    """Return the indices of the `centroids` that represent distinct speakers.

    A cluster with less than `MAX_MINOR_CLUSTER_RATIO` of the `seconds` of a similar one is the same
    speaker in another speaking style, so `threshold` is reduced by `similarity_margin` for it.
    """
    kept_indices: list[int] = []
    for index in np.argsort(-seconds, kind="stable").tolist():
        is_minor = seconds[index] < MAX_MINOR_CLUSTER_RATIO * seconds[kept_indices]
        if not np.any(
            centroids[kept_indices] @ centroids[index] >= threshold - similarity_margin * is_minor
        ):
            kept_indices.append(index)
    return kept_indices


def find_local_speakers(
    embeddings: Samples, seconds: Samples, quality_levels: Labels, calibration: Calibration
) -> LocalSpeakers:
    """Cluster the clip `embeddings` of one group into speakers.

    The clips of the highest priority define the centroids: first those whose `seconds` reach
    `MIN_RELIABLE_SECONDS`, then by `quality_levels`, where level 0 is never used. Each clip is then
    assigned to the nearest centroid, or is unidentified if its similarity is more than two margins
    below the merge threshold. That is the local threshold of `calibration`, plus one margin if
    there are `MIN_MULTI_SPEAKER_CLUSTERS` and none has half of the speech.
    """
    threshold, similarity_margin = calibration.local_merge_threshold, calibration.similarity_margin
    scaled_embeddings = apply_duration_correction(embeddings, seconds, calibration)
    priorities = np.where(
        quality_levels > 0, quality_levels + 2 * (seconds >= MIN_RELIABLE_SECONDS), 0
    )
    if not priorities.any():
        return LocalSpeakers(
            priorities + UNIDENTIFIED, np.zeros_like(seconds), embeddings[:0], seconds[:0]
        )
    is_reliable = priorities == priorities.max()
    cluster_labels = cluster_embeddings(
        scaled_embeddings[is_reliable], seconds[is_reliable], threshold
    )
    cluster_seconds = np.bincount(cluster_labels, seconds[is_reliable])
    # If there are many speakers and none dominates, two similar clusters are more likely to be
    # different speakers.
    if (
        len(cluster_seconds) >= MIN_MULTI_SPEAKER_CLUSTERS
        and cluster_seconds.max() < cluster_seconds.sum() / 2
    ):
        threshold += similarity_margin
        cluster_labels = cluster_embeddings(
            scaled_embeddings[is_reliable], seconds[is_reliable], threshold
        )
    centroids = average_by_label(
        scaled_embeddings[is_reliable], seconds[is_reliable], cluster_labels
    )
    centroids = centroids[
        _select_major_clusters(
            centroids,
            np.bincount(cluster_labels, seconds[is_reliable]).astype(np.float32),
            threshold,
            similarity_margin,
        )
    ]
    similarities = np.pad(scaled_embeddings @ centroids.T, ((0, 0), (0, 1)), constant_values=-1)
    second_similarity, best_similarity = np.partition(similarities, -2, axis=1)[:, -2:].T
    labels = np.where(
        best_similarity >= threshold - 2 * similarity_margin,
        similarities.argmax(axis=1),
        UNIDENTIFIED,
    )
    decision_margin = np.minimum(
        best_similarity - (threshold - 2 * similarity_margin),
        best_similarity - second_similarity + similarity_margin / 2,
    )
    confidences = np.asarray(
        -np.expm1(-0.6 * decision_margin.clip(0) / similarity_margin) * (labels >= 0), np.float32
    )
    weights = seconds * is_reliable
    speaker_seconds = np.bincount(labels[labels >= 0], weights[labels >= 0], len(centroids)).astype(
        np.float32
    )
    return LocalSpeakers(
        labels,
        confidences,
        normalize_embeddings(sum_by_label(embeddings, weights, labels, len(centroids))),
        speaker_seconds,
    )
