"""Stores the arguments of a build, which a rebuild and the report's command repeat."""

from contextlib import suppress
from pathlib import Path

import msgspec

from builders.cache.storage import compute_fingerprint
from builders.cache.work_directory import OPTIONS_NAMESPACE, WorkDirectory

ARGUMENTS_FILE = ".parspeech-build.json"  # contains local paths, so it is never pushed

# The command-line tokens of each parameter; None for a Python object.
type Arguments = dict[str, list[str] | None]


def read_arguments(release_directory: Path) -> Arguments | None:
    """Return the build arguments stored in `release_directory`.

    Return None if the file is corrupt, or absent as in a downloaded release.
    """
    with suppress(OSError, ValueError, msgspec.DecodeError):
        content = (release_directory / ARGUMENTS_FILE).read_bytes()
        return msgspec.json.decode(content, type=dict[str, list[str] | None])
    return None


def compute_pending_key(release_directory: Path) -> str:
    """Return the cache key for the arguments of an unfinished build of `release_directory`."""
    return compute_fingerprint(bytes(release_directory.resolve()))


def read_pending_arguments(release_directory: Path, work_directory: Path) -> Arguments | None:
    """Return the arguments of an interrupted or sharded build of `release_directory`.

    Return None if `work_directory` has no such arguments.
    """
    if not work_directory.is_dir():
        return None
    key = compute_pending_key(release_directory)
    return WorkDirectory(work_directory).read_entry(
        OPTIONS_NAMESPACE, key, dict[str, list[str] | None]
    )
