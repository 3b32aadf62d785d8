"""Pushes a release to the Hub: shards first, then the card and the deletions in one commit."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, RepoCard, RepoFile
from huggingface_hub.errors import HFValidationError, RepositoryNotFoundError

from builders.errors import InputError, format_list
from builders.execution.progress import track_progress
from builders.log import log_notice
from builders.release.card import (
    compute_paragraph_digests,
    merge_cards,
    read_card,
    render_card,
    split_card,
)
from builders.release.index import CARD_FILE, INDEX_FILE, ReleaseIndex, is_managed_file
from builders.release.read.reader import ReleaseReader
from builders.release.read.sources import ReleaseSource
from builders.release.schema import Corpus, check_licence
from builders.release.tools.publishing import (
    check_safe_update,
    create_published_index,
    describe_unpublished_names,
)
from builders.release.tools.retry import call_with_retries
from builders.release.tools.verify import verify_release
from builders.release.write.directory import lock_directory

MAX_COMMIT_FILES, MAX_COMMIT_BYTES = 50, 20e9
MAX_FREE_PRIVATE_BYTES = 100e9  # the private storage quota of a free account


@dataclass(frozen=True)
class _RemoteState:
    commit: str | None = None  # None if the repository does not exist
    is_private: bool = True
    files: dict[str, tuple[int, str | None]] = field(default_factory=dict)  # size and sha256
    card: str = ""
    index: ReleaseIndex | None = None


@dataclass(frozen=True)
class HubPush:
    """A push of the release in `release_directory` to the Hub dataset `repository`."""

    release_directory: Path
    corpus: Corpus
    repository: str
    public: bool
    licence: str | None
    tag: str | None
    allow_removal: bool
    include_unverified: bool
    api: HfApi = field(default_factory=HfApi, repr=False)

    @cached_property
    def _reader(self) -> ReleaseReader:
        return ReleaseReader.open(self.release_directory, self.corpus)

    def _fetch_remote_state(self) -> _RemoteState:
        try:
            dataset_info = self.api.dataset_info(self.repository, expand=["sha", "private"])
        except RepositoryNotFoundError as error:
            # The client raises it for HTTP 401 and 403 too, where the repository may exist.
            if error.response.status_code != 404:
                raise
            return _RemoteState()
        except HFValidationError as error:
            raise InputError(
                f"{self.repository}: not a repository name like user/corpus"
            ) from error
        tree = self.api.list_repo_tree(
            self.repository, repo_type="dataset", revision=dataset_info.sha, recursive=True
        )
        files = {
            entry.path: (entry.size, entry.lfs.sha256 if entry.lfs else None)
            for entry in tree
            if isinstance(entry, RepoFile)
        }
        source = ReleaseSource.from_commit(self.repository, str(dataset_info.sha))
        card = read_card(source.fetch_required_file(CARD_FILE)) if CARD_FILE in files else ""
        index = (
            ReleaseReader.from_source(source, self.corpus).index if INDEX_FILE in files else None
        )
        return _RemoteState(dataset_info.sha, bool(dataset_info.private), files, card, index)

    def _prepare_card(self, index: ReleaseIndex, remote_state: _RemoteState) -> str:
        """Return the card of `index`, or raise `InputError` if `remote_state` forbids the push."""
        if not self.allow_removal:
            if remote_state.index:
                # Compare the local index: a previous push may list recordings absent from `index`.
                check_safe_update(self._reader.index, remote_state.index, self.repository)
            remote_configs = {
                config.get("config_name")
                for config in split_card(remote_state.card)[0].get("configs") or []
            }
            if not remote_state.index and (
                conflicting_configs := remote_configs
                & {config.name for config in self.corpus.configs}
            ):
                raise InputError(
                    f"{self.repository} has a config {min(conflicting_configs)} from another tool; "
                    "--allow-removal replaces it"
                )
        if remote_state.commit and remote_state.is_private and self.public:
            raise InputError(
                f"{self.repository} is private; push without --public, then change that in its settings"
            )
        pushed_digests = remote_state.index.card_paragraphs if remote_state.index else []
        merged_card = merge_cards(
            remote_state.card, read_card(self.release_directory / CARD_FILE), pushed_digests
        )
        card = render_card(self.corpus, index, merged_card, self.licence, self.repository)
        licence = split_card(card)[0].get("license")
        if isinstance(licence, str) and licence != split_card(remote_state.card)[0].get("license"):
            check_licence(licence)
        if (self.public or not remote_state.is_private) and not licence:
            raise InputError(
                "A public repository needs the data's licence: specify it with --license."
            )
        return card

    def _validate_card(self, card: str) -> None:
        """Validate `card` before the upload; the client would do so only in the last commit."""
        try:
            RepoCard(card).validate(repo_type="dataset")
        except ValueError as error:
            raise InputError(
                f"The Hub rejects the metadata of {CARD_FILE} ({' '.join(str(error).split())}). Nothing "
                f"was changed; correct it in {self.release_directory / CARD_FILE} or in {self.repository}."
            ) from None

    def _find_missing_files(self, index: ReleaseIndex, remote_state: _RemoteState) -> list[str]:
        return [
            name
            for name, stored_file in index.files.items()
            if remote_state.files.get(name)
            not in ((stored_file.size, stored_file.sha256), (stored_file.size, None))
        ]

    def _find_stale_files(
        self, index: ReleaseIndex, remote_state: _RemoteState, card: str
    ) -> list[str]:
        return [
            name
            for name in remote_state.files
            if is_managed_file(name) and name not in index.files and name not in card
        ]

    def _describe_steps(
        self,
        remote_state: _RemoteState,
        missing_files: list[str],
        stale_files: list[str],
        card: str,
    ) -> Iterator[str]:
        if not remote_state.commit:
            yield f"create {self.repository} as {'public' if self.public else 'private'}"
        yield from (f"upload {name}" for name in missing_files)
        yield from (f"delete {name}" for name in stale_files)
        if card != remote_state.card:
            yield "update the card"
        if self.tag:
            yield f"tag {self.tag}"

    def _create_index(self) -> ReleaseIndex:
        """Return the index that the repository will have after the push."""
        reader = self._reader
        index = reader.index if self.include_unverified else create_published_index(reader)
        return replace(
            index,
            card_paragraphs=compute_paragraph_digests(
                read_card(self.release_directory / CARD_FILE)
            ),
        )

    def _generate_notices(
        self, index: ReleaseIndex, remote_state: _RemoteState, card: str
    ) -> Iterator[str]:
        yield f"Configs to publish: {format_list(index.configs)}."
        if index.withheld:
            yield (
                f"Withheld: {format_list(index.withheld)} and the recordings table, as they may contain "
                "words that you removed from a transcript. --include-unverified uploads them."
            )
        if remote_state.index and set(index.withheld) & remote_state.index.configs.keys():
            yield "A previous push uploaded them. They are removed, but stay in the repository's history."
        if unpublished_summary := describe_unpublished_names(self._reader.index, index):
            yield f"Omitted from {INDEX_FILE}: {unpublished_summary} with no published row."
        if remote_state.index and (
            unpublished_summary := describe_unpublished_names(remote_state.index, index)
        ):
            yield f"Removed from the Hub's {INDEX_FILE}, but not from its history: {unpublished_summary}."
        local_licence, effective_licence = (
            split_card(card_text)[0].get("license")
            for card_text in (read_card(self.release_directory / CARD_FILE), card)
        )
        if local_licence and local_licence != effective_licence and not self.licence:
            yield f"The repository's licence, {effective_licence}, is kept; --license {local_licence} changes it."
        total_bytes = sum(stored_file.size for stored_file in index.files.values())
        if total_bytes > MAX_FREE_PRIVATE_BYTES and remote_state.is_private and not self.public:
            yield (
                f"The release has {total_bytes / 1e9:,.0f} GB, and a free account may keep only "
                f"{MAX_FREE_PRIVATE_BYTES / 1e9:.0f} GB private. Stop now if it exceeds your plan's quota."
            )

    def run(self, dry_run: bool) -> str:
        """Verify and push the release, and return a summary; `dry_run` only lists the steps."""
        check_licence(self.licence)
        if self.repository.count("/") != 1:
            raise InputError(f"{self.repository}: not a repository name like user/corpus")
        if not self.release_directory.is_dir():
            raise InputError(f"{self.release_directory}: no such directory")
        with lock_directory(self.release_directory):
            verify_release(self.release_directory, self.corpus)
            index, remote_state = self._create_index(), call_with_retries(self._fetch_remote_state)
            card = self._prepare_card(index, remote_state)
            call_with_retries(lambda: self._validate_card(card))
            missing_files, stale_files = (
                self._find_missing_files(index, remote_state),
                self._find_stale_files(index, remote_state, card),
            )
            upload_megabytes = sum(index.files[name].size for name in missing_files) / 1e6
            upload_summary = (
                f"{len(missing_files)} of {len(index.files)} files ({upload_megabytes:,.1f} MB)"
            )
            for message in self._generate_notices(index, remote_state, card):
                log_notice(message)
            if dry_run:
                steps = self._describe_steps(remote_state, missing_files, stale_files, card)
                return "\n  ".join(
                    [f"Would upload {upload_summary} and delete {len(stale_files)}:", *steps]
                )
            if not remote_state.commit:
                call_with_retries(
                    lambda: self.api.create_repo(
                        self.repository, repo_type="dataset", private=not self.public, exist_ok=True
                    )
                )
            self._upload_files(index, missing_files)
            commit = call_with_retries(lambda: self._commit_release(index))
            if self.tag:
                call_with_retries(lambda: self._set_tag(commit))
        return (
            f"Pushed {self.repository}: uploaded {upload_summary} and deleted {len(stale_files)}."
        )

    def _upload_files(self, index: ReleaseIndex, missing_files: list[str]) -> None:
        batches: list[list[str]] = []
        for name in missing_files:
            batch_bytes = (
                sum(index.files[batch_file].size for batch_file in batches[-1]) if batches else 0
            )
            if (
                not batches
                or len(batches[-1]) >= MAX_COMMIT_FILES
                or batch_bytes >= MAX_COMMIT_BYTES
            ):
                batches.append([])
            batches[-1].append(name)

        def commit_batch(batch: list[str]) -> None:
            operations = [CommitOperationAdd(name, self.release_directory / name) for name in batch]
            self.api.create_commit(
                self.repository, operations, commit_message="Add shards", repo_type="dataset"
            )

        with track_progress("Uploading", len(missing_files), "files") as advance:
            for batch in batches:
                call_with_retries(lambda: commit_batch(batch))  # noqa: B023
                advance(len(batch))

    def _commit_release(self, index: ReleaseIndex) -> str:
        """Commit the card, `index` and the deletions, and return the commit hash.

        The remote state is fetched again: an upload takes hours, and the card may have been edited.
        """
        remote_state = self._fetch_remote_state()
        card = self._prepare_card(index, remote_state)
        if self._find_missing_files(index, remote_state):
            raise InputError(f"{self.repository} lost files during the push; run it again")
        deletions = [
            CommitOperationDelete(name)
            for name in self._find_stale_files(index, remote_state, card)
        ]
        if not deletions and (card, index) == (remote_state.card, remote_state.index):
            return str(remote_state.commit)
        additions = [
            CommitOperationAdd(CARD_FILE, card.encode()),
            CommitOperationAdd(INDEX_FILE, index.encode()),
        ]
        return self.api.create_commit(
            self.repository,
            [*additions, *deletions],
            commit_message=f"Release {index.id}",
            repo_type="dataset",
            parent_commit=remote_state.commit,
        ).oid

    def _set_tag(self, commit: str) -> None:
        assert self.tag
        self.api.create_tag(
            self.repository, tag=self.tag, revision=commit, repo_type="dataset", exist_ok=True
        )
        if self.api.dataset_info(self.repository, revision=self.tag, expand=["sha"]).sha != commit:
            raise InputError(
                f"The release was pushed, but the tag {self.tag} already names a previous release."
            )
