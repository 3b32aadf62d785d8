"""Inference with the weights of a `transformers` Whisper model, and incremental decoding."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from builders.speech.whisper.encoder import Encoder, EncoderOutput, pad_encoder_outputs
from builders.speech.whisper.layers import DecoderLayer, KernelConfig, KeyValueCache
from builders.speech.whisper.search_memory import estimate_window_bytes


class WhisperNetwork:
    """The encoder, decoder and output head of `model`, on `device` in `dtype` or `int8`."""

    def __init__(self, model: Any, device: str, dtype: torch.dtype, int8: bool) -> None:
        """Take ownership of the weights of `model`, whose forward pass then no longer works."""
        self.device, self.dtype, kernel_config = device, dtype, KernelConfig(device, dtype, int8)
        self.lm_head = kernel_config.create_linear(model.proj_out.weight, None)
        self.decoder = model.model.decoder
        self.bytes_per_window = estimate_window_bytes(model.config)
        self.decoder_layers = [
            DecoderLayer(layer, kernel_config, alignment_weights)
            for layer, alignment_weights in zip(
                self.decoder.layers, _get_alignment_weights(model), strict=True
            )
        ]
        self.encoder = Encoder(model.model.encoder, kernel_config)
        # The embedding table is only indexed, so it retains its dtype. Copying it releases the
        # memory-mapped file.
        self.token_embeddings: Tensor = self.decoder.embed_tokens.weight.to(device, copy=True)
        self.decoder.embed_tokens = None
        model.model.to(device, dtype)

    def embed_tokens(self, tokens: Tensor, positions: Tensor | int) -> Tensor:
        """Return the decoder input embeddings of `tokens` at `positions`."""
        position_embeddings: Tensor = self.decoder.embed_positions.weight[positions]
        return self.token_embeddings[tokens].to(self.dtype) + position_embeddings


def _get_alignment_weights(model: Any) -> list[Tensor]:
    """Return, for each decoder layer of `model`, a matrix that selects its alignment heads.

    These are the checkpoint's `alignment_heads` or, as in OpenAI's Whisper, the mean of all heads
    in each layer of the upper half. A fine-tuned model may inherit the list of a larger model; the
    entire list is then invalid, including its in-range entries.
    """
    layer_count, head_count = model.config.decoder_layers, model.config.decoder_attention_heads
    alignment_heads = getattr(model.generation_config, "alignment_heads", None)
    if alignment_heads and all(
        0 <= layer_index < layer_count and 0 <= head_index < head_count
        for layer_index, head_index in alignment_heads
    ):
        return [
            torch.eye(head_count)[
                [
                    head_index
                    for layer_index, head_index in alignment_heads
                    if layer_index == target_layer_index
                ]
            ]
            for target_layer_index in range(layer_count)
        ]
    return [
        torch.full((int(layer_index >= layer_count // 2), head_count), 1 / head_count)
        for layer_index in range(layer_count)
    ]


class DecoderState:
    """The KV caches of `network` for a batch of `encoder_outputs`, each with `beam_size` beams.

    The beams of a window share one self-attention cache, and `history_mask` restricts each beam to
    its ancestors.
    """

    def __init__(
        self, network: WhisperNetwork, encoder_outputs: Sequence[EncoderOutput], beam_size: int
    ) -> None:
        self.network, self.beam_size = network, beam_size
        frames, bias = pad_encoder_outputs(encoder_outputs)
        max_cache_length = beam_size * network.decoder.max_target_positions
        self.cross_caches = [
            layer.compute_cross_attention_cache(frames, bias) for layer in network.decoder_layers
        ]
        batch_size, head_count, _, head_dim = self.cross_caches[0].values.shape
        self.self_caches = [
            frames.new_empty(2, batch_size, head_count, max_cache_length, head_dim)
            for _ in self.cross_caches
        ]
        self.history_mask = frames.new_zeros(len(encoder_outputs), beam_size, 0, dtype=torch.bool)

    def select_rows(self, rows: list[int]) -> None:
        """Retain only the windows at the batch indices `rows`."""
        cache_length = self.history_mask.shape[2]
        for self_cache in self.self_caches:
            self_cache[:, : len(rows), :, :cache_length] = self_cache[:, rows, :, :cache_length]
        self.history_mask = self.history_mask[rows]
        self.cross_caches = [cross_cache[rows] for cross_cache in self.cross_caches]
        self.self_caches = [self_cache[:, : len(rows)] for self_cache in self.self_caches]

    def decode_step(self, tokens: Tensor, parent_beam_indices: Tensor) -> tuple[Tensor, Tensor]:
        """Extend the beams at `parent_beam_indices` with `tokens`.

        Return each new beam's decoder output and the cross-attention of its alignment heads.
        """
        alignment_attentions, position = [], self.history_mask.shape[2] // self.beam_size
        identity_mask = torch.eye(self.beam_size, dtype=torch.bool, device=tokens.device).repeat(
            len(tokens), 1, 1
        )
        self.history_mask = torch.cat(
            [self.history_mask.take_along_dim(parent_beam_indices[..., None], 1), identity_mask], 2
        )
        hidden_states = self.network.embed_tokens(tokens, position)
        attention_bias = self.history_mask[:, None].to(hidden_states.dtype).log()
        for layer, cross_cache, self_cache in zip(
            self.network.decoder_layers, self.cross_caches, self.self_caches, strict=True
        ):
            qkv, active_cache = (
                layer.project_qkv(hidden_states),
                self_cache[:, :, :, : self.history_mask.shape[2]],
            )
            active_cache[:, :, :, -self.beam_size :] = qkv[1:]
            attention_weights = layer.update_hidden_states(
                hidden_states,
                qkv[0],
                KeyValueCache(active_cache[0].mT, active_cache[1], attention_bias),
                cross_cache,
            )
            alignment_attentions.append(layer.alignment_weights @ attention_weights.transpose(1, 2))
        return self.network.decoder.layer_norm(hidden_states), torch.cat(alignment_attentions, 2)
