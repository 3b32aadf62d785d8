"""Finds the recordings in a directory, pairs them with texts, and records the skipped files."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from builders.audio.decode import open_timeline
from builders.cache.storage import walk_files
from builders.errors import InputError
from builders.execution.tasks import SkippedFiles
from builders.pipeline.file_types import ARCHIVE_SUFFIXES, is_annotation, is_audio, is_text
from builders.text.files import get_release_name

_UNSUPPORTED_AUDIO_SUFFIXES = (
    ".aa3 .dsf .dss .ds2 .dts .dtshd .dv .gsm .loas .mlp .mpc .mxf .oma .qcp .ra .rm .rmvb .sd2 "
    ".shn .tak .tta .voc".split()
)
_SKIP_REASONS_BY_SUFFIX = (
    dict.fromkeys(ARCHIVE_SUFFIXES, "an archive; unpack it first")
    | dict.fromkeys((".aa", ".aax", ".aaxc", ".m4p"), "its format is copy-protected")
    | dict.fromkeys(_UNSUPPORTED_AUDIO_SUFFIXES, "its format is not decoded; convert it to FLAC")
)


def get_natural_sort_key(path: Path) -> list[tuple[str, int]]:
    """Return a sort key for `path` that orders 2 before 10, in any script's digits."""
    name = unicodedata.normalize("NFC", path.with_suffix("").as_posix()).casefold()
    return [(text, int(digits or -1)) for text, digits in re.findall(r"(\D*)(\d*)", name)]


def normalize_stem(path: Path) -> str:
    """Return the stem of `path`, NFC-normalised and case-folded."""
    return unicodedata.normalize("NFC", path.stem).casefold()


def get_audio_stems(text_path: Path, language: str) -> set[str]:
    """Return the stems of the recordings that `text_path` may belong to.

    With `language` "en", talk.txt, talk.en.vtt and talk.mp3.txt all yield "talk".
    """
    stem, path_without_suffix = normalize_stem(text_path), Path(text_path.stem)
    return {
        stem,
        re.sub(rf"\.{language}(-\w+)?$", "", stem),
        normalize_stem(path_without_suffix) if is_audio(path_without_suffix) else stem,
    }


def pair_texts(
    audio_paths: Sequence[Path], text_paths: Sequence[Path], language: str
) -> dict[Path, list[Path]]:
    """Map each of `audio_paths` to the `text_paths` with its stem, ignoring a `language` suffix.

    Texts in the same directory take precedence. A text in another directory matches only if the
    stem is unique among `audio_paths`.
    """
    text_paths_by_stem, stem_counts = defaultdict(list), Counter(map(normalize_stem, audio_paths))
    for text_path in text_paths:
        for stem in get_audio_stems(text_path, language):
            text_paths_by_stem[stem].append(text_path)
    text_paths_by_audio = {}
    for audio_path in audio_paths:
        matching_paths = text_paths_by_stem[normalize_stem(audio_path)]
        sibling_paths = [
            text_path for text_path in matching_paths if text_path.parent == audio_path.parent
        ]
        # A sibling annotation file does not shadow a transcript in another directory.
        text_paths_by_audio[audio_path] = [
            text_path for text_path in sibling_paths if not is_annotation(text_path)
        ] or (matching_paths if stem_counts[normalize_stem(audio_path)] == 1 else sibling_paths)
    return text_paths_by_audio


def create_unreadable_directory_handler(
    skipped_files: SkippedFiles, base_directory: Path
) -> Callable[[Path, str], None]:
    """Return a callback that adds an unreadable directory to `skipped_files`.

    The directory is named relative to `base_directory`.
    """
    return lambda directory, cause: skipped_files.failed.update(
        {get_release_name(directory, base_directory): cause}
    )


def _has_audio_stream(path: Path) -> bool:
    try:
        with open_timeline(path):
            return True
    except InputError:
        return False


def _get_skip_reason(path: Path) -> str | None:
    """Return why `path`, which has no audio suffix, is skipped, or None if it has no recording."""
    if reason := _SKIP_REASONS_BY_SUFFIX.get(path.suffix.lower()):
        return reason
    if not is_text(path) and path.is_file() and _has_audio_stream(path):
        return "it holds audio, but has no audio suffix; rename it, or list it in a CSV"
    return None


def find_audio_files(
    search_path: Path, base_directory: Path, skipped_files: SkippedFiles
) -> list[Path]:
    """Return the audio files under `search_path` in natural order, or that path if it is a file.

    Hidden, unsupported and unreadable entries are added to `skipped_files`, named relative to
    `base_directory`.
    """
    if not search_path.is_dir():
        return [search_path]

    audio_paths = []
    for path in walk_files(
        search_path,
        create_unreadable_directory_handler(skipped_files, base_directory),
        include_hidden=True,
    ):
        is_hidden = any(part.startswith(".") for part in path.relative_to(search_path).parts)
        if is_audio(path) and not is_hidden:
            audio_paths.append(path)
        elif is_audio(path):
            skipped_files.ignored[get_release_name(path, base_directory)] = (
                "hidden, as its name or its directory's begins with a dot"
            )
        elif not is_hidden and (reason := _get_skip_reason(path)):
            skipped_files.ignored[get_release_name(path, base_directory)] = reason
    return sorted(audio_paths, key=get_natural_sort_key)
