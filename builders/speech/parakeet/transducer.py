"""Likelihoods and forced alignment of token sequences under a token-and-duration transducer.

An RNN-T is the special case whose only duration is 0.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional


class Emission(NamedTuple):
    """A `token` emitted at encoder `frame`, with its `duration` in frames and `probability`."""

    token: int
    frame: int
    duration: int
    probability: float


class Lattices(NamedTuple):
    """Log-probabilities of a batch of lattices, with shape (frame, emitted tokens, sequence)."""

    emission_log_probs: Tensor  # of the sequence's next token
    blank_log_probs: Tensor
    duration_log_probs: Tensor  # has a duration axis before the last axis
    frame_counts: list[int]  # per sequence; later frames are padding
    token_sequences: Sequence[Sequence[int]]


def _compute_incoming_log_probs(
    lattices: Lattices, frame_steps: Tensor, token_steps: Tensor
) -> Tensor:
    """Return the log-probability of each transition into each state of `lattices`.

    Transitions advance by `frame_steps` and `token_steps`. States are indexed by anti-diagonal
    (frame plus token count) and token count.
    """
    emission_log_probs, blank_log_probs, duration_log_probs, frame_counts, _ = lattices
    device, (row_count, column_count, _) = emission_log_probs.device, emission_log_probs.shape
    outgoing_log_probs = torch.cat(
        [
            blank_log_probs[:, :, None] + duration_log_probs,
            emission_log_probs[:, :, None] + duration_log_probs,
        ],
        2,
    )
    is_padding = torch.arange(row_count, device=device)[:, None] >= torch.tensor(
        frame_counts, device=device
    )
    outgoing_log_probs.masked_fill_(is_padding[:, None, None], -torch.inf)
    outgoing_log_probs = functional.pad(
        outgoing_log_probs, (0, 0, 0, 0, 1, 0, 1, 1), value=-torch.inf
    )
    diagonal_indices = torch.arange(row_count + column_count + len(frame_steps), device=device)[
        :, None, None
    ]
    token_indices = torch.arange(column_count, device=device)[:, None]
    frame_indices = (diagonal_indices - token_indices - frame_steps).clamp(-1, row_count)
    return outgoing_log_probs[
        frame_indices + 1,
        token_indices - token_steps + 1,
        torch.arange(len(frame_steps), device=device),
    ]


def force_align(lattices: Lattices, durations: Sequence[int]) -> list[tuple[float, list[Emission]]]:
    """Return the log-likelihood and the Viterbi path of each sequence in `lattices`.

    The likelihood sums all paths that consume every frame, with the allowed `durations` in frames.
    An anti-diagonal depends only on previous ones, so each is one vectorised step for all
    sequences.
    """
    # A blank always advances, as in greedy decoding.
    transitions = [
        *((max(duration, 1), 0) for duration in durations),
        *((duration, 1) for duration in durations),
    ]
    device, max_diagonal_step = lattices.emission_log_probs.device, max(1, *durations) + 1
    frame_steps, token_steps = torch.tensor(transitions, device=device).T
    incoming_log_probs = _compute_incoming_log_probs(lattices, frame_steps, token_steps)
    end_diagonals = [
        frame_count + len(tokens)
        for frame_count, tokens in zip(lattices.frame_counts, lattices.token_sequences, strict=True)
    ]
    diagonal_count, (_, column_count, _, sequence_count) = (
        max(end_diagonals) + max_diagonal_step - 1,
        incoming_log_probs.shape,
    )
    # Forward and Viterbi scores, padded for transitions that originate outside the lattice.
    scores = incoming_log_probs.new_full(
        (max_diagonal_step + diagonal_count, 1 + column_count, 2, sequence_count), -torch.inf
    )
    scores[max_diagonal_step, 1] = 0
    backpointers = torch.zeros(
        diagonal_count, column_count, sequence_count, dtype=torch.long, device=device
    )
    source_indices = (
        max_diagonal_step - frame_steps - token_steps,
        1 + torch.arange(column_count, device=device)[:, None] - token_steps,
    )
    for diagonal_index in range(1, diagonal_count):
        path_scores = (
            scores[diagonal_index : diagonal_index + max_diagonal_step][source_indices]
            + incoming_log_probs[diagonal_index, :, :, None]
        )
        scores[max_diagonal_step + diagonal_index, 1:, 0] = path_scores[:, :, 0].logsumexp(1)
        scores[max_diagonal_step + diagonal_index, 1:, 1], backpointers[diagonal_index] = (
            path_scores[:, :, 1].max(1)
        )
    final_states = torch.tensor(
        [end_diagonals, [len(tokens) for tokens in lattices.token_sequences]], device=device
    )[..., None]
    overshoot_range, sequence_indices = (
        torch.arange(max_diagonal_step - 1, device=device),
        torch.arange(sequence_count, device=device),
    )
    final_scores = scores[
        max_diagonal_step + final_states[0] + overshoot_range,
        1 + final_states[1],
        :,
        sequence_indices[:, None],
    ]
    log_likelihoods, overshoots = (
        final_scores[..., 0].logsumexp(1).tolist(),
        final_scores[..., 1].argmax(1).tolist(),
    )
    backpointer_array, probabilities = (
        backpointers.byte().cpu().numpy(),
        lattices.emission_log_probs.exp().cpu().numpy(),
    )

    def backtrack_path(sequence_index: int) -> list[Emission]:
        frame_count, tokens, emissions = (
            lattices.frame_counts[sequence_index],
            lattices.token_sequences[sequence_index],
            [],
        )
        frame, token_count = frame_count + overshoots[sequence_index], len(tokens)
        while token_count:
            frame_step, token_step = transitions[
                backpointer_array[frame + token_count, token_count, sequence_index]
            ]
            frame, token_count = frame - frame_step, token_count - token_step
            if token_step:
                probability = float(probabilities[frame, token_count, sequence_index])
                emissions.append(
                    Emission(
                        tokens[token_count],
                        frame,
                        min(frame_step, frame_count - frame),
                        probability,
                    )
                )
        return emissions[::-1]

    return [
        (log_likelihood, backtrack_path(sequence_index) if log_likelihood > -torch.inf else [])
        for sequence_index, log_likelihood in enumerate(log_likelihoods)
    ]
