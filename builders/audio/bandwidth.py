"""Measures a recording's bandwidth at its native sample rate, which reveals upsampled audio."""

from array import array
from bisect import bisect_left

import numpy as np
from scipy.fft import rfft

from builders.audio.span import SAMPLE_RATE, Samples, Span

INTERVAL_SECONDS, FRAME_SECONDS = 0.5, 0.016
SPECTRAL_RANGE_DB = 60  # below the spectral peak
SPEECH_RANGE_DB = 10  # below a clip's loudest interval; quieter intervals would measure the noise


class BandwidthMeter:
    """A listener for `open_track`. Call `get_bandwidth` after decoding."""

    def __init__(self) -> None:
        self.elapsed_seconds, self.min_sample_rate = 0.0, 0
        self.midpoint_seconds, self.levels_db, self.bandwidths_hz = (
            array("f"),
            array("f"),
            array("f"),
        )

    def __call__(self, sample_rate: int, block: Samples) -> None:
        """Record the level and bandwidth of each interval of `block`, sampled at `sample_rate`."""
        self.min_sample_rate = min(self.min_sample_rate or sample_rate, sample_rate)
        fft_size = 1 << int(np.log2(sample_rate * FRAME_SECONDS))
        frames = block[: len(block) // fft_size * fft_size].reshape(-1, fft_size)
        interval_count = round(frames.size / sample_rate / INTERVAL_SECONDS)
        if interval_count:
            # The side lobes of this Kaiser window are far below the measured range.
            spectra = rfft(frames * np.kaiser(fft_size, 9).astype(np.float32))
            interval_starts = np.arange(interval_count) * len(frames) // interval_count
            power = np.add.reduceat(spectra.real**2 + spectra.imag**2, interval_starts)
            levels_db = 10 * np.log10(power + 1e-20)
            in_range_mask = levels_db > levels_db.max(1, keepdims=True) - SPECTRAL_RANGE_DB
            self.bandwidths_hz.extend(
                (fft_size // 2 - in_range_mask[:, ::-1].argmax(1)) * sample_rate / fft_size
            )
            self.levels_db.extend(10 * np.log10(power.sum(1) + 1e-20))
            self.midpoint_seconds.extend(
                self.elapsed_seconds
                + interval_starts * fft_size / sample_rate
                + INTERVAL_SECONDS / 2
            )
        self.elapsed_seconds += len(block) / sample_rate

    def get_bandwidth(self, clip_span: Span) -> float:
        """Return the maximum bandwidth in Hz of the speech intervals in `clip_span`, or 0 if none.

        A speech interval is within `SPEECH_RANGE_DB` of the loudest one. Its bandwidth is the
        highest frequency within `SPECTRAL_RANGE_DB` of its spectral peak.
        """
        start, stop = (
            bisect_left(self.midpoint_seconds, position / SAMPLE_RATE)
            for position in (clip_span.start, clip_span.end)
        )
        interval_slice = slice(max(0, min(start, stop - 1)), max(1, stop))
        levels, bandwidths = (
            np.array(self.levels_db[interval_slice]),
            np.array(self.bandwidths_hz[interval_slice]),
        )
        speech_mask = levels >= levels.max(initial=-np.inf) - SPEECH_RANGE_DB
        return round(float(bandwidths[speech_mask].max(initial=0)))
