"""Pairs recordings with their transcripts, from a manifest or by file name in a directory."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from builders.cache.storage import compute_fingerprint, walk_files
from builders.cache.work_directory import WorkDirectory
from builders.errors import InputError, format_list
from builders.execution.tasks import SkippedFiles
from builders.parczech.corpus import MANIFEST_GROUP_PREFIX
from builders.parczech.recording_pair import RecordingPair
from builders.pipeline.discovery import (
    create_unreadable_directory_handler,
    find_audio_files,
    pair_texts,
)
from builders.pipeline.file_types import is_annotation, is_text
from builders.pipeline.input_table import read_input_table
from builders.text.document import Document, read_document
from builders.text.files import get_release_name
from builders.text.formats.registry import load_readers
from builders.text.languages.registry import find_language
from builders.text.table_dates import parse_date_column
from builders.text.transcript import UNKNOWN_SPEAKER

DATE_COLUMN = "date"


@dataclass(frozen=True)
class TranscriptFile:
    """A transcript that is stored in one file."""

    path: Path
    speaker: str
    token_id_prefix: str
    language: str
    recording_name: str

    def load_document(self) -> Document:
        """Parse the file at `path` and return it as a `Document`."""
        return read_document(
            self.path,
            self.speaker,
            self.token_id_prefix,
            find_language(self.language),
            self.recording_name,
        )

    def compute_digest(self, work_directory: WorkDirectory) -> str:
        """Return a hash of the file and its parsing options, using `work_directory`'s cache."""
        return compute_fingerprint(
            work_directory.get_digest(self.path),
            self.path.suffix.lower(),
            self.speaker,
            self.token_id_prefix,
        )


def create_pair(
    audio_path: Path, transcript_path: Path, speaker: str, base_directory: Path, language: str
) -> RecordingPair:
    """Return the pair of `audio_path` and `transcript_path`, named relative to `base_directory`.

    `speaker` applies to unlabelled text, and `language` is an ISO 639 code.
    """
    name = get_release_name(audio_path, base_directory)
    token_id_prefix = (
        re.sub(r"\W+", "-", Path(name).stem)[:40] + "-" + compute_fingerprint(name)[:8]
    )
    transcript = TranscriptFile(
        transcript_path, speaker or UNKNOWN_SPEAKER, token_id_prefix, language, name
    )
    return RecordingPair(
        name, audio_path, transcript, None, MANIFEST_GROUP_PREFIX + compute_fingerprint(name)[:2]
    )


def _read_manifest_pairs(
    manifest_path: Path, language: str, work_directory: WorkDirectory, skipped_files: SkippedFiles
) -> list[RecordingPair]:
    entries = read_input_table(
        manifest_path, language, work_directory, [DATE_COLUMN], requires_text=True
    )
    dates, pairs = parse_date_column([entry.row for entry in entries], DATE_COLUMN), []
    for entry, date in zip(entries, dates, strict=True):
        if entry.text_path:
            pair = create_pair(
                entry.audio_path, entry.text_path, entry.speaker, manifest_path.parent, language
            )
            pairs.append(replace(pair, date=date))
        else:
            skipped_files.ignored[entry.name] = (
                f"no text on line {entry.row.line_number} of the manifest"
            )
    if not pairs:
        raise InputError(f"{manifest_path}: no line has a `text`")
    return pairs


def _find_directory_pairs(
    directory: Path, language: str, skipped_files: SkippedFiles
) -> list[RecordingPair]:
    audio_paths = find_audio_files(directory, directory, skipped_files)
    paths = walk_files(directory, create_unreadable_directory_handler(skipped_files, directory))
    text_paths = [path for path in paths if is_text(path) or is_annotation(path)]
    pairs, matched_transcript_paths = [], set[Path]()
    for audio_path, same_name_paths in pair_texts(audio_paths, text_paths, language).items():
        transcript_paths = [
            text_path for text_path in same_name_paths if text_path.suffix.lower() in load_readers()
        ] or same_name_paths
        is_already_paired = not matched_transcript_paths.isdisjoint(transcript_paths)
        matched_transcript_paths.update(transcript_paths)
        if is_already_paired:
            skipped_files.ignored[get_release_name(audio_path, directory)] = (
                f"{transcript_paths[0].name} is already paired with another recording of the same name"
            )
        elif len(transcript_paths) == 1:
            pairs.append(create_pair(audio_path, transcript_paths[0], "", directory, language))
        elif transcript_paths:
            reason = f"multiple transcripts match ({format_list(path.name for path in transcript_paths)}); keep one"
            skipped_files.failed[get_release_name(audio_path, directory)] = (
                f"{audio_path}: {reason}"
            )
        else:
            skipped_files.ignored[get_release_name(audio_path, directory)] = (
                "no transcript with the same name"
            )
    skipped_files.ignored.update(
        {
            get_release_name(text_path, directory): "no recording with the same name"
            if text_path.suffix.lower() in load_readers()
            else "unsupported format"
            for text_path in text_paths
            if text_path not in matched_transcript_paths
        }
    )
    if not pairs:
        reasons = format_list(
            [
                *skipped_files.failed.values(),
                *(f"{name}: {reason}" for name, reason in skipped_files.ignored.items()),
            ],
            separator="; ",
        )
        raise InputError(
            f"{directory}: no recording has exactly one transcript of the same name. {reasons}".strip()
        )
    return pairs


def load_recording_pairs(
    source_path: Path, language: str, work_directory: WorkDirectory, skipped_files: SkippedFiles
) -> list[RecordingPair]:
    """Return the pairs in `source_path`, a manifest or a directory.

    Inline texts are stored in `work_directory`. Files that cannot be paired are added to
    `skipped_files`.
    """
    return (
        _find_directory_pairs(source_path, language, skipped_files)
        if source_path.is_dir()
        else _read_manifest_pairs(source_path, language, work_directory, skipped_files)
    )
