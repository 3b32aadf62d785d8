"""Reads a book's reference text and finds the passages that match a chapter."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from builders.alignment.passage_search import NgramIndex
from builders.errors import InputError
from builders.log import log_notice
from builders.text.document import read_document
from builders.text.languages.base import Language
from builders.text.transcript import UNKNOWN_SPEAKER, Token, group_into_words, join_tokens

MAX_SHORT_TEXT_WORDS = 60  # a short text may have too few anchors, so it is aligned in full
# Limits the extension of a passage, because unpunctuated text is one sentence.
MAX_SENTENCE_WORDS = 300


class BookText:
    """The reference words of a book, indexed for passage search."""

    def __init__(self, paths: Sequence[Path], is_inferred: bool, language: Language) -> None:
        """Read the text files at `paths` in `language`.

        If `is_inferred`, the files may be unrelated to the book, so an unreadable one is skipped.
        """
        self.language, tokens = language, []
        for file_index, path in enumerate(paths):
            try:
                tokens += read_document(
                    path, UNKNOWN_SPEAKER, str(file_index), language
                ).unresolved_tokens
            except InputError as error:
                if not is_inferred:
                    raise
                log_notice(f"Not used as a book's text: {error}")
        self.words = group_into_words(tokens, language)
        self.index = NgramIndex(
            [language.compute_phonetic_key(join_tokens(word)) for word in self.words]
        )
        self.sentence_ranges: list[range] = []  # the range of each word's sentence
        for _, group in groupby(self.words, lambda word: word[0].sentence_id):
            start, word_count = len(self.sentence_ranges), sum(1 for _ in group)
            self.sentence_ranges += [range(start, start + word_count)] * word_count

    def find_reference_tokens(self, hypothesis_words: Sequence[str]) -> list[Token]:
        """Return the tokens of the passages that match `hypothesis_words`, in spoken order.

        Each passage is extended to sentence boundaries, by at most `MAX_SENTENCE_WORDS` per side.
        Without a match, a text of at most `MAX_SHORT_TEXT_WORDS` is returned in full.
        """
        passages = self.index.find_passages(
            [self.language.compute_phonetic_key(word) for word in hypothesis_words]
        )
        if not passages and 0 < len(self.words) <= MAX_SHORT_TEXT_WORDS:
            passages = [range(len(self.words))]
        tokens = []
        for passage_index, passage in enumerate(passages):
            start = max(self.sentence_ranges[passage[0]].start, passage.start - MAX_SENTENCE_WORDS)
            stop = min(self.sentence_ranges[passage[-1]].stop, passage.stop + MAX_SENTENCE_WORDS)
            tokens += [
                replace(token, sentence_id=f"{passage_index}:{token.sentence_id}")
                for word in self.words[start:stop]
                for token in word
            ]
        return tokens
