"""Converts an HTML tree into passages, in the order and form in which a narrator sees its text."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from builders.text.drop_caps import INITIAL_MARKER, INITIAL_PATTERN
from builders.text.formats.note_marks import convert_raised_text, is_note_mark
from builders.text.formats.tables import convert_table
from builders.text.passage_types import ClosedPassage, Note, VerseLine
from builders.text.sentences import has_sentence_terminator
from builders.text.transcript import Passage

MAX_MARKER_CHARACTERS = 12  # long enough for [Pg 1234]
_HEADING_TAGS = frozenset("caption h1 h2 h3 h4 h5 h6 header".split())
_BLOCK_TAGS = _HEADING_TAGS.union(
    "address article blockquote body dd div dl dt figcaption figure footer hr li main ol p pre "
    "section tr ul".split()
)
_UNSPOKEN_TAGS = frozenset("del head nav noscript rp rt script style svg template".split())
# The patterns match the `epub:type`, `role` and `class` attributes.
_MARKER_PATTERN = re.compile(
    r"noteref|pagebreak|pagenum|footnote|fnanchor|backlink|(?:line|verse|note)[-_]?n(?:um|o\b)"
)
_HIDDEN_PATTERN = re.compile(r"(?<!\S)(?:sr-only|visually-?hidden|screen-reader-text)(?!\S)")
_NOTE_PATTERN = re.compile(
    r"(?<!\S)(?:doc-)?(?:(?:foot|end|rear|side|margin)[-_]?note|marginalia|pull-?quote)(?!\S)"
)
_POSSIBLE_NOTE_PATTERN = re.compile(r"\b(?:note|fn|annotation|comment|gloss|tooltip\w*)\b")
_VERSE_PATTERN = re.compile(r"\b(?:poem|poetry|verse|stanza|line-?group|lg|song|line)\d?\b")
_HEADING_PATTERN = re.compile(r"\b(?:\w*title|heading)\b")
_DROP_CAP_PATTERN = re.compile(r"drop[-_]?cap|initial|first[-_]?letter")
# Words around the letter in the `alt` text of an initial, as in "Decorative letter M".
_INITIAL_DESCRIPTION_PATTERN = re.compile(
    r"(?i)^.*\b(?:illustrated|illuminated|drop.?cap|capital|initial|letter)[: ]+"
)


def _get_initial(image: Any) -> str:
    """Return the letter that `image` shows if its `alt` text is one, else an empty string."""
    text = _INITIAL_DESCRIPTION_PATTERN.sub("", image.get("alt", ""))
    return text.strip() + INITIAL_MARKER if INITIAL_PATTERN.fullmatch(text.strip()) else ""


def _is_note(element: Any, roles: str) -> bool:
    if element.tag == "aside" or _NOTE_PATTERN.search(roles):
        return True
    if element.tag == "figure":  # one with a quotation or a poem is read in place
        return not any(
            child.tag == "blockquote" or _VERSE_PATTERN.search(child.get("class", ""))
            for child in element.iter()
        )
    # These classes also mark the annotated words, but those are not a sentence.
    return (
        element.tag not in _BLOCK_TAGS
        and bool(_POSSIBLE_NOTE_PATTERN.search(roles))
        and " " in (text := "".join(element.itertext()).strip())
        and has_sentence_terminator(text)
        and not text[0].islower()
    )


@dataclass
class _BlockCollector:
    """Accumulates the passages of a tree whose elements have the CSS properties in `styles`."""

    styles: Mapping[Any, Mapping[str, str]]
    passages: list[Passage] = field(default_factory=list)
    text_parts: list[str] = field(default_factory=list)  # of the current block
    notes: list[Passage] = field(default_factory=list)  # that interrupt the current block

    def end_block(self, passage_type: type[Passage]) -> None:
        if (text := "".join(self.text_parts)).strip():
            self.passages.append(passage_type(None, text))
        self.passages += self.notes
        self.text_parts, self.notes = [], []

    def append_text(self, text: str | None, is_preformatted: bool) -> None:
        if text:
            self.text_parts.append(text if is_preformatted else re.sub(r"[ \t\r\n]+", " ", text))

    def mark_initial(self) -> None:
        if INITIAL_PATTERN.fullmatch(text := "".join(self.text_parts).strip()):
            self.text_parts = [text, INITIAL_MARKER]

    def is_unspoken(self, element: Any, roles: str) -> bool:
        style = self.styles.get(element, {})
        if (
            element.tag in _UNSPOKEN_TAGS
            or element.get("hidden") is not None
            or style.get("display") == "none"
            or style.get("visibility") == "hidden"
            or _HIDDEN_PATTERN.search(roles)
        ):
            return True
        is_link = element.tag == "a" and "#" in element.get("href", "")
        if not (has_marker_role := _MARKER_PATTERN.search(roles)) and not is_link:
            return False
        text = "".join(element.itertext())
        if has_marker_role:
            return len(text.strip()) <= MAX_MARKER_CHARACTERS
        is_raised = element.find("sup") is not None and len(text.strip()) <= 3
        preceding_text = "".join(self.text_parts[-1:])
        follows_digit = preceding_text[-1:].isdecimal() and text.isdecimal()
        return is_raised or follows_digit or is_note_mark(text, preceding_text)

    def collect_rows(self, table: Any) -> list[list[list[Passage]]]:
        return [
            [collect_passages(cell, self.styles) for cell in row.iterchildren("td", "th")]
            for row in table.xpath("tr | */tr")
            if not self.is_unspoken(row, "")
        ]

    def visit(self, element: Any, passage_type: type[Passage], is_preformatted: bool) -> None:
        """Collect the text of `element`, which lies in a block of `passage_type`."""
        tag, style = element.tag, self.styles.get(element, {})
        roles = " ".join(element.get(name, "") for name in ("epub:type", "role", "class")).lower()
        if self.is_unspoken(element, roles):
            return
        if _is_note(element, roles):
            collector = _BlockCollector(self.styles)
            collector.visit_block(element, Passage, roles, is_preformatted)
            self.notes += (Note(note.speaker, note.text) for note in collector.passages)
        elif tag == "table" and (rows := self.collect_rows(element)):
            self.end_block(passage_type)
            for caption in element.iterchildren("caption"):
                self.visit(caption, passage_type, is_preformatted)
            self.passages += convert_table(rows)
        elif tag == "sup" or style.get("vertical-align") == "super":
            text = "".join(element.itertext())
            self.append_text(convert_raised_text(text, "".join(self.text_parts[-1:])), False)
        elif tag == "img":
            self.append_text(_get_initial(element) * (not "".join(self.text_parts).strip()), False)
        elif tag == "br":
            self.text_parts.append("\n")
        elif tag in _BLOCK_TAGS:
            self.end_block(passage_type)
            self.visit_block(element, passage_type, roles, is_preformatted or tag == "pre")
        else:
            is_drop_cap = _DROP_CAP_PATTERN.search(roles) or style.get("float") == "left"
            is_line = style.get("display") == "block" and not is_drop_cap
            separator = " " * (is_line or tag in ("td", "th"))
            self.append_text(separator, False)
            self.visit_children(element, passage_type, is_preformatted)
            self.append_text(separator, False)
            if is_drop_cap and (element.tail or "")[:1].isspace():
                self.mark_initial()

    def visit_block(
        self, element: Any, passage_type: type[Passage], roles: str, is_preformatted: bool
    ) -> None:
        if element.tag in _HEADING_TAGS or (element.tag == "p" and _HEADING_PATTERN.search(roles)):
            passage_type = ClosedPassage
        elif _VERSE_PATTERN.search(roles):
            passage_type = VerseLine
        self.visit_children(element, passage_type, is_preformatted)
        if _DROP_CAP_PATTERN.search(roles):
            self.mark_initial()
        self.end_block(passage_type)

    def visit_children(
        self, element: Any, passage_type: type[Passage], is_preformatted: bool
    ) -> None:
        self.append_text(element.text, is_preformatted)
        for child in element:
            self.visit(child, passage_type, is_preformatted)
            self.append_text(child.tail, is_preformatted)


def collect_passages(element: Any, styles: Mapping[Any, Mapping[str, str]]) -> list[Passage]:
    """Return a passage for each block of `element`. `styles` has CSS properties by element."""
    collector = _BlockCollector(styles)
    collector.visit(element, Passage, is_preformatted=False)
    collector.end_block(Passage)
    return collector.passages
