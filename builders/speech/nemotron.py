"""NVIDIA's streaming Nemotron RNN-T models, run offline through Parakeet's decoder and scorer."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from transformers import AutoProcessor

from builders.audio.span import Samples
from builders.errors import ModelError, format_list
from builders.speech.checkpoints import Checkpoint
from builders.speech.parakeet.features import LogMelExtractor
from builders.speech.parakeet.model import TransducerRecognizer, move_encoder
from builders.speech.runtime.kernels import disable_cudnn_attention
from builders.speech.runtime.precision import Precision


def _select_prompt_id(prompt_ids: Mapping[str, int], language: str, model_name: str) -> int:
    """Return the entry of `prompt_ids` for `language`, or else for its first locale."""
    locales = [language, *(name for name in prompt_ids if name.startswith(f"{language}-"))]
    for locale in locales:
        if locale in prompt_ids:
            return prompt_ids[locale]
    raise ModelError(
        f"--language {language}: {model_name} has no prompt for this language; "
        f"its prompt_dictionary lists {format_list(list(prompt_ids))}"
    )


class NemotronRecognizer(TransducerRecognizer):
    """The Nemotron `checkpoint` for `language`, on `device` in `precision`."""

    def __init__(
        self, checkpoint: Checkpoint, language: str, device: str, precision: Precision
    ) -> None:
        directory = checkpoint.fetch_model()
        processor: Any = AutoProcessor.from_pretrained(directory, trust_remote_code=False)
        # Only the multilingual architecture is conditioned on a language.
        self.prompt_id = (
            _select_prompt_id(processor.prompt_dictionary, language, checkpoint.name)
            if hasattr(processor, "prompt_dictionary")
            else None
        )
        # Latency is irrelevant offline, and the longest lookahead is the most accurate.
        self.lookahead_frame_count = max(processor.supported_num_lookahead_tokens)
        extractor = LogMelExtractor(processor.feature_extractor, device, standardize=False)
        super().__init__(directory, device, precision, extractor)
        move_encoder(self.encoder, device, self.dtype)
        if self.prompt_id is not None:
            self.model.prompt_projector.to(device)

    @torch.inference_mode()
    def _encode_batch(self, windows: Sequence[Samples]) -> list[Tensor]:
        with disable_cudnn_attention():
            encoder_output = self.encoder(
                *self._extract_padded_features(windows),
                num_lookahead_tokens=self.lookahead_frame_count,
            )
        hidden_states = encoder_output.last_hidden_state.float()
        if self.prompt_id is not None:
            prompt_ids = torch.full(hidden_states.shape[:2], self.prompt_id, device=self.device)
            prompts = functional.one_hot(prompt_ids, self.model.config.num_prompts)
            hidden_states = self.model.prompt_projector(torch.cat([hidden_states, prompts], 2))
        frame_counts = encoder_output.attention_mask.sum(1).tolist()
        return [
            frames[:frame_count, None]
            for frames, frame_count in zip(
                self.encoder_projection(hidden_states), frame_counts, strict=True
            )
        ]
