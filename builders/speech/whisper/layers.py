"""The layers of a `transformers` Whisper model, run on the kernels in `runtime`."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from builders.speech.runtime.int8 import Int8Linear
from builders.speech.runtime.kernels import Linear, PackedLinear, multiply_skinny_matrix

MAX_INACTIVE_BIAS_RATIO = -10  # a neuron's bias divided by the L2 norm of its weights
MIN_INACTIVE_NEURONS = 256


@dataclass(frozen=True)
class KernelConfig:
    """The `device`, `dtype` and `int8` setting that select a linear kernel."""

    device: str
    dtype: torch.dtype
    int8: bool

    def create_linear(self, weight: Tensor, bias: Tensor | None) -> Linear:
        """Return a linear layer with `weight` and `bias` for this configuration."""
        if self.int8:
            return Int8Linear(weight, bias)
        device_and_dtype = self.device, self.dtype
        return PackedLinear(
            weight.to(*device_and_dtype), None if bias is None else bias.to(*device_and_dtype)
        )


def _pop_fused_parameters(*layers: Any) -> tuple[Tensor, Tensor]:
    """Return the concatenated weight and bias of `layers`, and remove the weights from `layers`."""
    weight = torch.cat([layer.weight for layer in layers]) if layers[1:] else layers[0].weight
    biases = [
        layer.weight.new_zeros(len(layer.weight)) if layer.bias is None else layer.bias
        for layer in layers
    ]
    for layer in layers:
        layer.weight = None
    return weight, torch.cat(biases)


def find_inactive_neurons(up_projection: Any, layer_norm: Any) -> Tensor:
    """Return a mask of the neurons of `up_projection`, after `layer_norm`, that never activate.

    Training deactivates a third of the large encoder's neurons. Their output is nearly constant,
    but not zero. The mask is all false if fewer than `MIN_INACTIVE_NEURONS` are inactive.
    """
    weight = up_projection.weight.to(torch.float32, copy=True)
    bias = up_projection.bias + weight @ layer_norm.bias.float()
    inactive_mask: Tensor = bias < MAX_INACTIVE_BIAS_RATIO * weight.mul_(layer_norm.weight).norm(
        dim=1
    )
    return inactive_mask & (inactive_mask.sum() >= MIN_INACTIVE_NEURONS)


class FeedForward:
    """The feed-forward sublayer of `source_layer`, including its layer norm."""

    def __init__(
        self, source_layer: Any, kernel_config: KernelConfig, inactive_mask: Tensor | None = None
    ) -> None:
        """Neurons in `inactive_mask` are evaluated only on the mean of the frames."""
        self.source_layer, self.inactive_projections = source_layer, None
        (up_weight, up_bias), (down_weight, down_bias) = (
            _pop_fused_parameters(source_layer.fc1),
            _pop_fused_parameters(source_layer.fc2),
        )

        def create_projections(
            neuron_selector: Tensor | slice, bias: Tensor | None
        ) -> tuple[Linear, Linear]:
            up_projection = kernel_config.create_linear(
                up_weight[neuron_selector], up_bias[neuron_selector]
            )
            return up_projection, kernel_config.create_linear(down_weight[:, neuron_selector], bias)

        if inactive_mask is None or not inactive_mask.any():
            self.active_projections = create_projections(slice(None), down_bias)
        else:
            self.active_projections, self.inactive_projections = (
                create_projections(~inactive_mask, down_bias),
                create_projections(inactive_mask, None),
            )

    def _apply_projections(self, projections: tuple[Linear, Linear], inputs: Tensor) -> Tensor:
        return projections[1](self.source_layer.activation_fn(projections[0](inputs)))

    def __call__(self, hidden_states: Tensor) -> Tensor:
        inputs = self.source_layer.final_layer_norm(hidden_states)
        output = self._apply_projections(self.active_projections, inputs)
        if self.inactive_projections:
            output += self._apply_projections(
                self.inactive_projections, inputs.mean(1, keepdim=True)
            )
        return output


class TransformerLayer:
    """The self-attention projections and feed-forward sublayer of `source_layer`."""

    def __init__(
        self, source_layer: Any, kernel_config: KernelConfig, inactive_mask: Tensor | None = None
    ) -> None:
        self.source_layer, attention = source_layer, source_layer.self_attn
        self.head_count = attention.num_heads
        self.qkv_projection = kernel_config.create_linear(
            *_pop_fused_parameters(attention.q_proj, attention.k_proj, attention.v_proj)
        )
        self.output_projection = kernel_config.create_linear(
            *_pop_fused_parameters(attention.out_proj)
        )
        self.feed_forward = FeedForward(source_layer, kernel_config, inactive_mask)

    def split_heads(self, fused_states: Tensor, projection_count: int) -> Tensor:
        """Reshape `fused_states` to (`projection_count`, window, head, position, head_dim)."""
        return fused_states.view(
            *fused_states.shape[:2], projection_count, self.head_count, -1
        ).permute(2, 0, 3, 1, 4)

    def project_qkv(self, hidden_states: Tensor) -> Tensor:
        """Return the stacked self-attention queries, keys and values for `hidden_states`."""
        return self.split_heads(
            self.qkv_projection(self.source_layer.self_attn_layer_norm(hidden_states)), 3
        )


@dataclass(frozen=True, slots=True)
class KeyValueCache:
    """The keys, values and additive attention bias that a decoder layer attends to."""

    keys: Tensor  # shape (window, head, head_dim, position)
    values: Tensor
    bias: Tensor

    def __getitem__(self, rows: list[int]) -> KeyValueCache:
        return KeyValueCache(self.keys[rows], self.values[rows], self.bias[rows])


class DecoderLayer(TransformerLayer):
    """A decoder layer, which adds cross-attention to `TransformerLayer`."""

    def __init__(
        self, source_layer: Any, kernel_config: KernelConfig, alignment_weights: Tensor
    ) -> None:
        """Each row of `alignment_weights` combines the heads into one token-to-frame alignment."""
        super().__init__(source_layer, kernel_config)
        cross_attention, self.alignment_weights = (
            source_layer.encoder_attn,
            alignment_weights.to(kernel_config.device, kernel_config.dtype),
        )
        self.cross_query_projection = kernel_config.create_linear(
            *_pop_fused_parameters(cross_attention.q_proj)
        )
        self.cross_kv_projection = kernel_config.create_linear(
            *_pop_fused_parameters(cross_attention.k_proj, cross_attention.v_proj)
        )
        self.cross_output_projection = kernel_config.create_linear(
            *_pop_fused_parameters(cross_attention.out_proj)
        )

    def compute_cross_attention_cache(self, frames: Tensor, bias: Tensor) -> KeyValueCache:
        """Return the cross-attention cache for the encoder's `frames` and attention `bias`."""
        keys, values = self.split_heads(self.cross_kv_projection(frames), 2)
        return KeyValueCache(keys.mT.contiguous(), values.contiguous(), bias)

    def _compute_attention(self, query: Tensor, cache: KeyValueCache) -> tuple[Tensor, Tensor]:
        scores = multiply_skinny_matrix(query * self.source_layer.self_attn.scaling, cache.keys)
        attention_weights = scores.add_(cache.bias).softmax(-1)
        return multiply_skinny_matrix(attention_weights, cache.values).transpose(1, 2).flatten(
            2
        ), attention_weights

    def update_hidden_states(
        self,
        hidden_states: Tensor,
        query: Tensor,
        self_cache: KeyValueCache,
        cross_cache: KeyValueCache,
    ) -> Tensor:
        """Apply the layer to `hidden_states` in place; return the cross-attention weights per head.

        `query` attends to `self_cache`; `cross_cache` has the encoder's keys and values.
        """
        hidden_states += self.output_projection(self._compute_attention(query, self_cache)[0])
        query = self.split_heads(
            self.cross_query_projection(self.source_layer.encoder_attn_layer_norm(hidden_states)), 1
        )[0]
        attention_output, attention_weights = self._compute_attention(query, cross_cache)
        hidden_states += self.cross_output_projection(attention_output)
        hidden_states += self.feed_forward(hidden_states)
        return attention_weights
