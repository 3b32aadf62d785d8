"""Aligns reference to hypothesis words: anchors first, then dynamic programming between them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from rapidfuzz.distance import Levenshtein

from builders.alignment.anchors import find_anchors
from builders.audio.span import to_samples
from builders.speech.hypothesis import RecognizedWord
from builders.text.languages.base import Language
from builders.text.sentences import SENTENCE_TERMINATORS
from builders.text.transcript import ReferenceWord, join_tokens
from builders.text.words import Alternatives, Verbalization, find_matching_forms, strip_punctuation

# Size limit of one dynamic programming table. A larger range without anchors is searched only at
# the ends that are adjacent to an anchor.
MAX_SEARCH_CELLS = 10_000
# A longer pause between hypothesis words is a sentence break.
MIN_SENTENCE_BREAK_SAMPLES = to_samples(0.3)
MAX_ANCHOR_DEPTH = 6  # recursion limit of the anchor search
MAX_VERBALIZATION_WORDS = 12  # for one written number
GAP_OPEN_PENALTY, GAP_EXTEND_PENALTY = 0.6, 0.02
SENTENCE_GAP_OPEN_PENALTY = 0.3


@dataclass(frozen=True, slots=True)
class AlignmentToken:
    """A reference or hypothesis word with its verbalization and phonetic key."""

    text: str
    verbalization: Verbalization
    phonetic_key: str
    # True for a reference word that starts a sentence, and for a hypothesis word that follows a
    # pause or sentence-final punctuation.
    is_sentence_start: bool

    @property
    def has_only_literal_form(self) -> bool:
        """Whether the written form is the token's only spoken form."""
        return self.verbalization.is_literal and all(
            len(alternatives) == 1 for alternatives in self.verbalization.parts
        )


@dataclass(frozen=True, slots=True)
class AlignmentEdge:
    """A range of reference words and the hypothesis range aligned to it. Either may be empty."""

    reference: range
    hypothesis: range
    is_match: bool = False


def create_alignment_tokens(
    texts: Sequence[str], sentence_start_flags: Sequence[bool], language: Language
) -> list[AlignmentToken]:
    """Return an `AlignmentToken` for each of `texts`, with its flag in `sentence_start_flags`."""
    return [
        AlignmentToken(
            text,
            verbalization,
            language.compute_phonetic_key(strip_punctuation(text)),
            is_sentence_start,
        )
        for text, verbalization, is_sentence_start in zip(
            texts, language.verbalize_words(texts), sentence_start_flags, strict=False
        )
    ]


def get_alternatives(tokens: Sequence[AlignmentToken]) -> list[Alternatives]:
    """Return the sets of spoken alternatives of all `tokens`, in order."""
    return [alternatives for token in tokens for alternatives in token.verbalization.parts]


