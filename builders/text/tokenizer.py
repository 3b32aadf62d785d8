"""Splits passages into sentences and tokens, and flags asides (text that may be unspoken)."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count, pairwise

import regex

from builders.text.dialogue_tags import is_dialogue_tag
from builders.text.languages.base import Language
from builders.text.punctuation import (
    count_leading_chunks,
    count_trailing_chunks,
    find_opening_chunks,
)
from builders.text.sentences import UNSPACED_TERMINATORS, is_sentence_end, lacks_punctuation
from builders.text.transcript import UNKNOWN_SPEAKER, Passage, Token
from builders.text.words import is_pronounced, split_punctuation, strip_punctuation

_ALPHANUMERIC_RUN = r"[\p{L}\p{N}\p{M}]+"
_TOKEN_PATTERN = regex.compile(
    rf"\d+(?:[.,:]\d+)+|{_ALPHANUMERIC_RUN}(?:['’\u200c]{_ALPHANUMERIC_RUN})*|\S"
)
SOUND_CUE_PATTERN = regex.compile(r"\[[^\[\]]{0,200}\]|[♪♫]")
# A sound cue before punctuation is removed with its leading space, so that "word [cue]." and
# "word, [cue]," produce no standalone punctuation.
_CUE_BEFORE_PUNCTUATION_PATTERN = regex.compile(
    rf"(?<=\w)\s*(?:{SOUND_CUE_PATTERN.pattern})(?=[.,;:!?…])|(?<=,)\s*(?:{SOUND_CUE_PATTERN.pattern}),"
)
# An aside is optional text, which the alignment classifies as spoken or unspoken: text in
# parentheses, a number alone on its line, or 1 or 2 word-final digits (a footnote marker).
ASIDE_PATTERN = regex.compile(
    r"\([^()]{1,300}\)|(?<=(?:^|\n) *)\d{1,4}(?= *\n)|(?<=(?:\p{Ll}{3}|\p{L}[)”’\"])[.,;:!?]?[”’\"]?)\d{1,2}(?=\s|$)"
)


@dataclass(frozen=True, slots=True)
class _RawToken:
    text: str
    no_space_after: bool
    aside_id: int


def _split_raw_tokens(text: str, aside_ids: Iterator[int]) -> Iterator[_RawToken]:
    position, regions = 0, []
    for aside_match in ASIDE_PATTERN.finditer(text):
        regions += [
            (position, aside_match.start(), 0),
            (aside_match.start(), aside_match.end(), next(aside_ids)),
        ]
        position = aside_match.end()
    for start, end, aside_id in [*regions, (position, len(text), 0)]:
        for token_match in _TOKEN_PATTERN.finditer(text, start, end):
            next_character = text[token_match.end() : token_match.end() + 1]
            yield _RawToken(token_match[0], bool(next_character.strip()), aside_id)


def _group_into_chunks(raw_tokens: Sequence[_RawToken]) -> Iterator[tuple[str, int, int]]:
    """Yield each space-delimited chunk's text without asides, and its range in `raw_tokens`."""
    text, start = "", 0
    for index, raw_token in enumerate(raw_tokens):
        next_token = raw_tokens[index + 1] if index + 1 < len(raw_tokens) else None
        if not raw_token.aside_id:
            text, start = text + raw_token.text, start if text else index
        ends_unspaced_sentence = (
            next_token
            and is_pronounced(next_token.text[0])
            and any(terminator in text[-3:] for terminator in UNSPACED_TERMINATORS)
        )
        if text and (not raw_token.no_space_after or ends_unspaced_sentence):
            yield text, start, index + 1
            text = ""


def _extract_asides(raw_tokens: Sequence[_RawToken]) -> Iterator[Sequence[_RawToken]]:
    """Yield the asides among `raw_tokens`, which lie between two sentences, as one sentence.

    Punctuation that is attached to an aside becomes part of it. Other punctuation is dropped.
    """
    aside_tokens: list[_RawToken] = []
    for raw_token in raw_tokens:
        if raw_token.aside_id:
            aside_tokens.append(raw_token)
        elif aside_tokens and aside_tokens[-1].no_space_after:
            aside_tokens.append(replace(raw_token, aside_id=aside_tokens[-1].aside_id))
    if any(strip_punctuation(raw_token.text) for raw_token in aside_tokens):
        yield aside_tokens


