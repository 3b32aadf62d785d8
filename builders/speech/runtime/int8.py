"""An int8-quantized linear layer on ONNX Runtime, which has the fastest kernel for AVX2."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor

from builders.speech.runtime.onnx import open_session

QUANTIZATION_BATCH_SIZE = 256  # weight rows
# Larger magnitudes overflow the 16-bit accumulators of the AVX2 integer kernel.
MAX_QUANTIZED_WEIGHT = 63


def _quantize_weight(weight: Tensor) -> tuple[Tensor, Tensor]:
    """Return `weight` quantized to int8 and transposed, and the scale of each row.

    Rows are converted in batches, because the heap would retain large temporary buffers.
    """
    quantized_weight, scales = (
        torch.empty(weight.shape[::-1], dtype=torch.int8),
        torch.empty(len(weight)),
    )
    for start in range(0, len(weight), QUANTIZATION_BATCH_SIZE):
        row_slice = slice(start, start + QUANTIZATION_BATCH_SIZE)
        rows = weight[row_slice].to(torch.float32, copy=True)
        scales[row_slice] = (
            torch.maximum(rows.amax(1), -rows.amin(1)).clamp_min(1e-12) / MAX_QUANTIZED_WEIGHT
        )
        quantized_weight[:, row_slice] = rows.div_(scales[row_slice, None]).round_().T
    return quantized_weight, scales


def _build_onnx_model(
    quantized_weight: Tensor, scales: Tensor, bias: Tensor | None
) -> onnx.ModelProto:
    """Return an ONNX model of the linear layer with `quantized_weight`, `scales` and `bias`.

    Each input row is quantized to 256 levels over its range, with an exact zero point.
    """
    weight_sums = (
        quantized_weight.numpy().sum(0, dtype=np.int32).astype(np.float32) * scales.numpy()
    )
    constants = {
        "quantized_weight": quantized_weight.numpy(),
        "weight_scales": scales.numpy(),
        "offsets": np.stack(
            [-weight_sums, 0 * weight_sums if bias is None else bias.float().numpy()]
        ),
        "zero": np.array(0, np.float32),
        "one": np.array(1, np.float32),
        "max_level": np.array(255, np.float32),
        "epsilon": np.array(1e-12, np.float32),
        "flat_shape": np.array([-1]),
        "column_padding": np.array([0, 0, 0, 1]),
    }
    make_node = helper.make_node
    nodes = [
        make_node("ReduceMax", ["input"], ["row_max"], axes=[1]),
        make_node("ReduceMin", ["input"], ["row_min"], axes=[1]),
        make_node("Max", ["row_max", "epsilon"], ["range_max"]),
        make_node("Min", ["row_min", "zero"], ["range_min"]),
        make_node("Sub", ["range_max", "range_min"], ["range"]),
        make_node("Div", ["range", "max_level"], ["input_scale"]),
        make_node("Div", ["range_min", "input_scale"], ["scaled_min"]),
        make_node("Abs", ["scaled_min"], ["unrounded_zero_point"]),
        make_node("Round", ["unrounded_zero_point"], ["zero_point"]),
        make_node("Cast", ["zero_point"], ["zero_point_uint8"], to=TensorProto.UINT8),
        make_node("Reshape", ["input_scale", "flat_shape"], ["flat_input_scales"]),
        make_node("Reshape", ["zero_point_uint8", "flat_shape"], ["flat_zero_points"]),
        make_node(
            "QuantizeLinear",
            ["input", "flat_input_scales", "flat_zero_points"],
            ["quantized_input"],
            axis=0,
        ),
        make_node(
            "MatMulIntegerToFloat",
            ["quantized_input", "quantized_weight", "one", "weight_scales"],
            ["unscaled_product"],
            domain="com.microsoft",
        ),
        make_node("Mul", ["unscaled_product", "input_scale"], ["product"]),
        # A single Gemm subtracts the zero point's contribution and adds the bias.
        make_node("Mul", ["zero_point", "input_scale"], ["scaled_zero_point"]),
        make_node("Pad", ["scaled_zero_point", "column_padding", "one"], ["offset_coefficients"]),
        make_node("Gemm", ["offset_coefficients", "offsets", "product"], ["output"]),
    ]
    graph = helper.make_graph(
        nodes,
        "dense",
        [helper.make_tensor_value_info("input", TensorProto.FLOAT, [None, len(quantized_weight)])],
        [helper.make_tensor_value_info(nodes[-1].output[0], TensorProto.FLOAT, None)],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    opsets = helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)
    return helper.make_model(graph, opset_imports=opsets, ir_version=9)


class Int8Linear:
    """A linear layer with `weight` quantized to int8 and an optional `bias`.

    Weights and inputs are scaled per row, so an output does not depend on the rest of the batch.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None = None) -> None:
        quantized_weight, scales = _quantize_weight(weight.flatten(1))
        onnx_model = _build_onnx_model(quantized_weight, scales, bias)
        # A session that is created from bytes would retain a copy of the model.
        with TemporaryDirectory() as directory:
            onnx.save(onnx_model, path := Path(directory, "dense.onnx"))
            self.session = open_session(str(path))

    def __call__(self, inputs: Tensor) -> Tensor:
        rows = inputs.flatten(0, -2).float().contiguous().numpy()
        output = torch.from_numpy(self.session.run(None, {"input": rows})[0])
        return output.to(inputs.dtype).view(*inputs.shape[:-1], -1)


class CenteredInt8Linear:
    """An `Int8Linear` for inputs whose large mean would use most of the quantization range.

    The mean is estimated from the first call's inputs, and its product with the unquantized
    `weight` is folded into `bias`.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        self.float_parameters: tuple[Tensor, Tensor | None] | None = weight, bias

    def __call__(self, inputs: Tensor) -> Tensor:
        if self.float_parameters:
            (weight, bias), self.float_parameters = self.float_parameters, None
            self.input_mean = inputs.mean(0)
            offset = weight.float() @ self.input_mean.float()
            self.linear = Int8Linear(weight, offset if bias is None else offset + bias)
        return self.linear(inputs - self.input_mean)
