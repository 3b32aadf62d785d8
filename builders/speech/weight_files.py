"""Finds and reads the weight files of a `transformers` checkpoint, sharded or not."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from builders.errors import InputError, summarize_error

if TYPE_CHECKING:
    from torch import Tensor

# In the order of precedence that `transformers` uses.
MODEL_WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")


def list_weight_files(directory: Path, names: Sequence[str] = MODEL_WEIGHT_FILES) -> list[str]:
    """Return the first of `names` that exists in `directory`, or the shards that its index lists.

    The result is empty if `directory` contains neither.
    """
    for name in names:
        if (directory / name).is_file():
            return [name]
        if (index_path := directory / f"{name}.index.json").is_file():
            try:
                return sorted(set(json.loads(index_path.read_bytes())["weight_map"].values()))
            except (ValueError, KeyError) as error:
                raise InputError(
                    f"{index_path}: invalid shard index ({summarize_error(error)})"
                ) from error
    return []


def load_mmap_weights(directory: Path) -> dict[str, Tensor]:
    """Return the tensors of the checkpoint in `directory`, by name.

    Each call creates new memory maps, which stay open while any of their tensors is referenced.
    """
    from transformers.modeling_utils import load_state_dict

    return {
        name: tensor
        for file_name in list_weight_files(directory)
        for name, tensor in load_state_dict(directory / file_name, disable_mmap=False).items()
    }
