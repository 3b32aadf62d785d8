"""Scores sentence boundaries with a text model or the recogniser, if there is no reference."""

import math
from collections.abc import Sequence
from statistics import fmean, median

from builders.alignment.sentence_segmentation import (
    MIN_SENTENCE_END_LOGIT,
    WordBoundaries,
    compute_pause_length,
    find_phrase_boundaries,
    has_trailing_punctuation,
)
from builders.audio.signal_metrics import REVERB_TAIL_SAMPLES, is_reverberant
from builders.audio.span import Span, to_samples
from builders.parsvoice.chapter_context import ChapterContext
from builders.parsvoice.transcription import NormalizedWord
from builders.speech.hypothesis import RecognizedWord, Scorer, ScoringRequest
from builders.text.frequency import VERY_COMMON_ZIPF, get_zipf_frequency
from builders.text.sentences import has_non_terminal_period, has_sentence_terminator
from builders.text.words import strip_punctuation

NEUTRAL_PAUSE_SAMPLES = to_samples(0.4)
RIGHT_CONTEXT_WORDS = 3
# Before a pause that is this long, also relative to the chapter's median, the last words suffice to
# end a sentence. Otherwise one misrecognised verb would leave a clause open.
MIN_FINAL_PAUSE_SAMPLES, MIN_FINAL_PAUSE_RATIO, FINAL_CONTEXT_WORDS = to_samples(0.85), 1.75, 3
# Subtracted from the logit: a cut during reverberation is audible, so the sentences share a clip.
REVERBERATION_PENALTY = 6.0
# A truncated file has less silence than this at its start or end.
MIN_LEADING_SILENCE_SAMPLES, MIN_TRAILING_SILENCE_SAMPLES = to_samples(0.06), to_samples(0.2)

DEFAULT_INNER_PAUSE_SAMPLES, MIN_INNER_PAUSE_COUNT = to_samples(0.3), 5
# A logistic regression fitted on 196 periods of three LibriVox narrators. The bias is lowered so
# that a logit above 0 indicates high confidence.
MARGIN_WEIGHT, PAUSE_WEIGHT, LOGIT_BIAS = 0.64, 1.48, -2.7
# Log-likelihood ratio of a period to a comma, if the recogniser cannot score text.
DEFAULT_PERIOD_MARGIN = 3.5


def _clamp_magnitude(value: float, max_magnitude: float) -> float:
    return max(-max_magnitude, min(max_magnitude, value))


