"""Processes one chapter: transcription, segmentation, audio metrics and speaker embeddings."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import accumulate
from statistics import fmean

import numpy as np

from builders.alignment.aligned_text import format_spoken_word
from builders.alignment.completion_status import COMPLETE
from builders.audio.bandwidth import BandwidthMeter
from builders.audio.signal_metrics import compute_signal_metrics
from builders.audio.span import SAMPLE_RATE, Span, compute_total_overlap, to_samples
from builders.audio.tags import Tags, read_tags
from builders.audio.tones import find_tones
from builders.audio.track import Track
from builders.cache.storage import compute_fingerprint
from builders.cache.work_directory import WorkDirectory
from builders.errors import InputError
from builders.execution.tasks import Task, TextLanguage
from builders.inference.cached_recognizer import CachedRecognizer, create_lazy_recognizer
from builders.inference.inference_cache import Device, InferenceCache, LazyModel
from builders.inference.overlap_detection import create_lazy_detector, find_overlaps
from builders.parsvoice.book_text import BookText
from builders.parsvoice.catalog import Chapter
from builders.parsvoice.chapter_context import CLIP_BATCH_SIZE, ChapterContext
from builders.parsvoice.clips import CandidateClip, ChapterClips, Clip, ClipText
from builders.parsvoice.paper_scores import compute_audio_quality
from builders.parsvoice.settings import BookSettings
from builders.parsvoice.text_models.config import CachedTextModels
from builders.pipeline.decoding import decode_recording
from builders.pipeline.recording_reports import DAMAGE_REASON, RecordingMetadata
from builders.pipeline.text_language import identify_file_language
from builders.speech.dnsmos import Dnsmos, DnsmosScores, get_dnsmos_identity
from builders.speech.recognizers import estimate_recognizer_memory
from builders.speech.vad import (
    compute_vad_loudness,
    find_speech_spans,
    get_silero_identity,
    load_silero,
)
from builders.text.language_id import MIN_TEXT_WORDS, find_likelier_language
from builders.text.words import strip_punctuation

METHOD_VERSION = 6  # tests/test_method_versions.py detects when it must be incremented
MIN_CLIP_SAMPLES = to_samples(0.1)
MIN_INFERRED_TEXT_WORDS = 500
HALLUCINATION_REASON = "hallucinated or looping text"
TONE_REASON = "speech with a bleep"
OTHER_LANGUAGE_REASON = "speech in another language"


@dataclass(frozen=True)
class ChapterProcessor:
    """The `RecordingProcessor` of ParsVoice, whose jobs are chapters."""

    work_directory: WorkDirectory
    settings: BookSettings

    @property
    def version(self) -> int:
        """The version of the processing method, which is part of each result's cache key."""
        return METHOD_VERSION

    def compute_key(self, job: Chapter) -> str:
        """Return a hash of the settings and text files that the result of `job` depends on."""
        settings = self.settings
        text_digests = [
            (self.work_directory.get_digest(path), path.suffix.lower()) for path in job.text_paths
        ]
        method_settings = (
            settings.language,
            settings.preset.name,
            settings.models,
            settings.precision,
        )
        return compute_fingerprint(
            method_settings, settings.language_rules.lexicon, settings.duration_range, text_digests
        )

    def identify_text_language(self, job: Chapter) -> dict[str, TextLanguage]:
        """Map the name of `job` to the language of its largest readable text file.

        The result is empty without a readable text. An inferred text is identified only if it has
        `MIN_INFERRED_TEXT_WORDS`, which excludes a track list or a synopsis.
        """
        min_word_count = MIN_INFERRED_TEXT_WORDS if job.is_text_inferred else MIN_TEXT_WORDS
        paths = (path for path in job.text_paths if path.is_file())
        for path in sorted(paths, key=lambda path: -path.stat().st_size):
            with suppress(*[InputError] if job.is_text_inferred else []):
                code = self.settings.language
                return {
                    job.name: identify_file_language(
                        self.work_directory, path, code, min_word_count
                    )
                }
        return {}

    def estimate_model_memory(self, thread_count: int) -> float:
        """Return the bytes that the models need in a worker with `thread_count` CPU threads."""
        recognizer_bytes = estimate_recognizer_memory(self.settings.recognizer_choice, thread_count)
        return recognizer_bytes + self.settings.text_models.estimate_memory()

    def bind_device(self, device: Device) -> Callable[[Task[Chapter]], ChapterClips]:
        """Return the function that processes one chapter on `device`."""
        return ChapterWorker(self.work_directory, self.settings, device).process_chapter


