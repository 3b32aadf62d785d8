"""Tests of the music and noise metrics, on speech and music that the classifier was not fitted on."""

import numpy as np
import pytest

from builders.audio.decode import decode_audio
from builders.audio.music_detection import compute_music_probability, detect_music
from builders.audio.span import SAMPLE_RATE
from scripts.train_music_classifier import Mixer, split_into_phrases
from tests.corpora import read_config_rows
from tests.scripted import generate_sentences, synthesize_speech


@pytest.fixture(scope="module")
def phrases(shared_data_directory):
    recording = decode_audio(shared_data_directory / "speech/fa/ephesians/1.mp3")
    return [
        phrase
        for phrase in split_into_phrases(recording[20 * SAMPLE_RATE : 80 * SAMPLE_RATE])
        if len(phrase) > 2 * SAMPLE_RATE
    ][:10]


@pytest.mark.parametrize("piece", ["strings-brahms.ogg", "jazz-vibe-ace.ogg"])
def test_music_is_detected_under_speech(shared_data_directory, phrases, piece):
    music = decode_audio(shared_data_directory / "music" / piece)[5 * SAMPLE_RATE :]
    flags = []
    for phrase in phrases:
        background = music[: len(phrase)]
        flags.append(detect_music(phrase + background * phrase.std() / background.std() / 8, 20))
    assert np.mean(flags) >= 0.8
    assert not any(detect_music(phrase, 20) for phrase in phrases)


def test_probability_is_independent_of_gain_and_defined_for_any_clip(phrases):
    probability = compute_music_probability(phrases[0])
    assert compute_music_probability(phrases[0] / 30) == pytest.approx(probability, abs=0.01)
    for clip in np.zeros(1600, np.float32), phrases[0][:1600]:
        assert 0 <= compute_music_probability(clip) <= 1


def test_training_examples_have_both_labels_and_are_finite(phrases):
    mixer = Mixer(phrases, [np.sin(np.arange(SAMPLE_RATE, dtype=np.float32))], seed=0)
    clips, labels = zip(*(mixer.create_example() for _ in range(10)), strict=True)
    assert set(labels) == {True, False}
    assert all(np.isfinite(clip).all() for clip in clips)


def test_an_echo_that_interrupts_the_pause_is_not_noise(library):
    times = np.arange(int(0.8 * SAMPLE_RATE)) / SAMPLE_RATE
    envelope = np.where(times // 0.05 % 6 == 5, 0.02, 0.005)
    echo = np.random.default_rng(0).normal(0, envelope)
    sentences = generate_sentences(2)
    library.add(
        "a/1.wav", items=[np.concatenate([synthesize_speech(sentences[0]), echo]), sentences[1]]
    )
    library.build()
    assert read_config_rows(library.out, "asr")[0]["snr_db"] > 50
