"""Recognisers that record and replay a real model's outputs; the rest of a build is unmodified."""

import pickle
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from builders.audio.span import SAMPLE_RATE
from builders.speech.overlap import OverlapDetector
from builders.speech.recognizer import FitRequest, Recognition, fit_all
from builders.speech.recognizers import choose_recognizer


def compute_window_key(window):
    """Return a key for `window` that is robust to rounding differences between processors."""
    return len(window), int(window[::16].argmax())


def attach_window_key(recognition, window):
    """Return `recognition` with the key of `window` appended to its encoder state."""
    return Recognition(
        recognition.words, (*recognition.evidence, np.array(compute_window_key(window)))
    )


def detach_window_key(request):
    """Return the window key in `request`, and `request` with the model's original encoder state."""
    *encoder_state, key = request.recognition.evidence
    recognition = Recognition(request.recognition.words, tuple(encoder_state))
    return tuple(key.tolist()), FitRequest(recognition, request.words, request.texts)


class OutputRecorder:
    """Wraps a real recogniser and records its outputs. The build must run in this process."""

    gives_likelihoods = True

    def __init__(self, name, language):
        self.choice, self.outputs = choose_recognizer(name, language), {}
        self.record, self.first_recognitions = self.choice.record, {}

    def load(self, device):
        """Load the model on `device`, start recording the overlap detector, and return `self`."""
        self.model, original_predict = self.choice.load(device), OverlapDetector.predict_activity
        self.window_seconds = self.outputs["window seconds"] = self.model.window_seconds

        def predict_and_record(detector, windows):
            predictions = zip(windows, original_predict(detector, windows), strict=True)
            return [
                self.outputs.setdefault(("voices", compute_window_key(window)), activity)
                for window, activity in predictions
            ]

        OverlapDetector.predict_activity = predict_and_record
        return self

    def recognize(self, windows):
        """Yield and record the recognition of each of `windows`."""
        for window, recognition in zip(windows, self.model.recognize(windows), strict=True):
            # Where pages overlap, two windows can have one key and slightly different words.
            recognition = self.first_recognitions.setdefault(
                compute_window_key(window), recognition
            )
            # For a large encoder output, record only the shape.
            encoder_state = [
                array.shape if array.size > 2000 else array for array in recognition.evidence
            ]
            self.outputs[compute_window_key(window)] = recognition.words, encoder_state
            yield attach_window_key(recognition, window)

    def fit_all(self, places):
        """Return and record the scores of each request in `places`."""
        keys, requests = zip(*map(detach_window_key, places), strict=True)
        results = fit_all(self.model, requests)
        for key, request, scores in zip(keys, requests, results, strict=True):
            for text, score in zip(request.texts, scores, strict=True):
                self.outputs.setdefault((key, request.words, text), score)
        return ReplayRecognizer.fit_all(self, places)


@dataclass
class ReplayRecognizer:
    """A simulated device: a window takes its duration over `speed_factor`, other calls no time."""

    path: Path
    speed_factor: float | None  # multiple of real time
    record = {"name": "replay", "revision": "1"}
    gives_likelihoods = True

    def load(self, device):
        """Load the recorded outputs and return `self`; `device` is ignored."""
        self.outputs = pickle.loads(self.path.read_bytes())
        self.window_seconds = self.outputs["window seconds"]
        self.replace_overlap_detector()
        return self

    def replace_overlap_detector(self):
        """Patch `OverlapDetector` to replay its recorded outputs."""
        OverlapDetector.__init__ = lambda *_: None
        OverlapDetector.predict_activity = lambda _, windows: [
            self.outputs["voices", compute_window_key(window)] for window in windows
        ]

    def recognize(self, windows):
        """Sleep for the simulated time, then yield the recorded recognitions of `windows`."""
        if self.speed_factor:
            time.sleep(sum(map(len, windows)) / SAMPLE_RATE / self.speed_factor)
        for window in windows:
            words, encoder_state = self.outputs[compute_window_key(window)]
            arrays = (
                np.zeros(array_or_shape, np.float16)
                if isinstance(array_or_shape, tuple)
                else array_or_shape
                for array_or_shape in encoder_state
            )
            yield attach_window_key(Recognition(words, tuple(arrays)), window)

    def fit_all(self, places):
        """Return the recorded scores of each request in `places`."""
        return [
            [self.outputs[key, request.words, text] for text in request.texts]
            for key, request in map(detach_window_key, places)
        ]
