"""Finds the couplets of verse, which has rhyme and line breaks instead of punctuation."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from builders.text.languages.base import Language
from builders.text.transcript import Passage

MIN_LINE_WORDS, MAX_LINE_WORDS = 2, 16
MIN_LINE_LENGTH_RATIO = 0.6  # between the two lines of a couplet, which have one metre
# Prose lines can end in the same letter by chance, so a short poem needs longer rhymes.
MIN_COUPLETS, MIN_COUPLETS_WITH_SHORT_RHYME = 2, 5
# Between the two half-verses of a couplet that is written on one line.
_HALF_VERSE_SEPARATOR_PATTERN = re.compile(r" +[*/|]+ +|\t+| {3,}")


@dataclass(frozen=True, slots=True)
class _Line:
    passage_index: int
    text: str
    half_verses: list[str]  # one, or two if the line is a whole couplet
    is_whole_passage: bool


@dataclass(frozen=True, slots=True)
class _Couplet:
    line_count: int
    text: str
    first_key: str  # the phonetic key of each half-verse
    second_key: str


def _read_couplet(lines: Sequence[_Line], index: int, language: Language) -> _Couplet | None:
    """Return the two half-verses at `lines[index]`, if their lengths suit a couplet."""
    couplet_lines = lines[index : index + 1]
    if couplet_lines and len(couplet_lines[0].half_verses) == 1:
        couplet_lines = lines[index : index + 2]
    half_verses = [half_verse for line in couplet_lines for half_verse in line.half_verses]
    crosses_stanza_break = len({line.passage_index for line in couplet_lines}) > 1 and not all(
        line.is_whole_passage for line in couplet_lines
    )
    if (
        len(half_verses) != 2
        or crosses_stanza_break
        or any(
            "." in half_verse or not MIN_LINE_WORDS <= len(half_verse.split()) <= MAX_LINE_WORDS
            for half_verse in half_verses
        )
    ):
        return None
    keys = [language.compute_phonetic_key(half_verse) for half_verse in half_verses]
    shorter_length, longer_length = sorted(map(len, keys))
    if shorter_length <= MIN_LINE_LENGTH_RATIO * longer_length:
        return None
    return _Couplet(len(couplet_lines), "\n".join(half_verses), *keys)


def _read_poem(lines: Sequence[_Line], index: int, language: Language) -> list[_Couplet]:
    """Return the consecutive rhyming couplets from `lines[index]`, or none if there are too few.

    A couplet rhymes with itself, as in a masnavi, or with an adjacent couplet, as in a ghazal.
    """
    couplets: list[_Couplet] = []
    long_rhyme_count, couplet = 0, _read_couplet(lines, index, language)
    while couplet:
        index += couplet.line_count
        next_couplet = _read_couplet(lines, index, language)
        neighbors = [*couplets[-1:], *filter(None, [next_couplet])]
        rhyme_keys = (couplet.first_key, *(neighbor.second_key for neighbor in neighbors))
        if not any(key[-1] == couplet.second_key[-1] for key in rhyme_keys):
            break
        long_rhyme_count += any(key[-2:] == couplet.second_key[-2:] for key in rhyme_keys)
        couplets.append(couplet)
        couplet = next_couplet
    is_poem = long_rhyme_count >= MIN_COUPLETS or len(couplets) >= MIN_COUPLETS_WITH_SHORT_RHYME
    return couplets if is_poem else []


def _generate_parts(
    lines: Sequence[_Line], language: Language
) -> Iterator[tuple[int, int | None, str]]:
    """Yield the passage index, the first line index if it is a couplet, and the text of each part."""
    index = 0
    while index < len(lines):
        couplets = _read_poem(lines, index, language)
        for couplet in couplets:
            yield lines[index].passage_index, index, couplet.text
            index += couplet.line_count
        if not couplets:
            yield lines[index].passage_index, None, lines[index].text
            index += 1


def split_couplets(passages: Sequence[Passage], language: Language) -> Sequence[Passage]:
    """Return `passages` with each couplet as one passage, if `language` has verse in couplets."""
    if not language.has_couplets:
        return passages
    lines = [
        _Line(
            passage_index,
            line,
            _HALF_VERSE_SEPARATOR_PATTERN.split(line.strip()),
            line.strip() == passage.text.strip(),
        )
        for passage_index, passage in enumerate(passages)
        for line in passage.text.split("\n")
        if line.strip()
    ]
    return [
        replace(
            passages[passage_index],
            text="\n".join(text for *_, text in group),
            is_couplet=couplet_index is not None,
        )
        for (passage_index, couplet_index), group in groupby(
            _generate_parts(lines, language), lambda part: part[:2]
        )
    ]
