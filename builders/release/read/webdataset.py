"""Reads a corpus as its authors published it, in WebDataset format."""

import json
import re
import tarfile
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any

import pyarrow as pa

from builders.errors import InputError, format_list
from builders.log import log_notice
from builders.release.filters import (
    Condition,
    create_filter_expression,
    find_failed_condition,
    override_conditions,
    parse_keywords,
)
from builders.release.read.reader import Query, check_columns, resolve_columns, resolve_splits
from builders.release.read.sources import ReleaseSource
from builders.release.schema import AUDIO_COLUMN, ID_COLUMN, Column, Corpus, create_arrow_schema

_SHARD_PATTERN = re.compile(r"(?:^|/)(train|dev|validation|test)[-_/][^/]*\.tar$")
_DTYPE_BY_PYTHON_TYPE = {bool: "bool", int: "float64", float: "float64"}
_CONVERTER_BY_DTYPE = {"int64": int, "float64": float, "string": str, "bool": bool}


def _parse_fields(content: bytes, origin: str) -> dict[str, Any]:
    try:
        return dict(json.loads(content))
    except json.JSONDecodeError as error:
        raise InputError(f"{origin} is corrupt ({error})") from error


def _iter_samples(
    source: ReleaseSource, name: str, include_audio: bool
) -> Iterator[tuple[str, dict[str, Any], bytes]]:
    """Yield the key, fields and encoded clip of each sample in the archive `name` of `source`.

    The clip is empty unless `include_audio` is true.
    """
    pending_samples: dict[str, dict[str, bytes]] = defaultdict(dict)
    try:
        with (
            source.open(name, sequential=True) as file,
            tarfile.open(fileobj=file, mode="r:" if source.directory else "r|") as archive,
        ):
            for member in archive:
                path = PurePosixPath(member.name)
                if path.suffix not in (".json", ".flac"):
                    continue
                member_file = (
                    archive.extractfile(member) if include_audio or path.suffix == ".json" else None
                )
                pending_samples[path.stem][path.suffix] = member_file.read() if member_file else b""
                if len(pending_samples[path.stem]) == 2:
                    sample = pending_samples.pop(path.stem)
                    fields = _parse_fields(sample[".json"], f"{source.location}: {name}")
                    fields.setdefault("speaker", fields.pop("speakers", None))
                    yield path.stem, fields, sample[".flac"]
    except tarfile.TarError as error:
        raise InputError(f"{source.location}: {name} is corrupt ({error})") from error
    if pending_samples:
        log_notice(
            f"{name}: skipped {format_list(pending_samples)}: the .flac or .json member is missing"
        )


@dataclass(frozen=True)
class ArchiveReader:
    """The state that a worker process needs to read rows from WebDataset archives."""

    source: ReleaseSource
    field_columns: Sequence[Column]

    def iter_rows(
        self, shards: Sequence[str], conditions: Sequence[Condition], include_audio: bool = True
    ) -> Iterator[dict[str, Any]]:
        """Yield the rows of `shards` that satisfy `conditions`, before any audio is decoded.

        Rows have an `audio` column only if `include_audio` is true.
        """
        for shard_name in shards:
            for key, fields, flac_bytes in _iter_samples(self.source, shard_name, include_audio):
                row: dict[str, Any] = {"id": key}
                for column in self.field_columns:
                    value = fields.get(column.name)
                    is_null = value is None or value != value
                    row[column.name] = None if is_null else _CONVERTER_BY_DTYPE[column.dtype](value)
                if include_audio:
                    row["audio"] = {"bytes": flac_bytes, "path": f"{key}.flac"}
                if not find_failed_condition(conditions, row):
                    yield row


