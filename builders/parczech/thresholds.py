"""The thresholds of each preset. `--help` shows them, so this module imports no pipeline."""

from collections.abc import Mapping

from builders.release.schema import MAX_OVERLAP_SECONDS

MAX_CLIP_SECONDS = 30.0

Thresholds = Mapping[str, Mapping[str, object]]  # by config, then by keyword

_RUN_THRESHOLDS = {"min_words": 5, "duration": (None, MAX_CLIP_SECONDS)}
_DEFAULT_BASE_THRESHOLDS = {
    "require_clean_cuts": True,
    "min_match_score": -6.0,
    "max_error_probability": 0.12,
    "max_overlap": MAX_OVERLAP_SECONDS,
    "require_single_voice": True,
    "duration": (None, MAX_CLIP_SECONDS),
}
_PAPER_BASE_THRESHOLDS = {
    "require_clean_cuts": True,
    "max_gap_words": 0,
    "max_edit_distance": 9,
    "max_word_edit_distance": 5,
}

DEFAULT_THRESHOLDS: Thresholds = {
    "segmented": _DEFAULT_BASE_THRESHOLDS,
    "unsegmented": _DEFAULT_BASE_THRESHOLDS | _RUN_THRESHOLDS,
}
PAPER_THRESHOLDS: Thresholds = {
    "segmented": _PAPER_BASE_THRESHOLDS | {"char_duration": (0.06, 0.14)},
    "unsegmented": _PAPER_BASE_THRESHOLDS | _RUN_THRESHOLDS,
}
# The paper does not publish this threshold; this project chose the value.
SECOND_PASS_THRESHOLDS = {"max_wav2vec_distance": 0.2}
SPEAKER_MODEL_THRESHOLDS = {"require_voice_match": True}
