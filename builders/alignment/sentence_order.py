"""Moves sentences to where they are spoken, such as endnotes that a narrator reads at their marks.

The aligner is monotonic, so it would leave such sentences unaligned.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby, pairwise

from rapidfuzz import fuzz

from builders.alignment.anchors import (
    Anchor,
    cluster_anchors,
    find_anchors,
    find_longest_chain,
    find_unique_matches,
)
from builders.speech.hypothesis import RecognizedWord
from builders.text.languages.base import Language
from builders.text.transcript import ReferenceWord, Token, group_into_words, join_tokens

MIN_ANCHORS, MIN_ANCHORS_PER_WORD = 2, 0.3  # of a moved sentence
MAX_DRIFT_WORDS = 10  # between two anchors of one sentence
MIN_SIMILARITY_PERCENT = 75  # of a sentence without anchors to the speech before a moved one


@dataclass(slots=True)
class _Sentence:
    words: Sequence[ReferenceWord]
    word_range: range  # in the reference
    anchors: Sequence[Anchor] = ()

    @property
    def speaker(self) -> str:
        return self.words[0][0].speaker

    @property
    def position(self) -> int:
        return self.anchors[len(self.anchors) // 2][1]


def _slice_anchors(anchors: list[Anchor], word_range: range) -> list[Anchor]:
    start, stop = (
        bisect_left(anchors, (index, 0)) for index in (word_range.start, word_range.stop)
    )
    return anchors[start:stop]


def _locate_sentences(
    sentences: Sequence[_Sentence], reference: Sequence[str], hypothesis: Sequence[str]
) -> None:
    """Set the anchors of `sentences`: those in order, or else those in otherwise unmatched speech.

    A sentence is moved only between speech of its own speaker, because another speaker may have
    said the same words.
    """
    chain = find_anchors(reference, hypothesis, range(len(reference)), range(len(hypothesis)))
    matches, positions = find_unique_matches(reference, hypothesis), [index for _, index in chain]
    speakers = [sentence.speaker for sentence in sentences for _ in sentence.words]
    has_one_speaker = len(set(speakers)) == 1
    for sentence in sentences:
        sentence.anchors = _slice_anchors(chain, sentence.word_range)
        if sentence.anchors:
            continue
        own_chain = find_longest_chain(_slice_anchors(matches, sentence.word_range))
        cluster = max(cluster_anchors(own_chain, MAX_DRIFT_WORDS), key=len, default=[])
        if len(cluster) < max(MIN_ANCHORS, MIN_ANCHORS_PER_WORD * len(sentence.words)):
            continue
        index = bisect_left(positions, cluster[0][1])
        neighbors = [speakers[anchor[0]] for anchor in chain[max(0, index - 1) : index + 1]]
        is_unmatched_speech = index == bisect_right(positions, cluster[-1][1])
        if is_unmatched_speech and (has_one_speaker or neighbors == [sentence.speaker] * 2):
            sentence.anchors = cluster


def _find_group_start(
    sentences: Sequence[_Sentence],
    located_indices: tuple[int, int],
    reference: Sequence[str],
    hypothesis: Sequence[str],
) -> int:
    """Return the index of the first sentence that is spoken with the later of `located_indices`."""
    previous_index, start = located_indices
    reference_index, hypothesis_index = sentences[start].anchors[0]
    while start - 1 > previous_index:
        word_range = sentences[start - 1].word_range
        first, stop = (
            max(0, hypothesis_index - reference_index + index)
            for index in (word_range.start - 2, word_range.stop + 2)
        )
        key, speech = (
            "".join(reference[word_range.start : word_range.stop]),
            "".join(hypothesis[first:stop]),
        )
        if len(speech) < len(key) or fuzz.partial_ratio(key, speech) < MIN_SIMILARITY_PERCENT:
            break
        start -= 1
    return start


def sort_into_spoken_order(
    tokens: Sequence[Token], hypothesis_words: Sequence[RecognizedWord], language: Language
) -> Sequence[Token]:
    """Return `tokens` with their sentences in the order of `hypothesis_words`.

    A sentence that cannot be located stays beside its neighbor in the text.
    """
    words = group_into_words(tokens, language)
    reference = [language.compute_phonetic_key(join_tokens(word)) for word in words]
    hypothesis = [language.compute_phonetic_key(word.text) for word in hypothesis_words]
    lengths = (len(list(group)) for _, group in groupby(words, lambda word: word[0].sentence_id))
    sentences = [
        _Sentence(words[start:stop], range(start, stop))
        for start, stop in pairwise(accumulate(lengths, initial=0))
    ]
    _locate_sentences(sentences, reference, hypothesis)
    located_indices = [index for index, sentence in enumerate(sentences) if sentence.anchors]
    positions = [sentences[index].position for index in located_indices]
    if positions == sorted(positions):
        return tokens
    starts = [
        _find_group_start(sentences, indices, reference, hypothesis)
        for indices in pairwise(located_indices)
    ]
    ranges = sorted(zip(positions, [0, *starts], [*starts, len(sentences)], strict=True))
    return [
        token
        for _, start, stop in ranges
        for sentence in sentences[start:stop]
        for word in sentence.words
        for token in word
    ]
