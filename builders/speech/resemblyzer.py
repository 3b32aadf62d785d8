"""Resemblyzer's speaker encoder, implemented here so that only its weights are required."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch.nn.functional import normalize
from transformers.audio_utils import mel_filter_bank

from builders.audio.span import FRAME_SAMPLES, SAMPLE_RATE, Samples
from builders.speech.runtime.batching import Batcher

MEL_BIN_COUNT, FFT_SIZE = 40, 400
# A clip is embedded as partial utterances of the length used in training.
PARTIAL_FRAMES, PARTIAL_HOP_FRAMES = 160, 100
TARGET_RMS = 10 ** (-26 / 20)
CLIP_GAP_FRAMES = 3  # between concatenated clips, so that no frame spans two


class Resemblyzer:
    """An `Embedder` on `device`, with Resemblyzer's weights from `weights_path`."""

    def __init__(self, weights_path: Path, device: str) -> None:
        self.device = device
        self.model = torch.nn.ModuleDict(
            {
                "lstm": torch.nn.LSTM(MEL_BIN_COUNT, 256, 3, batch_first=True),
                "linear": torch.nn.Linear(256, 256),
            }
        )
        # `weights_only=True` rejects this legacy format. The file belongs to an installed package,
        # so it is as trusted as that package's code.
        state_dict = torch.load(weights_path, "cpu", weights_only=False)["model_state"]
        self.model.load_state_dict({name: state_dict[name] for name in self.model.state_dict()})
        self.model.to(device).eval()
        mel_filters = mel_filter_bank(
            FFT_SIZE // 2 + 1,
            MEL_BIN_COUNT,
            0,
            SAMPLE_RATE / 2,
            SAMPLE_RATE,
            norm="slaney",
            mel_scale="slaney",
        )
        self.mel_filters = torch.tensor(mel_filters, dtype=torch.float32, device=device)
        self.hann_window = torch.hann_window(FFT_SIZE, periodic=False, device=device)
        self.batcher = Batcher.from_device(device, cpu_batch_size=32, bytes_per_item=2e7)

    def _compute_mel_spectrogram(
        self, clips: Sequence[Samples], frame_counts: list[int]
    ) -> torch.Tensor:
        """Return the concatenated mel frames of `clips`, each normalised to `TARGET_RMS`."""
        signal = np.zeros(
            (sum(frame_counts) + CLIP_GAP_FRAMES * len(clips)) * FRAME_SAMPLES + FFT_SIZE,
            np.float32,
        )
        start = (FFT_SIZE - FRAME_SAMPLES) // 2
        for clip, frame_count in zip(clips, frame_counts, strict=True):
            rms = max(float(np.sqrt(clip @ clip / len(clip))), 1e-9)
            np.multiply(clip, TARGET_RMS / rms, out=signal[start : start + len(clip)])
            start += (frame_count + CLIP_GAP_FRAMES) * FRAME_SAMPLES
        frames = torch.from_numpy(signal).to(self.device).unfold(0, FFT_SIZE, FRAME_SAMPLES)
        spectra = torch.fft.rfft(frames * self.hann_window)
        mel_spectrogram: torch.Tensor = (spectra.real**2 + spectra.imag**2) @ self.mel_filters
        return mel_spectrogram

    @torch.inference_mode()
    def _embed_batch(self, clips: Sequence[Samples]) -> list[Samples]:
        frame_counts = [len(clip) // FRAME_SAMPLES for clip in clips]
        mel_spectrogram, partial_utterances, frame_offset = (
            self._compute_mel_spectrogram(clips, frame_counts),
            [],
            0,
        )
        for clip_index, frame_count in enumerate(frame_counts):
            last_start = max(0, frame_count - PARTIAL_FRAMES)
            partial_starts = (
                np.linspace(0, last_start, 1 + -(-last_start // PARTIAL_HOP_FRAMES))
                .astype(int)
                .tolist()
            )
            partial_utterances += [
                (clip_index, frame_offset + start, min(frame_count, PARTIAL_FRAMES))
                for start in partial_starts
            ]
            frame_offset += frame_count + CLIP_GAP_FRAMES
        clip_indices, start_frames, partial_lengths = torch.tensor(
            partial_utterances, device=self.device
        ).T
        frame_indices = start_frames[:, None] + torch.arange(PARTIAL_FRAMES, device=self.device)
        hidden_states = self.model["lstm"](
            mel_spectrogram[frame_indices.clamp_max(len(mel_spectrogram) - 1)]
        )[0]
        final_states = hidden_states[
            torch.arange(len(partial_utterances), device=self.device), partial_lengths - 1
        ]
        partial_embeddings = normalize(self.model["linear"](final_states).relu()).cpu()
        embedding_sums = partial_embeddings.new_zeros(
            len(clips), partial_embeddings.shape[1]
        ).index_add_(0, clip_indices.cpu(), partial_embeddings)
        return list(normalize(embedding_sums).numpy())

    def embed(self, clips: Sequence[Samples]) -> Samples:
        """Return the L2-normalised speaker embedding of each of `clips`, as rows."""
        return np.stack(list(self.batcher.map_batches(self._embed_batch, clips)))
