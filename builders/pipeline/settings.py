"""The settings common to all builds, which each pipeline subclasses."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from builders.cache.work_directory import get_work_directory_path
from builders.errors import InputError
from builders.pipeline.file_types import check_input_type
from builders.pipeline.processing import ExecutionOptions
from builders.release.schema import check_licence, check_sample_rate
from builders.speech.checkpoints import Checkpoint
from builders.speech.overlap import find_segmentation_checkpoint
from builders.speech.recognizer import RecognizerChoice
from builders.speech.runtime.precision import check_precision
from builders.text.languages.base import Language
from builders.text.languages.registry import find_language
from builders.text.lexicon import read_lexicon


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Build options, validated on construction. Model names are resolved lazily."""

    out: Path
    work_dir: Path | None
    language: str
    lexicon: Path | None
    corrections: Path | None = None
    resets_corrections: bool = False  # discard the corrections that the release keeps
    limit: int | None = None
    previous: str | None = None
    split_by: str = "speaker"
    recognizer: str | RecognizerChoice | None
    precision: str
    thresholds: Mapping[str, object]
    allow_removal: bool = False
    sample_rate: int | None = None
    licence: str | None = None
    execution: ExecutionOptions
    dry_run: bool = False
    # Command-line tokens by option, for the report.
    arguments: Mapping[str, list[str] | None] = field(default_factory=dict)

    def __post_init__(self) -> None:
        _ = self.language_rules
        check_precision(self.precision)
        check_sample_rate(self.sample_rate)
        check_licence(self.licence)
        if self.split_by not in ("speaker", "recording"):
            raise InputError(f"--split-by {self.split_by}: use speaker or recording")
        if self.corrections:
            check_input_type(self.corrections, "a CSV of id, action and text", "--corrections")
        if self.limit is not None and self.limit < 1:
            raise InputError("--limit must be at least 1")
        if self.work_directory_path.resolve() == self.out.resolve():
            raise InputError("--work-dir must not be the same directory as --out")

    @property
    def work_directory_path(self) -> Path:
        """The path `work_dir`, or by default `OUT.work`."""
        return get_work_directory_path(self.out, self.work_dir)

    @cached_property
    def language_rules(self) -> Language:
        """The `Language` for the code `language`, extended with `lexicon` if one is set."""
        language = find_language(self.language)
        if not self.lexicon:
            return language
        return language.copy_with_lexicon(read_lexicon(self.lexicon, self.language))

    @cached_property
    def overlap_checkpoint(self) -> Checkpoint:
        """The checkpoint of the segmentation model that detects overlapping speech."""
        return find_segmentation_checkpoint()

    @property
    def release_metadata(self) -> dict[str, object]:
        """The settings that a release records in its provenance."""
        return {"sample_rate": self.sample_rate or "that of the source"}
