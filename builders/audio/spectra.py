"""Short-time power spectra and MFCCs."""

from functools import cache

import numpy as np
from scipy.fft import rfft

from builders.audio.span import FRAME_SAMPLES, SAMPLE_RATE, Samples


def compute_power_spectra(
    signal: Samples, window_length: int, hop_length: int = FRAME_SAMPLES
) -> Samples:
    """Return one power spectrum of `signal` per `hop_length` samples.

    Each Hann window has `window_length` samples and is centred on its hop.
    """
    padded_signal = np.pad(signal, ((window_length - hop_length) // 2, window_length))
    frames = np.lib.stride_tricks.sliding_window_view(padded_signal, window_length)[::hop_length][
        : len(signal) // hop_length
    ]
    spectra = rfft(frames * np.hanning(window_length).astype(np.float32))
    return np.asarray(spectra.real**2 + spectra.imag**2, np.float32)


@cache
def _create_mfcc_matrices(
    bin_count: int, band_count: int, coefficient_count: int
) -> tuple[Samples, Samples]:
    mels = np.log1p(np.linspace(0, SAMPLE_RATE / 2, bin_count) / 700)
    band_centers = np.linspace(mels[1], mels[-1], band_count + 2)
    mel_filters = np.maximum(
        0, 1 - np.abs(mels[:, None] - band_centers[1:-1]) / (band_centers[1] - band_centers[0])
    )
    dct_matrix = np.cos(
        np.pi * np.outer(np.arange(band_count) + 0.5, np.arange(coefficient_count)) / band_count
    )
    return mel_filters.astype(np.float32), dct_matrix.astype(np.float32)


def compute_mfcc(signal: Samples, coefficient_count: int = 13) -> Samples:
    """Return `coefficient_count` MFCCs for each 10 ms frame of `signal`."""
    power = compute_power_spectra(signal, 320)
    mel_filters, dct_matrix = _create_mfcc_matrices(power.shape[1], 24, coefficient_count)
    mel_energies = power @ mel_filters
    return np.asarray(
        np.log(mel_energies + 1e-6 * mel_energies.mean() + 1e-20) @ dct_matrix, np.float32
    )
