"""The local view: a second encoding in which the top encoder layers see almost no context.

Those layers apply a language prior, which turns disfluent speech into edited text. The local view
shares all lower layers with the decoded encoding, and supports only words that are in the audio.
"""

import torch
from torch import Tensor

# The error model is fitted to these values. Without any attention, Czech loses its spelling.
LOCAL_LAYER_COUNT, LOCAL_RADIUS_FRAMES = 6, 1


def create_local_mask(frame_count: int, device: str = "cpu") -> Tensor:
    """Return a square mask of `frame_count`, true within `LOCAL_RADIUS_FRAMES` of the diagonal."""
    frames = torch.arange(frame_count, device=device)
    return (frames[:, None] - frames).abs() <= LOCAL_RADIUS_FRAMES
