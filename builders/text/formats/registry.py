"""Selects a reader by file suffix. Each format module defines `SUFFIXES` and `read`."""

import pkgutil
import unicodedata
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from importlib import import_module
from pathlib import Path

from builders.errors import InputError
from builders.text import formats
from builders.text.formats import plain_text
from builders.text.transcript import Passage

MAX_TRANSCRIPT_WORDS = 750_000  # more than 48 hours of speech, or War and Peace
MAX_WORD_CHARACTERS = 2000  # between two spaces or ideographic periods
OFFICE_SUFFIXES = (".doc", ".odt", ".rtf", ".pages")
# Time-aligned annotations. The plain-text reader would parse their markup as words.
ANNOTATION_NAMES_BY_SUFFIX = {
    ".textgrid": "a Praat TextGrid",
    ".eaf": "an ELAN annotation",
    ".trs": "a Transcriber annotation",
}
_SUGGESTED_FORMATS_BY_SUFFIX = dict.fromkeys(OFFICE_SUFFIXES, "DOCX") | {
    ".mobi": "EPUB",
    ".json": "SRT",
    ".xml": "text, or pass TEI files with --tei",
}

_SPACE_NORMALIZATION_TABLE = str.maketrans(dict.fromkeys("\u00a0\u2007\u2009\u202f", " "))

Reader = Callable[[Path, str], list[Passage]]


@cache
def load_readers() -> dict[str, Reader]:
    """Import the format modules and return their `read` functions by file suffix."""
    modules = (
        import_module(module_info.name)
        for module_info in pkgutil.iter_modules(formats.__path__, f"{formats.__name__}.")
    )
    return {suffix: module.read for module in modules for suffix in getattr(module, "SUFFIXES", ())}


def read_passages(path: Path, language_code: str) -> list[Passage]:
    """Return the non-empty passages of `path` in NFC. An unknown suffix is read as plain text.

    `language_code` selects the fallback code page. Raise `InputError` for a known unsupported
    format, or above `MAX_TRANSCRIPT_WORDS` or `MAX_WORD_CHARACTERS`.
    """
    if suggested_format := _SUGGESTED_FORMATS_BY_SUFFIX.get(path.suffix.lower()):
        raise InputError(f"{path}: this format is not supported; save it as {suggested_format}")
    if type_name := ANNOTATION_NAMES_BY_SUFFIX.get(path.suffix.lower()):
        raise InputError(f"{path}: {type_name} is not supported; export its text as TXT or SRT")
    passages, word_count = (
        load_readers().get(path.suffix.lower(), plain_text.read)(path, language_code),
        0,
    )
    for passage in passages:
        words = passage.text.replace("。", " ").split(maxsplit=MAX_TRANSCRIPT_WORDS)
        if (word_count := word_count + len(words)) > MAX_TRANSCRIPT_WORDS:
            raise InputError(f"{path}: longer than the limit of {MAX_TRANSCRIPT_WORDS:,} words")
        if max(map(len, words), default=0) > MAX_WORD_CHARACTERS:
            raise InputError(
                f"{path}: a word exceeds the limit of {MAX_WORD_CHARACTERS:,} characters; is it text?"
            )
    return [
        replace(
            passage,
            text=unicodedata.normalize("NFC", passage.text).translate(_SPACE_NORMALIZATION_TABLE),
        )
        for passage in passages
        if passage.text.strip()
    ]
