"""Tones, long pauses and garbled hypotheses, which must not be in a row that omits them."""

from dataclasses import replace

import numpy as np
import pytest

from builders.audio.span import Span
from builders.audio.tones import find_tones
from builders.audio.track import open_track
from builders.speech.recognizer import Recognition
from tests.corpora import read_config_rows
from tests.scripted import (
    ScriptedScorer,
    decode_tones,
    generate_sentences,
    synthesize_speech,
    write_recording,
)

SENTENCES = generate_sentences(4, seed=5, word_count_range=(8, 8))


def synthesize_bleep(seconds, frequencies_hz=(5200,)):
    """Return a tone; the scripted recognizer decodes no letter from the default frequency."""
    times = np.arange(round(seconds * 16_000)) / 16_000
    return 0.2 * sum(np.sin(2 * np.pi * frequency_hz * times) for frequency_hz in frequencies_hz)


def insert_sound(sentence, word_index, sound):
    words = sentence.split()
    parts = (" ".join(words[:word_index]), " ".join(words[word_index:]))
    before, after = (synthesize_speech(part) if part else [] for part in parts)
    return np.concatenate([before, sound, after])


@pytest.mark.parametrize("frequencies_hz", [(1000,), (440,), (853, 960), (700, 2100, 3500)])
@pytest.mark.parametrize("seconds", [0.22, 1.5])
def test_tone_is_found_but_a_gliding_pitch_is_not(tmp_path, frequencies_hz, seconds):
    glide = 0.2 * np.sin(np.cumsum(np.linspace(400, 520, 6000)) * 2 * np.pi / 16_000)
    items = [SENTENCES[0], synthesize_bleep(seconds, frequencies_hz), glide, SENTENCES[1]]
    time_ranges = write_recording(tmp_path / "a.wav", items)
    with open_track(tmp_path / "a.wav") as track:
        (tone,) = find_tones(track)
    assert (tone.start / 16_000, tone.end / 16_000) == pytest.approx(time_ranges[1], abs=0.03)


@pytest.mark.parametrize(
    ("word_index", "sound"),
    [
        (4, synthesize_bleep(0.3)),
        (8, synthesize_bleep(0.25)),
        (4, np.zeros(4 * 16_000)),
        (4, np.zeros(20 * 16_000)),
    ],
    ids=["bleep", "final bleep", "pause", "long pause"],
)
def test_no_row_contains_an_interruption(parliament, word_index, sound):
    interrupted = insert_sound(SENTENCES[1], word_index, sound)
    parliament.add(
        lines=[("A", text) for text in SENTENCES[:3]],
        spoken_items=[SENTENCES[0], interrupted, SENTENCES[2]],
    )
    parliament.build()
    assert parliament.read_texts() == [SENTENCES[0], SENTENCES[2]]
    start_seconds = parliament.time_ranges[1][0]
    words_before = synthesize_speech(" ".join(SENTENCES[1].split()[:word_index]))
    middle_seconds = start_seconds + (len(words_before) + len(sound) / 2) / 16_000
    runs = read_config_rows(parliament.out, "unsegmented")
    assert runs
    assert not any(row["start"] < middle_seconds < row["end"] for row in runs)


@pytest.mark.parametrize("is_persistent", [False, True])
def test_window_in_capitals_is_decoded_again_or_omitted(library, is_persistent):
    garbled_word = SENTENCES[1].split()[3]

    class GarblingRecognizer(ScriptedScorer):
        window_seconds = 12.0

        def recognize(self, windows):
            for window in windows:
                words = decode_tones(window)
                if garbled_word in [word.text for word in words] and (
                    is_persistent or not self.has_garbled
                ):
                    self.has_garbled = True
                    words = [replace(word, text="NON" + word.text.upper()) for word in words]
                yield Recognition(words)

        has_garbled = False

    library.add("a/1.wav", items=[*SENTENCES, *generate_sentences(3)])
    library.build(recognizer=GarblingRecognizer())
    text = " ".join(row["text"] for row in read_config_rows(library.out, "asr"))
    assert "NON" not in text
    assert SENTENCES[3] in text
    assert (SENTENCES[1].lower() in text.lower()) != is_persistent


def test_recognizer_that_writes_only_capitals_is_not_garbled(parliament):
    class UppercaseRecognizer(ScriptedScorer):
        def recognize(self, windows):
            for words in map(decode_tones, windows):
                yield Recognition([replace(word, text=word.text.upper()) for word in words])

    parliament.add(lines=[("A", text) for text in SENTENCES])
    parliament.build(recognizer=UppercaseRecognizer())
    assert parliament.read_texts() == SENTENCES


def test_audiobook_sentence_with_a_bleep_is_dropped_and_counted(library):
    interrupted = insert_sound(SENTENCES[1], 4, synthesize_bleep(0.3))
    library.add("a/1.wav", items=[SENTENCES[0], interrupted, SENTENCES[2]])
    summary = library.build()
    texts = [row["text"] for row in read_config_rows(library.out, "asr")]
    assert texts == [SENTENCES[0], SENTENCES[2]]
    assert "speech with a bleep" in str(summary)


@pytest.mark.parametrize("delay_seconds", [0.4, 0.7])
def test_sentence_before_applause_is_cut_in_the_pause(parliament, delay_seconds):
    last_word = SENTENCES[1].split()[-1]

    class LateRecognizer(ScriptedScorer):
        def recognize(self, windows):
            for window in windows:
                yield Recognition([delay_word(word, len(window)) for word in decode_tones(window)])

    def delay_word(word, sample_count):
        end = min(sample_count, word.span.end + round(delay_seconds * 16_000))
        return (
            replace(word, span=Span(word.span.end - 800, end)) if word.text == last_word else word
        )

    applause = np.random.default_rng(0).normal(0, 0.08, 3 * 16_000)
    parliament.add(
        lines=[("A", text) for text in SENTENCES[:3]],
        spoken_items=[*SENTENCES[:2], applause, SENTENCES[2]],
    )
    parliament.build(recognizer=LateRecognizer())
    assert parliament.read_texts() == SENTENCES[:3]
    end_seconds = read_config_rows(parliament.out, "segmented")[1]["end"]
    assert parliament.time_ranges[1][1] < end_seconds < parliament.time_ranges[2][0]
