"""Assigns each reference word its final span, spoken form and clip boundaries."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

from builders.alignment.aligned_word import MIN_RETIMING_SCORE, AlignedWord
from builders.alignment.boundaries import (
    MAX_INTERNAL_PAUSE_SAMPLES,
    MIN_INTERWORD_PAUSE_SAMPLES,
    Boundary,
    find_word_boundaries,
)
from builders.alignment.grapheme_hmm import GraphemeHmm, Phrase
from builders.alignment.verbalization import select_spoken_form
from builders.audio.span import Span, compute_total_overlap, to_samples
from builders.audio.tones import find_tones
from builders.audio.track import Track
from builders.text.languages.base import Language
from builders.text.words import split_punctuation

MAX_UNALIGNED_SPEECH_SAMPLES = to_samples(0.7)
HMM_BLOCK_WORDS = 1500
MIN_WORD_GAP_SAMPLES = to_samples(0.03)
MAX_PHRASE_SAMPLES = to_samples(30)
MAX_BOUNDARY_SHIFT_SAMPLES = to_samples(0.12)  # from the recogniser's timestamp


def _is_superseded(words: Sequence[AlignedWord], index: int) -> bool:
    """Return whether `words[index]` is an insertion that a retimed reference word overlaps."""
    word = words[index]
    if word.tokens or word.score is None or word.score <= MIN_RETIMING_SCORE or not word.span:
        return False
    neighbors = words[max(0, index - 2) : index + 3]
    return any(
        neighbor.tokens and neighbor.span and neighbor.span.overlap(word.span)
        for neighbor in neighbors
    )


def _get_graphemes(word: AlignedWord, language: Language) -> str:
    is_spoken_form_reliable = word.spoken_form and (
        not word.hypothesis or (word.score or 0.0) > MIN_RETIMING_SCORE / 3
    )
    hypothesis = " ".join(
        verbalization.default_form
        for verbalization in language.verbalize_words((word.hypothesis or "").split())
    )
    reference = "".join(token.text for token in word.tokens)
    return language.compute_phonetic_key(
        (word.spoken_form if is_spoken_form_reliable else hypothesis) or reference
    )


def _split_into_phrases(boundaries: Sequence[tuple[Boundary, Boundary]]) -> Iterator[range]:
    start = 0
    for index, (_, end_boundary) in enumerate(boundaries):
        if (
            end_boundary.pause_samples >= MIN_INTERWORD_PAUSE_SAMPLES
            or index == len(boundaries) - 1
        ):
            yield range(start, index + 1)
            start = index + 1


def _generate_training_blocks(
    spans: Sequence[Span], graphemes: Sequence[str], boundaries: Sequence[tuple[Boundary, Boundary]]
) -> Iterator[tuple[list[range], list[Phrase]]]:
    """Yield the word ranges and phrases of each block, on which one `GraphemeHmm` is trained."""
    word_ranges, phrases = [], []
    for word_range in _split_into_phrases(boundaries):
        span = Span(boundaries[word_range[0]][0].position, boundaries[word_range[-1]][1].position)
        if span.length <= MAX_PHRASE_SAMPLES:
            word_ranges.append(word_range)
            phrases.append(
                Phrase(
                    span,
                    graphemes[word_range.start : word_range.stop],
                    spans[word_range.start : word_range.stop],
                )
            )
    block_count = max(1, round(len(spans) / HMM_BLOCK_WORDS))
    for start, stop in pairwise(
        len(word_ranges) * index // block_count for index in range(block_count + 1)
    ):
        yield word_ranges[start:stop], phrases[start:stop]


def _refine_word_times(
    model: GraphemeHmm,
    word_ranges: Sequence[range],
    timed_words: Sequence[AlignedWord],
    language: Language,
) -> tuple[dict[int, Span], dict[int, str | None]]:
    """Return a block's force-aligned spans and resolved spoken forms, both by word index."""
    refined_spans, spoken_forms = {}, {}
    for phrase_index, spans in model.word_spans.items():
        for index_in_phrase, (index, span) in enumerate(
            zip(word_ranges[phrase_index], spans, strict=True)
        ):
            refined_spans[index] = span
            if timed_words[index].unresolved_forms:
                score_graphemes = partial(model.score_candidates, phrase_index, index_in_phrase)
                spoken_forms[index] = select_spoken_form(
                    timed_words[index].unresolved_forms, score_graphemes, language
                )
    return refined_spans, spoken_forms


def _create_force_aligned_boundary(
    gap: Span,
    recognizer_position: int,
    left_graphemes: str,
    right_graphemes: str,
    track: Track,
    language: Language,
) -> Boundary | None:
    """Return a boundary in the `gap` between two force-aligned words, or None if unreliable."""
    if gap.length >= MIN_WORD_GAP_SAMPLES:
        return Boundary(
            track.loudness.find_min_energy_position(gap), gap.length, is_force_aligned=True
        )
    # Equal phonemes and adjacent vowels are coarticulated, and have no distinct boundary.
    is_coarticulated = left_graphemes[-1] == right_graphemes[0] or (
        language.is_vowel(left_graphemes[-1]) and language.is_vowel(right_graphemes[0])
    )
    if is_coarticulated or abs(gap.end - recognizer_position) > MAX_BOUNDARY_SHIFT_SAMPLES:
        return None
    return Boundary(gap.middle, gap.length, is_force_aligned=True)


