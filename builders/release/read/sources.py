"""File access to a release in a local directory or a Hub repository."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import IO, cast

from huggingface_hub import HfApi, HfFileSystem, hf_hub_download
from huggingface_hub.errors import (
    HFValidationError,
    LocalTokenNotFoundError,
    RemoteEntryNotFoundError,
    RepositoryNotFoundError,
    RevisionNotFoundError,
)

from builders.errors import InputError, summarize_error
from builders.release.index import INDEX_FILE, ReleaseIndex
from builders.release.read.hub_errors import convert_hub_errors
from builders.release.schema import Corpus

READ_AHEAD_BYTES = 1 << 16  # lets one request cover a row group's small columns


@dataclass
class ReleaseSource:
    """The directory or Hub repository at `location`, optionally at a Hub `revision`."""

    location: str
    revision: str | None = None
    token: str | bool | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        self.location = os.fspath(self.location)
        directory = Path(self.location).expanduser()
        self.directory = directory.resolve() if directory.is_dir() else None
        if self.directory and self.revision:
            raise InputError(f"{self.location} is a directory, so it has no revision")
        if not self.directory and not re.fullmatch(r"\w[\w.-]*/[\w.-]+", self.location):
            raise InputError(
                f"{self.location}: no such directory, and not a Hub name like user/corpus"
            )

    @classmethod
    def from_commit(cls, repository: str, commit: str) -> ReleaseSource:
        """Return the Hub `repository` at `commit`, even if a local directory has the same name."""
        source = cls(repository)
        source.directory, source.commit = None, commit
        return source

    @cached_property
    def commit(self) -> str:
        """The commit hash for every read, so that a concurrent push cannot mix two releases."""
        api = HfApi(token=self.token)
        with convert_hub_errors(f"{self.location} (not a local directory)"):
            try:
                dataset_info = api.dataset_info(
                    self.location, revision=self.revision, expand=["sha"]
                )
            except RevisionNotFoundError as error:
                raise InputError(f"{self.location} has no revision {self.revision}") from error
            except (RepositoryNotFoundError, HFValidationError, LocalTokenNotFoundError) as error:
                raise InputError(
                    f"{self.location}: no such directory, nor a Hub dataset that you can read "
                    f"({summarize_error(error)})"
                ) from error
        return str(dataset_info.sha)

    def get_url(self, name: str) -> str:
        """Return the path or `hf://` URL of the file `name`, as `datasets` accepts it."""
        if self.directory:
            return str(self.directory / name)
        return f"hf://datasets/{self.location}@{self.commit}/{name}"

    def fetch_file(self, name: str) -> Path | None:
        """Return the local path of the file `name`, downloading it unless it is cached.

        None means that the file is absent; a failed request raises `InputError`.
        """
        if self.directory:
            return self.directory / name if (self.directory / name).exists() else None
        with convert_hub_errors(f"{self.location}/{name}"), suppress(RemoteEntryNotFoundError):
            return Path(
                hf_hub_download(
                    self.location, name, repo_type="dataset", revision=self.commit, token=self.token
                )
            )
        return None

    def fetch_required_file(self, name: str) -> Path:
        """Return the local path of the file `name`, or raise `InputError` if it is absent."""
        if not (path := self.fetch_file(name)):
            raise InputError(f"{self.location}: {name} is missing")
        return path

    @contextmanager
    def open(self, name: str, sequential: bool = False) -> Iterator[IO[bytes]]:
        """Open the file `name` for binary reading. From the Hub, only the bytes read are fetched.

        With `sequential`, one request streams the file, and seeking is not supported.
        """
        if self.directory:
            with (self.directory / name).open("rb") as file:
                yield file
        else:
            with (
                convert_hub_errors(f"{self.location}/{name}"),
                HfFileSystem(token=self.token).open(
                    self.get_url(name), "rb", block_size=0 if sequential else READ_AHEAD_BYTES
                ) as remote_file,
            ):
                yield cast(IO[bytes], remote_file)

    def get_version(self, names: Sequence[str]) -> str:
        """Return a string that changes when any of the files `names` changes."""
        directory = self.directory
        return (
            str([(directory / name).stat().st_ctime_ns for name in names])
            if directory
            else self.commit
        )

    def list_files(self) -> list[str]:
        """Return the sorted relative paths of all files, and of subdirectories if local."""
        if self.directory:
            return sorted(
                path.relative_to(self.directory).as_posix() for path in self.directory.rglob("*")
            )
        with convert_hub_errors(self.location):
            return sorted(
                HfApi(token=self.token).list_repo_files(
                    self.location, repo_type="dataset", revision=self.commit
                )
            )

    def read_index(self, corpus: Corpus) -> ReleaseIndex | None:
        """Return the release index, which must belong to `corpus`, or None if it is absent."""
        if not (path := self.fetch_file(INDEX_FILE)):
            return None
        index = ReleaseIndex.decode(path.read_bytes(), self.location)
        if index.corpus != corpus.name:
            raise InputError(
                f"{self.location} is a {index.corpus} release, not a {corpus.name} one"
            )
        return index
