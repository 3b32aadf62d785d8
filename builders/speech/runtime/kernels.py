"""Linear layers for inference, each optimised for one workload.

All calls to private torch APIs are in this module; they are why `pyproject.toml` sets an upper
bound on the torch version.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

MAX_SKINNY_ROWS = 4

Linear = Callable[[Tensor], Tensor]


def has_cpu_bfloat16() -> bool:
    """Return whether the CPU has native bfloat16 instructions."""
    return torch.cpu._is_avx512_bf16_supported()


def has_cpu_int8() -> bool:
    """Return whether the CPU has the AVX instructions that the int8 kernel requires."""
    return torch.backends.cpu.get_cpu_capability().startswith("AVX")


def is_cpu_int8_faster() -> bool:
    """Return whether int8 is faster than bfloat16 on this CPU.

    With AMX, bfloat16 is so fast that quantizing the inputs would cancel the gain.
    """
    return not torch.cpu._is_amx_tile_supported()


def disable_cudnn_attention() -> AbstractContextManager[object]:
    """Return a context that disables cuDNN attention.

    cuDNN takes longer to plan each new shape than to execute it.
    """
    backends = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
    return sdpa_kernel(backends)


def multiply_skinny_matrix(inputs: Tensor, matrix: Tensor) -> Tensor:
    """Return `inputs @ matrix`, optimised for at most `MAX_SKINNY_ROWS` input rows.

    On one core, NumPy's BLAS reads a float32 matrix faster than torch's, and is fastest row by row.
    Other devices, dtypes and row counts use torch.
    """
    if not matrix.is_cpu or matrix.dtype is not torch.float32 or inputs.shape[-2] > MAX_SKINNY_ROWS:
        return inputs @ matrix
    products = inputs.numpy()[..., None, :] @ matrix.numpy()[..., None, :, :]
    return torch.from_numpy(products[..., 0, :])


class PackedLinear:
    """A linear layer with weights prepacked for oneDNN on a CPU, or else torch's `linear`."""

    def __init__(
        self, weight: Tensor, bias: Tensor | None = None, typical_row_count: int = 1024
    ) -> None:
        """Pack `weight` in the layout that is optimal for `typical_row_count` input rows."""
        self.is_packed = weight.device.type == "cpu" and torch._C._has_mkldnn
        if self.is_packed and weight.dtype is torch.bfloat16:
            self.is_packed = torch.ops.mkldnn._is_mkldnn_bf16_supported()
        self.weight, self.bias = weight.flatten(1), bias
        if self.is_packed:
            self.weight = torch.ops.mkldnn._reorder_linear_weight(self.weight, typical_row_count)

    def __call__(self, inputs: Tensor) -> Tensor:
        if not self.is_packed:
            return functional.linear(inputs, self.weight, self.bias)
        output: Tensor = torch.ops.mkldnn._linear_pointwise(
            inputs, self.weight, self.bias, "none", [], ""
        )
        return output


class BlasLinear:
    """A linear layer on NumPy's BLAS, with `weight` and an optional `bias`.

    For hundreds of float32 rows on one core, it is about 25% faster than torch's.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None = None) -> None:
        self.weight, self.bias = weight.flatten(1).numpy().T, bias

    def __call__(self, inputs: Tensor) -> Tensor:
        output = torch.from_numpy(inputs.flatten(0, -2).numpy() @ self.weight)
        output = output.view(*inputs.shape[:-1], -1)
        return output if self.bias is None else output.add_(self.bias)
