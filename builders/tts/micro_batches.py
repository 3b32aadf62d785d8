"""Runs a batch of XTTS's trainer in micro-batches that fit the device memory.

The losses are weighted to sum to the full batch's, so the gradient is independent of the split.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from builders.execution.memory import get_available_memory
from builders.speech.runtime.batching import Batcher

# Activation memory of a maximum-length clip, per layer and channel of the GPT. The CPU value
# includes the attention matrices and assumes the maximum text length, because an out-of-memory
# failure on the CPU cannot be retried.
CPU_ACTIVATION_BYTES, GPU_ACTIVATION_BYTES = 210_000, 64_000
PADDING_CODE_COUNT = 3  # audio codes that the GPT appends to each clip

Batch = Mapping[str, Any]


def _count_targets(gpt: Any, batch: Batch) -> tuple[Tensor, Tensor]:
    """Return the per-clip text and audio token counts that the losses of `batch` average over."""
    text_token_counts = batch["text_lengths"] + 1
    audio_token_counts = (
        (batch["wav_lengths"] / gpt.code_stride_len).ceil().long() + PADDING_CODE_COUNT + 1
    )
    if batch["cond_idxs"] is not None:
        # The GPT excludes the conditioning span from the loss for the last clip of a batch only.
        has_perceiver_resampler = gpt.use_perceiver_resampler
        stride = (
            gpt.perceiver_cond_length_compression
            if has_perceiver_resampler
            else gpt.code_stride_len
        )
        start, end = (batch["cond_idxs"][-1] // stride).clamp_max(audio_token_counts[-1])
        audio_token_counts[-1] -= end - start
    return text_token_counts, audio_token_counts


class MicroBatcher:
    """Splits batches into micro-batches.

    The initial size depends on the free memory, and is halved after each GPU out-of-memory error.
    """

    def __init__(self, model: Any, device: str) -> None:
        self.model, self.gpt = model, model.xtts.gpt
        channel_count = self.gpt.layers * self.gpt.model_dim
        # Half of the memory is reserved for the gradients and the optimiser state.
        cpu_batch_size = max(
            1, get_available_memory() // 2 // (CPU_ACTIVATION_BYTES * channel_count)
        )
        self.batcher = Batcher.from_device(
            device, cpu_batch_size, GPU_ACTIVATION_BYTES * channel_count
        )

    def _compute_loss(self, batch: Batch, row_indices: Sequence[int]) -> Tensor:
        """Return the contribution of `row_indices` to the loss of `batch`."""
        indices = list(row_indices)  # indexing by a list copies, and the GPT modifies its inputs
        micro_batch = {
            name: value[indices] if torch.is_tensor(value) else value
            for name, value in batch.items()
        }
        if row_indices[-1] != len(batch["text_lengths"]) - 1:
            micro_batch["cond_idxs"] = None
        losses = self.model.train_step(micro_batch, None)[1]
        target_counts_by_loss = zip(
            ("loss_text_ce", "loss_mel_ce"), _count_targets(self.gpt, batch), strict=True
        )
        return torch.stack(
            [
                losses[name] * (target_counts[indices].sum() / target_counts.sum())
                for name, target_counts in target_counts_by_loss
                if target_counts[indices].any()  # a mean over no targets is NaN
            ]
        ).sum()

    def _map_micro_batches[Result](
        self, function: Callable[[Sequence[int]], Result], batch: Batch
    ) -> list[Result]:
        return list(
            self.batcher.map_batches(
                lambda row_indices: [function(row_indices)], range(len(batch["text_lengths"]))
            )
        )

    @torch.no_grad()
    def evaluate_loss(self, batch: Batch) -> float:
        """Return the validation loss of `batch`, without computing gradients."""
        unmasked_batch = {**batch, "cond_idxs": None}  # as the trainer's `eval_step` does
        return float(
            sum(self._map_micro_batches(partial(self._compute_loss, unmasked_batch), batch))
        )

    def accumulate_gradients(self, batch: Batch, scale: float) -> None:
        """Add `scale` times the gradient of the loss of `batch` to the GPT's gradients."""
        parameters = [parameter for parameter in self.gpt.parameters() if parameter.requires_grad]

        def accumulate_micro_batch(row_indices: Sequence[int]) -> None:
            loss = self._compute_loss(batch, row_indices) * scale
            # After an out-of-memory error, `backward` would leave partial gradients, which the
            # retry would count twice.
            gradients = torch.autograd.grad(loss, parameters, allow_unused=True)
            for parameter, gradient in zip(parameters, gradients, strict=True):
                if gradient is not None:
                    previous_gradient = parameter.grad
                    parameter.grad = (
                        gradient if previous_gradient is None else previous_gradient.add_(gradient)
                    )

        self._map_micro_batches(accumulate_micro_batch, batch)
