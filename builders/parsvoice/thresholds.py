"""The thresholds of the `tts` config for each preset.

`--help` displays them, so this module must not import the pipeline.
"""

from builders.release.schema import MAX_OVERLAP_SECONDS

MIN_MATCH_SCORE = -6.0
DEFAULT_THRESHOLDS = {
    "exclude_copies": True,
    "exclude_announcements": True,
    "min_match_score": MIN_MATCH_SCORE,
    "exclude_music": True,
    "min_snr": 33.0,
    "max_clipped_share": 0.03,
    "min_bandwidth": 4500.0,
    "require_complete": True,
    "min_speaker_id": 0,
    "duration": (1.0, 15.0),
    "require_clean_cuts": True,
    "require_single_voice": True,
    "max_overlap": MAX_OVERLAP_SECONDS,
    "min_speaker_confidence": 0.3,
    "min_asr_confidence": 0.89,
    "min_word_confidence": 0.5,
}
# Added to the default thresholds for a recogniser with calibrated error probabilities.
LOCAL_VIEW_THRESHOLDS = {"max_error_probability": 0.4}
PAPER_THRESHOLDS = {
    "min_audio_quality": 75,
    "min_text_quality": 0.5,
    "exclude_music": True,
    "require_complete": True,
    "min_speaker_id": 0,
}
PAPER_MERGE_THRESHOLD = 0.85  # for ECAPA
