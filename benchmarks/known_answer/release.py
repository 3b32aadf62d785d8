"""Reads a built release the way its users do, and checks clips against their source."""

import io
from functools import cache
from pathlib import Path

import datasets
import numpy as np
import soundfile as sf
import soxr
from sound import read_audio

COMPARE_RATE = 8000


def read_rows(release: Path, config: str) -> list[dict]:
    """All rows of a config, with a `split` key and the audio left encoded."""
    datasets.disable_progress_bars()
    if config not in datasets.get_dataset_config_names(str(release)):
        return []
    rows = []
    for name, split in datasets.load_dataset(str(release), config, streaming=True).items():
        undecoded = split.cast_column("audio", datasets.Audio(decode=False))
        rows += [row | {"split": name} for row in undecoded]
    return rows


@cache
def source_audio(path: Path) -> np.ndarray:
    return read_audio(path, COMPARE_RATE)


def audio_matches(row: dict, source: Path) -> bool:
    """Is the stored clip the source from `start` to `end`, give or take gain and 2 ms?"""
    stored, rate = sf.read(io.BytesIO(row["audio"]["bytes"]), dtype="float32", always_2d=True)
    stored = soxr.resample(stored.mean(axis=1), rate, COMPARE_RATE)
    slack = COMPARE_RATE // 500
    first, last = round(row["start"] * COMPARE_RATE), round(row["end"] * COMPARE_RATE)
    if abs(len(stored) - (last - first)) > slack:
        return False
    window = np.pad(source_audio(source), 2 * slack)[first + slack : last + 3 * slack]
    peak = np.correlate(window, stored, "valid").max()
    return bool(peak > 0.9 * np.linalg.norm(window) * np.linalg.norm(stored))


def share(part: float, whole: float) -> float | None:
    return round(part / whole, 4) if whole else None
