"""Approximate attention at 25% of the cost, for heads that score adjacent frames similarly.

The mean query's attention is exact. Each query's residual is exact between groups of frames, and a
first-order approximation within a group. Most heads of the large encoder qualify.
"""

import torch
from torch import Tensor
from torch.nn import functional

GROUP_FRAMES = 4
MAX_SCORE_STD = 0.3  # within groups; the approximation error grows with its square
MIN_POOLED_FRAMES = 700  # for shorter inputs, the variance check costs more than pooling saves


def compute_pooled_attention(query: Tensor, key: Tensor, value: Tensor, bias: Tensor) -> Tensor:
    """Approximate `scaled_dot_product_attention` of `query`, `key`, `value` and the mask `bias`.

    The inputs contain one head of one window. The result is exact for fewer than
    `MIN_POOLED_FRAMES` frames, or if the scores within groups vary by more than `MAX_SCORE_STD`.
    """
    frame_count, head_dim = query.shape[2:]
    if frame_count < MIN_POOLED_FRAMES:
        return functional.scaled_dot_product_attention(query, key, value, bias)
    scale, padding_frame_count = head_dim**-0.5, -frame_count % GROUP_FRAMES
    mean_query = query[0, 0].mean(0)
    scores = key[0, 0] @ mean_query * scale + bias.flatten()
    scores = functional.pad(scores, (0, padding_frame_count), value=-torch.inf).view(
        -1, GROUP_FRAMES, 1
    )
    keys, values = (
        functional.pad(rows[0, 0], (0, 0, 0, padding_frame_count)).view(-1, GROUP_FRAMES, head_dim)
        for rows in (key, value)
    )
    group_weights = scores.softmax(1)
    group_keys = (group_weights * keys).sum(1, keepdim=True)
    key_residuals, query_residuals = (
        (keys - group_keys).view(-1, head_dim),
        query[0, 0] - mean_query,
    )
    weighted_residuals = (key_residuals * scores.view(-1, 1).softmax(0)).T
    variance = (
        ((weighted_residuals @ key_residuals) * (query_residuals.T @ query_residuals)).sum()
        * scale**2
        / frame_count
    )
    if variance > MAX_SCORE_STD**2:
        return functional.scaled_dot_product_attention(query, key, value, bias)
    group_attention = functional.scaled_dot_product_attention(
        query_residuals[None, None],
        group_keys.view(1, 1, -1, head_dim),
        (group_weights * values).sum(1)[None, None],
        scores.logsumexp(1).view(1, 1, 1, -1),
    )
    return group_attention.add_(
        query_residuals @ (weighted_residuals @ values.view(-1, head_dim) * scale)
    )
