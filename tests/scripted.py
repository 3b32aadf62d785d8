"""Test doubles for the speech models, which need no weights.

Synthetic speech has one tone per letter, so the recognizer decodes the actual audio content.
"""

import os
import random
import re
import time
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from pathlib import Path

import numpy as np
import soundfile
import soxr
from rapidfuzz.distance import Levenshtein

from builders.audio.span import SAMPLE_RATE, Span
from builders.speech.embedders import Calibration
from builders.speech.overlap import SpeakerActivity
from builders.speech.recognizer import Fit, Recognition, Word
from builders.text.languages.registry import find_language

ALPHABET = "abcdefghijklmnopqrstuvwxyzáčďéěíňóřšťúůýž"
LETTER_SAMPLES, HOP_SAMPLES = 1120, 160
WORD_END_TONE, SENTENCE_END_TONE = len(ALPHABET), len(ALPHABET) + 1  # tone indices
SPEAKER_FREQUENCIES_HZ = (6000, 6400, 6800, 7200, 7600)


@cache
def _synthesize_tone(tone_index, speaker_index):
    time_seconds = np.arange(LETTER_SAMPLES) / SAMPLE_RATE
    envelope = np.minimum(1, np.minimum(time_seconds, time_seconds[::-1]) * 400)
    amplitude = 0.3 if tone_index < WORD_END_TONE else 0.1
    mixture = np.sin(2 * np.pi * (500 + 100 * tone_index) * time_seconds) + 0.3 * np.sin(
        2 * np.pi * SPEAKER_FREQUENCIES_HZ[speaker_index] * time_seconds
    )
    return amplitude * envelope * mixture * np.hanning(LETTER_SAMPLES) ** 0.5


def synthesize_speech(text, speaker_index=0):
    """Return `text` as tones at 16 kHz, mixed with the frequency of `speaker_index`."""
    tones = []
    for word in text.lower().split():
        tone_indices = [ALPHABET.index(character) for character in word if character in ALPHABET]
        tones += [
            _synthesize_tone(index, speaker_index)
            for index in (*tone_indices, SENTENCE_END_TONE if word[-1] in ".?!" else WORD_END_TONE)
        ]
    return np.concatenate(tones)


