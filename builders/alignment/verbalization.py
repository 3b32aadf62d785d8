"""Selects the spoken form of a number or abbreviation that the hypothesis does not spell out.

Once a recogniser has decoded digits, its likelihoods of spelled-out forms are biased towards some
spellings regardless of the audio. The likelihoods are therefore combined with `GraphemeHmm` scores.
"""

from collections.abc import Callable, Sequence

from builders.alignment.verifier import FormLogProbs
from builders.text.languages.base import Language
from builders.text.words import UNKNOWN_FORM, is_verbalized

HMM_SCORE_WEIGHT = 0.1  # relative to the recogniser's log-likelihoods
DEFAULT_FORM_BONUS = 2.0
MIN_MARGIN = 3.0
MIN_MARGIN_WITHOUT_HMM = 5.0

GraphemeScorer = Callable[[Sequence[str]], Sequence[float]]  # returns a score for each phonetic key


def select_spoken_form(
    form_log_probs: Sequence[FormLogProbs],
    score_graphemes: GraphemeScorer | None,
    language: Language,
) -> str | None:
    """Return the best spoken form, or None if it is unknown or its margin is too small.

    `form_log_probs` has one mapping per set of alternatives, and the sets are resolved in order.
    `score_graphemes` is None if no `GraphemeHmm` covers the word. The margin over the second-best
    form must then reach `MIN_MARGIN_WITHOUT_HMM` instead of `MIN_MARGIN`.
    """
    if any(UNKNOWN_FORM in next(iter(log_probs)) for log_probs in form_log_probs):
        return None
    selected_forms = [max(log_probs, key=log_probs.__getitem__) for log_probs in form_log_probs]
    for index in (index for index, log_probs in enumerate(form_log_probs) if len(log_probs) > 1):
        # The audio cannot distinguish homophones: the first spelling, which is the standard one,
        # gets the log-probability of the likeliest.
        spellings_by_key: dict[str, list[str]] = {}
        for spelling in form_log_probs[index]:
            spellings_by_key.setdefault(language.compute_phonetic_key(spelling), []).append(
                spelling
            )
        forms = [spellings[0] for spellings in spellings_by_key.values()]
        scores = [
            max(form_log_probs[index][spelling] for spelling in spellings)
            for spellings in spellings_by_key.values()
        ]
        scores[0] += DEFAULT_FORM_BONUS
        if score_graphemes:
            candidate_texts = (
                " ".join([*selected_forms[:index], form, *selected_forms[index + 1 :]])
                for form in forms
            )
            hmm_scores = score_graphemes(
                [language.compute_phonetic_key(text) for text in candidate_texts]
            )
            scores = [
                score + HMM_SCORE_WEIGHT * hmm_score
                for score, hmm_score in zip(scores, hmm_scores, strict=True)
            ]
        (best_score, selected_forms[index]), *lower_ranked_candidates = sorted(
            zip(scores, forms, strict=True), reverse=True
        )
        if lower_ranked_candidates and not best_score - lower_ranked_candidates[0][0] >= (
            MIN_MARGIN if score_graphemes else MIN_MARGIN_WITHOUT_HMM
        ):
            return None
    spoken_form = " ".join(filter(None, selected_forms))
    return spoken_form if is_verbalized(spoken_form) else None
