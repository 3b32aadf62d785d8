"""The settings of a ParsVoice build."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from builders.alignment.verifier import MIN_VERIFICATION_SCORE
from builders.audio.span import Span, to_samples
from builders.errors import InputError, require_extra
from builders.parsvoice.corpus import PersianFilters
from builders.parsvoice.presets import Preset
from builders.parsvoice.text_models.config import TextModelConfig
from builders.parsvoice.thresholds import LOCAL_VIEW_THRESHOLDS, PAPER_MERGE_THRESHOLD
from builders.pipeline.settings import Settings
from builders.release.filters import Condition, parse_keywords, resolve_conditions
from builders.speech.dnsmos import get_dnsmos_identity
from builders.speech.embedders import EmbedderChoice, choose_embedder
from builders.speech.recognizer import RecognizerChoice
from builders.speech.recognizers import (
    choose_recognizer,
    get_default_recognizer_name,
    has_local_view,
)


@dataclass(frozen=True, kw_only=True)
class BookSettings(Settings):
    """The validated options of a ParsVoice build, and the values derived from them."""

    books: Path
    preset: Preset
    speaker_model: str | EmbedderChoice
    merge_threshold: float | None
    dnsmos: bool
    completeness_model: str | None
    punctuation_model: str | None

    def __post_init__(self) -> None:
        super().__post_init__()
        if "min_dnsmos" in parse_keywords(PersianFilters, self.thresholds) and not self.dnsmos:
            raise InputError("--min-dnsmos requires --dnsmos")
        if self.dnsmos:
            require_extra("dnsmos", "speechmos")
        if self.merge_threshold is not None and not 0 < self.merge_threshold <= 1:
            raise InputError(
                "--merge-threshold is a cosine similarity and must be above 0 and at most 1"
            )

    @cached_property
    def conditions(self) -> list[Condition]:
        """The conditions of the `tts` config: the preset's thresholds with the user's overrides."""
        is_calibrated = self.preset.uses_auxiliary_data and has_local_view(self.recognizer_choice)
        defaults = {**self.preset.thresholds, **(LOCAL_VIEW_THRESHOLDS if is_calibrated else {})}
        return resolve_conditions(PersianFilters, defaults, self.thresholds)

    @cached_property
    def recognizer_choice(self) -> RecognizerChoice:
        """The configured recogniser, or the default one for the language."""
        recognizer_name = self.recognizer or get_default_recognizer_name(self.language)
        return choose_recognizer(recognizer_name, self.language, precision=self.precision)

    @cached_property
    def embedder_choice(self) -> EmbedderChoice:
        """The speaker embedding model that `speaker_model` specifies."""
        return choose_embedder(self.speaker_model)

    @cached_property
    def text_models(self) -> TextModelConfig:
        """The sentence completeness and punctuation models."""
        return TextModelConfig.from_names(
            self.language, self.completeness_model, self.punctuation_model
        )

    @property
    def fixed_merge_threshold(self) -> float | None:
        """The similarity at which speakers merge, or None to calibrate it on the corpus."""
        if self.merge_threshold or self.preset.uses_auxiliary_data:
            return self.merge_threshold
        calibration = self.embedder_choice.calibration
        return calibration.global_merge_threshold if calibration else PAPER_MERGE_THRESHOLD

    def _get_bound(self, column: str, operator: str, default: float) -> float:
        values = (
            condition.value
            for condition in self.conditions
            if (condition.column, condition.op) == (column, operator)
        )
        return float(next(values, default))

    @cached_property
    def duration_range(self) -> Span:
        """The minimum and maximum clip duration, in samples."""
        min_seconds, max_seconds = (
            self._get_bound("duration", ">=", 0),
            self._get_bound("duration", "<=", 3600),
        )
        return Span(
            to_samples(min(max(min_seconds, 0), 3600)), to_samples(min(max(max_seconds, 1), 3600))
        )

    @cached_property
    def min_match_score(self) -> float:
        """The match score below which a clip uses the hypothesis instead of the book's text."""
        return self._get_bound("match_score", ">=", MIN_VERIFICATION_SCORE)

    @property
    def models(self) -> dict[str, dict[str, str]]:
        """The provenance record of each model, by role."""
        embedder_record = self.embedder_choice.record
        model_records = {
            "recognizer": self.recognizer_choice.record,
            "speaker_model": embedder_record,
        }
        if self.dnsmos:
            model_records["quality"] = get_dnsmos_identity()
        return (
            model_records
            | {"overlap_detector": self.overlap_checkpoint.identity}
            | self.text_models.records
        )

    @property
    def embedding_space(self) -> str:
        """The speaker model and preset. Speaker ids are preserved only while this is unchanged."""
        record = self.embedder_choice.record
        return f"{record['name']} {record['revision'][:12]} under the {self.preset.name} preset"

    @property
    def release_metadata(self) -> dict[str, object]:
        """The settings that the release's provenance stores."""
        return {"preset": self.preset.name, **super().release_metadata}
