"""The base class of both loaders. `datasets` is imported lazily, when rows are requested."""

from __future__ import annotations

import glob
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar
from uuid import uuid4

from builders.errors import InputError, format_list
from builders.release.filters import create_filter_expression
from builders.release.read.hub_errors import convert_hub_errors
from builders.release.read.reader import Query, ReleaseReader, Totals, create_no_match_error
from builders.release.read.sources import ReleaseSource
from builders.release.read.webdataset import ArchiveReader, PublishedReader
from builders.release.schema import Column, Corpus, check_sample_rate, create_arrow_schema

if TYPE_CHECKING:
    from datasets import Dataset, DatasetDict, Features, IterableDataset, IterableDatasetDict

type LoadedDataset = Dataset | DatasetDict | IterableDataset | IterableDatasetDict


def _create_features(columns: Sequence[Column], sample_rate: int | None) -> Features:
    import datasets

    from builders.release.read.array_feature import ArrayAudio

    features = datasets.Features.from_arrow_schema(create_arrow_schema(columns))
    if "audio" in features:
        features["audio"] = ArrayAudio(sample_rate) if sample_rate else datasets.Audio()
    return features


def _generate_published_rows(
    archive_reader: ArchiveReader, shards: list[str], query: Query, version: object
) -> Any:
    """Yield the rows of `shards` that match `query`; `version` only keys the `datasets` cache."""
    yield from archive_reader.iter_rows(shards, query.conditions)


class Loader:
    """Loads a release of `corpus` from a local directory or a Hub repository."""

    corpus: ClassVar[Corpus]

    def __init__(
        self,
        path_or_repo: str | Path,
        *,
        revision: str | None = None,
        token: str | bool | None = None,
    ) -> None:
        self._source = ReleaseSource(str(path_or_repo), revision, token)

    @cached_property
    def _published_reader(self) -> PublishedReader:
        return PublishedReader(self._source, self.corpus)

    def _prepare_query(
        self, config: str | None, split: str | None, keywords: Mapping[str, object]
    ) -> tuple[ReleaseReader | PublishedReader, Query]:
        if self.corpus.webdataset_configs and not self._source.read_index(self.corpus):
            return self._published_reader, self._published_reader.create_query(
                config, split, keywords
            )
        reader = ReleaseReader.from_source(self._source, self.corpus)
        return reader, reader.create_query(config or self.corpus.configs[0].name, split, keywords)

    def _load_dataset(
        self,
        config: str | None,
        split: str | None,
        streaming: bool,
        sample_rate: int | None,
        keywords: Mapping[str, object],
    ) -> LoadedDataset:
        check_sample_rate(sample_rate)
        reader, query = self._prepare_query(config, split, keywords)
        if isinstance(reader, PublishedReader):
            features = _create_features(reader.columns, sample_rate)
            dataset_dict = self._load_published(reader, query, streaming, features)
        else:
            features = _create_features(reader.get_columns(query.config), sample_rate)
            dataset_dict = self._load_release(reader, query, streaming, features)
        if sample_rate and "audio" in features:
            # The `datasets` cache stores only the base `Audio` feature.
            dataset_dict = dataset_dict.cast_column("audio", features["audio"])
        return dataset_dict[split] if split else dataset_dict

    def _load_release(
        self, reader: ReleaseReader, query: Query, streaming: bool, features: Features
    ) -> Any:
        import datasets

        source, shards_by_split = self._source, reader.find_shards(query)
        if missing_shards := sorted(
            set().union(*shards_by_split.values()) - set(source.list_files())
        ):
            raise InputError(f"{source.location}: missing shards: {format_list(missing_shards, 3)}")
        escape_path = glob.escape if source.directory else str
        load_shards = partial(
            datasets.load_dataset,
            "parquet",
            data_files={
                split: [escape_path(source.get_url(name)) for name in names]
                for split, names in shards_by_split.items()
            },
            features=features,
            filters=create_filter_expression(query.conditions),
            streaming=streaming,
            token=source.token,
        )
        if source.directory:
            return load_shards()
        try:
            with convert_hub_errors(source.location):
                return load_shards()
        except FileNotFoundError as error:
            # Every shard exists, but HfFileSystem.exists returns False for a failed request.
            raise InputError(
                f"{source.location}: a request to the Hub failed while listing the shards; try again later"
            ) from error

    def _load_published(
        self, published_reader: PublishedReader, query: Query, streaming: bool, features: Features
    ) -> Any:
        import datasets

        if streaming and not published_reader.has_rows(query):
            raise create_no_match_error(query.conditions, query.splits)
        dataset_class = datasets.IterableDataset if streaming else datasets.Dataset
        datasets_by_split = {}
        for split in query.splits:
            shards = published_reader.shards[split]
            generator_kwargs = {
                "archive_reader": published_reader.archive_reader,
                "shards": shards,
                "query": Query(query.config, [split], query.conditions),
                "version": self._source.get_version(shards),
            }
            try:
                datasets_by_split[split] = dataset_class.from_generator(
                    _generate_published_rows, features=features, gen_kwargs=generator_kwargs
                )
            except datasets.exceptions.DatasetGenerationError as error:
                raise error.__cause__ or error from None
            except ValueError as error:
                if "corresponds to no data" not in str(error):  # a split with no matching row
                    raise
        if not datasets_by_split:
            raise create_no_match_error(query.conditions, query.splits)
        return (datasets.IterableDatasetDict if streaming else datasets.DatasetDict)(
            datasets_by_split
        )

    def _load_metadata(
        self,
        config: str | None,
        split: str | None,
        columns: Sequence[str] | None,
        keywords: Mapping[str, object],
    ) -> Dataset:
        import datasets

        reader, query = self._prepare_query(config, split, keywords)
        table = reader.read_table(query, [columns] if isinstance(columns, str) else columns)
        if not len(table):
            raise create_no_match_error(query.conditions, query.splits)
        # Without a fingerprint, `datasets` would hash the entire table.
        return datasets.Dataset(table, fingerprint=uuid4().hex[:16])

    def _compute_totals(
        self, config: str | None, split: str | None, keywords: Mapping[str, object]
    ) -> Totals:
        reader, query = self._prepare_query(config, split, keywords)
        columns = [self.corpus.speaker_column]
        if isinstance(reader, PublishedReader) or self.corpus.get_config(query.config).has_audio:
            columns.append(self.corpus.duration_column)
        return Totals.from_table(reader.read_table(query, columns), self.corpus)

    def recordings(self) -> Dataset:
        """Return the outcome for each input file of the build, in descending severity."""
        import datasets

        return datasets.Dataset(
            ReleaseReader.from_source(self._source, self.corpus).read_recordings_table()
        )

    def clips(
        self, ids: Sequence[str], config: str | None = None, *, sample_rate: int | None = None
    ) -> list[dict[str, Any]]:
        """Return the rows with `ids` from `config`, including rejected rows.

        `audio` is an array at `sample_rate` Hz, by default the stored rate. Only the required row
        groups are downloaded, not entire shards.
        """
        from builders.release.read.clip_audio import decode_clip

        check_sample_rate(sample_rate)
        reader = ReleaseReader.from_source(self._source, self.corpus)
        rows = reader.read_clips(
            config or self.corpus.configs[0].name, [ids] if isinstance(ids, str) else list(ids)
        )
        return [row | {"audio": decode_clip(row["audio"], sample_rate)} for row in rows]