def _split_sentences(
    raw_tokens: Sequence[_RawToken], language: Language
) -> Iterator[Sequence[_RawToken]]:
    """Yield the sentences of `raw_tokens` that have a word, with their standalone punctuation.

    The asides between two sentences are yielded as a separate sentence.
    """
    chunks = list(_group_into_chunks(raw_tokens))
    chunk_texts = [text for text, _, _ in chunks]
    opening_indices = find_opening_chunks(chunk_texts)
    word_indices = [index for index, text in enumerate(chunk_texts) if strip_punctuation(text)]
    start = end = 0
    for word_index, next_word_index in pairwise([-1, *word_indices, len(chunks)]):
        gap_chunks = chunk_texts[word_index + 1 : next_word_index]
        opening_flags = [
            index in opening_indices for index in range(word_index + 1, next_word_index)
        ]
        next_word, trailing_chunk_count = (
            "".join(chunk_texts[next_word_index : next_word_index + 1]),
            0,
        )
        if word_index >= 0:
            word = chunk_texts[word_index]
            is_terminated = bool(gap_chunks) and is_sentence_end(
                word, next_word or gap_chunks[0], language
            )
            trailing_chunk_count = count_trailing_chunks(gap_chunks, opening_flags, is_terminated)
            word += "".join(gap_chunks[:trailing_chunk_count])
            next_chunks = (
                chunk_texts[index]
                for index in range(word_index + 1 + trailing_chunk_count, len(chunks))
            )
            if is_sentence_end(word, next_word, language) and not is_dialogue_tag(
                split_punctuation(word)[2], next_chunks, language
            ):
                end = chunks[word_index + trailing_chunk_count][2]
            elif next_word:
                continue
            else:
                end = len(raw_tokens)
            yield raw_tokens[start:end]
        leading_chunk_count = count_leading_chunks(
            gap_chunks[trailing_chunk_count:], opening_flags[trailing_chunk_count:]
        )
        start = chunks[next_word_index - leading_chunk_count][1] if next_word else len(raw_tokens)
        yield from _extract_asides(raw_tokens[end:start])


def _remove_sound_cues(text: str) -> str:
    return SOUND_CUE_PATTERN.sub(" ", _CUE_BEFORE_PUNCTUATION_PATTERN.sub("", text))


def tokenize_passages(
    passages: Sequence[Passage], id_prefix: str, language: Language
) -> list[Token]:
    """Return the tokens of `passages` in `language`, with ids that start with `id_prefix`.

    A sentence id is a hash of the sentence's tokens outside asides, so edits to other sentences do
    not change it. A repeated sentence gets its occurrence count as a suffix.
    """
    texts = [_remove_sound_cues(passage.text) for passage in passages]
    is_unpunctuated = lacks_punctuation(texts, sum(passage.is_couplet for passage in passages))
    tokens, digest_counts, aside_ids = [], Counter[str](), count(1)
    for passage, text in zip(passages, texts, strict=True):
        for sentence in _split_sentences(list(_split_raw_tokens(text, aside_ids)), language):
            main_text = " ".join(raw_token.text for raw_token in sentence if not raw_token.aside_id)
            digest = hashlib.sha256((main_text or sentence[-1].text).encode()).hexdigest()[:8]
            digest_counts[digest] += 1
            sentence_id = f"{id_prefix}.s{digest}" + (
                f"-{digest_counts[digest]}" if digest_counts[digest] > 1 else ""
            )
            index_counters = {"w": count(1), "x": count(1)}
            for raw_token in sentence:
                token_type = "x" if raw_token.aside_id else "w"
                tokens.append(
                    Token(
                        f"{sentence_id}.{token_type}{next(index_counters[token_type])}",
                        raw_token.text,
                        bool(strip_punctuation(raw_token.text)),
                        raw_token.no_space_after,
                        passage.speaker or UNKNOWN_SPEAKER,
                        sentence_id,
                        raw_token.aside_id,
                        is_unpunctuated,
                        is_in_couplet=passage.is_couplet,
                    )
                )
    return tokens
