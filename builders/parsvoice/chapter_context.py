"""The decoded audio of a chapter, and the cached models that run on it."""

from collections.abc import Sequence
from dataclasses import dataclass

from builders.audio.loudness import Loudness
from builders.audio.span import Samples, Span
from builders.audio.track import Track
from builders.inference.cached_recognizer import CachedRecognizer
from builders.inference.inference_cache import InferenceCache
from builders.parsvoice.book_text import BookText
from builders.parsvoice.text_models.config import CachedTextModels
from builders.speakers.speech_embeddings import ClipSpans, embed_clips
from builders.speech.embedders import Calibration, Embedder
from builders.speech.overlap import OverlapDetector
from builders.text.languages.base import Language

CLIP_BATCH_SIZE = 64


@dataclass(frozen=True)
class ChapterContext:
    """The audio, models and settings that the segmentation of one chapter needs."""

    track: Track
    loudness: Loudness  # all non-speech frames count as pauses
    language: Language
    recognizer: CachedRecognizer
    embedding_cache: InferenceCache[Embedder]
    calibration: Calibration | None
    overlap_cache: InferenceCache[OverlapDetector]
    text_models: CachedTextModels
    book_text: BookText | None
    duration_range: Span  # minimum and maximum clip duration, in samples

    def embed_clips(self, clips: Sequence[ClipSpans]) -> Samples:
        """Return one speaker embedding for each of `clips`, whose spans are concatenated."""
        return embed_clips(self.embedding_cache, self.track, clips)
