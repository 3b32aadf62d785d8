"""Tests sentence segmentation, and the checks that exclude a hypothesis from `tts`."""

from dataclasses import replace

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

import parsvoice
from builders.alignment.boundaries import Boundary
from builders.alignment.sentence_segmentation import SentenceSegmenter
from builders.audio.span import SAMPLE_RATE, Span
from builders.speech.recognizer import Recognition
from builders.text.language_id import find_likelier_language, has_foreign_letters
from tests.corpora import read_config_rows
from tests.scripted import ScriptedScorer, decode_tones, generate_sentences, synthesize_items

SENTENCE_A, SENTENCE_B, SENTENCE_C, SENTENCE_D = generate_sentences(4, seed=50)
LONG_SENTENCE_CLAUSES = [
    SENTENCE_A[:-1],
    *(text[:-1].lower() for text in generate_sentences(3, seed=51)),
    SENTENCE_B.lower(),
]


def read_column(library, name="text", config="tts"):
    """Return the column `name` of `config` in the release of `library`."""
    return [row[name] for row in read_config_rows(library.out, config)]


def test_duration_bounds_control_segmentation(library):
    library.add("a/1.wav", items=[SENTENCE_C, *LONG_SENTENCE_CLAUSES, SENTENCE_D])
    library.build(duration=(1, 30))
    assert [text.capitalize() for text in read_column(library)] == [
        SENTENCE_C,
        " ".join(LONG_SENTENCE_CLAUSES),
        SENTENCE_D,
    ]
    library.build(duration=(1, 10))
    assert (
        read_column(library) == [SENTENCE_C, SENTENCE_D]
        and max(read_column(library, "duration", "asr")) <= 10
    )
    assert set(read_column(library, "completion_status", "asr")[1:-1]) == {"Clause"}
    texts_with_clauses = parsvoice.ParsVoice(library.out).metadata(allow_clauses=True)["text"]
    assert sorted(" ".join(texts_with_clauses).lower().split()) == sorted(
        " ".join([SENTENCE_C, *LONG_SENTENCE_CLAUSES, SENTENCE_D]).lower().split()
    )
    library.build(duration=(5, 30), allow_clauses=True)
    assert min(read_column(library, "duration", "asr")) >= 5


def test_sentence_truncated_by_file_boundary_is_incomplete(library):
    signal, times = synthesize_items([SENTENCE_A, SENTENCE_B, SENTENCE_C])
    (library.root / "books").mkdir()
    start, end = int((times[0][0] + 0.1) * SAMPLE_RATE), int(times[2][1] * SAMPLE_RATE) - 200
    soundfile.write(library.root / "books/a.wav", signal[start:end], SAMPLE_RATE)
    library.build()
    assert read_column(library, "completion_status", "asr") == [
        "Incomplete",
        "Complete",
        "Incomplete",
    ]


def test_false_start_is_excluded(library):
    library.add(
        "a/1.wav",
        items=[SENTENCE_A, " ".join(SENTENCE_B.split()[:4])[:-1] + ".", SENTENCE_B, SENTENCE_C],
    )
    library.build()
    assert read_column(library) == [SENTENCE_A, SENTENCE_B, SENTENCE_C]


class EditingRecognizer(ScriptedScorer):
    """Applies `edit_words` to the second, third and fourth words of `SENTENCE_B`."""

    def __init__(self, edit_words):
        super().__init__()
        self.edit_words = edit_words

    def recognize(self, windows):
        """Yield the edited hypothesis of each of `windows`."""
        for window in windows:
            words = decode_tones(window)
            texts = [word.text for word in words]
            if (target_text := SENTENCE_B.split()[1]) in texts:
                index = texts.index(target_text)
                words[index : index + 3] = self.edit_words(*words[index : index + 3])
            yield Recognition(words)


