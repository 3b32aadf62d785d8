"""Writes one scripted recording of any duration, and builds it with either pipeline."""

from unittest.mock import patch

import numpy as np
import soundfile

import parczech4speech
import parsvoice
from builders.audio.span import SAMPLE_RATE
from tests.scripted import (
    ScriptedEmbedder,
    ScriptedScorer,
    generate_sentences,
    predict_all_speech,
    predict_no_overlap,
    synthesize_speech,
)


def write_long_recording(directory, hours):
    """Write a recording of `hours` and its transcript to `directory`; return the sentence count."""
    (directory / "books").mkdir(parents=True)
    noise, texts = np.random.default_rng(0).normal(0, 1e-4, 10 * SAMPLE_RATE), []
    pause = np.zeros(SAMPLE_RATE // 4)
    with soundfile.SoundFile(directory / "books/long.wav", "w", SAMPLE_RATE, 1) as file:
        while file.frames < hours * 3600 * SAMPLE_RATE:
            texts += generate_sentences(1, seed=len(texts))
            signal = np.concatenate([pause, synthesize_speech(texts[-1]), pause])
            file.write(signal + noise[: len(signal)])
    (directory / "long.txt").write_text("\n".join(texts))
    (directory / "pairs.csv").write_text("audio,transcript\nbooks/long.wav,long.txt\n")
    return len(texts)


@patch("builders.speech.overlap.OverlapDetector.predict_activity", predict_no_overlap)
def build_long_recording(directory, corpus):
    """Build `directory` with the pipeline `corpus`; return the default config's row count."""
    options = {"out": directory / corpus, "recognizer": ScriptedScorer(), "device": "cpu"}
    if corpus == "czech":
        summary, config = (
            parczech4speech.build(manifest=directory / "pairs.csv", **options),
            "segmented",
        )
    else:  # tones are non-speech to the real detector, and have many samples near their peak
        options |= {"speaker_model": ScriptedEmbedder(), "language": "cs", "max_clipped_share": 0.1}
        with patch("builders.speech.silero.Silero.detect_speech", predict_all_speech):
            summary, config = parsvoice.build(directory / "books", **options), "tts"
    return sum(counts.rows for counts in summary.index.configs[config].counts.values())
