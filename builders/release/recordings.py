"""The recordings table, which reports the outcome for each input file of a build."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum

import pyarrow as pa

from builders.release.schema import Column, Corpus, create_arrow_schema

RECORDINGS_CONFIG = "recordings"  # the config name of the table


class RecordingState(StrEnum):
    """The outcome for a recording, in descending severity."""

    SKIPPED = "skipped"
    ZERO_YIELD = "nothing kept"
    LOW_YIELD = "little kept"
    CORRUPT = "damaged"
    IGNORED = "passed over"
    USED = "used"


@dataclass(frozen=True)
class RecordingReport:
    """The outcome for one recording, and its retained duration in seconds by config."""

    name: str
    state: RecordingState
    main_exclusion_reason: str
    duration_seconds: float | None = None
    seconds_kept: dict[str, float] = field(default_factory=dict)  # by config
    notes: Sequence[str] = ()


def format_hours_column(config: str) -> str:
    """Return the name of the column that has the hours in `config`."""
    return "hours_" + config.replace("-", "_")


def create_recording_columns(corpus: Corpus) -> list[Column]:
    """Return the columns of the recordings table of `corpus`."""
    return [
        Column("recording", "string", f"The input file, as in `{corpus.source_column}`"),
        Column("state", "string", "One of " + ", ".join(f"`{state}`" for state in RecordingState)),
        Column("hours", "float64", "Duration in hours; null if the file was not decoded"),
        *(
            Column(format_hours_column(config.name), "float64", f"Hours kept in `{config.name}`")
            for config in corpus.configs
            if config.has_audio
        ),
        Column("main_loss", "string", "The main reason for excluded audio"),
        Column(
            "remarks", "string", "Corruption warnings and the selected track or channel, or null"
        ),
    ]


def sort_by_severity(recording_reports: Sequence[RecordingReport]) -> list[RecordingReport]:
    """Return `recording_reports` in descending severity of state, then by name."""
    return sorted(
        recording_reports,
        key=lambda report: (list(RecordingState).index(report.state), report.name),
    )


def create_recordings_table(
    corpus: Corpus, recording_reports: Sequence[RecordingReport]
) -> pa.Table:
    """Return the recordings table of `corpus`, with a row for each of `recording_reports`."""
    rows = [
        {
            "recording": report.name,
            "state": str(report.state),
            "hours": report.duration_seconds and report.duration_seconds / 3600,
            "main_loss": report.main_exclusion_reason,
            "remarks": "; ".join(report.notes) or None,
        }
        | {
            format_hours_column(config.name): report.seconds_kept.get(config.name, 0.0) / 3600
            for config in corpus.configs
        }
        for report in sort_by_severity(recording_reports)
    ]
    return pa.Table.from_pylist(rows, create_arrow_schema(create_recording_columns(corpus)))
