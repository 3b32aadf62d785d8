"""Corrects hypothesis words that have the right sounds and the wrong letters."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from scipy.special import softmax

from builders.inference.cached_recognizer import CachedRecognizer
from builders.parsvoice.transcription import NormalizedWord
from builders.speech.hypothesis import Scorer, ScoringRequest
from builders.text.languages.base import Language, Spelling
from builders.text.words import split_punctuation, strip_punctuation

MIN_SPELLING_PROBABILITY = 0.9
# The next three values are in the unit of Zipf frequencies, which is a factor of ten.
# The recogniser writes a word correctly more often than it writes a given homophone.
RECOGNIZED_SPELLING_BONUS = 0.5
# The recogniser is also confident of its misspellings. The limit on the effect of its likelihood
# therefore leaves the choice between two equally frequent words doubtful.
LOG_LIKELIHOOD_WEIGHT, MAX_LIKELIHOOD_EFFECT = 0.1, 0.4
MAX_SCORED_SPELLINGS = 4
# Shorter or rarer words equal the sound of two adjacent words by chance.
MIN_COMPOUND_LETTERS, MIN_COMPOUND_ZIPF = 6, 3.0


def _compute_prior(spelling: Spelling) -> float:
    return spelling.zipf + RECOGNIZED_SPELLING_BONUS * spelling.has_same_letters


def _select_competing_spellings(spellings: Sequence[Spelling]) -> list[Spelling]:
    """Return the `spellings` that the likelihoods could make probable, best prior first."""
    ranked_spellings = sorted(spellings, key=_compute_prior, reverse=True)[:MAX_SCORED_SPELLINGS]
    min_prior = _compute_prior(ranked_spellings[0]) - 1 - MAX_LIKELIHOOD_EFFECT
    return [spelling for spelling in ranked_spellings if _compute_prior(spelling) > min_prior]


def _score_spellings(word: NormalizedWord, texts: Sequence[str]) -> Scorer[list[float]]:
    """Return the effect of the recogniser's likelihood on each of `texts`, which is at most 0."""
    first_part, last_part = word.parts[0], word.parts[-1]
    if first_part.source is not last_part.source:
        return [0.0] * len(texts)
    scored_texts = yield ScoringRequest(
        first_part.source,
        range(first_part.index, last_part.index + 1),
        [text.replace("\u200c", "") for text in texts],  # recognisers rarely output a half-space
    )
    log_likelihoods = [scored_text.log_likelihood for scored_text in scored_texts]
    if not all(map(math.isfinite, log_likelihoods)):
        return [0.0] * len(texts)
    return [
        max(-MAX_LIKELIHOOD_EFFECT, LOG_LIKELIHOOD_WEIGHT * (value - max(log_likelihoods)))
        for value in log_likelihoods
    ]


def _respell_word(
    word: NormalizedWord, language: Language, scores_text: bool
) -> Scorer[NormalizedWord]:
    leading_punctuation, bare_word, trailing_punctuation = split_punctuation(word.text)
    spellings = None if bare_word in language.lexicon else language.find_spellings(bare_word)
    if spellings is None:
        return word
    if not spellings:
        return replace(word, has_doubtful_spelling=True)
    spellings = _select_competing_spellings(spellings)
    texts = [leading_punctuation + spelling.text + trailing_punctuation for spelling in spellings]
    effects = [0.0] * len(texts)
    if scores_text and len(texts) > 1:
        effects = yield from _score_spellings(word, texts)
    probabilities = softmax(
        [
            math.log(10) * (_compute_prior(spelling) + effect)
            for spelling, effect in zip(spellings, effects, strict=True)
        ]
    )
    if probabilities.max() < MIN_SPELLING_PROBABILITY:
        return replace(word, has_doubtful_spelling=True)
    return replace(word, text=texts[probabilities.argmax()])


def _is_misspelt_compound(word: str, next_word: str, language: Language) -> bool:
    """Return whether `word` and `next_word` sound like one word that has other letters."""
    compound = strip_punctuation(word + next_word)
    spellings = language.find_spellings(compound) if len(compound) >= MIN_COMPOUND_LETTERS else None
    return any(
        spelling.zipf >= MIN_COMPOUND_ZIPF and " " not in spelling.text
        for spelling in spellings or ()
    ) and not any(spelling.has_same_letters for spelling in spellings or ())


def respell_words(
    words: Sequence[NormalizedWord], recognizer: CachedRecognizer, language: Language
) -> list[NormalizedWord]:
    """Return `words`, each spelled as the most probable lexicon word of the same sound.

    The probability combines the word's frequency in `language` with its likelihood under
    `recognizer`. Without a spelling of `MIN_SPELLING_PROBABILITY`, a word keeps its text and is
    marked as doubtful. The `parts` of each word keep the recogniser's text.
    """
    respelled_words = recognizer.run_scorers(
        _respell_word(word, language, recognizer.scores_text) for word in words
    )
    for index, (word, next_word) in enumerate(pairwise(respelled_words)):
        if _is_misspelt_compound(word.text, next_word.text, language):
            respelled_words[index] = replace(word, has_doubtful_spelling=True)
    return respelled_words
