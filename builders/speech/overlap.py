"""Speaker activity and overlapped speech detection with pyannote's segmentation model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from builders.audio.span import FRAME_SAMPLES, Samples, to_samples
from builders.speech.checkpoints import Checkpoint
from builders.speech.runtime.batching import Batcher, create_normalized_batch

SEGMENTATION_MODEL = "onnx-community/pyannote-segmentation-3.0"
WEIGHTS_FILE = "onnx/model.onnx"
WINDOW_SAMPLES = to_samples(10)  # the window length in training
HOP_SAMPLES, RECEPTIVE_FIELD_SAMPLES = 270, 991  # of the model's output frames
# The powerset classes are silence, three single speakers, and the three speaker pairs.
SINGLE_SPEAKER_CLASSES, OVERLAP_CLASSES = slice(1, 4), slice(4, 7)
MIN_SPEAKER_PROBABILITY = 0.7


@dataclass(frozen=True, slots=True)
class SpeakerActivity:
    """The segmentation output for one window, with one byte per frame in each field."""

    overlap_bytes: bytes  # overlap probability, in units of 1/50
    voice_bytes: bytes  # encodes `speaker_labels`

    @property
    def overlap_probabilities(self) -> Samples:
        """The probability of overlapped speech in each frame."""
        return np.asarray(np.frombuffer(self.overlap_bytes, np.uint8) / 50, np.float32)

    @property
    def speaker_labels(self) -> NDArray[np.uint8]:
        """Per frame, the window-local label (1 to 3) of the only active speaker, or else 0.

        A label requires a single-speaker class probability above `MIN_SPEAKER_PROBABILITY`.
        """
        return np.frombuffer(self.voice_bytes, np.uint8)


def find_segmentation_checkpoint() -> Checkpoint:
    """Return the checkpoint of the segmentation model, downloading it if necessary."""
    return Checkpoint.from_name(SEGMENTATION_MODEL, "The overlap detector", WEIGHTS_FILE)


def _create_activity(probabilities: Samples, sample_count: int) -> SpeakerActivity:
    frame_centers = (
        np.arange(sample_count // FRAME_SAMPLES) * FRAME_SAMPLES
        + (FRAME_SAMPLES - RECEPTIVE_FIELD_SAMPLES + HOP_SAMPLES) // 2
    )
    frame_indices = np.clip(frame_centers // HOP_SAMPLES, 0, len(probabilities) - 1)
    scaled_overlap, speaker_probabilities = (
        probabilities[:, OVERLAP_CLASSES].sum(1) * 50,
        probabilities[:, SINGLE_SPEAKER_CLASSES],
    )
    speaker_labels = (speaker_probabilities > MIN_SPEAKER_PROBABILITY) @ np.arange(1, 4)
    return SpeakerActivity(
        *(
            values.astype(np.uint8)[frame_indices].tobytes()
            for values in (scaled_overlap, speaker_labels)
        )
    )


class OverlapDetector:
    """Runs the segmentation model of `checkpoint` on `device`."""

    def __init__(self, checkpoint: Checkpoint, device: str) -> None:
        from builders.speech.pyannet import PyanNet

        self.network, self.device = PyanNet(checkpoint.fetch_file(WEIGHTS_FILE), device), device
        self.batcher = Batcher.from_device(device, cpu_batch_size=8, bytes_per_item=3e7)

    def _predict_batch(self, windows: Sequence[Samples]) -> list[SpeakerActivity]:
        activities: dict[int, SpeakerActivity] = {}
        # Windows are grouped by length, because padding would change the output.
        for sample_count in {len(window) for window in windows}:
            window_indices = [
                index for index, window in enumerate(windows) if len(window) == sample_count
            ]
            equal_length_windows = [windows[index] for index in window_indices]
            signals = create_normalized_batch(
                equal_length_windows, max(sample_count, WINDOW_SAMPLES // 10), self.device
            )
            probabilities = self.network(signals).cpu().numpy()
            activities |= {
                index: _create_activity(window_probabilities, sample_count)
                for index, window_probabilities in zip(window_indices, probabilities, strict=True)
            }
        return [activities[index] for index in range(len(windows))]

    def predict_activity(self, windows: Sequence[Samples]) -> list[SpeakerActivity]:
        """Return the speaker activity in each of `windows`, which are mono samples at 16 kHz."""
        from builders.speech.runtime.cpu_parallelism import map_across_cores

        if self.device == "cpu":
            return map_across_cores(self._predict_batch, windows)
        return list(self.batcher.map_batches(self._predict_batch, windows))
