"""Parses a table's date column, in the spellings that people and spreadsheets write."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from functools import lru_cache

from builders.text.files import TableRow

_DATE_FORMATS = (
    *("%Y-%m-%d", "%Y%m%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d. %m. %Y", "%d.%m.%y"),
    *("%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y", "%d/%m/%y", "%m/%d/%y"),
    *("%d %B %Y", "%d %b %Y", "%d-%b-%Y", "%d-%b-%y", "%B %d, %Y", "%b %d, %Y"),
)
_TIME_OF_DAY_PATTERN = re.compile(r",?[ T]\d\d?:\d\d.*")


@lru_cache(maxsize=10_000)
def _parse_with_each_format(text: str) -> dict[str, str]:
    dates_by_format = {}
    for date_format in _DATE_FORMATS:
        with suppress(ValueError):
            if date_format != "%Y%m%d" or len(text) == 8:  # strptime accepts unpadded fields
                dates_by_format[date_format] = (
                    datetime.strptime(text, date_format).date().isoformat()
                )
    return dates_by_format


def parse_date_column(rows: Sequence[TableRow], column: str) -> list[str | None]:
    """Return `column` of each of `rows` as YYYY-MM-DD, or None for an empty cell.

    Raise `InputError` for a date such as 01/02/2024, unless other rows show the order of day and
    month.
    """
    parses = [_parse_with_each_format(_TIME_OF_DAY_PATTERN.sub("", row[column])) for row in rows]
    unambiguous_formats = {next(iter(parse)) for parse in parses if len(parse) == 1}
    dates: list[str | None] = []
    for row, parse in zip(rows, parses, strict=True):
        date_formats = unambiguous_formats.intersection(parse) or parse
        possible_dates = sorted({parse[date_format] for date_format in date_formats})
        if row[column] and len(possible_dates) != 1:
            cause = f"may be {' or '.join(possible_dates)}" if possible_dates else "is not a date"
            raise row.create_error(f"the {column} {row[column]!r} {cause}; write it as YYYY-MM-DD")
        dates.append(possible_dates[0] if possible_dates else None)
    return dates
