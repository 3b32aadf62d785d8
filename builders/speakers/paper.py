"""The paper's speaker clustering, kept as the baseline. Its cost is quadratic in the clip count."""

import warnings
from contextlib import suppress

import numpy as np
from sklearn.cluster import DBSCAN, AgglomerativeClustering, SpectralClustering
from sklearn.metrics import silhouette_samples, silhouette_score
from sklearn.mixture import GaussianMixture

from builders.audio.span import Samples
from builders.speakers.global_clustering import SpeakerTable
from builders.speakers.labels import UNIDENTIFIED
from builders.speakers.local_clustering import (
    Labels,
    LocalSpeakers,
    average_by_label,
    cluster_agglomeratively,
    normalize_embeddings,
    sum_by_label,
)
from builders.speech.embedders import Calibration

MIN_CROSS_GROUP_CLIPS = 100
SEED, MAX_SPEAKERS, MIN_CLIPS, MIN_CONFIDENCE = 42, 15, 4, 0.4


def _cluster_distances(distances: Samples, speaker_count: int) -> Labels:
    return np.asarray(
        AgglomerativeClustering(speaker_count, metric="precomputed", linkage="average").fit_predict(
            distances
        )
    )


def _compute_silhouette(distances: Samples, labels: Labels) -> float:
    is_defined = 1 < len(set(labels)) < len(labels)
    return float(silhouette_score(distances, labels, metric="precomputed")) if is_defined else -1.0


def _estimate_speaker_count(distances: Samples) -> int:
    """Return the median of the silhouette, DBSCAN and elbow estimates from `distances`."""
    agglomerative_labelings = [
        _cluster_distances(distances, cluster_count)
        for cluster_count in range(1, min(MAX_SPEAKERS, len(distances) - 1) + 1)
    ]
    dbscan_labelings = [
        DBSCAN(eps_percent / 100, min_samples=3, metric="precomputed").fit_predict(distances)
        for eps_percent in range(10, 100, 5)
    ]
    estimates = []
    for candidate_labelings in (
        [labels for labels in agglomerative_labelings[1:] if np.bincount(labels).min() > 1],
        [labels for labels in dbscan_labelings if labels.max() >= 1 and np.mean(labels < 0) < 0.5],
    ):
        if candidate_labelings:
            estimates.append(
                max(
                    candidate_labelings, key=lambda labels: _compute_silhouette(distances, labels)
                ).max()
                + 1
            )
    within_cluster_distances = [
        distances[labels[:, None] == labels].sum() for labels in agglomerative_labelings
    ]
    if len(within_cluster_distances) > 2:
        estimates.append(np.diff(within_cluster_distances, 2).argmax() + 2)
    return int(np.median(estimates)) if estimates else 2


def _cluster_with_ensemble(embeddings: Samples, distances: Samples, speaker_count: int) -> Labels:
    labelings = [_cluster_distances(distances, speaker_count)]
    with warnings.catch_warnings(action="ignore"):
        with suppress(ValueError):
            spectral_model = SpectralClustering(
                speaker_count, affinity="precomputed", random_state=SEED
            )
            labelings.append(spectral_model.fit_predict(np.maximum(0, 1 - distances)))
        with suppress(ValueError):
            labelings.append(
                GaussianMixture(speaker_count, random_state=SEED).fit_predict(
                    embeddings.astype(np.float64)
                )
            )
    return np.unique(
        max(labelings, key=lambda labels: _compute_silhouette(distances, labels)),
        return_inverse=True,
    )[1]


def find_local_speakers(embeddings: Samples) -> LocalSpeakers:
    """Cluster the clip `embeddings` of one group. The result's `seconds` are clip counts."""
    labels, confidences = (
        np.full(len(embeddings), UNIDENTIFIED),
        np.zeros(len(embeddings), np.float32),
    )
    if len(embeddings) >= MIN_CLIPS:
        is_inlier = (
            np.abs(embeddings - embeddings.mean(axis=0)) <= 3 * embeddings.std(axis=0)
        ).all(axis=1)
        is_inlier |= is_inlier.sum() <= 10
        inliers = embeddings[is_inlier]
        distances = np.maximum(0, 1 - inliers @ inliers.T) * (
            1 - np.eye(len(inliers), dtype=np.float32)
        )
        speaker_count = _estimate_speaker_count(distances)
        inlier_labels = _cluster_with_ensemble(inliers, distances, speaker_count)
        similarities = (
            embeddings
            @ average_by_label(inliers, np.ones(len(inliers), np.float32), inlier_labels).T
        )
        labels, confidences = similarities.argmax(axis=1), similarities.max(axis=1) / 2
        labels[is_inlier], confidences[is_inlier] = (
            inlier_labels,
            _compute_confidences(distances, inlier_labels, 1 - similarities[is_inlier]),
        )
        labels[confidences < MIN_CONFIDENCE] = UNIDENTIFIED
        cluster_sizes = np.bincount(labels[labels >= 0], minlength=speaker_count)
        labels[cluster_sizes[labels] < max(2, int(cluster_sizes.sum()) // speaker_count)] = (
            UNIDENTIFIED
        )
    is_labeled = labels >= 0
    labels[is_labeled] = np.unique(labels[is_labeled], return_inverse=True)[1]
    centroids = normalize_embeddings(
        sum_by_label(embeddings, confidences, labels, labels.max() + 1)
    )
    return LocalSpeakers(
        labels,
        confidences * is_labeled,
        centroids,
        np.bincount(labels[is_labeled]).astype(np.float32),
    )


def _compute_confidences(
    distances: Samples, labels: Labels, centroid_distances: Samples
) -> Samples:
    if labels.max() == 0:
        return np.full(len(labels), 0.7, np.float32)
    is_assigned = labels[:, None] == np.arange(labels.max() + 1)
    assigned_distances, nearest_other_distances = (
        centroid_distances[is_assigned],
        np.where(is_assigned, np.inf, centroid_distances).min(axis=1),
    )
    margins = np.where(
        np.bincount(labels)[labels] == 1,
        0.5,
        np.maximum(0, 1 - assigned_distances / np.maximum(nearest_other_distances, 1e-9)),
    )
    silhouettes = silhouette_samples(distances, labels, metric="precomputed")
    return np.asarray(np.clip(0.3 * (silhouettes + 1) + 0.4 * margins, 0, 1), np.float32)


def cluster_with_min_clips(
    speaker_table: SpeakerTable, calibration: Calibration
) -> tuple[Labels, np.ndarray]:
    """Cluster `speaker_table` at the merge threshold of `calibration`.

    As in the paper, a cluster that spans groups is split if it has fewer than
    `MIN_CROSS_GROUP_CLIPS`. Returns the cluster label of each row, and whether each cluster has at
    least two clips.
    """
    cluster_labels = cluster_agglomeratively(
        speaker_table.scale_centroids(calibration), calibration.global_merge_threshold
    )
    for cluster_label in np.unique(cluster_labels):
        member_rows = np.flatnonzero(cluster_labels == cluster_label)
        has_multiple_groups = len(set(speaker_table.books[member_rows])) > 1
        if has_multiple_groups and speaker_table.amounts[member_rows].sum() < MIN_CROSS_GROUP_CLIPS:
            cluster_labels[member_rows[1:]] = (
                cluster_labels.max() + 1 + np.arange(len(member_rows) - 1)
            )
    return cluster_labels, np.bincount(cluster_labels, speaker_table.amounts) >= 2
