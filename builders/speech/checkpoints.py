"""Resolves a model's Hub name or directory to a revision, without loading the model."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download, snapshot_download, try_to_load_from_cache
from huggingface_hub.utils.tqdm import tqdm

from builders.errors import InputError, summarize_error
from builders.speech.weight_files import MODEL_WEIGHT_FILES, list_weight_files

CONFIG_FILE_PATTERNS = ["*.json", "*.txt", "*.model"]


class _HiddenProgressBar(tqdm):
    """A disabled progress bar; unlike `disable_progress_bars`, it changes no global setting."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs | {"disable": True})  # type: ignore[no-untyped-call]


@dataclass(frozen=True)
class Checkpoint:
    """A model at a fixed `revision`, on the Hub or in `local_directory`."""

    name: str  # as recorded in a release: a Hub name or a directory's base name
    revision: str
    local_directory: Path | None = None

    @classmethod
    def from_name(cls, name: str, option: str, required_file: str = "config.json") -> Checkpoint:
        """Return the checkpoint for `name`, which is a directory or `HUB_NAME[@REVISION]`.

        The model must contain `required_file`; error messages name `option`. A Hub model is pinned
        to its cached revision, so that a long build does not mix revisions.
        """
        directory = Path(name).expanduser()
        if directory.is_dir():
            if not (directory / required_file).is_file():
                raise InputError(f"{option} {name}: the directory has no {required_file}")
            return cls(
                directory.resolve().name,
                _compute_directory_revision(directory),
                directory.resolve(),
            )
        repository, _, revision = name.partition("@")
        try:
            cached_path = try_to_load_from_cache(
                repository, required_file, revision=revision or None
            )
            if not isinstance(cached_path, str):
                cached_path = hf_hub_download(repository, required_file, revision=revision or None)
        except Exception as error:  # the Hub client's errors share no base class
            raise InputError(
                f"{option} {name}: neither a directory nor a downloadable model ({summarize_error(error)})"
            ) from error
        return cls(repository, Path(cached_path).parents[required_file.count("/")].name)

    def fetch_file(self, name: str) -> Path:
        """Return the local path of the file `name`, downloading it if necessary."""
        if self.local_directory:
            return self.local_directory / name
        return Path(hf_hub_download(self.name, name, revision=self.revision))

    def read_json(self, name: str) -> dict[str, Any]:
        """Return the parsed JSON file `name`; raise `InputError` if it is missing or invalid."""
        try:
            return dict(json.loads(self.fetch_file(name).read_bytes()))
        except (OSError, ValueError) as error:
            raise InputError(
                f"{self.name}: cannot read its {name} ({summarize_error(error)})"
            ) from error

    def fetch_model(self) -> Path:
        """Return the model directory, downloading the weights if necessary.

        Weights in safetensors format take precedence.
        """
        if not self.fetch_weights(MODEL_WEIGHT_FILES):
            raise InputError(f"{self.name}: no `transformers` weight files found")
        return self.fetch_file("config.json").parent

    def fetch_weights(self, names: Sequence[str]) -> list[str]:
        """Download the first of `names` that exists, or its shards, and return the file names.

        The result is empty if none exists. Exact names are used, because a wildcard would also
        match the weights in other precisions.
        """
        directory = self.fetch_file("config.json").parent
        if self.local_directory:
            return list_weight_files(directory, names)
        file_names = list_weight_files(directory, names)
        is_cached = bool(file_names) and all(
            (directory / file_name).is_file() for file_name in file_names
        )
        download_files = partial(
            snapshot_download,
            self.name,
            revision=self.revision,
            ignore_patterns="*/*",
            tqdm_class=_HiddenProgressBar if is_cached else None,
        )
        for name in names:
            download_files(allow_patterns=[*CONFIG_FILE_PATTERNS, name])
            if file_names := list_weight_files(directory, [name]):
                if file_names != [name]:
                    download_files(allow_patterns=file_names)
                return file_names
        return []

    @property
    def identity(self) -> dict[str, str]:
        """The `name` and `revision`, which identify the model in the cache and in a release."""
        return {"name": self.name, "revision": self.revision}


def _compute_directory_revision(directory: Path) -> str:
    """Return a hash of the name, size and sampled blocks of each file in `directory`.

    Hashing gigabytes of weights in full would slow down every rebuild.
    """
    digest = hashlib.sha256()
    for path in sorted(path for path in directory.iterdir() if path.is_file()):
        size_bytes = path.stat().st_size
        digest.update(f"{path.name} {size_bytes}".encode())
        with path.open("rb") as file:
            for offset in range(0, size_bytes, max(1 << 14, size_bytes // 4096)):
                file.seek(offset)
                digest.update(file.read(1 << 14))
    return digest.hexdigest()[:40]
