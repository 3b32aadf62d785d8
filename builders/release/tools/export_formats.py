"""Manifest writers for the export formats, one class per format."""

import csv
import gzip
import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, ClassVar

from builders.cache.storage import compute_fingerprint
from builders.errors import format_count
from builders.release.schema import Corpus, PaperClipList

MAX_VALIDATION_CLIPS = 256
NO_SPOKEN_FORM_REASON = "a number or symbol with no known spoken form"


@dataclass(frozen=True)
class ExportedClip:
    """A release row and its exported audio file."""

    row: dict[str, Any]
    path: Path  # in the staging directory
    final_path: Path  # the absolute path after the export has finished
    sample_rate: int
    sample_count: int

    @property
    def duration_seconds(self) -> float:
        """The duration of the audio file in seconds."""
        return self.sample_count / self.sample_rate


def escape_formula(cell: object) -> object:
    """Prefix `cell` with a space if a spreadsheet would evaluate it as a formula.

    A spreadsheet treats a cell with a leading space as text, and a tokenizer ignores the space.
    """
    return f" {cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@")) else cell


def is_spoken_form(text: str | None) -> bool:
    """Return whether `text`, a `spoken_text` value, is usable for TTS: non-empty, with no digit."""
    return bool(text) and not any(map(str.isdigit, text or ""))


