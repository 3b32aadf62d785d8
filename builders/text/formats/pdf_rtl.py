"""Restores the logical order of right-to-left text in a PDF from the positions of its glyphs.

A PDF stores glyphs in no defined order. PDFium reverses some right-to-left words and drops the
half-spaces, and libraries that reverse whole runs also reverse the digits of a number.
"""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import BinaryIO

import regex
from pdfminer.converter import PDFPageAggregator
from pdfminer.layout import LTChar, LTComponent, LTFigure
from pdfminer.pdfinterp import PDFPageInterpreter, PDFResourceManager
from pdfminer.pdfpage import PDFPage

RTL_LETTER_PATTERN = regex.compile(r"[\p{Bidi_Class=R}\p{Bidi_Class=AL}]")
# All three are relative to the font size. A mark can be drawn to the left of its letter.
MIN_SPACE_WIDTH, MAX_BASELINE_SHIFT, MAX_MARK_OFFSET = 0.15, 0.5, 0.15
ZWNJ = "\u200c"
# Matched on the classes of `_classify_glyph`: Latin text with its inner spaces, or one number.
_LEFT_TO_RIGHT_RUN_PATTERN = re.compile(r"L(?:[^R]*L)?(?:,?D)*|D(?:,?D)*")
_MIRRORED_PAIRS = (("(", ")"), ("[", "]"), ("«", "»"))


@dataclass(slots=True)
class _Glyph:
    text: str  # in logical order, if it is a ligature or has combining marks
    left: float
    right: float
    size: float


def _iterate_characters(components: Iterable[LTComponent]) -> Iterator[LTChar]:
    for component in components:
        if isinstance(component, LTFigure):
            yield from _iterate_characters(component)
        elif isinstance(component, LTChar):
            yield component


def _normalize_glyph(character: LTChar) -> str:
    """Return the text of `character` without presentation forms."""
    text = regex.sub(
        r"[\ufb1d-\ufdff\ufe70-\ufefe]",
        lambda match: unicodedata.normalize("NFKC", match[0]).strip(),
        character.get_text(),
    )
    return text.replace("\0", "\ufffd")


def _is_mark(character: LTChar) -> bool:
    return all(unicodedata.category(letter) == "Mn" for letter in _normalize_glyph(character))


def _split_lines(characters: Iterable[LTChar]) -> list[list[LTChar]]:
    """Group `characters` into lines. Their order in the file keeps columns apart."""
    lines: list[list[LTChar]] = []
    baseline, leading_marks = 0.0, list[LTChar]()
    for character in characters:
        if _is_mark(character):
            leading_marks.append(character)
            continue
        if not lines or abs(character.matrix[5] - baseline) > MAX_BASELINE_SHIFT * character.size:
            lines.append([])
        # A mark is drawn before or after its letter, so the nearer baseline decides its line.
        for mark in leading_marks:
            is_previous = abs(mark.matrix[5] - baseline) < abs(mark.matrix[5] - character.matrix[5])
            lines[-2 if is_previous and not lines[-1] and len(lines) > 1 else -1].append(mark)
        lines[-1].append(character)
        baseline, leading_marks = character.matrix[5], []
    return [*lines[:-1], lines[-1] + leading_marks] if lines else []


def _arrange_glyphs(line: Sequence[LTChar]) -> list[str]:
    """Return the glyph texts of `line` from left to right, with spaces and half-spaces."""
    characters = sorted(line, key=lambda character: character.x0)
    glyphs = [
        _Glyph(_normalize_glyph(character), character.x0, character.x1, character.size)
        for character in characters
        if not _is_mark(character) and character.get_text().strip(f" \xa0{ZWNJ}")
    ]
    if not glyphs:
        return []
    right_edges = [glyph.right for glyph in glyphs]
    for mark in filter(_is_mark, characters):
        index = bisect_right(right_edges, (mark.x0 + mark.x1) / 2 + MAX_MARK_OFFSET * mark.size)
        glyphs[min(index, len(glyphs) - 1)].text += _normalize_glyph(mark)
    # A half-space is often drawn as a space that does not advance the position.
    spaces = [
        character.x0 for character in characters if character.get_text() in (" ", "\xa0", ZWNJ)
    ]
    texts = [glyphs[0].text]
    for glyph, next_glyph in pairwise(glyphs):
        tolerance = MIN_SPACE_WIDTH * glyph.size
        if next_glyph.left - glyph.right >= tolerance:
            texts.append(" ")
        elif bisect_right(spaces, next_glyph.left + tolerance / 2) > bisect_right(
            spaces, glyph.right - tolerance / 2
        ):
            texts.append(ZWNJ if glyph.text[0].isalpha() and next_glyph.text[0].isalpha() else " ")
        texts.append(next_glyph.text)
    return texts


def _classify_glyph(text: str) -> str:
    """Return D for a digit, R or L for a letter, a comma for a number separator, else a space."""
    if text[0].isdecimal():
        return "D"
    if text[0].isalpha():
        return "R" if RTL_LETTER_PATTERN.match(text) else "L"
    return "," if text in ".,:/٫٬" else " "


def convert_to_logical_order(glyph_texts: Sequence[str]) -> str:
    """Return the right-to-left line whose `glyph_texts` are listed from left to right."""
    texts, classes = list(glyph_texts), "".join(map(_classify_glyph, glyph_texts))
    if "R" not in classes and "L" in classes:
        return "".join(texts)
    for match in _LEFT_TO_RIGHT_RUN_PATTERN.finditer(classes):
        texts[match.start() : match.end()] = reversed(texts[match.start() : match.end()])
    return "".join(reversed(texts))


def _restore_brackets(text: str) -> str:
    """Swap the brackets of `text` if they face outwards: a glyph may map to its mirror image."""
    for opening, closing in _MIRRORED_PAIRS:
        opening_count, closing_count = (
            len(re.findall(rf"(?<!\S){re.escape(bracket)}\w", text))
            for bracket in (opening, closing)
        )
        if closing_count > opening_count:
            text = text.translate(str.maketrans(opening + closing, closing + opening))
    return text


def extract_rtl_pages(file: BinaryIO, page_indices: Container[int]) -> Iterator[str]:
    """Yield the text of each page of the PDF `file` whose index is in `page_indices`."""
    resources = PDFResourceManager()
    device = PDFPageAggregator(resources)
    interpreter = PDFPageInterpreter(resources, device)
    for page in PDFPage.get_pages(file, page_indices):
        interpreter.process_page(page)
        lines = _split_lines(_iterate_characters(device.get_result()))
        yield _restore_brackets(
            "\n".join(convert_to_logical_order(_arrange_glyphs(line)) for line in lines)
        )
