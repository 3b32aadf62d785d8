"""Fits the music classifier on speech mixed with music, noise, hum and reverberation.

Usage: python -m scripts.train_music_classifier --speech DIRECTORY... --music DIRECTORY...
The speech must have no music, and the music no speech. `builders/audio/models/README.md` lists
the recordings of the bundled weights.
"""

import argparse
from pathlib import Path

import numpy as np
import soundfile
import soxr
from scipy.fft import irfft, next_fast_len, rfft
from scipy.signal import fftconvolve
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler

from builders.audio.loudness import Loudness, compute_frame_levels, compute_speech_level
from builders.audio.music_detection import WEIGHTS_FILE, compute_music_features
from builders.audio.span import SAMPLE_RATE, to_samples

AUDIO_SUFFIXES = {".flac", ".mp3", ".ogg", ".opus", ".wav"}
MAX_FILE_SECONDS = 60
MARGIN_SAMPLES = to_samples(0.15)
MUSIC_SNR_DB = (5, 26)
ENSEMBLE_SIZE = 4


def read_recordings(directories):
    """Return the first `MAX_FILE_SECONDS` of each audio file under `directories`, at 16 kHz."""
    recordings = []
    for path in sorted(path for directory in directories for path in directory.rglob("*")):
        if path.suffix in AUDIO_SUFFIXES:
            with soundfile.SoundFile(path) as file:
                samples = file.read(MAX_FILE_SECONDS * file.samplerate, "float32", always_2d=True)
                recordings.append(soxr.resample(samples.mean(1), file.samplerate, SAMPLE_RATE))
    return recordings


def split_into_phrases(recording):
    """Return the excerpts of `recording` of 0.6 to 8 s that start and end in a pause."""
    loudness = Loudness(compute_frame_levels(recording))
    pauses = [pause for pause in loudness.find_pauses(loudness.full_span) if pause.seconds >= 0.16]
    return [
        recording[
            max(pause.middle, pause.end - MARGIN_SAMPLES) : min(
                end_pause.middle, end_pause.start + MARGIN_SAMPLES
            )
        ]
        for index, pause in enumerate(pauses)
        for end_pause in pauses[index + 1 : index + 3]
        if 0.6 < (end_pause.start - pause.end) / SAMPLE_RATE < 8
    ]


