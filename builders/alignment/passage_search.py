"""Finds the passages of a long reference that a recording covers, in any order, in linear time."""

from collections.abc import Iterator, Sequence

from builders.alignment.anchors import Anchor, cluster_anchors, find_longest_chain, index_ngrams

NGRAM_WORDS = 2  # shorter than the aligner's, to match short or misrecognised passages
MAX_NGRAM_OCCURRENCES = 4  # a more frequent reference n-gram does not identify a passage
MAX_DRIFT_WORDS, MAX_GAP_WORDS = 20, 60  # between two anchors of one passage
MIN_ANCHORS = 4
MIN_ANCHORS_PER_WORD = 0.12  # per hypothesis word; random matches are sparser
MARGIN_WORDS = 12
BLOCK_WORDS = 500  # hypothesis words per block, which bounds the cost of repeated chaining


class NgramIndex:
    """An n-gram index of a long reference."""

    def __init__(self, keys: Sequence[str]) -> None:
        """Index `keys`, the phonetic keys of the reference words."""
        self.word_count = len(keys)
        self.reference_indices_by_ngram = index_ngrams(keys, range(len(keys)), NGRAM_WORDS)

    def _find_clusters(self, hypothesis: Sequence[str], block: range) -> Iterator[list[Anchor]]:
        """Yield dense anchor clusters in `block`. Each iteration chains the unused matches."""
        matches = sorted(
            (
                (reference_index, hypothesis_index)
                for ngram, hypothesis_indices in index_ngrams(
                    hypothesis, block, NGRAM_WORDS
                ).items()
                if len(reference_indices := self.reference_indices_by_ngram.get(ngram, ()))
                <= MAX_NGRAM_OCCURRENCES
                for reference_index in reference_indices
                for hypothesis_index in hypothesis_indices
            ),
            # Descending hypothesis order makes a chain use each reference index at most once.
            key=lambda match: (match[0], -match[1]),
        )
        while len(chain := find_longest_chain(matches)) >= MIN_ANCHORS:
            for cluster in cluster_anchors(chain, MAX_DRIFT_WORDS, MAX_GAP_WORDS):
                hypothesis_word_count = cluster[-1][1] - cluster[0][1]
                if len(cluster) >= max(MIN_ANCHORS, MIN_ANCHORS_PER_WORD * hypothesis_word_count):
                    yield cluster
            used_matches = set(chain)
            matches = [match for match in matches if match not in used_matches]

    def find_passages(self, hypothesis: Sequence[str]) -> list[range]:
        """Return the reference word ranges that the `hypothesis` keys match, in hypothesis order.

        Each range is extended at both ends by the number of adjacent hypothesis words without
        anchors, plus `MARGIN_WORDS`.
        """
        clusters = [
            cluster
            for start in range(0, len(hypothesis), BLOCK_WORDS)
            for cluster in self._find_clusters(
                hypothesis, range(len(hypothesis))[start : start + BLOCK_WORDS + MARGIN_WORDS]
            )
        ]
        coverage_mask, passage_endpoints = bytearray(len(hypothesis)), []
        for cluster in sorted(clusters, key=len, reverse=True):
            uncovered_anchors = [anchor for anchor in cluster if not coverage_mask[anchor[1]]]
            if len(uncovered_anchors) >= MIN_ANCHORS:
                passage_endpoints.append((uncovered_anchors[0], uncovered_anchors[-1]))
                first_hypothesis_index, stop = uncovered_anchors[0][1], uncovered_anchors[-1][1] + 1
                coverage_mask[first_hypothesis_index:stop] = b"\1" * (stop - first_hypothesis_index)
        passage_endpoints.sort(key=lambda endpoints: endpoints[0][1])
        passages: list[range] = []
        for index, ((start, first_hypothesis_index), (stop, last_hypothesis_index)) in enumerate(
            passage_endpoints
        ):
            # Hypothesis words without anchors may continue the same passage.
            preceding_word_count = first_hypothesis_index - (
                passage_endpoints[index - 1][1][1] if index else 0
            )
            following_word_count = (
                passage_endpoints[index + 1][0][1]
                if index + 1 < len(passage_endpoints)
                else len(hypothesis)
            ) - last_hypothesis_index
            is_continuation = (
                index and start >= passage_endpoints[index - 1][1][0] - MAX_DRIFT_WORDS
            )
            start = max(0, start - preceding_word_count - MARGIN_WORDS)
            stop = min(self.word_count, stop + following_word_count + MARGIN_WORDS)
            if is_continuation and start <= passages[-1].stop:
                start = passages.pop().start
            passages.append(range(start, stop))
        return passages
