"""Writes the alignment of one recording as TextGrid, CTM, SubRip, WebVTT or JSON."""

import html
import re
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path, PurePosixPath

import msgspec
import pysubs2
from praatio import textgrid
from praatio.utilities.constants import Interval

from builders.cache.storage import replace_atomically
from builders.errors import InputError
from builders.text.timed_text import Alignment

_WORD_JOINER = "\u2060"  # invisible; it keeps text from being parsed as subtitle markup
_SUBTITLE_MARKUP_PATTERN = re.compile(r"[<{\\]|-(?=->)")


def _create_intervals(items: Iterable[tuple[float | None, float | None, str]]) -> list[Interval]:
    """Return the timed ones of the (start, end, label) `items` as disjoint, non-empty intervals."""
    intervals: list[Interval] = []
    for start, end, label in items:
        if start is not None and end is not None:
            start, end = max(round(start, 3), intervals[-1].end if intervals else 0), round(end, 3)
            intervals += [Interval(start, end, label)] if end > start else []
    return intervals


def _list_word_intervals(alignment: Alignment) -> list[Interval]:
    return _create_intervals((word.start, word.end, word.text) for word in alignment.words)


def _list_sentence_intervals(alignment: Alignment) -> list[Interval]:
    return _create_intervals((item.start, item.end, item.marked_text) for item in alignment)


def _write_textgrid(alignment: Alignment, path: Path) -> None:
    tiers = {
        "speakers": _create_intervals((item.start, item.end, item.speaker) for item in alignment),
        "sentences": _list_sentence_intervals(alignment),
        "words": _list_word_intervals(alignment),
    }
    end = max([alignment.duration, *(tier[-1].end for tier in tiers.values() if tier)])
    grid = textgrid.Textgrid(0, end)
    for name, intervals in tiers.items():
        grid.addTier(textgrid.IntervalTier(name, intervals, 0, end))
    grid.save(str(path), "long_textgrid", includeBlankSpaces=True)


def _write_ctm(alignment: Alignment, path: Path) -> None:
    # Whitespace separates the fields, and a line that starts with two semicolons is a comment.
    name = re.sub(r"[\s;]", "_", str(PurePosixPath(alignment.recording).with_suffix("")))
    lines = (
        f"{name} 1 {start:.3f} {end - start:.3f} {'_'.join(label.split())}\n"
        for start, end, label in _list_word_intervals(alignment)
    )
    path.write_text("".join(lines), "utf-8", newline="\n")


def _write_subtitles(format_name: str, alignment: Alignment, path: Path) -> None:
    subtitles = pysubs2.SSAFile()
    for start, end, label in _list_sentence_intervals(alignment):
        text = html.escape(label, quote=False) if format_name == "vtt" else label
        text = _SUBTITLE_MARKUP_PATTERN.sub(rf"\g<0>{_WORD_JOINER}", text)
        subtitles.append(pysubs2.SSAEvent(round(start * 1000), round(end * 1000), text))
    subtitles.save(str(path), "utf-8", format_name, keep_ssa_tags=True)


def _write_json(alignment: Alignment, path: Path) -> None:
    path.write_bytes(msgspec.json.format(msgspec.json.encode(alignment), indent=1) + b"\n")


_WRITER_BY_SUFFIX: dict[str, Callable[[Alignment, Path], None]] = {
    ".TextGrid": _write_textgrid,
    ".ctm": _write_ctm,
    ".srt": partial(_write_subtitles, "srt"),
    ".vtt": partial(_write_subtitles, "vtt"),
    ".json": _write_json,
}
SUFFIX_BY_FORMAT = {suffix[1:].lower(): suffix for suffix in _WRITER_BY_SUFFIX}


def check_alignment_path(path: Path) -> None:
    """Raise `InputError` unless the `--out` `path` can be a file of a supported format."""
    if path.is_dir() or path.suffix[1:].lower() not in SUFFIX_BY_FORMAT:
        raise InputError(
            f"--out {path}: specify a file that ends in {', '.join(_WRITER_BY_SUFFIX)}"
        )


def write_alignment(alignment: Alignment, path: Path) -> None:
    """Write `alignment` to `path`, in the format of its suffix."""
    with replace_atomically(path, durable=False) as temporary_path:
        _WRITER_BY_SUFFIX[SUFFIX_BY_FORMAT[path.suffix[1:].lower()]](alignment, temporary_path)
