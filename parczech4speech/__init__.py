"""ParCzech4Speech: speech datasets from recordings with an edited transcript."""

from builders.audio.span import Samples, Span
from builders.errors import InputError
from builders.speech.recognizer import (
    BatchScorer,
    Fit,
    FitRequest,
    Recognition,
    Recognizer,
    RecognizerChoice,
    TextScorer,
    Word,
)
from builders.text.timed_text import Alignment, TimedSentence, TimedWord
from parczech4speech.commands import align, build, demo, export, push, report, verify
from parczech4speech.loader import ParCzech4Speech

__all__ = [
    "Alignment",
    "BatchScorer",
    "Fit",
    "FitRequest",
    "InputError",
    "ParCzech4Speech",
    "Recognition",
    "Recognizer",
    "RecognizerChoice",
    "Samples",
    "Span",
    "TextScorer",
    "TimedSentence",
    "TimedWord",
    "Word",
    "align",
    "build",
    "demo",
    "export",
    "push",
    "report",
    "verify",
]
