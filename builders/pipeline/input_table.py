"""Reads a manifest or catalog: a delimited table or JSON Lines, with texts in files or inline."""

import html
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from builders.cache.work_directory import WorkDirectory
from builders.errors import InputError, format_list
from builders.log import log_notice
from builders.pipeline.file_types import get_audio_path, get_text_path, is_known_file_type
from builders.text.files import (
    TableRow,
    find_unused_columns,
    get_release_name,
    normalize_column_name,
    read_table,
    read_text,
)
from builders.text.sentences import has_sentence_terminator

# The names of each column in a manifest, in a catalog and in NeMo, in order of precedence.
AUDIO_COLUMNS = ("audio", "audio_path", "audio_filepath", "file")
TEXT_COLUMNS = ("transcript", "text", "text_filepath")
SPEAKER_COLUMNS = ("narrator", "speaker", "speaker_id")
OFFSET_COLUMN = "offset"  # orders the inline texts of one recording
MAX_FILE_NAME_WORDS = 3  # of a text cell that names a missing file, among inline texts


@dataclass(frozen=True, slots=True)
class InputEntry:
    """An audio path of an input table, with its text and speaker."""

    row: TableRow  # the first row that lists `audio_path`
    name: str  # of `audio_path` in a release
    audio_path: Path
    text_path: Path | None  # inline text is stored in the work directory
    speaker: str  # empty if there is none, or if `text_path` names several


def _parse_json_lines(path: Path, text: str) -> Iterator[TableRow]:
    for line_number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        try:
            values = msgspec.json.decode(line, type=dict[str, object])
        except msgspec.DecodeError as error:
            raise InputError(
                f"{path}, line {line_number}: {error}; JSON Lines needs one object on each line"
            ) from error
        cells = {
            normalize_column_name(key): "" if value is None else str(value).strip()
            for key, value in values.items()
        }
        row = TableRow(path, line_number, cells)
        if not row[row.find_column(AUDIO_COLUMNS)]:
            raise row.create_error("no audio_filepath")
        yield row


def _read_rows(path: Path, language: str, requires_text: bool) -> list[TableRow]:
    if re.match(r'\s*\[?\s*\{\s*"', text := read_text(path, language)):
        return list(_parse_json_lines(path, text))
    required_columns = [AUDIO_COLUMNS, TEXT_COLUMNS] if requires_text else [AUDIO_COLUMNS]
    return read_table(path, required_columns, language, prose_columns=TEXT_COLUMNS)


def _is_prose(row: TableRow) -> bool | None:
    """Return whether the text cell of `row` is inline text, or None if it may also be a path."""
    column = row.find_column(TEXT_COLUMNS)
    if not (cell := row[column]):
        return None
    if column == "text_filepath":
        return False
    if is_known_file_type(Path(cell)):
        # A sentence may end in a file name: "open the file notes.txt".
        is_phrase = len(cell.split()) > MAX_FILE_NAME_WORDS and not re.search(r"[/\\]", cell)
        return None if is_phrase and not row.find_path(column).exists() else False
    has_words = " " in cell or has_sentence_terminator(cell)
    if not has_words and re.search(r"[/\\]|\.[a-zA-Z]\w{1,4}$", cell):
        return False
    # A cell such as "..." is an existing relative path.
    if any(map(str.isalnum, cell)) and row.find_path(column).exists():
        return False
    return has_words or None


def _parse_offset(row: TableRow) -> float:
    try:
        return float(row[OFFSET_COLUMN].replace(",", ".") or 0)
    except ValueError:
        raise row.create_error(f"the offset {row[OFFSET_COLUMN]!r} is not a number") from None


def _store_inline_texts(
    rows: Sequence[TableRow], work_directory: WorkDirectory
) -> tuple[Path, str]:
    """Store the texts of `rows`, which list one recording; return the file and its speaker.

    The speaker is empty if the rows have several, which the file then names in WebVTT voice tags.
    """
    if len({_parse_offset(row) for row in rows}) < len(rows):
        raise rows[-1].create_error(
            f"{rows[-1][rows[-1].find_column(AUDIO_COLUMNS)]} is listed twice; "
            "join its texts into one, or give each row an offset"
        )
    turns = [
        (row[row.find_column(SPEAKER_COLUMNS)], row.cells[row.find_column(TEXT_COLUMNS)])
        for row in sorted(rows, key=_parse_offset)
    ]
    stem = f"line {rows[0].line_number} of the table"
    if len({speaker for speaker, _ in turns}) == 1:
        text = "\n\n".join(text for _, text in turns)
        return work_directory.store_text(f"{stem}.txt", text), turns[0][0]
    cues = (
        "00:00.000 --> 00:00.000\n"
        + (f"<v {html.escape(speaker)}>" if speaker else "")
        + html.escape(text)
        for speaker, text in turns
    )
    return work_directory.store_text(f"{stem}.vtt", "\n\n".join(["WEBVTT", *cues])), ""


def read_input_table(
    path: Path,
    language: str,
    work_directory: WorkDirectory,
    extra_columns: Sequence[str],
    requires_text: bool,
) -> list[InputEntry]:
    """Return an entry for each audio path of the table at `path`, in order.

    `language` selects the fallback code page. Inline texts are stored in `work_directory`. Columns
    that are neither standard nor in `extra_columns` are reported. If `requires_text`, a delimited
    table must have a text in each row.
    """
    rows = _read_rows(path, language, requires_text)
    used_columns = (*AUDIO_COLUMNS, *TEXT_COLUMNS, *SPEAKER_COLUMNS, OFFSET_COLUMN, *extra_columns)
    if unused_columns := find_unused_columns(rows, used_columns):
        log_notice(f"{path}: these columns are not used: {format_list(unused_columns, 20)}")
    prose_flags = [_is_prose(row) for row in rows]
    # One word is text among other texts, and otherwise the name of a missing file or directory.
    is_word_prose = False not in prose_flags and (
        True in prose_flags or path.suffix.startswith(".json")
    )
    rows_by_name: dict[str, list[tuple[TableRow, bool]]] = {}
    audio_paths: dict[str, Path] = {}
    for row, is_prose in zip(rows, prose_flags, strict=True):
        audio_path = get_audio_path(row, row.find_column(AUDIO_COLUMNS))
        audio_paths[name := get_release_name(audio_path, path.parent)] = audio_path
        rows_by_name.setdefault(name, []).append(
            (row, is_word_prose if is_prose is None else is_prose)
        )
    entries = []
    for name, flagged_rows in rows_by_name.items():
        first_row, text_path = flagged_rows[0][0], None
        speaker = first_row[first_row.find_column(SPEAKER_COLUMNS)]
        text_rows = [row for row, _ in flagged_rows if row[row.find_column(TEXT_COLUMNS)]]
        if text_rows and all(is_prose for _, is_prose in flagged_rows):
            text_path, speaker = _store_inline_texts(text_rows, work_directory)
        elif len(flagged_rows) > 1 and not (first_row[OFFSET_COLUMN] and not text_rows):
            raise flagged_rows[1][0].create_error(
                f"{name} is listed twice; join its transcripts into one file"
            )
        elif text_rows:
            text_path = get_text_path(first_row, first_row.find_column(TEXT_COLUMNS))
        entries.append(InputEntry(first_row, name, audio_paths[name], text_path, speaker))
    return entries
