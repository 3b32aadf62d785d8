"""The `audio` column of `load(sample_rate=...)`."""

from typing import Any

import datasets
import numpy as np

from builders.audio.clips import encode_audio
from builders.release.read.clip_audio import decode_clip


class ArrayAudio(datasets.Audio):  # type: ignore[misc]
    """An audio feature that decodes to arrays without FFmpeg.

    The feature is saved as a base `Audio`, which any reader can open. A transform is unsuitable:
    `with_format` replaces it, and `save_to_disk` cannot serialise it.
    """

    def decode_example(self, value: Any, token_per_repo_id: object = None) -> Any:
        """Return `value` decoded at `sampling_rate` Hz; `token_per_repo_id` is ignored."""
        return value if "array" in value else decode_clip(value, self.sampling_rate)

    def encode_example(self, value: Any) -> Any:
        """Return `value` with its array, if it has one, encoded as FLAC."""
        if "array" not in value:
            return value
        flac_bytes = encode_audio(np.asarray(value["array"]), int(value["sampling_rate"]))
        return {"bytes": flac_bytes, "path": value.get("path")}

    def __eq__(self, other: object) -> bool:
        """Equal any `Audio` with the same attributes, so that datasets can be concatenated."""
        return isinstance(other, datasets.Audio) and vars(self) == vars(other)
