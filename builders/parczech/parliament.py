"""Pairs the recordings of AudioPSP with their pages in a TEI corpus."""

import os
import re
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path, PurePosixPath

from builders.audio.decode import AUDIO_SUFFIXES
from builders.cache.storage import compute_fingerprint, walk_files
from builders.cache.work_directory import WorkDirectory
from builders.errors import InputError
from builders.execution.tasks import SkippedFiles
from builders.parczech.recording_pair import RecordingPair
from builders.pipeline.discovery import create_unreadable_directory_handler
from builders.text.document import Document
from builders.text.files import get_release_name
from builders.text.formats.tei import Header, read_header, read_includes, read_pages
from builders.text.language_id import identify_other_language

_PSP_NAME_PATTERN = re.compile(r"(\d{4})(\d\d)(\d\d)\d{8}\.\w+")


@dataclass(frozen=True)
class TeiPages:
    """The transcript of one recording: its pages in one or more TEI components."""

    sources: list[tuple[Path, str]] = field(default_factory=list)  # (component path, media URL)

    @property
    def path(self) -> Path:
        """The path of the first component."""
        return self.sources[0][0]

    def load_document(self) -> Document:
        """Parse the components and return a `Document` of this recording's pages."""
        tokens = [token for path, url in self.sources for token in read_pages(path).get(url, [])]
        return Document(tokens, [])

    def compute_digest(self, work_directory: WorkDirectory) -> str:
        """Return a hash of the pages' tokens, using the digests cached in `work_directory`."""
        component_digests = [
            work_directory.get_cached(path, "page digests", _compute_page_digests, dict[str, str])
            for path, _ in self.sources
        ]
        return compute_fingerprint(
            [
                page_digests.get(url)
                for page_digests, (_, url) in zip(component_digests, self.sources, strict=True)
            ]
        )


def _compute_page_digests(path: Path) -> dict[str, str]:
    return {url: compute_fingerprint(tokens) for url, tokens in read_pages(path).items()}


def identify_component_language(expected_code: str, path: Path) -> str:
    """Return the language of the TEI component `path` if it is not `expected_code`, else ""."""
    text = " ".join(token.text for tokens in read_pages(path).values() for token in tokens)
    return identify_other_language(text, expected_code) or ""


def _read_headers(
    tei_path: Path, work_directory: WorkDirectory, skipped_files: SkippedFiles
) -> dict[Path, Header]:
    directory = tei_path if tei_path.is_dir() else tei_path.parent
    paths = [tei_path]
    if tei_path.is_dir() or read_header(tei_path).root_tag == "teiCorpus":
        all_paths = walk_files(
            directory, create_unreadable_directory_handler(skipped_files, directory)
        )
        paths = [path for path in all_paths if path.name.lower().endswith((".xml", ".xml.gz"))]
    # The unannotated edition may be unpacked in the same directory as the annotated edition.
    unannotated_names = {path.name.replace(".ana.", ".") for path in paths if ".ana." in path.name}
    headers = {}
    for path in (path for path in paths if path.name not in unannotated_names):
        try:
            header = work_directory.get_cached(path, "header and edition", read_header, Header)
            if not header.is_annotated:
                raise InputError(
                    f"{path}: the text is not tokenised; use the annotated edition, TEI.ana"
                )
            headers[path] = header
        except InputError as error:
            skipped_files.failed[get_release_name(path, path.parent)] = str(error)
    return headers


def _drop_translations(
    headers: dict[Path, Header], language: str, skipped_files: SkippedFiles
) -> dict[Path, Header]:
    component_headers = {
        path: header for path, header in headers.items() if header.root_tag == "TEI"
    }
    languages = {header.language for header in component_headers.values()}
    if languages == {"en"} != {language}:
        raise InputError(
            f"{next(iter(component_headers))}: the text is in English, but --language is {language}; "
            "a translation cannot be aligned to the audio"
        )
    spoken_languages = {language} if language in languages else languages - {"en"}
    for path, header in component_headers.items():
        if header.language and header.language not in spoken_languages:
            reason = f"its text is in {header.language}, not {language}"
            skipped_files.ignored[get_release_name(path, path.parent)] = reason
            del headers[path]
    return headers


