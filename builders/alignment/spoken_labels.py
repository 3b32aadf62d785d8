"""Resolves from the audio which label candidates of a transcript are spoken."""

from collections.abc import Sequence
from itertools import groupby

from rapidfuzz.distance import Levenshtein

from builders.alignment.aligner import Aligner, AlignmentEdge, create_aligner
from builders.speech.hypothesis import RecognizedWord
from builders.text.label_resolution import resolve_labels
from builders.text.languages.base import Language
from builders.text.transcript import LabelCandidate, Token, group_into_words

MIN_SPOKEN_SIMILARITY = 0.6  # of the phonetic keys of a candidate and its hypothesis
# A candidate counts as unspoken only if the recording has the sentence that follows it.
CONTEXT_WORDS, MIN_CONTEXT_MATCH_FRACTION = 6, 1 / 3


def _compute_similarity(aligner: Aligner, edge: AlignmentEdge) -> float:
    if edge.is_match:
        return 1.0
    reference_keys, hypothesis_keys = aligner.phonetic_keys
    return Levenshtein.normalized_similarity(
        "".join(reference_keys[index] for index in edge.reference),
        "".join(hypothesis_keys[index] for index in edge.hypothesis),
    )


def _find_spoken_flags(
    tokens: Sequence[Token], hypothesis_words: Sequence[RecognizedWord], language: Language
) -> dict[LabelCandidate, bool]:
    """Return whether each candidate of `tokens` is spoken, omitting those that are unclear."""
    reference_words = group_into_words(tokens, language)
    aligner = create_aligner(reference_words, hypothesis_words, language)
    edges_by_word = {index: edge for edge in aligner.compute_edges() for index in edge.reference}
    spoken_flags: dict[LabelCandidate, bool] = {}
    word_indices = range(len(reference_words))
    for label, group in groupby(word_indices, lambda index: reference_words[index][0].label):
        if not label:
            continue
        indices = list(group)
        weights = [max(1, len(aligner.reference[index].phonetic_key)) for index in indices]
        similarity = sum(
            weight * _compute_similarity(aligner, edges_by_word[index])
            for index, weight in zip(indices, weights, strict=True)
        ) / sum(weights)
        if similarity >= MIN_SPOKEN_SIMILARITY:
            # A name that is written twice, as in "Frank? Frank: Yes", was spoken only once.
            neighbor_indices = word_indices[
                max(0, indices[0] - len(indices)) : indices[-1] + 1 + len(indices)
            ]
            deleted_keys = {
                aligner.reference[index].phonetic_key
                for index in neighbor_indices
                if not edges_by_word[index].hypothesis and not reference_words[index][0].label
            }
            spoken_flags[label] = not deleted_keys.issuperset(
                aligner.reference[index].phonetic_key for index in indices
            )
            continue
        sentence_ids = {
            index: token.sentence_id
            for index in word_indices[indices[-1] + 1 : indices[-1] + 1 + CONTEXT_WORDS]
            if not (token := reference_words[index][0]).label and not token.aside_id
        }
        context_edges = [
            edges_by_word[index]
            for index, sentence_id in sentence_ids.items()
            if sentence_id == sentence_ids[min(sentence_ids)]
        ]
        match_count = sum(edge.is_match for edge in context_edges)
        if not match_count or match_count < MIN_CONTEXT_MATCH_FRACTION * len(context_edges):
            continue
        # Unaligned speech at the candidate's position may be the misrecognised candidate.
        previous_edge = next(
            (
                edges_by_word[index]
                for index in reversed(word_indices[: indices[0]][-CONTEXT_WORDS:])
                if edges_by_word[index].hypothesis
            ),
            None,
        )
        next_index = next(edge for edge in context_edges if edge.hypothesis).hypothesis.start
        previous_stop = previous_edge.hypothesis.stop if previous_edge else 0
        is_after_pause = aligner.hypothesis[next_index].is_sentence_start
        if next_index == previous_stop or (
            is_after_pause and next_index - previous_stop > 2 * len(indices)
        ):
            spoken_flags[label] = False
    return spoken_flags


def remove_unspoken_labels(
    tokens: Sequence[Token], hypothesis_words: Sequence[RecognizedWord], language: Language
) -> Sequence[Token]:
    """Return `tokens` with their label candidates resolved against `hypothesis_words`."""
    if not any(token.label for token in tokens):
        return tokens
    return resolve_labels(tokens, _find_spoken_flags(tokens, hypothesis_words, language))
