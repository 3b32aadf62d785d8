"""Writes the Parquet shards of one group of recordings."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from builders.audio.clips import encode_audio, extract_clips
from builders.audio.decode import DECODING_VERSION, read_sample_rate
from builders.cache.clip_cache import ClipPack, TimeRange
from builders.cache.storage import compute_file_sha256, replace_atomically
from builders.cache.work_directory import WorkDirectory
from builders.execution.parallel import map_ordered
from builders.release.index import FORMAT_VERSION, StoredFile
from builders.release.schema import AUDIO_TYPE, Column, create_arrow_schema

CLIPS_PER_ROW_GROUP = 32  # reading one clip downloads its entire row group
MAX_PREFETCH_CLIPS = 8  # decoded while a second thread encodes

Row = dict[str, Any]
Partition = tuple[str, str]  # (config, split)


@dataclass(frozen=True)
class RecordingRows:
    """The selected rows of one recording, by partition."""

    audio_path: Path
    audio_digest: str
    rows: Mapping[Partition, list[Row]]  # sorted by start time


@dataclass(frozen=True)
class Shard:
    """A written Parquet shard and its rows without audio."""

    partition: Partition
    name: str
    stored_file: StoredFile
    table: pa.Table  # without audio


@dataclass(frozen=True)
class ShardWriter:
    """Writes content-addressed shards to `output_directory`."""

    output_directory: Path
    columns: Mapping[str, Sequence[Column]]  # by config
    sample_rate: int | None
    work_directory: WorkDirectory

    def _plan_shards(
        self, group_name: str, load_recordings: Callable[[], Iterable[RecordingRows]]
    ) -> tuple[dict[Partition, str], list[tuple[tuple[Path, str], dict[Partition, pa.Table]]]]:
        """Return the shard name of each partition of `group_name`, and each recording's tables.

        A name contains a hash of the shard's rows and sources, so an existing shard is up to date.
        """
        recording_tables = []
        hashers: dict[Partition, Any] = defaultdict(hashlib.sha256)
        for recording in load_recordings():
            tables = {}
            for partition, rows in recording.rows.items():
                metadata_columns = [
                    column for column in self.columns[partition[0]] if column.dtype != "audio"
                ]
                tables[partition] = pa.Table.from_pylist(
                    rows, create_arrow_schema(metadata_columns)
                )
                hash_input = (
                    FORMAT_VERSION,
                    DECODING_VERSION,
                    self.sample_rate,
                    recording.audio_digest,
                    rows,
                )
                hashers[partition].update(msgspec.msgpack.encode(hash_input))
            recording_tables.append(((recording.audio_path, recording.audio_digest), tables))
        shard_names = {
            partition: f"data/{partition[0]}/{partition[1]}/{group_name}.ps-{hasher.hexdigest()[:16]}.parquet"
            for partition, hasher in sorted(hashers.items())
        }
        return shard_names, recording_tables

    def compute_missing_seconds(
        self,
        group_name: str,
        load_recordings: Callable[[], Iterable[RecordingRows]],
        existing_files: Mapping[str, StoredFile],
    ) -> float:
        """Return the seconds of audio that `write` would add for the same arguments."""
        shard_names, recording_tables = self._plan_shards(group_name, load_recordings)
        return sum(
            float(pc.sum(pc.subtract(table["end"], table["start"])).as_py())
            for _, tables in recording_tables
            for partition, table in tables.items()
            if "id" in table.column_names
            and not self._has_shard(shard_names[partition], existing_files)
        )

    def write(
        self,
        group_name: str,
        load_recordings: Callable[[], Iterable[RecordingRows]],
        existing_files: Mapping[str, StoredFile],
    ) -> list[Shard]:
        """Write the missing shards of `group_name` from `load_recordings`; return all its shards.

        `existing_files` has the sizes and digests of the group's files in the existing release.
        """
        shard_names, recording_tables = self._plan_shards(group_name, load_recordings)
        missing_shards = {
            partition: name
            for partition, name in shard_names.items()
            if not self._has_shard(name, existing_files)
        }
        with ExitStack() as stack:
            writers = {
                partition: self._open_writer(stack, partition, name)
                for partition, name in missing_shards.items()
            }
            for (audio_path, audio_digest), tables in recording_tables:
                self._append_recording(
                    audio_path,
                    audio_digest,
                    [
                        (writers[partition], table)
                        for partition, table in tables.items()
                        if partition in writers
                    ],
                )
                ClipPack.from_digest(self.work_directory, audio_digest, self.sample_rate).remove()
        return [
            Shard(
                partition,
                name,
                existing_files[name]
                if name in existing_files and partition not in missing_shards
                else compute_size_and_digest(self.output_directory / name),
                pa.concat_tables(
                    tables[partition] for _, tables in recording_tables if partition in tables
                ),
            )
            for partition, name in shard_names.items()
        ]

    def _has_shard(self, name: str, existing_files: Mapping[str, StoredFile]) -> bool:
        path = self.output_directory / name
        return path.exists() and (
            name not in existing_files or path.stat().st_size == existing_files[name].size
        )

    def _open_writer(self, stack: ExitStack, partition: Partition, name: str) -> pq.ParquetWriter:
        schema = create_arrow_schema(self.columns[partition[0]])
        metadata_columns = [name for name in schema.names if name != "audio"]
        if "audio" in schema.names:
            features_json = '{"info": {"features": {"audio": {"_type": "Audio"}}}}'
            schema = schema.with_metadata({"huggingface": features_json})
        partial_path = stack.enter_context(replace_atomically(self.output_directory / name))
        return stack.enter_context(
            pq.ParquetWriter(
                partial_path,
                schema,
                compression=dict.fromkeys(metadata_columns, "zstd"),
                use_dictionary=metadata_columns,
                write_statistics=metadata_columns,
            )
        )

    def _iter_encoded_clips(
        self, audio_path: Path, audio_digest: str, time_ranges: list[TimeRange]
    ) -> Iterator[bytes]:
        """Yield a FLAC clip for each of `time_ranges`; a cache miss decodes `audio_path` once."""
        cached_clip_count = 0
        for flac_bytes in ClipPack.from_digest(
            self.work_directory, audio_digest, self.sample_rate
        ).read_clips(time_ranges):
            cached_clip_count += 1
            yield flac_bytes
        if time_ranges[cached_clip_count:]:
            with self.work_directory.verify_digest(audio_path, audio_digest):
                sample_rate = self.sample_rate or read_sample_rate(audio_path)
                signals = extract_clips(audio_path, time_ranges[cached_clip_count:], sample_rate)
                yield from map_ordered(
                    ThreadPoolExecutor(1),
                    encode_audio,
                    ((signal, sample_rate) for signal in signals),
                    MAX_PREFETCH_CLIPS,
                )

    def _append_recording(
        self, audio_path: Path, audio_digest: str, targets: list[tuple[pq.ParquetWriter, pa.Table]]
    ) -> None:
        clip_locations = []
        for target_index, (writer, table) in enumerate(targets):
            if "audio" not in writer.schema.names:
                writer.write_table(table)
                continue
            time_ranges = zip(table["start"].to_pylist(), table["end"].to_pylist(), strict=True)
            clip_locations += [
                (start, target_index, row_index, end)
                for row_index, (start, end) in enumerate(time_ranges)
            ]
        if not clip_locations:
            return
        clip_locations.sort()
        pending_batches: list[list[Row]] = [[] for _ in targets]
        encoded_clips = self._iter_encoded_clips(
            audio_path, audio_digest, [(start, end) for start, _, _, end in clip_locations]
        )
        for (_, target_index, row_index, _), flac_bytes in zip(
            clip_locations, encoded_clips, strict=True
        ):
            (writer, table), batch = targets[target_index], pending_batches[target_index]
            batch.append({"bytes": flac_bytes, "path": f"{table['id'][row_index]}.flac"})
            if len(batch) == CLIPS_PER_ROW_GROUP or row_index == len(table) - 1:
                row_group = table.slice(row_index + 1 - len(batch), len(batch))
                column_index = writer.schema.get_field_index("audio")
                writer.write_table(
                    row_group.add_column(column_index, "audio", pa.array(batch, AUDIO_TYPE))
                )
                batch.clear()


def compute_size_and_digest(path: Path) -> StoredFile:
    """Return the size in bytes and the SHA-256 digest of the file at `path`."""
    return StoredFile(path.stat().st_size, compute_file_sha256(path))
