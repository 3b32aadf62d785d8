"""Writes the rows of a release in the formats of other tools."""

import csv
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from builders.audio.clips import encode_audio
from builders.cache.staging import stage_directory
from builders.cache.storage import compute_fingerprint, require_empty_directory
from builders.errors import InputError, format_count
from builders.execution.progress import track_progress
from builders.release.read.clip_audio import decode_clip
from builders.release.read.reader import Query, ReleaseReader, create_no_match_error
from builders.release.schema import Corpus, PaperTables, check_sample_rate
from builders.release.tools.export_alignment import SUFFIX_BY_FORMAT
from builders.release.tools.export_formats import (
    NO_SPOKEN_FORM_REASON,
    WRITER_CLASS_BY_FORMAT,
    ExportedClip,
    ManifestWriter,
    escape_formula,
    is_spoken_form,
)
from builders.release.tools.export_timeline import write_timelines
from builders.release.tools.loudness import MAX_PEAK_DB, check_loudness, normalize_loudness
from builders.text.transcript import UNKNOWN_SPEAKER

MAX_FILE_STEM_BYTES = 200


@dataclass
class _ClipWriter:
    format_class: type[ManifestWriter]
    output_directory: Path
    final_directory: Path
    source_column: str
    sample_rate: int | None
    target_lufs: float | None
    used_file_stems: set[str] = field(default_factory=set)
    below_target_ids: list[str] = field(default_factory=list)

    def _allocate_file_stem(self, row_id: str) -> str:
        """Return a file stem for `row_id` that is unique even on a case-insensitive file system."""
        file_stem = re.sub(r"[^\w.-]|^[.-]", "_", row_id)
        if (
            file_stem.casefold() in self.used_file_stems
            or len(file_stem.encode()) > MAX_FILE_STEM_BYTES
        ):
            file_stem = f"{file_stem[:40]}-{compute_fingerprint(row_id)[:16]}"
        self.used_file_stems.add(file_stem.casefold())
        return file_stem

    def write(self, row: dict[str, Any]) -> ExportedClip:
        """Write the audio of `row` to a file, resampled and normalised as configured."""
        audio = decode_clip(row["audio"], self.sample_rate or self.format_class.default_sample_rate)
        signal, sample_rate = audio["array"], audio["sampling_rate"]
        if self.target_lufs is not None:
            signal, has_reached_target = normalize_loudness(signal, sample_rate, self.target_lufs)
            if not has_reached_target:
                self.below_target_ids.append(row["id"])
        directory = self.output_directory / self.format_class.audio_directory
        if self.format_class.has_subdirectories:
            directory /= compute_fingerprint(row[self.source_column])[:2]
        directory.mkdir(parents=True, exist_ok=True)
        path = directory / f"{self._allocate_file_stem(row['id'])}.{self.format_class.suffix}"
        path.write_bytes(encode_audio(signal, sample_rate, self.format_class.suffix))
        return ExportedClip(
            row,
            path,
            self.final_directory / path.relative_to(self.output_directory),
            sample_rate,
            len(signal),
        )


