"""Reads user-supplied text files and delimited tables."""

import csv
import hashlib
import io
import os
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from builders.errors import InputError
from builders.text.encoding import decode_text

MAX_FILE_MEGABYTES = 64
MAX_HEADER_SEARCH_LINES = 20
# `Path` collapses the two slashes after the scheme.
_URL_PATTERN = re.compile(r"([a-z][a-z0-9+]+:)/+|(?=www\.)", re.IGNORECASE)


def reject_url(path: Path, error_prefix: str = "") -> None:
    """Raise an `InputError` that starts with `error_prefix` if `path` is a URL."""
    if (match := _URL_PATTERN.match(path.as_posix())) and not path.exists():
        url = (f"{match[1]}//" if match[1] else "") + path.as_posix()[match.end() :]
        raise InputError(
            f"{error_prefix}{url}: it is a URL; download it and specify the local path"
        )


def read_bytes(path: Path) -> bytes:
    """Return the content of `path`; raise `InputError` if it is a URL or unreadable.

    A file above `MAX_FILE_MEGABYTES` is also rejected.
    """
    reject_url(path)
    try:
        if path.stat().st_size > MAX_FILE_MEGABYTES << 20:
            raise InputError(f"{path}: larger than the limit of {MAX_FILE_MEGABYTES} MB")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def read_text(path: Path, language_code: str | None = None) -> str:
    """Return the decoded text of `path`; `language_code` selects the fallback code page."""
    return decode_text(read_bytes(path), path, language_code)


@dataclass(frozen=True, slots=True)
class TableRow:
    """One row of a table, with its cells by normalized column name."""

    table_path: Path
    line_number: int
    cells: dict[str, str]

    def __getitem__(self, column: str) -> str:
        return " ".join(self.cells.get(column, "").split())

    def find_column(self, names: Sequence[str]) -> str:
        """Return the first of the alternative column `names` that has a value, or that exists."""
        existing_names = [name for name in names if name in self.cells] or names
        return next((name for name in existing_names if self.cells.get(name)), existing_names[0])

    def create_error(self, cause: str) -> InputError:
        """Return an `InputError` that reports `cause` with the table path and line number."""
        return InputError(f"{self.table_path}, line {self.line_number}: {cause}")

    def find_path(self, column: str) -> Path:
        """Return the cell `column` as a path, resolved against the table's directory.

        A path component also matches its NFD form, and its form with ordinary spaces instead of
        non-breaking spaces.
        """
        path = self.table_path.parent
        for part in Path(self.cells[column].replace("\\", "/")).parts:
            name_variants = [part, unicodedata.normalize("NFD", part), part.replace("\xa0", " ")]
            path /= next((name for name in name_variants if (path / name).exists()), part)
        return path

    def resolve_path(self, column: str) -> Path:
        """Return `find_path(column)`; raise `InputError` for a URL or an unencodable path."""
        try:
            os.fsencode(self.cells[column])
        except UnicodeEncodeError:
            raise self.create_error(
                "this locale cannot encode the path; set LC_ALL=C.UTF-8"
            ) from None
        if not (path := self.find_path(column)).exists():
            relative_path = Path(self.cells[column].replace("\\", "/"))
            reject_url(relative_path, f"{self.table_path}, line {self.line_number}: ")
        return path


def normalize_column_name(cell: str) -> str:
    """Return `cell` in lower case, with underscores between its words."""
    return re.sub(r"[\s_-]+", "_", cell.strip().casefold())


