"""Computes cached speaker embeddings of the speech in spans of a recording."""

from collections.abc import Sequence

import numpy as np

from builders.audio.loudness import Loudness, find_mask_spans
from builders.audio.span import Samples, Span, to_samples
from builders.audio.track import Track
from builders.inference.inference_cache import InferenceCache
from builders.speech.embedders import Embedder

MIN_EMBEDDED_SAMPLES, MAX_EMBEDDED_SAMPLES = to_samples(0.1), to_samples(30)
EMBEDDING_BATCH_SIZE = 64

ClipSpans = tuple[Span, ...]


def remove_silence(loudness: Loudness, span: Span) -> list[Span]:
    """Return the non-silent parts of `span`: at least one, even if its word times are invalid."""
    from scipy.ndimage import binary_dilation

    start = max(0, min(span.start, span.end - MIN_EMBEDDED_SAMPLES))
    span = Span(
        start, min(max(span.end, start + MIN_EMBEDDED_SAMPLES), start + MAX_EMBEDDED_SAMPLES)
    )
    speech_mask = binary_dilation(~loudness.silence_mask[span.frames], iterations=4)
    return find_mask_spans(speech_mask, span.frames.start) or [span]


def embed_clips(
    cache: InferenceCache[Embedder], track: Track, clips: Sequence[ClipSpans]
) -> Samples:
    """Return a speaker embedding for each of `clips`, whose spans of `track` are concatenated."""

    def compute_embeddings(model: Embedder, uncached_clips: list[ClipSpans]) -> list[bytes]:
        embeddings = model.embed([track.read(*spans) for spans in uncached_clips])
        return [np.asarray(embedding, "<f4").tobytes() for embedding in embeddings]

    encoded_embeddings = cache.get_or_compute_many(
        clips, bytes, compute_embeddings, EMBEDDING_BATCH_SIZE
    )
    decoded_embeddings = [
        np.frombuffer(embedding_bytes, "<f4") for embedding_bytes in encoded_embeddings
    ]
    return np.stack(decoded_embeddings) if decoded_embeddings else np.zeros((0, 1), np.float32)
