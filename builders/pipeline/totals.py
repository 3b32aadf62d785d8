"""Statistics that a pipeline accumulates over its recordings."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from builders.release.recordings import RecordingReport


@dataclass
class BuildTotals:
    """Additive statistics of one or more recordings."""

    recording_reports: list[RecordingReport] = field(default_factory=list)
    precisions: set[str] = field(default_factory=set)
    recognition_count: int = 0  # windows or clips passed to the recogniser
    seconds_lost: dict[str, float] = field(default_factory=lambda: defaultdict(float))  # by reason
    word_counts: Counter[str] = field(default_factory=Counter)
    samples_by_speaker: Counter[str] = field(default_factory=Counter)

    @classmethod
    def from_subtotals(cls, subtotals: Iterable[BuildTotals]) -> BuildTotals:
        """Return the field-wise sum of `subtotals`."""
        total = cls()
        for subtotal in subtotals:
            total.recording_reports += subtotal.recording_reports
            total.precisions |= subtotal.precisions
            total.recognition_count += subtotal.recognition_count
            total.word_counts.update(subtotal.word_counts)
            total.samples_by_speaker.update(subtotal.samples_by_speaker)
            for reason, seconds in subtotal.seconds_lost.items():
                total.seconds_lost[reason] += seconds
        return total

    @property
    def input_seconds(self) -> float:
        """The total duration of the recordings in seconds, rounded to milliseconds."""
        return round(sum(report.duration_seconds or 0 for report in self.recording_reports), 3)

    @property
    def precision(self) -> str:
        """The distinct recogniser precisions, sorted and comma-separated."""
        return ", ".join(sorted({name for names in self.precisions for name in names.split(", ")}))

    @property
    def sorted_seconds_lost(self) -> dict[str, float]:
        """The non-zero entries of `seconds_lost` in descending order, rounded to milliseconds."""
        sorted_items = sorted(self.seconds_lost.items(), key=lambda item: -item[1])
        return {reason: round(seconds, 3) for reason, seconds in sorted_items if seconds}
