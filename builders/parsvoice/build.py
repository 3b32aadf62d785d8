"""Runs the ParsVoice build, from validated settings to a release."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory

from builders.audio.span import SAMPLE_RATE
from builders.cache.work_directory import WorkDirectory
from builders.errors import InputError, format_count, format_list
from builders.execution.parallel import map_parallel
from builders.execution.tasks import SkippedFiles, Task
from builders.log import log_notice
from builders.parsvoice.book_text import BookText
from builders.parsvoice.catalog import Book, Chapter, read_chapters
from builders.parsvoice.corpus import DNSMOS_COLUMNS, PERSIAN
from builders.parsvoice.duplicates import find_announcements, find_copies
from builders.parsvoice.processing import OTHER_LANGUAGE_REASON, ChapterProcessor
from builders.parsvoice.review import ChapterReplacer, list_rows
from builders.parsvoice.selection import BookSummary, RowSelector
from builders.parsvoice.settings import BookSettings
from builders.parsvoice.speaker_assignment import NO_SPEAKERS, identify_speakers
from builders.pipeline.correction_history import load_corrections
from builders.pipeline.correction_records import RecordingReview
from builders.pipeline.driver import open_build
from builders.pipeline.dry_run import run_dry_run
from builders.pipeline.recording_splits import split_by_recording
from builders.pipeline.splits import (
    RECORDING_SPLIT_SOURCE,
    load_previous_recording_splits,
    load_previous_splits,
)
from builders.pipeline.summary import BuildSummary
from builders.pipeline.totals import BuildTotals
from builders.release.index import Provenance
from builders.release.write.directory import ReleaseContents
from builders.speakers.calibration import estimate_calibration
from builders.speakers.global_clustering import SPEAKER_TABLE_FILE, SpeakerTable
from builders.text.languages.base import Language

CLIP_DURATION_RATIO = 0.9  # expected seconds of clips per second of input audio


def build_release(settings: BookSettings) -> BuildSummary:
    """Build the release that `settings` describes, or perform a dry run, and return the summary."""
    if settings.dry_run:
        load_corrections(settings, PERSIAN)
        skipped_files = SkippedFiles()
        describe_books = partial(_describe_books, settings.language_rules, skipped_files)
        with TemporaryDirectory() as temporary_directory:
            work_directory = WorkDirectory.open(Path(temporary_directory))
            chapters = _list_chapters(settings, work_directory, skipped_files)
            processor = ChapterProcessor(work_directory, settings)
            return run_dry_run(
                settings,
                chapters,
                processor,
                skipped_files,
                CLIP_DURATION_RATIO,
                _format_source,
                describe_books,
            )
    with open_build(PERSIAN, settings) as build_run:
        chapters = _list_chapters(settings, build_run.work_directory, build_run.skipped_files)
        embedding_space, model_records = settings.embedding_space, settings.models
        previous_release = settings.previous or (
            settings.out if build_run.existing_release else None
        )
        previous_speaker_table = (
            SpeakerTable.from_release(Path(previous_release).expanduser(), embedding_space)
            if previous_release
            else None
        )
        fixed_splits, _ = load_previous_splits(
            settings.previous, build_run.existing_release, PERSIAN
        )
        corpus_selector = _CorpusSelector(
            RowSelector(build_run.work_directory, settings),
            model_records,
            previous_speaker_table,
            fixed_splits,
            load_previous_recording_splits(settings.previous, build_run.existing_release, PERSIAN)
            if settings.split_by == RECORDING_SPLIT_SOURCE
            else None,
        )
        return build_run.run_stages(
            chapters,
            ChapterProcessor(build_run.work_directory, settings),
            corpus_selector.select_contents,
            CLIP_DURATION_RATIO,
            partial(list_rows, build_run.work_directory),
            partial(ChapterReplacer, build_run.work_directory, settings),
        )


def _list_chapters(
    settings: BookSettings, work_directory: WorkDirectory, skipped_files: SkippedFiles
) -> list[Chapter]:
    chapters = read_chapters(settings.books, settings.language, work_directory, skipped_files)
    selected_books = set(
        list(dict.fromkeys(chapter.book for chapter in chapters))[: settings.limit]
    )
    if not settings.preset.uses_auxiliary_data and any(chapter.text_paths for chapter in chapters):
        log_notice(f"--preset {settings.preset.name} does not use the books' texts.")
        chapters = [replace(chapter, text_paths=()) for chapter in chapters]
    return [chapter for chapter in chapters if chapter.book in selected_books]


def _format_source(chapter: Chapter) -> str:
    text_names = format_list(path.name for path in chapter.text_paths)
    return f"{chapter.book.title}, with {text_names}" if text_names else chapter.book.title


def _describe_books(
    language: Language, skipped_files: SkippedFiles, chapters: list[Chapter]
) -> Iterator[str]:
    """Yield the dry run's summary lines about the books of `chapters`.

    Each text is read as in a build. A chapter whose text is unreadable is added to `skipped_files`.
    """
    word_count = 0
    for (text_paths, is_inferred), group in groupby(
        chapters, lambda chapter: (chapter.text_paths, chapter.is_text_inferred)
    ):
        try:
            word_count += len(BookText(text_paths, is_inferred, language).words)
        except InputError as error:
            skipped_files.failed.update({chapter.name: str(error) for chapter in group})
    books = dict.fromkeys(chapter.book for chapter in chapters)
    narrators = dict.fromkeys(book.narrator for book in books)
    yield f"{format_count(len(books), 'book')}. Narrators: {format_list(narrators, 20)}"
    if word_count:
        yield f"Reference text: {format_count(word_count, 'word')}"


def _generate_notes(
    totals: BuildTotals, book_summaries: Mapping[Book, BookSummary]
) -> Iterator[str]:
    other_language_seconds = sum(
        seconds
        for reason, seconds in totals.seconds_lost.items()
        if reason.startswith(OTHER_LANGUAGE_REASON)
    )
    if other_language_seconds:
        duration_text = (
            f"{other_language_seconds / totals.input_seconds:.1%} of the audio "
            f"({other_language_seconds:,.0f} s)"
        )
        yield f"{duration_text} is in another language, and was excluded."
    if ignored_text_titles := [
        book.title for book, book_summary in book_summaries.items() if book_summary.is_text_ignored
    ]:
        yield f"The ignored text files of {format_list(ignored_text_titles, 10)} do not match the audio."


@dataclass(frozen=True)
class _CorpusSelector:
    """The select stage over all books: speaker ids, duplicates, splits and rows."""

    row_selector: RowSelector
    model_records: dict[str, dict[str, str]]
    previous_speaker_table: SpeakerTable | None
    fixed_splits: Mapping[str, str]
    recording_splits: Mapping[str, str] | None  # the fixed ones; None to split by speaker

    def select_contents(
        self, tasks: list[Task[Chapter]], reviews: Mapping[str, RecordingReview]
    ) -> ReleaseContents:
        """Return the release contents for the processed chapters `tasks` and their `reviews`."""
        row_selector, settings = (
            replace(self.row_selector, reviews=reviews),
            self.row_selector.settings,
        )
        tasks_by_book: dict[Book, list[Task[Chapter]]] = defaultdict(list)
        for task in tasks:
            tasks_by_book[task.job.book].append(task)

        def map_books[Result](
            function: Callable[..., Result], *arguments: object
        ) -> dict[Book, Result]:
            argument_tuples = [
                (chapter_tasks, *arguments) for chapter_tasks in tasks_by_book.values()
            ]
            return dict(
                zip(tasks_by_book, map_parallel(function, argument_tuples, len(tasks)), strict=True)
            )

        book_summaries = map_books(row_selector.summarize_book)
        similarity_statistics = [
            book_summary.similarity_statistics for book_summary in book_summaries.values()
        ]
        calibration = settings.embedder_choice.calibration or estimate_calibration(
            similarity_statistics
        )
        local_speakers = map_books(row_selector.find_local_speakers, calibration)
        sorted_local_speakers = {
            book: local_speakers[book] for book in sorted(tasks_by_book, key=lambda book: book.id)
        }
        assignment = identify_speakers(
            sorted_local_speakers,
            similarity_statistics,
            calibration,
            self.previous_speaker_table,
            settings,
        )
        signatures_by_book = [book_summary.signatures for book_summary in book_summaries.values()]
        copied_indices = find_copies(
            [signature for book_signatures in signatures_by_book for signature in book_signatures]
        )
        duplicate_indices = zip(find_announcements(signatures_by_book), copied_indices, strict=True)
        results_by_book = {
            book: list(
                row_selector.select_rows(
                    tasks_by_book[book],
                    book_summary,
                    assignment.clip_speakers_by_book.get(book, NO_SPEAKERS),
                    duplicate_indices,
                )
            )
            for book, book_summary in book_summaries.items()
        }
        totals = BuildTotals.from_subtotals(
            chapter_totals
            for chapter_results in results_by_book.values()
            for _, chapter_totals in chapter_results
        )
        speaker_seconds = {
            int(speaker_id): sample_count / SAMPLE_RATE
            for speaker_id, sample_count in totals.samples_by_speaker.items()
        }
        splits = assignment.assign_splits(speaker_seconds, self.fixed_splits)
        if self.recording_splits is not None:
            splits = dict.fromkeys(splits, "train")
        computed_settings = {
            "merge_threshold": assignment.calibration.global_merge_threshold,
            "precision": totals.precision,
        }
        provenance = Provenance(
            language=settings.language,
            settings=settings.release_metadata | computed_settings,
            models=self.model_records,
            speaker_splits=dict(sorted(splits.items(), key=lambda item: int(item[0]))),
            split_source="automatic",
            seconds_in=totals.input_seconds,
            seconds_lost=totals.sorted_seconds_lost,
            words=dict(totals.word_counts),
            notes=[
                *_generate_notes(totals, book_summaries),
                *assignment.notes,
                f"The transcription required {totals.recognition_count:,} recogniser calls, over all builds.",
            ],
        )
        held_out_speakers = assignment.get_held_out_speakers(splits)
        row_groups = {
            f"book-{book.id}": partial(
                row_selector.iter_rows,
                [selection for selection, _ in chapter_results],
                splits,
                held_out_speakers,
            )
            for book, chapter_results in results_by_book.items()
        }
        contents = ReleaseContents(
            provenance,
            {task.job.name: task.audio_digest for task in tasks},
            totals.recording_reports,
            dict(sorted(row_groups.items())),
            {"tts": settings.conditions},
            omitted_columns=() if settings.dnsmos else DNSMOS_COLUMNS,
            private_files={SPEAKER_TABLE_FILE: assignment.speaker_table.encode()},
        )
        if self.recording_splits is None:
            return contents
        return split_by_recording(contents, "tts", self.recording_splits)
