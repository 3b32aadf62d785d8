"""Selects and wraps the models that score sentence completeness and restore punctuation."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from builders.inference.inference_cache import InferenceCache
from builders.parsvoice.text_models import linear
from builders.parsvoice.text_models.clauses import (
    COORDINATORS,
    parse_clauses,
    starts_with_continuation,
)
from builders.parsvoice.text_models.linear import PUNCTUATION_MARKS, normalize_words
from builders.parsvoice.text_models.punctuation_labels import split_trailing_punctuation
from builders.speech.checkpoints import Checkpoint
from builders.speech.model_size import read_model_size
from builders.text.sentences import has_sentence_terminator
from builders.text.words import split_punctuation, strip_punctuation

MIN_PUNCTUATION_PROBABILITY = 0.7
MAX_CONTEXT_WORDS = 60
MIN_INDEPENDENT_WORDS = 4  # of a part of a sentence that counts as a sentence
CONTINUATION_LOGIT, COORDINATED_START_LOGIT = -4.0, -2.0
# English and Czech words that start a phrase or clause which cannot stand alone.
_SUBORDINATORS = frozenset(
    "which who whom whose that because although though while whereas unless until as than or nor "
    "with without to of namely že aby který která které kteří jenž jež protože zatímco nebo".split()
)


def _ends_with_strong_mark(words: Sequence[str]) -> bool:
    return bool(set(split_punctuation(words[-1])[2]) & set(";؛!?؟"))


class CompletenessModel(Protocol):
    """Scores whether a word sequence starts or ends at a sentence boundary."""

    def score_sentence_end(self, words: Sequence[str]) -> float:
        """Return the logit that a sentence ends after `words`."""

    def score_sentence_start(self, words: Sequence[str]) -> float:
        """Return the logit that a sentence starts with `words`."""


class PunctuationModel(Protocol):
    """Restores the punctuation of a word sequence."""

    def restore_punctuation(self, words: Sequence[str], is_complete: bool) -> list[str]:
        """Return `words` with punctuation. `is_complete` is true if they end a sentence."""


class RuleBasedTextModel:
    """Rules over the recogniser's punctuation and casing, for languages where both are reliable."""

    def score_sentence_end(self, words: Sequence[str]) -> float:
        """Return a positive logit if `words` end with sentence-final punctuation."""
        return 1.0 if has_sentence_terminator(words[-1]) else -2.5

    def score_sentence_start(self, words: Sequence[str]) -> float:
        """Return a negative logit if `words` start with a lowercase letter."""
        return -2.0 if strip_punctuation(words[0])[:1].islower() else 1.5

    def separates_sentences(self, words: Sequence[str], next_words: Sequence[str]) -> bool:
        """Return whether `words` and `next_words`, two parts of a book's sentence, both stand alone.

        They need a strong mark between them, and no subordinator after it.
        """
        return (
            _ends_with_strong_mark(words)
            and min(len(words), len(next_words)) >= MIN_INDEPENDENT_WORDS
            and strip_punctuation(next_words[0]).lower() not in _SUBORDINATORS
        )

    def restore_punctuation(self, words: Sequence[str], is_complete: bool) -> list[str]:
        """Return `words`, adding a period if `is_complete` and the end is unpunctuated."""
        return [*words[:-1], words[-1] + "." * (is_complete and words[-1][-1].isalnum())]


class PersianTextModel:
    """The built-in linear completeness and punctuation models for Persian."""

    def score_sentence_end(self, words: Sequence[str]) -> float:
        """Return the logit that a sentence ends after `words`: at most -1 without a main clause."""
        normalized_words = normalize_words(" ".join(words[-MAX_CONTEXT_WORDS:]))
        logit = float(
            linear.compute_logits("end", linear.extract_end_features(normalized_words))[0]
        )
        return min(logit, -1.0) if parse_clauses(normalized_words).open_clause_count else logit

    def score_sentence_start(self, words: Sequence[str]) -> float:
        """Return the logit that a sentence starts with `words`, from their first three words."""
        normalized_words = normalize_words(" ".join(words[:3]))
        if starts_with_continuation(normalized_words):
            return CONTINUATION_LOGIT
        # The treebanks rarely start a sentence with "and", and narrative prose often does.
        if normalized_words[:1] == ["و"]:
            return COORDINATED_START_LOGIT
        features = linear.extract_start_features(normalized_words)
        return float(linear.compute_logits("start", features)[0])

    def separates_sentences(self, words: Sequence[str], next_words: Sequence[str]) -> bool:
        """Return whether `words` and `next_words`, two parts of a book's sentence, both stand alone.

        Each must end with the verb of a main clause, and a strong mark or a coordinating
        conjunction must join them.
        """
        first_part, second_part = (normalize_words(" ".join(part)) for part in (words, next_words))
        if min(len(first_part), len(second_part)) < MIN_INDEPENDENT_WORDS:
            return False
        is_coordinated = second_part[0] in COORDINATORS and not (
            # "And" can also join two subordinate clauses.
            second_part[0] == "و" and parse_clauses(first_part).ends_in_subordinate_clause
        )
        return (
            (is_coordinated or _ends_with_strong_mark(words))
            and not starts_with_continuation(second_part)
            and min(self.score_sentence_end(words), self.score_sentence_end(next_words)) > -1
        )

    def restore_punctuation(self, words: Sequence[str], is_complete: bool) -> list[str]:
        """Return `words` with predicted punctuation, which is sentence-final if `is_complete`.

        The recogniser's punctuation is preserved, because it also reflects the intonation.
        """
        normalized_words = ["".join(normalize_words(word)) for word in words]
        punctuated_words = []
        for index, word in enumerate(words):
            unnormalized_probs = np.exp(
                linear.compute_logits(
                    "marks", linear.extract_punctuation_features(normalized_words, index)
                )
            )
            if index == len(words) - 1 and is_complete and not has_sentence_terminator(word):
                word = split_trailing_punctuation(word)[0] + max(
                    ".؟",
                    key=lambda terminator: unnormalized_probs[PUNCTUATION_MARKS.index(terminator)],
                )
            elif (
                index < len(words) - 1
                and not split_trailing_punctuation(word)[1]
                and unnormalized_probs.max()
                > MIN_PUNCTUATION_PROBABILITY * unnormalized_probs.sum()
            ):
                word += PUNCTUATION_MARKS[unnormalized_probs.argmax()]
            punctuated_words.append(word)
        return punctuated_words


