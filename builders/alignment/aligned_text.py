"""The reference text of aligned words: its tokens, word timings and spoken form."""

from collections.abc import Iterable, Sequence

from builders.alignment.aligned_word import AlignedWord
from builders.alignment.error_model import combine_probabilities
from builders.audio.span import Span, split_proportionally
from builders.text.languages.base import restore_punctuation
from builders.text.transcript import Token, join_tokens
from builders.text.words import strip_punctuation


def get_tokens(words: Sequence[AlignedWord]) -> list[Token]:
    """Return the reference tokens of `words`, in order."""
    return [token for word in words for token in word.tokens]


def compute_token_spans(word: AlignedWord) -> list[Span | None]:
    """Return the span of each token of `word`, or None for punctuation and untimed tokens.

    The tokens of a word such as `353/2003` divide its span in proportion to their lengths.
    """
    if not word.span or len(word.tokens) == 1:
        return [word.span] * len(word.tokens)
    spans = split_proportionally(
        word.span, [len(token.text) * token.is_word for token in word.tokens]
    )
    return [span if token.is_word else None for token, span in zip(word.tokens, spans, strict=True)]


def locate_words(words: Sequence[AlignedWord]) -> tuple[list[Span | None], list[tuple[int, int]]]:
    """Return the span and the character range in the text of each word token of `words`."""
    character_ranges: list[tuple[int, int]] = []
    spans: list[Span | None] = []
    offset = 0
    for word in words:
        for token, span in zip(word.tokens, compute_token_spans(word), strict=True):
            if token.is_word:
                character_ranges.append((offset, offset + len(token.text)))
                spans.append(span)
            offset += len(token.text) + (not token.no_space_after)
    return spans, character_ranges


def _group_by_word_token(words: Sequence[AlignedWord]) -> list[list[AlignedWord]]:
    """Return, for each word token of `words`, the aligned words that count for it.

    An insertion or a symbol has no word token, so it counts for the next word token, or at the end
    of `words` for the last one.
    """
    groups: list[list[AlignedWord]] = []
    pending_words: list[AlignedWord] = []
    for word in words:
        pending_words.append(word)
        if token_count := sum(token.is_word for token in word.tokens):
            groups += [pending_words] * token_count
            pending_words = []
    return [*groups[:-1], groups[-1] + pending_words] if groups else []


def compute_word_scores(words: Sequence[AlignedWord]) -> list[float | None]:
    """Return the score of each word token of `words`; their minimum is `match_score`."""
    return [find_min_score(word.score for word in group) for group in _group_by_word_token(words)]


def compute_word_error_probabilities(words: Sequence[AlignedWord]) -> list[float | None]:
    """Return the error probability of each word token of `words`."""
    return [
        combine_probabilities(word.error_probability for word in group)
        for group in _group_by_word_token(words)
    ]


def find_min_score(scores: Iterable[float | None]) -> float | None:
    """Return the minimum of `scores` rounded to two decimals, or None if every score is None."""
    return min((round(score, 2) for score in scores if score is not None), default=None)


def format_spoken_word(
    word: str, spoken_form: str, is_first_word: bool, ends_sentence: bool
) -> str:
    """Return `spoken_form` with the punctuation of `word`.

    If `is_first_word`, the capitalization of `word` is preserved. `ends_sentence` is true for the
    last word of a sentence.
    """
    if not (stripped_word := strip_punctuation(word)) or spoken_form == stripped_word:
        return word
    is_capitalized = is_first_word and not stripped_word[0].islower()
    return restore_punctuation(
        word,
        spoken_form[:1].upper() + spoken_form[1:] if is_capitalized else spoken_form,
        ends_sentence,
    )


def format_spoken_text(words: Sequence[AlignedWord]) -> str | None:
    """Return the spoken form of `words` as one text, or None if any word's form is unknown."""
    reference_words = [word for word in words if word.tokens]
    parts: list[str] = []
    for word, next_word in zip(reference_words, [*reference_words[1:], None], strict=True):
        if word.spoken_form is None:
            return None
        ends_sentence = (
            not next_word or next_word.tokens[0].sentence_id != word.tokens[0].sentence_id
        )
        text = format_spoken_word(
            join_tokens(word.tokens), word.spoken_form, not parts, ends_sentence
        )
        parts.append(text + ("" if word.tokens[-1].no_space_after else " "))
    return "".join(parts).strip()
