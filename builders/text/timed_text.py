"""The sentences and words of one recording, with their times in seconds from its start."""

from collections.abc import Iterator
from dataclasses import dataclass

from builders.errors import format_count


@dataclass(frozen=True, slots=True)
class TimedWord:
    """A word of a sentence. `start` and `end` are None unless the audio confirms the word."""

    text: str
    start: float | None
    end: float | None
    score: float | None  # from 0 (match) to -100; None if it was not verified against a reference
    char_start: int  # `text` is `sentence.text[char_start:char_end]`
    char_end: int
    error_probability: float | None = None  # that the text is wrong at or directly before the word


@dataclass(frozen=True, slots=True)
class TimedSentence:
    """A sentence. `start` and `end` are None if it was not found in the audio."""

    text: str
    start: float | None
    end: float | None
    speaker: str
    score: float | None  # the `match_score` of a release
    reject_reason: str | None  # None if a build keeps the sentence
    words: list[TimedWord]
    error_probability: float | None = None  # that the text misquotes the audio anywhere

    @property
    def marked_text(self) -> str:
        """`text`, with square brackets around each word that has no times."""
        text = self.text
        for word in reversed(self.words):
            if word.start is None:
                text = f"{text[: word.char_start]}[{word.text}]{text[word.char_end :]}"
        return text


@dataclass(frozen=True, slots=True)
class Alignment:
    """The `sentences` of `recording`, in order. Iterating over it yields them."""

    recording: str
    duration: float  # in seconds
    language: str  # ISO 639 code
    sentences: list[TimedSentence]

    @property
    def words(self) -> list[TimedWord]:
        """The words of all sentences."""
        return [word for sentence in self.sentences for word in sentence.words]

    def __iter__(self) -> Iterator[TimedSentence]:
        return iter(self.sentences)

    def __str__(self) -> str:
        sentence_count, word_count = (
            sum(item.start is not None for item in items) for items in (self.sentences, self.words)
        )
        return (
            f"{self.recording}: found {sentence_count:,} of "
            f"{format_count(len(self.sentences), 'sentence')}, and confirmed and timed "
            f"{word_count:,} of {format_count(len(self.words), 'word')}."
        )
