"""The paper's edit distances."""

from rapidfuzz.distance import Levenshtein

from builders.alignment.aligned_word import AlignedWord
from builders.text.languages.base import Language

PUNCTUATION = "¨—·´‘…'(;)!\":?-.,"
_PUNCTUATION_REMOVAL_TABLE = str.maketrans("", "", PUNCTUATION)


def normalize_text(text: str) -> str:
    """Return `text` in lower case, without punctuation and with single spaces."""
    return " ".join(text.lower().translate(_PUNCTUATION_REMOVAL_TABLE).split())


def compute_text_distance(reference: str, hypothesis: str) -> int:
    """Return the character edit distance of the normalised `reference` and `hypothesis`."""
    return Levenshtein.distance(normalize_text(reference), normalize_text(hypothesis))


def compute_word_distance(aligned_word: AlignedWord) -> int:
    """Return the character edit distance of `aligned_word`'s reference and hypothesis.

    An inserted or deleted word costs its length. Punctuation costs 0, as does a word whose
    hypothesis is the empty string.
    """
    reference = "".join(token.text for token in aligned_word.tokens).lower()
    hypothesis = (aligned_word.hypothesis or "").lower()
    if not aligned_word.tokens:
        return len(hypothesis)
    if aligned_word.hypothesis == "" or not reference.strip(PUNCTUATION):
        return 0
    return Levenshtein.distance(
        reference.strip(PUNCTUATION), hypothesis.strip(PUNCTUATION) or hypothesis
    )


def compute_second_pass_distance(
    second_hypothesis: str, first_hypothesis: str, language: Language
) -> float:
    """Return the normalised edit distance (0 to 1) of `second_hypothesis` and `first_hypothesis`.

    A CTC model outputs no digits, so numbers in `first_hypothesis` are verbalised in their base
    form in `language`.
    """
    verbalized_hypothesis = " ".join(
        language.verbalize_word(word.rstrip(".") if word[0].isdigit() else word).default_form
        for word in first_hypothesis.split()
    )
    return Levenshtein.normalized_distance(
        normalize_text(second_hypothesis), normalize_text(verbalized_hypothesis)
    )