def compute_validation_size(clip_count: int) -> int:
    """Return how many of `clip_count` training clips to hold out if `validation` is absent."""
    return min(MAX_VALIDATION_CLIPS, max(1, clip_count // 50), clip_count - 1)


class ManifestWriter(ExitStack):
    """Writes the manifests of one export format to `output_directory`."""

    audio_directory: ClassVar[str] = "audio"
    suffix: ClassVar[str] = "flac"
    default_sample_rate: ClassVar[int | None] = None  # in Hz; None keeps each clip's native rate
    needs_spoken_text: ClassVar[bool] = False
    has_subdirectories: ClassVar[bool] = True

    def __init__(
        self, corpus: Corpus, language: str, speakers: Sequence[object], output_directory: Path
    ) -> None:
        super().__init__()
        self.corpus, self.language, self.output_directory = corpus, language, output_directory
        self.speaker_indices = {speaker: index for index, speaker in enumerate(speakers)}
        self.files: dict[str, IO[str]] = {}

    def add_clip(self, clip: ExportedClip) -> None:
        """Add `clip` to the manifest of its split."""
        raise NotImplementedError

    def finalize(self) -> str | None:
        """Write any buffered rows, and return a note for the user or None."""
        return None

    def _get_file(self, file_name: str) -> IO[str]:
        if file_name not in self.files:
            open_file: Callable[..., IO[str]] = gzip.open if file_name.endswith(".gz") else open
            self.files[file_name] = self.enter_context(
                open_file(self.output_directory / file_name, "wt", encoding="utf-8", newline="")
            )
        return self.files[file_name]

    def _write_json_line(self, file_name: str, value: Mapping[str, object]) -> None:
        print(json.dumps(value, ensure_ascii=False), file=self._get_file(file_name))

    def _write_csv_row(
        self, file_name: str, separator: str, header: Sequence[str], cells: Sequence[object]
    ) -> None:
        is_new_file = file_name not in self.files
        writer = csv.writer(self._get_file(file_name), delimiter=separator, lineterminator="\n")
        if is_new_file:
            writer.writerow(header)
        writer.writerow(map(escape_formula, cells))


class LhotseWriter(ManifestWriter):
    """Writes a Lhotse `CutSet` per split."""

    def add_clip(self, clip: ExportedClip) -> None:
        """Write `clip` as a `MonoCut` with one supervision and its word alignment."""
        row, text = clip.row, clip.row[self.corpus.text_column]
        common_fields = {
            "id": row["id"],
            "start": 0.0,
            "duration": clip.duration_seconds,
            "channel": 0,
        }
        words = [
            [
                text[word["char_start"] : word["char_end"]],
                word["start"],
                round(word["end"] - word["start"], 5),
                None,
            ]
            for word in row["words"]
        ]
        supervision = common_fields | {
            "recording_id": row["id"],
            "text": text,
            "language": self.language,
            "speaker": str(row[self.corpus.speaker_column]),
            "custom": {"spoken_text": row["spoken_text"]},
            "alignment": {"word": words},
        }
        recording = {
            "id": row["id"],
            "sources": [{"type": "file", "channels": [0], "source": str(clip.final_path)}],
            "sampling_rate": clip.sample_rate,
            "num_samples": clip.sample_count,
            "duration": clip.duration_seconds,
            "channel_ids": [0],
        }
        cut = common_fields | {
            "supervisions": [supervision],
            "recording": recording,
            "type": "MonoCut",
        }
        self._write_json_line(f"cuts_{row['split']}.jsonl.gz", cut)


class NemoWriter(ManifestWriter):
    """Writes a NeMo manifest per split."""

    missing_spoken_text_count = 0

    def add_clip(self, clip: ExportedClip) -> None:
        """Write the entry of `clip`, with `normalized_text` if its spoken form is known."""
        row, speaker = clip.row, clip.row[self.corpus.speaker_column]
        entry = {
            "audio_filepath": str(clip.final_path),
            "duration": clip.duration_seconds,
            "text": row[self.corpus.text_column],
            "speaker": self.speaker_indices[speaker],  # an index into a speaker embedding table
            "speaker_name": str(speaker),
        }
        if is_spoken_form(row["spoken_text"]):
            entry["normalized_text"] = row["spoken_text"]
        else:
            self.missing_spoken_text_count += 1
        self._write_json_line(f"{row['split']}_manifest.json", entry)

    def finalize(self) -> str | None:
        """Return a note with the number of rows that lack `normalized_text`, or None."""
        if not self.missing_spoken_text_count:
            return None
        return (
            f"No normalized_text for "
            f"{format_count(self.missing_spoken_text_count, 'row')} with {NO_SPOKEN_FORM_REASON}: "
            "exclude such rows from TTS training."
        )


class CoquiWriter(ManifestWriter):
    """Writes the metadata files of Coqui TTS's `coqui` formatter."""

    audio_directory, suffix, default_sample_rate, needs_spoken_text = "wavs", "wav", 22_050, True

    def __init__(
        self, corpus: Corpus, language: str, speakers: Sequence[object], output_directory: Path
    ) -> None:
        super().__init__(corpus, language, speakers, output_directory)
        self.rows_by_split: dict[str, list[tuple[str, str, object]]] = {
            "train": [],
            "eval": [],
            "test": [],
        }

    def add_clip(self, clip: ExportedClip) -> None:
        """Buffer the metadata row of `clip` under its split."""
        row, path = clip.row, clip.path.relative_to(self.output_directory).as_posix()
        split = "eval" if row["split"] == "validation" else row["split"]
        self.rows_by_split[split].append(
            (path, row["spoken_text"], row[self.corpus.speaker_column])
        )

    def finalize(self) -> str | None:
        """Write the metadata files.

        Without validation rows, hold out some training rows, and return a note with their count.
        """
        train_rows, note = self.rows_by_split["train"], None
        if train_rows and not self.rows_by_split["eval"]:
            held_out_rows = sorted(train_rows, key=lambda row: compute_fingerprint(row[0]))[
                : compute_validation_size(len(train_rows))
            ]
            self.rows_by_split |= {
                "train": [row for row in train_rows if row not in held_out_rows],
                "eval": held_out_rows,
            }
            note = (
                f"With no validation rows, metadata_eval.csv takes {len(held_out_rows)} from train."
                if held_out_rows
                else "One row is too few for a metadata_eval.csv."
            )
        for split, rows in self.rows_by_split.items():
            for row in rows:
                self._write_csv_row(
                    f"metadata_{split}.csv", "|", ["audio_file", "text", "speaker_name"], row
                )
        return note


class LJSpeechWriter(ManifestWriter):
    """Writes pipe-separated LJSpeech metadata files."""

    audio_directory, suffix, default_sample_rate, needs_spoken_text = "wavs", "wav", 22_050, True
    has_subdirectories = False

    @staticmethod
    def _escape_cell(value: object) -> str:
        """Escape `value` for readers that split at every pipe character.

        Piper parses the file as CSV, in which a leading quote would join lines.
        """
        text = " ".join(str(value).replace("|", " ").split())
        return f" {text}" if text.startswith('"') else str(escape_formula(text))

    def add_clip(self, clip: ExportedClip) -> None:
        """Write the file stem, the text or speaker, and the spoken text of `clip`."""
        row = clip.row
        second_column = row[
            self.corpus.speaker_column if len(self.speaker_indices) > 1 else self.corpus.text_column
        ]
        name = "metadata.csv" if row["split"] == "train" else f"metadata_{row['split']}.csv"
        cells = (
            clip.path.stem,
            self._escape_cell(second_column),
            self._escape_cell(row["spoken_text"]),
        )
        print(*cells, sep="|", file=self._get_file(name))

    def finalize(self) -> str | None:
        """Return a note if the second column contains speakers instead of texts."""
        speaker_count = len(self.speaker_indices)
        return (
            f"The second column names the speaker, one of {speaker_count}."
            if speaker_count > 1
            else None
        )


class PaperWriter(ManifestWriter):
    """Writes the CSV file of the corpus's `PaperClipList` layout."""

    audio_directory, suffix, default_sample_rate = "wavs", "wav", 16_000

    def add_clip(self, clip: ExportedClip) -> None:
        """Write the path, text, duration in milliseconds and release columns of `clip`."""
        computed_cells = [
            clip.path.relative_to(self.output_directory).as_posix(),
            clip.row[self.corpus.text_column],
            round(clip.duration_seconds * 1000),
        ]
        layout = self.corpus.paper_layout
        assert isinstance(layout, PaperClipList)
        copied_cells = [clip.row[column] for column in layout.header[len(computed_cells) :]]
        self._write_csv_row(layout.file_name, ",", layout.header, computed_cells + copied_cells)


WRITER_CLASS_BY_FORMAT: dict[str, type[ManifestWriter]] = {
    "lhotse": LhotseWriter,
    "nemo": NemoWriter,
    "coqui": CoquiWriter,
    "ljspeech": LJSpeechWriter,
    "paper": PaperWriter,
}
