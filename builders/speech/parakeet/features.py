"""NeMo's log-mel features, equal to those of `transformers` but computed on the device."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from builders.audio.span import Samples
from builders.speech.runtime.batching import create_normalized_batch

LOG_ZERO_GUARD, STD_EPSILON = 2**-24, 1e-5


class LogMelExtractor:
    """Computes features on `device` with the settings of the `transformers` `extractor`.

    If `standardize` is true, each mel bin of a window gets zero mean and unit variance.
    """

    def __init__(self, extractor: Any, device: str, standardize: bool = True) -> None:
        self.extractor, self.device, self.standardize = extractor, device, standardize
        self.mel_filters = torch.as_tensor(
            extractor.mel_filters, dtype=torch.float32, device=device
        )
        self.hann_window = torch.hann_window(extractor.win_length, periodic=False, device=device)

    def __call__(self, windows: Sequence[Samples], sample_count: int) -> tuple[Tensor, Tensor]:
        """Return the features of `windows`, padded to `sample_count`, and a mask of valid frames.

        The features have shape (window, frame, mel bin).
        """
        extractor = self.extractor
        # Even standardised features depend on gain, because `LOG_ZERO_GUARD` is fixed.
        signals = create_normalized_batch(windows, sample_count, self.device)
        window_lengths = torch.tensor([len(window) for window in windows], device=self.device)[
            :, None
        ]
        signals[:, 1:] -= extractor.preemphasis * signals[:, :-1]
        signals *= torch.arange(sample_count, device=self.device) < window_lengths
        stft_sizes = extractor.n_fft, extractor.hop_length, extractor.win_length
        spectra = torch.stft(
            signals, *stft_sizes, self.hann_window, pad_mode="constant", return_complex=True
        )
        log_mel = (self.mel_filters @ (spectra.real**2 + spectra.imag**2) + LOG_ZERO_GUARD).log().mT
        frame_counts = window_lengths // extractor.hop_length
        frame_mask = torch.arange(log_mel.shape[1], device=self.device) < frame_counts
        frame_counts, broadcast_mask = frame_counts[..., None], frame_mask[..., None]
        if not self.standardize:
            return log_mel * broadcast_mask, frame_mask
        centered_log_mel = (
            log_mel - (log_mel * broadcast_mask).sum(1, keepdim=True) / frame_counts
        ) * broadcast_mask
        standard_deviation = (
            (centered_log_mel**2).sum(1, keepdim=True) / (frame_counts - 1)
        ).sqrt()
        return centered_log_mel / (standard_deviation + STD_EPSILON), frame_mask
