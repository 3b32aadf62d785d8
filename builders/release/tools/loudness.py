"""Loudness normalisation of clips."""

import numpy as np
import pyloudnorm

from builders.audio.span import Samples
from builders.errors import InputError

MAX_PEAK_DB = -1.0  # headroom for inter-sample peaks
SILENCE_LUFS = -70  # the meter's absolute gate


def check_loudness(lufs: float | None) -> None:
    """Raise `InputError` unless `lufs` is None or between `SILENCE_LUFS` and 0, exclusive."""
    if lufs is not None and not SILENCE_LUFS < lufs < 0:
        raise InputError(
            f"--loudness {lufs:g}: expected LUFS between {SILENCE_LUFS} and 0, such as -23"
        )


def normalize_loudness(
    signal: Samples, sample_rate: int, target_lufs: float
) -> tuple[Samples, bool]:
    """Scale `signal`, at `sample_rate` Hz, towards `target_lufs` with a constant gain.

    The gain is limited by `MAX_PEAK_DB`. Return the signal and whether it reached the target.
    """
    # The meter needs 0.4 s, so a shorter clip is repeated.
    measured_lufs = pyloudnorm.Meter(sample_rate).integrated_loudness(
        np.resize(signal, max(len(signal), sample_rate // 2))
    )
    if not np.isfinite(measured_lufs):
        return signal, False
    target_gain_db, max_gain_db = (
        target_lufs - measured_lufs,
        MAX_PEAK_DB - 20 * np.log10(np.abs(signal).max()),
    )
    return signal * np.float32(10 ** (min(target_gain_db, max_gain_db) / 20)), bool(
        target_gain_db <= max_gain_db
    )
