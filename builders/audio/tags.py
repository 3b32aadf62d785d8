"""Reads the metadata tags and chapter markers of an audiobook file."""

from dataclasses import dataclass
from pathlib import Path

from builders.audio.decode import open_timeline
from builders.text.mojibake import is_mojibake_tag

# These follow the convention of audiobook tools. The artist tag usually names the author, so it is
# not used.
NARRATOR_TAGS = ("narrator", "narratedby", "narrated by", "performer", "composer")


@dataclass(frozen=True)
class Tags:
    """The book title, narrator and chapters of a file. A missing tag is an empty string."""

    book_title: str
    narrator: str
    chapters: list[tuple[float, str]]  # (start in seconds, title)

    def get_chapter_title(self, seconds: float) -> str | None:
        """Return the title of the chapter at time `seconds`, or None if it has no title."""
        return next((title for start, title in self.chapters[::-1] if start <= seconds), "") or None


def _normalize_tag(text: str) -> str:
    """Return `text` with normalized whitespace, or "" if it is legacy code page mojibake.

    The original encoding is not guessed, so such a tag counts as missing.
    """
    return "" if is_mojibake_tag(text) else " ".join(text.split())


def read_tags(path: Path) -> Tags:
    """Return the tags of `path`. A file without chapter markers is a single chapter."""
    with open_timeline(path) as timeline:
        metadata = timeline.stream.metadata | timeline.container.metadata
        tags = {name.casefold(): _normalize_tag(text) for name, text in metadata.items()}
        chapters = [
            (
                float(chapter["start"] * (chapter["time_base"] or 0)),
                _normalize_tag(chapter["metadata"].get("title", "")),
            )
            for chapter in timeline.container.chapters()
        ]
    return Tags(
        tags.get("album") or (tags.get("title", "") if chapters else ""),
        next((tags[name] for name in NARRATOR_TAGS if tags.get(name)), ""),
        sorted(chapters) or [(0.0, tags.get("title", ""))],
    )
