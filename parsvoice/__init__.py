"""ParsVoice: speech datasets from audiobooks, with or without their text."""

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
from parsvoice.commands import build, demo, export, push, report, train, verify
from parsvoice.loader import ParsVoice
from parsvoice.tts_commands import evaluate, finetune, listening_test, synthesize

__all__ = [
    "BatchScorer",
    "Fit",
    "FitRequest",
    "InputError",
    "ParsVoice",
    "Recognition",
    "Recognizer",
    "RecognizerChoice",
    "Samples",
    "Span",
    "TextScorer",
    "Word",
    "build",
    "demo",
    "evaluate",
    "export",
    "finetune",
    "listening_test",
    "push",
    "report",
    "synthesize",
    "train",
    "verify",
]
