"""A CPU-optimised forward pass of the `transformers` Parakeet encoder, with a local view.

The windows of a batch are concatenated instead of padded, and the relative position projections are
cached.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from builders.speech.parakeet.local_view import LOCAL_LAYER_COUNT, create_local_mask
from builders.speech.runtime.cpu_parallelism import map_across_cores
from builders.speech.runtime.int8 import CenteredInt8Linear, Int8Linear
from builders.speech.runtime.kernels import BlasLinear, Linear, PackedLinear
from builders.speech.runtime.precision import Precision
from builders.speech.weight_files import load_mmap_weights

POSITION_BUCKET_FRAMES = 256
SUBSAMPLING_CHUNK_FRAMES = 256  # the first convolution's output for one chunk fits in CPU cache

# Creates a linear layer from a weight, a bias and the layer's name.
LinearFactory = Callable[[Tensor, Tensor | None, str], Linear]


def _create_int8_linear(weight: Tensor, bias: Tensor | None, name: str) -> Linear:
    if name.endswith("linear1"):  # centring reduces this layer's error from 15% to 3%
        return CenteredInt8Linear(weight, bias)
    return Int8Linear(weight, bias)


def get_linear_factory(precision: Precision) -> LinearFactory:
    """Return the factory of the CPU linear layers for `precision`."""
    float_linear_class = BlasLinear if precision.dtype == "float32" else PackedLinear
    return (
        _create_int8_linear
        if precision.int8
        else lambda weight, bias, _: float_linear_class(weight, bias)
    )


def _create_calibration_features(mel_bin_count: int) -> Tensor:
    """Return deterministic features with `mel_bin_count` bins and speech-like variation."""
    rng, shape = np.random.default_rng(0), (500, mel_bin_count)
    coarse_noise = torch.from_numpy(rng.standard_normal((1, 1, 50, 16), np.float32))
    fine_noise = torch.from_numpy(rng.standard_normal(shape, np.float32))
    return functional.interpolate(coarse_noise, shape, mode="bicubic")[0, 0] + 0.3 * fine_noise


def _split_windows(
    concatenated_states: Tensor, frame_counts: list[int], dim: int = 0
) -> tuple[Tensor, ...]:
    return torch.split(concatenated_states, frame_counts, dim)


def _apply_feed_forward(layers: Sequence[Linear], hidden_states: Tensor) -> Tensor:
    return layers[1](functional.silu(layers[0](hidden_states), inplace=True))


class ConformerBlock:
    """A Conformer `block` in `dtype`, whose linear layers `linear_factory` creates.

    Their weights are read from the tensors under `prefix` in the checkpoint in `directory`.
    """

    def __init__(
        self,
        block: Any,
        directory: Path,
        prefix: str,
        dtype: torch.dtype,
        linear_factory: LinearFactory,
    ) -> None:
        # Each block has a separate memory map, which is released if its layers copy their weights.
        weights = load_mmap_weights(directory)

        def create_linear(name: str) -> Linear:
            layer = block.get_submodule(name)
            layer.weight = None
            bias = None if layer.bias is None else layer.bias.to(dtype)
            return linear_factory(weights[f"{prefix}.{name}.weight"].to(dtype), bias, name)

        self.feed_forwards = [
            [
                create_linear(f"feed_forward{module_index}.linear{linear_index}")
                for linear_index in (1, 2)
            ]
            for module_index in (1, 2)
        ]
        self.qkv_projections = [create_linear(f"self_attn.{name}_proj") for name in "qkv"]
        self.output_projection, self.position_projection = (
            create_linear("self_attn.o_proj"),
            create_linear("self_attn.relative_k_proj"),
        )
        self.pointwise_conv1, self.pointwise_conv2 = (
            create_linear("conv.pointwise_conv1"),
            create_linear("conv.pointwise_conv2"),
        )
        self.source_block = block.to(dtype)

    def project_positions(self, position_embeddings: Tensor) -> Tensor:
        """Return this block's scaled, per-head projection of the relative `position_embeddings`."""
        return cast(
            Tensor,
            self._split_heads(self.position_projection(position_embeddings)).contiguous()
            * self.source_block.self_attn.scaling,
        )

    def __call__(
        self,
        hidden_states: Tensor,
        frame_counts: list[int],
        position_projections: Tensor,
        is_local: bool,
    ) -> Tensor:
        source_block, (feed_forward1, feed_forward2) = self.source_block, self.feed_forwards
        hidden_states = hidden_states.add(
            _apply_feed_forward(feed_forward1, source_block.norm_feed_forward1(hidden_states)),
            alpha=0.5,
        )
        hidden_states += self._compute_attention(
            source_block.norm_self_att(hidden_states),
            frame_counts,
            position_projections,
            is_local,
        )
        hidden_states += self._apply_convolution(
            source_block.norm_conv(hidden_states), frame_counts
        )
        hidden_states.add_(
            _apply_feed_forward(feed_forward2, source_block.norm_feed_forward2(hidden_states)),
            alpha=0.5,
        )
        return cast(Tensor, source_block.norm_out(hidden_states))

    def _split_heads(self, hidden_states: Tensor) -> Tensor:
        return hidden_states.view(
            len(hidden_states), -1, self.source_block.self_attn.head_dim
        ).transpose(0, 1)

    def _compute_attention(
        self,
        hidden_states: Tensor,
        frame_counts: list[int],
        position_projections: Tensor,
        is_local: bool,
    ) -> Tensor:
        qkv = (
            _split_windows(self._split_heads(projection(hidden_states)), frame_counts, 1)
            for projection in self.qkv_projections
        )
        attention, center_index = self.source_block.self_attn, position_projections.shape[1] // 2
        window_outputs = []
        for query, key, value in zip(*qkv, strict=True):
            head_count, frame_count, _ = query.shape
            relative_projections = position_projections[
                :, center_index - frame_count + 1 : center_index + frame_count
            ]
            distance_scores = (query + attention.bias_v[:, None]) @ relative_projections.transpose(
                1, 2
            )
            distance_count = 2 * frame_count - 1
            position_bias = distance_scores.as_strided(
                (head_count, frame_count, frame_count),
                (frame_count * distance_count, distance_count - 1, 1),
                frame_count - 1,
            )
            if is_local:
                position_bias = position_bias.where(create_local_mask(frame_count), -torch.inf)
            attention_output = functional.scaled_dot_product_attention(
                (query + attention.bias_u[:, None])[None],
                key[None],
                value[None],
                position_bias[None],
            )
            window_outputs.append(attention_output[0].transpose(0, 1).flatten(1))
        return self.output_projection(torch.cat(window_outputs))

    def _apply_convolution(self, hidden_states: Tensor, frame_counts: list[int]) -> Tensor:
        conv = self.source_block.conv
        window_outputs = [
            functional.conv2d(  # a channels-last 2D layout avoids a transposed copy
                window[None, None].permute(0, 3, 1, 2),
                conv.depthwise_conv.weight[:, :, None],
                conv.depthwise_conv.bias,
                padding=(0, conv.padding),
                groups=window.shape[1],
            )[0, :, 0].T
            for window in _split_windows(
                functional.glu(self.pointwise_conv1(hidden_states), dim=-1), frame_counts
            )
        ]
        return self.pointwise_conv2(
            functional.silu(conv.norm(torch.cat(window_outputs)), inplace=True)
        )


