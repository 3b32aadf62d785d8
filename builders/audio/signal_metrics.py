"""Signal metrics of a clip. Noise is measured in its pauses, and music also under its speech."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import median_filter

from builders.audio.bandwidth import BandwidthMeter
from builders.audio.loudness import Loudness, compute_speech_level
from builders.audio.music_detection import detect_music
from builders.audio.span import SAMPLE_RATE, Samples, Span, to_samples
from builders.audio.track import Track

REVERB_TAIL_SAMPLES = to_samples(0.6)
TRAILING_SEARCH_SAMPLES = to_samples(1)
LEADING_PAUSE_SAMPLES = to_samples(0.3)
MAX_AUDIBLE_SNR_DB, MIN_REVERB_SNR_DB = 36.0, 22.0
MIN_TONALITY_DB, MIN_LOW_LEVEL_TONALITY_DB = 9.0, 15.0
MAX_MUSIC_SNR_DB = 44.0
TONALITY_WINDOW_SAMPLES = 2048
MAX_SNR_DB = 90.0
LOUDNESS_BLOCK_SAMPLES = to_samples(0.4)


@dataclass(frozen=True, slots=True)
class SignalMetrics:
    """The signal metrics of one clip."""

    snr_db: float
    clipped_share: float
    bandwidth_hz: float
    loudness_lufs: float | None
    has_music: bool


def _compute_background_level(loudness: Loudness, pause: Span) -> float:
    """Return the level in dB of the quietest 50 ms of `pause`, unaffected by breaths or decay."""
    return float(loudness.smoothed_levels[pause.frames].min())


def is_reverberant(loudness: Loudness, position: int) -> bool:
    """Return whether the pause at sample `position` has low-level energy, as from reverberation.

    The level must be `MIN_REVERB_SNR_DB` to `MAX_AUDIBLE_SNR_DB` below the speech level, and more
    than 8 dB above the global noise floor.
    """
    speech_db = compute_speech_level(
        loudness.levels[Span(position - 2 * SAMPLE_RATE, position + 2 * SAMPLE_RATE).frames]
    )
    background_db = _compute_background_level(
        loudness, Span(position - LEADING_PAUSE_SAMPLES, position + LEADING_PAUSE_SAMPLES)
    )
    return (
        max(speech_db - MAX_AUDIBLE_SNR_DB, loudness.global_noise_floor + 8)
        < background_db
        < speech_db - MIN_REVERB_SNR_DB
    )


def _find_background_spans(loudness: Loudness, clip_span: Span) -> list[Span]:
    """Return the spans in which to measure the background of `clip_span`.

    The span after the clip is longer than the one before it, to extend past the reverberation.
    Without any pause, the result is `[clip_span]`.
    """
    full_span = loudness.full_span
    pauses = loudness.find_pauses(
        Span(
            clip_span.start - REVERB_TAIL_SAMPLES,
            full_span.clamp(clip_span.end + REVERB_TAIL_SAMPLES),
        )
    )
    leading_pause = next(
        (pause for pause in pauses if pause.start <= clip_span.start <= pause.end), None
    )
    trailing_pause = next(
        (pause for pause in pauses if pause.start <= clip_span.end <= pause.end), None
    )
    boundary_pauses = [
        leading_pause
        and Span(
            max(leading_pause.start, leading_pause.end - LEADING_PAUSE_SAMPLES), leading_pause.end
        ),
        trailing_pause
        and Span(
            trailing_pause.start,
            min(trailing_pause.end, trailing_pause.start + REVERB_TAIL_SAMPLES),
        ),
    ]
    # Music may start and end with the clip, and is then measurable only in its internal pauses.
    internal_pauses = [
        pause
        for pause in pauses
        if clip_span.start < pause.start
        and pause.end < clip_span.end
        and pause.length >= REVERB_TAIL_SAMPLES
    ]
    quietest_pause = min(
        internal_pauses, key=lambda pause: _compute_background_level(loudness, pause), default=None
    )
    return [span for span in (*boundary_pauses, quietest_pause) if span] or [clip_span]


def _extend_trailing_pause(pause: Span, clip_span: Span) -> Span:
    """Return `pause`, extended to `TRAILING_SEARCH_SAMPLES` if `clip_span` ends in it.

    An echo splits the pause into fragments, and only a later one has the level of the noise.
    """
    is_trailing = clip_span.start < pause.start and clip_span.end <= pause.end
    return Span(pause.start, pause.start + TRAILING_SEARCH_SAMPLES) if is_trailing else pause


def compute_tonality(signal: Samples) -> float:
    """Return the prominence in dB of the strongest stationary spectral peaks of `signal`."""
    signal = np.pad(signal, (0, max(0, TONALITY_WINDOW_SAMPLES - len(signal))))
    frames = np.lib.stride_tricks.sliding_window_view(signal, TONALITY_WINDOW_SAMPLES)[
        :: TONALITY_WINDOW_SAMPLES // 8
    ]
    # The median over time suppresses the decay of the previous word.
    power = np.median(
        np.abs(np.fft.rfft(frames * np.hanning(TONALITY_WINDOW_SAMPLES))) ** 2, axis=0
    )
    levels_db = 10 * np.log10(power + 1e-20)
    # The bins range from 120 Hz, above mains hum, to 4 kHz.
    prominence = (levels_db - median_filter(levels_db, 31))[15:512]
    return float(np.sort(prominence)[-12:].mean())


def compute_clipped_fraction(signal: Samples) -> float:
    """Return the fraction of the samples of `signal` above 80% of its 99.9th-percentile amplitude.

    Clipping concentrates samples there, even after lossy coding and a change of gain.
    """
    magnitude = np.abs(signal)
    near_peak_fraction = np.mean(magnitude > 0.8 * np.quantile(magnitude, 0.999))
    return float(near_peak_fraction) if magnitude.any() else 0.0


def compute_integrated_loudness(signal: Samples) -> float | None:
    """Return the ITU-R BS.1770 loudness of `signal` in LUFS, or None if too short or silent."""
    import pyloudnorm

    if len(signal) <= LOUDNESS_BLOCK_SAMPLES:
        return None
    loudness_lufs = float(pyloudnorm.Meter(SAMPLE_RATE).integrated_loudness(signal))
    return round(loudness_lufs, 1) if np.isfinite(loudness_lufs) else None


def _has_tonal_pauses(track: Track, snr_by_pause: Mapping[Span, float]) -> bool:
    """Return whether the background is tonal. `snr_by_pause` is in dB below the speech level."""
    audible_pauses = [
        pause for pause, snr_db in snr_by_pause.items() if snr_db < MAX_AUDIBLE_SNR_DB
    ]
    # A single audible pause may contain reverberation or a breath, which are tonal too. A short one
    # is ignored, and the pause just before the clip is averaged with the other pauses.
    if (
        len(audible_pauses) == 1 < len(snr_by_pause)
        and audible_pauses[0].length <= LEADING_PAUSE_SAMPLES
    ):
        audible_pauses = (
            list(snr_by_pause) if audible_pauses[0].length == LEADING_PAUSE_SAMPLES else []
        )
    weighted_tonality = sum(
        compute_tonality(track.read(pause)) * pause.length for pause in audible_pauses
    )
    low_level_pauses = (
        pause
        for pause, snr_db in snr_by_pause.items()
        if MAX_AUDIBLE_SNR_DB <= snr_db < MAX_MUSIC_SNR_DB
    )
    return weighted_tonality > MIN_TONALITY_DB * sum(
        pause.length for pause in audible_pauses
    ) or any(
        compute_tonality(track.read(pause)) > MIN_LOW_LEVEL_TONALITY_DB
        for pause in low_level_pauses
    )


def compute_signal_metrics(
    track: Track, loudness: Loudness, bandwidth_meter: BandwidthMeter, clip_span: Span
) -> SignalMetrics:
    """Return the metrics of `clip_span` of `track`, using `loudness` and `bandwidth_meter`."""
    signal, speech_db = (
        track.read(clip_span),
        compute_speech_level(loudness.levels[clip_span.frames]),
    )
    snr_by_pause = {
        pause: speech_db - _compute_background_level(loudness, pause)
        for pause in _find_background_spans(loudness, clip_span)
    }
    snr_db = speech_db - max(
        _compute_background_level(loudness, _extend_trailing_pause(pause, clip_span))
        for pause in snr_by_pause
    )
    return SignalMetrics(
        round(min(snr_db, MAX_SNR_DB), 1),
        round(compute_clipped_fraction(signal), 4),
        bandwidth_meter.get_bandwidth(clip_span),
        compute_integrated_loudness(signal),
        # The classifier is not fitted on faint music, which is measurable only in the pauses.
        _has_tonal_pauses(track, snr_by_pause) or detect_music(signal, snr_db),
    )
