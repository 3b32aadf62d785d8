"""The output vocabularies of Whisper's beam search.

On a CPU, a decoding step is memory-bound, and 40% of its weights compute the logits of tokens with
Latin letters. In int8, a language in another script is first decoded without those tokens.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from builders.speech.runtime.int8 import Int8Linear
from builders.speech.runtime.kernels import Linear
from builders.speech.whisper.network import WhisperNetwork

NON_LATIN_LANGUAGES = frozenset(
    "am ar as ba be bg bn bo el fa gu he hi hy ja ka kk km kn ko lo mk ml mn mr my ne pa ps ru sa "
    "sd si ta te tg th tt uk ur yi yue zh".split()
)


@dataclass(frozen=True)
class Vocabulary:
    """A subset of the token ids, and the projection that computes their logits."""

    tokens: Tensor  # in ascending order
    output_projection: Linear  # maps the decoder output to the logits of `tokens`

    def compute_log_probs(self, decoder_outputs: Tensor) -> Tensor:
        """Return the log-probabilities of `tokens` for `decoder_outputs`."""
        return self.output_projection(decoder_outputs).float().log_softmax(-1)


def create_full_vocabulary(
    network: WhisperNetwork, eos_token_id: int, suppressed_token_ids: Sequence[int]
) -> Vocabulary:
    """Return the vocabulary of `network` up to `eos_token_id`, without `suppressed_token_ids`."""
    tokens = torch.tensor(
        sorted(set(range(eos_token_id)) - set(suppressed_token_ids) | {eos_token_id}),
        device=network.device,
    )
    return Vocabulary(
        tokens, lambda decoder_outputs: network.lm_head(decoder_outputs).index_select(-1, tokens)
    )


def create_non_latin_vocabulary(
    full_vocabulary: Vocabulary, head_weight: Tensor, tokenizer: Any
) -> Vocabulary:
    """Return `full_vocabulary` without the tokens that `tokenizer` decodes to Latin letters.

    `head_weight` is the weight of the network's output projection.
    """
    texts = tokenizer.decode_batch(full_vocabulary.tokens[:, None].tolist())
    tokens = full_vocabulary.tokens[[not re.search("[A-Za-z]", text) for text in texts]]
    return Vocabulary(tokens, Int8Linear(head_weight[tokens]))


def compute_token_probabilities(
    selected_token_ids: Tensor,
    decoder_outputs: Tensor,
    full_vocabulary: Vocabulary,
    search_vocabulary: Vocabulary,
) -> list[float] | None:
    """Return the probabilities of `selected_token_ids` in `full_vocabulary` for `decoder_outputs`.

    Return None if the tokens outside `search_vocabulary` could have outscored a selected token.
    """
    probabilities = full_vocabulary.compute_log_probs(decoder_outputs).exp()
    selected_probabilities = probabilities.gather(
        1, torch.searchsorted(full_vocabulary.tokens, selected_token_ids)[:, None]
    )[:, 0]
    excluded_probabilities = probabilities.index_fill_(
        1, torch.searchsorted(full_vocabulary.tokens, search_vocabulary.tokens), 0
    )
    return (
        None
        if (excluded_probabilities.sum(1) > selected_probabilities).any()
        else selected_probabilities.tolist()
    )