class ChapterWorker:
    """Processes chapters with models that are loaded lazily on one device."""

    def __init__(
        self, work_directory: WorkDirectory, settings: BookSettings, device: Device
    ) -> None:
        self.work_directory, self.settings = work_directory, settings
        embedder_choice, text_model_config = settings.embedder_choice, settings.text_models
        self.recognizer = create_lazy_recognizer(
            settings.recognizer_choice, settings.language, device, settings.precision
        )
        self.embedder = device.create_lazy_model(embedder_choice.record, embedder_choice.load)
        self.text_models = device.create_lazy_model(
            text_model_config.identity, text_model_config.load
        )
        self.vad = device.create_lazy_model(get_silero_identity(), load_silero)
        self.overlap_detector = create_lazy_detector(settings.overlap_checkpoint, device)
        self.dnsmos = LazyModel(get_dnsmos_identity(), Dnsmos) if settings.dnsmos else None
        # The chapters of a book are consecutive, so one cache entry suffices.
        self.load_book_text = lru_cache(1)(partial(BookText, language=settings.language_rules))

    @contextmanager
    def open_context(self, task: Task[Chapter], track: Track) -> Iterator[ChapterContext]:
        """Yield the context of the chapter of `task`, whose decoded audio is `track`."""
        work_directory, audio_digest, settings = (
            self.work_directory,
            task.audio_digest,
            self.settings,
        )
        book_text = (
            self.load_book_text(task.job.text_paths, task.job.is_text_inferred)
            if task.job.text_paths
            else None
        )
        can_score_text = (
            settings.preset.uses_auxiliary_data and settings.recognizer_choice.gives_likelihoods
        )
        with (
            CachedRecognizer(
                work_directory, audio_digest, self.recognizer, track, can_score_text
            ) as recognizer,
            InferenceCache(work_directory, audio_digest, self.vad) as vad_cache,
            InferenceCache(work_directory, audio_digest, self.embedder) as embedding_cache,
            InferenceCache(work_directory, audio_digest, self.overlap_detector) as overlap_cache,
            InferenceCache(work_directory, audio_digest, self.text_models) as text_model_cache,
        ):
            speech_spans = vad_cache.get_or_compute(
                "speech", list[Span], lambda model: find_speech_spans(model, track)
            )
            yield ChapterContext(
                track,
                compute_vad_loudness(track, speech_spans),
                settings.language_rules,
                recognizer,
                embedding_cache,
                settings.embedder_choice.calibration,
                overlap_cache,
                CachedTextModels(settings.text_models, text_model_cache),
                book_text,
                settings.duration_range,
            )

    def _compute_dnsmos_scores(
        self, audio_digest: str, track: Track, clip_spans: list[Span]
    ) -> list[DnsmosScores | None]:
        def predict_scores(model: Dnsmos, uncached_spans: list[Span]) -> list[DnsmosScores]:
            return model.predict_scores([track.read(span) for span in uncached_spans])

        if not self.dnsmos:
            return [None] * len(clip_spans)
        with InferenceCache(self.work_directory, audio_digest, self.dnsmos) as cache:
            return list(
                cache.get_or_compute_many(clip_spans, DnsmosScores, predict_scores, CLIP_BATCH_SIZE)
            )

    def process_chapter(self, task: Task[Chapter]) -> ChapterClips:
        """Segment the chapter of `task`, cache its clip audio and return its clips."""
        bandwidth_meter, tags = BandwidthMeter(), read_tags(task.job.audio_path)
        with (
            decode_recording(
                self.work_directory, task, self.settings.sample_rate, [bandwidth_meter]
            ) as (track, clip_writer),
            self.open_context(task, track) as context,
        ):
            candidates, dropped_samples = [], Counter[str]()
            tone_spans = find_tones(track)
            for candidate in self.settings.preset.find_clips(context):
                if drop_reason := _find_drop_reason(candidate, context, tone_spans):
                    dropped_samples[drop_reason] += max(0, candidate.span.length)
                else:
                    candidates.append(candidate)
            word_spans = (word.span for candidate in candidates for word in candidate.words)
            overlap_spans = find_overlaps(context.overlap_cache, context.track, word_spans)
            dnsmos_scores_by_clip = self._compute_dnsmos_scores(
                task.audio_digest, context.track, [candidate.span for candidate in candidates]
            )
            clips = [
                _create_clip(
                    candidate, context, bandwidth_meter, tags, overlap_spans, dnsmos_scores
                )
                for candidate, dnsmos_scores in zip(candidates, dnsmos_scores_by_clip, strict=True)
            ]
            clip_writer.cut_clips(clip.span for clip in clips)
            recognizer = context.recognizer
            metadata = RecordingMetadata.from_recognizer(recognizer)
            return ChapterClips(
                metadata,
                clips,
                dict(dropped_samples),
                bandwidth_meter.min_sample_rate,
                recognizer.requested_window_count,
            )


