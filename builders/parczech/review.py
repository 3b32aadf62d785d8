"""Applies a reviewer's corrections to the alignment of one recording."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from builders.alignment.aligned_text import get_tokens
from builders.alignment.aligned_word import AlignedWord
from builders.alignment.replacement import merge_alignments, replace_tokens
from builders.audio.span import Span
from builders.cache.storage import compute_fingerprint
from builders.cache.work_directory import WorkDirectory
from builders.execution.tasks import Task, compute_result_key
from builders.inference.cached_recognizer import CachedRecognizer
from builders.parczech.candidates import load_candidate_table
from builders.parczech.processing import PairProcessor
from builders.parczech.recording_pair import ProcessedPair, RecordingPair
from builders.parczech.settings import CzechSettings
from builders.pipeline.correction_records import Replacement, RowIdentity
from builders.text.transcript import Token


def list_rows(
    work_directory: WorkDirectory,
    settings: CzechSettings,
    task: Task[RecordingPair],
    rejected_spans: Sequence[Span],
) -> list[RowIdentity]:
    """Return the candidate rows of `task` for `settings`, with no run in `rejected_spans`."""
    return [
        RowIdentity(
            candidate.config,
            candidate.row["id"],
            task.job.name,
            task.audio_digest,
            candidate.span,
            (candidate.row["true_text"],),
        )
        for candidate in load_candidate_table(
            work_directory, task, settings, rejected_spans
        ).candidates
    ]


def _correct_reference(
    result: ProcessedPair, replacements: Sequence[Replacement], settings: CzechSettings
) -> list[Token]:
    """Return the reference of `result` after `replacements` in the rows that `settings` give."""
    tokens_by_key = {
        (config, tokens[0].id): tokens
        for config, segment in settings.find_segments(result)
        if (tokens := get_tokens(segment.aligned_words))
    }
    substitutes: dict[str, list[Token]] = {}  # by token id
    for replacement in replacements:
        old_tokens = tokens_by_key[replacement.key]
        substitutes |= {token.id: [] for token in old_tokens}
        substitutes[old_tokens[0].id] = replace_tokens(
            old_tokens, replacement.text, settings.language_rules
        )
    return [
        substitute
        for token in get_tokens(result.aligned_words)
        for substitute in substitutes.get(token.id, [token])
    ]


@dataclass(frozen=True)
class PairReplacer(PairProcessor):
    """Processes a recording again with `replacements`, given its cached uncorrected result."""

    replacements: Mapping[str, Sequence[Replacement]]  # by recording name

    def compute_key(self, job: RecordingPair) -> str:
        """Return a hash of the dependencies of the result of `job`, with its replacements."""
        return compute_fingerprint(super().compute_key(job), self.replacements[job.name])

    def _align_tokens(
        self, tokens: Sequence[Token], recognizer: CachedRecognizer, pair: RecordingPair
    ) -> list[AlignedWord]:
        work_directory = self.work_directory
        key = compute_result_key(
            PairProcessor(work_directory, self.settings),
            pair,
            work_directory.get_digest(pair.audio_path),
        )
        result = work_directory.load_result(key, ProcessedPair)
        tokens = _correct_reference(result, self.replacements[pair.name], self.settings)
        return merge_alignments(
            result.aligned_words, super()._align_tokens(tokens, recognizer, pair)
        )
