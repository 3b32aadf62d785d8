"""Whisper's encoder, with subsampled padding.

Whisper pads every window to 30 s. Here a subsample of the padding frames represents all of them, so
the cost is roughly proportional to the window length. Removing the padding entirely causes
repetition loops.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import product, repeat
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from builders.speech.runtime.cpu_parallelism import map_across_cores, open_thread_pool, split_range
from builders.speech.whisper.layers import KernelConfig, TransformerLayer, find_inactive_neurons
from builders.speech.whisper.pooled_attention import compute_pooled_attention

DENSE_PADDING_FRAMES, PADDING_STRIDE_FRAMES = 10, 8  # one frame is 20 ms
DENSE_FINAL_FRAMES = 48  # not subsampled, because the model uses these frames as registers
CPU_CHUNKS_PER_WINDOW = 4  # each chunk is one core's task and fits in its CPU cache


@dataclass(frozen=True, slots=True)
class EncoderOutput:
    """The encoder's hidden states for the retained `frames` of one window."""

    frames: Tensor
    attention_bias: Tensor  # log of the number of original frames that each frame represents
    audio_frame_count: int = 0  # frames before the padding


def select_frame_indices(audio_frame_count: int, total_frame_count: int) -> Tensor:
    """Return the indices of the frames to retain, out of `total_frame_count`.

    The padding after the first `audio_frame_count` frames is subsampled by `PADDING_STRIDE_FRAMES`,
    except for its first `DENSE_PADDING_FRAMES` and last `DENSE_FINAL_FRAMES` frames.
    """
    indices = torch.arange(total_frame_count)
    dense_mask = (indices < audio_frame_count + DENSE_PADDING_FRAMES) | (
        indices >= total_frame_count - DENSE_FINAL_FRAMES
    )
    return indices[dense_mask | (indices % PADDING_STRIDE_FRAMES == 0)]


def pad_encoder_outputs(encoder_outputs: Sequence[EncoderOutput]) -> tuple[Tensor, Tensor]:
    """Return the frames of `encoder_outputs` as a padded batch, and its attention bias."""
    bias = pad_sequence([output.attention_bias for output in encoder_outputs], True, -torch.inf)
    return pad_sequence([output.frames for output in encoder_outputs], True), bias[:, None, None]


class _EncoderBatch:
    """The activations of a batch in the encoder; each method updates a slice of frames or heads."""

    def __init__(
        self,
        encoder_outputs: Sequence[EncoderOutput],
        head_count: int,
        attention_function: Callable[..., Tensor],
    ):
        (self.hidden_states, self.attention_bias), self.attention_function = (
            pad_encoder_outputs(encoder_outputs),
            attention_function,
        )
        batch_size, frame_count, hidden_size = self.hidden_states.shape
        self.qkv = self.hidden_states.new_empty(
            3, batch_size, head_count, frame_count, hidden_size // head_count
        )
        self.attention_output = self.hidden_states.new_empty(
            batch_size, frame_count, head_count, hidden_size // head_count
        )

    def project_qkv(self, layer: TransformerLayer, frame_slice: slice) -> None:
        """Compute the queries, keys and values of `layer` for `frame_slice`."""
        self.qkv[:, :, :, frame_slice] = layer.project_qkv(self.hidden_states[:, frame_slice])

    def compute_attention(self, _: TransformerLayer, head_slice: slice) -> None:
        """Compute the self-attention output for `head_slice`."""
        attention_output = self.attention_function(*self.qkv[:, :, head_slice], self.attention_bias)
        self.attention_output[:, :, head_slice] = attention_output.transpose(1, 2)

    def apply_feed_forward(self, layer: TransformerLayer, frame_slice: slice) -> None:
        """Apply the output projection and feed-forward sublayer of `layer` to `frame_slice`."""
        hidden_states = self.hidden_states[:, frame_slice]
        hidden_states += layer.output_projection(self.attention_output[:, frame_slice].flatten(2))
        hidden_states += layer.feed_forward(hidden_states)


@torch.inference_mode()
def _run_task(
    layer: TransformerLayer, task: tuple[Callable[[TransformerLayer, slice], None], slice]
) -> None:
    operation, task_slice = task
    operation(layer, task_slice)