def _find_drop_reason(
    candidate: CandidateClip, context: ChapterContext, tone_spans: Sequence[Span]
) -> str | None:
    if candidate.is_hallucinated or candidate.span.length < MIN_CLIP_SAMPLES:
        return HALLUCINATION_REASON
    if context.track.diagnostics.overlaps_damage(candidate.span):
        return DAMAGE_REASON
    if compute_total_overlap(tone_spans, candidate.span):
        return TONE_REASON
    text = " ".join(word.text for word in candidate.words)
    return (
        language_code := find_likelier_language(text, context.language.code)
    ) and f"{OTHER_LANGUAGE_REASON} ({language_code})"


def _join_spoken_forms(texts: Sequence[str], spoken_forms: Sequence[str | None]) -> str | None:
    parts: list[str] = []
    for text, spoken_form, next_text in zip(texts, spoken_forms, [*texts[1:], ""], strict=True):
        if spoken_form is None:
            return None
        parts.append(
            format_spoken_word(
                text, spoken_form, not parts, not strip_punctuation(next_text)[:1].islower()
            )
        )
    return " ".join(parts)


def _create_hypothesis_text(candidate: CandidateClip, context: ChapterContext) -> ClipText:
    texts = context.text_models.restore_punctuation(
        [word.text for word in candidate.words], candidate.completion_status == COMPLETE
    )
    end_offsets = accumulate(len(text) + 1 for text in texts)
    return ClipText(
        " ".join(texts),
        _join_spoken_forms(texts, candidate.spoken_forms)
        if candidate.spoken_forms
        else context.language.get_default_spoken_text(texts),
        [word.span for word in candidate.words],
        [(end - len(text) - 1, end - 1) for text, end in zip(texts, end_offsets, strict=True)],
        list(candidate.word_scores) or [None] * len(texts),
        list(candidate.word_error_probabilities) or [None] * len(texts),
    )


def _create_clip(
    candidate: CandidateClip,
    context: ChapterContext,
    bandwidth_meter: BandwidthMeter,
    tags: Tags,
    overlap_spans: list[Span],
    dnsmos_scores: DnsmosScores | None,
) -> Clip:
    words, span, track = candidate.words, candidate.span, context.track
    audio_metrics = compute_signal_metrics(track, context.loudness, bandwidth_meter, span)
    overlap_seconds = compute_total_overlap(overlap_spans, span) / SAMPLE_RATE
    return Clip(
        span=span,
        chapter_title=tags.get_chapter_title(span.middle / SAMPLE_RATE),
        raw_text=" ".join(part.text for word in words for part in word.parts),
        hypothesis=_create_hypothesis_text(candidate, context),
        reference=candidate.reference,
        match_score=candidate.match_score,
        completion_status=candidate.completion_status,
        has_clean_cuts=candidate.has_clean_cuts,
        is_single_speaker=candidate.is_single_speaker,
        overlap_seconds=overlap_seconds,
        asr_confidence=round(fmean(word.confidence for word in words), 4),
        word_confidence=round(candidate.word_confidence, 4),
        audio_metrics=audio_metrics,
        dnsmos_scores=dnsmos_scores,
        audio_quality_score=compute_audio_quality(
            track.read(span) * (0.95 / track.peak_amplitude), audio_metrics.has_music
        ),
        speech_seconds=candidate.speech_seconds,
        embedding_bytes=np.asarray(candidate.embedding, "<f2").tobytes(),
    )
