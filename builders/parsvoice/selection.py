"""The select stage: applies speakers, splits and thresholds, without loading models or audio."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from builders.alignment.verifier import MIN_VERIFICATION_SCORE
from builders.audio.span import SAMPLE_RATE
from builders.cache.work_directory import WorkDirectory
from builders.errors import format_list
from builders.execution.tasks import Task
from builders.parsvoice.catalog import Chapter
from builders.parsvoice.clips import ChapterClips, Clip
from builders.parsvoice.corpus import PERSIAN, TEXT_SOURCE_RECOGNIZER
from builders.parsvoice.duplicates import TranscriptSignature
from builders.parsvoice.rows import create_clip_row, get_row_key
from builders.parsvoice.settings import BookSettings
from builders.parsvoice.speaker_assignment import ClipSpeakers, HeldOutSpeakers
from builders.pipeline.candidates import (
    Columns,
    extract_columns,
    find_failed_conditions,
)
from builders.pipeline.correction_records import NO_REVIEW, RecordingReview, find_reject_reason
from builders.pipeline.recording_reports import create_recording_report
from builders.pipeline.totals import BuildTotals
from builders.release.schema import MAX_OVERLAP_SECONDS
from builders.release.write.shards import Partition, RecordingRows, Row
from builders.speakers import local_clustering
from builders.speakers.calibration import SimilarityStatistics
from builders.speakers.labels import UNIDENTIFIED
from builders.speakers.local_clustering import LocalSpeakers
from builders.speech.embedders import Calibration

MIN_USABLE_SNR_DB, MIN_CLEAN_SNR_DB, MAX_CLIPPED_FRACTION = 15.0, 30.0, 0.05
MIN_ALIGNED_FRACTION = 0.1  # of a book's speech; below it, an inferred text is ignored
NON_SPEECH_REASON = "pauses, music and unrecognised audio"

ChapterTasks = Sequence[Task[Chapter]]


def _compute_quality_level(clip: Clip) -> int:
    """Return the suitability of `clip` for a speaker centroid: 0 (unusable), 1 or 2 (clean).

    In strong noise, the embeddings of different speakers are similar.
    """
    audio_metrics = clip.audio_metrics
    if (
        not clip.is_single_speaker
        or clip.overlap_seconds > MAX_OVERLAP_SECONDS
        or audio_metrics.snr_db < MIN_USABLE_SNR_DB
        or audio_metrics.clipped_share > MAX_CLIPPED_FRACTION
    ):
        return 0
    return 1 + (audio_metrics.snr_db >= MIN_CLEAN_SNR_DB and not audio_metrics.has_music)


@dataclass(frozen=True)
class BookSummary:
    """The statistics, signatures and columns of one book, for the corpus-level steps."""

    similarity_statistics: SimilarityStatistics
    signatures: list[TranscriptSignature]  # per chapter
    is_text_ignored: bool  # the inferred text files do not match the audio
    # Per chapter, the result without its clips, and the columns of these clips.
    chapter_tables: list[tuple[ChapterClips, Columns]]


@dataclass(frozen=True)
class ChapterSelection:
    """The corpus-level columns and the reject reason of each candidate row of one chapter."""

    task: Task[Chapter]
    is_text_ignored: bool
    columns: Columns  # only the columns that depend on other chapters
    reject_reasons: list[str | None]


@dataclass(frozen=True)
class RowSelector:
    """Selects the rows of a book from the cached results of its chapters."""

    work_directory: WorkDirectory
    settings: BookSettings
    reviews: Mapping[str, RecordingReview] = field(default_factory=dict)  # by chapter name

    def _load_results(
        self, chapter_tasks: ChapterTasks
    ) -> Iterator[tuple[Task[Chapter], ChapterClips]]:
        return (
            (task, self.work_directory.load_result(task.key, ChapterClips))
            for task in chapter_tasks
        )

    def _create_rows(
        self, chapter: Chapter, result: ChapterClips, is_text_ignored: bool
    ) -> list[Row]:
        review, rows = self.reviews.get(chapter.name, NO_REVIEW), []
        for clip in result.clips:
            if is_text_ignored and chapter.is_text_inferred and not clip.is_replaced:
                clip = clip.without_reference()
            key, min_match_score = get_row_key(chapter, clip), self.settings.min_match_score
            if accepted_text := review.accepted_texts.get(key):
                is_reference = clip.reference and clip.reference.text == accepted_text
                min_match_score = -math.inf if is_reference else math.inf
            rows.append(
                create_clip_row(chapter, clip, min_match_score)
                | {"source_rate": result.source_rate, "review": review.find_review(key, clip.span)}
            )
        return rows

    def summarize_book(self, chapter_tasks: ChapterTasks) -> BookSummary:
        """Return the summary of the book whose chapters are `chapter_tasks`."""
        results = list(self._load_results(chapter_tasks))
        chapter_embeddings, signatures, samples_by_is_aligned = [], [], Counter[bool]()
        for task, result in results:
            clips = [clip for clip in result.clips if _compute_quality_level(clip)]
            speech_seconds = np.array([clip.speech_seconds for clip in clips], np.float32)
            chapter_embeddings.append(
                (np.array([clip.speaker_embedding for clip in clips]), speech_seconds)
            )
            signatures.append(
                TranscriptSignature.from_clips(result.clips, result.metadata.duration_seconds)
            )
            for clip in result.clips if task.job.text_paths and task.job.is_text_inferred else ():
                samples_by_is_aligned[bool(clip.reference)] += clip.span.length
        is_text_ignored = (
            samples_by_is_aligned[True] < MIN_ALIGNED_FRACTION * samples_by_is_aligned.total()
        )
        column_names = {
            "duration",
            "match_score",
            *(condition.column for condition in self.settings.conditions),
        }
        chapter_tables = []
        for task, result in results:
            rows = self._create_rows(task.job, result, is_text_ignored)
            columns = extract_columns(rows, column_names) | {
                "word_count": np.array([len(row["words"]) for row in rows], np.int32),
                "review": np.array([row["review"] for row in rows], object),
                "is_from_book": np.array(
                    [row["text_source"] != TEXT_SOURCE_RECOGNIZER for row in rows], bool
                ),
            }
            chapter_tables.append((replace(result, clips=[]), columns))
        return BookSummary(
            SimilarityStatistics.from_recordings(chapter_embeddings),
            signatures,
            is_text_ignored,
            chapter_tables,
        )

    def find_local_speakers(
        self, chapter_tasks: ChapterTasks, calibration: Calibration
    ) -> LocalSpeakers | None:
        """Cluster the clips of `chapter_tasks` with `calibration`, or return None if empty."""
        clip_features = [
            (clip.speaker_embedding, clip.speech_seconds, _compute_quality_level(clip))
            for _, result in self._load_results(chapter_tasks)
            for clip in result.clips
        ]
        if not clip_features:
            return None
        embeddings, speech_seconds, quality_levels = map(np.array, zip(*clip_features, strict=True))
        preset = self.settings.preset
        return preset.find_local_speakers(
            embeddings, speech_seconds.astype(np.float32), quality_levels, calibration
        )

    def select_rows(
        self,
        chapter_tasks: ChapterTasks,
        book_summary: BookSummary,
        clip_speakers: ClipSpeakers,
        duplicate_indices: Iterator[tuple[set[int], set[int]]],
    ) -> Iterator[tuple[ChapterSelection, BuildTotals]]:
        """Apply the conditions to a book, and yield the selection and totals of each chapter.

        `book_summary` and `clip_speakers` describe the clips of `chapter_tasks`.
        `duplicate_indices` yields the clip indices of each chapter's announcements and copies.
        """
        stop = 0
        for task, (result, columns) in zip(chapter_tasks, book_summary.chapter_tables, strict=True):
            clip_indices = np.arange(len(columns["duration"]))
            start, stop = stop, stop + len(clip_indices)
            (announcement_indices, copied_indices), speaker_ids = (
                next(duplicate_indices),
                clip_speakers.ids[start:stop],
            )
            confidences = [
                round(confidence, 3)
                for confidence in clip_speakers.confidences[start:stop].tolist()
            ]
            corpus_columns: Columns = {
                "global_speaker_id": speaker_ids,
                "speaker_confidence": np.where(speaker_ids == UNIDENTIFIED, 0.0, confidences),
                "is_announcement": np.isin(clip_indices, list(announcement_indices))
                & ~columns["is_from_book"],
                "is_copy": np.isin(clip_indices, list(copied_indices)),
            }
            columns = columns | corpus_columns
            failed_conditions = find_failed_conditions(
                self.settings.conditions, columns, len(clip_indices)
            )
            reject_reasons = list(
                map(find_reject_reason, columns["review"], failed_conditions, strict=True)
            )
            yield (
                ChapterSelection(
                    task, book_summary.is_text_ignored, corpus_columns, reject_reasons
                ),
                _compute_totals(task.job, result, columns, reject_reasons),
            )

    def _choose_unidentified_split(
        self, clip: Clip, book_splits: Counter[str], held_out_speakers: HeldOutSpeakers
    ) -> str:
        """Return the split of a `clip` whose speaker is unidentified.

        The clip is excluded from `train` if `book_splits` contains a held-out split, or if its
        embedding is similar to one of `held_out_speakers`.
        """
        if split := next(
            (split for split, _ in book_splits.most_common() if split != "train"), None
        ):
            return split
        embedding = local_clustering.apply_duration_correction(
            clip.speaker_embedding[None],
            np.array([clip.speech_seconds]),
            held_out_speakers.calibration,
        )[0]
        if (
            held_out_speakers.splits
            and (similarities := held_out_speakers.centroids @ embedding).max()
            >= held_out_speakers.calibration.local_merge_threshold
            - held_out_speakers.calibration.similarity_margin
        ):
            return held_out_speakers.splits[int(similarities.argmax())]
        return "train"

    def iter_rows(
        self,
        selections: Sequence[ChapterSelection],
        splits: Mapping[str, str],
        held_out_speakers: HeldOutSpeakers,
    ) -> Iterator[RecordingRows]:
        """Yield the rows of each of `selections`, grouped by config and split.

        `splits` maps speaker ids to splits. `held_out_speakers` determines the split of
        unidentified clips.
        """
        speaker_ids = np.concatenate(
            [selection.columns["global_speaker_id"] for selection in selections]
        )
        book_splits = Counter(
            splits[str(speaker_id)] for speaker_id in speaker_ids if speaker_id != UNIDENTIFIED
        )
        for selection in selections:
            task, rows_by_partition = selection.task, defaultdict[Partition, list[Row]](list)
            result = self.work_directory.load_result(task.key, ChapterClips)
            rows = self._create_rows(task.job, result, selection.is_text_ignored)
            for index, clip in sorted(enumerate(result.clips), key=lambda item: item[1].span):
                row = rows[index] | {
                    column_name: values[index].item()
                    for column_name, values in selection.columns.items()
                }
                split = splits.get(
                    str(row["global_speaker_id"])
                ) or self._choose_unidentified_split(clip, book_splits, held_out_speakers)
                row["reject_reason"] = selection.reject_reasons[index]
                rows_by_partition["asr" if row["reject_reason"] else "tts", split].append(row)
            yield RecordingRows(task.job.audio_path, task.audio_digest, dict(rows_by_partition))


def _compute_totals(
    chapter: Chapter,
    result: ChapterClips,
    columns: Columns,
    reject_reasons: Sequence[str | None],
) -> BuildTotals:
    metadata, kept_seconds = result.metadata, {"tts": 0.0, "asr": 0.0}
    totals = BuildTotals(
        precisions={metadata.precision}, recognition_count=result.recognition_count
    )
    column_values = (
        columns[column_name].tolist()
        for column_name in ("duration", "global_speaker_id", "word_count")
    )
    for seconds, speaker_id, word_count, reject_reason in zip(
        *column_values, reject_reasons, strict=True
    ):
        totals.word_counts["hypothesis"] += word_count
        totals.samples_by_speaker[str(speaker_id)] += round(seconds * SAMPLE_RATE)
        kept_seconds["asr"] += seconds
        if reject_reason:
            totals.seconds_lost[reject_reason] += seconds
        else:
            kept_seconds["tts"] += seconds
    dropped_seconds = {
        reason: sample_count / SAMPLE_RATE
        for reason, sample_count in result.dropped_samples.items()
    }
    totals.seconds_lost.update(dropped_seconds)
    totals.seconds_lost[NON_SPEECH_REASON] = max(
        0, metadata.duration_seconds - kept_seconds["asr"] - sum(dropped_seconds.values())
    )
    diagnosis = None if reject_reasons or dropped_seconds else "no speech was recognised in it"
    if reject_reasons and (columns["match_score"] == MIN_VERIFICATION_SCORE).all():
        diagnosis = (
            f"its speech was not found in {format_list(path.name for path in chapter.text_paths)}"
        )
    totals.recording_reports.append(
        create_recording_report(
            chapter.name, PERSIAN, metadata, kept_seconds, totals.seconds_lost, diagnosis
        )
    )
    return totals
