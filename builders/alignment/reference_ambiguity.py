"""Resolves from the audio which asides of a transcript are spoken, and where its sentences end."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from builders.alignment.aligner import AlignmentEdge, create_aligner
from builders.audio.loudness import Loudness
from builders.audio.span import Span, to_samples
from builders.speech.hypothesis import RecognizedWord
from builders.text.languages.base import Language
from builders.text.sentences import has_sentence_terminator
from builders.text.transcript import ReferenceWord, Token, group_into_words

MIN_PUNCTUATED_PAUSE_SAMPLES, MIN_UNPUNCTUATED_PAUSE_SAMPLES = to_samples(0.15), to_samples(0.5)


def _remove_asides(tokens: Sequence[Token], aside_ids: set[int]) -> list[Token]:
    kept_tokens: list[Token] = []
    for token in tokens:
        if token.aside_id not in aside_ids:
            kept_tokens.append(token)
        elif kept_tokens and kept_tokens[-1].sentence_id == token.sentence_id:
            # The previous token inherits the spacing of the removed one, as before a period.
            kept_tokens[-1] = replace(kept_tokens[-1], no_space_after=token.no_space_after)
    return kept_tokens


def remove_unspoken_asides(
    tokens: Sequence[Token], hypothesis_words: Sequence[RecognizedWord], language: Language
) -> Sequence[Token]:
    """Return `tokens` without the asides that are not spoken in `hypothesis_words`.

    An aside is removed if fewer than half of its words are aligned. The other asides are verified
    like the rest of the reference.
    """
    if not any(token.aside_id for token in tokens):
        return tokens
    # Insert spaces, so that a footnote number is aligned separately from the word that it is
    # attached to.
    spaced_tokens = [
        replace(token, no_space_after=False)
        if next_token and token.aside_id != next_token.aside_id and next_token.is_word
        else token
        for token, next_token in zip(tokens, [*tokens[1:], None], strict=True)
    ]
    reference_words, aside_votes = group_into_words(spaced_tokens, language), Counter[int]()
    for edge in create_aligner(reference_words, hypothesis_words, language).compute_edges():
        for token in (
            token
            for reference_index in edge.reference
            for token in reference_words[reference_index]
            if token.is_word
        ):
            is_aligned = edge.is_match or len(edge.hypothesis) >= len(edge.reference)
            aside_votes[token.aside_id] += 1 if is_aligned else -1
    unspoken_ids = {
        token.aside_id for token in tokens if token.aside_id and aside_votes[token.aside_id] < 0
    }
    return _remove_asides(tokens, unspoken_ids)


def _is_sentence_break(word: RecognizedWord, next_word: RecognizedWord, loudness: Loudness) -> bool:
    pauses = loudness.find_pauses(Span(word.span.middle, next_word.span.middle))
    max_pause_samples = max((pause.length for pause in pauses), default=0)
    return max_pause_samples >= (
        MIN_PUNCTUATED_PAUSE_SAMPLES
        if has_sentence_terminator(word.text)
        else MIN_UNPUNCTUATED_PAUSE_SAMPLES
    )


def split_sentences_at_pauses(
    reference_words: Sequence[ReferenceWord],
    hypothesis_words: Sequence[RecognizedWord],
    loudness: Loudness,
    language: Language,
) -> Sequence[ReferenceWord]:
    """Return unpunctuated `reference_words` with sentences split at pauses and speaker changes.

    The pauses are those between `hypothesis_words`. A punctuated reference is returned unchanged.
    """
    if not any(word[0].is_unpunctuated for word in reference_words):
        return reference_words
    edges: list[AlignmentEdge] = [
        edge
        for edge in create_aligner(reference_words, hypothesis_words, language).compute_edges()
        if edge.reference and edge.hypothesis
    ]
    sentence_start_indices = {
        right_edge.reference.start
        for left_edge, right_edge in pairwise(edges)
        if any(
            _is_sentence_break(hypothesis_words[index], hypothesis_words[index + 1], loudness)
            for index in range(left_edge.hypothesis[-1], right_edge.hypothesis.start)
        )
    }
    # Text before and after the aligned speech forms separate sentences.
    sentence_start_indices |= (
        {edges[0].reference.start, edges[-1].reference.stop} if edges else set()
    )
    segmented_words: list[ReferenceWord] = []
    for index, word in enumerate(reference_words):
        is_sentence_start = (
            not index
            or index in sentence_start_indices
            or word[0].turn != reference_words[index - 1][0].turn
        )
        sentence_id = word[0].id if is_sentence_start else segmented_words[-1][0].sentence_id
        segmented_words.append(tuple(replace(token, sentence_id=sentence_id) for token in word))
    return segmented_words
