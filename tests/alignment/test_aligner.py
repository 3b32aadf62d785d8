import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from builders.alignment.aligner import Aligner, create_alignment_tokens
from builders.alignment.forced_alignment import _create_force_aligned_boundary
from builders.alignment.recognition_errors import compute_match_score, describe_mismatch
from builders.alignment.verbalization import select_spoken_form
from builders.alignment.verifier import MIN_VERIFICATION_SCORE, Verifier
from builders.audio.span import Span
from builders.parczech import paper
from builders.speech.recognizer import Fit, Word
from builders.text.languages.registry import find_language
from builders.text.transcript import Token
from tests.scripted import generate_sentences, run_scorer

CZECH = find_language("cs")


def create_czech_tokens(words):
    words = words.split() if isinstance(words, str) else words
    return create_alignment_tokens(words, [True, *(word.endswith(".") for word in words)], CZECH)


def find_matched_pairs(reference, hypothesis):
    return {
        (reference_index, edge.hypothesis.start)
        for edge in Aligner(
            create_czech_tokens(reference), create_czech_tokens(hypothesis), CZECH
        ).compute_edges()
        if edge.is_match
        for reference_index in edge.reference
    }


def generate_words(sentence_count, seed):
    return " ".join(generate_sentences(sentence_count, seed)).split()


@given(
    st.lists(st.sampled_from(["a", "to", "je.", "5", "pět", "ano", "ne", "-"]), max_size=60),
    st.integers(0, 99),
)
def test_edges_cover_every_word_once_in_order(reference, seed):
    hypothesis = random.Random(seed).choices(["a", "to", "je.", "5", "pět", "noa"], k=seed)
    edges = Aligner(
        create_czech_tokens(reference), create_czech_tokens(hypothesis), CZECH
    ).compute_edges()
    assert [index for edge in edges for index in edge.reference] == list(range(len(reference)))
    assert [index for edge in edges for index in edge.hypothesis] == list(range(len(hypothesis)))


@given(st.integers(0, 10**6))
def test_alignment_tolerates_inserted_and_deleted_sentences(seed):
    rng, reference, hypothesis, expected_pairs = (
        random.Random(seed),
        [],
        generate_words(30, seed + 1),
        set(),
    )
    for sentence in map(str.split, generate_sentences(25, seed)):
        occurrence = rng.choices(["both", "reference_only", "hypothesis_only"], [8, 1, 1])[0]
        if occurrence == "both":
            expected_pairs |= {
                (len(reference) + index, len(hypothesis) + index) for index in range(len(sentence))
            }
        reference += sentence * (occurrence != "hypothesis_only")
        hypothesis += sentence * (occurrence != "reference_only")
    assert expected_pairs <= find_matched_pairs(
        reference, hypothesis + generate_words(30, seed + 2)
    )


def test_formulaic_phrase_in_untranscribed_speech_is_not_matched():
    phrase, transcript = "Děkuji panu zpravodaji za slovo.".split(), generate_words(20, 1)
    preceding_speech = phrase + generate_words(25, 2)
    assert (0, len(preceding_speech)) in find_matched_pairs(
        phrase + transcript, preceding_speech + phrase + transcript
    )


def test_search_cost_is_linear_for_three_hours_of_speech(monkeypatch):
    cell_counts, original_search = [], Aligner._search_best_path
    monkeypatch.setattr(
        Aligner,
        "_search_best_path",
        lambda self, reference_range, hypothesis_range: (
            cell_counts.append(len(reference_range) * len(hypothesis_range))
            or original_search(self, reference_range, hypothesis_range)
        ),
    )
    reference = generate_words(4000, 1)
    hypothesis = [word for index, word in enumerate(reference) if index % 17]
    assert len(find_matched_pairs(reference, hypothesis)) >= len(hypothesis) - 5
    assert sum(cell_counts) < 5 * len(reference)


def test_compounds_and_numbers_match_in_both_directions():
    assert (
        len(
            find_matched_pairs(
                "přišlo na hromadu 21 lidí a pět psů", "přišlo nahromadu dvacet jedna lidí a 5 psů"
            )
        )
        == 8
    )


@pytest.mark.parametrize(
    ("reference", "hypothesis"),
    [("7", "šest"), ("šest", "7"), ("125", "126"), ("12", "dvacet jedna"), ("", "dva")],
)
def test_different_number_is_rejected_regardless_of_likelihood(reference, hypothesis):
    result = run_scorer(
        Verifier(CZECH).verify_mismatch(
            create_czech_tokens(reference), create_czech_tokens(hypothesis), list
        ),
        lambda texts: [Fit(0, [])] * len(texts),
    )
    assert result.score == MIN_VERIFICATION_SCORE


def test_spelled_number_must_be_most_likely_form_of_digits():
    def score_texts(texts):
        return [Fit(0 if text == "pěti" else -20, []) for text in texts]

    assert (
        run_scorer(
            Verifier(CZECH).verify_match(
                create_czech_tokens("pěti"), create_czech_tokens("5"), list
            ),
            score_texts,
        ).score
        == 0
    )
    assert (
        run_scorer(
            Verifier(CZECH).verify_match(
                create_czech_tokens("pět"), create_czech_tokens("5"), list
            ),
            score_texts,
        ).score
        == -20
    )


