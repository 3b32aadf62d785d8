"""Processes one recording: transcribes it, aligns its transcript and verifies the mismatches."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from builders.alignment.aligned_word import AlignedWord
from builders.alignment.second_opinion import apply_second_opinion
from builders.alignment.verifier import MIN_VERIFICATION_SCORE
from builders.audio.windows import Window
from builders.cache.storage import compute_fingerprint
from builders.cache.work_directory import WorkDirectory
from builders.errors import InputError, ModelError
from builders.execution.tasks import Task, TextLanguage
from builders.inference.cached_recognizer import CachedRecognizer, create_lazy_recognizer
from builders.inference.inference_cache import Device, InferenceCache, LazyModel
from builders.inference.overlap_detection import create_lazy_detector, find_overlaps
from builders.parczech.candidates import create_candidate_table
from builders.parczech.parliament import identify_component_language
from builders.parczech.recording_pair import ProcessedPair, RecordingPair, format_span_key
from builders.parczech.settings import CzechSettings
from builders.parczech.thresholds import MAX_CLIP_SECONDS
from builders.pipeline.decoding import decode_recording
from builders.pipeline.recording_reports import RecordingMetadata
from builders.pipeline.text_language import identify_file_language
from builders.speakers.utterances import embed_utterances, find_cluster_changes
from builders.speakers.voice_changes import find_voice_changes, split_turns_at_changes
from builders.speech.batch_recognizer import BatchRecognizer
from builders.speech.embedders import Embedder
from builders.speech.overlap import OverlapDetector
from builders.speech.recognizers import estimate_recognizer_memory
from builders.text.transcript import Token

METHOD_VERSION = 6  # tests/test_method_versions.py fails when this must be incremented


@dataclass(frozen=True)
class PairProcessor:
    """The `RecordingProcessor` of ParCzech4Speech."""

    work_directory: WorkDirectory
    settings: CzechSettings

    @property
    def version(self) -> int:
        """The method version, which is part of each result's cache key."""
        return METHOD_VERSION

    def compute_key(self, job: RecordingPair) -> str:
        """Return a hash of the settings and transcript that the result of `job` depends on."""
        settings = self.settings
        method_settings = (
            settings.language,
            settings.preset.name,
            settings.models,
            settings.precision,
        )
        second_pass_key = settings.has_second_pass and settings.run_limits.min_words
        return compute_fingerprint(
            method_settings,
            settings.language_rules.lexicon,
            second_pass_key,
            job.transcript.compute_digest(self.work_directory),
        )

    def identify_text_language(self, job: RecordingPair) -> dict[str, TextLanguage]:
        """Map the name of `job` to its transcript's language."""
        path, expected_code = job.transcript.path, self.settings.language
        if self.settings.manifest:
            return {job.name: identify_file_language(self.work_directory, path, expected_code)}
        detected_code = self.work_directory.get_cached(
            path,
            f"language against {expected_code}",
            partial(identify_component_language, expected_code),
            str,
        )
        return {job.name: TextLanguage(path, detected_code)}

    def estimate_model_memory(self, thread_count: int) -> float:
        """Return the bytes that the recognisers need in a worker with `thread_count` threads."""
        recognizer_choices = self.settings.recognizer_choice, self.settings.second_recognizer_choice
        return sum(
            estimate_recognizer_memory(choice, thread_count) for choice in recognizer_choices
        )

    def bind_device(self, device: Device) -> Callable[[Task[RecordingPair]], ProcessedPair]:
        """Return the function that processes one task, with models loaded lazily on `device`."""
        settings, second_choice = self.settings, self.settings.second_recognizer_choice
        model = create_lazy_recognizer(
            settings.recognizer_choice, settings.language, device, settings.precision
        )
        second_model = (
            create_lazy_recognizer(second_choice, settings.language, device)
            if second_choice
            else None
        )
        embedder = settings.embedder_choice
        return partial(
            self._process_recording,
            model,
            second_model,
            create_lazy_detector(settings.overlap_checkpoint, device),
            device.create_lazy_model(embedder.record, embedder.load) if embedder else None,
        )

    def _process_recording(
        self,
        model: LazyModel[BatchRecognizer],
        second_model: LazyModel[BatchRecognizer] | None,
        overlap_detector: LazyModel[OverlapDetector],
        embedder: LazyModel[Embedder] | None,
        task: Task[RecordingPair],
    ) -> ProcessedPair:
        settings, audio_digest, tokens = (
            self.settings,
            task.audio_digest,
            task.job.transcript.load_document().unresolved_tokens,
        )
        with decode_recording(self.work_directory, task, settings.sample_rate) as (
            track,
            clip_cutter,
        ):
            with CachedRecognizer(
                self.work_directory, audio_digest, model, track, settings.uses_likelihoods
            ) as recognizer:
                aligned_words = self._align_tokens(tokens, recognizer, task.job) if tokens else []
            with InferenceCache(
                self.work_directory, audio_digest, overlap_detector
            ) as overlap_cache:
                word_spans = (
                    aligned_word.span
                    for aligned_word in aligned_words
                    if aligned_word.span
                    and (aligned_word.score or 0) > MIN_VERIFICATION_SCORE
                    and aligned_word.tokens
                )
                overlap_spans = find_overlaps(overlap_cache, track, word_spans)
                if settings.preset.checks_voices:
                    voice_changes = find_voice_changes(overlap_cache, track, aligned_words)
                    aligned_words = split_turns_at_changes(aligned_words, voice_changes)
            utterances = []
            if embedder and settings.embedder_choice:
                with InferenceCache(self.work_directory, audio_digest, embedder) as cache:
                    utterances = embed_utterances(cache, track, aligned_words, overlap_spans)
                voice_changes = find_cluster_changes(
                    utterances, settings.embedder_choice.calibration
                )
                aligned_words = split_turns_at_changes(aligned_words, voice_changes)
            second_pass_hypotheses, metadata = {}, RecordingMetadata.from_recognizer(recognizer)
            if second_model:
                with CachedRecognizer(
                    self.work_directory, audio_digest, second_model, track
                ) as second_recognizer:
                    if settings.has_second_pass:
                        second_pass_hypotheses = self._run_second_pass(
                            aligned_words, second_recognizer
                        )
                    else:
                        aligned_words = apply_second_opinion(
                            aligned_words, second_recognizer, settings.language_rules
                        )
                metadata.failed_windows.extend(
                    RecordingMetadata.from_recognizer(second_recognizer).failed_windows
                )
            result = ProcessedPair(metadata, aligned_words, overlap_spans, second_pass_hypotheses)
            result = replace(result, utterances=utterances)
            candidate_table = create_candidate_table(self.work_directory, task, result, settings)
            clip_cutter.cut_clips(candidate.span for candidate in candidate_table.candidates)
            return result

    def _align_tokens(
        self, tokens: Sequence[Token], recognizer: CachedRecognizer, pair: RecordingPair
    ) -> list[AlignedWord]:
        try:
            return self.settings.preset.align_tokens(
                tokens, recognizer, self.settings.language_rules
            )
        except ModelError:
            raise
        except InputError as error:
            raise InputError(f"{pair.audio_path}: {error}") from error

    def _run_second_pass(
        self, aligned_words: Sequence[AlignedWord], recognizer: CachedRecognizer
    ) -> dict[str, str]:
        preset = self.settings.preset
        segments = (
            *preset.segment_sentences(aligned_words),
            *preset.segment_runs(aligned_words, self.settings.run_limits, []),
        )
        spans = sorted(
            {segment.span for segment in segments if segment.span.seconds <= 3 * MAX_CLIP_SECONDS}
        )
        return {
            format_span_key(transcription.window.span): " ".join(
                word.text for word in transcription.words
            )
            for transcription in recognizer.recognize_windows([Window((span,)) for span in spans])
        }
