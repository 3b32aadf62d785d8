"""The summary that a build returns and prints."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from builders.errors import format_count
from builders.release.card import format_duration
from builders.release.index import ReleaseIndex
from builders.release.recordings import RecordingReport, RecordingState, sort_by_severity

MAX_LISTED_RECORDINGS = 20  # per state


@dataclass(frozen=True, repr=False)
class BuildSummary:
    """The outcome of a build; `repr` formats it for the user."""

    out: Path
    index: ReleaseIndex | None  # None after a dry run, or one shard of an array job
    failures: dict[str, str]  # cause by skipped file name
    recording_count: int
    recording_reports: Sequence[RecordingReport] = ()
    is_unusable: bool = False  # the release has no config that is suitable for training
    dry_run_report: str = ""  # empty except after a dry run
    language: str = ""  # ISO 639 code
    option_notes: Sequence[str] = ()  # options reused or changed since the previous build
    correction_notes: Sequence[
        str
    ] = ()  # the corrections that were applied, and those that were not

    @property
    def hours_in(self) -> float:
        """The total duration of the input audio in hours."""
        return self.index.provenance.seconds_in / 3600 if self.index else 0.0

    @property
    def hours_kept(self) -> dict[str, float]:
        """The hours of released audio, by config name."""
        configs = self.index.configs if self.index else {}
        return {
            name: sum(counts.seconds for counts in config.counts.values()) / 3600
            for name, config in configs.items()
        }

    @property
    def hours_lost(self) -> dict[str, float]:
        """The hours excluded from the default config, by reason."""
        seconds_lost = self.index.provenance.seconds_lost if self.index else {}
        return {reason: seconds / 3600 for reason, seconds in seconds_lost.items()}

    def _format_release_lines(self, index: ReleaseIndex) -> Iterator[str]:
        yield f"Built {self.out} from {format_count(self.recording_count, 'recording')}"
        yield _format_duration_line("Input", self.hours_in)
        yield "Kept"
        for name, config in index.configs.items():
            row_counts = ", ".join(
                f"{counts.rows:,} {split}" for split, counts in config.counts.items()
            )
            yield f"{_format_duration_line('  ' + name, self.hours_kept[name])}  rows: {row_counts}"
        for name in sorted(index.conditions.keys() - index.configs.keys()):
            yield f"  {name}: no row meets its conditions, so the config is omitted"
        yield f"Excluded from {next(iter(index.conditions))}, by first matching reason"
        yield from (
            _format_duration_line("  " + reason, hours) for reason, hours in self.hours_lost.items()
        )
        yield from index.provenance.notes
        yield from format_recording_problems(
            [report for report in self.recording_reports if report.state != RecordingState.SKIPPED]
        )

    def __repr__(self) -> str:
        if self.index:
            lines = list(self._format_release_lines(self.index))
        elif self.dry_run_report:
            lines = self.dry_run_report.split("\n")
        else:
            count_text = format_count(self.recording_count, "recording")
            lines = [f"Processed {count_text}. Run without --shard to write the release."]
        lines[1:1] = [f"Language: {self.language}", *self.option_notes]
        lines += self.correction_notes
        if self.failures:
            lines += [
                f"Skipped {len(self.failures)}:",
                *(f"  {cause}" for cause in self.failures.values()),
            ]
        return "\n".join(lines)


def format_recording_report(report: RecordingReport) -> str:
    """Return one line with the recording name and the causes in `report`."""
    causes = (
        report.notes
        if report.state == RecordingState.CORRUPT
        else [report.main_exclusion_reason, *report.notes]
    )
    return f"{report.name}: {'; '.join(causes)}"


def format_recording_problems(recording_reports: Sequence[RecordingReport]) -> Iterator[str]:
    """Yield summary lines for `recording_reports`, grouped by state, except the state "used"."""
    problem_reports = [
        report
        for report in sort_by_severity(recording_reports)
        if report.state != RecordingState.USED
    ]
    for state, group in groupby(problem_reports, lambda report: report.state):
        state_reports = list(group)
        yield f"{state.capitalize()}: {format_count(len(state_reports), 'file')}"
        yield from (
            f"  {format_recording_report(report)}"
            for report in state_reports[:MAX_LISTED_RECORDINGS]
        )
        if len(state_reports) > MAX_LISTED_RECORDINGS:
            yield f"  and {len(state_reports) - MAX_LISTED_RECORDINGS:,} more; see the recordings table"


def _format_duration_line(label: str, hours: float) -> str:
    return f"{label:<58}" + (f"{format_duration(hours * 3600):>12}" if hours else " " * 12)
