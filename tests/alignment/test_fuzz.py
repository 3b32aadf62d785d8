"""Fuzzes the tokenizer, number verbalization and aligner in every supported language."""

import random

import pytest
from unicode_rbnf import RbnfEngine

from builders.alignment.aligner import Aligner, create_alignment_tokens
from builders.alignment.verifier import Verifier
from builders.speech.recognizer import Fit
from builders.speech.recognizers import PARAKEET_LANGUAGES
from builders.text.languages.registry import find_language
from builders.text.tokenizer import tokenize_passages
from builders.text.transcript import Passage, group_into_words, join_tokens
from builders.text.words import is_verbalized, strip_punctuation
from tests.scripted import run_scorer

WORD_FRAGMENTS = (
    "0 0. 1 5 12 00 007 1998 1000000 1234567890123 . , : - − – / % § $ € ° ¥ tzv tzv. Mr a I IV V km "
    "½ ² ۱ ३ ① č ' ( ) st s pm million x _ \u0301 中 ℃ m2 am ام"
).split()
LANGUAGE_CODES = {*PARAKEET_LANGUAGES, *RbnfEngine.get_supported_languages(), "xx", "ur"}


def align_and_verify(reference, hypothesis, language):
    """Return the lowest verification score of `reference` aligned to `hypothesis`."""
    tokens = tokenize_passages([Passage("A", " ".join(reference))], "t", language)
    reference_words = [join_tokens(word) for word in group_into_words(tokens, language)]
    reference_tokens, hypothesis_tokens = (
        create_alignment_tokens(words, [True] + [False] * 99, language)
        for words in (reference_words, hypothesis)
    )
    verifier, results = Verifier(language), []
    for edge in Aligner(reference_tokens, hypothesis_tokens, language).compute_edges():
        token_groups = (
            reference_tokens[edge.reference.start : edge.reference.stop],
            hypothesis_tokens[edge.hypothesis.start : edge.hypothesis.stop],
        )
        score_texts = lambda texts: [Fit(-float(index), []) for index in range(len(texts))]  # noqa: E731
        results.append(
            (edge.is_match and run_scorer(verifier.verify_match(*token_groups, list), score_texts))
            or run_scorer(verifier.verify_mismatch(*token_groups, list), score_texts)
        )
    assert all(
        is_verbalized(spoken_form or "")
        for result in results
        for spoken_form in result.spoken_forms
    )
    assert is_verbalized(language.get_default_spoken_text(reference) or "")
    return min((result.score for result in results), default=0)


@pytest.mark.parametrize(
    "language_code", sorted(code for code in LANGUAGE_CODES if "_" not in code)
)
def test_random_words_raise_no_exception(language_code):
    rng, language = random.Random(language_code), find_language(language_code)

    def generate_word():
        return "".join(rng.choices(WORD_FRAGMENTS, k=rng.choice([1, 1, 2, 2, 3])))

    for _ in range(150 if language_code in ("cs", "en", "fa") else 12):
        reference = [generate_word() for _ in range(rng.randint(1, 3))]
        hypothesis = [
            rng.choice(
                [word, word.strip(".-"), word.replace(",", "."), word + ".", generate_word()]
            )
            for word in reference
        ]
        align_and_verify(reference, list(filter(strip_punctuation, hypothesis)), language)


@pytest.mark.parametrize(
    ("language_code", "reference", "hypothesis", "is_match"),
    [
        ("cs", "tzv.", "tzv", True), ("cs", "1,5", "1.5", True), ("cs", "-5", "5", False),
        ("cs", "30 000", "30 000", True), ("cs", "5 000 000", "5 milionů", True),
        ("pl", "0.", "0", True), ("uk", "0.", "0", True), ("en", "2.5%", "25%", False),
        ("en", "12.5", "125", False), ("en", "2-3", "23", False), ("en", "15", "1.5", False),
        ("en", "1,200", "1200", True), ("en", "7:00", "7", True),
        ("en", "10:30", "10.30", True), ("en", "2-3", "2 to 3", True), ("de", "2,5", "25", False),
        ("en", ".5%", "5%", False), ("en", ".5", "0.5", True), ("en", "-$5", "$5", False),
        ("cs", "–5", "5", False), ("en", "<5", "5", False), ("de", "5", "±5", False),
        ("en", "50¢", "50", False), ("en", "2.5-million", "25-million", False),
        ("en", "10²", "102", False), ("en", "we're", "were", False), ("en", "it's", "its", True),
    ],
)  # fmt: skip
def test_numbers_match_only_if_values_are_equal(language_code, reference, hypothesis, is_match):
    score = align_and_verify(
        ["za", *reference.split(), "rok"],
        ["za", *hypothesis.split(), "rok"],
        find_language(language_code),
    )
    assert (score == 0) == is_match
