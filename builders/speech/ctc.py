"""CTC checkpoints such as wav2vec2: greedy decoding with word timestamps, and text scoring."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain, groupby, pairwise
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from transformers import AutoFeatureExtractor, AutoModelForCTC, AutoTokenizer

from builders.audio.span import SAMPLE_RATE, Samples, Span
from builders.speech.checkpoints import Checkpoint
from builders.speech.ctc_alignment import force_align_ctc
from builders.speech.language_adapters import load_adapter
from builders.speech.recognizer import Fit, Recognition, Word
from builders.speech.tokens import WORD_START_MARKER, find_word_starts, select_spoken_tokens

# Per frame. A vocabulary of 10,000 tokens would need 2 MB per second of audio.
MAX_STORED_TOKENS = 64


class _Token(NamedTuple):
    """A token's `text`, its `frames` and its `probability` in the first of them."""

    text: str
    frames: range
    probability: float


class _Posteriors(NamedTuple):
    """The log-probabilities of a window, with one row per frame; the `evidence` for scoring."""

    frame_starts: Samples  # in samples, followed by the end of the last frame
    blank_log_probs: Samples
    top_tokens: Samples
    top_log_probs: Samples
    other_log_probs: Samples  # the mean probability of a token that is not in `top_tokens`

    def get_log_probs(self, frames: slice, tokens: Sequence[int]) -> Samples:
        """Return the log-probabilities of `tokens` in `frames`, shaped (frame, token)."""
        return np.asarray(
            np.where(
                self.top_tokens[frames, :, None] == np.array(tokens),
                self.top_log_probs[frames, :, None],
                self.other_log_probs[frames, None, None],
            ).max(1)
        )

    def build_word(self, tokens: Sequence[_Token]) -> Word:
        """Return the word that consists of `tokens`."""
        spoken_tokens = select_spoken_tokens(tokens, lambda token: token.text)
        return Word(
            "".join(token.text for token in tokens).replace(WORD_START_MARKER, ""),
            Span(
                int(self.frame_starts[spoken_tokens[0].frames.start]),
                int(self.frame_starts[spoken_tokens[-1].frames.stop]),
            ),
            fmean(token.probability for token in spoken_tokens),
        )