def read_table(
    path: Path,
    required_columns: Sequence[str | tuple[str, ...]],
    language_code: str | None = None,
    prose_columns: Sequence[str] = (),
) -> list[TableRow]:
    """Return the rows of `path` below the first line that contains all `required_columns`.

    A tuple lists the alternative names of one column. The delimiter is detected from that line.
    `language_code` selects the fallback code page. A cell of `prose_columns` may be a whole text.
    """
    required_names = [(names,) if isinstance(names, str) else names for names in required_columns]
    csv.field_size_limit(MAX_FILE_MEGABYTES << 20)
    lines = io.StringIO(read_text(path, language_code)).readlines()
    try:
        for header_index, line in enumerate(lines[:MAX_HEADER_SEARCH_LINES]):
            for delimiter in ",;\t|":
                cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
                header = [normalize_column_name(cell) for cell in cells]
                if all(set(names) & set(header) for names in required_names):
                    return _parse_rows(
                        path, lines, header_index, delimiter, header, required_names, prose_columns
                    )
    except csv.Error as error:
        raise InputError(f"{path}: not a valid table ({error})") from error
    first_line = next((line.strip()[:80] for line in lines if line.strip()), "")
    raise InputError(
        f"{path}: no header line with the columns {', '.join(names[0] for names in required_names)}; "
        f"the first line is {first_line!r}"
    )


def _contains_rows(cell: str, delimiter: str, is_prose: bool) -> bool:
    """Return whether the quoted `cell` includes following rows. In prose, a row has a file name."""
    if delimiter not in cell or "\n" not in cell:
        return False
    file_name_pattern = rf"\w\.[a-zA-Z]\w{{1,3}}\"?\s*(?:{re.escape(delimiter)}|$)"
    return not is_prose or bool(re.search(file_name_pattern, cell.partition("\n")[2], re.MULTILINE))


def _parse_rows(
    path: Path,
    lines: list[str],
    header_index: int,
    delimiter: str,
    header: list[str],
    required_names: Sequence[Sequence[str]],
    prose_columns: Sequence[str],
) -> list[TableRow]:
    if duplicate_columns := [name for name in header if name and header.count(name) > 1]:
        raise InputError(
            f"{path}, line {header_index + 1}: the column {duplicate_columns[0]} appears twice"
        )
    reader = csv.reader(lines[header_index + 1 :], delimiter=delimiter, skipinitialspace=True)
    rows = []
    for raw_cells in reader:
        cells = [cell.strip() for cell in raw_cells]
        if not any(cells) or [normalize_column_name(cell) for cell in cells] == header:
            continue
        row = TableRow(
            path, header_index + 1 + reader.line_num, dict(zip(header, cells, strict=False))
        )
        if any(cells[len(header) :]):
            raise row.create_error(
                f"more cells than columns; put quotes around text with {delimiter!r}"
            )
        if any(
            _contains_rows(cell, delimiter, column in prose_columns)
            for column, cell in zip(header, cells, strict=False)
        ):
            raise row.create_error("a quotation mark is not closed")
        if empty_columns := [
            name for name in map(row.find_column, required_names) if not row[name]
        ]:
            raise row.create_error(f"the column {empty_columns[0]} is empty")
        rows.append(row)
    if not rows:
        raise InputError(f"{path}: no rows under the header")
    return rows


def find_unused_columns(rows: Sequence[TableRow], used_columns: Sequence[str]) -> list[str]:
    """Return the column names of `rows` that are not in `used_columns`."""
    return [
        name
        for name in max((row.cells for row in rows), key=len)
        if name and name not in used_columns
    ]


def get_release_name(path: Path, base_directory: Path) -> str:
    """Return the name that identifies `path` in a release: its path relative to `base_directory`.

    A file outside `base_directory` is named by a hash of its directory and its file name.
    """
    relative_path = Path(os.path.relpath(path, base_directory))
    if relative_path.parts[:1] == ("..",):
        relative_path = Path(hashlib.sha256(bytes(relative_path.parent)).hexdigest()[:8], path.name)
    name = os.fsencode(relative_path.as_posix()).decode(errors="backslashreplace")
    nfc_name = unicodedata.normalize("NFC", name)
    # On Linux, two file names can differ only in their Unicode normalization form.
    has_nfc_collision = (
        nfc_name != name
        and (base_directory / nfc_name).exists()
        and not (base_directory / nfc_name).samefile(path)
    )
    return name if has_nfc_collision else nfc_name
