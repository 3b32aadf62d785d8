"""Context managers that restore the process-wide state that model libraries modify."""

import os
import random
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def suppress_transformers_output() -> Iterator[None]:
    """Suppress the warnings and progress bars of `transformers`, except Hub download progress."""
    from transformers.utils import logging

    logger = logging.get_logger()
    with ExitStack() as stack:
        stack.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.ERROR)
        previous_hook = logging.set_tqdm_hook(
            lambda factory, args, kwargs: factory(*args, **kwargs | {"disable": True})
        )
        stack.callback(logging.set_tqdm_hook, previous_hook)
        yield


@contextmanager
def preserve_random_state(device: str) -> Iterator[None]:
    """On exit, restore Python's RNG state, and torch's for the CPU and for `device`."""
    import torch

    gpu_devices = [device] if device.startswith("cuda") else []
    with ExitStack() as stack, torch.random.fork_rng(gpu_devices):
        stack.callback(random.setstate, random.getstate())
        yield


@contextmanager
def preserve_thread_count() -> Iterator[None]:
    """On exit, restore torch's thread count."""
    import torch

    thread_count = torch.get_num_threads()
    try:
        yield
    finally:
        torch.set_num_threads(thread_count)


@contextmanager
def isolate_speechbrain_import() -> Iterator[None]:
    """Undo the side effects of importing SpeechBrain in this context.

    The import enables TF32, disables JIT profiling, sets `SB_LOG_LEVEL`, patches the iterator of
    every `DataLoader`, and registers lazy modules that raise `ImportError` when code inspects
    `sys.modules`. The SpeechBrain modules are unregistered on exit, so a later import by the caller
    initialises the package fully.
    """
    from torch.utils.data.dataloader import _BaseDataLoaderIter as LoaderIterator

    original_modules, original_attributes = set(sys.modules), dict(vars(LoaderIterator))
    original_environment = {
        name: os.environ.get(name) for name in ("SB_DISABLE_QUIRKS", "SB_LOG_LEVEL")
    }
    os.environ["SB_DISABLE_QUIRKS"] = "allow_tf32,disable_jit_profiling,disable_cudnn_benchmarking"
    try:
        yield
    finally:
        for name, value in original_environment.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
        for name, attribute in dict(vars(LoaderIterator)).items():
            if name not in original_attributes:
                delattr(LoaderIterator, name)
            elif attribute is not original_attributes[name]:
                setattr(LoaderIterator, name, original_attributes[name])
        for name in set(sys.modules) - original_modules:
            if name.partition(".")[0] == "speechbrain":
                del sys.modules[name]
