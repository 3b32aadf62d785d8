"""Converts a table of any format into passages, and finds its column of speakers."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from builders.text.drop_caps import INITIAL_PATTERN
from builders.text.passage_types import ClosedPassage
from builders.text.sentences import has_sentence_terminator
from builders.text.transcript import Passage

type Cell = Sequence[Passage]

MAX_NAME_WORDS = 8
MAX_NAME_LENGTH_RATIO = 0.75  # of the names to the speech, in characters
MIN_SPEECH_ROW_FRACTION = 0.5  # of the rows whose longest column ends a sentence
_SPEAKER_HEADERS = frozenset(
    "speaker|speaker name|speaker id|who|character|participant|mluvčí|řečník|postava|sprecher|"
    "locuteur|hablante|گوینده".split("|")
)
_NAME_HEADERS = frozenset("name person role jméno nom nombre نام".split())  # of any table
_TIME_PATTERN = re.compile(r"[\W\d]*")


def _join_cell(cell: Cell) -> str:
    return " ".join(" ".join(passage.text for passage in cell).split())


def _find_dialogue_columns(rows: Sequence[Sequence[str]]) -> tuple[int, int, bool] | None:
    """Return the speaker column and speech column of `rows`, and whether a header names the first.

    Return None if `rows`, which have equal lengths, are not a dialogue.
    """
    columns = list(zip(*rows, strict=True))
    indices_by_length = sorted(
        range(len(columns)), key=lambda index: -sum(map(len, columns[index]))
    )
    speech_index = indices_by_length[0]
    for index, column in enumerate(columns):
        if column[0].casefold().rstrip(":") in _SPEAKER_HEADERS:
            return index, indices_by_length[index == speech_index], True
    name_indices = [
        index
        for index, column in enumerate(columns)
        if index != speech_index and not all(map(_TIME_PATTERN.fullmatch, column[1:] or column))
    ]
    sentence_count = sum(map(has_sentence_terminator, columns[speech_index]))
    if not name_indices or sentence_count < MIN_SPEECH_ROW_FRACTION * len(rows):
        return None
    names = columns[name_indices[0]]
    if len(name_indices) > 1 and len(set(names)) == len(names):
        return None  # a table of data; in a dialogue with further columns, the names recur
    name_length, speech_length = (sum(map(len, texts)) for texts in (names, columns[speech_index]))
    has_only_names = name_length < MAX_NAME_LENGTH_RATIO * speech_length and all(
        len(name.split()) <= MAX_NAME_WORDS and not name.endswith((",", "،")) for name in names
    )
    return (name_indices[0], speech_index, False) if has_only_names else None


def _convert_row(row: Sequence[Cell]) -> Iterator[Passage]:
    if all(len(cell) <= 1 for cell in row):
        yield ClosedPassage(None, "\t".join(map(_join_cell, row)))
    else:
        yield from (passage for cell in row for passage in cell)


def convert_table(rows: Sequence[Sequence[Cell]]) -> Iterator[Passage]:
    """Yield the passages of the table with `rows`.

    Of a dialogue, only the speakers and their speech are kept. A name is the passage's speaker if
    the column's header says so. Otherwise it becomes a label, which the audio has to confirm.
    """
    column_count = max(map(len, rows), default=0)
    if len(rows) == 1 and column_count == 2 and INITIAL_PATTERN.fullmatch(_join_cell(rows[0][0])):
        yield from (passage for cell in rows[0] for passage in cell)  # a drop cap and its text
        return
    full_rows = [row for row in rows if len(row) == column_count]
    columns = column_count > 1 and _find_dialogue_columns(
        [[_join_cell(cell) for cell in row] for row in full_rows]
    )
    if not columns:
        yield from (passage for row in rows for passage in _convert_row(row))
        return
    name_index, speech_index, has_header = columns
    name = ""
    for row in rows:
        if len(row) < column_count:
            # Merged cells make the speaker uncertain.
            yield from _convert_row([[Passage(None, ">>")], *row] if name else row)
        elif row is not full_rows[0] or not (
            has_header or _join_cell(row[name_index]).casefold() in _NAME_HEADERS
        ):
            row_name = _join_cell(row[name_index]).rstrip(": ")
            name = row_name or name
            for index, passage in enumerate(row[speech_index]):
                if has_header:
                    yield replace(passage, speaker=name or None)
                elif row_name and not index:
                    yield replace(passage, text=f"{row_name}: {passage.text.lstrip()}")
                else:
                    yield passage