class TextModelBoundaryScorer:
    """Scores sentence boundaries with a text model and pause durations.

    It is used if the recogniser omits most periods, or if the user supplies a classifier.
    """

    def __init__(
        self, context: ChapterContext, words: Sequence[NormalizedWord], boundaries: WordBoundaries
    ) -> None:
        self.context, self.words, self.boundaries = context, words, boundaries
        self.texts = [word.text for word in words]
        pause_lengths = [
            compute_pause_length(boundaries, index)
            for index in find_phrase_boundaries(boundaries)[1:-1]
        ]
        self.min_final_pause_samples = max(
            MIN_FINAL_PAUSE_SAMPLES, MIN_FINAL_PAUSE_RATIO * median(pause_lengths or [0])
        )

    def _score_sentence_end(self, start: int, stop: int) -> float:
        score_sentence_end = self.context.text_models.score_sentence_end
        logit = score_sentence_end(self.texts[start:stop])
        if (
            stop < len(self.texts)
            and compute_pause_length(self.boundaries, stop) >= self.min_final_pause_samples
        ):
            logit = max(logit, score_sentence_end(self.texts[start:stop][-FINAL_CONTEXT_WORDS:]))
        return _clamp_magnitude(logit, 4) + 2 * has_sentence_terminator(self.texts[stop - 1])

    def _score_sentence_start(self, index: int) -> float:
        return _clamp_magnitude(
            self.context.text_models.score_sentence_start(
                self.texts[index : index + RIGHT_CONTEXT_WORDS]
            ),
            4,
        )

    def _compute_base_logit(self, start: int, index: int) -> float:
        pause_logit = _clamp_magnitude(
            2.5 * math.log2(compute_pause_length(self.boundaries, index) / NEUTRAL_PAUSE_SAMPLES),
            3.5,
        )
        return (
            pause_logit
            + self._score_sentence_end(start, index)
            + 0.6 * self._score_sentence_start(index)
        )

    def compute_end_logit(self, start: int, index: int) -> float:
        """Return the logit that the sentence from word `start` ends before word `index`."""
        is_short_pause = compute_pause_length(self.boundaries, index) < REVERB_TAIL_SAMPLES
        is_reverberating = is_short_pause and is_reverberant(
            self.context.loudness, self.boundaries[index][0].position
        )
        return self._compute_base_logit(start, index) - REVERBERATION_PENALTY * is_reverberating

    def _is_truncated(self, edge_span: Span, word: NormalizedWord) -> bool:
        is_near_edge = abs(word.span.clamp(edge_span.middle) - edge_span.middle) < to_samples(1)
        return is_near_edge and self.context.loudness.count_speech_samples(edge_span) > 0

    def is_sentence_start(self, index: int, follows_complete_sentence: bool) -> bool:
        """Return whether a sentence starts at word `index`.

        The text model's logit must exceed -3 if `follows_complete_sentence`, else 1. A lowercase
        word, or a first word that the start of the file truncates, never starts a sentence.
        """
        if strip_punctuation(self.texts[index])[:1].islower():
            return False
        if not index and self._is_truncated(Span(0, MIN_LEADING_SILENCE_SAMPLES), self.words[0]):
            return False
        return self._score_sentence_start(index) > (-3 if follows_complete_sentence else 1)

    def is_sentence_end(self, start: int, stop: int) -> bool:
        """Return whether the words from `start` to `stop` end a sentence.

        The logit must exceed -1. For the last word of the file it must exceed 0, and the audio must
        not be truncated.
        """
        if stop < len(self.texts):
            return self._score_sentence_end(start, stop) > -1
        end = self.context.loudness.full_span.end
        is_truncated = self._is_truncated(
            Span(end - MIN_TRAILING_SILENCE_SAMPLES, end), self.words[-1]
        )
        return not is_truncated and self._score_sentence_end(start, stop) > 0

    def follows_punctuation(self, index: int) -> bool:
        """Return whether the hypothesis has punctuation before word `index`."""
        return has_trailing_punctuation(self.texts[index - 1])