@dataclass(frozen=True)
class TextModelConfig:
    """The completeness and punctuation checkpoints. None selects the default for `language`."""

    language: str
    completeness_checkpoint: Checkpoint | None
    punctuation_checkpoint: Checkpoint | None

    @classmethod
    def from_names(
        cls, language: str, completeness_name: str | None, punctuation_name: str | None
    ) -> TextModelConfig:
        """Resolve `completeness_name` and `punctuation_name`: a Hub name, a directory or None."""
        return cls(
            language,
            Checkpoint.from_name(completeness_name, "--completeness-model")
            if completeness_name
            else None,
            Checkpoint.from_name(punctuation_name, "--punctuation-model")
            if punctuation_name
            else None,
        )

    @property
    def records(self) -> dict[str, dict[str, str]]:
        """The name and revision of each model, by role, for the release's provenance."""
        default_record = {
            "name": "built-in linear model" if self.language == "fa" else "the recogniser's marks",
            "revision": "1",
        }
        checkpoints = {
            "completeness": self.completeness_checkpoint,
            "punctuation": self.punctuation_checkpoint,
        }
        return {
            role: checkpoint.identity if checkpoint else default_record
            for role, checkpoint in checkpoints.items()
        }

    @property
    def identity(self) -> dict[str, str]:
        """The part of the cache key that identifies both models."""
        return {role: " ".join(record.values()) for role, record in self.records.items()}

    @property
    def default_model(self) -> PersianTextModel | RuleBasedTextModel:
        """The built-in model for `language`."""
        return PersianTextModel() if self.language == "fa" else RuleBasedTextModel()

    @property
    def uses_recognizer_punctuation(self) -> bool:
        """Whether sentence ends are detected only from the recogniser's punctuation."""
        return not self.completeness_checkpoint and isinstance(
            self.default_model, RuleBasedTextModel
        )

    def estimate_memory(self) -> int:
        """Return the size in bytes of the custom classifiers' float32 parameters."""
        checkpoints = filter(None, (self.completeness_checkpoint, self.punctuation_checkpoint))
        return 4 * sum(read_model_size(checkpoint).parameter_count for checkpoint in checkpoints)

    def load(self, device: str) -> LoadedTextModels:
        """Load the custom classifiers on `device`, with `default_model` for any that is not set."""
        default_model = self.default_model
        from builders.parsvoice.text_models.classifiers import SentenceClassifier, TokenClassifier

        return LoadedTextModels(
            SentenceClassifier(
                self.completeness_checkpoint, device, default_model.score_sentence_start
            )
            if self.completeness_checkpoint
            else default_model,
            TokenClassifier(self.punctuation_checkpoint, device)
            if self.punctuation_checkpoint
            else default_model,
        )


@dataclass(frozen=True)
class LoadedTextModels:
    """The batch interface of the loaded completeness and punctuation models."""

    completeness_model: CompletenessModel
    punctuation_model: PunctuationModel

    def score_sentence_ends(self, texts: Sequence[Sequence[str]]) -> list[float]:
        """Return the sentence-end logit of each word sequence in `texts`."""
        return [self.completeness_model.score_sentence_end(words) for words in texts]

    def restore_punctuation(self, texts: Sequence[tuple[Sequence[str], bool]]) -> list[list[str]]:
        """Return the punctuated words of each `(words, is_complete)` pair in `texts`."""
        return [
            self.punctuation_model.restore_punctuation(words, is_complete)
            for words, is_complete in texts
        ]


@dataclass(frozen=True)
class CachedTextModels:
    """Caches the outputs of custom classifiers. The default models are faster than a cache read."""

    config: TextModelConfig
    cache: InferenceCache[LoadedTextModels]

    def score_sentence_start(self, words: Sequence[str]) -> float:
        """Return the default model's logit that a sentence starts with `words`."""
        return self.config.default_model.score_sentence_start(words)

    def separates_sentences(self, words: Sequence[str], next_words: Sequence[str]) -> bool:
        """Return whether the default model accepts both `words` and `next_words` as sentences."""
        return self.config.default_model.separates_sentences(words, next_words)

    def score_sentence_end(self, words: Sequence[str]) -> float:
        """Return the logit that a sentence ends after `words`."""
        if not self.config.completeness_checkpoint:
            return self.config.default_model.score_sentence_end(words)
        return self.cache.get_or_compute(
            ("ends", *words), float, lambda models: models.score_sentence_ends([words])[0]
        )

    def restore_punctuation(self, words: Sequence[str], is_complete: bool) -> list[str]:
        """Return `words` with punctuation. `is_complete` is true if they end a sentence."""
        if not self.config.punctuation_checkpoint:
            return self.config.default_model.restore_punctuation(words, is_complete)
        key = "marks", is_complete, *words
        return self.cache.get_or_compute(
            key, list[str], lambda models: models.restore_punctuation([(words, is_complete)])[0]
        )
