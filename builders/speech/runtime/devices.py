"""Device selection and validation."""

import re
import warnings

from builders.errors import InputError, ModelError, summarize_error


def check_device(device: str) -> None:
    """Raise `InputError` unless `device` has valid syntax for `--device`."""
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?(,cuda:\d+)*", device):
        raise InputError(f"--device {device}: use auto, cpu, cuda, cuda:N or cuda:N,cuda:M")


def find_devices(device: str) -> list[str]:
    """Return the device names that `device` selects; `auto` is all GPUs, or the CPU if none.

    Raise `InputError` if a requested GPU is not available.
    """
    if device == "cpu":
        return ["cpu"]
    import torch

    available_gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    if device == "auto":
        return available_gpus or ["cpu"]
    requested_gpus = available_gpus if device == "cuda" else device.split(",")
    if not requested_gpus or not set(requested_gpus) <= set(available_gpus):
        raise InputError(f"--device {device}: this machine has {len(available_gpus)} CUDA devices")
    return requested_gpus


def initialize_device(device: str) -> None:
    """Run a test operation on `device`, and raise `ModelError` if it fails.

    torch also lists a GPU whose driver is too old, or for which it has no kernels.
    """
    if device == "cpu":
        return
    import torch

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the multi-line warnings duplicate the error
        try:
            torch.ones(1, device=device).add(1).item()
        except (RuntimeError, AssertionError) as error:
            cause = summarize_error(error).partition(". ")[0]
            raise ModelError(
                f"{device} cannot start ({cause}). Update the NVIDIA driver, install the build of "
                "torch that supports this GPU and driver, or pass --device cpu."
            ) from error


def initialize_first_device(device: str) -> str:
    """Initialise and return the first device that `device` selects, for single-device tasks."""
    check_device(device)
    initialize_device(selected_device := find_devices(device)[0])
    return selected_device


def is_cuda_error(error: Exception) -> bool:
    """Return whether `error` is a CUDA error; most make every later call in the process fail."""
    return isinstance(error, RuntimeError) and bool(
        re.search("CUDA error|CUBLAS_STATUS|cuDNN error|CUDA driver", str(error))
    )
