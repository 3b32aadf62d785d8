"""Estimates the similarity thresholds of any speaker embedding model from the corpus."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from builders.audio.span import Samples
from builders.speech.embedders import Calibration

MIN_CLIP_SECONDS = 1.0  # shorter clips are excluded from the statistics
# The search range around the initial merge threshold, as multiples of the calibration's margin.
LOWER_BOUND_MARGIN_FACTOR, UPPER_BOUND_MARGIN_FACTOR = 1.0, 0.7
MIN_RECORDING_PAIRS, RECORDING_PAIR_QUANTILE = 3, 0.1


@dataclass(frozen=True)
class SimilarityStatistics:
    """Embedding similarities of consecutive speech in a group, which is mostly from one speaker."""

    # Per recording: the speech seconds at which an embedding's signal and noise have equal power.
    noise_estimates: list[float]
    # Per pair of consecutive recordings: cosine similarity, and speech seconds of each.
    recording_pairs: list[tuple[float, float, float]]

    @classmethod
    def from_recordings(cls, recordings: Sequence[tuple[Samples, Samples]]) -> SimilarityStatistics:
        """Compute the statistics from the clip embeddings and clip seconds of `recordings`."""
        noise_estimates, centroids = [], []
        for embeddings, seconds in recordings:
            embeddings, seconds = (
                embeddings[seconds >= MIN_CLIP_SECONDS],
                seconds[seconds >= MIN_CLIP_SECONDS],
            )
            if len(seconds) > 1:
                cosines = np.clip((embeddings[1:] * embeddings[:-1]).sum(1), 0.05, 1)
                harmonic_mean_seconds = 2 / (1 / seconds[1:] + 1 / seconds[:-1])
                noise_estimates.append(float(np.median(harmonic_mean_seconds * (1 / cosines - 1))))
                weighted_sum = seconds @ embeddings
                centroids.append(
                    (weighted_sum / np.linalg.norm(weighted_sum), float(seconds.sum()))
                )
        return cls(
            noise_estimates,
            [
                (float(first_centroid @ second_centroid), first_seconds, second_seconds)
                for (first_centroid, first_seconds), (second_centroid, second_seconds) in pairwise(
                    centroids
                )
            ],
        )


def estimate_calibration(similarity_statistics: Sequence[SimilarityStatistics]) -> Calibration:
    """Return a calibration from `similarity_statistics`, for a model that provides none."""
    noise_estimates = [
        noise_seconds
        for group_statistics in similarity_statistics
        for noise_seconds in group_statistics.noise_estimates
    ]
    return Calibration.from_noise(float(np.median(noise_estimates)) if noise_estimates else 1.0)


def calibrate_merge_threshold(
    calibration: Calibration,
    similarity_statistics: Sequence[SimilarityStatistics],
    linkage_similarities: Samples,
) -> Calibration:
    """Return `calibration` with its merge threshold in the widest gap of `linkage_similarities`.

    The threshold is the midpoint of the gap. Given `MIN_RECORDING_PAIRS`, it is low enough to merge
    90% of the same-speaker pairs of consecutive recordings in `similarity_statistics`.
    """
    lower_bound = (
        calibration.global_merge_threshold
        - LOWER_BOUND_MARGIN_FACTOR * calibration.similarity_margin
    )
    upper_bound = (
        calibration.global_merge_threshold
        + UPPER_BOUND_MARGIN_FACTOR * calibration.similarity_margin
    )
    noise_seconds = calibration.noise_equivalent_seconds
    pair_similarities = [
        cosine * np.sqrt((1 + noise_seconds / first_seconds) * (1 + noise_seconds / second_seconds))
        for group_statistics in similarity_statistics
        for cosine, first_seconds, second_seconds in group_statistics.recording_pairs
    ]
    # Recordings with a much lower similarity have different speakers.
    pair_similarities = [
        similarity
        for similarity in pair_similarities
        if similarity > lower_bound - 2 * calibration.similarity_margin
    ]
    if (
        len(pair_similarities) >= MIN_RECORDING_PAIRS
        and (max_threshold := float(np.quantile(pair_similarities, RECORDING_PAIR_QUANTILE)))
        < upper_bound
    ):
        lower_bound, upper_bound = (
            min(lower_bound, max_threshold - calibration.similarity_margin),
            max_threshold,
        )
    gap_bounds = np.sort(
        [
            lower_bound,
            upper_bound,
            *linkage_similarities[
                (linkage_similarities > lower_bound) & (linkage_similarities < upper_bound)
            ],
        ]
    )
    widest_gap_index = int(np.diff(gap_bounds).argmax())
    return replace(
        calibration,
        global_merge_threshold=round(
            float(gap_bounds[widest_gap_index : widest_gap_index + 2].mean()), 3
        ),
    )
