"""Joins passages where a sentence continues from one block or line of verse to the next."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import regex

from builders.text.passage_types import ClosedPassage, Note, VerseLine
from builders.text.sentences import has_sentence_terminator, is_lower_case, lacks_punctuation
from builders.text.transcript import Passage
from builders.text.words import strip_punctuation

MAX_VERSE_CHARACTERS, MIN_VERSE_WORDS = 80, 4  # for a line of verse without markup
_CONTINUATION_MARK_PATTERN = regex.compile(r"[,;،؛、，；·]\p{Quotation_Mark}?\s?[-–—]*$")
# A turn marker, a timestamp or a possible speaker label.
_TURN_START_PATTERN = regex.compile(r">>|[\[(]?\d+:\d|\[|[^:\s]+(?: [^:\s]+){0,3} ?:")
_DASHES = ("-", "–", "—", "―", "ـ")


def _is_unmarked_verse(line: str, next_line: str, is_mid_sentence: bool) -> bool:
    """Return whether the unterminated `line` and `next_line` are verses, not a heading and prose.

    No heading follows an unfinished sentence, which `is_mid_sentence` denotes.
    """
    if max(len(line), len(next_line)) > MAX_VERSE_CHARACTERS:
        return False
    words = line.split()
    lower_case_count = sum(is_lower_case(strip_punctuation(word)) for word in words[1:])
    is_sentence_case = 2 * lower_case_count > len(words) - 1
    return is_sentence_case and (
        is_mid_sentence or min(len(words), len(next_line.split())) >= MIN_VERSE_WORDS
    )


def _is_continued(passage: Passage, next_passage: Passage, is_mid_sentence: bool) -> bool:
    """Return whether the last sentence of `passage` continues in `next_passage`.

    `is_mid_sentence` is true if `passage` itself continues a sentence.
    """
    text, next_text = passage.text.strip(), next_passage.text.strip()
    if (
        isinstance(passage, ClosedPassage)
        or not (passage.is_wrapped and next_passage.is_wrapped)  # subtitles are already joined
        or passage.speaker != next_passage.speaker
        or not (text and next_text)
        or _TURN_START_PATTERN.match(next_text)
    ):
        return False
    starts_lower_case = is_lower_case(strip_punctuation(next_text.split(maxsplit=1)[0]))
    if has_sentence_terminator(text):
        return starts_lower_case and not text.endswith(".")
    if starts_lower_case or (text.endswith(":") and " " in text):
        return True
    if isinstance(next_passage, ClosedPassage) and not has_sentence_terminator(next_text):
        return False
    return not next_text.startswith(_DASHES) and (
        bool(_CONTINUATION_MARK_PATTERN.search(text[-5:]))
        or (isinstance(passage, VerseLine) and isinstance(next_passage, VerseLine))
        or _is_unmarked_verse(text, next_text, is_mid_sentence)
    )


def _merge_passages(passages: Sequence[Passage]) -> Passage:
    return replace(passages[0], text="\n".join(passage.text for passage in passages))


def join_continued_passages(passages: Sequence[Passage]) -> Iterator[Passage]:
    """Yield `passages`, joined where a sentence spans several. A `Note` follows the joined text.

    Text without punctuation is unchanged, because none of its passages ends a sentence.
    """
    if lacks_punctuation([passage.text for passage in passages]):
        yield from passages
        return
    group: list[Passage] = []
    notes: list[Passage] = []
    for passage in passages:
        if isinstance(passage, Note):
            notes.append(passage)
            continue
        if not (group and _is_continued(group[-1], passage, is_mid_sentence=len(group) > 1)):
            yield from [_merge_passages(group), *notes] if group else notes
            group, notes = [], []
        group.append(passage)
    yield from [_merge_passages(group), *notes] if group else notes