class Mixer:
    """Generates labelled clips from speech `phrases` and music `pieces`."""

    def __init__(self, phrases, pieces, seed):
        self.phrases, self.pieces, self.rng = phrases, pieces, np.random.default_rng(seed)

    def _choose_item(self, items):
        return items[self.rng.integers(len(items))]

    def _take_excerpt(self, recording, length):
        return recording.take(np.arange(length) + self.rng.integers(len(recording)), mode="wrap")

    def _equalize_signal(self, signal, deviation_db, slope_db=0.0):
        """Apply random gains of `deviation_db`, and a slope of `slope_db` per octave."""
        size = next_fast_len(len(signal), real=True)
        octaves = np.log2(np.linspace(30, 8000, size // 2 + 1, dtype=np.float32) / 30)
        gains_db = self.rng.normal(0, deviation_db, 9) + slope_db * np.arange(9)
        gains = np.interp(octaves, np.arange(9), 10 ** (gains_db / 20)).astype(np.float32)
        return irfft(rfft(signal, size) * gains, size)[: len(signal)]

    def _add_reverberation(self, signal, gain_db):
        decay = np.logspace(0, -3, to_samples(self.rng.uniform(0.2, 0.9)))
        response = self.rng.normal(size=len(decay)) * decay
        response *= 10 ** (gain_db / 20) / np.linalg.norm(response)
        return signal + fftconvolve(signal, response.astype(np.float32))[: len(signal)]

    def _synthesize_tone(self, frequencies, partial_count):
        """Return a harmonic tone with the fundamental `frequencies`, one per sample."""
        partials = np.arange(1, max(2, min(partial_count, int(7000 / frequencies.max())) + 1))
        amplitudes = self.rng.uniform(0.2, 1, len(partials)) / partials ** self.rng.uniform(0, 2)
        period = amplitudes @ np.sin(np.outer(partials, np.arange(1024) * np.pi / 512))
        return period[(np.cumsum(frequencies * 1024 / SAMPLE_RATE) % 1024).astype(int)]

    def _synthesize_melody(self, length):
        """Return a monophonic melody with rests and vibrato, which recorded pieces rarely are."""
        rng, notes = self.rng, []
        base_hz, beat_seconds = 110 * 2 ** rng.uniform(0, 2.7), rng.uniform(0.1, 0.35)
        decay_rate, vibrato = rng.choice([0.5, 2, 6]), rng.choice([0, 0.003, 0.01])
        while sum(map(len, notes)) < length:
            times = np.arange(to_samples(beat_seconds * rng.integers(1, 4))) / SAMPLE_RATE
            pitch = base_hz * 2 ** (rng.integers(12) / 12) * (1 + vibrato * np.sin(35 * times))
            envelope = np.exp(-decay_rate * times) * np.minimum(1, 50 * times[::-1])
            is_rest = bool(notes) and rng.random() < 0.25
            notes.append(self._synthesize_tone(pitch, 12) * envelope * (not is_rest))
        melody = np.concatenate(notes)[:length].astype(np.float32)
        return self._add_reverberation(melody, rng.uniform(-30, -5))

    def _create_music(self, length):
        if self.rng.random() < 0.2:
            return self._synthesize_melody(length)
        speed = 2 ** self.rng.uniform(-0.4, 0.4)
        excerpt = self._take_excerpt(self._choose_item(self.pieces), int(length * speed) + 100)
        return self._equalize_signal(soxr.resample(excerpt, speed, 1, "LQ")[:length], 4)

    def _create_noise(self, length):
        """Return coloured noise with gusts, or the babble of a crowd."""
        rng = self.rng
        if rng.random() < 0.25:
            voices = (self._choose_item(self.phrases) for _ in range(rng.integers(6, 16)))
            return sum(self._take_excerpt(voice, length) / voice.std() for voice in voices)
        gains = 10 ** (rng.normal(0, rng.choice([0, 4]), 2 + length // 8000) / 20)
        envelope = np.interp(np.arange(length) / 8000, np.arange(len(gains)), gains)
        white_noise = rng.standard_normal(length, np.float32)
        return self._equalize_signal(white_noise, 5, rng.uniform(-7, 0)) * envelope

    def create_example(self):
        """Return a clip, and whether it has music."""
        rng = self.rng
        speech = soxr.resample(
            self._choose_item(self.phrases), 2 ** rng.uniform(-0.35, 0.35), 1, "LQ"
        )
        speech = self._equalize_signal(speech, 3)
        levels = compute_frame_levels(speech)
        if rng.random() < 0.4:  # a noise gate, as in a studio production
            gains_db = np.minimum(0, levels - levels.max() + rng.uniform(25, 35))
            gains = 10 ** (np.convolve(gains_db, np.ones(3) / 3, "same") / 10)
            speech = speech * np.interp(
                np.arange(len(speech)) / 160 - 0.5, range(len(gains)), gains
            )
        if rng.random() < 0.25:
            speech = self._add_reverberation(speech, rng.uniform(-25, -6))
        speech = speech * 10 ** (-compute_speech_level(compute_frame_levels(speech)) / 20)
        length, has_music = len(speech), rng.random() < 0.45
        backgrounds = [(self._create_noise(length), rng.uniform(35, 60))]
        if has_music:
            backgrounds.append((self._create_music(length), rng.uniform(*MUSIC_SNR_DB)))
        elif rng.random() < 0.3:
            backgrounds.append((self._create_noise(length), rng.uniform(0, 35)))
        if rng.random() < 0.1:
            hum = self._synthesize_tone(np.full(length, rng.choice([50, 60, 100, 120])), 8)
            backgrounds.append((hum, rng.uniform(25, 50)))
        for background, snr_db in backgrounds:
            speech = speech + background / (background.std() + 1e-9) * 10 ** (-snr_db / 20)
        if rng.random() < 0.03:
            speech = speech.clip(-1, 1)
        return speech.astype(np.float32), has_music and backgrounds[1][0].std() > 1e-6


def fit_weights(features, labels):
    """Return the weights of one network that averages the logits of `ENSEMBLE_SIZE` networks."""
    scaler = StandardScaler().fit(features)
    networks = [
        MLPClassifier((32,), alpha=0.1, early_stopping=True, random_state=seed).fit(
            scaler.transform(features), labels
        )
        for seed in range(ENSEMBLE_SIZE)
    ]
    print("Validation accuracy:", [round(net.best_validation_score_, 3) for net in networks])
    weights = {
        "mean": scaler.mean_,
        "scale": scaler.scale_,
        "hidden_weight": np.hstack([network.coefs_[0] for network in networks]),
        "hidden_bias": np.hstack([network.intercepts_[0] for network in networks]),
        "output_weight": np.vstack([network.coefs_[1] for network in networks]) / ENSEMBLE_SIZE,
        "output_bias": np.mean([network.intercepts_[1] for network in networks], 0),
    }
    return {name: values.astype(np.float32) for name, values in weights.items()}


def main():
    """Generate the examples, fit the classifier and write its weights."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--speech", type=Path, nargs="+", required=True)
    parser.add_argument("--music", type=Path, nargs="+", required=True)
    parser.add_argument("--examples", type=int, default=8000)
    parser.add_argument("--out", type=Path, default=Path("builders/audio") / WEIGHTS_FILE)
    args = parser.parse_args()
    phrases = [
        phrase
        for recording in read_recordings(args.speech)
        for phrase in split_into_phrases(recording)
    ]
    mixer = Mixer(phrases, read_recordings(args.music), seed=0)
    print(f"{len(phrases)} phrases, {len(mixer.pieces)} pieces of music")
    examples = (mixer.create_example() for _ in range(args.examples))
    features, labels = zip(
        *((compute_music_features(clip), has_music) for clip, has_music in examples), strict=True
    )
    np.savez(args.out, **fit_weights(np.array(features), np.array(labels)))


if __name__ == "__main__":
    main()