class PackedEncoder:
    """Runs `encoder`, from the checkpoint in `directory`, on concatenated windows in `dtype`.

    `linear_factory` creates the linear layers. This class takes ownership of the weights of
    `encoder`, whose forward pass then no longer works.
    """

    def __init__(
        self, encoder: Any, directory: Path, dtype: torch.dtype, linear_factory: LinearFactory
    ) -> None:
        self.encoder = encoder
        self.blocks = map_across_cores(
            lambda layer_indices: [
                ConformerBlock(
                    encoder.layers[index],
                    directory,
                    f"encoder.layers.{index}",
                    dtype,
                    linear_factory,
                )
                for index in layer_indices
            ],
            range(len(encoder.layers)),
        )
        encoder.subsampling.to(dtype, memory_format=torch.channels_last)
        for layer in encoder.subsampling.layers:
            if isinstance(layer, torch.nn.ReLU):
                layer.inplace = True
        self.dtype, self.lock = dtype, Lock()
        self.get_cached_position_projections = lru_cache(2)(self._compute_position_projections)
        if linear_factory is _create_int8_linear:
            self([_create_calibration_features(encoder.config.num_mel_bins).to(dtype)])

    def _compute_position_projections(self, frame_count: int) -> list[Tensor]:
        position_embeddings = self.encoder.encode_positions(
            torch.empty(1, frame_count, 1, dtype=self.dtype)
        )[0]
        return [block.project_positions(position_embeddings) for block in self.blocks]

    def _subsample_features(self, features: Tensor) -> Tensor:
        """Subsample `features` in chunks that overlap by one output frame.

        The left context of an output is shorter than `subsampling_factor` input frames.
        """
        subsampling_factor, subsampled_chunks = self.encoder.config.subsampling_factor, []
        for start in range(0, len(features), SUBSAMPLING_CHUNK_FRAMES):
            chunk = features[max(0, start - subsampling_factor) : start + SUBSAMPLING_CHUNK_FRAMES]
            subsampled_chunks.append(self.encoder.subsampling(chunk[None])[0, min(start, 1) :])
        return torch.cat(subsampled_chunks)

    def __call__(self, features: Sequence[Tensor]) -> list[Tensor]:
        """Return the encoding of each window's `features`, with shape (frame, view, unit)."""
        windows = [self._subsample_features(window) for window in features]
        frame_counts = [len(window) for window in windows]
        hidden_states = torch.cat(windows) * self.encoder.input_scale
        with self.lock:
            position_projections = self.get_cached_position_projections(
                max(frame_counts) + -max(frame_counts) % POSITION_BUCKET_FRAMES
            )
        layers = list(zip(self.blocks, position_projections, strict=True))
        for block, block_projections in layers[:-LOCAL_LAYER_COUNT]:
            hidden_states = block(hidden_states, frame_counts, block_projections, False)
        encodings = []
        for is_local in (False, True):
            view_states = hidden_states
            for block, block_projections in layers[-LOCAL_LAYER_COUNT:]:
                view_states = block(view_states, frame_counts, block_projections, is_local)
            encodings.append(view_states)
        return list(_split_windows(torch.stack(encodings, 1), frame_counts))
