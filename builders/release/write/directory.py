"""The release directory: its validation, its lock and the write order that keeps it consistent."""

import shutil
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from filelock import FileLock, Timeout

from builders.cache.storage import PARTIAL_SUFFIX, write_atomically
from builders.cache.work_directory import WorkDirectory
from builders.errors import InputError, format_count, format_list
from builders.execution.parallel import map_parallel
from builders.execution.progress import track_progress
from builders.release.card import parse_release_id, read_card, render_card, split_card
from builders.release.filters import Condition
from builders.release.index import (
    CARD_FILE,
    FORMAT_VERSION,
    INDEX_FILE,
    Provenance,
    ReleaseIndex,
    StoredFile,
    is_managed_file,
)
from builders.release.recordings import RECORDINGS_CONFIG, RecordingReport, create_recordings_table
from builders.release.schema import Corpus
from builders.release.write.shards import RecordingRows, ShardWriter
from builders.release.write.tables import TableWriter

LOCK_FILE = ".parspeech.lock"
FLAC_BYTES_PER_SAMPLE = 1.1  # an estimate, for the disk space check


@dataclass(frozen=True)
class ReleaseContents:
    """The selected rows and metadata of a release, before its clips are extracted."""

    provenance: Provenance
    audio_digests: dict[str, str]  # audio digest by recording name
    recording_reports: Sequence[RecordingReport]
    groups: Mapping[str, Callable[[], Iterable[RecordingRows]]]  # by shard name prefix
    conditions: Mapping[str, list[Condition]]  # by config
    omitted_columns: Collection[str] = ()
    private_files: Mapping[str, bytes] = field(default_factory=dict)  # files that are never pushed


