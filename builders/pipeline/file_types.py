"""Classifies input files by suffix, independently of the system's MIME table."""

from pathlib import Path

from builders.audio.decode import AUDIO_SUFFIXES
from builders.errors import InputError
from builders.text.files import TableRow, reject_url
from builders.text.formats.registry import ANNOTATION_NAMES_BY_SUFFIX, OFFICE_SUFFIXES, load_readers

# Less common suffixes of the supported containers.
_UNCOMMON_AUDIO_SUFFIXES = frozenset(
    ".3g2 .3gpp .3gpp2 .adts .at3 .awb .axa .axv .bwf .ec3 .f4a .f4b .f4v .lsf .m1v .m2a .m2t .m2v "
    ".m4r .mj2 .mk3d .mp1 .mpa .mpe .mpega .mpg4 .mpga .mpv .ogm .qt .rf64 .snd .vob .wave .weba "
    ".wm".split()
)
ARCHIVE_SUFFIXES = (".zip", ".rar", ".7z", ".tar", ".tgz")
# A table may be saved with a transcript's suffix.
_TABLE_SUFFIXES = (".txt", ".text", ".md", ".markdown")
_TYPE_NAMES = (
    ANNOTATION_NAMES_BY_SUFFIX
    | dict.fromkeys(ARCHIVE_SUFFIXES, "an archive")
    | dict.fromkeys((".xls", ".xlsx", ".ods", ".numbers"), "a spreadsheet")
)


def is_audio(path: Path) -> bool:
    """Return whether `path` has the suffix of a supported audio or video container."""
    return path.suffix.lower() in AUDIO_SUFFIXES or path.suffix.lower() in _UNCOMMON_AUDIO_SUFFIXES


def is_text(path: Path) -> bool:
    """Return whether `path` has the suffix of a text document.

    Unsupported office formats are included, so that they are reported to the user.
    """
    return path.suffix.lower() in load_readers() or path.suffix.lower() in OFFICE_SUFFIXES


def is_annotation(path: Path) -> bool:
    """Return whether `path` has the suffix of an annotation format such as TextGrid."""
    return path.suffix.lower() in ANNOTATION_NAMES_BY_SUFFIX


def is_known_file_type(path: Path) -> bool:
    """Return whether `path` has the suffix of a text, audio, annotation or archive file."""
    return is_text(path) or is_audio(path) or path.suffix.lower() in _TYPE_NAMES


def describe_file_type(path: Path) -> str | None:
    """Describe `path`, such as "an audio file"; None for a directory, table or unknown type."""
    if path.is_dir():
        return None
    if is_audio(path):
        return "an audio file"
    if is_text(path) and path.suffix.lower() not in _TABLE_SUFFIXES:
        return "a text document"
    return "an archive" if ".tar." in path.name.lower() else _TYPE_NAMES.get(path.suffix.lower())


def check_input_type(path: Path, expected_description: str, option: str | None = None) -> None:
    """Raise `InputError` if `path` is a URL or has a type that `describe_file_type` detects.

    The message names the command-line `option`, and the valid input as `expected_description`.
    """
    option_prefix = f"{option} " if option else ""
    reject_url(path, option_prefix)
    if type_name := describe_file_type(path):
        raise InputError(
            f"{option_prefix}{path}: it is {type_name}; specify {expected_description}"
        )


def get_audio_path(row: TableRow, column: str) -> Path:
    """Return the path in `column` of `row`, rejecting the suffix of a known non-audio type."""
    path = row.resolve_path(column)
    type_name = "a text document" if is_text(path) else describe_file_type(path)
    if type_name and not is_audio(path) and not path.is_dir():
        raise row.create_error(
            f"the column {column} must name audio, but {path.name} is {type_name}"
        )
    return path


def get_text_path(row: TableRow, column: str) -> Path:
    """Return the path in `column` of `row`, rejecting an audio file."""
    path = row.resolve_path(column)
    if is_audio(path) and not path.is_dir():
        raise row.create_error(
            f"the column {column} must name a text, but {path.name} is an audio file"
        )
    return path
