"""Reads HTML and XHTML, one passage per block, without scripts, navigation and hidden text."""

import re
from collections.abc import Callable
from pathlib import Path

from lxml import etree

from builders.errors import InputError
from builders.text.encoding import decode_text, find_declared_encoding
from builders.text.files import read_bytes
from builders.text.formats.css import Rule, compute_styles, parse_stylesheet
from builders.text.formats.html_blocks import collect_passages
from builders.text.transcript import Passage

SUFFIXES = (".html", ".htm", ".xhtml")

type StylesheetLoader = Callable[[str], list[Rule]]  # takes the `href` of a link


def parse_markup(
    markup: str, source_name: object, load_stylesheet: StylesheetLoader | None = None
) -> list[Passage]:
    """Return the passages of the HTML string `markup`; errors start with `source_name`.

    Linked stylesheets are ignored without `load_stylesheet`.
    """
    # An HTML parser treats XHTML's <title/> and <a/> as start tags that enclose the remaining text.
    markup = re.sub(r"<(?!br\b)(\w+)((?:\s[^<>]*)?)/>", r"<\1\2></\1>", markup)
    parser = etree.HTMLParser(
        encoding="utf-8", no_network=True, remove_comments=True, remove_pis=True
    )
    root = etree.fromstring(markup.encode() or b" ", parser)
    if any("depth" in error.message for error in parser.error_log):
        raise InputError(f"{source_name}: nested deeper than the limit of 256 levels")
    if root is None:
        return []
    rules = []
    for element in root.iter("link", "style"):
        if element.get("media", "all") not in ("all", "screen"):
            continue
        if element.tag == "style":
            rules += parse_stylesheet(element.text or "")
        elif load_stylesheet and element.get("rel") == "stylesheet":
            rules += load_stylesheet(element.get("href", ""))
    return collect_passages(root, compute_styles(root, rules))


def parse_page(
    content: bytes,
    source_name: object,
    language_code: str,
    load_stylesheet: StylesheetLoader | None = None,
) -> list[Passage]:
    """Return the passages of the encoded page `content`; errors start with `source_name`.

    A declared charset takes precedence over the code page of `language_code`. `load_stylesheet`
    reads linked stylesheets.
    """
    return parse_markup(
        decode_text(content, source_name, language_code, find_declared_encoding(content)),
        source_name,
        load_stylesheet,
    )


def read(path: Path, language_code: str) -> list[Passage]:
    """Return the paragraphs of `path`; `language_code` selects the fallback code page."""
    return parse_page(read_bytes(path), path, language_code)
