"""Words that the local view or a second recogniser does not support stay out of rows."""

import math
import random
import shutil
from dataclasses import replace

import pytest

import parczech4speech
from builders.errors import InputError
from builders.speech.recognizer import Recognition
from builders.speech.recognizers import LOCAL_VIEW_METHOD
from builders.text.languages.registry import find_language
from tests.corpora import read_config_rows, read_release_index
from tests.scripted import ScriptedRecognizer, ScriptedScorer, generate_sentences

DOUBTFUL_WORD = "ale"  # editors change frequent words, and the error model knows that
SENTENCES = generate_sentences(8, seed=3, word_count_range=(8, 10))
SENTENCES[3] = SENTENCES[3].replace(SENTENCES[3].split()[4], DOUBTFUL_WORD)
LINES = [("A", text) for text in SENTENCES]
OTHER_SENTENCES = [*SENTENCES[:3], *SENTENCES[4:]]


class LocalViewScorer(ScriptedScorer):
    """Recognises every word, but its local view supports none of `doubtful_words`."""

    doubtful_words = (DOUBTFUL_WORD,)

    @property
    def record(self):
        return super().record | {"method": LOCAL_VIEW_METHOD}

    def recognize(self, windows):
        for recognition in super().recognize(windows):
            yield Recognition([self.add_posteriors(word) for word in recognition.words])

    def add_posteriors(self, word):
        if word.text in self.doubtful_words:
            return replace(word, confidence=0.6, log_posteriors=(-0.5, -9.0))
        return replace(word, log_posteriors=(-0.015, -0.015))  # typical of live speech


class ContradictingRecognizer(ScriptedRecognizer):
    """Recognises another word in place of `DOUBTFUL_WORD`."""

    def recognize(self, windows):
        for recognition in super().recognize(windows):
            yield Recognition(
                [
                    replace(word, text="vizidivi") if word.text == DOUBTFUL_WORD else word
                    for word in recognition.words
                ]
            )


def find_most_doubtful_word(row, text_column):
    word = max(row["words"], key=lambda word: word["error_probability"])
    return row[text_column][word["char_start"] : word["char_end"]]


def test_a_word_that_only_the_language_prior_supports_rejects_its_sentence(parliament):
    parliament.add(lines=LINES)
    parliament.build(recognizer=LocalViewScorer())
    assert parliament.read_texts() == OTHER_SENTENCES
    rows = read_config_rows(parliament.out, "segmented-all")
    assert rows[3]["reject_reason"] == "doubtful text (error_probability is above 0.12)"
    assert rows[3]["match_score"] == 0
    assert find_most_doubtful_word(rows[3], "true_text") == DOUBTFUL_WORD
    for row in rows:
        expected = 1 - math.prod(1 - word["error_probability"] for word in row["words"])
        assert row["error_probability"] == pytest.approx(expected, abs=1e-3)
    parliament.build(recognizer=LocalViewScorer(), max_error_probability=1)
    assert parliament.read_texts() == SENTENCES
    assert DOUBTFUL_WORD in " ".join(parliament.read_texts("unsegmented")).split()


@pytest.mark.parametrize("seed", range(3))
def test_a_doubtful_word_splits_a_run(parliament, seed):
    rng, sentences = random.Random(seed), [text.split() for text in OTHER_SENTENCES]
    for words in rng.sample(sentences, 2):
        words[rng.randrange(1, len(words) - 1)] = DOUBTFUL_WORD
    parliament.add(lines=[("A", " ".join(words)) for words in sentences])
    parliament.build(recognizer=LocalViewScorer())
    rows = read_config_rows(parliament.out, "unsegmented")
    kept_words = " ".join(row["true_text"] for row in rows).split()
    assert DOUBTFUL_WORD not in kept_words
    assert len(kept_words) >= sum(map(len, sentences)) - 2 * 10  # at worst, both sentences
    assert max(row["error_probability"] for row in rows) <= 0.12


def test_an_uncertain_spelling_of_a_number_is_no_evidence(parliament):
    recognizer, spoken_text = LocalViewScorer(), "Máme tady sto lidí a psa."
    recognizer.doubtful_words = ("sto",)
    lines = [*LINES[:3], ("A", spoken_text.replace("sto", "100"))]
    parliament.add(lines=lines, spoken_items=[*SENTENCES[:3], spoken_text])
    parliament.build(recognizer=recognizer)
    assert parliament.read_texts() == [text for _, text in lines]


def test_a_second_recognizer_rejects_a_word_under_the_default_preset(parliament):
    parliament.add(lines=LINES)
    recognizer = LocalViewScorer()
    recognizer.doubtful_words = ()
    parliament.build(recognizer=recognizer, second_recognizer=ScriptedRecognizer())
    assert parliament.read_texts() == SENTENCES
    parliament.build(recognizer=recognizer, second_recognizer=ContradictingRecognizer())
    assert parliament.read_texts() == OTHER_SENTENCES
    assert DOUBTFUL_WORD not in " ".join(parliament.read_texts("unsegmented")).split()
    assert "second_recognizer" in read_release_index(parliament.out).provenance.models


def test_uncalibrated_probabilities_are_stored_but_are_no_default_condition(parliament):
    parliament.add(lines=LINES)
    parliament.build()
    assert "error_probability" not in str(read_release_index(parliament.out).conditions)
    assert all(
        0 < row["error_probability"] < 1 for row in read_config_rows(parliament.out, "segmented")
    )


def test_the_preset_of_the_paper_refuses_the_keyword(parliament):
    parliament.add(lines=LINES)
    with pytest.raises(InputError, match="--preset paper estimates no probabilities"):
        parliament.build(preset="paper", second_pass=False, max_error_probability=0.1)


@pytest.mark.parametrize("has_book", [False, True])
def test_an_audiobook_word_without_local_support_is_doubtful(library, has_book):
    library.add("Book/1.wav", items=SENTENCES)
    if has_book:
        (library.root / "books/Book/book.txt").write_text(" ".join(SENTENCES))
    probabilities = []
    for doubtful_words in ((), (DOUBTFUL_WORD,)):
        recognizer = LocalViewScorer(revision=str(doubtful_words))
        recognizer.doubtful_words = doubtful_words
        library.build(recognizer=recognizer)
        (row,) = (
            row for row in read_config_rows(library.out, "asr") if row["text"] == SENTENCES[3]
        )
        probabilities.append((row["words"][4]["error_probability"], row["error_probability"]))
    assert probabilities[1][0] > 10 * probabilities[0][0]
    assert probabilities[1][1] > probabilities[0][1]
    assert "error_probability" in str(read_release_index(library.out).conditions)


@pytest.mark.parametrize(
    ("code", "text", "expected"),
    [
        ("en", "It is", True),
        ("en", "we cannot", True),
        ("en", "law is", False),
        ("cs", "it is", False),
    ],
)
def test_contractible_words(code, text, expected):
    assert find_language(code).is_contractible(*text.split()) == expected


@pytest.mark.real_models
def test_an_edit_that_parakeet_repeats_is_rejected(shared_data_directory, tmp_path):
    """The speaker omits "Mr", which the report and the recogniser both write."""
    (tmp_path / "in").mkdir()
    for path in (shared_data_directory / "speech/en/europarl").glob("20081117_020_002_Ryan.*"):
        shutil.copyfile(path, tmp_path / "in" / path.name)
    parczech4speech.build(manifest=tmp_path / "in", language="en", out=tmp_path / "out")
    row = min(read_config_rows(tmp_path / "out", "segmented-all"), key=lambda row: row["start"])
    assert row["match_score"] == 0
    assert row["reject_reason"].startswith("doubtful text")