def _write_id_list(path: Path, ids: Iterable[str]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([escape_formula(cell)] for cell in ("id", *ids))


def _write_clips(
    reader: ReleaseReader, query: Query, clip_writer: _ClipWriter
) -> tuple[int, list[str]]:
    """Export the rows that match `query`, and return the row count and notes for the user."""
    corpus, format_class, output_directory = (
        reader.corpus,
        clip_writer.format_class,
        clip_writer.output_directory,
    )
    # Query every split, so that separately exported splits have the same speaker indices.
    all_splits_query = Query(
        query.config, list(reader.get_stored_config(query.config).shards), query.conditions
    )
    table = reader.read_table(
        all_splits_query, ["id", "split", "spoken_text", corpus.speaker_column]
    )
    speakers, skipped_ids, row_count = set(), set(), 0
    for row_id, split, spoken_text, speaker in zip(*table.to_pydict().values(), strict=True):
        if is_spoken_form(spoken_text) or not format_class.needs_spoken_text:
            speakers.add(speaker)
            row_count += split in query.splits
        elif split in query.splits:
            skipped_ids.add(row_id)
    if skipped_ids and not row_count:
        raise InputError(
            f"Every selected row contains {NO_SPOKEN_FORM_REASON}; --format lhotse or nemo accepts such rows"
        )
    if not row_count:
        raise create_no_match_error(query.conditions, query.splits)
    with (
        format_class(
            corpus, reader.index.provenance.language, sorted(speakers), output_directory
        ) as manifest_writer,
        track_progress("Exporting", row_count, "clips") as advance,
    ):
        for row in reader.iter_rows(query):
            if row["id"] not in skipped_ids:
                manifest_writer.add_clip(clip_writer.write(row))
                advance(1)
        notes = [note] if (note := manifest_writer.finalize()) else []
    for unidentified_speaker in speakers & {corpus.unidentified_speaker, UNKNOWN_SPEAKER}:
        notes.append(
            f"Speaker {unidentified_speaker} was not identified, and may be several speakers."
        )
    if skipped_ids:
        _write_id_list(output_directory / "left_out.csv", sorted(skipped_ids))
        notes.append(
            f"Skipped {format_count(len(skipped_ids), 'row')} with {NO_SPOKEN_FORM_REASON} (see left_out.csv)."
        )
    if clip_writer.below_target_ids:
        _write_id_list(output_directory / "too_quiet.csv", clip_writer.below_target_ids)
        notes.append(
            f"{format_count(len(clip_writer.below_target_ids), 'clip')} could not reach "
            f"{clip_writer.target_lufs:g} LUFS with peaks under {MAX_PEAK_DB:g} dBFS (see too_quiet.csv)."
        )
    elif clip_writer.target_lufs is not None:
        notes.append(f"Every clip is at {clip_writer.target_lufs:g} LUFS.")
    return row_count, notes


def _write_table(
    reader: ReleaseReader, query: Query, file_stem: str, output_directory: Path
) -> int:
    columns = [
        column
        for column in reader.get_stored_config(query.config).columns
        if column not in ("audio", "words")
    ]
    table = reader.read_table(query, [*columns, "split"])
    if not len(table):
        raise create_no_match_error(query.conditions, query.splits)
    pq.write_table(table, output_directory / f"{file_stem}.parquet", compression="zstd")
    return len(table)


def export_release(
    release_location: Path | str,
    corpus: Corpus,
    format_name: str,
    output_directory: Path,
    config: str | None,
    split: str | None,
    sample_rate: int | None,
    loudness: float | None,
    keywords: Mapping[str, object],
) -> str:
    """Export the `corpus` release at `release_location`, and return a summary.

    `config`, `split` and the filter `keywords` select the rows, which are written to
    `output_directory` in the format `format_name`. `sample_rate` is in Hz and `loudness` in LUFS;
    None selects the format's default rate and no normalisation.
    """
    format_names = [*WRITER_CLASS_BY_FORMAT, *SUFFIX_BY_FORMAT]
    if format_name.lower() not in format_names:
        raise InputError(f"--format {format_name}: use {', '.join(format_names)}")
    format_name = format_name.lower()
    check_sample_rate(sample_rate)
    check_loudness(loudness)
    require_empty_directory(output_directory)
    reader, config = ReleaseReader.open(release_location, corpus), config or corpus.configs[0].name
    query, notes = reader.create_query(config, split, keywords), list[str]()
    if format_name == "paper" and isinstance(corpus.paper_layout, PaperTables):
        if loudness is not None:
            raise InputError("--loudness: --format paper writes a table without audio")
        file_stem = corpus.paper_layout.file_stems.get(config, config)
        with stage_directory(output_directory) as staging_directory:
            row_count = _write_table(reader, query, file_stem, staging_directory)
    elif not corpus.get_config(config).has_audio:
        raise InputError(f"{config} has no audio; export it with --format paper")
    elif suffix := SUFFIX_BY_FORMAT.get(format_name):
        if loudness is not None or sample_rate is not None:
            option = "--sample-rate" if loudness is None else "--loudness"
            raise InputError(f"{option}: --format {format_name} writes no audio")
        with stage_directory(output_directory) as staging_directory:
            row_count = write_timelines(reader, query, suffix, staging_directory)
    else:
        with stage_directory(output_directory) as staging_directory:
            clip_writer = _ClipWriter(
                WRITER_CLASS_BY_FORMAT[format_name],
                staging_directory,
                output_directory.resolve(),
                corpus.source_column,
                sample_rate,
                loudness,
            )
            row_count, notes = _write_clips(reader, query, clip_writer)
    return "\n".join([f"Exported {format_count(row_count, 'row')} to {output_directory}.", *notes])
