"""Token timestamps from cross-attention weights, by dynamic time warping (DTW)."""

import numpy as np
from torch import Tensor
from torch.nn import functional

from builders.audio.span import Samples

MEDIAN_FILTER_FRAMES = 7


def find_token_start_frames(attention: Tensor) -> list[int]:
    """Return the start frame of each token; `attention` has shape (token, head, frame)."""
    weights = attention / (attention.sum(2, keepdim=True) + 1e-20)
    z_scores = (weights - weights.mean(0)) / (weights.std(0, correction=0) + 1e-20)
    padded_scores = functional.pad(z_scores, (MEDIAN_FILTER_FRAMES // 2,) * 2, "reflect")
    filtered_scores = padded_scores.unfold(2, MEDIAN_FILTER_FRAMES, 1).median(3).values
    return find_dtw_path(filtered_scores.mean(1).cpu().numpy())


def find_dtw_path(scores: Samples) -> list[int]:
    """Return the column at which the optimal path through `scores` enters each row.

    The path is monotonic, runs from the first cell to the last, and maximises the total score.
    """
    rows = scores.astype(np.float64)
    best_scores, columns = rows[0].cumsum(), np.arange(scores.shape[1])
    backpointers = []
    for row in rows[1:]:
        diagonal_scores = np.concatenate([[-np.inf], best_scores[:-1]])
        cumulative_scores = row.cumsum()
        entry_scores = np.maximum(best_scores, diagonal_scores) - (cumulative_scores - row)
        best_entry_scores = np.maximum.accumulate(entry_scores)
        entry_columns = np.maximum.accumulate(
            np.where(entry_scores == best_entry_scores, columns, 0)
        )
        backpointers.append((entry_columns, diagonal_scores >= best_scores))
        best_scores = cumulative_scores + best_entry_scores
    start_columns, column = [], scores.shape[1] - 1
    for entry_columns, is_diagonal in reversed(backpointers):
        start_columns.append(int(entry_columns[column]))
        column = start_columns[-1] - int(is_diagonal[start_columns[-1]])
    return [0, *reversed(start_columns)]
