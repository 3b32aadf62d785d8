"""The work directory: model outputs and derived results, keyed by all of their dependencies."""

import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from builders.cache.storage import (
    PARTIAL_SUFFIX,
    compute_file_sha256,
    compute_fingerprint,
    replace_atomically,
    write_atomically,
)
from builders.errors import InputError
from builders.log import log_notice

FORMAT_VERSION = 1
MARKER_FILE = "parspeech-work.json"
RESULTS_NAMESPACE, INFERENCES_NAMESPACE, CANDIDATES_NAMESPACE, OPTIONS_NAMESPACE = (
    "results",
    "inferences",
    "candidates",
    "options",
)
_CACHE_ENTRY_PATTERN = re.compile(
    r"(results|inferences|candidates|inputs|options)/[0-9a-f]{2}/[0-9a-f]{30}|clips/[0-9a-f]{32}"
    r"|methods/(parczech4speech|parsvoice)|shards/[0-9a-f]{16}/(of|\d+)-\d+"
    r"|texts/[0-9a-f]{2}/[0-9a-f]{30}/[^/]+"
)


@dataclass(frozen=True)
class _Marker:
    format_version: int


def _read_format_version(marker_path: Path) -> int | None:
    try:
        return msgspec.json.decode(marker_path.read_bytes(), type=_Marker).format_version
    except msgspec.DecodeError, UnicodeError:
        return None


def get_work_directory_path(out: Path, work_dir: Path | str | None) -> Path:
    """Return `work_dir`, or by default the sibling `OUT.work` of the release directory `out`."""
    out = out.resolve()
    return Path(work_dir).expanduser() if work_dir else out.with_name(f"{out.name}.work")


def _has_unrelated_files(path: Path) -> bool:
    """Return whether `path` is a file, or contains a file that parspeech did not write.

    Cache entries without `MARKER_FILE` are accepted, because a work directory that is deleted
    during a build is recreated without it.
    """
    return path.is_file() or any(
        not (entry.name == MARKER_FILE or entry.name.endswith(PARTIAL_SUFFIX))
        and not _CACHE_ENTRY_PATTERN.fullmatch(entry.relative_to(path).as_posix())
        for entry in path.rglob("*")
        if entry.is_symlink() or not entry.is_dir()
    )


@dataclass(frozen=True)
class WorkDirectory:
    """An on-disk key-value cache of compressed MessagePack files, grouped by namespace."""

    path: Path

    @classmethod
    def open(cls, path: Path) -> WorkDirectory:
        """Open or create the work directory at `path`.

        Raise `InputError` if it has a newer format, contains unrelated files or is not writable.
        """
        marker_path = path / MARKER_FILE
        if marker_path.exists():
            version = _read_format_version(marker_path)
            if version and version > FORMAT_VERSION:
                raise InputError(f"{path}: written by a newer parspeech; upgrade to use it")
            if version:
                return cls(path.resolve())
            log_notice(f"{marker_path} is corrupt and will be rewritten.")
        elif _has_unrelated_files(path):
            raise InputError(
                f"{path}: not a work directory, and not empty; choose another --work-dir"
            )
        try:
            write_atomically(marker_path, msgspec.json.encode(_Marker(FORMAT_VERSION)))
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}; choose another --work-dir") from error
        return cls(path.resolve())

    def _get_entry_path(self, namespace: str, key: str) -> Path:
        return self.path / namespace / key[:2] / key[2:32]

    def store_text(self, file_name: str, text: str) -> Path:
        """Return the path of a file named `file_name` that contains `text`, writing it if needed."""
        path, content = (
            self._get_entry_path("texts", compute_fingerprint(text)) / file_name,
            text.encode(),
        )
        if not path.is_file() or path.read_bytes() != content:
            with replace_atomically(path, durable=False) as temporary_path:
                temporary_path.write_bytes(content)
        return path

    def read_entry[Value](self, namespace: str, key: str, value_type: type[Value]) -> Value | None:
        """Return the `value_type` stored under `key` in `namespace`, or None if it is missing.

        A corrupt entry counts as missing, so that the caller recomputes it.
        """
        try:
            return msgspec.msgpack.decode(
                zlib.decompress(self._get_entry_path(namespace, key).read_bytes()), type=value_type
            )
        except FileNotFoundError, zlib.error, msgspec.DecodeError:
            return None

    def write_entry(self, namespace: str, key: str, value: object) -> None:
        """Atomically store `value` under `key` in `namespace`."""
        write_atomically(
            self._get_entry_path(namespace, key), zlib.compress(msgspec.msgpack.encode(value), 1)
        )

    def remove_entry(self, namespace: str, key: str) -> None:
        """Delete the entry for `key` in `namespace` if it exists."""
        self._get_entry_path(namespace, key).unlink(missing_ok=True)

    def save_result(self, key: str, result: object) -> None:
        """Store the processing `result` of one recording under `key`."""
        self.write_entry(RESULTS_NAMESPACE, key, result)

    def load_result[Value](self, key: str, value_type: type[Value]) -> Value:
        """Return the `value_type` result for `key`; raise `InputError` if missing or corrupt."""
        if (result := self.read_entry(RESULTS_NAMESPACE, key, value_type)) is None:
            raise InputError(
                f"{self._get_entry_path(RESULTS_NAMESPACE, key)}: missing or corrupt; run the build again"
            )
        return result

    @property
    def has_cached_outputs(self) -> bool:
        """Whether any result or inference has been cached."""
        return any(
            (self.path / namespace).exists()
            for namespace in (RESULTS_NAMESPACE, INFERENCES_NAMESPACE)
        )

    def update_versions(self, corpus: str, versions: Sequence[int]) -> list[int]:
        """Record the code `versions` that build `corpus`, and return the previous versions."""
        versions_path, encoded_versions = (
            self.path / "methods" / corpus,
            " ".join(map(str, versions)).encode(),
        )
        previous_encoded_versions = versions_path.read_bytes() if versions_path.exists() else b""
        if previous_encoded_versions != encoded_versions:
            write_atomically(versions_path, encoded_versions)
        return [int(version) for version in re.findall(rb"-?\d+", previous_encoded_versions)]

    def get_cached[Value](
        self,
        path: Path,
        property_name: str,
        compute: Callable[[Path], Value],
        value_type: type[Value],
    ) -> Value:
        """Return `compute(path)`, a `value_type` that is cached under `property_name`.

        The value is recomputed when the size, mtime or ctime of `path` changes. Raise `InputError`
        if `path` is unreadable.
        """
        try:
            file_stat = path.stat()
            signature = (file_stat.st_size, file_stat.st_mtime_ns, file_stat.st_ctime_ns)
            entry_path = self._get_entry_path(
                "inputs", compute_fingerprint(bytes(path.resolve()), property_name, signature)
            )
            with suppress(FileNotFoundError, msgspec.DecodeError, UnicodeError):
                return msgspec.json.decode(entry_path.read_bytes(), type=value_type)
            value = compute(path)
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from error
        write_atomically(entry_path, msgspec.json.encode(value))
        return value

    def get_digest(self, path: Path) -> str:
        """Return the cached SHA-256 hex digest of the file at `path`."""
        return self.get_cached(path, "sha256", compute_file_sha256, str)

    @contextmanager
    def verify_digest(self, path: Path, expected_digest: str) -> Iterator[None]:
        """Raise `InputError` unless `path` has `expected_digest` before and after the block."""

        def check_digest() -> None:
            if self.get_digest(path) != expected_digest:
                raise InputError(f"{path}: it was modified during the build; run the build again")

        check_digest()
        yield
        check_digest()
