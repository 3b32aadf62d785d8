"""Removes layout artifacts: running headers, page numbers, hyphenation and footnote markers."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import regex

from builders.text.continuation import join_continued_passages
from builders.text.drop_caps import attach_drop_caps
from builders.text.frequency import get_zipf_frequency
from builders.text.passage_types import ClosedPassage, Note, UnspokenPassage, VerseLine
from builders.text.sentences import has_sentence_terminator
from builders.text.transcript import Passage
from builders.text.words import strip_punctuation

PAGE_BREAK = "\f"
_INVISIBLE_CHARACTER_PATTERN = re.compile("[\u00ad\u200b\u2060\ufeff\u200e\u200f\u202a-\u202e]")
_PAGE_NUMBER_PATTERN = re.compile(
    r"[-–—\[( ]*(?:(?:page|p\.|strana|str\.|seite) ?)?\d{1,4}(?: ?(?:/|of|z) ?\d{1,4})?[-–—\]) ]*",
    re.IGNORECASE,
)
_HYPHENATED_WORD_PATTERN = regex.compile(
    r"(?<![\p{L}\p{M}])([\p{L}\p{M}]+)[-‐] *\n\s*(\p{L}[\p{L}\p{M}]*)"
)
_FOOTNOTE_MARKER_PATTERN = regex.compile(
    r"(?<=\p{L}{3}|\d{4}|[^\w\s])[⁰¹²³⁴-⁹]+(?:[,˒][⁰¹²³⁴-⁹]+)*|[†‡]"
)
_EMPHASIS_PATTERN = re.compile(r"(?<![^\W_])[_*]{1,3}(?=[^\s_*])|(?<=[^\s_*])[_*]{1,3}(?![^\W_])")
# A scene break or horizontal rule: three or more symbols on a line without sentence punctuation.
_SEPARATOR_LINE_PATTERN = regex.compile(
    r"^ *((?:[^\p{L}\p{N}\p{Quotation_Mark}\p{Terminal_Punctuation}…()\s] *){3,})$", regex.MULTILINE
)
MIN_PAGE_LINES = 20
MAX_HEADING_LENGTH_RATIO = 0.6  # relative to the 75th percentile of line length


def _compute_header_key(line: str) -> str:
    return re.sub(r"[\d\s]+", "", line).casefold()


def _find_page_number_lines(
    lines: Sequence[str], number_line_indices: Sequence[int]
) -> Sequence[int]:
    """Return `number_line_indices` if those `lines` are page numbers, else an empty list.

    Verses are also numbered, but they are short and their numbers never interrupt a sentence.
    """
    page_numbers = [int(re.findall(r"\d+", lines[index])[0]) for index in number_line_indices]
    consecutive_pairs = [
        pair
        for pair, (page_number, next_page_number) in zip(
            pairwise(number_line_indices), pairwise(page_numbers), strict=True
        )
        if next_page_number == page_number + 1
    ]
    has_full_page = any(end - start >= MIN_PAGE_LINES for start, end in consecutive_pairs)
    interrupts_sentence = any(
        line[:1].islower() for index in number_line_indices for line in lines[index + 1 : index + 3]
    )
    return (
        number_line_indices if consecutive_pairs and (has_full_page or interrupts_sentence) else []
    )


def _find_running_headers(lines: Sequence[str]) -> set[int]:
    """Return the indices of `lines` near page breaks that are page numbers or repeated headers."""
    number_line_indices = [
        index for index, line in enumerate(lines) if _PAGE_NUMBER_PATTERN.fullmatch(line.strip())
    ]
    page_break_indices = [index for index, line in enumerate(lines) if PAGE_BREAK in line]
    margin_line_indices = {
        index + offset
        for index in page_break_indices or _find_page_number_lines(lines, number_line_indices)
        for offset in range(-2, 3)
    }
    margin_line_indices |= {0, 1, len(lines) - 2, len(lines) - 1} if margin_line_indices else set()
    candidate_indices = [
        index
        for index in margin_line_indices
        if 0 <= index < len(lines) and _compute_header_key(lines[index])
    ]
    key_counts = Counter(_compute_header_key(lines[index]) for index in candidate_indices)
    header_indices = {
        index
        for index in candidate_indices
        if key_counts[_compute_header_key(lines[index])] > 1
        and not has_sentence_terminator(lines[index].strip())
    }
    return header_indices | margin_line_indices.intersection(number_line_indices)


def _is_next_line_lower_case(lines: Sequence[str], index: int) -> bool:
    return any(line.lstrip()[:1].islower() for line in lines[index + 1 : index + 2])


def _remove_headers_and_footers(
    passages: Sequence[Passage], unspoken_texts: list[str]
) -> Iterator[Passage]:
    """Yield `passages` without headers and page numbers, which are appended to `unspoken_texts`.

    A sentence that spans a page break is rejoined.
    """
    indexed_lines = [
        (passage_index, line)
        for passage_index, passage in enumerate(passages)
        for line in passage.text.split("\n")
        if line.strip(" \t")
    ]
    lines = [line for _, line in indexed_lines]
    line_counts = Counter(passage_index for passage_index, _ in indexed_lines)
    is_paginated = all(passage.is_wrapped for passage in passages)
    header_indices = _find_running_headers(lines) if is_paginated else set()
    kept_lines: list[str] = []
    current_passage_index, is_interrupted = 0, False
    for line_index, (passage_index, line) in enumerate(indexed_lines):
        is_mid_sentence = bool(kept_lines) and not has_sentence_terminator(kept_lines[-1].strip())
        if line_index in header_indices or not line.strip():
            unspoken_texts += filter(None, [line.strip()])
            is_interrupted = True
            continue
        # The number stays on a separate line, so it becomes an aside (optional text).
        is_isolated_number = (
            line_counts[passage_index] == 1
            and is_mid_sentence
            and line.strip().isdecimal()
            and _is_next_line_lower_case(lines, line_index)
        )
        if (
            passage_index != current_passage_index
            and kept_lines
            and not ((is_interrupted or is_isolated_number) and is_mid_sentence)
        ):
            yield replace(passages[current_passage_index], text="\n".join(kept_lines))
            kept_lines = []
        kept_lines.append(line.replace(PAGE_BREAK, ""))
        current_passage_index, is_interrupted = passage_index, is_isolated_number
    if kept_lines:
        yield replace(passages[current_passage_index], text="\n".join(kept_lines))


def _close_passage(passage: Passage, text: str) -> Passage:
    """Return `passage` with `text`, as a type whose sentence cannot continue in the next one."""
    passage_type = Note if isinstance(passage, Note) else ClosedPassage
    return passage_type(passage.speaker, text, passage.is_wrapped)


def _split_at_separators(passage: Passage, unspoken_texts: list[str]) -> Iterator[Passage]:
    """Split `passage` at separator lines, which are appended to `unspoken_texts`."""
    parts = _SEPARATOR_LINE_PATTERN.split(passage.text)
    unspoken_texts += map(str.strip, parts[1::2])
    for text in parts[:-1:2]:  # an empty one closes the preceding passage
        yield _close_passage(passage, text.strip("\n"))
    if parts[-1].strip():
        yield replace(passage, text=parts[-1].strip("\n"))


def _split_at_headings(passage: Passage) -> Iterator[Passage]:
    """Split a word-wrapped `passage` after each heading.

    A heading is a line at a sentence start that is shorter than `MAX_HEADING_LENGTH_RATIO` of the
    typical line length, has no final punctuation and precedes a capital letter.
    """
    lines = [line.strip() for line in passage.text.split("\n")]
    typical_length, start = sorted(map(len, lines))[len(lines) * 3 // 4], 0
    # Verse capitalizes every line, even after a comma.
    is_verse = isinstance(passage, VerseLine) or (
        all(strip_punctuation(line[:10])[:1].isupper() for line in lines)
        and any(line.endswith(",") for line in lines[:-1])
    )
    is_prose = passage.is_wrapped and not is_verse
    for index, (line, next_line) in enumerate(pairwise(lines) if is_prose else ()):
        is_sentence_start = index == start or has_sentence_terminator(lines[index - 1])
        if (
            is_sentence_start
            and len(line) < MAX_HEADING_LENGTH_RATIO * typical_length
            and line[-1:].isalnum()
            and next_line[:1].isupper()
        ):
            yield _close_passage(passage, "\n".join(lines[start : index + 1]))
            start = index + 1
    yield replace(passage, text="\n".join(lines[start:]))


def _clean_typography(text: str, language_code: str) -> str:
    def dehyphenate_word(match: regex.Match[str]) -> str:
        joined_zipf, first_part_zipf, second_part_zipf = (
            get_zipf_frequency(word, language_code, 3)
            for word in (match[1] + match[2], match[1], match[2])
        )
        is_compound = match[2][0].isupper() != match[1][-1].isupper() or (
            joined_zipf < 2 and min(first_part_zipf, second_part_zipf) > 3.5
        )
        return f"{match[1]}-{match[2]}" if is_compound else match[1] + match[2]

    text = _INVISIBLE_CHARACTER_PATTERN.sub("", re.sub("\u00ad *\n", "", text))
    text = re.sub("[\ufb00-\ufb06]", lambda match: unicodedata.normalize("NFKC", match[0]), text)
    return _EMPHASIS_PATTERN.sub(
        "", _FOOTNOTE_MARKER_PATTERN.sub("", _HYPHENATED_WORD_PATTERN.sub(dehyphenate_word, text))
    )


def remove_layout_artifacts(
    passages: Sequence[Passage], language_code: str, unspoken_texts: list[str]
) -> list[Passage]:
    """Return `passages` without layout artifacts, and append removed lines to `unspoken_texts`.

    Passages are joined where a sentence spans several. The word list of `language_code`
    distinguishes compounds from line-end hyphenation.
    """
    unspoken_texts += (passage.text for passage in passages if isinstance(passage, UnspokenPassage))
    passages = [passage for passage in passages if not isinstance(passage, UnspokenPassage)]
    parts = [
        part
        for passage in _remove_headers_and_footers(
            list(attach_drop_caps(passages, language_code)), unspoken_texts
        )
        for section in _split_at_separators(passage, unspoken_texts)
        for part in _split_at_headings(section)
    ]
    return [
        replace(passage, text=_clean_typography(passage.text, language_code))
        for passage in join_continued_passages(parts)
        if passage.text.strip()
    ]
