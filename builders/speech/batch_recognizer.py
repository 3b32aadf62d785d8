"""Adapts any recogniser to the calling convention of the device server."""

from collections.abc import Sequence

from builders.audio.span import Samples
from builders.speech.recognizer import Fit, FitRequest, Recognition, RecognizerChoice, fit_all


class BatchRecognizer:
    """Loads the recogniser `choice` on `device`.

    Every method takes a sequence and returns one result per item, so the server can batch any call.
    """

    def __init__(self, choice: RecognizerChoice, device: str) -> None:
        self.recognizer = choice.load(device)

    def get_window_seconds(self, requests: Sequence[None]) -> list[float]:
        """Return the maximum window duration in seconds, once for each of `requests`."""
        return [self.recognizer.window_seconds] * len(requests)

    def recognize(self, windows: Sequence[Samples]) -> list[Recognition]:
        """Return the hypothesis for each of `windows`, which are mono samples at 16 kHz."""
        return list(self.recognizer.recognize(windows))

    def score_texts(self, requests: Sequence[FitRequest]) -> list[list[Fit]]:
        """Return the log-likelihood and word times of each text, for each of `requests`."""
        return fit_all(self.recognizer, requests)
