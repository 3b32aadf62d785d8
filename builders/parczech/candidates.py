"""The table of candidate rows of one recording, which is segmented once and cached."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from builders.alignment.aligned_text import get_tokens
from builders.alignment.aligned_word import AlignedWord
from builders.audio.span import Span
from builders.cache.storage import compute_fingerprint
from builders.cache.work_directory import CANDIDATES_NAMESPACE, WorkDirectory
from builders.execution.tasks import Task
from builders.parczech.distances import compute_word_distance, normalize_text
from builders.parczech.recording_pair import ProcessedPair, RecordingPair
from builders.parczech.rows import create_clip_row, create_word_rows
from builders.parczech.settings import CzechSettings
from builders.pipeline.recording_reports import RecordingMetadata
from builders.release.write.shards import Row


@dataclass(frozen=True, slots=True)
class Candidate:
    """One segment of a config, before thresholds are applied."""

    config: str
    span: Span
    row: Row  # without `audio`, `words` and `speaker_text_cnt`
    words: list[Row]
    text_hash: int  # of the config, the speaker and the normalised text


@dataclass(frozen=True)
class CandidateTable:
    """The candidates of one recording, and the statistics that selection needs."""

    settings_fingerprint: str  # covers every input of the table except the alignment
    metadata: RecordingMetadata
    word_counts: dict[str, int]
    speakers: list[str]  # including speakers without a candidate
    candidates: list[Candidate]


def compute_text_hash(config: str, speaker: str, text: str) -> int:
    """Return a 60-bit hash that rows of `config` share if they repeat `text` by `speaker`."""
    return int(compute_fingerprint(config, speaker, normalize_text(text.replace("|", "")))[:15], 16)


def _count_words(aligned_words: Sequence[AlignedWord]) -> Counter[str]:
    word_counts: Counter[str] = Counter()
    for aligned_word in aligned_words:
        word_count, is_aligned = (
            sum(token.is_word for token in aligned_word.tokens),
            aligned_word.hypothesis is not None,
        )
        is_exact_match = is_aligned and not compute_word_distance(aligned_word)
        word_counts["reference"] += word_count
        word_counts["hypothesis"] += len((aligned_word.hypothesis or "").split())
        word_counts["reference, aligned"] += word_count if is_aligned else 0
        word_counts["reference, exact match"] += word_count if is_exact_match else 0
        word_counts["reference, without a timestamp"] += 0 if aligned_word.span else word_count
    return word_counts


def _compute_settings_fingerprint(
    pair: RecordingPair, settings: CzechSettings, rejected_spans: Sequence[Span]
) -> str:
    return compute_fingerprint(pair.name, pair.date, settings.run_limits, *rejected_spans)


def create_candidate_table(
    work_directory: WorkDirectory,
    task: Task[RecordingPair],
    result: ProcessedPair,
    settings: CzechSettings,
    rejected_spans: Sequence[Span] = (),
) -> CandidateTable:
    """Segment the alignment in `result`, and return the table after caching it for `task`.

    The table overwrites any previous one in `work_directory`. Runs are cut around `rejected_spans`.
    """
    candidates = [
        Candidate(
            config,
            segment.span,
            row := create_clip_row(segment, task.job, result, settings.language_rules),
            create_word_rows(segment),
            compute_text_hash(config, row["speaker"], row["true_text"]),
        )
        for config, segment in settings.find_segments(result, rejected_spans)
    ]
    table = CandidateTable(
        _compute_settings_fingerprint(task.job, settings, rejected_spans),
        result.metadata,
        dict(_count_words(result.aligned_words)),
        list(dict.fromkeys(token.speaker for token in get_tokens(result.aligned_words))),
        candidates,
    )
    work_directory.write_entry(CANDIDATES_NAMESPACE, task.key, table)
    return table


def load_candidate_table(
    work_directory: WorkDirectory,
    task: Task[RecordingPair],
    settings: CzechSettings,
    rejected_spans: Sequence[Span] = (),
) -> CandidateTable:
    """Return the cached table of `task`, recreating it if it is missing or stale.

    The table depends on `settings` and `rejected_spans`.
    """
    table = work_directory.read_entry(CANDIDATES_NAMESPACE, task.key, CandidateTable)
    if table and table.settings_fingerprint == _compute_settings_fingerprint(
        task.job, settings, rejected_spans
    ):
        return table
    return create_candidate_table(
        work_directory,
        task,
        work_directory.load_result(task.key, ProcessedPair),
        settings,
        rejected_spans,
    )
