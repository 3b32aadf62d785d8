"""Assigns standalone punctuation, which has a space on both sides, to the previous or next word."""

import unicodedata
from collections.abc import Sequence

from builders.text.sentences import SENTENCE_TERMINATORS, has_sentence_terminator
from builders.text.words import strip_punctuation

# For each quote character, the opening quotes that it closes in some language.
OPENING_QUOTES_BY_QUOTE = {
    "»": "«»", "«": "»", "›": "‹", "‹": "›", "”": "“„”", "“": "„", "’": "‘‚", "‘": "‚",
    '"': '"„“', "'": "'", "„": "", "‚": "",
}  # fmt: skip
_DEFAULT_CLOSING_QUOTES = "»›”’"
_CLOSING_PUNCTUATION = SENTENCE_TERMINATORS + ",;:،؛"
_OPENING_PUNCTUATION = "«‹„‚([¿¡"
_DASHES_AND_SIGNS = ("-", "--", *"–—―−ـ<>±≈≤≥~")


def is_opening_punctuation(text: str) -> bool:
    """Return whether `text` consists of opening quotes, opening brackets, ¿ or ¡."""
    return not text.strip(_OPENING_PUNCTUATION)


def is_closing_delimiter(text: str) -> bool:
    """Return whether `text` consists of closing brackets and possible closing quotes."""
    return all(
        OPENING_QUOTES_BY_QUOTE.get(character) or unicodedata.category(character) == "Pe"
        for character in text
    )


def find_opening_chunks(chunks: Sequence[str]) -> set[int]:
    """Return the indices of the `chunks` that are standalone and open a quotation or a bracket.

    A chunk is the text between two spaces. The same quote character opens in one language and
    closes in another, so its role is determined by the quotations that are open at its position.
    """
    opening_indices, open_quotes = set(), set[str]()
    for index, chunk in enumerate(chunks):
        if chunk.isalnum():
            continue
        bare_word = strip_punctuation(chunk)
        for position, character in enumerate(chunk):
            if character in OPENING_QUOTES_BY_QUOTE:
                matching_open_quotes = open_quotes.intersection(OPENING_QUOTES_BY_QUOTE[character])
                if bare_word:
                    is_opening = not strip_punctuation(chunk[:position])
                else:
                    is_opening = not matching_open_quotes and (
                        not index or character not in _DEFAULT_CLOSING_QUOTES
                    )
                open_quotes = (
                    open_quotes | {character} if is_opening else open_quotes - matching_open_quotes
                )
            else:
                is_opening = character in "¿¡" or unicodedata.category(character) == "Ps"
            if is_opening and not bare_word and not position:
                opening_indices.add(index)
    return opening_indices


def count_trailing_chunks(
    gap_chunks: Sequence[str], opening_flags: Sequence[bool], is_terminated: bool
) -> int:
    """Return how many chunks at the start of `gap_chunks` belong to the preceding sentence.

    `gap_chunks` holds the standalone punctuation between two words, and `opening_flags` is true for
    each opening quote or bracket. `is_terminated` is true if a sentence ends at the previous word.
    """
    chunk_count = 0
    for index, chunk in enumerate(gap_chunks):
        if opening_flags[index]:
            break
        if is_terminated and not chunk.strip(".…"):
            # Dots after a terminator denote omitted text, unless they continue a spaced ellipsis.
            if index and chunk_count == index and gap_chunks[index - 1] == chunk == ".":
                chunk_count += 1
        elif (
            chunk[0] in _CLOSING_PUNCTUATION
            or is_closing_delimiter(chunk[0])
            or has_sentence_terminator(chunk)
        ):
            chunk_count, is_terminated = index + 1, is_terminated or has_sentence_terminator(chunk)
        elif is_terminated:
            break
    return chunk_count


def count_leading_chunks(gap_chunks: Sequence[str], opening_flags: Sequence[bool]) -> int:
    """Return how many chunks at the end of `gap_chunks` belong to the following sentence.

    `opening_flags` is true for each chunk that is an opening quote or bracket.
    """
    chunk_count, has_dash = 0, False
    for index in reversed(range(len(gap_chunks))):
        is_first_dash = not has_dash and gap_chunks[index] in _DASHES_AND_SIGNS
        if opening_flags[index] or is_first_dash:
            chunk_count, has_dash = len(gap_chunks) - index, has_dash or is_first_dash
        elif gap_chunks[index].strip(".…"):
            break
    return chunk_count
