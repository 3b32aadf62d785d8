"""Serialises the recordings table and the totals of each config for the report."""

from typing import Any

from builders.release.read.reader import ReleaseReader
from builders.release.recording_paths import read_recording_urls
from builders.release.recordings import RecordingState, format_hours_column


def serialize_configs(reader: ReleaseReader) -> list[dict[str, Any]]:
    """Return the row count and duration of each config with audio that `reader` has built."""
    serialized_configs = []
    for config in reader.corpus.configs:
        stored_config = reader.index.configs.get(config.name)
        is_built = stored_config or config.name in reader.index.conditions
        if config.has_audio and is_built and config.name not in reader.index.withheld:
            split_counts = stored_config.counts.values() if stored_config else ()
            serialized_configs.append(
                {
                    "name": config.name,
                    "description": config.description,
                    "row_count": sum(counts.rows for counts in split_counts),
                    "seconds": sum(counts.seconds for counts in split_counts),
                }
            )
    return serialized_configs


def serialize_recordings(reader: ReleaseReader, config_names: list[str]) -> list[dict[str, Any]]:
    """Return the recordings of `reader` with the seconds in each of `config_names`, worst first.

    They are sorted by the share in the first config, then in the next ones, then by state.
    """
    if not reader.index.recordings_table:
        return []
    urls = read_recording_urls(reader.source.directory) if reader.source.directory else {}
    recordings = [
        {
            "name": row["recording"],
            "state": row["state"],
            "url": urls.get(row["recording"]),
            "duration_seconds": row["hours"] and row["hours"] * 3600,
            "kept_seconds": [row[format_hours_column(name)] * 3600 for name in config_names],
            "explanation": "; ".join(filter(None, [row["main_loss"], row["remarks"]])),
        }
        for row in reader.read_recordings_table().to_pylist()
    ]
    return sorted(
        recordings,
        key=lambda recording: (
            [kept / (recording["duration_seconds"] or 1) for kept in recording["kept_seconds"]],
            list(RecordingState).index(recording["state"]),
        ),
    )
