"""Groups a recogniser's tokens into words."""

import re
from collections.abc import Callable, Iterable, Sequence

WORD_START_MARKER = "▁"


def get_token_text(token: str) -> str:
    """Return the text of `token`: U+FFFD for `<unk>`, and none for a tag such as `<fa-IR>`."""
    return "\ufffd" if token == "<unk>" else re.sub("^<.+>$", "", token)


def find_word_starts(token_texts: Sequence[str]) -> list[int]:
    """Return the index in `token_texts`, SentencePiece tokens, at which each word starts.

    No word is empty: a `WORD_START_MARKER` without text belongs to the previous or the first word.
    """
    word_starts: list[int] = []
    pending_start: int | None = 0
    for index, token_text in enumerate(token_texts):
        if word_starts and token_text.startswith(WORD_START_MARKER):
            pending_start = index
        if pending_start is not None and token_text.removeprefix(WORD_START_MARKER):
            word_starts.append(pending_start)
            pending_start = None
    return word_starts


def group_tokens_by_word[Item](
    tokens: Iterable[Item], is_word_start: Callable[[Item], bool]
) -> list[list[Item]]:
    """Return `tokens` grouped into words; a group begins wherever `is_word_start` is true."""
    tokens_by_word: list[list[Item]] = []
    for token in tokens:
        if not tokens_by_word or is_word_start(token):
            tokens_by_word.append([])
        tokens_by_word[-1].append(token)
    return tokens_by_word


def select_spoken_tokens[Item](
    word_tokens: Sequence[Item], get_text: Callable[[Item], str]
) -> Sequence[Item]:
    """Return `word_tokens` without punctuation tokens, or all of them if none would remain.

    A punctuation token has the timestamp of the following pause. `get_text` returns a token's text,
    which is U+FFFD if the token is part of a multi-byte character.
    """
    spoken_tokens = [
        token
        for token in word_tokens
        if any(character.isalnum() or character == "\ufffd" for character in get_text(token))
    ]
    return spoken_tokens or word_tokens
