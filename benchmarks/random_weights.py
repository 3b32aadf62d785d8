"""Full-size recognisers with random weights, for a GPU machine that cannot download weights."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import torch
import transformers

from benchmarks.replay import ReplayRecognizer, detach_window_key
from builders.speech.recognizer import fit_all
from builders.speech.recognizers import choose_recognizer
from builders.speech.whisper.network import DecoderState

FRAMES_PER_TOKEN = 2  # of Parakeet: 6.25 tokens per second, where Czech speech has about 5
WHISPER_TOKENS_PER_WINDOW = 200  # typical of Persian speech


def write_random_model(source_directory, output_directory):
    """Write a model with random weights to `output_directory`.

    `source_directory` contains the real model's files, except for its weights.
    """
    shutil.copytree(
        source_directory, output_directory, ignore=shutil.ignore_patterns("*.safetensors")
    )
    config = transformers.AutoConfig.from_pretrained(output_directory)
    with torch.device("cuda" if torch.cuda.is_available() else "cpu"), torch.no_grad():
        model = getattr(transformers, config.architectures[0])(config)
        if config.model_type == "parakeet_tdt":
            model.joint.head.bias[config.blank_token_id] -= 100
            model.joint.head.bias[config.blank_token_id + 1 + FRAMES_PER_TOKEN] += 100
    if config.model_type == "whisper":
        model.generation_config = transformers.GenerationConfig.from_pretrained(output_directory)
        model.half()
    model.save_pretrained(output_directory)


def force_whisper_output_length(single_pass):
    """Patch `single_pass` to emit end-of-text after `WHISPER_TOKENS_PER_WINDOW` tokens."""
    original_step = DecoderState.decode_step
    end_embedding = single_pass.network.token_embeddings[single_pass.eos_token_id].to(
        single_pass.network.dtype
    )

    def step_with_end_bias(decoding, tokens, parents):
        outputs, attention = original_step(decoding, tokens, parents)
        end_bias = (
            30
            if decoding.history_mask.shape[2] > WHISPER_TOKENS_PER_WINDOW * decoding.beam_size
            else -30
        )
        return outputs + end_bias * end_embedding / end_embedding.dot(end_embedding), attention

    DecoderState.decode_step, single_pass._is_repetitive = step_with_end_bias, lambda _: False


@dataclass
class RandomWeightsRecognizer(ReplayRecognizer):
    """Runs the full network, then returns the recorded outputs instead of the random ones."""

    model_directory: Path
    language: str

    def replace_overlap_detector(self):
        """Keep the real overlap detector."""
        pass  # its weights are small enough to copy to the GPU machine

    def load(self, device):
        """Load the random-weight model on `device` and the recorded outputs; return `self`."""
        self.model = choose_recognizer(str(self.model_directory), self.language).load(device)
        # Random output would trigger the fallback that decodes each half of a window again.
        if hasattr(self.model, "single_pass"):
            self.model = self.model.single_pass
            force_whisper_output_length(self.model)
        return super().load(device)

    def recognize(self, windows):
        """Run the network on `windows`, and return their recorded recognitions."""
        list(self.model.recognize(windows))
        return super().recognize(windows)

    def fit_all(self, places):
        """Run the network on the requests in `places`, and return their recorded scores."""
        fit_all(self.model, [detach_window_key(request)[1] for request in places])
        return super().fit_all(places)
