"""Lists the chapters and reference texts of a book catalog or a directory of books."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from builders.audio.tags import read_tags
from builders.cache.storage import compute_fingerprint
from builders.cache.work_directory import WorkDirectory
from builders.errors import InputError, format_list
from builders.execution.tasks import SkippedFiles
from builders.pipeline.discovery import find_audio_files, get_natural_sort_key, pair_texts
from builders.pipeline.file_types import (
    check_input_type,
    is_audio,
    is_text,
)
from builders.pipeline.input_table import InputEntry, read_input_table
from builders.text.files import (
    get_release_name,
    reject_url,
)

UNKNOWN_NARRATOR = "unknown"
TITLE_COLUMN = "title"
_NON_BOOK_FILE_PATTERN = re.compile(r"read.?me|licen[sc]e|copying", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Book:
    """The metadata of one audiobook."""

    id: str  # derived from the path, so that correcting a title changes no ids
    title: str
    narrator: str


@dataclass(frozen=True, slots=True)
class Chapter:
    """One audio file of a book, with the paths of its reference text."""

    name: str
    audio_path: Path
    book: Book
    text_paths: tuple[Path, ...] = ()
    # Whether `text_paths` were selected only by directory, so they may be a track list.
    is_text_inferred: bool = False


def _create_book(
    book_name: str, first_audio_path: Path, title: str, narrator: str, default_title: str
) -> Book:
    """Create a book, reading an empty `title` or `narrator` from the tags of `first_audio_path`."""
    if not title or not narrator:
        with suppress(InputError):  # an invalid file is reported when it is decoded
            tags = read_tags(first_audio_path)
            title, narrator = title or tags.book_title, narrator or tags.narrator
    return Book(
        compute_fingerprint(book_name)[:12], title or default_title, narrator or UNKNOWN_NARRATOR
    )


def _get_default_title(book_name: str, book_path: Path) -> str:
    return book_name if book_path.is_dir() else book_name.rpartition(".")[0]


def _list_text_files(directory: Path) -> list[Path]:
    return sorted(
        (
            path
            for path in directory.iterdir()
            if is_text(path) and path.is_file() and not path.name.startswith(".")
        ),
        key=get_natural_sort_key,
    )


def _get_text_paths(entry: InputEntry) -> tuple[Path, ...]:
    if not (path := entry.text_path):
        return ()
    text_paths = _list_text_files(path) if path.is_dir() else [path]
    if not text_paths:
        raise entry.row.create_error(f"{path} contains no text files")
    return tuple(text_paths)


def _read_catalog(
    catalog_path: Path, language: str, work_directory: WorkDirectory, skipped_files: SkippedFiles
) -> list[Chapter]:
    chapters_by_name: dict[str, Chapter] = {}
    base_directory = catalog_path.parent
    for entry in read_input_table(
        catalog_path, language, work_directory, [TITLE_COLUMN], requires_text=False
    ):
        row, book_name, book_path = entry.row, entry.name, entry.audio_path
        text_paths = _get_text_paths(entry)
        if not (audio_paths := find_audio_files(book_path, base_directory, skipped_files)):
            skipped_files.failed[book_name] = f"{book_path}: contains no audio files"
            continue
        book = _create_book(
            book_name,
            audio_paths[0],
            row[TITLE_COLUMN],
            entry.speaker,
            _get_default_title(book_name, book_path),
        )
        for chapter in (
            Chapter(get_release_name(path, base_directory), path, book, text_paths)
            for path in audio_paths
        ):
            if chapters_by_name.setdefault(chapter.name, chapter) is not chapter:
                raise row.create_error(
                    f"{chapter.name} is already part of {chapters_by_name[chapter.name].book.title}"
                )
    return list(chapters_by_name.values())


def _read_directory(
    directory: Path, recording_paths: Sequence[Path], language: str
) -> list[Chapter]:
    """Return a chapter for each of `recording_paths`.

    Each subdirectory that contains audio is one book, and so is each file directly in `directory`.
    """
    paths_by_directory, chapters_by_path = defaultdict(list), {}
    for path in recording_paths:
        paths_by_directory[path.parent].append(path)
    for parent_directory, audio_paths in paths_by_directory.items():
        text_paths, books_by_path = _list_text_files(parent_directory), dict[Path, Book]()
        texts_by_audio = pair_texts(audio_paths, text_paths, language)
        paired_paths = {
            text_path for matching_paths in texts_by_audio.values() for text_path in matching_paths
        }
        unpaired_paths = [
            text_path
            for text_path in text_paths
            if text_path not in paired_paths and not _NON_BOOK_FILE_PATTERN.match(text_path.name)
        ]
        for path in audio_paths:
            book_path = path if parent_directory == directory else parent_directory
            if book_path not in books_by_path:
                book_name = get_release_name(book_path, directory)
                books_by_path[book_path] = _create_book(
                    book_name, path, "", "", _get_default_title(book_name, book_path)
                )
            matching_paths = texts_by_audio[path]
            chapters_by_path[path] = Chapter(
                get_release_name(path, directory),
                path,
                books_by_path[book_path],
                tuple(matching_paths or unpaired_paths),
                not matching_paths,
            )
    return [chapters_by_path[path] for path in recording_paths]


def read_chapters(
    input_path: Path, language: str, work_directory: WorkDirectory, skipped_files: SkippedFiles
) -> list[Chapter]:
    """Return the chapters of `input_path`, which is a catalog, an audio file or a directory.

    `language` is a language code. Inline texts are stored in `work_directory`. Files that cannot be
    used are added to `skipped_files`.
    """
    reject_url(input_path)
    if input_path.is_dir():
        chapters = _read_directory(
            input_path, find_audio_files(input_path, input_path, skipped_files), language
        )
    elif is_audio(input_path):
        if not input_path.is_file():
            raise InputError(f"{input_path}: no such file")
        (chapter,) = _read_directory(input_path.parent, [input_path], language)
        chapters = [replace(chapter, text_paths=()) if chapter.is_text_inferred else chapter]
    else:
        check_input_type(input_path, "a CSV catalog, an audio file or a directory of books")
        chapters = _read_catalog(input_path, language, work_directory, skipped_files)
    if not chapters:
        ignored_messages = (f"{name}: {reason}" for name, reason in skipped_files.ignored.items())
        skip_reasons = format_list(
            [*skipped_files.failed.values(), *ignored_messages], separator="; "
        )
        raise InputError(f"{input_path}: no audio files found. {skip_reasons}".strip())
    return chapters
