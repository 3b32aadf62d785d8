"""Aligns one recording with its transcript, by the stages of a build but without a release."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from builders.alignment.aligned_text import (
    find_min_score,
    get_tokens,
    locate_words,
)
from builders.alignment.aligned_word import AlignedWord
from builders.alignment.error_model import combine_probabilities
from builders.alignment.run_segmentation import find_sentence_ranges
from builders.audio.span import SAMPLE_RATE, Span, to_samples
from builders.cache.work_directory import WorkDirectory
from builders.errors import InputError
from builders.execution.tasks import SkippedFiles, Task
from builders.log import log_notice
from builders.parczech.candidates import load_candidate_table
from builders.parczech.corpus import CZECH
from builders.parczech.distances import compute_word_distance
from builders.parczech.manifest import create_pair
from builders.parczech.processing import PairProcessor
from builders.parczech.recording_pair import ProcessedPair, RecordingPair
from builders.parczech.selection import RowSelector
from builders.parczech.settings import CzechSettings
from builders.pipeline.file_types import is_audio, is_text
from builders.pipeline.processing import ProcessingStage
from builders.pipeline.summary import format_recording_report
from builders.pipeline.text_language import exclude_other_languages
from builders.release.tools.export_alignment import check_alignment_path, write_alignment
from builders.text.files import reject_url
from builders.text.timed_text import Alignment, TimedSentence, TimedWord
from builders.text.transcript import join_tokens

NOT_FOUND_REASON = "not found in the audio"
MIN_WORD_SAMPLES = to_samples(0.002)  # a shorter span may be empty once it is rounded


def _to_seconds(span: Span) -> tuple[float, float]:
    return round(span.start / SAMPLE_RATE, 3), round(span.end / SAMPLE_RATE, 3)


def _is_confirmed(word: AlignedWord, min_score: float) -> bool:
    """Return whether the audio confirms `word`.

    A word that equals its hypothesis can score below `min_score` only for a disfluency beside it.
    """
    is_exact_match = bool(word.hypothesis) and not compute_word_distance(word)
    return bool(word.span) and (is_exact_match or (word.score or 0.0) >= min_score)


def _create_words(
    words: Sequence[AlignedWord], min_score: float, bounds: Span
) -> tuple[list[TimedWord], list[Span]]:
    """Return the word tokens of the sentence `words`, and the spans of those aligned to speech.

    Times are monotonic and within `bounds`. If fewer than half of the words reach `min_score`, none
    has times, since short words match by chance.
    """
    text, (spans, character_ranges) = join_tokens(get_tokens(words)), locate_words(words)
    token_words = [word for word in words for token in word.tokens if token.is_word]
    is_found = 2 * sum(_is_confirmed(word, min_score) for word in token_words) >= len(token_words)
    timed_words, speech_spans, position = [], [], bounds.start
    for word, span, (start, end) in zip(token_words, spans, character_ranges, strict=True):
        times: tuple[float | None, float | None] = None, None
        if is_found and span:
            span = Span(max(position, bounds.clamp(span.start)), bounds.clamp(span.end))
            if span.length >= MIN_WORD_SAMPLES:
                speech_spans.append(span)
                if _is_confirmed(word, min_score):
                    times, position = _to_seconds(span), span.end
        score = find_min_score([word.score])
        timed_words.append(
            TimedWord(
                text[start:end],
                *times,
                score,
                start,
                end,
                combine_probabilities([word.error_probability]),
            )
        )
    return timed_words, speech_spans


def _generate_sentences(
    result: ProcessedPair, reasons: Mapping[str, str | None], min_score: float
) -> Iterator[TimedSentence]:
    """Yield every reference sentence of `result`; a word below `min_score` has no times.

    `reasons` has the reject reason of each candidate row, by id.
    """
    bounds = Span(0, to_samples(result.metadata.duration_seconds))
    for word_range in find_sentence_ranges(result.aligned_words):
        words = result.aligned_words[word_range.start : word_range.stop]
        tokens, (timed_words, spans) = get_tokens(words), _create_words(words, min_score, bounds)
        row_reasons = [reasons[token.id] for token in tokens if token.id in reasons]
        times: tuple[float | None, float | None] = None, None
        if spans:
            bounds = Span(max(span.end for span in spans), bounds.end)
            times = _to_seconds(Span(min(spans).start, bounds.start))
        yield TimedSentence(
            join_tokens(tokens),
            *times,
            tokens[0].speaker,
            find_min_score(word.score for word in words),
            next(filter(None, row_reasons), None) if row_reasons and spans else NOT_FOUND_REASON,
            timed_words,
            combine_probabilities(word.error_probability for word in words),
        )


def _process_pair(
    pair: RecordingPair, work_directory: WorkDirectory, settings: CzechSettings
) -> Task[RecordingPair]:
    """Return the task of `pair` after processing it, or raise `InputError` with the cause."""
    stage = ProcessingStage(
        PairProcessor(work_directory, settings), work_directory, settings.execution, is_strict=True
    )
    stage.plan_tasks([pair])
    exclude_other_languages(stage.text_languages, settings.language, SkippedFiles())
    # No clip is written, so none is cached.
    stage.tasks = [replace(task, reserved_bytes=float("inf")) for task in stage.tasks]
    stage.run_tasks(CZECH.name)
    return stage.tasks[0]


def _check_paths(audio_path: Path, transcript_path: Path, output_path: Path | None) -> None:
    for path in (audio_path, transcript_path):
        reject_url(path)
        if not path.is_file():
            raise InputError(f"{path}: {'not a file' if path.exists() else 'no such file'}")
        if output_path and output_path.exists() and output_path.samefile(path):
            raise InputError(f"--out {output_path}: it is an input; specify another file")
    if is_text(audio_path) or is_audio(transcript_path):
        raise InputError(
            f"{audio_path}, {transcript_path}: specify the recording first, and then its transcript"
        )
    if output_path:
        check_alignment_path(output_path)


def align_recording(
    audio_path: Path, transcript_path: Path, output_path: Path | None, settings: CzechSettings
) -> Alignment:
    """Return the alignment of the files at `audio_path` and `transcript_path` with `settings`.

    It is also written to `output_path`, unless that is None.
    """
    _check_paths(audio_path, transcript_path, output_path)
    work_directory = WorkDirectory.open(settings.work_directory_path)
    pair = create_pair(audio_path, transcript_path, "", audio_path.parent, settings.language)
    task = _process_pair(pair, work_directory, settings)
    (selection,), totals = RowSelector(work_directory, settings).select_rows([task], {})
    candidates = load_candidate_table(work_directory, task, settings).candidates
    reasons = {
        candidate.row["id"]: reason
        for candidate, reason in zip(candidates, selection.reject_reasons, strict=True)
        if candidate.config == "segmented"
    }
    result, (report,) = (
        work_directory.load_result(task.key, ProcessedPair),
        totals.recording_reports,
    )
    sentences = list(_generate_sentences(result, reasons, settings.run_limits.min_score))
    if all(sentence.start is None for sentence in sentences):
        raise InputError(
            f"No sentence of {transcript_path} was found in {format_recording_report(report)}"
        )
    for note in report.notes:
        log_notice(f"{pair.name}: {note}")
    duration_seconds = round(result.metadata.duration_seconds, 3)
    alignment = Alignment(pair.name, duration_seconds, settings.language, sentences)
    if output_path:
        write_alignment(alignment, output_path)
    return alignment
