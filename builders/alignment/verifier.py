"""Verifies reference words that differ from the hypothesis, by the recogniser's likelihoods."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from rapidfuzz import fuzz
from rapidfuzz.distance import Levenshtein

from builders.alignment.aligner import AlignmentToken, get_alternatives
from builders.alignment.word_evidence import Mismatch
from builders.speech.hypothesis import Scorer, ScoringRequest
from builders.speech.recognizer import Fit, Word
from builders.text.languages.base import Language
from builders.text.numbers import extract_numbers
from builders.text.words import (
    Alternatives,
    deduplicate_forms,
    find_matching_forms,
    has_digit,
    is_verbalized,
    split_punctuation,
    strip_punctuation,
)

MIN_VERIFICATION_SCORE = -100.0
MAX_SIMILAR_FORMS = 3  # per set of alternatives, if the hypothesis is spelled out
MIN_NUMBER_MARGIN = 3.0  # log-likelihood of the reference number over the hypothesis number
NUMBER_MARGIN_WEIGHT = 1.5

# Creates a request to score texts as substitutes for the hypothesis words.
type RequestFactory = Callable[[Sequence[str]], ScoringRequest]
FormLogProbs = dict[str, float]  # each form's log-likelihood minus that of the best form


@dataclass(frozen=True, slots=True)
class VerificationResult:
    """The match `score` of reference words, which is at most 0, and their spoken forms."""

    score: float
    spoken_forms: Sequence[str | None] = ()  # per reference word; None if unknown
    timed_words: Sequence[Word] = ()  # the spoken words with the recogniser's timestamps
    # Per set of alternatives, where the spelling of the hypothesis leaves the form unresolved.
    form_log_probs: Sequence[FormLogProbs] = ()
    mismatch: Mismatch | None = None  # set if `score` is a weighted margin


@dataclass(frozen=True, slots=True)
class _ScoredVerbalization:
    selected_forms: list[str]  # one per set of alternatives
    scored_text: Fit
    form_log_probs: list[FormLogProbs]


def _join_forms_by_word(
    tokens: Sequence[AlignmentToken], selected_forms: Sequence[str]
) -> list[str]:
    form_iterator = iter(selected_forms)
    return [
        " ".join(filter(None, [next(form_iterator) for _ in token.verbalization.parts]))
        for token in tokens
    ]


def _get_known_spoken_forms(
    tokens: Sequence[AlignmentToken], selected_forms: Sequence[str]
) -> list[str | None]:
    return [
        spoken_form if is_verbalized(spoken_form) else None
        for spoken_form in _join_forms_by_word(tokens, selected_forms)
    ]


def _set_initial_case(text: str, is_capitalized: bool) -> str:
    return (text[:1].upper() if is_capitalized else text[:1].lower()) + text[1:]


def _get_trailing_punctuation(token: AlignmentToken) -> str:
    """Return the punctuation after `token`, except the period of an ordinal or abbreviation."""
    punctuation = re.sub(r"[^.,?!،؟]", "", split_punctuation(token.text)[2])
    return punctuation[:1] if token.verbalization.is_literal else punctuation.removeprefix(".")[:1]


def _join_texts(tokens: Sequence[AlignmentToken]) -> str:
    return " ".join(token.text for token in tokens)


def _compute_margin(scored_text: Fit, scored_baseline: Fit) -> float:
    if not math.isfinite(scored_text.log_likelihood) or not math.isfinite(
        scored_baseline.log_likelihood
    ):
        return MIN_VERIFICATION_SCORE
    return max(MIN_VERIFICATION_SCORE, scored_text.log_likelihood - scored_baseline.log_likelihood)


def _generate_spellings(
    reference: Sequence[AlignmentToken],
    hypothesis: Sequence[AlignmentToken],
    spoken_forms: Sequence[str],
) -> Alternatives:
    """Return `spoken_forms` with each casing and punctuation that the recogniser may predict."""
    if not reference:
        return ("",)
    leading_words = [
        word + _get_trailing_punctuation(token)
        for word, token in zip(spoken_forms[:-1], reference, strict=False)
    ]
    text, template_tokens = (
        " ".join([*leading_words, spoken_forms[-1]]).strip(),
        hypothesis or reference,
    )
    is_capitalized, final_punctuation = (
        strip_punctuation(template_tokens[0].text)[:1].isupper(),
        _get_trailing_punctuation(template_tokens[-1]),
    )
    return deduplicate_forms(
        [
            _set_initial_case(text, is_capitalized) + final_punctuation,
            text + _get_trailing_punctuation(reference[-1]),
            text + final_punctuation,
            _set_initial_case(" ".join(spoken_forms).strip(), is_capitalized) + final_punctuation,
        ]
    )


class Verifier:
    """Scores reference tokens against the hypothesis tokens aligned to them, in `language`."""

    def __init__(self, language: Language) -> None:
        self.language = language

    def verify_match(
        self,
        reference: Sequence[AlignmentToken],
        hypothesis: Sequence[AlignmentToken],
        create_request: RequestFactory | None,
    ) -> Scorer[VerificationResult | None]:
        """Verify a `reference` that the aligner matched to `hypothesis`.

        Returns None if their digits differ or they share no spoken form.
        `create_request` is None if the recogniser cannot score text at this position.
        """
        if all(token.has_only_literal_form for token in reference) and all(
            token.verbalization.is_literal for token in hypothesis
        ):
            return VerificationResult(
                0.0,
                _get_known_spoken_forms(
                    reference, [alternatives[0] for alternatives in get_alternatives(reference)]
                ),
            )
        if self._has_different_digits(reference, hypothesis):
            return None
        compute_key, reference_alternatives = (
            self.language.compute_phonetic_key,
            get_alternatives(reference),
        )
        hypothesis_alternatives = [
            alternatives[:1] if token.verbalization.is_literal else alternatives
            for token in hypothesis
            for alternatives in token.verbalization.parts
        ]
        if compute_key(_join_texts(reference)) == compute_key(_join_texts(hypothesis)) and not any(
            token.verbalization.is_literal for token in reference
        ):
            # The texts are equal except for a period, which changes the verbalizations.
            hypothesis_alternatives = reference_alternatives
        selected_forms = find_matching_forms(
            reference_alternatives, hypothesis_alternatives, compute_key
        ) or find_matching_forms(reference_alternatives, get_alternatives(hypothesis), compute_key)
        if selected_forms is None:
            return None
        if not create_request or all(
            len(alternatives) == 1 for alternatives in hypothesis_alternatives
        ):
            return VerificationResult(0.0, _get_known_spoken_forms(reference, selected_forms))
        reference_verbalization = yield from self._select_best_verbalization(
            reference, hypothesis, selected_forms, create_request
        )
        result = VerificationResult(
            0.0,
            _get_known_spoken_forms(reference, reference_verbalization.selected_forms),
            form_log_probs=reference_verbalization.form_log_probs,
        )
        if not all(token.has_only_literal_form for token in reference):
            return result
        # The reference is spelled out, but the speaker may have used another grammatical case.
        initial_forms = find_matching_forms(
            get_alternatives(hypothesis), reference_alternatives, compute_key
        ) or [alternatives[0] for alternatives in get_alternatives(hypothesis)]
        hypothesis_verbalization = yield from self._select_best_verbalization(
            hypothesis, hypothesis, initial_forms, create_request
        )
        return replace(
            result,
            score=min(
                0.0,
                _compute_margin(
                    reference_verbalization.scored_text, hypothesis_verbalization.scored_text
                ),
            ),
        )

    def verify_mismatch(
        self,
        reference: Sequence[AlignmentToken],
        hypothesis: Sequence[AlignmentToken],
        create_request: RequestFactory | None,
    ) -> Scorer[VerificationResult]:
        """Score `reference` against a different `hypothesis`.

        The score is `MIN_VERIFICATION_SCORE` if `create_request` is None, `reference` is only
        punctuation, or the phonetic edit distance is too large. Numbers that differ are compared by
        `_verify_number_mismatch`.
        """
        # A TEI sentence may consist only of punctuation, which has no spoken form to score.
        is_punctuation_only = bool(reference) and not get_alternatives(reference)
        if (
            not create_request
            or is_punctuation_only
            or self._exceeds_max_distance(reference, hypothesis)
        ):
            return VerificationResult(MIN_VERIFICATION_SCORE)
        if self.has_different_number(reference, hypothesis):
            return (yield from self._verify_number_mismatch(reference, hypothesis, create_request))
        selected_forms = [
            self._sort_by_similarity(alternatives, _join_texts(hypothesis))[0]
            for alternatives in get_alternatives(reference)
        ]
        form_log_probs: list[FormLogProbs] = []
        if any(len(alternatives) > 1 for alternatives in get_alternatives(reference)):
            only_similar_forms = all(token.verbalization.is_literal for token in hypothesis)
            best_verbalization = yield from self._select_best_verbalization(
                reference, hypothesis, selected_forms, create_request, only_similar_forms
            )
            selected_forms, form_log_probs = (
                best_verbalization.selected_forms,
                best_verbalization.form_log_probs,
            )
        spellings = _generate_spellings(
            reference, hypothesis, _join_forms_by_word(reference, selected_forms)
        )
        variants = self.language.get_spelling_variants(spellings[0], _join_texts(hypothesis))
        scored_hypothesis, *scored_candidates = yield create_request(
            [_join_texts(hypothesis), *deduplicate_forms([*spellings, *variants])]
        )
        scored_reference = max(
            scored_candidates, key=lambda scored_text: scored_text.log_likelihood
        )
        return VerificationResult(
            min(0.0, _compute_margin(scored_reference, scored_hypothesis)),
            _get_known_spoken_forms(reference, selected_forms),
            scored_reference.words,
            form_log_probs,
        )

    def _verify_number_mismatch(
        self,
        reference: Sequence[AlignmentToken],
        hypothesis: Sequence[AlignmentToken],
        create_request: RequestFactory,
    ) -> Scorer[VerificationResult]:
        """Compare the spoken forms of the numbers in `reference` and `hypothesis`.

        Both are spelled out, because the recogniser favours digits regardless of their value.
        """
        if not has_digit(_join_texts(hypothesis)) or not has_digit(_join_texts(reference)):
            return VerificationResult(MIN_VERIFICATION_SCORE)
        reference_verbalization = yield from self._select_best_verbalization(
            reference,
            hypothesis,
            [alternatives[0] for alternatives in get_alternatives(reference)],
            create_request,
        )
        hypothesis_verbalization = yield from self._select_best_verbalization(
            hypothesis,
            hypothesis,
            [alternatives[0] for alternatives in get_alternatives(hypothesis)],
            create_request,
        )
        spoken_forms = _get_known_spoken_forms(reference, reference_verbalization.selected_forms)
        spoken_margin = _compute_margin(
            reference_verbalization.scored_text, hypothesis_verbalization.scored_text
        )
        # Only the separators differ, as in 434-1 and 434/1.
        if self._extract_numeric_values(reference) == self._extract_numeric_values(hypothesis):
            return VerificationResult(
                0.0 if spoken_margin >= 0 else MIN_VERIFICATION_SCORE,
                spoken_forms,
                reference_verbalization.scored_text.words,
                reference_verbalization.form_log_probs,
            )
        if not all(spoken_forms) or spoken_margin < MIN_NUMBER_MARGIN:
            return VerificationResult(MIN_VERIFICATION_SCORE)
        # Likelihoods of spelled-out forms are biased towards some numbers regardless of the audio,
        # so the margin of the digit strings must also be small.
        scored_reference, scored_hypothesis = yield create_request(
            [_join_texts(reference), _join_texts(hypothesis)]
        )
        score = max(
            MIN_VERIFICATION_SCORE,
            NUMBER_MARGIN_WEIGHT * min(0.0, _compute_margin(scored_reference, scored_hypothesis)),
        )
        return VerificationResult(
            score,
            spoken_forms,
            reference_verbalization.scored_text.words,
            reference_verbalization.form_log_probs,
        )

    def _extract_numeric_values(self, tokens: Sequence[AlignmentToken]) -> list[str]:
        return [
            value
            for token in tokens
            for value in extract_numbers(token.text, self.language.group_separators)
        ]

    def _exceeds_max_distance(
        self, reference: Sequence[AlignmentToken], hypothesis: Sequence[AlignmentToken]
    ) -> bool:
        """Return whether the phonetic edit distance exceeds 12 plus 25% of the shorter key.

        Such a `reference` is rejected without the cost of scoring it against `hypothesis`.
        """
        reference_key, hypothesis_key = (
            self.language.compute_phonetic_key(
                " ".join(token.verbalization.default_form for token in tokens)
            )
            for tokens in (reference, hypothesis)
        )
        return Levenshtein.distance(reference_key, hypothesis_key) > 12 + 0.25 * min(
            len(reference_key), len(hypothesis_key)
        )

    def _has_different_digits(
        self, reference: Sequence[AlignmentToken], hypothesis: Sequence[AlignmentToken]
    ) -> bool:
        """Return whether the digits of `reference` and `hypothesis` denote different numbers.

        Different numbers can share a spoken form: 2-3 and 23 are both "two three".
        """
        language, texts = self.language, (_join_texts(reference), _join_texts(hypothesis))
        spelled_numerals = [
            language.extract_numeral_values(re.sub(r"[\d.,]+", " ", text)) for text in texts
        ]
        # If one side spells out part of the number, as in "5 million", only the verbalizations can
        # be compared.
        if spelled_numerals[0] != spelled_numerals[1] or not all(map(has_digit, texts)):
            return False
        reference_values, hypothesis_values = (
            self._extract_numeric_values(reference),
            self._extract_numeric_values(hypothesis),
        )
        if len(hypothesis_values) > len(reference_values) and any(
            strip_punctuation(token.text).isalpha() for token in hypothesis[1:-1]
        ):
            return False  # such as "3 a 40", a Czech spoken form of 43
        separators = [
            set(re.findall(r"(?<=\d)[-/](?=\d)", text.replace("–", "-"))) for text in texts
        ]
        return (
            reference_values != hypothesis_values
            and not _is_regrouped(reference_values, hypothesis_values)
        ) or (all(separators) and separators[0] != separators[1])

    def has_different_number(
        self, reference: Sequence[AlignmentToken], hypothesis: Sequence[AlignmentToken]
    ) -> bool:
        """Return whether `hypothesis` contains a number that differs from `reference`."""
        extract_numerals = self.language.extract_numeral_values
        reference_has_numerals, hypothesis_has_numerals = (
            any(extract_numerals(token.verbalization.default_form) for token in tokens)
            for tokens in (reference, hypothesis)
        )
        # A word fragment may be misrecognised as a numeral.
        if not hypothesis_has_numerals or (reference and not reference_has_numerals):
            return False
        if self._has_different_digits(reference, hypothesis):
            return True
        return (
            find_matching_forms(
                get_alternatives(reference), get_alternatives(hypothesis), extract_numerals
            )
            is None
        )

    def _sort_by_similarity(self, alternatives: Alternatives, text: str) -> list[str]:
        compute_key = self.language.compute_phonetic_key
        return sorted(
            alternatives,
            key=lambda form: (
                -fuzz.partial_ratio(compute_key(form), compute_key(text)) - len(form) / 10
            ),
        )

    def _select_best_verbalization(
        self,
        tokens: Sequence[AlignmentToken],
        hypothesis: Sequence[AlignmentToken],
        initial_forms: Sequence[str],
        create_request: RequestFactory,
        only_similar_forms: bool = False,
    ) -> Scorer[_ScoredVerbalization]:
        """Return the most likely forms of `tokens`, by greedy search from `initial_forms`.

        Sets of alternatives are resolved from last to first. `only_similar_forms` limits each set
        to the `MAX_SIMILAR_FORMS` forms most similar to `hypothesis`.
        """
        selected_forms, alternative_sets = list(initial_forms), get_alternatives(tokens)
        form_log_probs: list[FormLogProbs] = [{} for _ in alternative_sets]
        best_scored_text = Fit(-math.inf, [])
        for index in reversed(
            [index for index, alternatives in enumerate(alternative_sets) if len(alternatives) > 1]
            or [0]
        ):
            forms = (
                self._sort_by_similarity(alternative_sets[index], _join_texts(hypothesis))[
                    :MAX_SIMILAR_FORMS
                ]
                if only_similar_forms
                else alternative_sets[index]
            )
            candidates = [
                [*selected_forms[:index], form, *selected_forms[index + 1 :]] for form in forms
            ]
            scored_texts = yield create_request(
                [
                    _generate_spellings(
                        tokens, hypothesis, _join_forms_by_word(tokens, candidate_forms)
                    )[0]
                    for candidate_forms in candidates
                ]
            )
            best_scored_text, selected_forms = max(
                zip(scored_texts, candidates, strict=True), key=lambda pair: pair[0].log_likelihood
            )
            form_log_probs[index] = {
                form: _compute_margin(scored_text, best_scored_text)
                for form, scored_text in zip(forms, scored_texts, strict=True)
            }
        return _ScoredVerbalization(selected_forms, best_scored_text, form_log_probs)


def _is_regrouped(reference_values: Sequence[str], hypothesis_values: Sequence[str]) -> bool:
    """Return whether the values differ only in digit grouping.

    A recogniser may write 30 000 as two words, a date as three, or a time as one.
    """
    shorter_values, longer_values = sorted((reference_values, hypothesis_values), key=len)
    is_thousands = all(len(group) == 3 or group == "0" for group in longer_values[1:])
    if len(shorter_values) != 1 or len(longer_values) < 2:
        return False
    joined_digits = longer_values[0] + "".join(group.zfill(3) for group in longer_values[1:])
    return (is_thousands and shorter_values[0] == joined_digits) or (
        len(longer_values) <= 3 and shorter_values[0] == ".".join(longer_values)
    )
