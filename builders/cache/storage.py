"""Hashing, atomic file writes and directory traversal."""

import hashlib
import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from builders.errors import InputError

PARTIAL_SUFFIX = ".parspeech-partial"


def compute_fingerprint(*values: object) -> str:
    """Return the SHA-256 hex digest of the deterministic JSON encoding of `values`."""
    return hashlib.sha256(msgspec.json.encode(values, order="deterministic")).hexdigest()


def compute_file_sha256(path: Path) -> str:
    """Return the SHA-256 hex digest of the file at `path`."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def replace_atomically(path: Path, durable: bool = True) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` if the block raises no exception.

    If `durable` is true, the file is synced to disk before the rename.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}")
    try:
        yield temporary_path
        if durable:
            with temporary_path.open("rb+") as file:
                os.fsync(file.fileno())
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes) -> None:
    """Replace the file at `path` with `content`, atomically and durably."""
    with replace_atomically(path) as temporary_path:
        temporary_path.write_bytes(content)


def walk_files(
    directory: Path,
    on_unreadable: Callable[[Path, str], None] | None = None,
    include_hidden: bool = False,
) -> Iterator[Path]:
    """Yield the files under `directory` in sorted order, with dotfiles if `include_hidden`.

    Symlinks to directories are followed once each, because archives often span several disks.
    `on_unreadable` receives the path and cause for each directory that cannot be listed; without
    it, such a directory raises `InputError`.
    """

    def handle_error(error: OSError) -> None:
        cause = f"{error.filename}: {error.strerror}"
        if not on_unreadable:
            raise InputError(cause) from error
        on_unreadable(Path(error.filename), cause)

    def is_included(name: str) -> bool:
        return include_hidden or not name.startswith(".")

    visited_paths = {os.path.realpath(directory)}
    for parent, directory_names, file_names in os.walk(
        directory, onerror=handle_error, followlinks=True
    ):
        for name in sorted(directory_names):
            if (
                real_path := os.path.realpath(Path(parent, name))
            ) in visited_paths or not is_included(name):
                directory_names.remove(name)
            else:
                visited_paths.add(real_path)
        directory_names.sort()
        yield from (Path(parent, name) for name in sorted(file_names) if is_included(name))


def require_empty_directory(directory: Path) -> None:
    """Raise `InputError` unless the `--out` path `directory` is absent or an empty directory."""
    if directory.exists() and (not directory.is_dir() or any(directory.iterdir())):
        raise InputError(f"--out {directory}: not empty; specify a new directory")
