"""A torch port of Silero's voice activity detector, which runs on the recogniser's device."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch.nn import functional

from builders.audio.span import Samples
from builders.speech.runtime.batching import Batcher, create_normalized_batch
from builders.speech.runtime.onnx_weights import OnnxWeights

CONTEXT_SAMPLES = 64  # left context of each frame
STFT_HOP_SAMPLES, ENCODER_STRIDES = 128, (1, 2, 2, 1)


class Silero:
    """The Silero ONNX model at `path`, run on `device` with frames of `hop_samples`."""

    def __init__(self, path: Path, hop_samples: int, device: str) -> None:
        self.hop_samples, self.device, self.weights = hop_samples, device, OnnxWeights(path, device)
        self.lstm = self.weights.build_lstm()
        self.batcher = Batcher.from_device(device, cpu_batch_size=1, bytes_per_item=6e7)

    @torch.inference_mode()
    def _detect_batch(self, chunks: Sequence[Samples]) -> list[Samples]:
        frame_counts, weights = (
            [-(len(chunk) // -self.hop_samples) for chunk in chunks],
            self.weights,
        )
        signals = functional.pad(
            create_normalized_batch(chunks, max(frame_counts) * self.hop_samples, self.device),
            (CONTEXT_SAMPLES, 0),
        )
        frames = signals.unfold(1, CONTEXT_SAMPLES + self.hop_samples, self.hop_samples).flatten(
            0, 1
        )
        frames = functional.pad(frames[:, None], (0, CONTEXT_SAMPLES), "reflect")
        spectra = functional.conv1d(
            frames, weights["stft.forward_basis_buffer"], stride=STFT_HOP_SAMPLES
        )
        hidden_states = torch.hypot(*spectra.chunk(2, 1))
        for layer_index, stride in enumerate(ENCODER_STRIDES):
            hidden_states = functional.conv1d(
                hidden_states, *weights.get_layer_parameters(f"encoder.{layer_index}"), stride, 1
            ).relu_()
        hidden_states = self.lstm(hidden_states.view(len(chunks), max(frame_counts), -1))[0].relu_()
        probabilities = (
            functional.conv1d(hidden_states.mT, *weights.get_layer_parameters("output"))
            .sigmoid()[:, 0]
            .cpu()
            .numpy()
        )
        return [
            chunk_probabilities[:frame_count]
            for chunk_probabilities, frame_count in zip(probabilities, frame_counts, strict=True)
        ]

    def detect_speech(self, chunks: Sequence[Samples]) -> list[Samples]:
        """Return the speech probability of each frame, for each of `chunks`."""
        return list(self.batcher.map_batches(self._detect_batch, chunks))
