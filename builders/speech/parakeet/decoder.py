"""A transducer's prediction and joint networks: greedy decoding, and lattices for alignment.

Both networks are small and always run in float32; in bfloat16, logit errors reach 0.25.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from builders.audio.span import Samples
from builders.speech.parakeet.transducer import Lattices
from builders.speech.runtime.int8 import Int8Linear
from builders.speech.runtime.kernels import BlasLinear, Linear, PackedLinear

STEPS_PER_SYNC = 16  # on a GPU, decoding steps between checks for completion
CPU_CELL_BATCH_SIZE = 192  # lattice cells per batch, so that their logits fit in the CPU cache

TokenSequence = tuple[int, ...]


class LatticeInput(NamedTuple):
    """Encoder `frames`, the predictor's initial `state`, and the token `sequences` to score."""

    frames: Samples
    state: Samples | None  # None at the start of a window
    sequences: list[TokenSequence]


def _compute_logsumexp_in_place(logits: Tensor) -> Tensor:
    """Return the `logsumexp` of each row of `logits`, overwriting `logits`."""
    max_logits = logits.amax(1, keepdim=True)
    return logits.sub_(max_logits).exp_().sum(1).log_() + max_logits[:, 0]


class TransducerDecoder:
    """The prediction and joint networks of `model`, a TDT or an RNN-T, on `device`.

    If `int8` is true, the softmax denominator of a lattice is computed with int8 weights.
    """

    def __init__(self, model: Any, device: str, int8: bool) -> None:
        self.device, self.config = device, model.config
        self.blank_id: int = self.config.blank_token_id
        predictor, head = model.decoder.to(device), model.joint.head.to(device)
        self.embedding, projector = predictor.embedding, predictor.decoder_projector
        self.lstm_cells = [
            PackedLinear(torch.cat(weights[:2], 1), weights[2] + weights[3], 16)
            for weights in predictor.lstm.all_weights
        ]
        self.predictor_projection = PackedLinear(projector.weight, projector.bias, 64)
        # An RNN-T has no duration outputs, so it gets a constant logit for the single duration 0.
        self.durations: Sequence[int] = getattr(self.config, "durations", [0])
        padding_row_count = self.blank_id + 1 + len(self.durations) - len(head.bias)
        self.head_weight = functional.pad(head.weight, (0, 0, 0, padding_row_count))
        self.head_bias = functional.pad(head.bias, (0, padding_row_count))
        self.joint_head = PackedLinear(self.head_weight, self.head_bias, 64)
        # A kernel that is optimised for the large row count of a lattice.
        linear_class = Int8Linear if int8 else BlasLinear if device == "cpu" else PackedLinear
        self.lattice_head: Linear = linear_class(
            head.weight[: self.blank_id], head.bias[: self.blank_id]
        )
        zero_state = head.weight.new_zeros(1, len(self.lstm_cells), 2, self.embedding.embedding_dim)
        self.initial_state = self._step_predictor(
            zero_state, torch.tensor([self.blank_id], device=device)
        )
        self.initial_state_array = self.initial_state[0].cpu().numpy()

    def _step_predictor(self, states: Tensor, tokens: Tensor) -> Tensor:
        """Return the LSTM `states` after `tokens`, shaped (row, layer, hidden or cell, unit)."""
        hidden_state, new_states = self.embedding(tokens), []
        for lstm_cell, state in zip(self.lstm_cells, states.unbind(1), strict=True):
            gates = lstm_cell(torch.cat([hidden_state, state[:, 0]], 1))
            input_gate, forget_gate, _, output_gate = gates.sigmoid().chunk(4, 1)
            cell_state = torch.addcmul(
                forget_gate * state[:, 1], input_gate, gates.chunk(4, 1)[2].tanh()
            )
            hidden_state = output_gate * cell_state.tanh()
            new_states += [hidden_state, cell_state]
        return torch.stack(new_states, 1).view(states.shape)

    def project_states(self, states: Tensor) -> Tensor:
        """Return the joint network's input for each of the predictor's `states`."""
        return self.predictor_projection(states[:, -1, 0].contiguous())

    def decode_greedy(self, encoder_outputs: Sequence[Tensor]) -> tuple[list[Samples], Tensor]:
        """Decode `encoder_outputs` greedily, and return the paths and predictor states.

        Each window's path has one row per emission: token, frame, duration and probability. The
        states, one before each emission, are concatenated over all windows.
        """
        frames = pad_sequence(list(encoder_outputs), batch_first=True)
        frame_counts = torch.tensor([len(window) for window in encoder_outputs], device=self.device)
        durations = torch.tensor(self.durations, device=self.device)
        window_indices, last_frames = (
            torch.arange(len(encoder_outputs), device=self.device),
            frame_counts - 1,
        )
        frame_indices, zero_duration_counts = (
            torch.zeros_like(window_indices),
            torch.zeros_like(window_indices),
        )
        states = self.initial_state.expand(len(window_indices), -1, -1, -1).contiguous()
        step_outputs, probabilities, state_history = [], [], []
        while bool((frame_indices < frame_counts).any()):
            for _ in range(1 if self.device == "cpu" else STEPS_PER_SYNC):
                logits = self.joint_head(
                    (
                        frames[window_indices, frame_indices.minimum(last_frames)]
                        + self.project_states(states)
                    ).relu_()
                )
                probability, token = logits[:, : self.blank_id + 1].softmax(-1).max(-1)
                is_emitted = (frame_indices < frame_counts) & (token != self.blank_id)
                duration = durations[logits[:, self.blank_id + 1 :].argmax(-1)]
                must_advance = ~is_emitted | (
                    zero_duration_counts + 1 >= self.config.max_symbols_per_step
                )
                duration = duration.maximum(must_advance)
                zero_duration_counts = (zero_duration_counts + 1) * (duration == 0)
                step_outputs += [is_emitted, token, frame_indices, duration]
                probabilities.append(probability)
                state_history.append(states)
                frame_indices = frame_indices + duration
                states = torch.where(
                    is_emitted[:, None, None, None], self._step_predictor(states, token), states
                )
        emission_mask, *columns = (torch.stack(step_outputs[column::4], 1) for column in range(4))
        paths = (
            torch.stack([*columns, torch.stack(probabilities, 1)], 2)[emission_mask].cpu().numpy()
        )
        end_offsets = emission_mask.sum(1).cumsum(0).tolist()
        return np.split(paths, end_offsets[:-1]), torch.stack(state_history, 1)[emission_mask]

    def _compute_trie_states(self, root_states: Tensor, nodes: np.ndarray) -> Tensor:
        """Return the predictor state at each of the trie's `nodes`, starting from `root_states`.

        A node is (depth, parent, token); a root's parent is the index of its `LatticeInput`.
        """
        depth_order = np.argsort(nodes[:, 0], kind="stable")
        node_table = torch.from_numpy(np.column_stack([depth_order, nodes[depth_order, 1:]])).to(
            self.device
        )
        root_level, *levels = torch.split(node_table, np.bincount(nodes[:, 0]).tolist())
        states = root_states.new_empty(len(nodes), *root_states.shape[1:])
        states[root_level[:, 0]] = root_states
        for level in levels:
            states[level[:, 0]] = self._step_predictor(states[level[:, 1]], level[:, 2])
        return states

    def compute_joint_logits(self, joint_activations: Tensor) -> tuple[Tensor, Tensor]:
        """Return the token logits of `joint_activations`, and those of blank and the durations."""
        return self.lattice_head(joint_activations), functional.linear(
            joint_activations, self.head_weight[self.blank_id :], self.head_bias[self.blank_id :]
        )

    def _compute_log_probs(
        self, joint_activations: Tensor, target_tokens: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the log-probabilities of `target_tokens` and blank, and those of the durations.

        `joint_activations` has one row per lattice cell. All other tokens contribute only to the
        softmax denominator, for which int8 is accurate enough.
        """
        blank_and_duration_ids = torch.arange(
            self.blank_id, len(self.head_bias), device=self.device
        )
        output_ids = torch.cat([target_tokens, blank_and_duration_ids])
        logits = functional.linear(
            joint_activations, self.head_weight[output_ids], self.head_bias[output_ids]
        )
        non_target_logsumexps = [
            _compute_logsumexp_in_place(
                self.lattice_head(batch).index_fill_(1, target_tokens, -torch.inf)
            )
            for batch in torch.split(
                joint_activations,
                CPU_CELL_BATCH_SIZE if self.device == "cpu" else len(joint_activations),
            )
        ]
        token_logits, duration_logits = (
            logits[:, : len(target_tokens) + 1],
            logits[:, len(target_tokens) + 1 :],
        )
        log_probs = torch.cat(
            [token_logits, torch.cat(non_target_logsumexps)[:, None]], 1
        ).log_softmax(1)
        return log_probs[:, :-1], duration_logits.log_softmax(1)

    def build_lattices(self, lattice_inputs: Sequence[LatticeInput]) -> Lattices:
        """Return the lattices of all token sequences in `lattice_inputs`, in order.

        Shared prefixes are scored once, as nodes of a trie.
        """
        nodes: list[tuple[int, int, int]] = []
        cell_frames, cell_nodes, paths, cell_layouts = [], [], [], []
        frame_offset = cell_offset = 0
        for input_index, (frames, _, sequences) in enumerate(lattice_inputs):
            root_index, child_nodes = len(nodes), dict[tuple[int, int], int]()
            nodes.append((0, input_index, self.blank_id))
            for tokens in sequences:
                path = [root_index]
                for depth, token in enumerate(tokens, 1):
                    path.append(child_nodes.setdefault((path[-1], token), len(nodes)))
                    if path[-1] == len(nodes):
                        nodes.append((depth, path[-2], token))
                paths.append(path)
            node_count, frame_count = len(nodes) - root_index, len(frames)
            cell_layouts += [(cell_offset - root_index, node_count, frame_count)] * len(sequences)
            cell_frames.append(
                np.repeat(np.arange(frame_offset, frame_offset + frame_count), node_count)
            )
            cell_nodes.append(np.tile(np.arange(root_index, len(nodes)), frame_count))
            frame_offset, cell_offset = (
                frame_offset + frame_count,
                cell_offset + node_count * frame_count,
            )

        def copy_to_device(values: Any) -> Tensor:
            return torch.from_numpy(np.asarray(values)).to(self.device)

        root_states = [
            self.initial_state_array if lattice_input.state is None else lattice_input.state
            for lattice_input in lattice_inputs
        ]
        predictor_outputs = self.project_states(
            self._compute_trie_states(copy_to_device(root_states).float(), np.array(nodes))
        )
        encoder_frames = copy_to_device(
            np.concatenate([lattice_input.frames for lattice_input in lattice_inputs])
        ).float()
        joint_activations = (
            encoder_frames[copy_to_device(np.concatenate(cell_frames))]
            + predictor_outputs[copy_to_device(np.concatenate(cell_nodes))]
        )
        sequences = [
            tokens for lattice_input in lattice_inputs for tokens in lattice_input.sequences
        ]
        target_tokens = copy_to_device(
            np.unique([token for tokens in sequences for token in tokens])
        ).long()
        token_log_probs, duration_log_probs = self._compute_log_probs(
            joint_activations.relu_(), target_tokens
        )

        max_path_length, frame_counts = (
            max(map(len, paths)),
            [frame_count for *_, frame_count in cell_layouts],
        )
        node_indices = copy_to_device(
            [path + path[-1:] * (max_path_length - len(path)) for path in paths]
        ).T
        next_tokens = copy_to_device(
            [[*tokens, *[self.blank_id] * (max_path_length - len(tokens))] for tokens in sequences]
        ).T
        sequence_cell_offsets, node_count, frame_count = copy_to_device(cell_layouts).T
        frame_indices = torch.arange(max(frame_counts), device=self.device)[:, None, None].minimum(
            frame_count - 1
        )
        cell_indices = sequence_cell_offsets + frame_indices * node_count + node_indices
        emission_log_probs = token_log_probs[
            cell_indices, torch.searchsorted(target_tokens, next_tokens.contiguous())
        ]
        return Lattices(
            emission_log_probs,
            token_log_probs[cell_indices, -1],
            duration_log_probs[cell_indices].mT,
            frame_counts,
            sequences,
        )
