"""The tokens of a reference transcript, and the reference words that they form."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from builders.text.languages.base import Language
from builders.text.punctuation import is_closing_delimiter, is_opening_punctuation
from builders.text.sentences import has_non_terminal_period
from builders.text.words import strip_punctuation

UNKNOWN_SPEAKER = "unknown"
MAX_GROUPED_NUMBER_TOKENS = 12  # limit on the digit groups that are merged into one word


@dataclass(frozen=True, slots=True)
class LabelCandidate:
    """A prefix such as "Mara:" or "He said:", which is a speaker label if it is not spoken."""

    index: int  # distinguishes the candidates of one transcript
    name: str  # in its first spelling
    speaker: str  # the speaker id, if it is a label
    is_likely: bool  # the text alone suggests a label
    has_fixed_speaker: bool  # the format names the speaker, as a WebVTT voice tag does
    continues_sentence: bool  # the preceding line has no sentence end
    precedes_text: bool  # its passage continues after it


@dataclass(frozen=True, slots=True)
class Token:
    """A word or punctuation token of a reference transcript."""

    id: str
    text: str
    is_word: bool
    no_space_after: bool
    speaker: str
    sentence_id: str
    aside_id: int = 0  # non-zero in a span that may be unspoken, such as text in parentheses
    is_unpunctuated: bool = False  # the transcript lacks punctuation: `sentence_id` is unreliable
    turn_index: int = 0  # changes at each turn, also between two unknown speakers
    label: LabelCandidate | None = None  # the candidate that it is part of, until that is resolved
    is_in_couplet: bool = False  # its sentence ends without punctuation

    @property
    def turn(self) -> tuple[str, int]:
        """A value that is equal for consecutive tokens of one speaker turn."""
        return self.speaker, self.turn_index


@dataclass(frozen=True, slots=True)
class Passage:
    """A paragraph or speaker turn, with its line breaks. No sentence spans two passages."""

    speaker: str | None
    text: str
    is_wrapped: bool = True  # the line breaks come from word wrapping
    is_couplet: bool = False  # two half-verses, which form one sentence


ReferenceWord = tuple[Token, ...]  # a space-delimited word, with its standalone punctuation


def join_tokens(tokens: Iterable[Token]) -> str:
    """Return the text of `tokens` with their original spacing."""
    return "".join(token.text + ("" if token.no_space_after else " ") for token in tokens).strip()


def is_number_continuation(word: str, next_word: str) -> bool:
    """Return whether `word` and `next_word` are digit groups of one number, as in 1 500 000."""
    return bool(re.fullmatch(r"\W*\d{1,3}( \d{3})*", word) and re.match(r"\d{3}(?!\d)", next_word))


def _group_sentence_tokens(tokens: Sequence[Token]) -> list[ReferenceWord]:
    chunks: list[list[Token]] = [[]]
    for token in tokens:
        chunks[-1].append(token)
        if not token.no_space_after:
            chunks.append([])
    words: list[list[Token]] = []
    leading_tokens: list[Token] = []  # standalone punctuation of the next word
    for chunk in filter(None, chunks):
        text = join_tokens(chunk)
        if strip_punctuation(text):
            if (
                words
                and not leading_tokens
                and len(words[-1]) < MAX_GROUPED_NUMBER_TOKENS
                and is_number_continuation(join_tokens(words[-1]), text)
            ):
                words[-1] += chunk
            else:
                words.append(leading_tokens + chunk)
                leading_tokens = []
        elif leading_tokens or not words or is_opening_punctuation(text):
            leading_tokens += chunk
        else:
            words[-1] += chunk
    *preceding_words, last_word = words or [[]]
    return [*map(tuple, preceding_words), (*last_word, *leading_tokens)]


def group_into_words(tokens: Sequence[Token], language: Language) -> list[ReferenceWord]:
    """Group `tokens` into reference words.

    Also merge sentences that were split at an ordinal, an abbreviation of `language` or a closing
    quote or bracket.
    """
    words: list[ReferenceWord] = []
    for _, group in groupby(tokens, lambda token: token.sentence_id):
        sentence = _group_sentence_tokens(list(group))
        previous_word, first_word_text = words[-1] if words else None, join_tokens(sentence[0])
        if previous_word and previous_word[0].turn == sentence[0][0].turn:
            if is_closing_delimiter(first_word_text):
                words[-1] += tuple(
                    replace(token, sentence_id=previous_word[0].sentence_id)
                    for token in sentence.pop()
                )
            elif strip_punctuation(first_word_text) and has_non_terminal_period(
                join_tokens(previous_word), first_word_text, language
            ):
                sentence = [
                    tuple(
                        replace(token, sentence_id=previous_word[0].sentence_id) for token in word
                    )
                    for word in sentence
                ]
        words += sentence
    return words
