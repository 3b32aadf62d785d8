"""Reads the body of a Word document with tracked changes accepted, without headers and notes."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from builders.text.formats.archive import open_archive
from builders.text.formats.note_marks import convert_raised_text
from builders.text.formats.tables import convert_table
from builders.text.passage_types import ClosedPassage
from builders.text.transcript import Passage

SUFFIXES = (".docx",)
_CHARACTERS_BY_TAG = {"br": "\n", "cr": "\n", "tab": " ", "noBreakHyphen": "-"}
_EXCLUDED_TAGS = ("{*}del", "{*}moveFrom", "{*}txbxContent")


def _get_property(element: Any, path: str) -> str | None:
    """Return the value of the property at `path` below `element`, or None if it is absent."""
    node = element.find(path)
    return None if node is None else next(iter(node.attrib.values()), "")


def _convert_paragraph(paragraph: Any) -> Passage:
    texts = [""]
    for run in paragraph.iter("{*}r"):
        is_hidden = _get_property(run, "{*}rPr/{*}vanish") not in (None, "0", "false", "off")
        if is_hidden or next(run.iterancestors(*_EXCLUDED_TAGS), None) is not None:
            continue
        tagged_children = ((str(child.tag).rpartition("}")[2], child) for child in run)
        text = "".join(
            (child.text or "") if tag == "t" else _CHARACTERS_BY_TAG.get(tag, "")
            for tag, child in tagged_children
        )
        is_raised = _get_property(run, "{*}rPr/{*}vertAlign") == "superscript"
        texts.append(convert_raised_text(text, "".join(texts[-3:])) if is_raised else text)
    style = _get_property(paragraph, "{*}pPr/{*}pStyle") or ""
    is_heading = style.startswith(("Heading", "Title", "Subtitle", "Nadpis"))
    return (ClosedPassage if is_heading else Passage)(None, "".join(texts))


def _collect_passages(element: Any) -> Iterator[Passage]:
    for child in element.iterchildren("{*}*"):
        tag = child.tag.rpartition("}")[2]
        if tag == "tbl":
            yield from convert_table(
                [
                    [list(_collect_passages(cell)) for cell in _find_children(row, "{*}tc")]
                    for row in _find_children(child, "{*}tr")
                ]
            )
        elif tag != "p":
            yield from _collect_passages(child)
        elif (passage := _convert_paragraph(child)).text.strip():
            yield passage


def _find_children(element: Any, tag: str) -> Iterator[Any]:
    """Yield the children of `element` with `tag`, including those inside content controls."""
    for child in element.iterchildren(tag, "{*}sdt", "{*}sdtContent", "{*}customXml"):
        is_wrapper = not child.tag.endswith(tag.removeprefix("{*"))
        yield from _find_children(child, tag) if is_wrapper else [child]


def read(path: Path, language_code: str) -> list[Passage]:
    """Return the paragraphs of the DOCX file `path`; `language_code` is unused."""
    with open_archive(path, "DOCX") as archive:
        document = archive.parse_xml("word/document.xml")
    return list(_collect_passages(document))
