"""Reads WebVTT subtitles, whose voice tag `<v Name>` is the speaker."""

import html
import re
from collections.abc import Iterator
from pathlib import Path

from builders.text.files import read_text
from builders.text.formats.cues import extract_cue_texts, merge_cues_into_turns, strip_markup
from builders.text.transcript import Passage

SUFFIXES = (".vtt",)
_VOICE_TAG_PATTERN = re.compile(r"<v(?:\.[^\s<>]+)?\s+([^<>]{1,200})>")
_NON_CUE_BLOCK_PATTERN = re.compile(r"(NOTE|STYLE|REGION)\b")


def _split_by_speaker(cue: str) -> Iterator[Passage]:
    first_block, *remaining_blocks = re.split(r"\n{2,}", cue)
    text = "\n".join(
        [
            first_block,
            *(block for block in remaining_blocks if not _NON_CUE_BLOCK_PATTERN.match(block)),
        ]
    )
    unlabeled_text, *parts = _VOICE_TAG_PATTERN.split(text)
    yield Passage(None, strip_markup(unlabeled_text))
    for speaker, speaker_text in zip(parts[::2], parts[1::2], strict=True):
        yield Passage(html.unescape(speaker).strip(), strip_markup(speaker_text))


def read(path: Path, language_code: str) -> list[Passage]:
    """Return the speaker turns of `path`; `language_code` selects the fallback code page."""
    cue_texts = extract_cue_texts(read_text(path, language_code))
    return merge_cues_into_turns(
        (passage for text in cue_texts for passage in _split_by_speaker(text)), language_code
    )
