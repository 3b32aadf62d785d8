"""Reads the CSV table of a TTS system's samples."""

from dataclasses import dataclass
from pathlib import Path

from builders.text.files import TableRow, read_table

GROUP_COLUMNS = ("gender", "age")


@dataclass(frozen=True)
class TtsSample:
    """A synthesised clip with its transcript, speaker reference audio and demographic labels."""

    transcript: str
    reference_audio: Path
    generated_audio: Path
    group_labels: dict[str, str]


def get_group_labels(row: TableRow) -> dict[str, str]:
    """Return the case-folded label of `row` for each of `GROUP_COLUMNS`, empty if absent."""
    return {
        column: (row[column] or row[f"speaker_{column}"]).casefold() for column in GROUP_COLUMNS
    }


def get_audio_path(row: TableRow, column: str) -> Path:
    """Return the path in `column` of `row`, or raise `InputError` if it is not a file."""
    if not row.resolve_path(column).is_file():
        raise row.create_error(f"no such file: {row.resolve_path(column)}")
    return row.resolve_path(column)


def read_samples(table_path: Path) -> list[TtsSample]:
    """Return the samples listed in the CSV file at `table_path`."""
    return [
        TtsSample(
            row["transcript"],
            get_audio_path(row, "reference_audio"),
            get_audio_path(row, "generated_audio"),
            get_group_labels(row),
        )
        for row in read_table(table_path, ["transcript", "reference_audio", "generated_audio"])
    ]
