"""Decodes a stored clip."""

import io
from collections.abc import Mapping
from typing import Any, TypedDict

import numpy as np
import soundfile
import soxr

from builders.audio.span import Samples
from builders.errors import InputError


class ClipAudio(TypedDict):
    """A decoded mono clip, with the keys of the `datasets` audio feature."""

    array: Samples
    sampling_rate: int
    path: str


def decode_clip(audio: Mapping[str, Any], sample_rate: int | None) -> ClipAudio:
    """Decode `audio` to mono at `sample_rate` Hz, or at its native rate if that is None.

    soundfile starts no threads, so it is safe in the forked workers of a `DataLoader`.
    """
    try:
        multichannel_signal, native_sample_rate = soundfile.read(
            io.BytesIO(audio["bytes"]), dtype="float32", always_2d=True
        )
    except soundfile.LibsndfileError as error:
        raise InputError(
            f"{audio['path']}: the clip cannot be decoded ({error.error_string})"
        ) from error
    signal, sample_rate = np.mean(multichannel_signal, 1), sample_rate or native_sample_rate
    if sample_rate != native_sample_rate:
        signal = soxr.resample(signal, native_sample_rate, sample_rate)
    return {"array": signal, "sampling_rate": sample_rate, "path": audio["path"]}