def synthesize_items(items, pause_seconds=0.5):
    """Return the signal of `items`, and each item's start and end in seconds.

    An item is a text, a (text, speaker index) pair, a duration of silence in seconds, or an array
    of samples. `pause_seconds` of silence follows each item.
    """
    signals, time_ranges = [np.zeros(SAMPLE_RATE // 2)], []
    for item in items:
        if isinstance(item, int | float):
            item = np.zeros(round(item * SAMPLE_RATE))
        elif not isinstance(item, np.ndarray):
            item = synthesize_speech(item) if isinstance(item, str) else synthesize_speech(*item)
        start_seconds = sum(map(len, signals)) / SAMPLE_RATE
        time_ranges.append((start_seconds, start_seconds + len(item) / SAMPLE_RATE))
        signals += [item, np.zeros(round(pause_seconds * SAMPLE_RATE))]
    signal = np.concatenate(signals)
    return (signal + np.random.default_rng(0).normal(0, 1e-4, len(signal))).astype(
        np.float32
    ), time_ranges


def write_recording(path, items, pause_seconds=0.5, sample_rate=SAMPLE_RATE, **options):
    """Write `items` to `path` at `sample_rate`, and return their time ranges in seconds.

    `pause_seconds` of silence follows each item. `options` are passed to `soundfile.write`.
    """
    signal, time_ranges = synthesize_items(items, pause_seconds)
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, soxr.resample(signal, SAMPLE_RATE, sample_rate), sample_rate, **options)
    return time_ranges


def generate_sentences(count, seed=0, word_count_range=(5, 9)):
    """Return `count` pseudo-word sentences for `seed`, with lengths in `word_count_range`."""
    rng = random.Random(seed)

    def generate_word():
        return "".join(
            rng.choice("klmnprst") + rng.choice("aeou") for _ in range(rng.randint(2, 3))
        )

    return [
        " ".join(generate_word() for _ in range(rng.randint(*word_count_range))).capitalize() + "."
        for _ in range(count)
    ]


def decode_tones(window):
    """Return the timed words that the tones in the audio `window` encode."""
    frames = window[: len(window) // HOP_SAMPLES * HOP_SAMPLES].reshape(-1, HOP_SAMPLES)
    spectra = np.abs(np.fft.rfft(frames))
    peak_tones, is_pure_tone = (
        spectra.argmax(1) - 5,
        spectra.max(1) ** 2 > 0.6 * (spectra**2).sum(1),
    )
    is_loud = spectra.max(1) > 0.05 * spectra.max(initial=0)
    tones = np.where(
        is_pure_tone & is_loud & (peak_tones >= 0) & (peak_tones <= SENTENCE_END_TONE),
        peak_tones,
        -1,
    )
    words, text, start_frame, frame_index = [], "", 0, 0
    for tone, run in groupby(tones.tolist()):
        frame_count = len(list(run))
        if 0 <= tone < WORD_END_TONE and frame_count >= 3:
            start_frame = start_frame if text else frame_index
            text += ALPHABET[tone] * max(1, round(frame_count * HOP_SAMPLES / LETTER_SAMPLES))
        elif tone >= WORD_END_TONE and frame_count >= 3 and text:
            is_sentence_start = not words or words[-1].text.endswith(".")
            word_text = (text.capitalize() if is_sentence_start else text) + "." * (
                tone == SENTENCE_END_TONE
            )
            words.append(
                Word(
                    word_text,
                    Span(start_frame * HOP_SAMPLES, (frame_index + frame_count) * HOP_SAMPLES),
                    0.98,
                )
            )
            text = ""
        frame_index += frame_count
    return words


@dataclass
class ScriptedRecognizer:
    """A recognizer without likelihoods that also acts as its own `RecognizerChoice`."""

    revision: str = "1"
    log: Path | None = None  # every process appends one line per load and per window
    delay_seconds: float = 0.0
    window_seconds = 16.0
    gives_likelihoods = False

    @property
    def record(self):
        """The model name and revision, which identify it in cache keys."""
        return {"name": type(self).__name__, "revision": self.revision}

    def _append_log_entry(self, line):
        if self.log:
            with self.log.open("a") as file:
                print(os.getpid(), line, file=file)

    def read_log_entries(self, event_type):
        """Return the fields of each log line of `event_type`, which is "load" or "window"."""
        lines = self.log.read_text().splitlines() if self.log.exists() else []
        return [line.split() for line in lines if line.split()[1] == event_type]

    def load(self, device):
        """Log the load and return this recognizer; `device` is unused."""
        self._append_log_entry("load")
        return self

    def recognize(self, windows):
        """Yield the recognition of each of `windows`, after `delay_seconds` each."""
        for window in windows:
            self._append_log_entry(f"window {len(window) / SAMPLE_RATE}")
            time.sleep(self.delay_seconds)
            yield Recognition(decode_tones(window))


class ScriptedScorer(ScriptedRecognizer):
    """A scripted recognizer with likelihoods."""

    gives_likelihoods = True

    def fit(self, recognition, words, texts):
        """Score each of `texts` against the word range `words` of `recognition`.

        The log-likelihood is -15 per letter edit, and -5 for a comma where the audio has a period.
        """
        compute_key = find_language("en").compute_phonetic_key
        hypothesis_key = compute_key("".join(recognition.words[index].text for index in words))
        has_period = any(recognition.words[index].text.endswith(".") for index in words)
        return [
            Fit(
                -15.0 * Levenshtein.distance(hypothesis_key, compute_key(re.sub(r"\W", "", text)))
                - 5 * (has_period and "," in text),
                [],
            )
            for text in texts
        ]


class ScriptedEmbedder:
    """A speaker embedder whose dimensions are the powers at the synthetic speaker frequencies."""

    record = {"name": "scripted voices", "revision": "1"}
    calibration = Calibration(0.01, 0.85, 0.9, 0.04, 0.78)

    def load(self, device):
        """Return this embedder; `device` is unused."""
        return self

    def embed(self, clips):
        """Return one unit-length embedding for each of `clips`."""
        embeddings = []
        for clip in clips:
            power, frequencies_hz = (
                np.abs(np.fft.rfft(clip)) ** 2,
                np.fft.rfftfreq(len(clip), 1 / SAMPLE_RATE),
            )
            embeddings.append(
                [
                    power[np.abs(frequencies_hz - speaker_frequency) < 100].sum()
                    for speaker_frequency in SPEAKER_FREQUENCIES_HZ
                ]
            )
        return (embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True)).astype(np.float32)


def predict_all_speech(detector, chunks):
    """Stub for the voice activity `detector`: return probability 1 for each frame of `chunks`."""
    return [np.ones(-(len(chunk) // -512), np.float32) for chunk in chunks]


def predict_no_overlap(detector, windows):
    """Stub for the overlap `detector`: return zero activity for each of `windows`."""
    return [SpeakerActivity(*[bytes(len(window) // HOP_SAMPLES)] * 2) for window in windows]


def run_scorer(scorer, score_texts):
    """Return the result of `scorer`, whose requests are lists of texts for `score_texts`."""
    try:
        texts = next(scorer)
        while True:
            texts = scorer.send(score_texts(texts))
    except StopIteration as stop:
        return stop.value
