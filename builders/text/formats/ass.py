"""Reads SubStation Alpha subtitles, whose `Name` field is the speaker."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import pysubs2

from builders.errors import InputError, summarize_error
from builders.text.files import read_text
from builders.text.formats.cues import merge_cues_into_turns
from builders.text.passage_types import UnspokenPassage
from builders.text.sentences import has_sentence_terminator
from builders.text.transcript import Passage

SUFFIXES = (".ass", ".ssa")
_POSITION_PATTERN = re.compile(r"\\(?:pos|move|org|i?clip)\(")
# Matches the Style or Name field of text that is shown in the picture.
_SIGN_NAME_PATTERN = re.compile(
    r"(?i)(?<![a-z])(?:signs?|typeset\w*|titles?|on.?screen|credits?|notes?|logo)(?![a-z])"
)
# From a tag that makes the text fully transparent to the next one that changes its transparency.
_TRANSPARENT_TEXT_PATTERN = re.compile(
    r"(?i)\{(?=[^{}]{0,200}\\alpha&HFF)(?![^{}]*\\t\()[^{}]*\}.*?(?=\{[^{}]{0,200}\\(?:alpha|r)|$)"
)


def _merge_layers(events: Sequence[pysubs2.SSAEvent]) -> Iterator[pysubs2.SSAEvent]:
    """Yield the sorted `events` without those that draw a displayed text again, as an effect."""
    end_times: dict[tuple[str, str], int] = {}
    for event in events:
        key = event.name, event.plaintext
        if event.start >= end_times.get(key, 0):
            yield event
        end_times[key] = max(event.end, end_times.get(key, 0))


def _find_signs(events: Sequence[pysubs2.SSAEvent]) -> set[int]:
    """Return the indices of the `events` that label the picture and are not dialogue.

    Dialogue is also moved out of a sign's way, and converted captions position every line.
    """
    named_indices = {
        index
        for index, event in enumerate(events)
        if _SIGN_NAME_PATTERN.search(event.style) or _SIGN_NAME_PATTERN.fullmatch(event.name)
    }
    dialogue_events = [
        event
        for index, event in enumerate(events)
        if index not in named_indices and not _POSITION_PATTERN.search(event.text)
    ]
    if not any(has_sentence_terminator(event.plaintext) for event in dialogue_events) and (
        2 * len(dialogue_events) < len(events) - len(named_indices) or not dialogue_events
    ):
        return named_indices if len(named_indices) < len(events) else set()
    dialogue_styles = {event.style for event in dialogue_events}

    are_speakers_named = all(event.name for event in dialogue_events)

    def is_dialogue(index: int, event: pysubs2.SSAEvent) -> bool:
        text = event.plaintext.strip()
        overlaps_dialogue = any(
            neighbor.start < event.end
            and event.start < neighbor.end
            and not _POSITION_PATTERN.search(neighbor.text)
            and neighbor.style in dialogue_styles
            for neighbor in events[max(0, index - 1) : index + 2]
        )
        is_label = (
            text.istitle()
            or text.isupper()
            or (not event.name and (are_speakers_named or overlaps_dialogue))
        )
        return event.style in dialogue_styles and (
            not is_label or (has_sentence_terminator(text) and not text.isupper())
        )

    return named_indices | {
        index
        for index, event in enumerate(events)
        if _POSITION_PATTERN.search(event.text) and not is_dialogue(index, event)
    }


def read(path: Path, language_code: str) -> list[Passage]:
    """Return the speaker turns of `path`; `language_code` selects the fallback code page."""
    text = read_text(path, language_code)
    try:
        events = sorted(pysubs2.SSAFile.from_string(text, path.suffix[1:].lower()))
    except (pysubs2.Pysubs2Error, ValueError, LookupError) as error:
        raise InputError(f"{path}: not valid subtitles ({summarize_error(error)})") from error
    for event in events:
        event.text = _TRANSPARENT_TEXT_PATTERN.sub("", event.text)
    events = list(_merge_layers([event for event in events if event.is_text]))
    sign_indices = _find_signs(events)
    cues = (
        Passage(event.name.strip() or None, event.plaintext)
        for index, event in enumerate(events)
        if index not in sign_indices
    )
    return [
        *merge_cues_into_turns(cues, language_code),
        *(UnspokenPassage(None, events[index].plaintext) for index in sorted(sign_indices)),
    ]
