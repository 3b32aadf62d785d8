"""Reads the content documents of an EPUB in reading order."""

import posixpath
from functools import cache, partial
from pathlib import Path
from urllib.parse import unquote

from builders.errors import InputError
from builders.text.formats import html
from builders.text.formats.archive import open_archive
from builders.text.formats.css import Rule, parse_stylesheet
from builders.text.transcript import Passage

SUFFIXES = (".epub",)


def _resolve_href(base_member_name: str, href: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(base_member_name), unquote(href)))


def read(path: Path, language_code: str) -> list[Passage]:
    """Return the paragraphs of `path`; `language_code` selects the fallback code page."""
    with open_archive(path, "EPUB") as archive:
        if "META-INF/rights.xml" in archive.zip_file.namelist():
            raise InputError(f"{path}: the EPUB is copy-protected (DRM)")
        root_files = archive.parse_xml("META-INF/container.xml").iter("{*}rootfile")
        package_member_name = next((root_file.get("full-path", "") for root_file in root_files), "")
        package, passages = archive.parse_xml(package_member_name), []
        hrefs_by_id = {item.get("id"): item.get("href", "") for item in package.iter("{*}item")}
        member_names = set(archive.zip_file.namelist())

        @cache
        def read_stylesheet(name: str) -> list[Rule]:
            content = archive.read_member(name) if name in member_names else b""
            return parse_stylesheet(content.decode("utf-8-sig", "replace"))

        def load_stylesheet(page_name: str, href: str) -> list[Rule]:
            return read_stylesheet(_resolve_href(page_name, href))

        for item_reference in package.iter("{*}itemref"):
            name = _resolve_href(package_member_name, hrefs_by_id[item_reference.get("idref")])
            passages += html.parse_page(
                archive.read_member(name),
                f"{path}, page {name}",
                language_code,
                partial(load_stylesheet, name),
            )
        return passages
