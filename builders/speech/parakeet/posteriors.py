"""The posterior probability of each token of a decoded path, under any encoding of its audio.

The posterior of a token is the probability that it is emitted next, given the preceding tokens and
summed over all nearby frames. It is low if the encoding suggests another token, no token, or an
additional token before it. Unlike a greedy step's probability, it ignores uncertainty about
timing, letter case and punctuation.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csc_array
from scipy.sparse.linalg import spsolve_triangular
from torch import Tensor

from builders.audio.span import Samples
from builders.speech.parakeet.decoder import CPU_CELL_BATCH_SIZE, TransducerDecoder

BAND_MARGIN_FRAMES = 2  # by which another encoding may shift an emission
GPU_CELL_BATCH_SIZE = 32_768
# The forward probabilities of a window start here and fall by at most `MIN_PROBABILITY` per step,
# which keeps them within the range of float64 unless dozens of tokens are implausible.
INITIAL_FORWARD_PROBABILITY, MIN_PROBABILITY = 1e300, 1e-7

type Indices = NDArray[np.int64]


class _Band(NamedTuple):
    """The lattice cells near a batch of paths: a range of frames for each spoken token."""

    token_indices: Indices  # into the concatenated paths
    is_window_start: NDArray[np.bool_]
    start_frames: Indices  # into the concatenated frames
    stop_frames: Indices
    cell_offsets: Indices  # of each token's first cell
    cell_tokens: Indices  # per cell, an index into `token_indices`
    cell_frames: Indices


def _find_other_case_token(token_text: str, token_ids: dict[str, int]) -> int | None:
    """Return the id of the longest prefix of `token_text` with its first letter in the other case."""
    other_text = token_text[:2].swapcase() + token_text[2:]
    prefixes = (other_text[:length] for length in range(len(other_text), 1, -1))
    return next((token_ids[prefix] for prefix in prefixes if prefix in token_ids), None)


class PosteriorScorer:
    """Computes token posteriors with `decoder`, whose vocabulary is `token_texts`."""

    def __init__(self, decoder: TransducerDecoder, token_texts: Sequence[str]) -> None:
        self.decoder = decoder
        # An apostrophe marks a contraction, so it is spoken.
        self.is_spoken = np.array([bool(re.search(r"[^\W_]|['’%]", text)) for text in token_texts])
        self.unspoken_ids = torch.from_numpy(np.flatnonzero(~self.is_spoken)).to(decoder.device)
        word_start_ids = {text: index for index, text in enumerate(token_texts) if text[:1] == "▁"}
        self.other_case_ids = torch.tensor(
            [
                _find_other_case_token(text, word_start_ids) or index
                for index, text in enumerate(token_texts)
            ],
            device=decoder.device,
        )

    def _find_band(self, paths: Sequence[Samples], frame_counts: Sequence[int]) -> _Band:
        """Return the cells from each spoken token's predecessor to the token, with a margin."""
        tokens, frames = np.concatenate(paths)[:, :2].astype(np.int64).T
        token_indices = np.flatnonzero(self.is_spoken[tokens])
        windows = np.repeat(np.arange(len(paths)), [len(path) for path in paths])[token_indices]
        window_bounds = np.cumsum([0, *frame_counts])
        frames = frames[token_indices] + window_bounds[windows]
        is_window_start = np.diff(windows, prepend=-1) != 0
        previous_frames = np.where(is_window_start, 0, np.roll(frames, 1))
        start_frames = np.maximum(window_bounds[windows], previous_frames - BAND_MARGIN_FRAMES)
        stop_frames = np.minimum(window_bounds[windows + 1], frames + BAND_MARGIN_FRAMES + 1)
        cell_counts = stop_frames - start_frames
        cell_offsets = np.cumsum(cell_counts) - cell_counts
        cell_tokens = np.repeat(np.arange(len(token_indices)), cell_counts)
        cell_frames = np.arange(len(cell_tokens)) + (start_frames - cell_offsets)[cell_tokens]
        return _Band(
            token_indices,
            is_window_start,
            start_frames,
            stop_frames,
            cell_offsets,
            cell_tokens,
            cell_frames,
        )

    def _compute_cell_probabilities(self, activations: Tensor, tokens: Tensor) -> Tensor:
        """Return per cell the probabilities of its token, of no spoken token and of each duration.

        `activations` are those of the joint network, and `tokens` has each cell's next token.
        """
        token_logits, other_logits = self.decoder.compute_joint_logits(activations)
        probabilities = torch.cat([token_logits, other_logits[:, :1]], 1).softmax(1)
        token_pairs = torch.stack([tokens, self.other_case_ids[tokens]], 1)
        pair_counts = 1 + (token_pairs[:, 0] == token_pairs[:, 1])
        return torch.column_stack(
            [
                probabilities.gather(1, token_pairs).sum(1) / pair_counts,
                probabilities[:, self.unspoken_ids].sum(1) + probabilities[:, -1],
                other_logits[:, 1:].softmax(1),
            ]
        )

    def _compute_log_posteriors(self, band: _Band, probabilities: Samples) -> NDArray[np.float64]:
        """Return the log-posterior of each token of `band`, from its cells' `probabilities`.

        Every transition leads to a later cell, so the forward algorithm is one triangular system.
        """
        emissions, blanks = probabilities[:, :2].T.astype(np.float64) + MIN_PROBABILITY
        durations = np.array(self.decoder.durations)
        cells, tokens = np.arange(len(probabilities))[:, None], band.cell_tokens[:, None]
        frames, next_tokens = band.cell_frames[:, None], (tokens + 1) % len(band.token_indices)
        blank_steps = np.maximum(durations, 1)
        has_blank = frames + blank_steps < band.stop_frames[tokens]
        has_emission = ~band.is_window_start[next_tokens]
        start_frames = band.start_frames[next_tokens]
        next_frames = np.clip(frames + durations, start_frames, band.stop_frames[next_tokens] - 1)
        emission_targets = band.cell_offsets[next_tokens] + next_frames - start_frames
        # A transition that leaves the band has no weight, and its own cell as the target.
        targets = np.hstack(
            [cells + blank_steps * has_blank, np.where(has_emission, emission_targets, cells)]
        )
        weights = np.hstack(
            [
                blanks[:, None] * has_blank * probabilities[:, 2:],
                emissions[:, None] * has_emission * probabilities[:, 2:],
            ]
        )
        column_offsets = np.arange(0, targets.size + 1, targets.shape[1], dtype=np.int32)
        transitions = csc_array(
            (-weights.ravel(), targets.ravel().astype(np.int32), column_offsets), (len(cells),) * 2
        )
        forward = np.zeros(len(cells))
        forward[band.cell_offsets[band.is_window_start]] = INITIAL_FORWARD_PROBABILITY
        forward = spsolve_triangular(transitions, forward, overwrite_A=True, unit_diagonal=True)
        prefixes = np.bincount(band.cell_tokens, forward * emissions)
        previous_prefixes = np.where(
            band.is_window_start, INITIAL_FORWARD_PROBABILITY, np.roll(prefixes, 1)
        )
        posteriors = prefixes / np.maximum(previous_prefixes, np.finfo(np.float64).tiny)
        return np.asarray(np.log(np.clip(posteriors, MIN_PROBABILITY, 1)))

    def score_paths(
        self, paths: Sequence[Samples], predictor_states: Tensor, encodings: Sequence[Tensor]
    ) -> list[NDArray[np.float64]]:
        """Return the log-posteriors of each of `paths`, with shape (token, view).

        `paths` and `predictor_states` are the result of `decode_greedy`. Each of `encodings` has
        shape (frame, view, unit). A token that is not spoken gets 0.
        """
        band = self._find_band(paths, [len(encoding) for encoding in encodings])
        frames, device = torch.cat(list(encodings)), self.decoder.device
        tokens = np.concatenate(paths)[:, 0].astype(np.int64)
        log_posteriors = np.zeros((len(tokens), frames.shape[1]))
        if len(band.token_indices):
            predictor_outputs = self.decoder.project_states(predictor_states)
            cell_states = band.token_indices[band.cell_tokens]
            cells = np.column_stack([band.cell_frames, cell_states, tokens[cell_states]])
            batches = torch.split(
                torch.from_numpy(cells).to(device),
                CPU_CELL_BATCH_SIZE if device == "cpu" else GPU_CELL_BATCH_SIZE,
            )
            for view in range(frames.shape[1]):
                probabilities = [
                    self._compute_cell_probabilities(
                        (frames[batch[:, 0], view] + predictor_outputs[batch[:, 1]]).relu_(),
                        batch[:, 2],
                    )
                    for batch in batches
                ]
                log_posteriors[band.token_indices, view] = self._compute_log_posteriors(
                    band, torch.cat(probabilities).cpu().numpy()
                )
        return np.split(log_posteriors, np.cumsum([len(path) for path in paths])[:-1])
