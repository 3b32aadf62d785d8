"""Renders the report and writes it to an HTML file."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from builders.cache.storage import compute_fingerprint, write_atomically
from builders.errors import InputError
from builders.log import log_notice
from builders.release.card import create_template_environment
from builders.release.read.reader import ReleaseReader
from builders.release.schema import Corpus
from builders.release.tools.report.clip_budget import select_embedded_rows
from builders.release.tools.report.commands import format_command_parts
from builders.release.tools.report.recordings import serialize_configs, serialize_recordings
from builders.release.tools.report.report_data import serialize_table
from builders.release.tools.report.table import ReportTable

REPORT_FILE = "report.html"
REPORT_SIGNATURE = b'<!doctype html>\n<meta name="generator" content="parspeech">'
_OPTIONS_PATTERN = re.compile(rb'id="report-options">(.*?)</script>')
RTL_LANGUAGES = frozenset("ar arc azb ckb dv fa glk he lrc mzn pes pnb prs ps sd ug ur yi".split())


@dataclass(frozen=True)
class ReportOptions:
    """The arguments of a report, which the page stores so that a rebuild can repeat them."""

    max_clips: int = 300
    speakers: tuple[str, ...] = ()
    release_fingerprint: str = ""


def _is_generated_report(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(REPORT_SIGNATURE)) == REPORT_SIGNATURE


def _read_options(report_path: Path) -> ReportOptions:
    """Return the options stored in `report_path`, or the defaults if it has none."""
    if match := _OPTIONS_PATTERN.search(report_path.read_bytes()):
        with suppress(msgspec.DecodeError):
            return msgspec.json.decode(match[1], type=ReportOptions)
    return ReportOptions()


def _compute_release_fingerprint(reader: ReleaseReader) -> str:
    return compute_fingerprint(reader.index.encode(), format_command_parts(reader))


def _read_table(reader: ReleaseReader) -> ReportTable | None:
    """Return the table of `reader`, or None if its default config has no kept or rejected row."""
    config = reader.resolve_superset_config(reader.corpus.configs[0].name)
    return ReportTable(reader) if config in reader.index.configs else None


def _create_report_data(reader: ReleaseReader, options: ReportOptions) -> dict[str, Any]:
    provenance = reader.index.provenance
    configs, table_data = serialize_configs(reader), None
    recordings = serialize_recordings(reader, [config["name"] for config in configs])
    if table := _read_table(reader):
        recording_names = [row["name"] for row in recordings]
        table_data = serialize_table(
            table, select_embedded_rows(table, options.max_clips, options.speakers, recording_names)
        )
    return {
        "storage_prefix": [
            reader.corpus.name,
            str(reader.source.directory or reader.source.location),
        ],
        "language": provenance.language,
        "text_direction": "rtl" if provenance.language in RTL_LANGUAGES else "auto",
        "input_seconds": provenance.seconds_in,
        "excluded_seconds_by_reason": list(provenance.seconds_lost.items()),
        "configs": configs,
        "recordings": recordings,
        "command": format_command_parts(reader),
        "table": table_data,
    }


def write_report(
    release_location: Path,
    corpus: Corpus,
    output_path: Path | None,
    max_clips: int,
    requested_speakers: Sequence[str],
) -> Path:
    """Write the HTML report on the `corpus` release at `release_location`, and return its path.

    `output_path` defaults to `report.html` in a local release, or else in the current directory.
    The report embeds up to `max_clips` clips, and always the examples of `requested_speakers`.
    """
    if max_clips < 0:
        raise InputError(f"--clips {max_clips}: must be at least 0")
    reader = ReleaseReader.open(release_location, corpus)
    output_path = output_path or (
        release_location.expanduser() / REPORT_FILE
        if reader.source.directory
        else Path(REPORT_FILE)
    )
    if output_path.exists() and not _is_generated_report(output_path):
        raise InputError(
            f"{output_path}: the file exists and is not a report of this tool; pass another path to --out"
        )
    options = ReportOptions(
        max_clips, tuple(requested_speakers), _compute_release_fingerprint(reader)
    )
    environment = create_template_environment(autoescape=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}  # preserves key order
    template = environment.get_template("report.html.jinja")
    html = template.render(
        corpus=corpus,
        index=reader.index,
        provenance=reader.index.provenance,
        default_config=corpus.configs[0].name,
        options=msgspec.to_builtins(options),
        report_data=_create_report_data(reader, options),
    )
    write_atomically(output_path, html.encode())
    return output_path


def refresh_report(release_directory: Path, corpus: Corpus) -> None:
    """Write the report in `release_directory` again, if it has one of another `corpus` release."""
    if not _is_generated_report(report_path := release_directory / REPORT_FILE):
        return
    options, reader = _read_options(report_path), ReleaseReader.open(release_directory, corpus)
    if options.release_fingerprint != _compute_release_fingerprint(reader):
        table = _read_table(reader) if options.speakers else None
        speaker_names = set(map(str, table.speaker_names if table else ()))
        remaining_speakers = [name for name in options.speakers if name in speaker_names]
        write_report(release_directory, corpus, None, options.max_clips, remaining_speakers)
        log_notice(f"Updated {report_path}; reload it in the browser.")
