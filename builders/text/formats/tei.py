"""Reads ParCzech and ParlaMint TEI as a stream. Entities and includes are never expanded."""

import gzip
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from lxml import etree

from builders.errors import InputError, summarize_error
from builders.text.transcript import UNKNOWN_SPEAKER, Token

TEI_NAMESPACE = "{http://www.tei-c.org/ns/1.0}"
XINCLUDE_TAG = "{http://www.w3.org/2001/XInclude}include"
XML_ID = "{http://www.w3.org/XML/1998/namespace}id"
XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
MAX_FILE_MEGABYTES = 1024  # the parser itself rejects nesting beyond 256 levels
NON_SPEECH_TAGS = [
    f"{TEI_NAMESPACE}{name}" for name in ("note", "vocal", "kinesic", "incident", "gap")
]


@dataclass(frozen=True)
class Header:
    """The metadata of a TEI file."""

    root_tag: str  # local name of the root element
    date: str | None
    media: dict[str, str]  # URLs by xml:id
    language: str | None = None
    is_annotated: bool = True  # the text is tokenized into <w> elements, or is empty


def _iterate_events(
    path: Path, event_types: tuple[str, ...], tags: list[str] | None = None
) -> Iterator[tuple[str, Any]]:
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            for event, element in etree.iterparse(
                file,
                event_types,
                tag=tags,
                resolve_entities=False,
                no_network=True,
                remove_comments=True,
            ):
                if max(file.tell(), 0) > MAX_FILE_MEGABYTES << 20:
                    raise InputError(f"{path}: larger than the limit of {MAX_FILE_MEGABYTES} MB")
                yield event, element
    except etree.XMLSyntaxError as error:
        raise InputError(
            f"{path}: malformed XML ({summarize_error(error).partition(' (')[0]})"
        ) from error
    except (OSError, EOFError) as error:
        raise InputError(f"{path}: cannot be read ({summarize_error(error)})") from error


def read_header(path: Path) -> Header:
    """Return the metadata of the TEI file `path` without parsing its entire body."""
    if path.stat().st_size > MAX_FILE_MEGABYTES << 20:
        raise InputError(f"{path}: larger than the limit of {MAX_FILE_MEGABYTES} MB")
    events = _iterate_events(path, ("start", "end"))
    _, root = next(events)
    if root.getroottree().docinfo.doctype:
        raise InputError(f"{path}: the file has a DOCTYPE, and entities are not supported")
    if root.tag != f"{TEI_NAMESPACE}TEI":
        return Header(
            etree.QName(root).localname if root.tag.startswith(TEI_NAMESPACE) else "", None, {}
        )
    next(
        (
            None
            for event, element in events
            if event == "end" and element.tag == f"{TEI_NAMESPACE}teiHeader"
        ),
        None,
    )
    dates = root.findall(
        f"{TEI_NAMESPACE}teiHeader//{TEI_NAMESPACE}settingDesc/{TEI_NAMESPACE}setting/{TEI_NAMESPACE}date[@when]"
    )
    sitting_dates = [
        date for date in dates if "#parla.sitting" in date.get("ana", "").split()
    ] or dates
    media_urls = {
        element.get(XML_ID): element.get("url") or element.get("source")
        for element in root.iter(f"{TEI_NAMESPACE}media")
    }
    return Header(
        "TEI",
        sitting_dates[0].get("when")[:10] if sitting_dates else None,
        {media_id: url for media_id, url in media_urls.items() if media_id and url},
        # ParlaMint also identifies its English translation in the file name.
        "en" if "-en_" in path.name else root.get(XML_LANG, "").partition("-")[0] or None,
        _is_annotated(events),
    )


def _is_annotated(events: Iterator[tuple[str, Any]]) -> bool:
    for event, element in events:
        if element.tag == f"{TEI_NAMESPACE}w":
            return True
        if event == "end" and element.tag in (f"{TEI_NAMESPACE}seg", f"{TEI_NAMESPACE}u"):
            etree.strip_elements(element, *NON_SPEECH_TAGS, with_tail=False)
            if any(map(str.isalpha, "".join(element.itertext()))):
                return False
    return True


def read_includes(root_path: Path) -> list[str]:
    """Return the component paths that the corpus root file `root_path` includes, in order."""
    return [
        element.get("href", "")
        for _, element in _iterate_events(root_path, ("end",), [XINCLUDE_TAG])
        if element.getparent().getparent() is None
    ]


def read_pages(path: Path) -> dict[str, list[Token]]:
    """Return the tokens of `path` by the media URL of their `<pb>` page, or "" if it has none."""
    file_stat = path.stat()
    return _read_pages(path, file_stat.st_size, file_stat.st_ctime_ns)


@lru_cache(maxsize=4)  # consecutive recordings share components
def _read_pages(path: Path, *file_version: int) -> dict[str, list[Token]]:
    media_urls = read_header(path).media
    tokens_by_url: dict[str, list[Token]] = {}
    url, speaker = "", UNKNOWN_SPEAKER
    tags = [f"{TEI_NAMESPACE}{tag}" for tag in ("pb", "u", "s", "timeline")]
    for event, element in _iterate_events(path, ("start", "end"), tags):
        tag = element.tag.removeprefix(TEI_NAMESPACE)
        if (event, tag) == ("start", "pb"):
            media_ids = [
                media_id.removeprefix("#") for media_id in element.get("corresp", "").split()
            ]
            url = next(
                (media_urls[media_id] for media_id in media_ids if media_id in media_urls), ""
            )
        elif tag == "u":
            speaker_reference = element.get("who", "") if event == "start" else ""
            speaker = _normalize_text(speaker_reference).removeprefix("#") or UNKNOWN_SPEAKER
        elif (event, tag) == ("end", "s") and next(
            element.iterancestors(*NON_SPEECH_TAGS), None
        ) is None:
            tokens_by_url.setdefault(url, []).extend(_parse_sentence_tokens(element, speaker, path))
        if event == "end":
            element.clear()
    return tokens_by_url


def _normalize_text(raw_text: str) -> str:
    return unicodedata.normalize("NFC", " ".join(raw_text.split()))


def _parse_sentence_tokens(sentence: Any, speaker: str, path: Path) -> Iterator[Token]:
    etree.strip_elements(sentence, *NON_SPEECH_TAGS, with_tail=False)
    for element in sentence.iter(f"{TEI_NAMESPACE}w", f"{TEI_NAMESPACE}pc"):
        if element.getparent().tag == f"{TEI_NAMESPACE}w" or not (
            text := _normalize_text("".join(element.itertext()))
        ):
            continue
        if not (token_id := element.get(XML_ID)):
            raise InputError(f"{path}, line {element.sourceline}: a token has no xml:id")
        yield Token(
            token_id,
            text,
            is_word=element.tag == f"{TEI_NAMESPACE}w",
            no_space_after=element.get("join") == "right",
            speaker=speaker,
            sentence_id=sentence.get(XML_ID) or token_id.rpartition(".")[0],
        )
