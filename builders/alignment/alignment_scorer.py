"""Converts a reference and its hypothesis into scored and timed `AlignedWord`s."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, groupby, pairwise

from builders.alignment.aligned_word import MIN_RETIMING_SCORE, AlignedWord
from builders.alignment.aligner import AlignmentEdge, AlignmentToken, create_aligner
from builders.alignment.disfluencies import (
    detect_omitted_disfluency,
    find_filler_span,
    has_speech_between,
)
from builders.alignment.recognition_errors import (
    INSERTION_SCORE,
    compute_match_score,
    describe_mismatch,
)
from builders.alignment.verifier import (
    MIN_VERIFICATION_SCORE,
    RequestFactory,
    VerificationResult,
    Verifier,
)
from builders.alignment.word_evidence import collect_evidence
from builders.audio.span import Span, split_proportionally
from builders.audio.windows import Window
from builders.inference.cached_recognizer import CachedRecognizer
from builders.speech.hypothesis import RecognizedWord, Scorer, ScoringRequest
from builders.speech.recognizer import Word
from builders.text.languages.base import Language
from builders.text.transcript import ReferenceWord
from builders.text.words import strip_punctuation

# For a reference filler that coincides with a sound which the recogniser did not transcribe.
UNRECOGNIZED_FILLER_SCORE = -3.0


class AlignmentScorer:
    """Aligns `reference_words` to `hypothesis_words` and verifies mismatches with `recognizer`."""

    def __init__(
        self,
        reference_words: Sequence[ReferenceWord],
        hypothesis_words: Sequence[RecognizedWord],
        recognizer: CachedRecognizer,
        language: Language,
    ) -> None:
        self.reference_words, self.recognizer, self.verifier = (
            reference_words,
            recognizer,
            Verifier(language),
        )
        self.hypothesis_words, aligner = (
            hypothesis_words,
            create_aligner(reference_words, hypothesis_words, language),
        )
        self.reference, self.hypothesis, self.edges = (
            aligner.reference,
            aligner.hypothesis,
            aligner.compute_edges(),
        )

    def score_words(self) -> list[AlignedWord]:
        """Return an `AlignedWord` for each reference word and each insertion, in order."""
        edge_groups, disfluency_neighbors = (
            list(self._group_edges()),
            self._find_disfluency_neighbors(),
        )

        def create_scorer(edge_group: Sequence[AlignmentEdge]) -> Scorer[list[AlignedWord]]:
            is_next_to_disfluency = any(
                index in disfluency_neighbors for edge in edge_group for index in edge.hypothesis
            )
            return self._score_group(edge_group, INSERTION_SCORE if is_next_to_disfluency else 0.0)

        return [
            word
            for words in self.recognizer.run_scorers(map(create_scorer, edge_groups))
            for word in words
        ]

    def _find_disfluency_neighbors(self) -> set[int]:
        """Return the indices of hypothesis words next to a probably omitted repeat or filler."""
        recognizer, words = self.recognizer, self.hypothesis_words
        if not recognizer.scores_text:
            return set()
        candidate_indices = [
            right_edge.hypothesis.start
            for left_edge, right_edge in pairwise(self.edges)
            if left_edge.hypothesis
            and right_edge.hypothesis
            and left_edge.reference
            and right_edge.reference
            and not self.reference[right_edge.reference.start].is_sentence_start
            and has_speech_between(
                words[left_edge.hypothesis[-1]],
                words[right_edge.hypothesis.start],
                recognizer.track.loudness,
            )
        ]
        omission_flags = recognizer.run_scorers(
            detect_omitted_disfluency(words[index - 1], words[index], self.verifier.language)
            for index in candidate_indices
        )
        return {
            index - offset
            for index, has_omission in zip(candidate_indices, omission_flags, strict=True)
            if has_omission
            for offset in (0, 1)
        }

    def _verify_reference_filler(
        self, reference: Sequence[AlignmentToken], hypothesis_range: range
    ) -> VerificationResult | None:
        """Return a result if `reference` is a filler that the audio confirms, else None.

        Recognisers spell fillers inconsistently or omit them.
        """
        language, loudness = self.verifier.language, self.recognizer.track.loudness
        if (
            len(reference) != 1
            or not language.is_filler(reference[0].text)
            or len(hypothesis_range) > 1
        ):
            return None
        spoken_form = strip_punctuation(reference[0].text)
        if hypothesis_range:
            return (
                VerificationResult(0.0, [spoken_form])
                if language.is_filler(self.hypothesis_words[hypothesis_range[0]].text)
                else None
            )
        start = (
            self.hypothesis_words[hypothesis_range.start - 1].span.end
            if hypothesis_range.start
            else 0
        )
        end = (
            self.hypothesis_words[hypothesis_range.start].span.start
            if hypothesis_range.start < len(self.hypothesis_words)
            else start
        )
        span = find_filler_span(Span(start, max(start, end)), loudness)
        return (
            VerificationResult(UNRECOGNIZED_FILLER_SCORE, [spoken_form], [Word(spoken_form, span)])
            if span
            else None
        )

    def _is_insertion_between_sentences(self, edge: AlignmentEdge) -> bool:
        """Return whether `edge` is an insertion between two reference sentences."""
        reference_index = edge.reference.start
        return not edge.reference and (
            reference_index == len(self.reference)
            or self.reference[reference_index].is_sentence_start
        )

    def _find_window(self, edge: AlignmentEdge) -> Window | None:
        if not self.hypothesis_words:
            return None
        index = edge.hypothesis.start
        if not edge.hypothesis and not self.reference[edge.reference.start].is_sentence_start:
            index -= 1
        return self.hypothesis_words[
            min(max(index, 0), len(self.hypothesis_words) - 1)
        ].source.window

    def _group_edges(self) -> Iterator[list[AlignmentEdge]]:
        """Yield groups of adjacent mismatches to score together.

        A group stays within one sentence and one window. A match, an insertion between sentences
        and each edge of a group of only one-to-one substitutions are yielded individually.
        """

        def get_group_key(indexed_edge: tuple[int, AlignmentEdge]) -> object:
            index, edge = indexed_edge
            if edge.is_match or self._is_insertion_between_sentences(edge):
                return index
            return self.reference_words[edge.reference.start][0].sentence_id, self._find_window(
                edge
            )

        for _, group in groupby(enumerate(self.edges), get_group_key):
            edge_group = [edge for _, edge in group]
            if all(len(edge.reference) == len(edge.hypothesis) == 1 for edge in edge_group):
                yield from ([edge] for edge in edge_group)
            else:
                yield edge_group

    def _create_request_factory(
        self, edge_group: Sequence[AlignmentEdge], hypothesis_range: range
    ) -> RequestFactory | None:
        window, words = (
            self._find_window(edge_group[0]),
            self.hypothesis_words[hypothesis_range.start : hypothesis_range.stop],
        )
        if (
            not self.recognizer.scores_text
            or not window
            or any(word.source.window != window for word in words)
        ):
            return None
        if words:
            return partial(
                ScoringRequest, words[0].source, range(words[0].index, words[-1].index + 1)
            )
        adjacent_words = self.hypothesis_words[
            max(0, hypothesis_range.start - 1) : hypothesis_range.start + 1
        ]
        neighbor = next(word for word in reversed(adjacent_words) if word.source.window == window)
        is_next_word = (
            hypothesis_range.start < len(self.hypothesis_words) and neighbor is adjacent_words[-1]
        )
        index = neighbor.index + (0 if is_next_word else 1)
        return partial(ScoringRequest, neighbor.source, range(index, index))

    def _verify_group(
        self, edge_group: Sequence[AlignmentEdge], reference_range: range, hypothesis_range: range
    ) -> Scorer[VerificationResult]:
        reference = self.reference[reference_range.start : reference_range.stop]
        hypothesis, create_request = (
            self.hypothesis[hypothesis_range.start : hypothesis_range.stop],
            self._create_request_factory(edge_group, hypothesis_range),
        )
        if edge_group[0].is_match and (
            result := (yield from self.verifier.verify_match(reference, hypothesis, create_request))
        ):
            return result
        if result := self._verify_reference_filler(reference, hypothesis_range):
            return result
        result = yield from self.verifier.verify_mismatch(reference, hypothesis, create_request)
        if result.score <= MIN_VERIFICATION_SCORE or self.verifier.has_different_number(
            reference, hypothesis
        ):
            return result
        confidences = [self.hypothesis_words[index].confidence for index in hypothesis_range]
        mismatch = describe_mismatch(
            result.score, reference, hypothesis, confidences, self.verifier.language
        )
        score = max(MIN_VERIFICATION_SCORE, compute_match_score(mismatch))
        return replace(result, score=score, mismatch=mismatch)

    def _score_group(
        self, edge_group: Sequence[AlignmentEdge], max_score: float
    ) -> Scorer[list[AlignedWord]]:
        first_edge, last_edge = edge_group[0], edge_group[-1]
        if self._is_insertion_between_sentences(first_edge):
            word = self.hypothesis_words[first_edge.hypothesis.start]
            evidence = collect_evidence(
                self.hypothesis_words, first_edge.hypothesis, self.recognizer.track.loudness
            )
            return [AlignedWord((), word.text, word.span, evidence=evidence)]
        reference_range = range(first_edge.reference.start, last_edge.reference.stop)
        result = yield from self._verify_group(
            edge_group,
            reference_range,
            range(first_edge.hypothesis.start, last_edge.hypothesis.stop),
        )
        return list(self._create_aligned_words(edge_group, reference_range, result, max_score))

    def _create_aligned_words(
        self,
        edge_group: Sequence[AlignmentEdge],
        reference_range: range,
        result: VerificationResult,
        max_score: float,
    ) -> Iterator[AlignedWord]:
        retimed_spans = (
            _compute_retimed_spans(result) if result.score > MIN_RETIMING_SCORE else None
        )
        result = replace(result, score=min(result.score, max_score))
        log_prob_iterator = iter(result.form_log_probs)
        for edge in edge_group:
            words = [self.hypothesis_words[index] for index in edge.hypothesis]
            text = " ".join(word.text for word in words) or None
            span = Span(words[0].span.start, words[-1].span.end) if words else None
            is_literal = all(
                self.hypothesis[index].verbalization.is_literal for index in edge.hypothesis
            )
            evidence = replace(
                collect_evidence(
                    self.hypothesis_words, edge.hypothesis, self.recognizer.track.loudness
                ),
                mismatch=result.mismatch,
            )
            if not edge.reference:
                yield AlignedWord((), text, span, result.score, evidence=evidence)
            key_lengths = [
                len(self.reference[reference_index].phonetic_key)
                for reference_index in edge.reference
            ]
            for reference_index, word_span in zip(
                edge.reference, split_proportionally(span or Span(0, 0), key_lengths), strict=True
            ):
                form_log_probs = [
                    next(log_prob_iterator, {}) or dict.fromkeys(alternatives, 0.0)
                    for alternatives in self.reference[reference_index].verbalization.parts
                ]
                yield AlignedWord(
                    self.reference_words[reference_index],
                    text if reference_index == edge.reference.start else text and "",
                    retimed_spans[reference_index - reference_range.start]
                    if retimed_spans
                    else span and word_span,
                    result.score,
                    result.spoken_forms[reference_index - reference_range.start]
                    if result.spoken_forms
                    else None,
                    ()
                    if is_literal or all(len(log_probs) == 1 for log_probs in form_log_probs)
                    else tuple(form_log_probs),
                    evidence=evidence,
                )


def _compute_retimed_spans(result: VerificationResult) -> list[Span] | None:
    word_counts = [len((spoken_form or "").split()) for spoken_form in result.spoken_forms]
    if not word_counts or not all(word_counts) or sum(word_counts) != len(result.timed_words):
        return None
    word_ranges = pairwise(accumulate([0, *word_counts]))
    return [
        Span(result.timed_words[start].span.start, result.timed_words[stop - 1].span.end)
        for start, stop in word_ranges
    ]
