"""The recogniser protocols and data types that the pipelines depend on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol, runtime_checkable

from numpy.typing import NDArray

from builders.audio.span import Samples, Span
from builders.audio.windows import Window


@dataclass(frozen=True, slots=True)
class Word:
    """A hypothesis word: its `text`, its `span` in samples and its `confidence` from 0 to 1."""

    text: str  # includes case and punctuation
    span: Span
    confidence: float = 1.0
    # The word's log-probability given the previous words: in the decoded encoding, and then in the
    # local view if there is one. Empty if the recogniser computes none.
    log_posteriors: tuple[float, ...] = ()

    def located_in(self, window: Window) -> Word:
        """Return this word with its span converted from `window` time to recording time."""
        return replace(self, span=window.locate(self.span))


@dataclass(frozen=True, slots=True)
class Recognition:
    """The hypothesis for one window."""

    words: list[Word]  # in time order, with spans relative to the window
    # The encoder state, or other arrays that a `TextScorer` needs to score alternative texts.
    evidence: tuple[NDArray[Any], ...] = ()


@dataclass(frozen=True, slots=True)
class Fit:
    """The `log_likelihood` of a scored text, and its force-aligned `words` if available."""

    log_likelihood: float
    words: list[Word]


class FitRequest(NamedTuple):
    """A request to score each of `texts` as a substitute for the range `words` of `recognition`."""

    recognition: Recognition
    words: range
    texts: Sequence[str]


class Recognizer(Protocol):
    """A loaded speech recognition model."""

    window_seconds: float  # maximum window duration

    def recognize(self, windows: Sequence[Samples]) -> Iterator[Recognition]:
        """Yield the hypothesis for each of `windows`, which are mono samples at 16 kHz."""


@runtime_checkable
class TextScorer(Protocol):
    """A recogniser that scores alternative texts, as declared by `gives_likelihoods`."""

    def fit(self, recognition: Recognition, words: range, texts: Sequence[str]) -> list[Fit]:
        """Score each of `texts` as a substitute for the range `words` of `recognition`."""
        ...


@runtime_checkable
class BatchScorer(Protocol):
    """A `TextScorer` that is faster on a batch of requests."""

    def fit_all(self, places: Sequence[FitRequest]) -> list[list[Fit]]:
        """Return a `Fit` per text for each request in `places`."""


def fit_all(model: Recognizer, places: Sequence[FitRequest]) -> list[list[Fit]]:
    """Return a `Fit` per text for each request in `places`, batched if `model` supports it."""
    if isinstance(model, BatchScorer):
        return model.fit_all(places)
    assert isinstance(model, TextScorer)
    return [model.fit(*request) for request in places]


class RecognizerChoice(Protocol):
    """An unloaded recogniser. Pass an implementation as `recognizer=` to use a custom model."""

    @property
    def record(self) -> dict[str, str]:
        """The model's `name` and `revision`; cached outputs are reused while both are unchanged."""

    @property
    def gives_likelihoods(self) -> bool:
        """Whether the loaded recogniser is also a `TextScorer`."""

    def load(self, device: str) -> Recognizer:
        """Return the recogniser, loaded on `device`."""
