"""Finds a checkpoint's size from its configuration, without downloading or loading its weights."""

from functools import cache
from typing import Any, NamedTuple

from builders.errors import ModelError, summarize_error
from builders.speech.checkpoints import Checkpoint
from builders.speech.runtime.global_state import suppress_transformers_output


class ModelSize(NamedTuple):
    """A model's `transformers` `config` and its `parameter_count`."""

    config: Any
    parameter_count: int


@cache
def read_model_size(checkpoint: Checkpoint) -> ModelSize:
    """Return the size of `checkpoint`, by instantiating its model on the meta device."""
    import torch
    from transformers import AutoConfig, AutoModel

    directory = checkpoint.fetch_file("config.json").parent
    try:
        with suppress_transformers_output(), torch.device("meta"):
            config = AutoConfig.from_pretrained(directory, trust_remote_code=False)
            model = AutoModel.from_config(config, trust_remote_code=False)
    except Exception as error:  # an invalid configuration raises many exception types
        raise ModelError(
            f"{checkpoint.name}: cannot build a model from its config.json ({summarize_error(error)})"
        ) from error
    return ModelSize(config, model.num_parameters())
