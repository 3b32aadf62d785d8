"""The release index, `release.json`: the contents and provenance of a release."""

import re
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec

from builders.cache.storage import compute_fingerprint
from builders.errors import InputError
from builders.release.filters import Condition
from builders.release.schema import Column, Config

FORMAT_VERSION = 1
INDEX_FILE = "release.json"
CARD_FILE = "README.md"
_MANAGED_FILE_PATTERN = re.compile(
    r"(data/[a-z-]+/[a-z]+|tables)/[a-z0-9-]+\.ps-[0-9a-f]{16}\.parquet"
)


@dataclass(frozen=True)
class StoredFile:
    """The size in bytes and the SHA-256 digest of a release file."""

    size: int
    sha256: str


@dataclass(frozen=True)
class SplitCounts:
    """The statistics of one split; `vocabulary` is the number of distinct words."""

    rows: int
    seconds: float
    speakers: int
    words: int
    vocabulary: int


@dataclass(frozen=True)
class StoredConfig:
    """The columns, files and per-split statistics of one config."""

    columns: list[str]
    shards: dict[str, list[str]]  # by split
    tables: list[str]  # metadata tables: the same rows without audio
    counts: dict[str, SplitCounts]
    # The fields of an element of `words`. The default applies to an index that does not list them.
    word_fields: tuple[str, ...] = ("start", "end", "char_start", "char_end")

    def select_columns(self, config: Config) -> list[Column]:
        """Return the columns of `config` that the release stores, with their stored fields."""
        return [
            replace(column, word_fields=self.word_fields) if column.dtype == "words" else column
            for column in config.columns
            if column.name in self.columns
        ]


@dataclass(frozen=True)
class Provenance:
    """The settings, models, speaker splits and yield statistics of a build."""

    language: str
    settings: dict[str, Any]
    models: dict[str, dict[str, str]]
    speaker_splits: dict[str, str]
    split_source: str  # automatic, file, published or recording
    seconds_in: float  # total duration of the input recordings
    seconds_lost: dict[str, float]  # excluded from the default config, by reason
    words: dict[str, int]  # word count by stage
    notes: list[str] = field(default_factory=list)
    recording_splits: dict[str, str] = field(default_factory=dict)  # if split by recording


@dataclass(frozen=True)
class ReleaseIndex:
    """The contents of `release.json`."""

    format_version: int
    corpus: str
    provenance: Provenance
    recordings: list[str]
    conditions: dict[str, list[Condition]]  # by config; every row satisfies them
    configs: dict[str, StoredConfig]  # non-empty configs only
    files: dict[str, StoredFile]
    recordings_table: str | None = None
    audio_digests: dict[str, str] = field(default_factory=dict)  # by recording
    # Only on the Hub: the configs that the push omitted, and digests of the user's card paragraphs.
    withheld: list[str] = field(default_factory=list)
    card_paragraphs: list[str] = field(default_factory=list)

    @property
    def id(self) -> str:
        """The release's fingerprint. The card contains it only after the build has finished."""
        return compute_fingerprint(self.corpus, self.recordings, self.files)[:16]

    def encode(self) -> bytes:
        """Return the index as indented JSON."""
        return msgspec.json.format(msgspec.json.encode(self), indent=1) + b"\n"

    @classmethod
    def decode(cls, content: bytes, origin: object) -> ReleaseIndex:
        """Parse and validate the JSON `content`; `origin` names its location in error messages."""
        try:
            if msgspec.json.decode(content)["format_version"] > FORMAT_VERSION:
                raise InputError(f"{origin}: written by a newer parspeech; upgrade to read it")
            index = msgspec.json.decode(content, type=cls)
        except (msgspec.DecodeError, KeyError, TypeError, UnicodeError) as error:
            raise InputError(
                f"{origin}: its {INDEX_FILE} is not a parspeech release index"
            ) from error
        file_names = {*index.files, *filter(None, [index.recordings_table])}
        for config in index.configs.values():
            file_names.update(config.tables, *config.shards.values())
        if invalid_names := [name for name in file_names if not is_managed_file(name)]:
            raise InputError(
                f"{origin}: its {INDEX_FILE} names {invalid_names[0]}, which is not a shard or table"
            )
        return index


def is_managed_file(name: str) -> bool:
    """Return whether `name` matches the path pattern of parspeech's shards and tables."""
    return bool(_MANAGED_FILE_PATTERN.fullmatch(name))
