"""Removes the quotation marks that a clip's text opens or closes without their partner."""

import regex

from builders.text.punctuation import OPENING_QUOTES_BY_QUOTE

# A single quote is an apostrophe after a letter, or before one in lower case, as in 'tis.
_QUOTE_PATTERN = regex.compile(r"[«»‹›“”„‚‘\"]|(?<![\p{L}\p{N}])['’](?![\p{Ll}\p{N}])")
_APOSTROPHE_PATTERN = regex.compile(r"(?<=[\p{L}\p{N}])['’](?!\p{L})|(?<!\p{L})'(?=[\p{Ll}\p{N}])")


def remove_unpaired_quotes(text: str) -> str:
    """Return `text` without the quotation marks whose partner is outside it.

    A single quote that can be an apostrophe may complete a pair, but is never removed.
    """
    quote_indices = {match.start() for match in _QUOTE_PATTERN.finditer(text)}
    apostrophe_indices = {match.start() for match in _APOSTROPHE_PATTERN.finditer(text)}
    unpaired_indices: list[int] = []
    for index in sorted(quote_indices | apostrophe_indices):
        starts_word = text[index + 1 : index + 2].isalnum() and not text[:index][-1:].strip()
        opening_index = next(
            (
                candidate_index
                for candidate_index in reversed(unpaired_indices)
                if text[candidate_index] in OPENING_QUOTES_BY_QUOTE[text[index]]
                and not _ends_word(text, candidate_index)
            ),
            None,
        )
        if opening_index is None or starts_word:
            unpaired_indices.append(index)
        else:
            unpaired_indices.remove(opening_index)
    removed_indices = quote_indices.intersection(unpaired_indices)
    if not removed_indices:
        return text
    characters = (character for index, character in enumerate(text) if index not in removed_indices)
    return " ".join("".join(characters).split())


def _ends_word(text: str, index: int) -> bool:
    """Return whether the quote at `index` of `text` is attached only to the text before it."""
    return bool(text[:index][-1:].strip()) and not text[index + 1 : index + 2].isalnum()
