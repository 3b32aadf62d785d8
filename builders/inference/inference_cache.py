"""Caches model outputs, so that a rebuild runs a model only on new inputs."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol, Self, cast

import msgspec

from builders.audio import decode
from builders.cache.storage import compute_fingerprint
from builders.cache.work_directory import INFERENCES_NAMESPACE, WorkDirectory
from builders.errors import InputError, ModelError, summarize_error
from builders.speech.runtime.devices import initialize_device

INFERENCE_VERSION = 2  # increment when a code change alters any model's outputs


@dataclass
class LazyModel[Model]:
    """A model that is loaded on first use, so that a fully cached rebuild never loads it."""

    identity: dict[str, str]  # everything that the outputs depend on, except the input
    load: Callable[[], Model]
    instance: Model | None = None
    accepts_any_precision: bool = False  # outputs cached in another precision may be reused

    def get_instance(self) -> Model:
        """Return the model, loading it if necessary; raise `ModelError` if loading fails."""
        if self.instance is None:
            try:
                self.instance = self.load()
            except InputError as error:
                raise ModelError(str(error)) from error
            except Exception as error:
                model_name = self.identity.get("name", "A model")
                raise ModelError(
                    f"{model_name}: cannot be loaded ({summarize_error(error)})"
                ) from error
        return self.instance


class Device(Protocol):
    """Runs models, either in this process or in the server process that owns a GPU."""

    def call_function[Result](self, function: Callable[[str], Result]) -> Result:
        """Return `function(device_name)`, evaluated in the process that owns the device."""

    def create_lazy_model[Model](
        self, identity: dict[str, str], load: Callable[[str], Model]
    ) -> LazyModel[Model]:
        """Return a model with cache `identity` that `load(device_name)` loads on first use."""


@dataclass(frozen=True)
class LocalDevice:
    """A `Device` that runs models in this process."""

    name: str
    thread_count: int = 0  # set when workers share the CPU; 0 keeps PyTorch's default

    def call_function[Result](self, function: Callable[[str], Result]) -> Result:
        """Initialise the device and return `function(device_name)`."""
        if self.thread_count:
            import torch

            torch.set_num_threads(self.thread_count)
        initialize_device(self.name)
        return function(self.name)

    def create_lazy_model[Model](
        self, identity: dict[str, str], load: Callable[[str], Model]
    ) -> LazyModel[Model]:
        """Return a model with cache `identity` that `load(device_name)` loads on first use."""
        return LazyModel(identity, partial(self.call_function, load))


class InferenceCache[Model]:
    """One model's outputs for one recording, saved on context exit even after an exception."""

    def __init__(
        self, work_directory: WorkDirectory, audio_digest: str, model: LazyModel[Model]
    ) -> None:
        self.work_directory, self.model, self.is_modified = work_directory, model, False
        self.file_key = self.compute_file_key(audio_digest, model.identity)
        self.entries = self.read_entries(self.file_key)

    @staticmethod
    def compute_file_key(audio_digest: str, identity: dict[str, str]) -> str:
        """Return the key of the cache file for `audio_digest` and the model `identity`."""
        return compute_fingerprint(
            INFERENCE_VERSION, decode.DECODING_VERSION, audio_digest, identity
        )

    def read_entries(self, file_key: str) -> dict[bytes, msgspec.Raw]:
        """Return the encoded entries stored under `file_key`, or an empty dict."""
        return (
            self.work_directory.read_entry(INFERENCES_NAMESPACE, file_key, dict[bytes, msgspec.Raw])
            or {}
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.is_modified:
            self.work_directory.write_entry(INFERENCES_NAMESPACE, self.file_key, self.entries)

    def get[Value](self, key: object, value_type: type[Value]) -> Value | None:
        """Return the `value_type` cached for `key`, or None if it is missing or corrupt."""
        try:
            return msgspec.msgpack.decode(
                self.entries[msgspec.msgpack.encode(key)], type=value_type
            )
        except KeyError, msgspec.DecodeError:
            return None

    def has(self, key: object) -> bool:
        """Return whether a value is cached for `key`."""
        return msgspec.msgpack.encode(key) in self.entries

    def put(self, key: object, value: Any) -> None:
        """Cache `value` for `key`."""
        self.entries[msgspec.msgpack.encode(key)] = msgspec.Raw(msgspec.msgpack.encode(value))
        self.is_modified = True

    def get_or_compute_many[Key, Value](
        self,
        keys: Sequence[Key],
        value_type: type[Value],
        compute: Callable[[Model, list[Key]], Iterable[Value]],
        batch_size: int,
    ) -> list[Value]:
        """Return a `value_type` for each of `keys`, computing and caching the missing ones.

        `compute` receives the model and at most `batch_size` uncached keys per call.
        """
        values = {key: self.get(key, value_type) for key in keys}
        missing_keys = [key for key, value in values.items() if value is None]
        for batch in (
            missing_keys[start : start + batch_size]
            for start in range(0, len(missing_keys), batch_size)
        ):
            for key, value in zip(batch, compute(self.model.get_instance(), batch), strict=True):
                self.put(key, value)
                values[key] = value
        return [cast(Value, values[key]) for key in keys]

    def get_or_compute[Value](
        self, key: object, value_type: type[Value], compute: Callable[[Model], Value]
    ) -> Value:
        """Return the `value_type` for `key`, caching `compute(model)` on a cache miss."""
        return self.get_or_compute_many([key], value_type, lambda model, _: [compute(model)], 1)[0]
