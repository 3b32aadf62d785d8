"""Reads Markdown by rendering it to HTML."""

import re
from pathlib import Path

import regex
from markdown_it import MarkdownIt

from builders.text.files import read_text
from builders.text.formats import html
from builders.text.transcript import Passage

SUFFIXES = (".md", ".markdown")
_FRONT_MATTER_PATTERN = re.compile(r"\A\s*--- *\n\w+:.*?\n--- *\n", re.DOTALL)
_FOOTNOTE_PATTERN = re.compile(r"^\[\^[^\]\n]{1,50}\]:.*$|\[\^[^\]\n]{1,50}\]", re.MULTILINE)
# Symbols to escape: in 2*3, in <your name>, and the period after a line-initial year or ordinal.
_LITERAL_SYMBOL_PATTERN = regex.compile(
    r"(?<=\d)\*(?=\d)|<(?=\p{L}+(?: \p{L}+)+>)|(?<=^\d{4})\.(?= )|(?<=^\d+)\.(?= \p{Ll})",
    regex.MULTILINE,
)


def read(path: Path, language_code: str) -> list[Passage]:
    """Return the paragraphs of `path`; `language_code` selects the fallback code page."""
    text = _FOOTNOTE_PATTERN.sub("", _FRONT_MATTER_PATTERN.sub("", read_text(path, language_code)))
    text = _LITERAL_SYMBOL_PATTERN.sub(lambda match: "\\" + match[0], text)
    renderer = MarkdownIt("commonmark", {"breaks": True}).enable("table")
    return html.parse_markup(renderer.render(text), path)
