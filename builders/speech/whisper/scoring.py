"""Whisper's log-likelihood of alternative texts, by teacher forcing on a stored encoder state.

All requests for a window form one sequence with tree attention. The hypothesis is the shared trunk,
and each alternative text is a branch that attends only to itself and to the trunk before its fork
position.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from builders.speech.recognizer import Fit, FitRequest, Recognition
from builders.speech.runtime.batching import Batcher, map_sorted
from builders.speech.runtime.cpu_parallelism import map_across_cores
from builders.speech.whisper.encoder import EncoderOutput, pad_encoder_outputs
from builders.speech.whisper.layers import KeyValueCache
from builders.speech.whisper.network import WhisperNetwork

RIGHT_CONTEXT_WORDS = 2
BRANCH_BATCH_SIZE = 64
LOGIT_BATCH_SIZE = 128  # tokens per call of the output head
TRUNK_ID, PADDING_ID = -1, -2  # sentinel values for a branch index


class _Branch(NamedTuple):
    prefix_length: int  # the number of trunk tokens before the branch
    tokens: list[int]
    result_index: tuple[int, int]  # (request index, text index)


class _ScoringTree(NamedTuple):
    recognition: Recognition
    trunk_tokens: list[int]
    branches: list[_Branch]


def _build_input_table(tree: _ScoringTree) -> Tensor:
    """Return a row per input of `tree`: token, position, branch, visible trunk length, target."""
    trunk_length = max(branch.prefix_length for branch in tree.branches) - 1
    rows = [
        (token, index, TRUNK_ID, 0, 0)
        for index, token in enumerate(tree.trunk_tokens[:trunk_length])
    ]
    for branch_index, (prefix_length, tokens, _) in enumerate(tree.branches):
        input_target_pairs = zip(
            [tree.trunk_tokens[prefix_length - 1], *tokens], tokens, strict=False
        )
        rows += [
            (token, prefix_length - 1 + index, branch_index, prefix_length - 1, target)
            for index, (token, target) in enumerate(input_target_pairs)
        ]
    return torch.tensor(rows)


class TeacherForcingScorer:
    """Scores texts with `network` and `tokenizer`, between `prompt` and `eos_token_id`."""

    def __init__(
        self, network: WhisperNetwork, tokenizer: Any, prompt: list[int], eos_token_id: int
    ) -> None:
        self.network, self.tokenizer, self.prompt, self.eos_token_id = (
            network,
            tokenizer,
            prompt,
            eos_token_id,
        )
        self.batcher = Batcher.from_device(network.device, 1, 2 * network.bytes_per_window)

    def encode_texts(self, texts: Iterable[str]) -> list[int]:
        """Return the token ids of the non-empty `texts`, each preceded by a space."""
        text = "".join(f" {text}" for text in texts if text)
        return list(self.tokenizer.encode(text, add_special_tokens=False).ids)

    def fit_all(self, places: Sequence[FitRequest]) -> list[list[Fit]]:
        """Return a `Fit` per text for each request in `places`.

        If a text exceeds the decoder's maximum length, all texts of its request score -inf.
        """
        requests_by_window = defaultdict(list)
        for request_index, request in enumerate(places):
            requests_by_window[id(request.recognition)].append((request_index, request))
        trees = [
            tree for requests in requests_by_window.values() for tree in self._build_trees(requests)
        ]
        map_batches = (
            partial(map_across_cores, max_batch_size=1)
            if self.network.device == "cpu"
            else self.batcher.map_batches
        )
        tree_scores = map_sorted(
            lambda tree: -len(tree.branches), partial(map_batches, self._score_trees), trees
        )
        scored_texts = [[Fit(-math.inf, []) for _ in request.texts] for request in places]
        for tree, scores in zip(trees, tree_scores, strict=True):
            for (_, _, (request_index, text_index)), score in zip(
                tree.branches, scores, strict=True
            ):
                scored_texts[request_index][text_index] = Fit(score, [])
        return scored_texts

    def _build_trees(
        self, indexed_requests: Sequence[tuple[int, FitRequest]]
    ) -> list[_ScoringTree]:
        """Return the trees for `indexed_requests`, which all refer to one window.

        Each text is followed by `RIGHT_CONTEXT_WORDS` hypothesis words, whose likelihood drops if
        the text omits speech.
        """
        recognition, branches = indexed_requests[0][1].recognition, []
        hypothesis_tokens = [self.encode_texts([word.text]) for word in recognition.words]
        word_offsets = list(accumulate(map(len, hypothesis_tokens), initial=len(self.prompt)))
        trunk = [
            *self.prompt,
            *(token for word_tokens in hypothesis_tokens for token in word_tokens),
            self.eos_token_id,
        ]
        for request_index, (_, word_range, texts) in indexed_requests:
            context_end = word_range.stop + RIGHT_CONTEXT_WORDS
            context_tokens = trunk[
                word_offsets[word_range.stop] : word_offsets[context_end]
                if context_end < len(word_offsets)
                else None
            ]
            request_branches = [
                _Branch(
                    word_offsets[word_range.start],
                    self.encode_texts([text]) + context_tokens,
                    (request_index, index),
                )
                for index, text in enumerate(texts)
            ]
            max_branch_length = (
                self.network.decoder.max_target_positions - word_offsets[word_range.start]
            )
            if all(len(branch.tokens) <= max_branch_length for branch in request_branches):
                branches += request_branches
        return [
            _ScoringTree(recognition, trunk, branches[index : index + BRANCH_BATCH_SIZE])
            for index in range(0, len(branches), BRANCH_BATCH_SIZE)
        ]

    @torch.inference_mode()
    def _score_trees(self, trees: Sequence[_ScoringTree]) -> list[list[float]]:
        network, device_and_dtype = self.network, (self.network.device, self.network.dtype)
        encoder_states = (map(torch.tensor, tree.recognition.evidence) for tree in trees)
        frames, cross_attention_bias = pad_encoder_outputs(
            [
                EncoderOutput(
                    window_frames.to(*device_and_dtype), window_bias.to(*device_and_dtype)
                )
                for window_frames, window_bias in encoder_states
            ]
        )
        input_table = pad_sequence(
            [_build_input_table(tree) for tree in trees], True, PADDING_ID
        ).to(network.device)
        tokens, positions, branch_ids, visible_lengths, target_tokens = input_table.unbind(2)
        branch_mask = (branch_ids[..., None] == branch_ids[:, None]) & (
            positions[..., None] >= positions[:, None]
        )
        trunk_mask = (branch_ids[:, None] == TRUNK_ID) & (
            visible_lengths[..., None] > positions[:, None]
        )
        self_attention_bias = (branch_mask | trunk_mask)[:, None].to(network.dtype).log()

        hidden_states = network.embed_tokens(tokens.clamp_min(0), positions.clamp_min(0))
        for layer in network.decoder_layers:
            query, key, value = layer.project_qkv(hidden_states)
            layer.update_hidden_states(
                hidden_states,
                query,
                KeyValueCache(key.mT, value, self_attention_bias),
                layer.compute_cross_attention_cache(frames, cross_attention_bias),
            )
        decoder_outputs = network.decoder.layer_norm(hidden_states)
        output_and_target_batches = (
            torch.split(values[branch_ids >= 0], LOGIT_BATCH_SIZE)
            for values in (decoder_outputs, target_tokens)
        )
        log_prob_batches = [
            network.lm_head(output_batch).float().log_softmax(1).gather(1, target_batch[:, None])
            for output_batch, target_batch in zip(*output_and_target_batches, strict=True)
        ]
        token_log_probs = iter(torch.cat(log_prob_batches)[:, 0].tolist())
        return [
            [sum(next(token_log_probs) for _ in branch.tokens) for branch in tree.branches]
            for tree in trees
        ]
