"""Read-only access to the pretrained XTTS checkpoint that a run fine-tunes."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

import torch
from torch import Tensor
from TTS.config.shared_configs import BaseDatasetConfig
from TTS.tts.configs.xtts_config import XttsArgs, XttsAudioConfig, XttsConfig

from builders.cache.storage import compute_file_sha256, compute_fingerprint
from builders.errors import InputError, summarize_error
from builders.tts.vocabulary import TEXT_LAYERS

# The XTTS-v2 checkpoint pickles its configuration, with two classes under their former module path.
_CONFIG_CLASSES = [
    BaseDatasetConfig,
    XttsConfig,
    *(
        (config_class, f"{module}.{config_class.__name__}")
        for config_class in (XttsArgs, XttsAudioConfig)
        for module in ("TTS.tts.models.xtts", config_class.__module__)
    ),
]


def read_base_weights(base_directory: Path) -> dict[str, Tensor]:
    """Return the state dict of `model.pth` in `base_directory`.

    coqui-tts's loader is not used, because it would rewrite XTTS-v2's `model.pth` in place.
    """
    try:
        with torch.serialization.safe_globals(_CONFIG_CLASSES):
            state_dict = torch.load(base_directory / "model.pth", "cpu", weights_only=True)["model"]
    except Exception as error:  # a corrupt checkpoint raises many exception types
        raise InputError(
            f"--base {base_directory}: cannot read model.pth ({summarize_error(error)})"
        ) from error
    # Coqui's trainer saves the model under this prefix.
    weights = {name.removeprefix("xtts."): tensor for name, tensor in state_dict.items()}
    if missing_layers := [name for name in TEXT_LAYERS if name not in weights]:
        raise InputError(f"--base {base_directory}: model.pth lacks {missing_layers[0]}")
    return weights


def hash_base_model(base_directory: Path, weights: Mapping[str, Tensor]) -> str:
    """Return a hash of `weights` and of the vocabulary in `base_directory`.

    The tensors are hashed instead of `model.pth`, which coqui-tts's loader may rewrite in place.
    """
    digests = {
        name: hashlib.sha256(tensor.detach().reshape(-1).view(torch.uint8).numpy().data).hexdigest()
        for name, tensor in weights.items()
    }
    return compute_fingerprint(compute_file_sha256(base_directory / "vocab.json"), digests)[:16]
