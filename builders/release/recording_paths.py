"""Stores the location of each input recording, so that the report can play the original file."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

RECORDING_PATHS_FILE = ".parspeech-recordings.json"  # contains local paths, so it is never pushed


def encode_recording_paths(path_by_name: Mapping[str, Path]) -> bytes:
    """Return the content of `RECORDING_PATHS_FILE`: each of `path_by_name` as a file URL."""
    return msgspec.json.encode(
        {name: path.absolute().as_uri() for name, path in path_by_name.items()}, order="sorted"
    )


def read_recording_urls(release_directory: Path) -> dict[str, str]:
    """Return the file URL of each recording of `release_directory` that still exists, by name.

    The result is empty if `RECORDING_PATHS_FILE` is corrupt, or absent as in a downloaded release.
    """
    with suppress(OSError, ValueError, msgspec.DecodeError):
        content = (release_directory / RECORDING_PATHS_FILE).read_bytes()
        urls = msgspec.json.decode(content, type=dict[str, str])
        return {name: url for name, url in urls.items() if Path.from_uri(url).is_file()}
    return {}
