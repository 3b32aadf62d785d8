"""Reads ZIP members within a size limit, and parses XML without network access or entities."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from lxml import etree

from builders.errors import InputError, summarize_error
from builders.text.files import MAX_FILE_MEGABYTES


class Archive:
    """An open ZIP file with a limit on the total uncompressed size of the members read."""

    def __init__(self, path: Path, zip_file: ZipFile) -> None:
        self.path, self.zip_file, self.remaining_bytes = path, zip_file, MAX_FILE_MEGABYTES << 20

    def read_member(self, member_name: str) -> bytes:
        """Return the content of `member_name`, and subtract its size from `remaining_bytes`.

        Raise `InputError` above `MAX_FILE_MEGABYTES` in total. Images are never read or counted.
        """
        self.remaining_bytes -= self.zip_file.getinfo(member_name).file_size
        if self.remaining_bytes < 0:
            raise InputError(
                f"{self.path}: the uncompressed text exceeds the limit of {MAX_FILE_MEGABYTES} MB"
            )
        return self.zip_file.read(member_name)

    def parse_xml(self, member_name: str) -> Any:
        """Return the root element of the XML file `member_name`."""
        return etree.fromstring(
            self.read_member(member_name), etree.XMLParser(resolve_entities=False, no_network=True)
        )


@contextmanager
def open_archive(path: Path, format_name: str) -> Iterator[Archive]:
    """Open the ZIP file `path`, and convert read errors to an `InputError` with `format_name`."""
    try:
        with ZipFile(path) as zip_file:
            yield Archive(path, zip_file)
    except (
        BadZipFile,
        EOFError,
        KeyError,
        RuntimeError,
        etree.XMLSyntaxError,
        zlib.error,
    ) as error:
        raise InputError(
            f"{path}: not a readable {format_name} file ({summarize_error(error)})"
        ) from error
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
