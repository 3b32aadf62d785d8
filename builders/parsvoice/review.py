"""Applies a reviewer's corrections to the clips of one chapter."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from builders.alignment.aligned_text import (
    find_min_score,
)
from builders.alignment.aligned_word import AlignedWord
from builders.alignment.replacement import tokenize_replacement
from builders.alignment.transcript_alignment import align_to_hypothesis
from builders.alignment.verifier import MIN_VERIFICATION_SCORE
from builders.audio.span import Span
from builders.cache.storage import compute_fingerprint
from builders.cache.work_directory import WorkDirectory
from builders.errors import InputError
from builders.execution.tasks import Task, compute_result_key
from builders.inference.gap_decoding import recognize_span
from builders.inference.inference_cache import Device
from builders.parsvoice.catalog import Chapter
from builders.parsvoice.chapter_context import ChapterContext
from builders.parsvoice.clips import ChapterClips, Clip, ClipText
from builders.parsvoice.processing import ChapterProcessor, ChapterWorker
from builders.parsvoice.rows import get_row_key
from builders.pipeline.correction_records import Replacement, RowIdentity
from builders.pipeline.decoding import decode_recording
from builders.speech.hypothesis import RecognizedWord


def list_rows(
    work_directory: WorkDirectory, task: Task[Chapter], rejected_spans: Sequence[Span]
) -> list[RowIdentity]:
    """Return the candidate rows of `task`, which do not depend on `rejected_spans`."""
    return [
        RowIdentity(
            *get_row_key(task.job, clip),
            task.job.name,
            task.audio_digest,
            clip.span,
            tuple(text.text for text in (clip.reference, clip.hypothesis) if text),
        )
        for clip in work_directory.load_result(task.key, ChapterClips).clips
    ]


def _find_hypothesis_words(span: Span, context: ChapterContext) -> list[RecognizedWord]:
    """Return the hypothesis words in `span`, from the chapter's windows that overlap it."""
    words = recognize_span(span, context.recognizer, context.loudness)
    return [word for word in words if span.clamp(word.span.middle) == word.span.middle]


def _score_hypothesis_words(
    hypothesis: ClipText, aligned_words: Sequence[AlignedWord]
) -> list[float | None]:
    """Return, for each word of `hypothesis`, the minimum score of the nearest `aligned_words`."""
    positions = [span.middle if span else 0 for span in hypothesis.word_spans]
    scores: list[list[float | None]] = [[] for _ in positions]
    index = 0
    for word in aligned_words:
        if word.span:
            distances = [abs(position - word.span.middle) for position in positions]
            index = distances.index(min(distances))
        scores[index].append(word.score)
    return list(map(find_min_score, scores))


def _replace_reference(clip: Clip, text: str, context: ChapterContext) -> Clip:
    """Return `clip` with the reference `text`, verified against the audio of the clip alone."""
    # The clip keeps its span, so speech before or after the text is a mismatch.
    aligned_words = [
        replace(word, score=MIN_VERIFICATION_SCORE) if word.score is None else word
        for word in align_to_hypothesis(
            tokenize_replacement(text, context.language),
            _find_hypothesis_words(clip.span, context),
            context.recognizer,
            context.language,
        )
    ]
    return replace(
        clip,
        reference=ClipText.from_aligned_words(aligned_words),
        hypothesis=replace(
            clip.hypothesis, word_scores=_score_hypothesis_words(clip.hypothesis, aligned_words)
        ),
        match_score=find_min_score(word.score for word in aligned_words) or 0.0,
        has_clean_cuts=clip.has_clean_cuts
        and not any(word.precedes_unaligned_speech for word in aligned_words[:-1]),
        is_replaced=True,
    )


@dataclass(frozen=True)
class ChapterReplacer(ChapterProcessor):
    """Applies `replacements` to the cached uncorrected result of a chapter."""

    replacements: Mapping[str, Sequence[Replacement]]  # by chapter name

    def compute_key(self, job: Chapter) -> str:
        """Return a hash of the dependencies of the result of `job`, with its replacements."""
        return compute_fingerprint(super().compute_key(job), self.replacements[job.name])

    def bind_device(self, device: Device) -> Callable[[Task[Chapter]], ChapterClips]:
        """Return the function that corrects one chapter on `device`."""
        return partial(
            self._replace_references, ChapterWorker(self.work_directory, self.settings, device)
        )

    def _replace_references(self, worker: ChapterWorker, task: Task[Chapter]) -> ChapterClips:
        work_directory, settings, chapter = self.work_directory, self.settings, task.job
        result = work_directory.load_result(
            compute_result_key(
                ChapterProcessor(work_directory, settings), chapter, task.audio_digest
            ),
            ChapterClips,
        )
        texts = {
            replacement.key: replacement.text for replacement in self.replacements[chapter.name]
        }
        with (
            decode_recording(work_directory, task, settings.sample_rate) as (track, _),
            worker.open_context(task, track) as context,
        ):
            clips = [
                _replace_reference(clip, text, context)
                if (text := texts.get(get_row_key(chapter, clip)))
                else clip
                for clip in result.clips
            ]
            if failure := next(iter(context.recognizer.failed_windows.values()), None):
                raise InputError(
                    f"{chapter.audio_path}: a replacement was not verified ({failure})"
                )
        return replace(result, clips=clips)