@pytest.mark.parametrize(
    ("digit_score", "spoken_score", "is_accepted"), [(-1, 9, True), (-9, 9, False), (-1, 1, False)]
)
def test_number_mismatch_requires_both_digit_and_spoken_form_margins(
    digit_score, spoken_score, is_accepted
):
    def score_texts(texts):
        log_likelihoods = {"15": digit_score, "50": 0, "patnáct": spoken_score - 20, "padesát": -20}
        return [Fit(log_likelihoods.get(text, -50), []) for text in texts]

    assert (
        run_scorer(
            Verifier(CZECH).verify_mismatch(
                create_czech_tokens("15"), create_czech_tokens("50"), list
            ),
            score_texts,
        ).score
        >= -6
    ) == is_accepted


@pytest.mark.parametrize(
    ("hmm_cost", "log_prob", "expected_form"),
    [
        (90, -3, "dvou set"),
        (0.1, -3, "dvě stě"),
        (15, -3, None),
        (None, -9, "dvě stě"),
        (None, -1, None),
    ],
)
def test_spoken_form_selection_requires_min_margin(hmm_cost, log_prob, expected_form):
    def score_graphemes(keys):
        return [-hmm_cost * 4 * (key != CZECH.compute_phonetic_key("dvou set")) for key in keys]

    form_log_probs = {"dvě stě": 0.0, "dvou set": log_prob}
    assert (
        select_spoken_form([form_log_probs], score_graphemes if hmm_cost else None, CZECH)
        == expected_form
    )


@pytest.mark.parametrize(
    ("language_code", "reference", "hypothesis", "margin", "is_accepted"),
    [
        ("cs", "poničily", "koničili", -23, True), ("cs", "musím", "musí", -5, False),
        ("cs", "ožižlával", "neožižlával", -7, False), ("cs", "", "tedy", -0.5, False),
        ("cs", "zeď", "tuzeď", -13, False), ("cs", "kus je", "pusté", -8, False),
        ("cs", "smetišti", "smětiště", -25, False), ("en", "fruit", "fruits", -4.5, False),
        ("en", "waggon", "wagon", -9, True), ("en", "Hindoos", "Hindus", -14, True),
        ("en", "tanukis", "Tanooki", -4, False),
        ("en", "", "um", -0.1, False), ("en", "the", "the the", -1, False),
    ],
)  # fmt: skip
def test_only_recognition_errors_are_accepted(
    language_code, reference, hypothesis, margin, is_accepted
):
    language = find_language(language_code)
    reference_tokens, hypothesis_tokens = (
        create_alignment_tokens(text.split(), [False] * 3, language)
        for text in (reference, hypothesis)
    )
    confidences = [0.95] * len(hypothesis_tokens)
    mismatch = describe_mismatch(margin, reference_tokens, hypothesis_tokens, confidences, language)
    assert (compute_match_score(mismatch) >= -6) == is_accepted


def test_single_vowel_insertion_is_not_merged_with_next_word():
    edges = Aligner(
        create_czech_tokens("byl ale doma"), create_czech_tokens("byl a ale doma"), CZECH
    ).compute_edges()
    assert [edge.is_match for edge in edges] == [True, False, True, True]


@pytest.mark.parametrize(
    ("reference", "hypothesis", "expected"),
    [
        ("ano , pane", "ano, pane", "ano/ano, ,/None pane/pane"),
        ("ano , pane", "ano, no, pane", "ano/ano, ,/None /no, pane/pane"),
        ("je 5 bodů", "je pět bodů", "je/je 5/None /pět bodů/bodů"),
        ("je 1 . bod", "je 1. bod", "je/je 1/None ./1. bod/bod"),
        ("to to je", "to je", "to/None to/to je/je"),
    ],
)
def test_paper_preset_alignment(reference, hypothesis, expected):
    tokens = [
        Token(str(index), word, word.isalnum(), False, "A", "s")
        for index, word in enumerate(reference.split())
    ]
    aligned_words = paper.align_tokens(
        tokens, [Word(word, Span(0, 1)) for word in hypothesis.split()]
    )
    assert (
        " ".join(
            f"{word.tokens[0].text if word.tokens else ''}/{word.hypothesis}"
            for word in aligned_words
        )
        == expected
    )


@pytest.mark.parametrize(
    ("language_code", "left_word", "right_word"),
    [
        ("cs", "ta", "okna"),
        ("ru", "она", "ушла"),
        ("el", "μού", "είπε"),
        ("fr", "déjà", "été"),
        ("pl", "się", "ubrał"),
    ],
)
def test_no_boundary_is_created_between_two_vowels(language_code, left_word, right_word):
    language = find_language(language_code)
    left_word, right_word = map(language.compute_phonetic_key, (left_word, right_word))
    assert (
        _create_force_aligned_boundary(Span(100, 100), 100, left_word, right_word, None, language)
        is None
    )
    assert _create_force_aligned_boundary(
        Span(100, 100), 100, left_word + "t", right_word, None, language
    )
