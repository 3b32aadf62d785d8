"""Sentences that are read in another order than written are moved to where they are spoken."""

import random

import pytest

import parczech4speech
from builders.alignment.sentence_order import sort_into_spoken_order
from builders.audio.span import Span
from builders.speech.recognizer import Word
from builders.text.languages.registry import find_language
from builders.text.tokenizer import tokenize_passages
from builders.text.transcript import Passage, join_tokens
from tests.corpora import read_config_rows
from tests.scripted import ScriptedScorer, generate_sentences, write_recording

ENGLISH = find_language("en")


def sort_text(passages, spoken_sentences):
    words = [Word(text, Span(0, 1)) for text in " ".join(spoken_sentences).split()]
    tokens = tokenize_passages(passages, "t", ENGLISH)
    return join_tokens(sort_into_spoken_order(tokens, words, ENGLISH))


@pytest.mark.parametrize("seed", range(5))
def test_any_order_is_restored(seed):
    sentences = generate_sentences(30, seed)
    spoken_sentences = random.Random(seed).sample(sentences, len(sentences))
    assert sort_text([Passage("A", " ".join(sentences))], spoken_sentences) == " ".join(
        spoken_sentences
    )


def test_a_short_sentence_moves_with_its_note():
    *body, note = generate_sentences(7)
    spoken_sentences = [*body[:2], "Yes.", note, "No.", *body[2:]]
    text = " ".join([*body, "Yes.", note, "No."])
    assert sort_text([Passage("A", text)], spoken_sentences) == " ".join(spoken_sentences)


def test_a_sentence_is_not_moved_into_the_speech_of_another_speaker():
    *body, quotation = generate_sentences(7)
    passages = [Passage("A", " ".join(body)), Passage("B", quotation)]
    assert sort_text(passages, [*body[:2], quotation, *body[2:]]) == " ".join([*body, quotation])


def test_chapters_in_another_order_are_kept(tmp_path, stub_overlap_detector):
    sentences = generate_sentences(24)
    # The slow pace puts both ends of the recording outside the first recognized windows.
    write_recording(tmp_path / "in" / "a.wav", [*sentences[14:], *sentences[:14]])
    (tmp_path / "in" / "a.txt").write_text(" ".join(sentences))
    parczech4speech.build(
        manifest=tmp_path / "in",
        language="xx",
        out=tmp_path / "out",
        recognizer=ScriptedScorer(),
        device="cpu",
        workers=1,
    )
    rows = read_config_rows(tmp_path / "out", "segmented")
    assert sorted(row["true_text"] for row in rows) == sorted(sentences)
