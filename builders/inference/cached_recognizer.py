"""Cached recognition of one recording's windows, and scoring of alternative texts on them."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import batched
from tempfile import TemporaryFile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from builders.audio.span import SAMPLE_RATE
from builders.audio.track import Track
from builders.audio.windows import Window
from builders.cache.work_directory import WorkDirectory
from builders.errors import ModelError, summarize_error
from builders.inference.inference_cache import Device, InferenceCache, LazyModel
from builders.speech.batch_recognizer import BatchRecognizer
from builders.speech.hypothesis import RecognizedWindow, RecognizedWord, Scorer, ScoringRequest
from builders.speech.recognizer import Fit, FitRequest, Recognition, RecognizerChoice, Word
from builders.speech.recognizers import get_precision_name
from builders.speech.runtime.precision import AUTO_PRECISION

WINDOW_BATCH_SIZE, SCORING_BATCH_SIZE = 64, 64
# Every precision name that a recogniser's identity can contain, in descending accuracy.
CACHED_PRECISIONS = (
    *("float32", "bfloat16", "float16", "int8 with float32", "int8 with bfloat16"),
    *("its own on cuda", "its own on cpu"),
)


def create_lazy_recognizer(
    choice: RecognizerChoice,
    language: str,
    device: Device,
    requested_precision: str = AUTO_PRECISION,
) -> LazyModel[BatchRecognizer]:
    """Return the recogniser `choice` for `language`, to be loaded on `device` on first use.

    If `requested_precision` is `AUTO_PRECISION`, outputs cached in any precision may be reused.
    """
    precision = device.call_function(partial(get_precision_name, choice))
    model = device.create_lazy_model(
        choice.record | {"language": language, "precision": precision},
        partial(BatchRecognizer, choice),
    )
    return replace(model, accepts_any_precision=requested_precision == AUTO_PRECISION)


class _EncoderStateFile:
    """Temporary file for one recording's encoder states, which are too large to cache."""

    def __init__(self, work_directory: WorkDirectory) -> None:
        self.file = TemporaryFile(dir=work_directory.path)  # noqa: SIM115
        self.entries: dict[Window, tuple[list[Word], int, int]] = {}  # words, offset, array count

    def write_recognition(self, window: Window, recognition: Recognition) -> None:
        """Append the encoder state of `recognition`, indexed by `window`."""
        self.entries[window] = recognition.words, self.file.seek(0, 2), len(recognition.evidence)
        for array in recognition.evidence:
            np.save(self.file, array)

    def read_recognition(self, window: Window) -> Recognition:
        """Return the recognition of `window`, including its encoder state."""
        words, offset, array_count = self.entries[window]
        self.file.seek(offset)
        arrays: list[NDArray[Any]] = [np.load(self.file) for _ in range(array_count)]
        return Recognition(words, tuple(arrays))