class Aligner:
    """Aligns `reference` tokens to `hypothesis` tokens by phonetic similarity in `language`."""

    def __init__(
        self,
        reference: Sequence[AlignmentToken],
        hypothesis: Sequence[AlignmentToken],
        language: Language,
    ) -> None:
        self.reference, self.hypothesis, self.language = reference, hypothesis, language
        self.phonetic_keys = (
            [token.phonetic_key for token in reference],
            [token.phonetic_key for token in hypothesis],
        )

    def compute_edges(self) -> list[AlignmentEdge]:
        """Return edges that cover every reference and hypothesis token once, in order."""
        return list(
            self._align_with_anchors(
                range(len(self.reference)), range(len(self.hypothesis)), MAX_ANCHOR_DEPTH
            )
        )

    def _align_with_anchors(
        self, reference_range: range, hypothesis_range: range, remaining_depth: int
    ) -> Iterator[AlignmentEdge]:
        is_small_table = len(reference_range) * len(hypothesis_range) <= MAX_SEARCH_CELLS // 10
        anchors = (
            []
            if is_small_table or not remaining_depth
            else find_anchors(*self.phonetic_keys, reference_range, hypothesis_range)
        )
        if not anchors:
            yield from self._align_without_anchors(reference_range, hypothesis_range)
            return
        reference_index, hypothesis_index = reference_range.start, hypothesis_range.start
        for reference_anchor, hypothesis_anchor in anchors:
            yield from self._align_with_anchors(
                range(reference_index, reference_anchor),
                range(hypothesis_index, hypothesis_anchor),
                remaining_depth - 1,
            )
            yield AlignmentEdge(
                range(reference_anchor, reference_anchor + 1),
                range(hypothesis_anchor, hypothesis_anchor + 1),
                is_match=True,
            )
            reference_index, hypothesis_index = reference_anchor + 1, hypothesis_anchor + 1
        yield from self._align_with_anchors(
            range(reference_index, reference_range.stop),
            range(hypothesis_index, hypothesis_range.stop),
            remaining_depth - 1,
        )

    def _align_without_anchors(
        self, reference_range: range, hypothesis_range: range
    ) -> Iterator[AlignmentEdge]:
        if len(reference_range) * len(hypothesis_range) <= MAX_SEARCH_CELLS:
            yield from self._search_best_path(reference_range, hypothesis_range)
            return
        max_side_length = math.isqrt(MAX_SEARCH_CELLS)
        reference_length, hypothesis_length = (
            min(max_side_length, len(reference_range)),
            min(max_side_length, len(hypothesis_range)),
        )
        has_left_anchor, has_right_anchor = (
            reference_range.start > 0,
            reference_range.stop < len(self.reference),
        )
        leading_edges = (
            list(
                self._search_best_path(
                    reference_range[:reference_length], hypothesis_range[:hypothesis_length]
                )
            )
            if has_left_anchor
            else []
        )
        while leading_edges and not leading_edges[-1].is_match:
            leading_edges.pop()
        yield from leading_edges
        if leading_edges:
            reference_range, hypothesis_range = (
                range(leading_edges[-1].reference.stop, reference_range.stop),
                range(leading_edges[-1].hypothesis.stop, hypothesis_range.stop),
            )
        reference_index, hypothesis_index = (
            (
                max(reference_range.start, reference_range.stop - reference_length),
                max(hypothesis_range.start, hypothesis_range.stop - hypothesis_length),
            )
            if has_right_anchor
            else (reference_range.stop, hypothesis_range.stop)
        )
        yield from _generate_gap_edges(
            range(reference_range.start, reference_index),
            range(hypothesis_range.start, hypothesis_index),
        )
        yield from self._search_best_path(
            range(reference_index, reference_range.stop),
            range(hypothesis_index, hypothesis_range.stop),
        )

    def _search_best_path(
        self, reference_range: range, hypothesis_range: range
    ) -> Iterator[AlignmentEdge]:
        """Yield the edges of the best path under an affine gap penalty.

        Each further insertion or deletion in a gap costs only `GAP_EXTEND_PENALTY`.
        """
        if not reference_range or not hypothesis_range:
            yield from _generate_gap_edges(reference_range, hypothesis_range)
            return
        # A state is (reference index, hypothesis index, whether the last transition was a gap).
        start_state = (
            reference_range.start,
            hypothesis_range.start,
            reference_range.start == hypothesis_range.start == 0,
        )
        best_scores, backpointers = {start_state: 0.0}, {}
        for reference_index in range(reference_range.start, reference_range.stop + 1):
            for hypothesis_index in range(hypothesis_range.start, hypothesis_range.stop + 1):
                current_states = [
                    candidate_state
                    for candidate_state in (
                        (reference_index, hypothesis_index, False),
                        (reference_index, hypothesis_index, True),
                    )
                    if candidate_state in best_scores
                ]
                transitions = list(
                    self._generate_pairings(
                        reference_index, hypothesis_index, reference_range, hypothesis_range
                    )
                )
                if reference_index < reference_range.stop:
                    transitions.append((1, 0, 0.0, False))
                if hypothesis_index < hypothesis_range.stop:
                    transitions.append((0, 1, 0.0, False))
                gap_penalty = self._compute_gap_penalty(reference_index, hypothesis_index)
                for state in current_states:
                    for reference_step, hypothesis_step, gain, is_match in transitions:
                        is_gap = not (reference_step and hypothesis_step)
                        # Half of the gap-open penalty applies at each end of a gap.
                        score = (
                            best_scores[state]
                            + gain
                            - GAP_EXTEND_PENALTY * is_gap
                            - gap_penalty * (is_gap != state[2])
                        )
                        next_state = (
                            reference_index + reference_step,
                            hypothesis_index + hypothesis_step,
                            is_gap,
                        )
                        if score > best_scores.get(next_state, -math.inf):
                            best_scores[next_state], backpointers[next_state] = (
                                score,
                                (state, is_match),
                            )
        final_gap_penalty = self._compute_gap_penalty(reference_range.stop, hypothesis_range.stop)
        end_states = [
            (reference_range.stop, hypothesis_range.stop, is_gap) for is_gap in (False, True)
        ]
        state = max(
            end_states,
            key=lambda end_state: (
                best_scores.get(end_state, -math.inf) - final_gap_penalty * end_state[2]
            ),
        )
        edges = []
        while state != start_state:
            previous_state, is_match = backpointers[state]
            edges.append(
                AlignmentEdge(
                    range(previous_state[0], state[0]), range(previous_state[1], state[1]), is_match
                )
            )
            state = previous_state
        yield from reversed(edges)

    def _compute_gap_penalty(self, reference_index: int, hypothesis_index: int) -> float:
        """Return the penalty for starting or ending a gap at these indices.

        The penalty is lower between sentences, where speech and transcript diverge most often.
        """
        is_sentence_boundary = (
            reference_index == len(self.reference)
            or self.reference[reference_index].is_sentence_start
        )
        is_pause = (
            hypothesis_index == len(self.hypothesis)
            or self.hypothesis[hypothesis_index].is_sentence_start
        )
        return (
            SENTENCE_GAP_OPEN_PENALTY if is_sentence_boundary and is_pause else GAP_OPEN_PENALTY
        ) / 2

    def _generate_pairings(
        self,
        reference_index: int,
        hypothesis_index: int,
        reference_range: range,
        hypothesis_range: range,
    ) -> Iterator[tuple[int, int, float, bool]]:
        """Yield (reference count, hypothesis count, gain, is_match) for each possible pairing."""
        reference = self.reference[
            reference_index : min(reference_range.stop, reference_index + MAX_VERBALIZATION_WORDS)
        ]
        hypothesis = self.hypothesis[
            hypothesis_index : min(
                hypothesis_range.stop, hypothesis_index + MAX_VERBALIZATION_WORDS
            )
        ]
        if not reference or not hypothesis or not reference[0].phonetic_key:
            return
        for reference_count, hypothesis_count in self._list_pairing_sizes(reference, hypothesis):
            if any(token.is_sentence_start for token in reference[1:reference_count]):
                continue
            reference_tokens, hypothesis_tokens = (
                reference[:reference_count],
                hypothesis[:hypothesis_count],
            )
            if all(
                token.has_only_literal_form for token in (*reference_tokens, *hypothesis_tokens)
            ):
                similarity = Levenshtein.normalized_similarity(
                    self._compute_written_key(reference_tokens),
                    self._compute_written_key(hypothesis_tokens),
                )
            elif self._compute_written_key(reference_tokens) == self._compute_written_key(
                hypothesis_tokens
            ) or (
                find_matching_forms(
                    get_alternatives(reference_tokens),
                    get_alternatives(hypothesis_tokens),
                    self.language.compute_phonetic_key,
                )
                is not None
            ):
                similarity = 1.0
            elif reference_count + hypothesis_count <= 3:
                similarity = min(
                    0.9,
                    max(
                        Levenshtein.normalized_similarity(
                            self._compute_written_key(reference_tokens),
                            self._compute_written_key(hypothesis_tokens),
                        ),
                        Levenshtein.normalized_similarity(
                            self._compute_spoken_key(reference_tokens),
                            self._compute_spoken_key(hypothesis_tokens),
                        ),
                    ),
                )
            else:
                continue
            # If two of the three words already match, the third is an insertion or deletion, even
            # if the joined phonetic keys are equal, as in "a ale".
            equal_pairs = [
                (reference_token, hypothesis_token)
                for reference_token in reference_tokens
                for hypothesis_token in hypothesis_tokens
                if reference_token.phonetic_key == hypothesis_token.phonetic_key
            ]
            if reference_count + hypothesis_count == 3 and any(
                similarity < 1
                or (
                    reference_token.has_only_literal_form and hypothesis_token.has_only_literal_form
                )
                for reference_token, hypothesis_token in equal_pairs
            ):
                continue
            if similarity == 1:
                yield (
                    reference_count,
                    hypothesis_count,
                    (reference_count + hypothesis_count) / 2,
                    True,
                )
            elif reference_count + hypothesis_count == 2 or (
                reference_count + hypothesis_count == 3 and similarity >= 0.6
            ):
                crosses_sentence_break = any(
                    token.is_sentence_start for token in hypothesis_tokens[1:]
                )
                yield (
                    reference_count,
                    hypothesis_count,
                    1.2 * similarity - 0.4 - 0.5 * crosses_sentence_break,
                    False,
                )

    def _list_pairing_sizes(
        self, reference: Sequence[AlignmentToken], hypothesis: Sequence[AlignmentToken]
    ) -> list[tuple[int, int]]:
        max_reference_count = 3 if hypothesis[0].has_only_literal_form else MAX_VERBALIZATION_WORDS
        max_hypothesis_count = 3 if reference[0].has_only_literal_form else MAX_VERBALIZATION_WORDS
        sizes = [
            (reference_count, 1)
            for reference_count in range(1, min(max_reference_count, len(reference)) + 1)
        ]
        sizes += [
            (1, hypothesis_count)
            for hypothesis_count in range(2, min(max_hypothesis_count, len(hypothesis)) + 1)
        ]
        if (
            min(len(reference), len(hypothesis)) > 1
            and reference[0].phonetic_key != hypothesis[0].phonetic_key
        ):
            sizes.append((2, 2))  # the same phonemes with a different word boundary
        return sizes

    def _compute_written_key(self, tokens: Sequence[AlignmentToken]) -> str:
        if len(tokens) == 1:
            return tokens[0].phonetic_key
        return self.language.compute_phonetic_key(
            "".join(strip_punctuation(token.text) for token in tokens)
        )

    def _compute_spoken_key(self, tokens: Sequence[AlignmentToken]) -> str:
        return self.language.compute_phonetic_key(
            " ".join(token.verbalization.default_form for token in tokens)
        )


