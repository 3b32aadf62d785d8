"""The rows that the report filters, with their controls and their outcome in the build."""

from enum import IntEnum
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from builders.release.filters import Condition, get_filter_keywords
from builders.release.read.reader import Query, ReleaseReader
from builders.release.schema import Review
from builders.release.tools.report.controls import create_controls, extract_values

SPEAKER_CONFIDENCE_COLUMN = "speaker_confidence"  # only in corpora with speaker clustering


class Override(IntEnum):
    """A row's outcome that no threshold changes."""

    NONE, KEPT, REJECTED = range(3)


def _dictionary_encode(column: pa.ChunkedArray) -> tuple[list[Any], np.ndarray]:
    """Return the unique values of `column`, and each row's index into them."""
    unique_values = pc.unique(column)
    return unique_values.to_pylist(), pc.index_in(column, unique_values).to_numpy()


class ReportTable:
    """All rows of the default config, including rejected rows if the release contains them."""

    def __init__(self, reader: ReleaseReader) -> None:
        self.reader, self.corpus = reader, reader.corpus
        corpus, default_config = reader.corpus, reader.corpus.configs[0].name
        self.config = reader.resolve_superset_config(default_config)
        build_conditions = reader.index.conditions[default_config]
        self.column_descriptions = {
            column.name: column.description for column in reader.get_columns(self.config)
        }
        self.table = self.read_columns(
            {
                *("id", "reject_reason", "review", SPEAKER_CONFIDENCE_COLUMN),
                *(corpus.speaker_column, corpus.duration_column, corpus.source_column),
                *(condition.column for condition in build_conditions),
                *(keyword.column for keyword in get_filter_keywords(corpus.keywords_type).values()),
            }
        )
        self.durations = self.table[corpus.duration_column].to_numpy()
        self.speaker_names, self.speaker_indices = _dictionary_encode(
            self.table[corpus.speaker_column]
        )
        self.source_names, self.source_indices = _dictionary_encode(
            self.table[corpus.source_column]
        )
        self.shuffled_indices = np.random.default_rng(0).permutation(len(self.table))  # breaks ties
        self.controls = create_controls(self.table, corpus, build_conditions)
        self.failure_masks = [~self.evaluate(control.condition, True) for control in self.controls]
        self.failure_counts = sum(self.failure_masks, np.zeros(len(self.table), np.uint8))
        self.overrides = self._find_overrides()
        self.kept_mask = np.where(
            self.overrides, self.overrides == Override.KEPT, self.failure_counts == 0
        )

    def read_columns(self, column_names: set[str], *conditions: Condition) -> pa.Table:
        """Return those of `column_names` that the release has, for rows that meet `conditions`."""
        splits = list(self.reader.get_stored_config(self.config).shards)
        return self.reader.read_table(
            Query(self.config, splits, list(conditions)),
            sorted(column_names & self.column_descriptions.keys()),
        )

    def evaluate(self, condition: Condition | None, default: bool = False) -> np.ndarray:
        """Return the mask of `condition`, or `default` if it is None or its column is absent."""
        if not condition or condition.column not in self.table.column_names:
            return np.full(len(self.table), default)
        return condition.evaluate(extract_values(self.table[condition.column]))

    def _find_overrides(self) -> np.ndarray:
        """Return each row's `Override`, from its review or a rejection that no condition explains."""
        has_reason = self.evaluate(Condition("reject_reason", "!=", ""))
        is_rejected = self.evaluate(Condition("review", "==", Review.REJECT)) | (
            has_reason & (self.failure_counts == 0)
        )
        is_accepted = self.evaluate(Condition("review", "==", Review.ACCEPT))
        return np.select(
            [is_rejected | (is_accepted & has_reason), is_accepted],
            [Override.REJECTED, Override.KEPT],
            Override.NONE,
        ).astype(np.uint8)

    def rank_speakers(self) -> list[int]:
        """Return speaker indices in descending order of kept duration, then of total duration."""
        kept_seconds = np.bincount(self.speaker_indices, self.durations * self.kept_mask)
        total_seconds = np.bincount(self.speaker_indices, self.durations)
        return list(np.lexsort((-total_seconds, -kept_seconds)).tolist())
