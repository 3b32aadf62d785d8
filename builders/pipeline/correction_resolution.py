"""Matches corrections with the candidate rows of a build, and lists those that do not apply."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from builders.audio.span import Span, merge_spans
from builders.errors import format_count
from builders.execution.parallel import map_parallel
from builders.execution.tasks import Recording, Task
from builders.pipeline.correction_history import choose_row
from builders.pipeline.correction_records import (
    MAX_BOUNDARY_SHIFT_SAMPLES,
    Action,
    Correction,
    RecordingReview,
    Replacement,
    RowIdentity,
    RowKey,
)
from builders.release.schema import Corpus, Review

# Returns the candidate rows of a processed task, given the spans that were rejected in review.
type RowLister[Job: Recording] = Callable[[Task[Job], Sequence[Span]], list[RowIdentity]]


def _list_rows_with_ids[Job: Recording](
    list_rows: RowLister[Job], ids: set[str], task: Task[Job]
) -> list[RowIdentity]:
    return [row for row in list_rows(task, ()) if row.id in ids]


def _find_mismatch(correction: Correction, row: RowIdentity | None) -> str | None:
    """Return why `row` is not the row to which `correction` is bound, or None if it is."""
    if not row or not (reviewed_row := correction.row):
        return "no row has this id"
    reviewed_span = reviewed_row.span
    shift = max(abs(row.span.start - reviewed_span.start), abs(row.span.end - reviewed_span.end))
    # A rejection also holds after a larger shift, because the fault is still in the clip.
    is_rejected_audio = (
        correction.action == Action.REJECT
        and 2 * row.span.overlap(reviewed_span) > reviewed_span.length
    )
    if not row.audio_digest.startswith(reviewed_row.audio_digest) or (
        shift > MAX_BOUNDARY_SHIFT_SAMPLES and not is_rejected_audio
    ):
        return "the id now names other audio"
    return None if row.find_text(reviewed_row.texts[0]) else "the id now names other text"


@dataclass
class CorrectionResolver[Job: Recording]:
    """Applies `corrections` to the rows of `corpus` that `list_rows` returns.

    Call `find_replacements`, process the recordings that it returns again, and then call
    `create_reviews`.
    """

    corpus: Corpus
    corrections: list[Correction]
    list_rows: RowLister[Job]

    def __post_init__(self) -> None:
        self.causes: dict[RowKey, str] = {}  # of the corrections that are not applied

    def _bind_corrections(self, tasks: Sequence[Task[Job]]) -> None:
        """Bind each correction that no released row has to a candidate row of `tasks`."""
        if not (ids := {correction.id for correction in self.corrections if not correction.row}):
            return
        rows_by_id = defaultdict(list)
        list_rows = partial(_list_rows_with_ids, self.list_rows, ids)
        for rows in map_parallel(list_rows, [(task,) for task in tasks], len(tasks)):
            for row in rows:
                rows_by_id[row.id].append(row)
        self.corrections = [
            replace(
                correction,
                row=correction.row
                or choose_row(correction, rows_by_id[correction.id], self.corpus),
            )
            for correction in self.corrections
        ]

    def _group_by_task(
        self, tasks: Sequence[Task[Job]]
    ) -> Iterator[tuple[Task[Job], list[tuple[Correction, RowIdentity]]]]:
        """Yield each of `tasks` that has applicable corrections, with them and their bound rows."""
        task_by_name, groups = {task.job.name: task for task in tasks}, defaultdict(list)
        for correction in self.corrections:
            if not (row := correction.row) or row.recording not in task_by_name:
                self.causes[correction.key] = "no row has this id"
            elif correction.key not in self.causes:
                groups[row.recording].append((correction, row))
        return ((task_by_name[name], group) for name, group in groups.items())

    def _index_rows(
        self, task: Task[Job], rejected_spans: Sequence[Span] = ()
    ) -> dict[RowKey, RowIdentity]:
        return {row.key: row for row in self.list_rows(task, rejected_spans)}

    def find_replacements(self, tasks: Sequence[Task[Job]]) -> dict[str, list[Replacement]]:
        """Return, by recording, the replacements whose rows the uncorrected `tasks` still have."""
        self._bind_corrections(tasks)
        replacements: dict[str, list[Replacement]] = defaultdict(list)
        for task, group in self._group_by_task(tasks):
            group = [(correction, row) for correction, row in group if correction.replacement]
            rows, replaced_spans = self._index_rows(task) if group else {}, list[Span]()
            for correction, reviewed_row in reversed(group):
                span = rows.get(reviewed_row.key, reviewed_row).span
                if cause := _find_mismatch(correction, rows.get(reviewed_row.key)):
                    self.causes[correction.key] = cause
                elif any(
                    span.overlap(other) > MAX_BOUNDARY_SHIFT_SAMPLES for other in replaced_spans
                ):
                    self.causes[correction.key] = "a later replacement covers the same audio"
                else:
                    replaced_spans.append(span)
                    replacements[task.job.name].append(
                        Replacement(reviewed_row.key, span, correction.replacement)
                    )
        return {
            name: sorted(group, key=lambda replacement: replacement.span)
            for name, group in replacements.items()
        }

    def _check_correction(self, correction: Correction, row: RowIdentity | None) -> bool:
        """Return whether `correction` applies to the corrected `row`, or else record the cause."""
        if not correction.replacement:
            cause = _find_mismatch(correction, row)
        elif (
            row
            and correction.row
            and row.span.overlap(correction.row.span)
            and row.find_text(correction.replacement)
        ):
            cause = None
        else:
            cause = "its text was replaced, but does not align as one row"
        is_accepted_text = correction.action == Action.ACCEPT and correction.text
        if row and not cause and is_accepted_text and not row.find_text(correction.text):
            cause = "the row has another text than the line; replace changes a text"
        if cause:
            self.causes[correction.key] = cause
        return not cause

    def _find_rejected_spans(
        self, task: Task[Job], rejections: Sequence[tuple[Correction, RowIdentity]]
    ) -> list[Span]:
        """Return the spans of `task` that `rejections` exclude from every config.

        Outside the default config, rows are cut anew around every rejection and threshold, so a
        rejection holds for its audio even if no row has its id.
        """
        rows, spans = self._index_rows(task) if rejections else {}, []
        for correction, reviewed_row in rejections:
            if reviewed_row.config != self.corpus.configs[0].name:
                row = replace(reviewed_row, audio_digest=task.audio_digest)
                correction = replace(correction, replacement="")
                spans += [row.span] if self._check_correction(correction, row) else []
            elif self._check_correction(correction, rows.get(reviewed_row.key)):
                spans.append(rows[reviewed_row.key].span)
        return merge_spans(spans)

    def create_reviews(self, tasks: Sequence[Task[Job]]) -> dict[str, RecordingReview]:
        """Return the review of each of `tasks` that has one; their replacements are processed."""
        recording_reviews = {}
        for task, group in self._group_by_task(tasks):
            rejected_spans = self._find_rejected_spans(
                task, [item for item in group if item[0].action == Action.REJECT]
            )
            rows, reviews, accepted_texts = self._index_rows(task, rejected_spans), {}, {}
            for correction, reviewed_row in group:
                key = reviewed_row.key
                if correction.action == Action.REJECT:
                    if (
                        correction.key not in self.causes
                        and reviewed_row.config == self.corpus.configs[0].name
                    ):
                        reviews[key] = Review.REJECT
                elif self._check_correction(correction, rows.get(key)):
                    reviews[key] = Review(correction.action)
                    if correction.action == Action.ACCEPT:
                        text = correction.text or correction.replacement or reviewed_row.texts[0]
                        accepted_texts[key] = rows[key].find_text(text) or text
            recording_reviews[task.job.name] = RecordingReview(
                reviews, accepted_texts, rejected_spans
            )
        return recording_reviews

    def format_outcome(self) -> Iterator[str]:
        """Yield summary lines: the counts of applied corrections, and each one that is not."""
        applied = [
            correction for correction in self.corrections if correction.key not in self.causes
        ]
        if applied:
            counts = Counter(correction.action for correction in applied)
            details = ", ".join(
                f"{counts[action]:,} {action}" for action in Action if counts[action]
            )
            yield f"Applied {format_count(len(applied), 'correction')}: {details}"
        if self.causes:
            yield f"Not applied: {format_count(len(self.causes), 'correction')}"
        for correction in self.corrections:
            if cause := self.causes.get(correction.key):
                yield f"  {correction.action} {correction.id}: {cause}"