def create_aligner(
    reference_words: Sequence[ReferenceWord],
    hypothesis_words: Sequence[RecognizedWord],
    language: Language,
) -> Aligner:
    """Return an `Aligner` for `reference_words` and `hypothesis_words`."""
    reference_start_flags = [
        True,
        *(
            previous_word[0].sentence_id != word[0].sentence_id
            for previous_word, word in pairwise(reference_words)
        ),
    ]
    hypothesis_start_flags = [
        True,
        *(
            previous_word.text[-1] in SENTENCE_TERMINATORS
            or word.span.start - previous_word.span.end > MIN_SENTENCE_BREAK_SAMPLES
            for previous_word, word in pairwise(hypothesis_words)
        ),
    ]
    reference = create_alignment_tokens(
        [join_tokens(word) for word in reference_words], reference_start_flags, language
    )
    return Aligner(
        reference,
        create_alignment_tokens(
            [word.text for word in hypothesis_words], hypothesis_start_flags, language
        ),
        language,
    )


def _generate_gap_edges(reference_range: range, hypothesis_range: range) -> Iterator[AlignmentEdge]:
    yield from (
        AlignmentEdge(range(reference_index, reference_index + 1), hypothesis_range[:0])
        for reference_index in reference_range
    )
    yield from (
        AlignmentEdge(range(reference_range.stop, reference_range.stop), range(index, index + 1))
        for index in hypothesis_range
    )
