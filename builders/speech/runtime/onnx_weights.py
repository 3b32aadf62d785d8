"""Loads the weights of an ONNX export as torch tensors."""

from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor

# ONNX orders the LSTM gates as input, output, forget, cell.
TORCH_GATE_ORDER = (0, 2, 3, 1)


class OnnxWeights(dict[str, Tensor]):
    """The initializers of the ONNX model at `path`, by name, as tensors on `device`."""

    def __init__(self, path: Path, device: str) -> None:
        self.graph, self.device = onnx.load(path).graph, device
        for tensor in self.graph.initializer:
            array = np.array(onnx.numpy_helper.to_array(tensor))
            self[tensor.name] = torch.from_numpy(array).to(device)

    def get_layer_parameters(self, name: str) -> tuple[Tensor, Tensor]:
        """Return the weight and bias of the layer `name`."""
        return self[f"{name}.weight"], self[f"{name}.bias"]

    def get_node_weights(self, op_type: str) -> list[list[Tensor]]:
        """Return the weight inputs of each node of type `op_type`, in graph order."""
        nodes = (node for node in self.graph.node if node.op_type == op_type)
        return [[self[name] for name in node.input if name in self] for node in nodes]

    def build_lstm(self) -> torch.nn.LSTM:
        """Return a torch LSTM with one layer per LSTM node of the graph."""
        layer_weights, state_dict = self.get_node_weights("LSTM"), {}
        direction_count, gate_size, input_size = layer_weights[0][0].shape
        for layer_index, (input_weights, hidden_weights, biases) in enumerate(layer_weights):
            for direction, suffix in enumerate(("", "_reverse")[:direction_count]):
                parameters = (
                    input_weights[direction],
                    hidden_weights[direction],
                    *biases[direction].chunk(2),
                )
                for name, parameter in zip(
                    ("weight_ih", "weight_hh", "bias_ih", "bias_hh"), parameters, strict=True
                ):
                    state_dict[f"{name}_l{layer_index}{suffix}"] = torch.cat(
                        [parameter.chunk(4)[gate_index] for gate_index in TORCH_GATE_ORDER]
                    )
        lstm_options = {"batch_first": True, "bidirectional": direction_count == 2}
        lstm = torch.nn.LSTM(input_size, gate_size // 4, len(layer_weights), **lstm_options)
        lstm.load_state_dict(state_dict)
        return lstm.to(self.device)
