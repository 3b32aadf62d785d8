"""Substitutes a reviewer's text into a reference, and merges the new alignment with the old."""

from collections.abc import Sequence
from dataclasses import replace
from difflib import SequenceMatcher

from builders.alignment.aligned_word import AlignedWord
from builders.text.languages.base import Language
from builders.text.tokenizer import tokenize_passages
from builders.text.transcript import Passage, Token


def tokenize_replacement(text: str, language: Language) -> list[Token]:
    """Return the tokens of `text` in `language` as one sentence, of which every word is spoken."""
    return [
        replace(token, sentence_id="", aside_id=0, is_unpunctuated=False)
        for token in tokenize_passages([Passage(None, text)], "", language)
    ]


def replace_tokens(old_tokens: Sequence[Token], text: str, language: Language) -> list[Token]:
    """Return the tokens of `text` in `language`, as a substitute for `old_tokens`.

    An unchanged token keeps its id, and the first token keeps the id that names the row. A new
    token has the sentence and speaker of the token at its position.
    """
    new_tokens, first_id = tokenize_replacement(text, language), old_tokens[0].id
    old_texts, new_texts = ([token.text for token in tokens] for tokens in (old_tokens, new_tokens))
    matcher = SequenceMatcher(a=old_texts, b=new_texts, autojunk=False)
    tokens: list[Token] = []
    for operation, old_start, old_stop, new_start, new_stop in matcher.get_opcodes():
        for offset, token in enumerate(new_tokens[new_start:new_stop]):
            old_token = old_tokens[max(0, min(old_start + offset, old_stop - 1))]
            is_unchanged = operation == "equal" and old_token.id != first_id
            token_id = old_token.id if is_unchanged else f"{first_id}.r{len(tokens)}"
            tokens.append(
                replace(
                    old_token,
                    id=token_id if tokens else first_id,
                    text=token.text,
                    is_word=token.is_word,
                    no_space_after=token.no_space_after,
                    aside_id=0,
                )
            )
    return [*tokens[:-1], replace(tokens[-1], no_space_after=old_tokens[-1].no_space_after)]


def merge_alignments(
    old_words: Sequence[AlignedWord], new_words: Sequence[AlignedWord]
) -> list[AlignedWord]:
    """Return `new_words`, with the one of `old_words` wherever it and its neighbours are unchanged.

    Forced alignment is trained on the entire recording, so a replacement would otherwise shift the
    times of unrelated rows.
    """

    def list_contexts(words: Sequence[AlignedWord]) -> list[tuple[object, ...]]:
        keys = [None, *((word.tokens, word.hypothesis, word.score) for word in words), None]
        return [tuple(keys[index : index + 3]) for index in range(len(words))]

    old_by_context = dict(zip(list_contexts(old_words), old_words, strict=True))
    return [
        old_by_context.get(context, word) if word.tokens else word
        for context, word in zip(list_contexts(new_words), new_words, strict=True)
    ]