def _find_components(
    tei_path: Path, language: str, work_directory: WorkDirectory, skipped_files: SkippedFiles
) -> dict[Path, Header]:
    """Return the header of each component, in the order of the corpus root if there is one."""
    headers = _drop_translations(
        _read_headers(tei_path, work_directory, skipped_files), language, skipped_files
    )
    root_paths = [path for path, header in headers.items() if header.root_tag == "teiCorpus"]
    included_paths = [
        Path(os.path.normpath(root.parent / href))
        for root in root_paths
        for href in work_directory.get_cached(root, "includes", read_includes, list[str])
    ]
    include_indices = {path: index for index, path in enumerate(included_paths)}
    component_paths = [path for path, header in headers.items() if header.root_tag == "TEI"]
    component_paths.sort(
        key=lambda path: (
            include_indices.get(Path(os.path.normpath(path)), len(include_indices)),
            path.name,
        )
    )
    paths_by_name: dict[str, Path] = {}
    for path in component_paths:
        if (first_path := paths_by_name.setdefault(path.name.removesuffix(".gz"), path)) != path:
            raise InputError(
                f"--tei {tei_path}: {first_path} and {path} are the same component; keep one"
            )
    return {path: headers[path] for path in component_paths}


def read_parliament(
    tei_path: Path,
    audio_directory: Path,
    language: str,
    work_directory: WorkDirectory,
    skipped_files: SkippedFiles,
) -> list[RecordingPair]:
    """Return the pairs of the corpus at `tei_path` and the files in `audio_directory`, by date.

    Unreadable files, unreferenced recordings and components that are not in `language` are added to
    `skipped_files`.
    """
    component_headers = _find_components(tei_path, language, work_directory, skipped_files)
    if not component_headers:
        raise InputError(
            next(iter(skipped_files.failed.values()), f"--tei {tei_path}: no TEI component found")
        )
    paths_by_name: dict[str, list[Path]] = defaultdict(list)
    for path in walk_files(
        audio_directory, create_unreadable_directory_handler(skipped_files, audio_directory)
    ):
        paths_by_name[path.name.lower()].append(path)
    pairs_by_name: dict[str, RecordingPair] = {}
    pages_by_name: dict[str, TeiPages] = defaultdict(TeiPages)
    for component_path, header in component_headers.items():
        for url in dict.fromkeys(header.media.values()):
            # Drop "/" and ".." from the URL, so that the path cannot escape --audio.
            url_parts = [
                part
                for part in PurePosixPath(url.replace("\\", "/")).parts
                if part not in ("/", "..")
            ] or ["?"]
            name, date = "/".join(url_parts), header.date
            if psp_match := _PSP_NAME_PATTERN.fullmatch(url_parts[-1]):
                name = "/".join(["audio/psp", *psp_match.groups(), url_parts[-1]])
                date = date or "-".join(psp_match.groups())
            pages_by_name[name].sources.append((component_path, url))
            if name not in pairs_by_name:
                path = (
                    _find_best_path_match(paths_by_name.get(url_parts[-1].lower(), []), name)
                    or audio_directory / name
                )
                pairs_by_name[name] = RecordingPair(
                    name, path, pages_by_name[name], date, _get_shard_group(date, name)
                )
    if not pairs_by_name:
        raise InputError(f"--tei {tei_path}: the components reference no recordings")
    used_paths = {pair.audio_path for pair in pairs_by_name.values()}
    for path in chain.from_iterable(paths_by_name.values()):
        if path.suffix.lower() in AUDIO_SUFFIXES and path not in used_paths:
            skipped_files.ignored[get_release_name(path, audio_directory)] = (
                "not referenced by any TEI component"
            )
    return sorted(pairs_by_name.values(), key=lambda pair: (pair.date or "", pair.name))


def _find_best_path_match(paths: list[Path], name: str) -> Path | None:
    """Return the path in `paths` that shares the most trailing components with `name`."""

    def count_common_parts(path: Path) -> int:
        return len(os.path.commonprefix([path.parts[::-1], PurePosixPath(name).parts[::-1]]))

    return max(paths, key=count_common_parts, default=None)


def _get_shard_group(date: str | None, name: str) -> str:
    """Return the month and week of `date`, or a group from the hash of `name` without a date."""
    if date_match := re.fullmatch(r"(\d{4}-\d\d)-(\d\d)", date or "", re.ASCII):
        return f"{date_match[1]}-w{(int(date_match[2]) + 6) // 7}"
    return f"undated-{compute_fingerprint(name)[:2]}"
