"""Reads a release with only pyarrow: selects rows from its tables, and fetches single clips."""

import difflib
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from builders.errors import InputError, format_list
from builders.release.filters import (
    Condition,
    apply_reviews,
    create_filter_expression,
    format_option_name,
    get_filter_keywords,
    override_conditions,
    parse_keywords,
)
from builders.release.index import ReleaseIndex, StoredConfig
from builders.release.read.sources import ReleaseSource
from builders.release.schema import REVIEW_COLUMN, Column, Corpus


@dataclass(frozen=True)
class Query:
    """Selects the rows of `config` that are in `splits` and satisfy `conditions`."""

    config: str
    splits: list[str]
    conditions: list[Condition]


@dataclass(frozen=True)
class Totals:
    """The row count, duration in hours and identified speaker count of a selection."""

    rows: int
    hours: float
    speakers: int

    @classmethod
    def from_table(cls, table: pa.Table, corpus: Corpus) -> Totals:
        """Return the totals of `table`, which has the column names of `corpus`."""
        seconds = (
            pc.sum(table[corpus.duration_column]).as_py()
            if corpus.duration_column in table.column_names
            else 0
        )
        speaker_ids = set(pc.unique(table[corpus.speaker_column]).to_pylist()) - {
            None,
            corpus.unidentified_speaker,
        }
        return cls(len(table), (seconds or 0) / 3600, len(speaker_ids))


def check_columns(
    overrides: Mapping[str, list[Condition]], columns: Sequence[Column], table_name: str
) -> None:
    """Raise `InputError` if `overrides` use a column not in `columns`, or a wrong value type.

    `table_name` identifies the table in the message.
    """
    dtypes = {column.name: column.dtype for column in columns}
    for keyword, conditions in overrides.items():
        for condition in conditions:
            if not (dtype := dtypes.get(condition.column)):
                raise InputError(
                    f"{keyword} needs the column {condition.column}, which {table_name} does not have"
                )
            listed_values = condition.value or [] if condition.op.endswith("in") else []
            if any(isinstance(value, str) != (dtype == "string") for value in listed_values):
                raise InputError(
                    f"{condition.column} has {dtype} values, which {listed_values} does not match"
                )


def resolve_columns(
    columns: Sequence[str] | None, available_columns: Sequence[str], table_name: str
) -> list[str]:
    """Return `columns`, by default all `available_columns` of `table_name`; reject unknown ones."""
    if unknown_columns := set(columns or ()) - set(available_columns):
        raise InputError(
            f"The table of {table_name} has no column {min(unknown_columns)}; it has {', '.join(available_columns)}"
        )
    return list(columns or available_columns)


def resolve_splits(
    split: str | None, available_splits: Sequence[str], table_name: str
) -> list[str]:
    """Return `[split]`, or all `available_splits` of `table_name`; reject an unknown split."""
    if split is not None and split not in available_splits:
        raise InputError(
            f"{table_name} has no split {split}; it has {format_list(available_splits)}"
        )
    return [split] if split else list(available_splits)


def create_no_match_error(conditions: Sequence[Condition], splits: Sequence[str]) -> InputError:
    """Return the error to raise when no row of `splits` satisfies `conditions`."""
    return InputError(
        f"No row of {format_list(splits)} meets {' and '.join(map(str, conditions))}."
    )


