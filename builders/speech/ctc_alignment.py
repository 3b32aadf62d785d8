"""The likelihood and forced alignment of a token sequence under CTC."""

from collections.abc import Sequence

import numpy as np

from builders.audio.span import Samples


def force_align_ctc(
    blank_log_probs: Samples, token_log_probs: Samples, tokens: Sequence[int]
) -> tuple[float, list[range]]:
    """Return the log-likelihood of `tokens`, and the frames of each on the Viterbi path.

    `token_log_probs` has one row per frame and one column per element of `tokens`. If there are too
    few frames, the log-likelihood is negative infinity and the path is empty.
    """
    frame_count, state_count = len(blank_log_probs), 2 * len(tokens) + 1
    state_log_probs = np.repeat(blank_log_probs[:, None], state_count, 1)
    state_log_probs[:, 1::2] = token_log_probs
    # A path stays in its state, advances by one, or skips the blank between two different tokens.
    transition_log_probs = np.zeros((3, state_count))
    transition_log_probs[2] = -np.inf
    transition_log_probs[2, 3::2][np.diff(tokens) != 0] = 0
    source_indices = 2 + np.arange(state_count) - np.arange(3)[:, None]
    # Forward and Viterbi scores, padded with two states before the first.
    scores = np.full((2, 2 + state_count), -np.inf)
    scores[:, 2] = 0
    backpointers = np.empty((frame_count, state_count), np.int8)
    for frame, frame_log_probs in enumerate(state_log_probs):
        forward_scores, viterbi_scores = scores[:, source_indices] + transition_log_probs
        scores[0, 2:] = np.logaddexp.reduce(forward_scores) + frame_log_probs
        scores[1, 2:] = viterbi_scores.max(0) + frame_log_probs
        backpointers[frame] = viterbi_scores.argmax(0)
    log_likelihood = float(np.logaddexp(*scores[0, -2:]))
    if log_likelihood == -np.inf:
        return log_likelihood, []
    state, states = state_count - 2 + int(scores[1, -2:].argmax()), np.empty(frame_count, int)
    for frame in reversed(range(frame_count)):
        states[frame] = state
        state -= int(backpointers[frame, state])
    first_frames = np.searchsorted(states, np.arange(1, state_count)).reshape(-1, 2)
    return log_likelihood, [range(start, stop) for start, stop in first_frames.tolist()]
