"""Selects the language adapter of a multilingual CTC checkpoint, such as MMS."""

from typing import Any

from babel.core import get_global

from builders.errors import InputError, format_list
from builders.speech.checkpoints import Checkpoint


def _normalize_language_code(code: str) -> str:
    """Map `code`, such as `ces` or `cmn-script_simplified`, to its CLDR language code."""
    language = code.partition("-")[0]
    return str(get_global("language_aliases").get(language, language))


def select_adapter(checkpoint: Checkpoint, config: dict[str, Any], language: str) -> str | None:
    """Return the adapter of `checkpoint` for `language`, or None if it has one vocabulary.

    `config` is the checkpoint's parsed `config.json`. Raise `InputError` unless exactly one adapter
    matches `language`; an adapter named `language` takes precedence over its aliases.
    """
    if not config.get("adapter_attn_dim"):
        return None
    vocabularies = checkpoint.read_json("vocab.json")
    adapters = [name for name, tokens in vocabularies.items() if isinstance(tokens, dict)]
    if not adapters:
        return None
    if language in adapters:
        return language
    matching_adapters = [
        name
        for name in adapters
        if _normalize_language_code(name) == _normalize_language_code(language)
    ]
    if not matching_adapters:
        raise InputError(
            f"--language {language}: {checkpoint.name} has no adapter for this language; "
            f"its vocab.json lists {format_list(adapters)}"
        )
    if len(matching_adapters) > 1:
        raise InputError(
            f"--language {language}: {checkpoint.name} has several adapters for this language "
            f"({format_list(matching_adapters)}); use a copy of the model whose vocab.json lists only one of them"
        )
    return matching_adapters[0]


def load_adapter(model: Any, checkpoint: Checkpoint, adapter: str) -> None:
    """Replace the adapter and output layers of `model` with `adapter` from `checkpoint`."""
    file_names = f"adapter.{adapter}.safetensors", f"adapter.{adapter}.bin"
    if checkpoint.fetch_weights(file_names):
        model.load_adapter(adapter, force_load=True)
    # A model that is fine-tuned for one language may store its adapter in the main weights.
    elif len(checkpoint.read_json("vocab.json")) > 1:
        raise InputError(
            f"{checkpoint.name}: its vocab.json lists {adapter}, but {file_names[0]} is missing"
        )
