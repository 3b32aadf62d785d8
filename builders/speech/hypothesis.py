"""Hypothesis words on a recording's timeline, and requests to score alternative texts."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass

from builders.audio.span import Span
from builders.audio.windows import Window
from builders.speech.recognizer import Fit, Word


@dataclass(frozen=True, slots=True)
class RecognizedWindow:
    """A `window` of a recording and its hypothesis `words`."""

    window: Window
    words: list[Word]  # spans are relative to the window

    @property
    def absolute_words(self) -> list[RecognizedWord]:
        """The hypothesis words, with spans relative to the recording."""
        return [
            RecognizedWord(word.text, self.window.locate(word.span), word.confidence, self, index)
            for index, word in enumerate(self.words)
        ]


@dataclass(frozen=True, slots=True)
class RecognizedWord:
    """A hypothesis word, with a reference to the `source` window in which it was recognised."""

    text: str
    span: Span  # relative to the recording
    confidence: float
    source: RecognizedWindow
    index: int  # into `source.words`


@dataclass(frozen=True, slots=True)
class ScoringRequest:
    """A request to score each of `texts` as a substitute for `word_range` of `source`."""

    source: RecognizedWindow
    word_range: range
    texts: Sequence[str]


# A generator that yields requests and receives a `Fit` for each text, so that the caller can
# batch the requests of many generators. Word spans in a `Fit` are relative to the recording.
type Scorer[Result] = Generator[ScoringRequest, list[Fit], Result]
