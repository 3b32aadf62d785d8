"""Reads plain text, in which a blank line ends a paragraph."""

import re
from pathlib import Path

from builders.errors import InputError
from builders.text.files import read_text
from builders.text.formats import srt, webvtt
from builders.text.formats.cues import TIMING_LINE_PATTERN
from builders.text.transcript import Passage

SUFFIXES = (".txt", ".text", ".sbv")


def split_paragraphs(text: str) -> list[Passage]:
    """Split `text` at blank lines into passages without a speaker."""
    return [Passage(None, paragraph) for paragraph in re.split(r"\n(?:[ \t\xa0]*\n)+", text)]


def read(path: Path, language_code: str) -> list[Passage]:
    """Return the paragraphs of `path`, or its speaker turns if its content is subtitles.

    `language_code` selects the fallback code page.
    """
    text = read_text(path, language_code)
    if text.lstrip().startswith('File type = "ooTextFile'):
        raise InputError(
            f"{path}: a Praat TextGrid is not supported; export its text as TXT or SRT"
        )
    if text.lstrip().startswith("WEBVTT"):
        return webvtt.read(path, language_code)
    if any(map(TIMING_LINE_PATTERN.match, text.lstrip().split("\n", 3)[:3])):
        return srt.read(path, language_code)
    return split_paragraphs(text)