class PublishedReader:
    """Reads the authors' WebDataset release of `corpus` from `source`."""

    def __init__(self, source: ReleaseSource, corpus: Corpus) -> None:
        self.source, self.corpus = source, corpus
        self.shards: dict[str, list[str]] = defaultdict(list)
        self._table_cache: dict[tuple[str, str], pa.Table] = {}  # by archive and version
        for name in source.list_files():
            if match := _SHARD_PATTERN.search(name):
                self.shards["validation" if match[1] == "dev" else match[1]].append(name)
        if not self.shards:
            raise InputError(
                f"{source.location}: not a release; it has no release.json and no WebDataset shards"
            )

    @cached_property
    def archive_reader(self) -> ArchiveReader:
        """The archive reader, with the fields inferred from the first sample."""
        first_shard = next(iter(self.shards.values()))[0]
        if not (sample := next(_iter_samples(self.source, first_shard, include_audio=False), None)):
            raise InputError(f"{self.source.location}: {first_shard} contains no clips")
        declared_columns = {column.name: column for column in self.corpus.configs[0].columns}
        fields = [
            declared_columns.get(name)
            or Column(name, _DTYPE_BY_PYTHON_TYPE.get(type(value), "string"), "")
            for name, value in sample[1].items()
            if name not in ("id", "audio", "split")
        ]
        return ArchiveReader(self.source, fields)

    @property
    def columns(self) -> list[Column]:
        """The id and audio columns, followed by the fields of the samples."""
        return [ID_COLUMN, AUDIO_COLUMN, *self.archive_reader.field_columns]

    def create_query(
        self, config: str | None, split: str | None, keywords: Mapping[str, object]
    ) -> Query:
        """Validate `config`, `split` and the filter `keywords`, and return their query."""
        variants = self.corpus.webdataset_configs
        matching_variants = [
            name for name in variants if name in PurePosixPath(self.source.location).name
        ]
        if config and config not in (
            [max(matching_variants, key=len)] if matching_variants else variants
        ):
            raise InputError(
                f"{self.source.location} does not contain {config}: each published variant has a separate repository"
            )
        overrides = parse_keywords(self.corpus.keywords_type, keywords)
        check_columns(overrides, self.columns, "the published corpus")
        return Query(
            config or "",
            resolve_splits(split, list(self.shards), self.source.location),
            override_conditions([], overrides),
        )

    def has_rows(self, query: Query) -> bool:
        """Return whether any row matches `query`, reading only up to the first match."""
        shard_names = [shard_name for split in query.splits for shard_name in self.shards[split]]
        return not query.conditions or any(
            self.archive_reader.iter_rows(shard_names, query.conditions, include_audio=False)
        )

    def _scan_archive(self, split: str, name: str) -> pa.Table:
        """Return the metadata of archive `name`, cached so that a new query needs no download."""
        cache_key = name, self.source.get_version([name])
        if cache_key not in self._table_cache:
            rows = list(self.archive_reader.iter_rows([name], [], include_audio=False))
            table = pa.Table.from_pylist(
                rows, create_arrow_schema([ID_COLUMN, *self.archive_reader.field_columns])
            )
            self._table_cache[cache_key] = table.append_column(
                "split", pa.repeat(split, len(table))
            )
        return self._table_cache[cache_key]

    def read_table(self, query: Query, columns: Sequence[str] | None = None) -> pa.Table:
        """Return `columns` of the rows that match `query`, without audio.

        The archives are scanned, because the published corpus has no metadata table.
        """
        available_columns = [
            column.name for column in self.columns if column is not AUDIO_COLUMN
        ] + ["split"]
        selected_columns = resolve_columns(columns, available_columns, "the published corpus")
        table = pa.concat_tables(
            self._scan_archive(split, name) for split in query.splits for name in self.shards[split]
        )
        return (
            table.filter(create_filter_expression(query.conditions)) if query.conditions else table
        ).select(selected_columns)

    def read_speaker_splits(self) -> dict[str, str]:
        """Return the split of each held-out speaker.

        All other speakers are in `train`, so its archives are not read.
        """
        return {
            row["speaker"]: split
            for split in ("validation", "test")
            for row in self.archive_reader.iter_rows(
                self.shards.get(split, []), [], include_audio=False
            )
        }