class Encoder:
    """Runs the `transformers` `source_encoder` on the kernels that `kernel_config` selects."""

    def __init__(self, source_encoder: Any, kernel_config: KernelConfig) -> None:
        def convert_layer(layer: Any) -> TransformerLayer:
            inactive_mask = (
                find_inactive_neurons(layer.fc1, layer.final_layer_norm)
                if kernel_config.int8
                else None
            )
            return TransformerLayer(layer, kernel_config, inactive_mask)

        self.source_encoder, self.kernel_config = source_encoder, kernel_config
        self.layers = map_across_cores(
            lambda layers: list(map(convert_layer, layers)), list(source_encoder.layers)
        )

    def _embed_features(
        self, features: Tensor, audio_frame_counts: Sequence[int]
    ) -> list[EncoderOutput]:
        """Return the convolution output plus positional embeddings for each row of `features`.

        The convolution output is constant over the padding, so most of the padding is skipped.
        """
        source_encoder, device_and_dtype, embedded_windows = (
            self.source_encoder,
            (self.kernel_config.device, self.kernel_config.dtype),
            [],
        )
        total_frame_count = features.shape[2] // 2
        convolved_frame_count = min(
            total_frame_count, max(audio_frame_counts) + DENSE_PADDING_FRAMES
        )
        hidden_states = functional.gelu(
            source_encoder.conv1(features[..., : 2 * convolved_frame_count].to(*device_and_dtype))
        )
        hidden_states = functional.gelu(source_encoder.conv2(hidden_states)).mT
        for frames, audio_frame_count in zip(hidden_states, audio_frame_counts, strict=True):
            frame_indices = select_frame_indices(audio_frame_count, total_frame_count)
            bias = frame_indices.diff(append=torch.tensor([total_frame_count])).log()
            # The last frame differs, because its receptive field includes the input boundary.
            source_indices = frame_indices.clamp_max(convolved_frame_count - 2) + (
                frame_indices == total_frame_count - 1
            )
            embeddings = (
                frames[source_indices] + source_encoder.embed_positions.weight[frame_indices]
            )
            embedded_windows.append(
                EncoderOutput(embeddings, bias.to(*device_and_dtype), audio_frame_count)
            )
        return embedded_windows

    def __call__(self, features: Tensor, audio_frame_counts: Sequence[int]) -> list[EncoderOutput]:
        """Encode log-mel `features`; `audio_frame_counts` has each window's unpadded length."""
        embedded_windows, head_count = (
            self._embed_features(features, audio_frame_counts),
            self.layers[0].head_count,
        )
        compute_exact_attention = functional.scaled_dot_product_attention
        if self.kernel_config.device == "cpu":
            attention_function = (
                compute_pooled_attention if self.kernel_config.int8 else compute_exact_attention
            )
            batches = [
                _EncoderBatch([embedded_window], head_count, attention_function)
                for embedded_window in embedded_windows
            ]
            with open_thread_pool() as pool:
                self._run_layers(batches, CPU_CHUNKS_PER_WINDOW, head_count, pool.map)
        else:
            self._run_layers(
                batches := [_EncoderBatch(embedded_windows, head_count, compute_exact_attention)],
                1,
                1,
                map,
            )
        window_frames = (
            frames
            for batch in batches
            for frames in self.source_encoder.layer_norm(batch.hidden_states)
        )
        return [
            replace(embedded_window, frames=frames[: len(embedded_window.attention_bias)])
            for frames, embedded_window in zip(window_frames, embedded_windows, strict=True)
        ]

    def _run_layers(
        self,
        batches: Sequence[_EncoderBatch],
        frame_slice_count: int,
        head_slice_count: int,
        map_tasks: Callable[..., Iterable[None]],
    ) -> None:
        """Run all layers on `batches`; `map_tasks` may run the tasks of a stage in parallel."""
        frame_tasks = [
            (batch, task_slice)
            for batch in batches
            for task_slice in split_range(batch.hidden_states.shape[1], frame_slice_count)
        ]
        head_slices = split_range(self.layers[0].head_count, head_slice_count)
        stages = (
            [(batch.project_qkv, task_slice) for batch, task_slice in frame_tasks],
            [
                (batch.compute_attention, task_slice)
                for batch in batches
                for task_slice in head_slices
            ],
            [(batch.apply_feed_forward, task_slice) for batch, task_slice in frame_tasks],
        )
        for layer, tasks in product(self.layers, stages):
            list(map_tasks(_run_task, repeat(layer), tasks))
