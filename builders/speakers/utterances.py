"""Embeds the sentences of an alignment, and clusters them into the voices of one recording."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

import numpy as np

from builders.alignment.aligned_word import AlignedWord
from builders.audio.span import SAMPLE_RATE, Samples, Span, compute_total_overlap
from builders.audio.track import Track
from builders.inference.inference_cache import InferenceCache
from builders.release.schema import MAX_OVERLAP_SECONDS
from builders.speakers.calibration import SimilarityStatistics, estimate_calibration
from builders.speakers.labels import UNIDENTIFIED
from builders.speakers.local_clustering import LocalSpeakers, find_local_speakers
from builders.speakers.speech_embeddings import embed_clips, remove_silence
from builders.speech.embedders import Calibration, Embedder

# Below either limit, the cluster of an utterance must be confirmed by an adjacent utterance.
MIN_CERTAIN_SECONDS, MIN_CERTAIN_CONFIDENCE = 0.8, 0.5


@dataclass(frozen=True, slots=True)
class Utterance:
    """A sentence, or its part within one turn, with its speaker embedding."""

    span: Span  # from the midpoint of the first word to that of the last
    speaker: str  # according to the transcript
    turn_index: int
    speech_seconds: float
    has_overlap: bool
    embedding_bytes: bytes  # little-endian float16


def embed_utterances(
    cache: InferenceCache[Embedder],
    track: Track,
    words: Sequence[AlignedWord],
    overlap_spans: Sequence[Span],
) -> list[Utterance]:
    """Return the utterances of the timed `words` in `track`, with embeddings cached in `cache`."""
    timed_words = [(word.tokens[0], word.span) for word in words if word.tokens and word.span]
    groups = [
        (turn, [span for _, span in group])
        for (_, turn), group in groupby(
            timed_words, lambda item: (item[0].sentence_id, item[0].turn)
        )
    ]
    clips = [
        tuple(remove_silence(track.loudness, Span(spans[0].start, spans[-1].end)))
        for _, spans in groups
    ]
    return [
        Utterance(
            Span(spans[0].middle, spans[-1].middle),
            speaker,
            turn_index,
            sum(piece.seconds for piece in clip),
            sum(compute_total_overlap(overlap_spans, piece) for piece in clip)
            > MAX_OVERLAP_SECONDS * SAMPLE_RATE,
            embedding.astype("<f2").tobytes(),
        )
        for ((speaker, turn_index), spans), clip, embedding in zip(
            groups, clips, embed_clips(cache, track, clips), strict=True
        )
    ]


def _stack_utterances(utterances: Sequence[Utterance]) -> tuple[Samples, Samples]:
    embeddings = [np.frombuffer(utterance.embedding_bytes, "<f2") for utterance in utterances]
    seconds = [utterance.speech_seconds for utterance in utterances]
    return np.array(embeddings, np.float32), np.array(seconds, np.float32)


def compute_similarity_statistics(utterances: Sequence[Utterance]) -> SimilarityStatistics:
    """Return the statistics of `utterances` from which a calibration is estimated."""
    return SimilarityStatistics.from_recordings([_stack_utterances(utterances)])


def _confirm_labels(utterances: Sequence[Utterance], speakers: LocalSpeakers) -> Iterator[int]:
    """Yield the label in `speakers` of each of `utterances`, if it is certain or confirmed.

    The nearest certain utterance on either side confirms an equal label. Otherwise, an utterance
    that is too short for an embedding takes the label of its turn.
    """
    labels: list[int] = speakers.labels.tolist()
    certain_indices = [
        index
        for index, utterance in enumerate(utterances)
        if utterance.speech_seconds >= MIN_CERTAIN_SECONDS
        and speakers.confidences[index] >= MIN_CERTAIN_CONFIDENCE
    ]
    for index, utterance in enumerate(utterances):
        position = bisect_left(certain_indices, index)
        neighbor_indices = certain_indices[max(0, position - 1) : position + 1]
        turn_labels = {
            labels[neighbor_index]
            for neighbor_index in neighbor_indices
            if utterances[neighbor_index].turn_index == utterance.turn_index
        }
        if any(labels[neighbor_index] == labels[index] for neighbor_index in neighbor_indices):
            yield labels[index]
        elif utterance.speech_seconds < MIN_CERTAIN_SECONDS and len(turn_labels) == 1:
            yield turn_labels.pop()
        else:
            yield UNIDENTIFIED


def cluster_utterances(utterances: Sequence[Utterance], calibration: Calibration) -> LocalSpeakers:
    """Cluster the non-empty `utterances` of one recording into voices, with `calibration`."""
    quality_levels = np.array([not utterance.has_overlap for utterance in utterances], np.int64)
    speakers = find_local_speakers(*_stack_utterances(utterances), quality_levels, calibration)
    return replace(speakers, labels=np.array(list(_confirm_labels(utterances, speakers)), np.int64))


def find_cluster_changes(
    utterances: Sequence[Utterance], calibration: Calibration | None
) -> list[int]:
    """Return the start of each of `utterances` whose voice cluster differs from the previous one.

    If `calibration` is None, it is estimated from `utterances`.
    """
    if not utterances:
        return []
    calibration = calibration or estimate_calibration([compute_similarity_statistics(utterances)])
    labels = cluster_utterances(utterances, calibration).labels.tolist()
    return [
        utterance.span.start
        for utterance, (previous_label, label) in zip(utterances[1:], pairwise(labels), strict=True)
        if label != previous_label
    ]
