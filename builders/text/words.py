"""Splits punctuation from words, and represents their verbalizations (possible spoken forms)."""

import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

Alternatives = tuple[str, ...]  # the spoken forms of one part of a word, default form first

SPOKEN_SYMBOLS = "§%‰€$£¢¥₹₽₴°&+=×@"
TATWEEL = "\u0640"  # a letter in Unicode, and a dash in Persian text
_SILENT_CHARACTERS = TATWEEL + "\ufe0e\ufe0f"  # emoji variation selectors are in category Mn
UNKNOWN_FORM = "¤"  # placeholder for spoken words that no verbalization rule provides


def is_pronounced(character: str) -> bool:
    """Return whether `character` is alphanumeric, a spoken symbol or a combining mark.

    Vowel signs are combining marks, which `str.isalnum` rejects.
    """
    return character not in _SILENT_CHARACTERS and (
        character.isalnum()
        or character in SPOKEN_SYMBOLS
        or unicodedata.category(character)[0] == "M"
    )


def split_punctuation(word: str) -> tuple[str, str, str]:
    """Split `word` into its leading punctuation, bare word and trailing punctuation.

    A `word` without a pronounced character is returned entirely as leading punctuation.
    """
    if word.isalnum() and TATWEEL not in word:
        return "", word, ""
    pronounced_indices = [index for index, character in enumerate(word) if is_pronounced(character)]
    if not pronounced_indices:
        return word, "", ""
    return (
        word[: pronounced_indices[0]],
        word[pronounced_indices[0] : pronounced_indices[-1] + 1],
        word[pronounced_indices[-1] + 1 :],
    )


def strip_punctuation(word: str) -> str:
    """Return `word` without leading and trailing punctuation."""
    return split_punctuation(word)[1]


def has_digit(text: str) -> bool:
    """Return whether `text` contains a digit of any script."""
    return any(map(str.isdigit, text))


def is_verbalized(text: str) -> bool:
    """Return whether `text` has no digit or symbol. Chinese numerals count as letters."""
    return not any(
        character in SPOKEN_SYMBOLS or unicodedata.category(character)[0] in "NS"
        for character in text
        if character not in "`´^"
    )


def deduplicate_forms(forms: Iterable[str]) -> Alternatives:
    """Return `forms` without duplicates, in order of first occurrence."""
    return tuple(dict.fromkeys(forms))


@dataclass(frozen=True, slots=True)
class Verbalization:
    """The spoken forms of a word: one alternative from each of `parts`, in order."""

    parts: tuple[Alternatives, ...]
    is_literal: bool  # the default form is the word as written
    is_ambiguous: bool = False  # without audio, the default form is no likelier than the others

    @property
    def default_form(self) -> str:
        """The spoken form that consists of the first alternative of each part."""
        return " ".join(alternatives[0] for alternatives in self.parts if alternatives[0])


def _adopt_spellings(
    selected_forms: Sequence[str],
    reference: Sequence[Alternatives],
    hypothesis: Sequence[Alternatives],
    compute_key: Callable[[str], str],
) -> list[str]:
    """Replace each of `selected_forms` by its homophone in `reference` that `hypothesis` has."""
    spelled_text = f" {' '.join(forms[0] for forms in hypothesis if len(forms) == 1)} ".casefold()
    return [
        next(
            (
                form
                for form in alternatives
                if f" {form.casefold()} " in spelled_text
                and compute_key(form) == compute_key(selected_form)
            ),
            selected_form,
        )
        for selected_form, alternatives in zip(selected_forms, reference, strict=True)
    ]


def find_matching_forms(
    reference: Sequence[Alternatives],
    hypothesis: Sequence[Alternatives],
    compute_key: Callable[[str], str],
) -> list[str] | None:
    """Return one form per part of `reference` that matches some verbalization of `hypothesis`.

    Two verbalizations match if the concatenated results of `compute_key` are equal. Among forms
    with one key, the spelling of `hypothesis` is preferred, then the first. Return None if no pair
    matches.
    """
    sequences = reference, hypothesis
    # Depth-first search. State: each sequence's consumed part count and unmatched key suffix.
    stack: list[tuple[tuple[int, int], tuple[str, str], list[str]]] = [((0, 0), ("", ""), [])]
    visited_states = set()
    while stack:
        consumed_counts, unmatched_keys, selected_forms = stack.pop()
        if (consumed_counts, unmatched_keys) in visited_states:
            continue
        visited_states.add((consumed_counts, unmatched_keys))
        sequence_index = (
            1
            if unmatched_keys[0] or (not unmatched_keys[1] and consumed_counts[0] == len(reference))
            else 0
        )
        if consumed_counts[sequence_index] == len(sequences[sequence_index]):
            if not any(unmatched_keys):
                return _adopt_spellings(selected_forms, reference, hypothesis, compute_key)
            continue
        for form in reversed(sequences[sequence_index][consumed_counts[sequence_index]]):
            form_key, other_key = compute_key(form), unmatched_keys[1 - sequence_index]
            prefix_length = min(len(form_key), len(other_key))
            if form_key[:prefix_length] != other_key[:prefix_length]:
                continue
            if sequence_index:
                stack.append(
                    (
                        (consumed_counts[0], consumed_counts[1] + 1),
                        (other_key[prefix_length:], form_key[prefix_length:]),
                        selected_forms,
                    )
                )
            else:
                stack.append(
                    (
                        (consumed_counts[0] + 1, consumed_counts[1]),
                        (form_key[prefix_length:], other_key[prefix_length:]),
                        [*selected_forms, form],
                    )
                )
    return None