class RecognizerBoundaryScorer(TextModelBoundaryScorer):
    """Scores sentence boundaries with the recogniser's punctuation and likelihoods.

    The recogniser outputs a period for many semicolons and at the end of every window. Each period
    is therefore scored against a comma, and its pause is compared with the narrator's median pause
    within sentences.
    """

    def __init__(
        self,
        context: ChapterContext,
        words: Sequence[NormalizedWord],
        boundaries: WordBoundaries,
        word_ranges: Sequence[range],
    ) -> None:
        super().__init__(context, words, boundaries)
        pause_indices = find_phrase_boundaries(boundaries)[1:-1]
        inner_pause_lengths = [
            compute_pause_length(boundaries, index)
            for index in pause_indices
            if not has_sentence_terminator(self.texts[index - 1])
        ]
        self.median_pause_samples = (
            median(inner_pause_lengths)
            if len(inner_pause_lengths) >= MIN_INNER_PAUSE_COUNT
            else DEFAULT_INNER_PAUSE_SAMPLES
        )
        requested_indices = {index for word_range in word_ranges for index in word_range[1:]}
        period_indices = [
            index
            for index in pause_indices
            if index in requested_indices and self._has_period_before(index)
        ]
        self.period_margins = dict(
            zip(
                period_indices,
                context.recognizer.run_scorers(map(self._score_period_margin, period_indices)),
                strict=True,
            )
        )

    def _is_capitalized_common_word(self, word: str) -> bool:
        """Return whether `word` is capitalised and too frequent to be a proper noun."""
        is_common = get_zipf_frequency(word, self.context.language.code, 0) >= VERY_COMMON_ZIPF
        return is_common and len(strip_punctuation(word)) > 1 and strip_punctuation(word).istitle()

    def _has_period_before(self, index: int) -> bool:
        """Return whether the hypothesis indicates a sentence end before word `index`.

        The recogniser sometimes omits the period and only capitalises the next word.
        """
        word, next_word = self.texts[index - 1 : index + 1]
        if not has_sentence_terminator(word):
            is_window_boundary = (
                self.words[index - 1].parts[-1].source is not self.words[index].parts[0].source
            )
            return (
                not has_trailing_punctuation(word)
                and not is_window_boundary
                and self._is_capitalized_common_word(next_word)
            )
        starts_lowercase = strip_punctuation(next_word)[:1].islower()
        return not starts_lowercase and not has_non_terminal_period(
            word, next_word, self.context.language
        )

    def _score_alternatives(
        self, first_word: RecognizedWord, last_word: RecognizedWord, *texts: str
    ) -> Scorer[float]:
        """Return the log-likelihood margin of `texts[0]` over the best of the other `texts`."""
        scored_texts = yield ScoringRequest(
            first_word.source, range(first_word.index, last_word.index + 1), texts
        )
        margin = scored_texts[0].log_likelihood - max(
            scored_text.log_likelihood for scored_text in scored_texts[1:]
        )
        return 0.0 if math.isnan(margin) else _clamp_magnitude(margin, 6)

    def _score_period_margin(self, index: int) -> Scorer[float]:
        if not self.context.recognizer.scores_text:
            return DEFAULT_PERIOD_MARGIN
        previous_word, next_word = self.words[index - 1].parts[-1], self.words[index].parts[0]
        text_with_period = (
            previous_word.text
            if has_sentence_terminator(previous_word.text)
            else f"{previous_word.text}."
        )
        text_with_comma, is_common = (
            f"{strip_punctuation(previous_word.text)},",
            self._is_capitalized_common_word(next_word.text),
        )
        if previous_word.source is next_word.source and previous_word.index < next_word.index:
            continuations = (
                [next_word.text.lower()] if is_common else [next_word.text.lower(), next_word.text]
            )
            return (
                yield from self._score_alternatives(
                    previous_word,
                    next_word,
                    f"{text_with_period} {next_word.text}",
                    *(f"{text_with_comma} {continuation}" for continuation in continuations),
                )
            )
        margins = [
            (
                yield from self._score_alternatives(
                    previous_word, previous_word, text_with_period, text_with_comma
                )
            )
        ]
        if is_common:
            margins.append(
                (
                    yield from self._score_alternatives(
                        next_word, next_word, next_word.text, next_word.text.lower()
                    )
                )
            )
        return fmean(margins)

    def is_sentence_end(self, start: int, stop: int) -> bool:
        """Return whether a scored period or the text model ends a sentence before `stop`."""
        return stop in self.period_margins or super().is_sentence_end(start, stop)

    def _compute_base_logit(self, start: int, index: int) -> float:
        pause_logit = PAUSE_WEIGHT * _clamp_magnitude(
            math.log2(compute_pause_length(self.boundaries, index) / self.median_pause_samples), 1.5
        )
        if index in self.period_margins:
            return LOGIT_BIAS + MARGIN_WEIGHT * self.period_margins[index] + pause_logit
        return min(
            MIN_SENTENCE_END_LOGIT,
            LOGIT_BIAS + pause_logit - 3 + 2 * self.follows_punctuation(index),
        )

    def is_sentence_start(self, index: int, follows_complete_sentence: bool) -> bool:
        """Return whether a sentence starts at word `index`, as if `follows_complete_sentence`."""
        return super().is_sentence_start(index, True)


def create_boundary_scorer(
    context: ChapterContext,
    words: Sequence[NormalizedWord],
    boundaries: WordBoundaries,
    word_ranges: Sequence[range],
) -> TextModelBoundaryScorer:
    """Return the sentence boundary scorer for the hypothesis `words` and their `boundaries`.

    The text models in `context` determine its class. It is valid only for word indices in
    `word_ranges`.
    """
    if context.text_models.config.uses_recognizer_punctuation:
        return RecognizerBoundaryScorer(context, words, boundaries, word_ranges)
    return TextModelBoundaryScorer(context, words, boundaries)
