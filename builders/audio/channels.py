"""Downmixes to mono without cancelling the speech or mixing in music channels."""

from collections.abc import Iterable

import numpy as np

from builders.audio.span import Samples

MIN_POLARITY_CORRELATION = 0.5
CENTER_CHANNEL_INDEX = 2  # in every surround layout
MIN_RELATIVE_POWER = 1e-3  # relative to the loudest channel
# Speech has frequent pauses and music does not. The pause fraction of a channel is the fraction of
# its frames that are more than 10 dB below the mean power of their block.
MIN_RELATIVE_PAUSE_FRACTION = 0.6  # relative to the highest pause fraction of any channel


class Downmixer:
    """Averages the channels, after correcting any channel with inverted polarity."""

    def __init__(self) -> None:
        self.polarities = np.ones(1, np.float32)

    def __call__(self, block: Samples) -> Samples:
        """Return the mono mix of `block`, which has one row per channel."""
        if len(block) == 1:
            return block.ravel()
        if len(self.polarities) != len(block):
            self.polarities = np.ones(len(block), np.float32)
        decimated_block = block[:, ::7].astype(np.float64)
        decimated_block -= decimated_block.mean(1, keepdims=True)
        gram_matrix = decimated_block @ decimated_block.T
        correlation = gram_matrix[0] / np.sqrt(gram_matrix[0, 0] * gram_matrix.diagonal() + 1e-30)
        is_correlated = np.abs(correlation) > MIN_POLARITY_CORRELATION
        self.polarities[is_correlated] = np.sign(correlation[is_correlated])
        return np.asarray((block * self.polarities[:, None]).mean(0), np.float32)


def select_speech_channels(
    blocks: Iterable[tuple[int, Samples]], channel_count: int, has_center_channel: bool
) -> list[int]:
    """Return the indices of the channels that contain speech, out of `channel_count`.

    `blocks` yields (sample rate, samples). If `has_center_channel` and that channel contains
    speech, only its index is returned. If no channel contains speech, all indices are returned.
    """
    power, weighted_pause_fractions = np.zeros(channel_count), np.zeros(channel_count)
    for sample_rate, block in blocks:
        frame_size = sample_rate // 50
        if len(block) == channel_count and block.shape[1] >= frame_size:
            frame_power = (
                block[:, : block.shape[1] // frame_size * frame_size]
                .reshape(channel_count, -1, frame_size)
                .var(2)
            )
            mean_power = frame_power.mean(1)
            power += mean_power
            weighted_pause_fractions += mean_power * (frame_power < mean_power[:, None] / 10).mean(
                1
            )
    pause_fractions = np.where(
        power > MIN_RELATIVE_POWER * power.max(), weighted_pause_fractions / (power + 1e-30), -1
    )
    selected_channels: list[int] = np.flatnonzero(
        pause_fractions >= MIN_RELATIVE_PAUSE_FRACTION * pause_fractions.max()
    ).tolist()
    return (
        [CENTER_CHANNEL_INDEX]
        if has_center_channel and CENTER_CHANNEL_INDEX in selected_channels
        else selected_channels or list(range(channel_count))
    )
