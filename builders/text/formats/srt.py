"""Reads SubRip subtitles."""

from pathlib import Path

from builders.text.files import read_text
from builders.text.formats.cues import extract_cue_texts, merge_cues_into_turns, strip_markup
from builders.text.transcript import Passage

SUFFIXES = (".srt",)


def read(path: Path, language_code: str) -> list[Passage]:
    """Return the speaker turns of `path`; `language_code` selects the fallback code page."""
    cue_texts = extract_cue_texts(read_text(path, language_code))
    return merge_cues_into_turns(
        (Passage(None, strip_markup(text)) for text in cue_texts), language_code
    )