class CachedRecognizer(InferenceCache[BatchRecognizer]):
    """Runs a recogniser on `track` through the inference cache.

    If `scores_text` is true, encoder states are retained for `run_scorers`.
    """

    def __init__(
        self,
        work_directory: WorkDirectory,
        audio_digest: str,
        model: LazyModel[BatchRecognizer],
        track: Track,
        scores_text: bool = False,
    ) -> None:
        super().__init__(work_directory, audio_digest, model)
        self.track, self.scores_text = track, scores_text
        self.encoder_states = _EncoderStateFile(work_directory)
        self.failed_windows: dict[Window, str] = {}
        self.requested_window_count = 0
        self.precision = model.identity["precision"]
        self.is_mixed_precision = False
        if not self.entries and model.accepts_any_precision:
            self._reuse_other_precision(audio_digest)

    def _reuse_other_precision(self, audio_digest: str) -> None:
        """Reuse outputs that other hardware cached for `audio_digest` in another precision.

        New outputs are stored under a key that names both precisions.
        """
        for cached_precision in CACHED_PRECISIONS:
            identity = self.model.identity | {"precision": cached_precision}
            if entries := self.read_entries(self.compute_file_key(audio_digest, identity)):
                mixed_precision = f"{cached_precision}, {self.precision}"
                self.file_key = self.compute_file_key(
                    audio_digest, identity | {"precision": mixed_precision}
                )
                mixed_entries = self.read_entries(self.file_key)
                self.entries = mixed_entries or entries
                self.precision, self.is_mixed_precision = (
                    mixed_precision if mixed_entries else cached_precision,
                    True,
                )
                return

    def __exit__(self, *_: object) -> None:
        self.encoder_states.file.close()
        super().__exit__()

    @property
    def window_seconds(self) -> float:
        """The model's window duration in seconds, cached so that reading it loads no model."""
        return self.get_or_compute(
            "window seconds", float, lambda model: model.get_window_seconds([None])[0]
        )

    @property
    def precisions(self) -> set[str]:
        """The precisions in which this recording's outputs were computed."""
        new_precisions = [self.model.identity["precision"]] if self.is_modified else []
        return {*self.precision.split(", "), *new_precisions}

    def recognize_windows(self, windows: Sequence[Window]) -> list[RecognizedWindow]:
        """Return the hypothesis for each of `windows`; a failed window has no words."""
        self.requested_window_count += len(windows)
        self._run_model(window for window in windows if not self.has(window))
        return [RecognizedWindow(window, self.get(window, list[Word]) or []) for window in windows]

    def recognize_words(self, windows: Sequence[Window]) -> list[RecognizedWord]:
        """Return the hypothesis words of `windows`, with spans relative to the recording."""
        return [
            word for window in self.recognize_windows(windows) for word in window.absolute_words
        ]

    def _run_model(self, requested_windows: Iterable[Window]) -> None:
        windows = [
            window
            for window in dict.fromkeys(requested_windows)
            if window not in self.failed_windows
        ]
        initial_failure_count = len(self.failed_windows)
        for start in range(0, len(windows), WINDOW_BATCH_SIZE):
            self._run_batch(windows[start : start + WINDOW_BATCH_SIZE])
            if len(self.failed_windows) > initial_failure_count:
                self._check_model(
                    window
                    for window in windows[: start + WINDOW_BATCH_SIZE]
                    if window not in self.failed_windows
                )

    def _run_batch(self, windows: Sequence[Window]) -> None:
        """Recognise `windows`, bisecting a failed batch to isolate the windows that fail."""
        model, waveforms = (
            self.model.get_instance(),
            [self.track.read(*window.pieces) for window in windows],
        )
        try:
            recognitions = model.recognize(waveforms)
        except ModelError:
            raise
        except Exception as error:
            if len(windows) == 1:
                self.failed_windows[windows[0]] = (
                    f"{type(error).__name__}: {summarize_error(error)}"
                )
            else:
                self._run_batch(windows[: len(windows) // 2])
                self._run_batch(windows[len(windows) // 2 :])
            return
        for window, recognition in zip(windows, recognitions, strict=True):
            if not self.has(window):
                self.put(window, recognition.words)
            if self.scores_text:
                self.encoder_states.write_recognition(window, recognition)

    def _check_model(self, valid_windows: Iterable[Window]) -> None:
        """Raise `ModelError` if the model also fails on the first of `valid_windows`.

        A test tone is used if `valid_windows` is empty. The check distinguishes an invalid window
        from a fatal failure such as a CUDA error.
        """
        test_tone = np.asarray(np.sin(np.arange(4 * SAMPLE_RATE) / 20) / 10, np.float32)
        try:
            self.model.get_instance().recognize(
                [next((self.track.read(*window.pieces) for window in valid_windows), test_tone)]
            )
        except Exception as error:
            raise ModelError.from_fatal_error(error) from error

    def run_scorers[Result](self, scorers: Iterable[Scorer[Result]]) -> list[Result]:
        """Run `scorers` to completion and return their results, batching uncached requests."""
        results: dict[int, Result] = {}
        responses: list[tuple[int, Scorer[Result], list[Fit] | None]] = [
            (index, scorer, None) for index, scorer in enumerate(scorers)
        ]
        while responses:
            pending_requests = []
            for index, scorer, scored_texts in responses:
                try:
                    request = next(scorer) if scored_texts is None else scorer.send(scored_texts)
                    while not self._find_uncached_texts(request):
                        request = scorer.send(self._get_scored_texts(request))
                    pending_requests.append((index, scorer, request))
                except StopIteration as stop_iteration:
                    results[index] = stop_iteration.value
            self._score_uncached_texts([request for *_, request in pending_requests])
            responses = [
                (index, scorer, self._get_scored_texts(request))
                for index, scorer, request in pending_requests
            ]
        return [results[index] for index in range(len(results))]

    def _find_uncached_texts(self, request: ScoringRequest) -> list[str]:
        if request.source.window in self.failed_windows:
            return []
        keys = dict(zip(request.texts, self._get_score_keys(request), strict=True))
        return [text for text, key in keys.items() if not self.get(key, Fit)]

    def _get_score_keys(self, request: ScoringRequest) -> list[tuple[object, ...]]:
        """Return the cache key of each text of `request`.

        Likelihoods are compared within a request, so all of them must have one precision: that of
        the reused cache if it has them all, and otherwise this device's.
        """
        keys = [_get_score_key(request, text, False) for text in request.texts]
        if self.is_mixed_precision and not all(self.get(key, Fit) for key in keys):
            return [_get_score_key(request, text, True) for text in request.texts]
        return keys

    def _get_scored_texts(self, request: ScoringRequest) -> list[Fit]:
        window = request.source.window
        scored_texts = (
            None if window in self.failed_windows else self.get(key, Fit)
            for key in self._get_score_keys(request)
        )
        return [
            Fit(scored_text.log_likelihood, [word.located_in(window) for word in scored_text.words])
            if scored_text
            else Fit(-math.inf, [])
            for scored_text in scored_texts
        ]

    def _score_uncached_texts(self, requests: Sequence[ScoringRequest]) -> None:
        windows = (request.source.window for request in requests)
        self._run_model(window for window in windows if window not in self.encoder_states.entries)
        uncached_requests = [
            replace(request, texts=texts)
            for request in requests
            if (texts := self._find_uncached_texts(request))
        ]
        for batch in batched(uncached_requests, SCORING_BATCH_SIZE, strict=False):
            recognitions = {
                window: self.encoder_states.read_recognition(window)
                for window in {request.source.window for request in batch}
            }
            model_requests = []
            for request in batch:
                recognition = recognitions[request.source.window]
                word_range = _remap_word_range(
                    request.word_range, request.source.words, recognition.words
                )
                model_requests.append(FitRequest(recognition, word_range, request.texts))
            for request, scored_texts in zip(
                batch, self.model.get_instance().score_texts(model_requests), strict=True
            ):
                for text, scored_text in zip(request.texts, scored_texts, strict=True):
                    self.put(_get_score_key(request, text, self.is_mixed_precision), scored_text)


def _get_score_key(
    request: ScoringRequest, text: str, is_second_precision: bool
) -> tuple[object, ...]:
    key = request.source.window, request.word_range.start, request.word_range.stop, text
    return (*key, "second precision") if is_second_precision else key


def _remap_word_range(
    word_range: range, cached_words: Sequence[Word], new_words: Sequence[Word]
) -> range:
    """Map `word_range` from indices of `cached_words` to indices of `new_words`, by time.

    Rounding depends on the batch, so decoding a window again can produce different words.
    """
    if [word.text for word in cached_words] == [word.text for word in new_words]:
        return word_range

    def remap_index(word_index: int) -> int:
        if word_index == 0:
            return 0
        if word_index == len(cached_words):
            return len(new_words)
        boundary_sample_index = (
            cached_words[word_index - 1].span.end + cached_words[word_index].span.start
        ) // 2
        return sum(word.span.middle < boundary_sample_index for word in new_words)

    return range(remap_index(word_range.start), remap_index(word_range.stop))
