"""Verifies the completeness and integrity of a release."""

import io
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import soundfile

from builders.errors import InputError, format_count, format_list, summarize_error
from builders.execution.parallel import map_parallel
from builders.execution.progress import track_progress
from builders.release.card import parse_release_id, read_card, split_card
from builders.release.index import CARD_FILE, StoredFile
from builders.release.read.reader import Query, ReleaseReader
from builders.release.schema import SPLITS, Corpus, create_arrow_schema
from builders.release.write.shards import compute_size_and_digest

DURATION_TOLERANCE_SECONDS = 0.011


def _find_file_error(
    release_directory: Path,
    name: str,
    stored_file: StoredFile,
    schema: pa.Schema | None,
    duration_column: str,
) -> str | None:
    if not (release_directory / name).is_file():
        return f"{name} is missing"
    if compute_size_and_digest(release_directory / name) != stored_file:
        return f"{name} differs from its checksum; delete it and build again"
    if schema is None:
        return None
    try:
        with pq.ParquetFile(release_directory / name) as parquet_file:
            if not parquet_file.schema_arrow.equals(schema):
                return f"{name} does not have its config's columns"
            for row_group_index in range(
                parquet_file.num_row_groups if "audio" in schema.names else 0
            ):
                for row in parquet_file.read_row_group(
                    row_group_index, ["id", "audio", duration_column]
                ).to_pylist():
                    audio_seconds = soundfile.info(io.BytesIO(row["audio"]["bytes"])).duration
                    if abs(audio_seconds - row[duration_column]) > DURATION_TOLERANCE_SECONDS:
                        return f"{name}: {row['id']} has {audio_seconds:.2f} s of audio, not {row[duration_column]:.2f}"
    except (pa.ArrowException, soundfile.SoundFileError) as error:
        return f"{name} cannot be read ({summarize_error(error)})"
    return None


def _find_row_errors(reader: ReleaseReader) -> Iterator[str]:
    splits_by_speaker, speaker_column = defaultdict(set), reader.corpus.speaker_column
    for config_name, stored_config in reader.index.configs.items():
        if stored_config.tables:
            table = reader.read_table(
                Query(config_name, list(SPLITS), []), ["id", speaker_column, "split"]
            )
            id_counts = pc.value_counts(table["id"])
            if (
                duplicate_ids := id_counts.field("values")
                .filter(pc.greater(id_counts.field("counts"), 1))
                .to_pylist()
            ):
                yield f"{config_name} repeats the ids {format_list(duplicate_ids)}"
            for row in table.group_by([speaker_column, "split"]).aggregate([]).to_pylist():
                splits_by_speaker[row[speaker_column]].add(row["split"])
    if leaked_speakers := [
        speaker
        for speaker, splits in splits_by_speaker.items()
        if len(splits) > 1 and speaker != reader.corpus.unidentified_speaker
    ]:
        yield f"the speakers {format_list(leaked_speakers)} are in two splits"


def verify_release(release_directory: Path, corpus: Corpus) -> str:
    """Verify the `corpus` release in `release_directory`, and return a summary line.

    Raise `InputError` if the release is unfinished or corrupt.
    """
    if not release_directory.is_dir():
        raise InputError(f"{release_directory}: no such directory")
    reader = ReleaseReader.open(release_directory, corpus)
    index = reader.index
    card = read_card(release_directory / CARD_FILE)
    card_shards = {
        config["config_name"]: {
            split_entry["split"]: split_entry["path"] for split_entry in config["data_files"]
        }
        for config in split_card(card)[0].get("configs", [])
        if config.get("config_name") in index.configs
    }
    if parse_release_id(card) != index.id or card_shards != {
        name: stored_config.shards for name, stored_config in index.configs.items()
    }:
        raise InputError(
            f"{release_directory}: unfinished, as its card does not list its shards; run the build again"
        )
    schemas = {
        shard: create_arrow_schema(reader.get_columns(name))
        for name, stored_config in index.configs.items()
        for shards in stored_config.shards.values()
        for shard in shards
    }
    tasks = [
        (release_directory, name, stored_file, schemas.get(name), corpus.duration_column)
        for name, stored_file in index.files.items()
    ]
    errors = []
    with track_progress("Verifying", len(tasks), "files") as advance:
        for error in map_parallel(_find_file_error, tasks, len(index.recordings)):
            errors += [error] if error else []
            advance(1)
    if errors := errors or list(_find_row_errors(reader)):
        raise InputError(f"{release_directory} is corrupt: {format_list(errors, separator='; ')}")
    return (
        f"{release_directory} is valid: {len(index.files)} files from "
        f"{format_count(len(index.recordings), 'recording')}."
    )
