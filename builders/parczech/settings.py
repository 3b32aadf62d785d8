"""The settings of a ParCzech4Speech build."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from builders.alignment.run_segmentation import RunLimits, Segment
from builders.alignment.verifier import MIN_VERIFICATION_SCORE
from builders.audio.span import Span, merge_spans
from builders.errors import InputError
from builders.parczech.corpus import SECOND_PASS_COLUMNS, CzechFilters
from builders.parczech.presets import Preset
from builders.parczech.recording_pair import ProcessedPair
from builders.parczech.thresholds import SECOND_PASS_THRESHOLDS, SPEAKER_MODEL_THRESHOLDS
from builders.pipeline.file_types import check_input_type
from builders.pipeline.settings import Settings
from builders.release.filters import Condition, parse_iso_date, parse_keywords, resolve_conditions
from builders.speech.embedders import EmbedderChoice, choose_embedder
from builders.speech.recognizer import RecognizerChoice
from builders.speech.recognizers import choose_recognizer, has_local_view

SECOND_RECOGNIZERS = {
    "cs": "arampacha/wav2vec2-large-xlsr-czech",
    "en": "facebook/wav2vec2-base-960h",
}


@dataclass(frozen=True, kw_only=True)
class CzechSettings(Settings):
    """The validated options of `parczech4speech build`."""

    tei: Path | None = None
    audio: Path | None = None
    manifest: Path | None
    from_date: str | None = None
    to_date: str | None = None
    split_file: Path | None = None
    preset: Preset
    speaker_model: str | EmbedderChoice | None = None
    second_pass: bool = False
    second_recognizer: str | RecognizerChoice | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if bool(self.tei) != bool(self.audio) or bool(self.tei) == bool(self.manifest):
            raise InputError("Specify either --tei and --audio, or --manifest.")
        input_options = (
            ("--tei", self.tei, "a TEI file or a directory of TEI files"),
            ("--audio", self.audio, "the directory of the unpacked recordings"),
            ("--manifest", self.manifest, "a CSV of audio and transcript, or a directory of pairs"),
        )
        for option, path, expected_type in input_options:
            if not path:
                continue
            check_input_type(path, expected_type, option)
            if not path.exists():
                raise InputError(f"{option} {path}: no such file or directory")
        if self.audio and not self.audio.is_dir():
            raise InputError(f"--audio {self.audio}: not a directory; unpack the archive first")
        if self.split_file and self.split_by == "recording":
            raise InputError("--splits assigns speakers, so it conflicts with --split-by recording")
        if self.date_range[0] > self.date_range[1]:
            raise InputError("--from-date is after --to-date")
        if self.second_recognizer and not self.second_pass:
            raise InputError("--second-recognizer conflicts with --no-second-pass")
        threshold_overrides = parse_keywords(CzechFilters, self.thresholds)
        if "max_wav2vec_distance" in threshold_overrides and not self.has_second_pass:
            raise InputError("--max-wav2vec-distance requires the second pass of --preset paper")
        if "max_error_probability" in threshold_overrides and not self.preset.uses_likelihoods:
            raise InputError(
                f"--max-error-probability: --preset {self.preset.name} estimates no probabilities"
            )
        if "require_voice_match" in threshold_overrides and not self.speaker_model:
            raise InputError("--require-voice-match requires --speaker-model")
        if "require_single_voice" in threshold_overrides and not self.preset.checks_voices:
            raise InputError(
                f"--require-single-voice: --preset {self.preset.name} checks no voices"
            )

    @property
    def date_range(self) -> tuple[str, str]:
        """The inclusive first and last ISO dates; an open end is "" or "9999"."""
        first_date = parse_iso_date("--from-date", self.from_date) if self.from_date else ""
        return first_date, parse_iso_date("--to-date", self.to_date) if self.to_date else "9999"

    @property
    def has_second_pass(self) -> bool:
        """Whether the second pass is enabled and the preset supports it."""
        return self.second_pass and self.preset.supports_second_pass

    @cached_property
    def conditions(self) -> dict[str, list[Condition]]:
        """The filter conditions of each config."""
        second_pass_thresholds = SECOND_PASS_THRESHOLDS if self.has_second_pass else {}
        voice_thresholds = SPEAKER_MODEL_THRESHOLDS if self.speaker_model else {}
        conditions = {}
        for config, preset_thresholds in self.preset.thresholds.items():
            defaults = {**preset_thresholds, **second_pass_thresholds, **voice_thresholds}
            if not has_local_view(self.recognizer_choice) and not self.second_recognizer:
                defaults.pop("max_error_probability", None)  # it would not be calibrated
            conditions[config] = resolve_conditions(CzechFilters, defaults, self.thresholds)
        return conditions

    @cached_property
    def run_limits(self) -> RunLimits:
        """The segmentation limits that the conditions of `unsegmented` imply."""
        bounds = {
            (condition.column, condition.op): condition.value
            for condition in self.conditions["unsegmented"]
        }
        return RunLimits(
            min_score=bounds.get(("match_score", ">="), MIN_VERIFICATION_SCORE),
            min_words=int(bounds.get(("n_true_words", ">="), 1)),
            max_seconds=min(bounds.get(("dur", "<="), math.inf), 3600),
            max_overlap_seconds=bounds.get(("overlap_seconds", "<=")),
            max_error_probability=bounds.get(("error_probability", "<="), 1.0),
        )

    def find_segments(
        self, result: ProcessedPair, rejected_spans: Sequence[Span] = ()
    ) -> list[tuple[str, Segment]]:
        """Return the candidate segments of `result`, each with the name of its config.

        Runs are cut around `rejected_spans`, which a reviewer rejected.
        """
        aligned_words = result.aligned_words
        excluded_spans = merge_spans(
            [*result.find_excluded_spans(self.run_limits.max_overlap_seconds), *rejected_spans]
        )
        return [
            *(("segmented", segment) for segment in self.preset.segment_sentences(aligned_words)),
            *(
                ("unsegmented", run)
                for run in self.preset.segment_runs(aligned_words, self.run_limits, excluded_spans)
            ),
        ]

    @cached_property
    def recognizer_choice(self) -> RecognizerChoice:
        """The primary recogniser, which defaults to Parakeet."""
        return choose_recognizer(
            self.recognizer or "parakeet", self.language, precision=self.precision
        )

    @cached_property
    def second_recognizer_choice(self) -> RecognizerChoice | None:
        """The recogniser of the paper's second pass or of the second opinion, or None."""
        if not self.has_second_pass and not self.second_recognizer:
            return None
        if not (name := self.second_recognizer or SECOND_RECOGNIZERS.get(self.language)):
            raise InputError(
                f"Specify a CTC model for {self.language} with --second-recognizer, or pass --no-second-pass."
            )
        return choose_recognizer(name, self.language, "--second-recognizer")

    @cached_property
    def embedder_choice(self) -> EmbedderChoice | None:
        """The speaker embedding model that `speaker_model` specifies, or None."""
        return choose_embedder(self.speaker_model) if self.speaker_model else None

    @property
    def embedding_space(self) -> str:
        """The speaker model. Voice ids are preserved only while this is unchanged."""
        record = self.embedder_choice.record if self.embedder_choice else {}
        return f"{record['name']} {record['revision'][:12]}"

    @property
    def omitted_columns(self) -> list[str]:
        """The columns that no step of this build fills."""
        return [
            *(() if self.has_second_pass else SECOND_PASS_COLUMNS),
            *(() if self.preset.uses_likelihoods else ["error_probability"]),
            *(() if self.preset.checks_voices else ["single_voice"]),
            *(() if self.speaker_model else ["voice_matches_label"]),
        ]

    @property
    def uses_likelihoods(self) -> bool:
        """Whether mismatches are verified by log-likelihood instead of by exact text match."""
        return self.preset.uses_likelihoods and self.recognizer_choice.gives_likelihoods

    @property
    def models(self) -> dict[str, dict[str, str]]:
        """The provenance record of each model, by role."""
        choices_by_role: dict[str, RecognizerChoice | EmbedderChoice | None] = {
            "recognizer": self.recognizer_choice,
            "second_recognizer": self.second_recognizer_choice,
            "speaker_model": self.embedder_choice,
        }
        model_records = {role: choice.record for role, choice in choices_by_role.items() if choice}
        return model_records | {"overlap_detector": self.overlap_checkpoint.identity}

    @property
    def release_metadata(self) -> dict[str, object]:
        """The settings that are stored in the release's provenance."""
        verification = "likelihood" if self.uses_likelihoods else "strict text match"
        return {
            "preset": self.preset.name,
            "verification": verification,
            **super().release_metadata,
        }
