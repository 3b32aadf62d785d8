"""Hugging Face classifiers in the format of the ParsVoice authors' two text models."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from transformers import (
    AutoModelForSequenceClassification,
    AutoModelForTokenClassification,
    AutoTokenizer,
)

from builders.errors import InputError, summarize_error
from builders.parsvoice.text_models.linear import PUNCTUATION_MARKS
from builders.parsvoice.text_models.punctuation_labels import split_trailing_punctuation
from builders.speech.checkpoints import Checkpoint
from builders.speech.runtime.global_state import suppress_transformers_output

MAX_SENTENCE_TOKENS, MAX_PUNCTUATION_TOKENS = 128, 512


@suppress_transformers_output()
def load_classifier(
    checkpoint: Checkpoint, model_class: Any, require_trained_head: bool = True, **head_options: Any
) -> tuple[Any, Any]:
    """Return the tokenizer and the model of `checkpoint`, loaded as `model_class`.

    `head_options` are passed to `from_pretrained`. With `require_trained_head`, missing weights
    raise `InputError`. The tokenizer truncates from the left, because the last words are the most
    informative.
    """
    try:
        directory = checkpoint.fetch_model()
        tokenizer = AutoTokenizer.from_pretrained(
            directory, truncation_side="left", trust_remote_code=False
        )
        model, loading_info = model_class.from_pretrained(
            directory, output_loading_info=True, trust_remote_code=False, **head_options
        )
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(
            f"{checkpoint.name}: cannot be loaded ({summarize_error(error)})"
        ) from error
    if require_trained_head and loading_info["missing_keys"]:
        raise InputError(
            f"{checkpoint.name}: the checkpoint has no trained head for this task; see `parsvoice train`"
        )
    return tokenizer, model


def find_last_token_indices(word_ids: Sequence[int | None]) -> dict[int, int]:
    """Map each word index in `word_ids` to the index of its last token, which has the label."""
    return {
        word_index: token_index
        for token_index, word_index in enumerate(word_ids)
        if word_index is not None
    }


class SentenceClassifier:
    """A completeness model that classifies sentence ends and delegates sentence starts."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        device: str,
        default_start_scorer: Callable[[Sequence[str]], float],
    ) -> None:
        self.tokenizer, model = load_classifier(checkpoint, AutoModelForSequenceClassification)
        if model.config.num_labels != 2:
            raise InputError(
                f"{checkpoint.name}: the model must have two labels, 0 incomplete and 1 complete"
            )
        self.model, self._default_start_scorer = model.to(device).eval(), default_start_scorer

    def score_sentence_start(self, words: Sequence[str]) -> float:
        """Return the logit that a sentence starts with `words`, from `default_start_scorer`."""
        return self._default_start_scorer(words)

    @torch.inference_mode()
    def score_sentence_end(self, words: Sequence[str]) -> float:
        """Return the logit that a sentence ends after `words`, ignoring their punctuation."""
        text = " ".join(split_trailing_punctuation(word)[0] for word in words)
        inputs = self.tokenizer(
            text, truncation=True, max_length=MAX_SENTENCE_TOKENS, return_tensors="pt"
        )
        incomplete_logit, complete_logit = (
            self.model(**inputs.to(self.model.device)).logits[0].tolist()
        )
        return float(complete_logit - incomplete_logit)


class TokenClassifier:
    """A punctuation model that predicts the punctuation after each word."""

    def __init__(self, checkpoint: Checkpoint, device: str) -> None:
        self.tokenizer, model = load_classifier(checkpoint, AutoModelForTokenClassification)
        self.model = model.to(device).eval()
        labels = {
            label_id: label.removeprefix("B-") for label_id, label in model.config.id2label.items()
        }
        self.punctuation_by_label_id = {
            label_id: "" if label == "O" else label for label_id, label in labels.items()
        }
        if unsupported_labels := set(self.punctuation_by_label_id.values()) - set(
            PUNCTUATION_MARKS
        ):
            raise InputError(
                f"{checkpoint.name}: label {min(unsupported_labels)} is neither O nor a supported punctuation mark"
            )

    @torch.inference_mode()
    def restore_punctuation(self, words: Sequence[str], is_complete: bool) -> list[str]:
        """Return `words` with predicted instead of original punctuation, ignoring `is_complete`."""
        stripped_words = [split_trailing_punctuation(word)[0] for word in words]
        inputs = self.tokenizer(
            stripped_words,
            is_split_into_words=True,
            truncation=True,
            max_length=MAX_PUNCTUATION_TOKENS,
            return_tensors="pt",
        )
        label_ids = self.model(**inputs.to(self.model.device)).logits[0].argmax(-1).tolist()
        punctuation_by_word_index = {
            word_index: self.punctuation_by_label_id[label_ids[token_index]]
            for word_index, token_index in find_last_token_indices(inputs.word_ids()).items()
        }
        return [
            word + punctuation_by_word_index.get(index, "")
            for index, word in enumerate(stripped_words)
        ]
