"""A torch port of pyannote's segmentation network, so that it runs on the recogniser's device.

The weights are read from the ONNX export, because the original repository is gated.
"""

from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from builders.speech.runtime.onnx_weights import OnnxWeights

SINC_STRIDE, SINC_SHAPE = 10, (80, 1, 251)


class PyanNet:
    """The segmentation network on `device`, with the weights of the ONNX model at `path`."""

    def __init__(self, path: Path, device: str) -> None:
        self.weights = OnnxWeights(path, device)
        self.sinc_filters = next(
            weight for weight in self.weights.values() if weight.shape == SINC_SHAPE
        )
        self.linear_weights = [weight for (weight,) in self.weights.get_node_weights("MatMul")]
        self.lstm = self.weights.build_lstm()

    def _apply_instance_norm(self, hidden_states: Tensor, layer_name: str) -> Tensor:
        return functional.group_norm(
            hidden_states,
            hidden_states.shape[1],
            *self.weights.get_layer_parameters(f"sincnet.{layer_name}"),
        )

    @torch.inference_mode()
    def __call__(self, signals: Tensor) -> Tensor:
        """Return the class probabilities for `signals`, with shape (window, frame, class)."""
        hidden_states = self._apply_instance_norm(signals[:, None], "wav_norm1d")
        hidden_states = functional.conv1d(
            hidden_states, self.sinc_filters, stride=SINC_STRIDE
        ).abs_()
        for layer_index in range(3):
            if layer_index:
                hidden_states = functional.conv1d(
                    hidden_states,
                    *self.weights.get_layer_parameters(f"sincnet.conv1d.{layer_index}"),
                )
            pooled_states = functional.max_pool1d(hidden_states, 3)
            hidden_states = functional.leaky_relu(
                self._apply_instance_norm(pooled_states, f"norm1d.{layer_index}")
            )
        hidden_states = self.lstm(hidden_states.mT)[0]
        for layer_index, weight in enumerate(self.linear_weights[:-1]):
            hidden_states = functional.leaky_relu(
                hidden_states @ weight + self.weights[f"linear.{layer_index}.bias"]
            )
        logits: Tensor = hidden_states @ self.linear_weights[-1] + self.weights["classifier.bias"]
        return logits.softmax(-1)
