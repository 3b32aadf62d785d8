"""Exports the rows of a release on the timelines of their recordings, one file per recording."""

import re
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from pathlib import Path, PurePosixPath
from typing import Any

from builders.cache.storage import compute_fingerprint
from builders.execution.progress import track_progress
from builders.release.filters import Condition
from builders.release.read.reader import Query, ReleaseReader, create_no_match_error
from builders.release.schema import Corpus
from builders.release.tools.export_alignment import write_alignment
from builders.text.timed_text import Alignment, TimedSentence, TimedWord

ROW_BATCH_SIZE, MAX_NAME_BYTES = 4096, 200


def _create_sentence(
    row: dict[str, Any], corpus: Corpus, score_condition: Condition
) -> TimedSentence:
    """Return `row` on its recording's timeline; a word that fails `score_condition` has no times.

    A reviewer's acceptance confirms every word, and so does a text that is the hypothesis.
    """
    text, words = row[corpus.text_column], []
    is_confirmed = row.get("review") == "accept" or row.get("text_source") == "recognizer"
    for word in row["words"]:
        # A release without word scores has only the minimum.
        score = word.get("score", row.get("match_score"))
        has_times = (
            is_confirmed or score is None or score_condition.matches_row({"match_score": score})
        )
        start, end = (
            round(row["start"] + word[name], 3) if has_times else None for name in ("start", "end")
        )
        char_start, char_end = word["char_start"], word["char_end"]
        words.append(
            TimedWord(
                text[char_start:char_end],
                start,
                end,
                word.get("score"),
                char_start,
                char_end,
                word.get("error_probability"),
            )
        )
    return TimedSentence(
        text,
        round(row["start"], 3),
        round(row["end"], 3),
        str(row[corpus.speaker_column]),
        row.get("match_score"),
        row.get("reject_reason"),
        words,
        row.get("error_probability"),
    )


def _generate_alignments(reader: ReleaseReader, query: Query) -> Iterator[Alignment]:
    """Yield the alignment of each recording that has a row matching `query`."""
    corpus, index = reader.corpus, reader.index
    table = reader.read_table(query).sort_by(
        [(corpus.source_column, "ascending"), ("start", "ascending")]
    )
    if not len(table):
        raise create_no_match_error(query.conditions, query.splits)
    recordings = reader.read_recordings_table().to_pylist() if index.recordings_table else []
    durations = {row["recording"]: 3600 * (row["hours"] or 0) for row in recordings}
    score_condition = next(
        (
            condition
            for condition in index.conditions.get(corpus.configs[0].name, [])
            if condition.column == "match_score"
        ),
        Condition("match_score", ">=", 0),  # without verification, a word must match exactly
    )
    rows = (row for batch in table.to_batches(ROW_BATCH_SIZE) for row in batch.to_pylist())
    with track_progress("Exporting", len(table), "rows") as advance:
        for name, group in groupby(rows, itemgetter(corpus.source_column)):
            sentences = [_create_sentence(row, corpus, score_condition) for row in group]
            duration = max(round(durations.get(name, 0), 3), sentences[-1].end or 0)
            yield Alignment(name, duration, index.provenance.language, sentences)
            advance(len(sentences))


def _allocate_path(recording: str, suffix: str, used_paths: set[str]) -> Path:
    """Return the relative path of `recording` with `suffix`, which it adds to `used_paths`.

    The path cannot leave its directory, and is unique even on a case-insensitive file system.
    """
    *directories, stem = (
        re.sub(r'[<>:"/\\|?*\x00-\x1f]|^\.', "_", part)
        .encode()[:MAX_NAME_BYTES]
        .decode(errors="ignore")
        for part in PurePosixPath(recording).with_suffix("").parts
    )
    if str(Path(*directories, stem)).casefold() in used_paths:
        stem += f"-{compute_fingerprint(recording)[:8]}"
    used_paths.add(str(Path(*directories, stem)).casefold())
    return Path(*directories, stem + suffix)


def write_timelines(
    reader: ReleaseReader, query: Query, suffix: str, output_directory: Path
) -> int:
    """Write the rows of `query` to `suffix` files in `output_directory`; return the row count."""
    row_count, used_paths = 0, set[str]()
    for alignment in _generate_alignments(reader, query):
        path = output_directory / _allocate_path(alignment.recording, suffix, used_paths)
        write_alignment(alignment, path)
        row_count += len(alignment.sentences)
    return row_count
