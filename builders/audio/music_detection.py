"""Detects background music in a clip, under its speech as well as in its pauses.

The partials of a note keep their frequency, while the harmonics of a voice glide. A small neural
network, which `scripts/train_music_classifier.py` fits, classifies statistics of such partials.
"""

from functools import cache
from importlib.resources import files

import numpy as np
from scipy.ndimage import minimum_filter1d, uniform_filter1d
from scipy.special import expit

from builders.audio.loudness import compute_frame_levels, compute_speech_level
from builders.audio.span import Samples, to_samples
from builders.audio.spectra import compute_power_spectra

WEIGHTS_FILE = "models/music-classifier.npz"
# Music seldom rests in both pauses around a clip, so silent pauses require a higher probability.
MIN_MUSIC_PROBABILITY, MIN_PROBABILITY_WITH_SILENT_PAUSES = 0.6, 0.95
MIN_SILENT_PAUSE_SNR_DB = 38
MIN_SIGNAL_SAMPLES = to_samples(0.6)
MASKING_SNR_DB = 50  # weaker sounds are inaudible, and must not affect the features
PARTIAL_WINDOW_SAMPLES, PARTIAL_HOP_SAMPLES = 2048, 512
PARTIAL_BAND_EDGES = np.array([6, 36, 100, 240, 560])  # in bins of 7.8 Hz
LEVEL_WINDOW_SAMPLES, LEVEL_HOP_SAMPLES = 512, 320
LEVEL_BAND_EDGES = np.array([2, 5, 10, 20, 40, 80, 150, 230])  # in bins of 31 Hz
EDGE_FRAMES = 5  # of `LEVEL_HOP_SAMPLES`, in the pause at each end of a clip
MIN_PROMINENCE_DB = 4


def _compute_relative_spectra(signal: Samples, window_length: int, hop_length: int) -> Samples:
    """Return power spectra of `signal`, in which white noise of unit variance has unit power."""
    power = compute_power_spectra(signal, window_length, hop_length) / (0.375 * window_length)
    return np.asarray(power + 10 ** (-MASKING_SNR_DB / 10), np.float32)


def _average_bands(values: Samples, edges: np.ndarray) -> Samples:
    sums = np.add.reduceat(values[:, : edges[-1]], edges[:-1], axis=1)
    return np.asarray(sums / np.diff(edges), np.float32)


def _compute_level_features(signal: Samples) -> list[Samples]:
    """Return the level of each band in the quietest frames of `signal`, and at both ends."""
    power = _compute_relative_spectra(signal, LEVEL_WINDOW_SAMPLES, LEVEL_HOP_SAMPLES)
    levels = 10 * np.log10(_average_bands(power, LEVEL_BAND_EDGES))
    return [
        *np.quantile(levels, [0.02, 0.1, 0.25], axis=0),
        np.median(levels[:EDGE_FRAMES], axis=0),
        np.median(levels[-EDGE_FRAMES:], axis=0),
    ]


def _compute_partial_features(signal: Samples) -> list[Samples]:
    """Return, per band, statistics of the spectral peaks of `signal` that persist over time."""
    edges = PARTIAL_BAND_EDGES
    power = _compute_relative_spectra(signal, PARTIAL_WINDOW_SAMPLES, PARTIAL_HOP_SAMPLES)
    levels = 10 * np.log10(power[:, : edges[-1]])
    prominence = levels - uniform_filter1d(levels, 17, axis=1)
    frame_levels = power[:, edges[0] :].sum(1)
    # Mains hum persists too, but unlike a note it lasts for the whole clip.
    constant_prominence = np.maximum(0, np.median(prominence, axis=0, keepdims=True))
    varying_prominence = prominence - constant_prominence
    frame_features = []
    for frame_count in (4, 7, 12):
        excess = np.maximum(0, minimum_filter1d(prominence, frame_count, 0) - MIN_PROMINENCE_DB)
        peak_levels = np.where(excess > 2, levels, -MASKING_SNR_DB)
        frame_features += [
            np.sqrt(_average_bands(excess, edges)),
            np.maximum.reduceat(peak_levels, edges[:-1], axis=1),
        ]
    for lag in (4, 8):
        products = varying_prominence * np.roll(varying_prominence, lag, 0)
        frame_features.append(np.arcsinh(_average_bands(products, edges) / 4))
    features = np.concatenate(frame_features, 1)[np.argsort(frame_levels)]
    return [
        np.sqrt(_average_bands(constant_prominence**2, edges))[0],
        features.max(0),
        *(level_group.mean(0) for level_group in np.array_split(features, 3)),
    ]


def compute_music_features(signal: Samples) -> Samples:
    """Return the classifier's input for the clip `signal`; it does not depend on gain."""
    signal = np.resize(signal, max(len(signal), MIN_SIGNAL_SAMPLES))
    signal = signal * 10 ** (-compute_speech_level(compute_frame_levels(signal)) / 20)
    features = [*_compute_level_features(signal), *_compute_partial_features(signal)]
    return np.append(np.concatenate(features), np.log(len(signal))).astype(np.float32)


@cache
def _load_weights() -> dict[str, Samples]:
    with (files("builders.audio") / WEIGHTS_FILE).open("rb") as file:
        return dict(np.load(file))


def compute_music_probability(signal: Samples) -> float:
    """Return the probability that the clip `signal` has background music."""
    weights = _load_weights()
    features = (compute_music_features(signal) - weights["mean"]) / weights["scale"]
    hidden_states = np.maximum(0, features @ weights["hidden_weight"] + weights["hidden_bias"])
    return float(expit(hidden_states @ weights["output_weight"] + weights["output_bias"])[0])


def detect_music(signal: Samples, snr_db: float) -> bool:
    """Return whether the clip `signal`, whose pauses are `snr_db` below its speech, has music."""
    has_silent_pauses = snr_db >= MIN_SILENT_PAUSE_SNR_DB
    return compute_music_probability(signal) >= (
        MIN_PROBABILITY_WITH_SILENT_PAUSES if has_silent_pauses else MIN_MUSIC_PROBABILITY
    )
