"""Converts punctuated text to labels, which are the elements of `PUNCTUATION_MARKS`."""

import re

from builders.parsvoice.text_models.linear import PUNCTUATION_MARKS

_CANONICAL_PUNCTUATION = str.maketrans(",؛!。?…", "،،..؟.")
_TRAILING_PUNCTUATION_PATTERN = re.compile(r"""([.،؟:,؛!。?…]+)([»"')\]]*)$""")


def split_trailing_punctuation(word: str) -> tuple[str, str]:
    """Return `word` without trailing punctuation, and its last punctuation mark in canonical form.

    Word-internal punctuation, as in 3.5, is preserved.
    """
    match = _TRAILING_PUNCTUATION_PATTERN.search(word)
    if not match:
        return word, PUNCTUATION_MARKS[0]
    return word[: match.start()] + match[2], match[1][-1].translate(_CANONICAL_PUNCTUATION)


def extract_punctuation_labels(sentence: str) -> list[tuple[str, str]]:
    """Return each word of `sentence` with its trailing punctuation, which may be empty."""
    labeled_words: list[tuple[str, str]] = []
    for word, punctuation in map(split_trailing_punctuation, sentence.split()):
        if any(map(str.isalnum, word)):
            labeled_words.append((word, punctuation))
        elif labeled_words and punctuation:
            labeled_words[-1] = labeled_words[-1][0], punctuation
    return labeled_words