@pytest.mark.parametrize(
    "edit_words",
    [
        lambda first, second, third: [replace(first, confidence=0.4), second, third],
        lambda first, second, third: [
            replace(first, text=first.text + "ł", confidence=1.0),
            second,
            third,
        ],
        lambda first, second, third: [
            replace(first, text="xqzvbrt", confidence=0.9),
            second,
            third,
        ],
        lambda first, second, third: [replace(first, span=Span(first.span.start, third.span.end))],
    ],
    ids=["low confidence", "foreign letter", "non-word", "spans omitted words"],
)
def test_one_unreliable_word_excludes_clip(library, edit_words):
    library.add("a/1.wav", items=[SENTENCE_A, SENTENCE_B, SENTENCE_C])
    library.build(recognizer=EditingRecognizer(edit_words))
    assert (
        read_column(library) == [SENTENCE_A, SENTENCE_C]
        and min(read_column(library, "asr_confidence", "asr")) >= 0.89
    )


def test_other_language_is_excluded_and_reported(library):
    library.add(
        "a/1.wav",
        items=[
            SENTENCE_A,
            "The best ones are kept in the cellar.",
            "Nie som si istý či to bude.",
            SENTENCE_B,
        ],
    )
    summary = library.build()
    assert read_column(library, config="asr") == [
        SENTENCE_A,
        SENTENCE_B,
    ] and "is in another language" in str(summary)
    assert {
        "speech in another language (en)",
        "speech in another language (sk)",
    } < summary.hours_lost.keys()


@pytest.mark.parametrize(
    ("language_code", "text", "expected_code"),
    [
        ("cs", "Tento software běží online každý den.", None),
        ("cs", "Vláda dnes predstavila nový plán pre školy.", "sk"),
        ("fa", "Thank you.", "en"),
        ("fa", "من با پایتون و PyTorch کار می‌کنم.", None),
        ("xx", "No list knows this language.", None),
    ],
)
def test_other_language_is_identified(language_code, text, expected_code):
    assert find_likelier_language(text, language_code) == expected_code


def test_a_rare_letter_of_the_language_is_not_foreign():
    assert has_foreign_letters("vzrostła", "cs")
    assert not any(
        map(has_foreign_letters, ("quo", "café", "Noël"), ("cs", "en", "fr"), strict=True)
    )


class StubBoundaryScorer:
    """Returns predefined `logits`, and accepts a sentence start or end at every word."""

    def __init__(self, logits):
        self.compute_end_logit = lambda _, index: logits[index]
        self.is_sentence_start = self.is_sentence_end = self.follows_punctuation = lambda *_: True


@given(
    st.lists(
        st.tuples(st.integers(1, 30), st.sampled_from([0, 2, 5, 25]), st.floats(-8, 4)),
        min_size=1,
        max_size=60,
    ),
    st.integers(4, 30),
)
def test_sentences_partition_words_and_exceed_max_duration_only_without_pauses(words, max_seconds):
    boundaries, position, previous_pause = [], 0, SAMPLE_RATE
    for duration_deciseconds, pause_deciseconds, _ in words:
        end = position + duration_deciseconds * SAMPLE_RATE // 10
        boundaries.append(
            (
                Boundary(position, previous_pause),
                Boundary(end, previous_pause := pause_deciseconds * SAMPLE_RATE // 10),
            )
        )
        position = end + previous_pause
    texts, logits = [f"w{index}" for index in range(len(words))], [logit for *_, logit in words]
    segmenter = SentenceSegmenter(
        texts,
        boundaries,
        StubBoundaryScorer(logits),
        lambda *_: False,
        Span(SAMPLE_RATE, max_seconds * SAMPLE_RATE),
    )
    segments = list(segmenter.generate_sentences(range(len(words))))
    assert np.concatenate([sentence.word_range for sentence in segments]).tolist() == list(
        range(len(words))
    )
    for sentence in segments:
        inner_pauses = [boundaries[index][0].pause_samples for index in sentence.word_range[1:]]
        assert sentence.span.seconds <= (max_seconds if any(inner_pauses) else 30)
