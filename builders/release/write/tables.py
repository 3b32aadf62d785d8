"""Aggregates the shards of a release into configs, metadata tables and split statistics."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from uuid import uuid4

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from builders.cache.storage import PARTIAL_SUFFIX, replace_atomically
from builders.release.index import SplitCounts, StoredConfig, StoredFile
from builders.release.schema import SPLITS, WORD_FIELDS, Config, Corpus
from builders.release.write.shards import Partition, Shard, compute_size_and_digest

LOCATION_COLUMNS = ("split", "shard", "row")


@dataclass
class _SplitAccumulator:
    shards: list[str] = field(default_factory=list)
    row_count: int = 0
    seconds: float = 0.0
    word_count: int = 0
    speakers: set[object] = field(default_factory=set)
    vocabulary: set[str] = field(default_factory=set)


class TableWriter(ExitStack):
    """Writes the metadata tables (rows without audio) and accumulates split statistics."""

    def __init__(self, output_directory: Path, corpus: Corpus) -> None:
        super().__init__()
        self.output_directory, self.corpus = output_directory, corpus
        self.files: dict[str, StoredFile] = {}
        self.accumulators: dict[Partition, _SplitAccumulator] = defaultdict(_SplitAccumulator)
        self.writers: dict[str, pq.ParquetWriter] = {}
        self.table_paths: dict[str, str] = {}

    def add_shard(self, shard: Shard) -> None:
        """Add `shard` to its metadata table, and to the statistics of each config that lists it."""
        (config, split), table, corpus = shard.partition, shard.table, self.corpus
        self.files[shard.name] = shard.stored_file
        words = []
        if has_audio := corpus.get_config(config).has_audio:
            self._write_metadata_rows(config, shard)
            # Combine the chunks, because Arrow compiles the regex once per chunk.
            texts = table[corpus.text_column].combine_chunks()
            stripped_texts = pc.replace_substring_regex(texts, r"[^\pL\pN\pM\x{200c}]+", " ")
            words = pc.list_flatten(
                pc.utf8_split_whitespace(pc.utf8_trim_whitespace(pc.utf8_lower(stripped_texts)))
            )
        for config_name in corpus.find_containing_configs(config):
            accumulator = self.accumulators[config_name, split]
            accumulator.shards.append(shard.name)
            accumulator.row_count += len(table)
            accumulator.speakers.update(
                set(pc.unique(table[corpus.speaker_column]).to_pylist())
                - {None, corpus.unidentified_speaker}
            )
            if has_audio:
                accumulator.seconds += pc.sum(table[corpus.duration_column]).as_py()
                accumulator.word_count += len(words)
                accumulator.vocabulary.update(pc.unique(words).to_pylist())

    def _write_metadata_rows(self, config: str, shard: Shard) -> None:
        table, row_count = shard.table, len(shard.table)
        location_arrays = (
            pa.repeat(shard.partition[1], row_count),
            pa.repeat(shard.name, row_count),
            pa.array(range(row_count)),
        )
        for name, values in zip(LOCATION_COLUMNS, location_arrays, strict=True):
            table = table.append_column(name, values)
        self.append_table(config, table)

    def append_table(self, config: str, table: pa.Table) -> None:
        """Append the rows of `table` to the metadata table of `config`."""
        if config not in self.writers:
            partial_path = self.output_directory / f".{uuid4().hex}{PARTIAL_SUFFIX}"
            self.callback(partial_path.unlink, missing_ok=True)
            writer = pq.ParquetWriter(str(partial_path), table.schema, compression="zstd")
            self.writers[config] = self.enter_context(writer)
        self.writers[config].write_table(table)

    def finalize(self, configs: Sequence[Config]) -> dict[str, StoredConfig]:
        """Close and rename the tables, and return the index entries of the non-empty `configs`."""
        for name, table_writer in self.writers.items():
            table_writer.close()
            stored_file = compute_size_and_digest(Path(table_writer.where))
            self.table_paths[name] = f"tables/{name}.ps-{stored_file.sha256[:16]}.parquet"
            self.files[self.table_paths[name]] = stored_file
            with replace_atomically(self.output_directory / self.table_paths[name]) as partial_path:
                Path(table_writer.where).replace(partial_path)
        stored_configs = {}
        for config in configs:
            accumulators = {
                split: self.accumulators[config.name, split]
                for split in SPLITS
                if (config.name, split) in self.accumulators
            }
            if accumulators:
                stored_configs[config.name] = StoredConfig(
                    [column.name for column in config.columns],
                    {split: accumulator.shards for split, accumulator in accumulators.items()},
                    [
                        self.table_paths[name]
                        for name in (config.extends, config.name)
                        if name in self.table_paths
                    ],
                    {
                        split: SplitCounts(
                            accumulator.row_count,
                            round(accumulator.seconds, 3),
                            len(accumulator.speakers),
                            accumulator.word_count,
                            len(accumulator.vocabulary),
                        )
                        for split, accumulator in accumulators.items()
                    },
                    tuple(WORD_FIELDS),
                )
        return stored_configs
