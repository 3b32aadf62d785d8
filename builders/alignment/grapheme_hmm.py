"""A small grapheme HMM, trained on the recording itself, that refines word timestamps.

A recogniser's timestamps are accurate to about 100 ms, which is too coarse to segment fluent
speech. Those timestamps initialize the model and act as a prior. Viterbi alignment then moves each
word boundary to the acoustic transition.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array

from builders.audio.span import FRAME_SAMPLES, Span
from builders.audio.spectra import compute_mfcc
from builders.audio.track import Track

TRAINING_ITERATIONS = 4
MIN_TRAINING_WORDS = 100
STATES_PER_GRAPHEME = 3  # each state lasts at least one frame
TIMING_PRIOR_STD_FRAMES = 12.0
ACOUSTIC_WEIGHT = 2.0
SILENCE_CLASS = 0

IntArray = NDArray[np.int64]


@dataclass(frozen=True, slots=True)
class Phrase:
    """The words between two pauses, with the graphemes and the initial span of each."""

    span: Span
    graphemes: Sequence[str]
    word_spans: Sequence[Span]

    @property
    def frame_count(self) -> int:
        """The number of complete frames in `span`."""
        return self.span.length // FRAME_SAMPLES


def _compute_features(track: Track, phrase: Phrase) -> NDArray[np.float32]:
    mfcc = compute_mfcc(
        track.read(Span(phrase.span.start, phrase.span.start + phrase.frame_count * FRAME_SAMPLES))
    )
    mfcc -= mfcc[mfcc[:, 0] >= np.median(mfcc[:, 0])].mean(axis=0)
    padded_mfcc = np.pad(mfcc, ((2, 2), (0, 0)), "edge")
    return np.hstack(
        [mfcc, padded_mfcc[4:] - padded_mfcc[:-4], padded_mfcc[4:] + padded_mfcc[:-4] - 2 * mfcc]
    )


class _StateGraph:
    """The left-to-right states of all `phrases`, concatenated, with optional silence states.

    `phrases` must be sorted by descending `frame_count`.
    """

    def __init__(self, phrases: Sequence[Phrase], alphabet: str) -> None:
        # Each state is (emission class, earliest frame, latest frame, word index, phrase index).
        states: list[tuple[int, float, float, int, int]] = []
        first_state_indices, word_count = [], 0
        for phrase_index, phrase in enumerate(phrases):
            first_state_indices.append(len(states))
            current_frame = 0.0
            for graphemes, span in zip(phrase.graphemes, phrase.word_spans, strict=True):
                start_frame, frames_per_state = (
                    (span.start - phrase.span.start) / FRAME_SAMPLES,
                    span.length / FRAME_SAMPLES / len(graphemes) / STATES_PER_GRAPHEME,
                )
                states.append(
                    (SILENCE_CLASS, min(current_frame, start_frame), start_frame, -1, phrase_index)
                )
                for index in range(len(graphemes) * STATES_PER_GRAPHEME):
                    # All graphemes outside `alphabet` share the first classes after silence.
                    emission_class = (
                        1
                        + (alphabet.find(graphemes[index // STATES_PER_GRAPHEME]) + 1)
                        * STATES_PER_GRAPHEME
                        + index % STATES_PER_GRAPHEME
                    )
                    states.append(
                        (
                            emission_class,
                            start_frame + index * frames_per_state,
                            current_frame := start_frame + (index + 1) * frames_per_state,
                            word_count,
                            phrase_index,
                        )
                    )
                word_count += 1
            states.append((SILENCE_CLASS, current_frame, phrase.frame_count, -1, phrase_index))
        state_table = np.array(states)
        self.state_classes, self.state_word_indices, phrase_indices = (
            state_table[:, column].astype(np.int64) for column in (0, 3, 4)
        )
        self.earliest_frames: NDArray[np.float32] = state_table[:, 1].astype(np.float32)
        self.latest_frames: NDArray[np.float32] = state_table[:, 2].astype(np.float32)
        self.class_count, self.word_count = (
            1 + (len(alphabet) + 1) * STATES_PER_GRAPHEME,
            word_count,
        )
        self.frame_counts = np.array([phrase.frame_count for phrase in phrases])
        self.frame_offsets = np.cumsum(self.frame_counts) - self.frame_counts
        self.state_offsets = np.array([*first_state_indices, len(states)])
        self.emission_indices = (
            self.frame_offsets[phrase_indices] * self.class_count + self.state_classes
        )
        self.step_log_probs = np.where(np.diff(phrase_indices, prepend=-1), -np.inf, 0).astype(
            np.float32
        )
        can_skip = (
            np.roll(self.state_classes == SILENCE_CLASS, 1)
            & (np.roll(self.state_word_indices, 2) >= 0)
            & (self.state_word_indices >= 0)
        )
        self.skip_log_probs = np.where(can_skip, 0, -np.inf).astype(np.float32)

    def run_viterbi(
        self, log_likelihoods: NDArray[np.float32]
    ) -> tuple[IntArray, NDArray[np.float32]]:
        """Return the best state of every frame, and the score of each phrase.

        `log_likelihoods` has one row per frame and one column per emission class.
        """
        scores: NDArray[np.float32] = np.full(len(self.state_classes) + 2, -np.inf, np.float32)
        scores[self.state_offsets[:-1] + 2] = 0
        flat_log_likelihoods, backpointers = log_likelihoods.ravel(), []
        # The number of phrases that are still active at each frame.
        active_phrase_counts = np.searchsorted(
            -self.frame_counts, -np.arange(self.frame_counts[0])
        ).tolist()
        for frame, state_count in enumerate(self.state_offsets[active_phrase_counts].tolist()):
            self_loop_scores = scores[2 : state_count + 2]
            step_scores, skip_scores = (
                scores[1 : state_count + 1] + self.step_log_probs[:state_count],
                scores[:state_count] + self.skip_log_probs[:state_count],
            )
            best_scores = np.maximum(self_loop_scores, step_scores)
            is_skip = (skip_scores > best_scores).view(np.int8)
            backpointers.append((step_scores > self_loop_scores).view(np.int8) + is_skip + is_skip)
            np.maximum(best_scores, skip_scores, out=best_scores)
            best_scores += flat_log_likelihoods[frame * self.class_count :][
                self.emission_indices[:state_count]
            ]
            # NumPy compares two arrays faster than an array and a scalar.
            step_scores.fill(frame)
            timing_penalty: NDArray[np.float32] = skip_scores
            np.maximum(self.earliest_frames[:state_count], step_scores, out=timing_penalty)
            np.minimum(timing_penalty, self.latest_frames[:state_count], out=timing_penalty)
            timing_penalty -= step_scores
            timing_penalty *= timing_penalty
            timing_penalty *= 0.5 / TIMING_PRIOR_STD_FRAMES**2
            np.subtract(best_scores, timing_penalty, out=self_loop_scores)
        last_states = self.state_offsets[1:] - 1
        states = last_states - (scores[last_states + 1] > scores[last_states + 2])
        phrase_scores, path = scores[states + 2], np.zeros(len(log_likelihoods), np.int64)
        for frame in reversed(range(self.frame_counts[0])):
            active_states = states[: active_phrase_counts[frame]]
            path[self.frame_offsets[: len(active_states)] + frame] = active_states
            active_states -= np.minimum(backpointers[frame][active_states], 2)
        return path, phrase_scores


def _compute_log_likelihoods(
    features: NDArray[np.float32], frame_classes: IntArray, class_count: int
) -> NDArray[np.float32]:
    """Return log-likelihoods of `features` under one Gaussian per class, with tied covariance."""
    column_pointers = np.arange(len(frame_classes) + 1)
    class_sums = (
        csc_array(
            (np.ones(len(frame_classes), np.float32), frame_classes, column_pointers),
            (class_count, len(frame_classes)),
        )
        @ features
    )
    means = (
        (class_sums + 3 * features.mean(axis=0))
        / (np.bincount(frame_classes, minlength=class_count)[:, None] + 3)
    ).astype(np.float32)
    residuals = features - means[frame_classes]
    covariance = residuals.T @ residuals / len(residuals) + 1e-2 * np.eye(features.shape[1])
    weights = np.linalg.solve(covariance, means.T).astype(np.float32)
    weights *= ACOUSTIC_WEIGHT
    # This is the largest array of a build, so it is updated in place.
    log_likelihoods: NDArray[np.float32] = features @ weights
    log_likelihoods -= 0.5 * (means * weights.T).sum(axis=1)
    return log_likelihoods


class GraphemeHmm:
    """An HMM that is trained on `phrases` of `track` and force-aligns their words."""

    def __init__(self, track: Track, phrases: Sequence[Phrase]) -> None:
        """Train the model and fill `word_spans`, which maps a phrase index to its word spans.

        A phrase is omitted if it has too few frames for its graphemes, or a word without graphemes.
        `word_spans` stays empty if the other phrases have fewer than `MIN_TRAINING_WORDS` words.
        """
        self.word_spans: dict[int, list[Span]] = {}
        usable_indices = [
            index
            for index, phrase in enumerate(phrases)
            if all(phrase.graphemes)
            and 0 < sum(map(len, phrase.graphemes)) * STATES_PER_GRAPHEME < phrase.frame_count - 2
        ]
        usable_indices.sort(key=lambda index: -phrases[index].frame_count)
        self.phrases, training_phrases = phrases, [phrases[index] for index in usable_indices]
        if sum(len(phrase.graphemes) for phrase in training_phrases) < MIN_TRAINING_WORDS:
            return
        self.alphabet = "".join(
            sorted(
                {
                    grapheme
                    for phrase in training_phrases
                    for word_graphemes in phrase.graphemes
                    for grapheme in word_graphemes
                }
            )
        )
        graph = _StateGraph(training_phrases, self.alphabet)
        self.frame_offsets = dict(zip(usable_indices, graph.frame_offsets.tolist(), strict=True))
        features = np.vstack([_compute_features(track, phrase) for phrase in training_phrases])
        frame_indices = np.concatenate(
            [
                phrase.span.frames.start + np.arange(phrase.frame_count)
                for phrase in training_phrases
            ]
        )
        # The first pass distinguishes only silence from speech.
        self.log_likelihoods = np.zeros((len(features), graph.class_count), np.float32)
        self.log_likelihoods[:, SILENCE_CLASS] = np.where(
            track.loudness.silence_mask[frame_indices], 1, -3
        )
        path, _ = graph.run_viterbi(self.log_likelihoods)
        for _iteration in range(TRAINING_ITERATIONS):
            self.log_likelihoods = _compute_log_likelihoods(
                features, graph.state_classes[path], graph.class_count
            )
            path, _ = graph.run_viterbi(self.log_likelihoods)
        speech_frame_indices = np.flatnonzero(graph.state_word_indices[path] >= 0)
        frame_word_indices, word_indices = (
            graph.state_word_indices[path][speech_frame_indices],
            np.arange(graph.word_count),
        )
        starts = (
            frame_indices[speech_frame_indices[np.searchsorted(frame_word_indices, word_indices)]]
            * FRAME_SAMPLES
        )
        ends = (
            frame_indices[
                speech_frame_indices[np.searchsorted(frame_word_indices, word_indices, "right") - 1]
            ]
            + 1
        ) * FRAME_SAMPLES
        spans = map(Span, starts.tolist(), ends.tolist(), strict=True)
        self.word_spans = {
            index: [next(spans) for _ in phrases[index].graphemes] for index in usable_indices
        }

    def score_candidates(
        self, phrase_index: int, word_index: int, candidates: Sequence[str]
    ) -> list[float]:
        """Return the Viterbi score of each grapheme string in `candidates`.

        Each candidate replaces word `word_index` of phrase `phrase_index`, with the adjacent words
        as context.
        """
        phrase, word_spans = self.phrases[phrase_index], self.word_spans[phrase_index]
        context_start, context_stop = max(0, word_index - 1), word_index + 2
        start = (
            word_spans[context_start].start
            if word_index
            else phrase.span.frames.start * FRAME_SAMPLES
        )
        end = (
            word_spans[word_index + 1].end if word_index + 1 < len(word_spans) else phrase.span.end
        )
        frame_count = (
            min(
                end - start,
                phrase.frame_count * FRAME_SAMPLES
                - (start - phrase.span.frames.start * FRAME_SAMPLES),
            )
            // FRAME_SAMPLES
        )
        left_context, right_context = (
            phrase.graphemes[context_start:word_index],
            phrase.graphemes[word_index + 1 : context_stop],
        )
        candidate_phrases = [
            Phrase(
                Span(start, start + frame_count * FRAME_SAMPLES),
                [*left_context, graphemes or "?", *right_context],
                word_spans[context_start:context_stop],
            )
            for graphemes in candidates
        ]
        first_frame = (
            self.frame_offsets[phrase_index] + start // FRAME_SAMPLES - phrase.span.frames.start
        )
        log_likelihoods = np.tile(
            self.log_likelihoods[first_frame : first_frame + frame_count],
            (len(candidate_phrases), 1),
        )
        return [
            float(score)
            for score in _StateGraph(candidate_phrases, self.alphabet).run_viterbi(log_likelihoods)[
                1
            ]
        ]
