"""Selects the fastest sufficiently accurate numeric precision for a device."""

from dataclasses import dataclass

from builders.errors import InputError, ModelError

AUTO_PRECISION = "auto"
PRECISION_NAMES = (AUTO_PRECISION, "float32", "bfloat16", "int8")


@dataclass(frozen=True)
class Precision:
    """The floating-point `dtype` of a model, and whether it also uses `int8` quantization."""

    dtype: str
    int8: bool = False  # applies to the weights of the large matrix products

    def __str__(self) -> str:
        return f"int8 with {self.dtype}" if self.int8 else self.dtype

    @property
    def bytes_per_weight(self) -> int:
        """The storage size of one weight, in bytes."""
        return 1 if self.int8 else 4 if self.dtype == "float32" else 2


def check_precision(name: str) -> None:
    """Raise `InputError` unless `name` is a valid value of `--precision`."""
    if name not in PRECISION_NAMES:
        raise InputError(f"--precision {name}: use {', '.join(PRECISION_NAMES)}")


def choose_precision(name: str, device: str, is_memory_bound: bool = False) -> Precision:
    """Return the precision for the `--precision` value `name` on `device`.

    If `is_memory_bound` is true, the model is faster in int8 on any x86 CPU, even without VNNI.
    Raise `ModelError` if `name` is `int8` and `device` is not a CPU with AVX.
    """
    import torch

    from builders.speech.runtime import kernels

    if name in ("float32", "bfloat16"):
        return Precision(name)
    is_cpu = device == "cpu"
    # Emulated bfloat16 is ten times slower than float32.
    has_native_bfloat16 = (
        kernels.has_cpu_bfloat16() if is_cpu else torch.cuda.get_device_capability(device)[0] >= 8
    )
    has_int8 = is_cpu and kernels.has_cpu_int8()
    if name == "int8" and not has_int8:
        raise ModelError(f"--precision int8 requires an x86 CPU, but the device is {device}")
    # In bfloat16, oneDNN caches a kernel for the input shape of every decoding step.
    if has_int8 and is_memory_bound:
        return Precision("float32", int8=True)
    use_int8 = has_int8 and (name == "int8" or kernels.is_cpu_int8_faster())
    return Precision("bfloat16" if has_native_bfloat16 else "float32", use_int8)
