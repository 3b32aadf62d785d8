"""WhisperX: Whisper decoding, followed by forced alignment of the hypothesis."""

from collections.abc import Iterator, Sequence

import whisperx
from nltk.tokenize import PunktSentenceTokenizer
from whisperx import alignment
from whisperx.vads import Vad

from builders.audio.span import SAMPLE_RATE, Samples, Span, to_samples
from builders.speech.checkpoints import Checkpoint
from builders.speech.recognizer import Recognition, Word
from builders.speech.runtime.precision import Precision
from builders.speech.whisperx.conversion import get_or_convert_checkpoint

# Overrides for languages whose default alignment model in WhisperX is not hosted on the Hub.
ALIGNMENT_MODELS = {"en": "facebook/wav2vec2-base-960h"}


class _PassthroughVad(Vad):  # type: ignore[misc]
    """A VAD that returns the entire window, because windows are already split at pauses."""

    def __call__(self, audio: dict[str, Samples]) -> float:
        return len(audio["waveform"]) / SAMPLE_RATE

    @staticmethod
    def preprocess_audio(audio: Samples) -> Samples:
        """Return `audio` unchanged."""
        return audio

    @staticmethod
    def merge_chunks(duration_seconds: float, *_: object, **__: object) -> list[dict[str, float]]:
        """Return a single chunk with a duration of `duration_seconds`."""
        return [{"start": 0.0, "end": duration_seconds}]


class WhisperXRecognizer:
    """A `Recognizer` for `language` that runs `checkpoint` on `device` in `precision`."""

    window_seconds = 30.0

    def __init__(
        self, checkpoint: Checkpoint, language: str, device: str, precision: Precision
    ) -> None:
        device_type, _, device_index = device.partition(":")
        self.device = device
        # Only word timestamps are used, so the NLTK sentence model need not be downloaded.
        alignment.nltk_load = lambda _: PunktSentenceTokenizer()
        self.model = whisperx.load_model(
            str(get_or_convert_checkpoint(checkpoint)),
            device_type,
            int(device_index or 0),
            compute_type="int8" if precision.int8 else precision.dtype,
            language=language,
            vad_model=_PassthroughVad(0.5),
        )
        self.aligner = whisperx.load_align_model(language, device, ALIGNMENT_MODELS.get(language))

    def recognize(self, windows: Sequence[Samples]) -> Iterator[Recognition]:
        """Yield the force-aligned hypothesis for each of `windows`."""
        for window in windows:
            segments = self.model.transcribe(window, batch_size=1)["segments"]
            words: list[Word] = []
            for word in whisperx.align(segments, *self.aligner, window, self.device)[
                "word_segments"
            ]:
                # A word without timestamps, such as a number, gets an empty span after the previous
                # word.
                previous_end = words[-1].span.end if words else 0
                span = (
                    Span(to_samples(word["start"]), to_samples(word["end"]))
                    if "start" in word
                    else Span(previous_end, previous_end)
                )
                words.append(Word(word["word"], span, float(word.get("score", 1.0))))
            yield Recognition(words)