class CtcRecognizer:
    """A `Recognizer` and `TextScorer` for a CTC `checkpoint` on `device`.

    `adapter` selects the language of a multilingual checkpoint.
    """

    window_seconds = 20.0

    def __init__(self, checkpoint: Checkpoint, adapter: str | None, device: str) -> None:
        self.device, directory = device, checkpoint.fetch_model()
        self.feature_extractor = AutoFeatureExtractor.from_pretrained(
            directory, trust_remote_code=False
        )
        tokenizer_options = {"target_lang": adapter} if adapter else {}
        self.tokenizer: Any = AutoTokenizer.from_pretrained(
            directory, trust_remote_code=False, **tokenizer_options
        )
        self.model = AutoModelForCTC.from_pretrained(directory, trust_remote_code=False)
        if adapter:
            self.tokenizer.set_target_lang(adapter)  # removes the default language's added tokens
            load_adapter(self.model, checkpoint, adapter)
        config = self.model.to(device).eval().config
        blank_id = getattr(config, "blank_token_id", config.pad_token_id)
        word_delimiters = {" ", getattr(self.tokenizer, "word_delimiter_token", None)}
        special_tokens = {*self.tokenizer.all_special_tokens}
        self.token_texts: dict[int, str] = {
            token_id: WORD_START_MARKER
            if token_text in word_delimiters
            else ""
            if token_text in special_tokens or token_id == blank_id
            else token_text
            for token_text, token_id in self.tokenizer.get_vocab().items()
            if token_id < config.vocab_size
        }
        # A space has no sound, so word delimiters are scored as blanks.
        self.blank_ids = [
            token_id
            for token_id, token_text in self.token_texts.items()
            if token_text in ("", WORD_START_MARKER) and token_id != self.tokenizer.unk_token_id
        ]
        self.alphabet = set("".join(self.token_texts.values()))
        self.is_uppercase = "".join(self.alphabet).isupper()
        self.is_lowercase = not any(map(str.isupper, self.alphabet))
        if self.is_uppercase:
            self.token_texts = {
                token_id: token_text.lower() for token_id, token_text in self.token_texts.items()
            }

    def recognize(self, windows: Sequence[Samples]) -> Iterator[Recognition]:
        """Yield the hypothesis for each of `windows`."""
        # Windows are not batched: padding changes the output of models without an attention mask.
        return map(self._decode_window, windows)

    def _compress_posteriors(self, log_probs: Tensor, sample_count: int) -> _Posteriors:
        frame_count, token_count = log_probs.shape
        top_log_probs, top_tokens = log_probs.topk(min(MAX_STORED_TOKENS, token_count))
        other_log_probs = log_probs.scatter(1, top_tokens, -torch.inf).logsumexp(1) - math.log(
            max(1, token_count - MAX_STORED_TOKENS)
        )
        tensors = (
            torch.linspace(0, sample_count, frame_count + 1).round(),
            log_probs[:, self.blank_ids].logsumexp(1),
            top_tokens.int(),
            top_log_probs,
            other_log_probs,
        )
        return _Posteriors(*(tensor.cpu().numpy() for tensor in tensors))

    @torch.inference_mode()
    def _decode_window(self, window: Samples) -> Recognition:
        window = np.pad(window, (0, max(0, SAMPLE_RATE // 10 - len(window))))
        inputs = self.feature_extractor(window, sampling_rate=SAMPLE_RATE, return_tensors="pt")
        logits = self.model(**inputs.to(self.device, self.model.dtype)).logits[0]
        posteriors = self._compress_posteriors(logits.float().log_softmax(-1), len(window))
        token_ids, tokens = posteriors.top_tokens[:, 0].tolist(), []
        for token_id, frame_run in groupby(range(len(token_ids)), token_ids.__getitem__):
            if token_text := self.token_texts.get(token_id):
                frames = list(frame_run)
                probability = math.exp(posteriors.top_log_probs[frames[0], 0])
                tokens.append(_Token(token_text, range(frames[0], frames[-1] + 1), probability))
        word_starts = find_word_starts([token.text for token in tokens])
        return Recognition(
            [
                posteriors.build_word(tokens[start:stop])
                for start, stop in pairwise([*word_starts, len(tokens)])
            ],
            posteriors,
        )

    def _encode_word(self, text: str) -> list[int]:
        """Return the non-blank tokens of `text`, without the case and marks that the model lacks."""
        text = text.upper() if self.is_uppercase else text.lower() if self.is_lowercase else text
        text = re.sub(
            r"[\W_]", lambda mark: mark[0] * (mark[0] in self.alphabet), text.replace("’", "'")
        )
        token_ids = self.tokenizer.encode(text, add_special_tokens=False) if text else []
        return [token_id for token_id in token_ids if token_id not in self.blank_ids]

    def _score_words(
        self, posteriors: _Posteriors, frames: slice, tokens_by_word: Sequence[list[int]]
    ) -> Fit:
        """Score `tokens_by_word` on `frames`; the first and last words are only context."""
        token_ids = list(chain.from_iterable(tokens_by_word))
        if not all(self.token_texts.get(token_id) for token_id in token_ids):
            return Fit(-math.inf, [])  # the vocabulary lacks a letter or digit
        log_probs = posteriors.get_log_probs(frames, token_ids)
        log_likelihood, token_frames = force_align_ctc(
            posteriors.blank_log_probs[frames], log_probs, token_ids
        )
        tokens = [
            _Token(
                self.token_texts[token_ids[index]],
                range(frames.start + frame_range.start, frames.start + frame_range.stop),
                math.exp(log_probs[frame_range.start, index]),
            )
            for index, frame_range in enumerate(token_frames)
        ]
        word_slices = pairwise(accumulate(map(len, tokens_by_word[:-1])))
        return Fit(
            log_likelihood,
            [
                posteriors.build_word(tokens[start:stop])
                for start, stop in word_slices
                if tokens[start:stop]
            ],
        )

    def fit(self, recognition: Recognition, words: range, texts: Sequence[str]) -> list[Fit]:
        """Score each of `texts` as a substitute for the range `words` of `recognition`.

        The scored frames extend from the previous word to the next word.
        """
        posteriors = _Posteriors(*recognition.evidence)
        previous_word = recognition.words[words.start - 1] if words.start else None
        next_word = recognition.words[words.stop] if words.stop < len(recognition.words) else None
        start = previous_word.span.start if previous_word else 0
        end = next_word.span.end if next_word else posteriors.frame_starts[-1]
        frames = slice(*np.searchsorted(posteriors.frame_starts, [start, end]).tolist())
        # The next word's span excludes its punctuation, so that is not scored.
        left_context = self._encode_word(previous_word.text if previous_word else "")
        right_context = self._encode_word(re.sub(r"\W+$", "", next_word.text if next_word else ""))
        return [
            self._score_words(
                posteriors,
                frames,
                [left_context, *map(self._encode_word, text.split()), right_context],
            )
            for text in texts
        ]
