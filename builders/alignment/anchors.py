"""Finds anchors, the n-grams that a reference and its hypothesis share, in near-linear time."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence

NGRAM_WORDS = 3
MAX_CLUSTER_DRIFT_WORDS = 40  # change in the index offset between adjacent anchors
MIN_CLUSTER_ANCHORS = 8

Anchor = tuple[int, int]  # the reference index and hypothesis index of a matching word


def index_ngrams(
    keys: Sequence[str], word_range: range, ngram_length: int
) -> dict[tuple[str, ...], list[int]]:
    """Map each n-gram of `ngram_length` `keys` in `word_range` to its middle word's indices."""
    indices = defaultdict(list)
    for start in range(word_range.start, word_range.stop - ngram_length + 1):
        indices[tuple(keys[start : start + ngram_length])].append(start + (ngram_length - 1) // 2)
    return indices


def find_unique_matches(reference: Sequence[str], hypothesis: Sequence[str]) -> list[Anchor]:
    """Return the sorted anchors of the n-grams that occur once in each of the two key sequences."""
    reference_ngrams, hypothesis_ngrams = (
        index_ngrams(keys, range(len(keys)), NGRAM_WORDS) for keys in (reference, hypothesis)
    )
    return sorted(
        (indices[0], hypothesis_ngrams[ngram][0])
        for ngram, indices in reference_ngrams.items()
        if len(indices) == len(hypothesis_ngrams.get(ngram, ())) == 1
    )


def find_longest_chain(pairs: list[Anchor]) -> list[Anchor]:
    """Return the longest subsequence of the sorted `pairs` whose hypothesis indices increase."""
    tail_values: list[int] = []
    tail_indices: list[int] = []
    predecessor_indices: list[int] = []
    for index, (_, hypothesis_index) in enumerate(pairs):
        chain_length = bisect_left(tail_values, hypothesis_index)
        predecessor_indices.append(tail_indices[chain_length - 1] if chain_length else -1)
        (
            tail_values[chain_length : chain_length + 1],
            tail_indices[chain_length : chain_length + 1],
        ) = (
            [hypothesis_index],
            [index],
        )
    chain, index = [], tail_indices[-1] if tail_indices else -1
    while index >= 0:
        chain.append(pairs[index])
        index = predecessor_indices[index]
    return chain[::-1]


def cluster_anchors(
    chain: list[Anchor], max_drift: int, max_gap: float = math.inf
) -> list[list[Anchor]]:
    """Split `chain` into clusters of consecutive anchors.

    A cluster ends where the offset between the reference and hypothesis indices changes by more
    than `max_drift` words, or the hypothesis index advances by more than `max_gap` words.
    """
    clusters: list[list[Anchor]] = []
    for reference_index, hypothesis_index in chain:
        previous_anchor = clusters[-1][-1] if clusters else None
        if (
            not previous_anchor
            or abs((reference_index - previous_anchor[0]) - (hypothesis_index - previous_anchor[1]))
            > max_drift
            or hypothesis_index - previous_anchor[1] > max_gap
        ):
            clusters.append([])
        clusters[-1].append((reference_index, hypothesis_index))
    return clusters


def _remove_outliers(chain: list[Anchor]) -> list[Anchor]:
    """Remove small isolated clusters from `chain`.

    Formulaic phrases of the transcript recur in the speech before and after it.
    """
    clusters = cluster_anchors(chain, MAX_CLUSTER_DRIFT_WORDS)
    min_anchor_count = min(MIN_CLUSTER_ANCHORS, max(map(len, clusters), default=0))
    return [
        anchor for cluster in clusters if len(cluster) >= min_anchor_count for anchor in cluster
    ]


def find_anchors(
    reference: Sequence[str],
    hypothesis: Sequence[str],
    reference_range: range,
    hypothesis_range: range,
) -> list[Anchor]:
    """Return the middle words of shared n-grams, in increasing order on both sides.

    `reference` and `hypothesis` are phonetic keys. Only `reference_range` and `hypothesis_range`
    are searched.
    """
    reference_ngrams, hypothesis_ngrams = (
        index_ngrams(reference, reference_range, NGRAM_WORDS),
        index_ngrams(hypothesis, hypothesis_range, NGRAM_WORDS),
    )
    shared_ngrams = [
        (indices, hypothesis_ngrams[ngram])
        for ngram, indices in reference_ngrams.items()
        if ngram in hypothesis_ngrams
    ]
    # An n-gram with unequal counts on the two sides is used only if none has equal counts.
    equal_count_ngrams = [
        (reference_indices, hypothesis_indices)
        for reference_indices, hypothesis_indices in shared_ngrams
        if len(reference_indices) == len(hypothesis_indices)
    ]
    pairs = sorted(
        pair
        for reference_indices, hypothesis_indices in equal_count_ngrams or shared_ngrams
        for pair in zip(reference_indices, hypothesis_indices, strict=False)
    )
    return _remove_outliers(find_longest_chain(pairs))