@contextmanager
def lock_directory(output_directory: Path) -> Iterator[None]:
    """Lock `output_directory`, or raise `InputError` if another process holds the lock."""
    lock = FileLock(output_directory / LOCK_FILE, timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(
            f"{output_directory}: another build or push is using this directory"
        ) from None
    try:
        yield
    finally:
        with suppress(OSError):  # Windows removes it on release
            (output_directory / LOCK_FILE).unlink()
        lock.release()


class ReleaseDirectory:
    """An output directory that has no release yet, or a release of the same corpus."""

    def __init__(self, output_directory: Path, corpus: Corpus) -> None:
        self.output_directory, self.corpus = output_directory, corpus
        if output_directory.exists() and not output_directory.is_dir():
            raise InputError(f"--out {output_directory}: not a directory")
        self.existing_release = None
        if (output_directory / INDEX_FILE).exists():
            self.existing_release = ReleaseIndex.decode(
                (output_directory / INDEX_FILE).read_bytes(), output_directory
            )
            if self.existing_release.corpus != corpus.name:
                raise InputError(
                    f"--out {output_directory}: it contains a {self.existing_release.corpus} release"
                )
        if (
            not self.existing_release
            and (output_directory / CARD_FILE).exists()
            and not parse_release_id(read_card(output_directory / CARD_FILE))
        ):
            raise InputError(
                f"--out {output_directory}: it contains a {CARD_FILE} that this tool did not write"
            )
        split_card(read_card(output_directory / CARD_FILE))

    def check_no_removal(self, recordings: Iterable[str]) -> None:
        """Raise `InputError` if `recordings` omits a recording of the existing release."""
        check_no_removal(self.existing_release, recordings, self.output_directory)

    def _has_disk_space(self, sample_count: float) -> bool:
        return sample_count * FLAC_BYTES_PER_SAMPLE <= shutil.disk_usage(self.output_directory).free

    def check_disk_space(self, sample_count: float) -> None:
        """Raise `InputError` if new clips of `sample_count` samples exceed the free disk space.

        Old shards are deleted only after the last new shard is written.
        """
        if not self._has_disk_space(sample_count):
            required_bytes, free_bytes = (
                sample_count * FLAC_BYTES_PER_SAMPLE,
                shutil.disk_usage(self.output_directory).free,
            )
            raise InputError(
                f"--out {self.output_directory}: the new shards need about {required_bytes / 1e9:,.1f} GB, but "
                f"{free_bytes / 1e9:,.1f} GB are free; free disk space or lower --sample-rate"
            )

    def _list_managed_files(self) -> list[Path]:
        candidate_paths = (
            *self.output_directory.glob("data/*/*/*"),
            *self.output_directory.glob("tables/*"),
            *self.output_directory.glob(".*"),
        )
        return [
            path
            for path in candidate_paths
            if path.name.endswith(PARTIAL_SUFFIX)
            or is_managed_file(path.relative_to(self.output_directory).as_posix())
        ]

    def write(
        self,
        contents: ReleaseContents,
        work_directory: WorkDirectory,
        sample_rate: int | None,
        typical_sample_rate: int,
        licence: str | None,
    ) -> ReleaseIndex:
        """Write `contents` with `licence`, and return the release index.

        New files are written first, then the card that lists them, and old files are deleted last.
        Clips are read from the cache in `work_directory` where possible, and have `sample_rate` Hz,
        or the source rate if that is None. `typical_sample_rate` is for the disk space estimate.
        """
        configs = [
            replace(
                config,
                columns=tuple(
                    column
                    for column in config.columns
                    if column.name not in contents.omitted_columns
                ),
            )
            for config in self.corpus.configs
        ]
        shard_writer = ShardWriter(
            self.output_directory,
            {config.name: config.columns for config in configs},
            sample_rate,
            work_directory,
        )
        tasks, recording_count = self._create_tasks(contents), len(contents.audio_digests)
        kept_seconds = sum(
            sum(report.seconds_kept.values()) for report in contents.recording_reports
        )
        if not self._has_disk_space(kept_seconds * typical_sample_rate):
            self.check_disk_space(
                typical_sample_rate
                * sum(map_parallel(shard_writer.compute_missing_seconds, tasks, recording_count))
            )
        with (
            TableWriter(self.output_directory, self.corpus) as table_writer,
            track_progress("Writing", len(tasks), "groups") as advance,
        ):
            for shards in map_parallel(shard_writer.write, tasks, recording_count):
                for shard in shards:
                    table_writer.add_shard(shard)
                advance(1)
            table_writer.append_table(
                RECORDINGS_CONFIG, create_recordings_table(self.corpus, contents.recording_reports)
            )
            stored_configs = table_writer.finalize(configs)
        index = ReleaseIndex(
            FORMAT_VERSION,
            self.corpus.name,
            contents.provenance,
            list(contents.audio_digests),
            dict(contents.conditions),
            stored_configs,
            table_writer.files,
            table_writer.table_paths[RECORDINGS_CONFIG],
            {name: digest[:16] for name, digest in contents.audio_digests.items()},
        )
        self._commit_release(index, contents.private_files, licence)
        return index

    def _create_tasks(self, contents: ReleaseContents) -> Sequence[tuple[object, ...]]:
        """Return the name, row loader and existing files of each shard group in `contents`."""
        existing_files: dict[str, dict[str, StoredFile]] = defaultdict(dict)
        for name, stored_file in (
            self.existing_release.files.items() if self.existing_release else ()
        ):
            existing_files[Path(name).name.partition(".")[0]][name] = stored_file
        return [
            (name, load_recordings, existing_files[name])
            for name, load_recordings in contents.groups.items()
        ]

    def _commit_release(
        self, index: ReleaseIndex, private_files: Mapping[str, bytes], licence: str | None
    ) -> None:
        card = render_card(
            self.corpus, index, read_card(self.output_directory / CARD_FILE), licence
        )
        for name, content in private_files.items():
            write_atomically(self.output_directory / name, content)
        write_atomically(self.output_directory / INDEX_FILE, index.encode())
        write_atomically(self.output_directory / CARD_FILE, card.encode())
        for path in self._list_managed_files():
            if path.relative_to(self.output_directory).as_posix() not in index.files:
                path.unlink()


def check_no_removal(
    existing_release: ReleaseIndex | None, recordings: Iterable[str], location: object
) -> None:
    """Raise `InputError` if `recordings` omits a recording of `existing_release` at `location`."""
    if existing_release and (
        removed_recordings := sorted(set(existing_release.recordings) - set(recordings))
    ):
        raise InputError(
            f"{location} contains {format_count(len(removed_recordings), 'recording')} that this would drop "
            f"({format_list(removed_recordings, 3)}). "
            "Nothing was changed; pass --allow-removal if that is intended."
        )