def _get_sentence_id(word: AlignedWord) -> str | None:
    return word.tokens[0].sentence_id if word.tokens else None


def _refine_boundaries(
    words: Sequence[AlignedWord],
    spans: Sequence[Span],
    refined_spans: Mapping[int, Span],
    graphemes: Sequence[str],
    boundaries: Sequence[tuple[Boundary, Boundary]],
    track: Track,
    language: Language,
) -> list[tuple[Boundary, Boundary]]:
    """Return `boundaries`, with force-aligned ones where the pause between words is too short."""
    start_boundaries, end_boundaries = (
        [boundary for boundary, _ in boundaries],
        [boundary for _, boundary in boundaries],
    )
    for index, (left_word, right_word) in enumerate(pairwise(words), 1):
        is_sentence_boundary = (
            left_word.tokens
            and right_word.tokens
            and _get_sentence_id(left_word) != _get_sentence_id(right_word)
        )
        min_pause_samples = (
            MIN_WORD_GAP_SAMPLES if is_sentence_boundary else MIN_INTERWORD_PAUSE_SAMPLES
        )
        if (
            index - 1 in refined_spans
            and index in refined_spans
            and start_boundaries[index].pause_samples < min_pause_samples
        ):
            gap = Span(refined_spans[index - 1].end, refined_spans[index].start)
            if boundary := _create_force_aligned_boundary(
                gap, spans[index].start, graphemes[index - 1], graphemes[index], track, language
            ):
                end_boundaries[index - 1] = start_boundaries[index] = boundary
    return list(zip(start_boundaries, end_boundaries, strict=True))


def _find_interruptions(track: Track) -> list[Span]:
    """Return what no clip may contain: each tone of `track`, and the midpoint of each long pause."""
    pause_midpoints = (
        Span(pause.middle, pause.middle + 1)
        for pause in track.loudness.find_pauses(track.loudness.full_span)
        if pause.length > MAX_INTERNAL_PAUSE_SAMPLES
    )
    return sorted([*find_tones(track), *pause_midpoints])


def _flag_interruptions(
    word: AlignedWord, next_start: int, interruptions: Sequence[Span]
) -> AlignedWord:
    """Return `word`, flagged so that no clip with it contains one of `interruptions`.

    `next_start` is the position of the next word's start boundary.
    """
    assert word.start_boundary and word.end_boundary
    start, end = word.start_boundary.position, word.end_boundary.position
    if compute_total_overlap(interruptions, Span(start, end)):
        word = replace(
            word,
            start_boundary=replace(word.start_boundary, has_unaligned_speech=True),
            end_boundary=replace(word.end_boundary, has_unaligned_speech=True),
        )
    # A click or a breath can split a long pause into shorter ones.
    is_interrupted = next_start - end > MAX_INTERNAL_PAUSE_SAMPLES or compute_total_overlap(
        interruptions, Span(start, max(end, next_start))
    )
    return replace(word, precedes_unaligned_speech=True) if is_interrupted else word


def assign_boundaries(
    words: Sequence[AlignedWord], track: Track, language: Language
) -> list[AlignedWord]:
    """Return `words` with final spans, spoken forms and boundaries, force-aligned to `track`."""
    spans_by_index = {
        index: word.span
        for index, word in enumerate(words)
        if word.span and not _is_superseded(words, index)
    }
    timed_words, spans = [words[index] for index in spans_by_index], list(spans_by_index.values())
    graphemes = [_get_graphemes(word, language) for word in timed_words]
    punctuation_flags = [
        True,
        *(bool(split_punctuation(word.hypothesis or "")[2]) for word in timed_words),
    ]
    boundaries = find_word_boundaries(spans, punctuation_flags, track.loudness)
    refined_spans: dict[int, Span] = {}
    spoken_forms: dict[int, str | None] = {}
    for word_ranges, phrases in _generate_training_blocks(spans, graphemes, boundaries):
        block_spans, block_forms = _refine_word_times(
            GraphemeHmm(track, phrases), word_ranges, timed_words, language
        )
        refined_spans |= block_spans
        spoken_forms |= block_forms
    boundaries = _refine_boundaries(
        timed_words, spans, refined_spans, graphemes, boundaries, track, language
    )

    updated_words, interruptions = list(words), _find_interruptions(track)
    for index, (word_index, word) in enumerate(zip(spans_by_index, timed_words, strict=True)):
        if word.unresolved_forms and index not in spoken_forms:
            spoken_forms[index] = select_spoken_form(word.unresolved_forms, None, language)
        if word.tokens:
            gap = Span(spans[index].end, spans[index + 1].start if index + 1 < len(spans) else 0)
            word = replace(
                word,
                span=refined_spans.get(index, spans[index]),
                spoken_form=spoken_forms.get(index, word.spoken_form),
                unresolved_forms=(),
                start_boundary=boundaries[index][0],
                end_boundary=boundaries[index][1],
                precedes_unaligned_speech=word.precedes_unaligned_speech
                or track.loudness.count_speech_samples(gap) > MAX_UNALIGNED_SPEECH_SAMPLES,
            )
            next_start = boundaries[index + 1][0].position if index + 1 < len(spans) else 0
            updated_words[word_index] = _flag_interruptions(word, next_start, interruptions)
    return updated_words
