"""Cue parsing for all subtitle formats. Timing lines only delimit cues; their times are unused."""

import html
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise

from builders.text.formats.cue_continuation import remove_continuation_marks
from builders.text.transcript import Passage

_TIMESTAMP = r"\d+(?::\d+){1,2}(?:[.,:]\d+)?"
TIMING_LINE_PATTERN = re.compile(rf"\s*{_TIMESTAMP}\s*-+>\s*{_TIMESTAMP}")
_MARKUP_PATTERN = re.compile(r"</?(?:[a-zA-Z][^<>]{0,200}|[\d:.]+)>|\{\\[^{}]{0,200}\}")
_DIALOGUE_DASH_PATTERN = re.compile(r"^\s*[-–—]\s*(?!\d)")
MIN_ROLLING_CUE_FRACTION = 0.25  # of cues that repeat the end of the previous cue and extend it
MAX_OVERLAP_WORDS = 60


def extract_cue_texts(text: str) -> Iterator[str]:
    """Yield the text of each cue in the subtitle file content `text`."""
    lines = text.split("\n")
    timing_indices = [index for index, line in enumerate(lines) if TIMING_LINE_PATTERN.match(line)]
    for index, next_index in pairwise([*timing_indices, len(lines)]):
        body_lines = [line.strip() for line in lines[index + 1 : next_index]]
        if (
            next_index < len(lines)
            and body_lines
            and (body_lines[-1].isdigit() or body_lines[-2:-1] == [""])
        ):
            body_lines.pop()  # the next cue's identifier
        yield "\n".join(body_lines).strip()


def strip_markup(text: str) -> str:
    """Return `text` without styling tags and with HTML entities unescaped."""
    return html.unescape(_MARKUP_PATTERN.sub("", text))


def _count_overlapping_words(previous_words: Sequence[str], words: Sequence[str]) -> int:
    max_overlap_count = min(len(previous_words), len(words), MAX_OVERLAP_WORDS)
    return next(
        (
            length
            for length in range(max_overlap_count, 0, -1)
            if previous_words[-length:] == words[:length]
        ),
        0,
    )


def _deduplicate_rolling_cues(cues: Sequence[Passage]) -> Sequence[Passage]:
    """Remove the repeated words of rolling captions, which show each line in several `cues`.

    Return `cues` unchanged unless at least 2 and at least `MIN_ROLLING_CUE_FRACTION` are rolling.
    """
    words_by_cue = [cue.text.split() for cue in cues]
    overlap_counts = [0, *(_count_overlapping_words(*pair) for pair in pairwise(words_by_cue))]
    rolling_cue_count = sum(
        1 < overlap_count < len(cue_words)
        for overlap_count, cue_words in zip(overlap_counts, words_by_cue, strict=False)
    )
    if rolling_cue_count < max(2, MIN_ROLLING_CUE_FRACTION * len(cues)):
        return cues
    return [
        Passage(cue.speaker, re.sub(rf"^\s*(?:\S+\s*){{{overlap_count}}}", "", cue.text))
        for cue, overlap_count in zip(cues, overlap_counts, strict=True)
    ]


def merge_cues_into_turns(cues: Iterable[Passage], language_code: str) -> list[Passage]:
    """Merge `cues` into one passage per speaker turn, because sentences span several cues.

    A turn ends at a speaker change or a dialogue dash. `language_code` selects a word list.
    """
    lines, turn_index = [], 0
    distinct_cues = _deduplicate_rolling_cues([cue for cue in cues if cue.text.strip()])
    for cue in remove_continuation_marks(
        [cue for cue in distinct_cues if cue.text.strip()], language_code
    ):
        for line in cue.text.split("\n"):
            text, dash_count = _DIALOGUE_DASH_PATTERN.subn("", line)
            turn_index += dash_count
            if text.strip():
                lines.append((turn_index, cue.speaker, f">> {text}" if dash_count else text))
    return [
        Passage(speaker, "\n".join(text for *_, text in group), is_wrapped=False)
        for (_, speaker), group in groupby(lines, lambda line: line[:2])
    ]