class ReleaseReader:
    """Reads the release of `corpus` that `index` describes from `source`."""

    def __init__(self, source: ReleaseSource, corpus: Corpus, index: ReleaseIndex) -> None:
        self.source, self.corpus, self.index = source, corpus, index

    @classmethod
    def open(cls, location: Path | str, corpus: Corpus) -> ReleaseReader:
        """Return a reader of the `corpus` release at `location`, a directory or Hub repository."""
        return cls.from_source(ReleaseSource(str(location)), corpus)

    @classmethod
    def from_source(cls, source: ReleaseSource, corpus: Corpus) -> ReleaseReader:
        """Return a reader of the `corpus` release in `source`, which must have an index."""
        if not (index := source.read_index(corpus)):
            raise InputError(f"{source.location}: not a finished release; it has no release.json")
        return cls(source, corpus, index)

    def get_stored_config(self, config: str) -> StoredConfig:
        """Return the index entry of `config`, or raise `InputError` if it is unavailable."""
        if config in self.index.withheld:
            raise InputError(
                f"{self.source.location} was pushed with its verified rows only, so {config} and "
                "looser thresholds are not available; its owner can push with --include-unverified"
            )
        if config not in self.index.configs:
            reason = (
                "no rows in"
                if config in (declared_config.name for declared_config in self.corpus.configs)
                else "no config"
            )
            raise InputError(
                f"{self.source.location} has {reason} {config}; it has {format_list(self.index.configs)}"
            )
        return self.index.configs[config]

    def resolve_superset_config(self, config: str) -> str:
        """Return the config that adds the rejected rows to `config` if available, else `config`."""
        superset_config = self.corpus.find_superset_config(config)
        return (
            superset_config if superset_config and superset_config in self.index.configs else config
        )

    def get_columns(self, config: str) -> list[Column]:
        """Return the columns of `config` that the release stores."""
        return self.get_stored_config(config).select_columns(self.corpus.get_config(config))

    def create_query(self, config: str, split: str | None, keywords: Mapping[str, object]) -> Query:
        """Return the query for `config`, `split` and the filter `keywords`.

        Each keyword overrides only its threshold. A looser threshold requires the superset config.
        """
        overrides = parse_keywords(self.corpus.keywords_type, keywords)
        build_conditions, superset_config = (
            self.index.conditions.get(config, []),
            self.corpus.find_superset_config(config),
        )
        # An unbounded range requests all existing rows, so it does not require a superset config.
        has_superset = self.resolve_superset_config(config) != config
        looser_keywords = [
            keyword
            for keyword, conditions in overrides.items()
            if any(
                condition.is_looser_than(build_condition)
                for condition in conditions
                if has_superset or not condition.is_unbounded
                for build_condition in build_conditions
            )
        ]
        if looser_keywords and not superset_config:
            raise InputError(
                f"{looser_keywords[0]}={keywords[looser_keywords[0]]} is looser than {config} was built with, "
                "and no superset config has the other rows. "
                f"Rebuild with {format_option_name(looser_keywords[0])}; cached inference is reused."
            )
        conditions = override_conditions(build_conditions if looser_keywords else [], overrides)
        config = superset_config if looser_keywords and superset_config else config
        stored_config = self.get_stored_config(config)
        if looser_keywords and REVIEW_COLUMN.name in stored_config.columns:
            stricter_conditions = [
                condition
                for condition in override_conditions([], overrides)
                if not any(map(condition.is_looser_than, build_conditions))
            ]
            conditions = apply_reviews(conditions, stricter_conditions)
        check_columns(overrides, self.get_columns(config), config)
        declared_keywords = get_filter_keywords(self.corpus.keywords_type)
        for keyword in (
            name for name in overrides if declared_keywords[name].filter_type in ("among", "except")
        ):
            for condition in (candidate for candidate in overrides[keyword] if candidate.value):
                self._check_known_values(keyword, condition, config)
        return Query(config, resolve_splits(split, list(stored_config.shards), config), conditions)

    def _check_known_values(self, keyword: str, condition: Condition, config: str) -> None:
        """Reject unknown values in `condition`: a typo would silently include or exclude rows."""
        if condition.column == self.corpus.speaker_column:
            known_values = {
                *self.index.provenance.speaker_splits,
                str(self.corpus.unidentified_speaker),
            }
        else:
            superset_config = self.resolve_superset_config(config)
            unfiltered_query = Query(
                superset_config, list(self.get_stored_config(superset_config).shards), []
            )
            known_values = set(
                pc.unique(self.read_table(unfiltered_query, [condition.column])[0]).to_pylist()
            )
        if unknown_values := [
            str(value) for value in condition.value if str(value) not in known_values
        ]:
            close_matches = difflib.get_close_matches(unknown_values[0], known_values, 1, 0.5)
            suggestion = f"; did you mean {close_matches[0]!r}?" if close_matches else ""
            raise InputError(
                f"{keyword}: the release has no {condition.column} {unknown_values[0]!r}{suggestion}"
            )

    def read_recordings_table(self) -> pa.Table:
        """Return the recordings table, or raise `InputError` if the release has none."""
        if not self.index.recordings_table:
            raise InputError(
                f"{self.source.location} has no recordings table: it was built without one, "
                "or pushed without --include-unverified"
            )
        return pq.read_table(self.source.fetch_required_file(self.index.recordings_table))

    def read_table(self, query: Query, columns: Sequence[str] | None = None) -> pa.Table:
        """Return `columns` of the rows that match `query`, without audio.

        The available columns include each row's `split` and `shard`, and, in a config with audio,
        `row`, its index in the shard.
        """
        stored_config = self.get_stored_config(query.config)
        location_columns = ["split", "shard", "row"] if stored_config.tables else ["split", "shard"]
        available_columns = [
            name for name in stored_config.columns if name != "audio"
        ] + location_columns
        selected_columns = resolve_columns(columns, available_columns, query.config)
        if stored_config.tables:
            filter_expression = create_filter_expression(
                [*query.conditions, Condition("split", "in", query.splits)]
            )
            return pa.concat_tables(
                pq.read_table(
                    self.source.fetch_required_file(name),
                    columns=selected_columns,
                    filters=filter_expression,
                )
                for name in stored_config.tables
            )
        shard_tables = []  # the shards of a config without audio are its metadata table
        for split in query.splits:
            for name in stored_config.shards[split]:
                stored_columns = [
                    column for column in selected_columns if column in stored_config.columns
                ]
                shard_table = pq.read_table(
                    self.source.fetch_required_file(name),
                    columns=stored_columns,
                    filters=create_filter_expression(query.conditions),
                    partitioning=None,
                )
                for column, value in (("split", split), ("shard", name)):
                    shard_table = shard_table.append_column(
                        column, pa.repeat(value, len(shard_table))
                    )
                shard_tables.append(shard_table.select(selected_columns))
        return pa.concat_tables(shard_tables)

    def find_shards(self, query: Query) -> dict[str, list[str]]:
        """Return, by split, the shards to download: those with a row that matches `query`."""
        shards_by_split = self.get_stored_config(query.config).shards
        if not query.conditions:
            return {split: shards_by_split[split] for split in query.splits}
        matching_shards = set(pc.unique(self.read_table(query, ["shard"])["shard"]).to_pylist())
        if not matching_shards:
            raise create_no_match_error(query.conditions, query.splits)
        return {
            split: shard_names
            for split in query.splits
            if (
                shard_names := [
                    shard_name
                    for shard_name in shards_by_split[split]
                    if shard_name in matching_shards
                ]
            )
        }

    def iter_rows(self, query: Query) -> Iterator[dict[str, Any]]:
        """Yield the rows that match `query`, with their `split` and with encoded audio."""
        for split, shard_names in self.find_shards(query).items():
            for shard_name in shard_names:
                with pq.ParquetFile(self.source.fetch_required_file(shard_name)) as parquet_file:
                    for row_group_index in range(parquet_file.num_row_groups):
                        table = parquet_file.read_row_group(row_group_index)
                        table = (
                            table.filter(create_filter_expression(query.conditions))
                            if query.conditions
                            else table
                        )
                        yield from (row | {"split": split} for row in table.to_pylist())

    def read_clips(self, config: str, ids: Sequence[str]) -> list[dict[str, Any]]:
        """Return the rows of `config` or its superset with `ids`, reading only their row groups."""
        config = self.resolve_superset_config(config)
        query = Query(
            config, list(self.get_stored_config(config).shards), [Condition("id", "in", list(ids))]
        )
        locations = self.read_table(query, ["id", "shard", "row"]).to_pylist() if ids else []
        if missing_ids := set(ids) - {location["id"] for location in locations}:
            raise InputError(f"{config} has no clip with the id {format_list(sorted(missing_ids))}")
        row_indices_by_shard = defaultdict(list)
        rows_by_id: dict[str, dict[str, Any]] = {}
        for location in locations:
            row_indices_by_shard[location["shard"]].append(location["row"])
        for shard_name, row_indices in row_indices_by_shard.items():
            # Disable Arrow's threads: one that holds a Python buffer at exit aborts the process.
            with (
                self.source.open(shard_name) as stream,
                pq.ParquetFile(stream, pre_buffer=False) as parquet_file,
            ):
                group_sizes = (
                    parquet_file.metadata.row_group(index).num_rows
                    for index in range(parquet_file.num_row_groups)
                )
                group_offsets = list(accumulate(group_sizes, initial=0))
                for group_index in {
                    bisect_right(group_offsets, row_index) - 1 for row_index in row_indices
                }:
                    relative_indices = [
                        row_index - group_offsets[group_index]
                        for row_index in row_indices
                        if group_offsets[group_index] <= row_index < group_offsets[group_index + 1]
                    ]
                    table = parquet_file.read_row_group(group_index, use_threads=False).take(
                        relative_indices
                    )
                    rows_by_id |= {row["id"]: row for row in table.to_pylist()}
        return [dict(rows_by_id[row_id]) for row_id in ids]
