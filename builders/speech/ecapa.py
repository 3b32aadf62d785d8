"""SpeechBrain's ECAPA-TDNN, constructed here because loading its YAML would run remote code."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn.functional import normalize, pad
from torch.nn.utils.rnn import pad_sequence

from builders.audio.span import SAMPLE_RATE, Samples
from builders.speech.runtime.batching import Batcher, map_sorted
from builders.speech.runtime.global_state import isolate_speechbrain_import

with isolate_speechbrain_import():
    from speechbrain.lobes.features import Fbank
    from speechbrain.lobes.models.ECAPA_TDNN import ECAPA_TDNN


def build_voxceleb_model() -> Any:
    """Return an untrained ECAPA-TDNN with the architecture of the VoxCeleb checkpoint."""
    return ECAPA_TDNN(80, channels=[1024, 1024, 1024, 1024, 3072], lin_neurons=192)


class Ecapa:
    """An `Embedder` on `device`, with ECAPA-TDNN weights from `weights_path`."""

    def __init__(self, weights_path: Path, device: str) -> None:
        self.device, self.feature_extractor = device, Fbank(n_mels=80).to(device)
        self.model = build_voxceleb_model()
        self.model.load_state_dict(torch.load(weights_path, "cpu", weights_only=True))
        self.model.to(device).eval()
        # Padding changes an embedding slightly and batching is no faster on a CPU, so the CPU batch
        # size is 1.
        self.batcher = Batcher.from_device(device, cpu_batch_size=1, bytes_per_item=4e8)

    @torch.inference_mode()
    def _embed_batch(self, clips: Sequence[Samples]) -> list[Samples]:
        signals = [
            pad(torch.tensor(clip), (0, max(0, SAMPLE_RATE // 4 - len(clip)))) for clip in clips
        ]
        batch = pad_sequence(signals, batch_first=True).to(self.device)
        relative_lengths = torch.tensor(
            [len(signal) / batch.shape[1] for signal in signals], device=self.device
        )
        features = self.feature_extractor(batch)
        frame_indices = torch.arange(features.shape[1], device=self.device)
        valid_mask = (frame_indices < relative_lengths[:, None] * len(frame_indices))[..., None]
        means = (features * valid_mask).sum(1, keepdim=True) / valid_mask.sum(1, keepdim=True)
        return list(
            normalize(self.model((features - means) * valid_mask, relative_lengths)[:, 0])
            .cpu()
            .numpy()
        )

    def embed(self, clips: Sequence[Samples]) -> Samples:
        """Return the L2-normalised speaker embedding of each of `clips`, as rows."""
        return np.stack(
            map_sorted(len, partial(self.batcher.map_batches, self._embed_batch), clips)
        )
