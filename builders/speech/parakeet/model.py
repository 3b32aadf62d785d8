"""Parakeet and other NeMo transducers: greedy decoding with word timestamps, and text scoring."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from tokenizers import Tokenizer
from torch import Tensor
from transformers import AutoModel, ParakeetFeatureExtractor

from builders.audio.loudness import normalize_level
from builders.audio.span import SAMPLE_RATE, Samples, Span
from builders.errors import ModelError
from builders.speech.parakeet.cpu_encoder import PackedEncoder, get_linear_factory
from builders.speech.parakeet.decoder import LatticeInput, TransducerDecoder
from builders.speech.parakeet.features import LogMelExtractor
from builders.speech.parakeet.local_view import LOCAL_LAYER_COUNT, create_local_mask
from builders.speech.parakeet.posteriors import PosteriorScorer
from builders.speech.parakeet.transducer import Emission, force_align
from builders.speech.recognizer import Fit, FitRequest, Recognition, Word
from builders.speech.runtime.batching import Batcher, map_sorted
from builders.speech.runtime.cpu_parallelism import MAX_BATCH_SIZE, map_across_cores
from builders.speech.runtime.kernels import PackedLinear, disable_cudnn_attention
from builders.speech.runtime.precision import Precision
from builders.speech.tokens import (
    WORD_START_MARKER,
    find_word_starts,
    get_token_text,
    select_spoken_tokens,
)

# The cost of a decoding step is nearly independent of the batch size.
CPU_DECODING_BATCH_SIZE, GPU_DECODING_BATCH_SIZE = 128, 1024
SILENCE_PADDING_FRAMES = 12
MAX_LATTICE_CELLS = 8000  # the cost is proportional to frames times tokens


class _PreparedRequest(NamedTuple):
    """The frames and token sequences to score for one `FitRequest`."""

    lattice_input: LatticeInput
    first_frame: int
    # Per text, the slice of its tokens in its sequence; None if it exceeds `MAX_LATTICE_CELLS`.
    token_slices: list[slice | None]


def _parse_emissions(path: Samples) -> list[Emission]:
    return [
        Emission(int(token), int(frame), int(duration), probability)
        for token, frame, duration, probability in path.tolist()
    ]


def _copy_to_host(values: Tensor) -> Samples:
    """Return `values` as a NumPy array; float16 suffices for a GPU's bfloat16 encoder states."""
    return (values.half() if values.is_cuda else values).cpu().numpy()


def move_encoder(encoder: Any, device: str, dtype: torch.dtype) -> None:
    """Move `encoder` to `device` in `dtype`; its positional frequencies remain in float32."""
    inverse_frequencies = encoder.encode_positions.inv_freq
    encoder.to(device, dtype)
    encoder.encode_positions.inv_freq = inverse_frequencies.to(device)


class TransducerRecognizer(ABC):
    """A `Recognizer` and `TextScorer` for the transducer in `directory`, on `device`.

    A subclass implements the encoder. `feature_extractor` computes its input.
    """

    window_seconds = 16.0  # Parakeet omits entire sentences in longer windows
    cpu_batch_size = 1  # windows per call of `_encode_batch` on a CPU

    def __init__(
        self, directory: Path, device: str, precision: Precision, feature_extractor: LogMelExtractor
    ) -> None:
        self.device, self.dtype = device, getattr(torch, precision.dtype)
        self.feature_extractor = feature_extractor
        self.tokenizer = Tokenizer.from_file(str(directory / "tokenizer.json"))
        self.model: Any = AutoModel.from_pretrained(
            directory, dtype=torch.float32, trust_remote_code=False
        )
        config = self.model.eval().requires_grad_(False).config
        if config.blank_token_id != config.vocab_size - 1 or config.hidden_act != "relu":
            raise ModelError(
                f"{directory}: config.json must have the last token as blank_token_id, "
                "and relu as hidden_act"
            )
        self.encoder = self.model.encoder
        self.decoder = TransducerDecoder(self.model, device, precision.int8)
        self.token_texts = [
            get_token_text(str(self.tokenizer.id_to_token(token_id)))
            for token_id in range(self.decoder.blank_id)
        ]
        self.posterior_scorer = PosteriorScorer(self.decoder, self.token_texts)
        self.frame_samples: int = (
            feature_extractor.extractor.hop_length * self.encoder.config.subsampling_factor
        )
        projector = self.model.encoder_projector.to(device)
        self.encoder_projection = PackedLinear(projector.weight, projector.bias, 64)
        self.encoding_batcher = Batcher.from_device(device, cpu_batch_size=1, bytes_per_item=2e8)
        self.scoring_batcher = Batcher.from_device(device, cpu_batch_size=1, bytes_per_item=1e8)

    @abstractmethod
    def _encode_batch(self, windows: Sequence[Samples]) -> list[Tensor]:
        """Return the projected encoding of each of `windows`, with shape (frame, view, unit).

        The first view is decoded. Every view gives each word a posterior.
        """

    def _extract_padded_features(self, windows: Sequence[Samples]) -> tuple[Tensor, Tensor]:
        """Return the features of `windows` as one batch, and its mask of valid frames."""
        max_sample_count = max(map(len, windows))
        # Padding to whole seconds limits the number of shapes for which kernels are planned.
        log_mel, frame_mask = self.feature_extractor(
            windows, max_sample_count + -max_sample_count % SAMPLE_RATE
        )
        return log_mel.to(self.dtype), frame_mask

    def _encode_windows(self, windows: Sequence[Samples]) -> list[Tensor]:
        """Encode `windows` in descending length, to minimise padding and balance CPU threads."""
        map_batches = (
            partial(map_across_cores, max_batch_size=self.cpu_batch_size)
            if self.device == "cpu"
            else self.encoding_batcher.map_batches
        )
        return map_sorted(
            lambda window: -len(window), partial(map_batches, self._encode_batch), windows
        )

    def recognize(self, windows: Sequence[Samples]) -> Iterator[Recognition]:
        """Yield the hypothesis for each of `windows`, retrying empty ones with silence padding."""
        batch_size = CPU_DECODING_BATCH_SIZE if self.device == "cpu" else GPU_DECODING_BATCH_SIZE
        for start in range(0, len(windows), batch_size):
            batch = windows[start : start + batch_size]
            recognitions = self._decode_batch(self._encode_windows(batch))
            if empty_hypothesis_indices := [
                index for index, recognition in enumerate(recognitions) if not recognition.words
            ]:
                retried_recognitions = self._decode_batch(
                    self._encode_with_silence([batch[index] for index in empty_hypothesis_indices])
                )
                for index, recognition in zip(
                    empty_hypothesis_indices, retried_recognitions, strict=True
                ):
                    recognitions[index] = recognition
            yield from recognitions

    @torch.inference_mode()
    def _decode_batch(self, encodings: list[Tensor]) -> list[Recognition]:
        encoder_outputs = [encoding[:, 0] for encoding in encodings]
        paths, predictor_states = self.decoder.decode_greedy(encoder_outputs)
        log_posteriors = self.posterior_scorer.score_paths(paths, predictor_states, encodings)
        frames, state_histories = (
            np.split(
                _copy_to_host(concatenated_tensor),
                np.cumsum([len(array) for array in per_window_arrays])[:-1],
            )
            for concatenated_tensor, per_window_arrays in (
                (torch.cat(encoder_outputs), encoder_outputs),
                (predictor_states, paths),
            )
        )
        return [
            Recognition(
                self._build_words(_parse_emissions(path), 0, token_log_posteriors),
                (window_frames, path, state_history),
            )
            for window_frames, path, state_history, token_log_posteriors in zip(
                frames, paths, state_histories, log_posteriors, strict=True
            )
        ]

    def _encode_with_silence(self, windows: Sequence[Samples]) -> list[Tensor]:
        """Encode `windows` with silence on both sides, and drop the frames of the silence.

        The model may emit no tokens for speech that contains no pause.
        """
        silence = (
            np.random.default_rng(0)
            .normal(0, 1e-3, SILENCE_PADDING_FRAMES * self.frame_samples)
            .astype(np.float32)
        )
        padded_windows = [
            np.concatenate([silence, normalize_level(window), silence]) for window in windows
        ]
        return [
            frames[SILENCE_PADDING_FRAMES:-SILENCE_PADDING_FRAMES]
            for frames in self._encode_windows(padded_windows)
        ]

    def _build_words(
        self,
        emissions: Sequence[Emission],
        first_frame: int,
        log_posteriors: NDArray[np.float64] | None = None,
    ) -> list[Word]:
        """Group `emissions` into words; `log_posteriors` has shape (emission, view)."""
        token_texts, words = self.token_texts, []
        word_starts = find_word_starts([token_texts[emission.token] for emission in emissions])
        word_log_posteriors = (
            [()] * len(word_starts)
            if log_posteriors is None or not word_starts
            else np.add.reduceat(log_posteriors, word_starts).round(4).tolist()
        )
        for (start_index, end_index), view_log_posteriors in zip(
            pairwise([*word_starts, len(emissions)]), word_log_posteriors, strict=True
        ):
            word_emissions = emissions[start_index:end_index]
            spoken_emissions = select_spoken_tokens(
                word_emissions, lambda emission: token_texts[emission.token]
            )
            start_frame, end_frame = (
                spoken_emissions[0].frame,
                spoken_emissions[-1].frame + max(1, spoken_emissions[-1].duration),
            )
            text = "".join([token_texts[emission.token] for emission in word_emissions])
            words.append(
                Word(
                    text.replace(WORD_START_MARKER, ""),
                    Span(
                        (first_frame + start_frame) * self.frame_samples,
                        (first_frame + end_frame) * self.frame_samples,
                    ),
                    math.prod([emission.probability for emission in spoken_emissions])
                    ** (1 / len(spoken_emissions)),
                    tuple(view_log_posteriors),
                )
            )
        return words

    def _prepare_request(self, request: FitRequest) -> _PreparedRequest:
        """Return the lattice input for `request`, from the previous word to the next word."""
        (encoder_output, path, state_history), word_range = (
            request.recognition.evidence,
            request.words,
        )
        tokens, emission_frames = path[:, :2].astype(int).T.tolist()
        word_start_indices = find_word_starts([self.token_texts[token] for token in tokens])
        tokens = tokens if word_start_indices else []  # tags alone are no context
        word_start_indices += [len(tokens)] * 2
        start_index, end_index, context_end_index = (
            word_start_indices[word_range.start],
            word_start_indices[word_range.stop],
            word_start_indices[word_range.stop + 1],
        )
        # The previous token is rescored, because its duration may change.
        left_context = tokens[start_index - 1 : start_index] if start_index else []
        start_frame = emission_frames[start_index - 1] if left_context else 0
        end_frame = (
            max(emission_frames[context_end_index], emission_frames[context_end_index - 1] + 1)
            if context_end_index < len(tokens)
            else len(encoder_output)
        )
        sequences, token_slices = [], list[slice | None]()
        for text in request.texts:
            text_tokens = self.tokenizer.encode(text, add_special_tokens=False).ids
            sequence = (*left_context, *text_tokens, *tokens[end_index:context_end_index])
            is_within_limit = (end_frame - start_frame) * (len(sequence) + 1) <= MAX_LATTICE_CELLS
            token_slices.append(
                slice(len(left_context), len(left_context) + len(text_tokens))
                if is_within_limit
                else None
            )
            sequences += [sequence] * is_within_limit
        predictor_state = state_history[start_index - 1] if left_context else None
        return _PreparedRequest(
            LatticeInput(encoder_output[start_frame:end_frame], predictor_state, sequences),
            start_frame,
            token_slices,
        )

    @torch.inference_mode()
    def _score_batch(self, requests: Sequence[_PreparedRequest]) -> list[list[Fit]]:
        lattice_inputs = [
            request.lattice_input for request in requests if request.lattice_input.sequences
        ]
        durations = self.decoder.durations
        alignments = iter(
            force_align(self.decoder.build_lattices(lattice_inputs), durations)
            if lattice_inputs
            else []
        )

        def create_scored_text(request: _PreparedRequest, token_slice: slice | None) -> Fit:
            log_likelihood, emissions = next(alignments) if token_slice else (-math.inf, [])
            return Fit(
                log_likelihood,
                self._build_words(emissions[token_slice], request.first_frame)
                if token_slice
                else [],
            )

        return [
            [create_scored_text(request, token_slice) for token_slice in request.token_slices]
            for request in requests
        ]

    def fit_all(self, places: Sequence[FitRequest]) -> list[list[Fit]]:
        """Return a `Fit` per text for each request in `places`, from the stored encoder states.

        Requests are sorted by frame count, which minimises padding within a batch.
        """
        return map_sorted(
            lambda request: -len(request.lattice_input.frames),
            partial(
                map_across_cores if self.device == "cpu" else self.scoring_batcher.map_batches,
                self._score_batch,
            ),
            [self._prepare_request(request) for request in places],
        )

    def fit(self, recognition: Recognition, words: range, texts: Sequence[str]) -> list[Fit]:
        """Score each of `texts` as a substitute for the range `words` of `recognition`."""
        return self.fit_all([FitRequest(recognition, words, texts)])[0]


class ParakeetRecognizer(TransducerRecognizer):
    """The Parakeet TDT or RNN-T model in `directory`, on `device` in `precision`."""

    def __init__(self, directory: Path, device: str, precision: Precision) -> None:
        extractor = ParakeetFeatureExtractor.from_pretrained(directory)
        super().__init__(directory, device, precision, LogMelExtractor(extractor, device))
        # Integer matrix products are fastest when their outputs fit in the CPU cache.
        self.cpu_encoder, self.cpu_batch_size = None, 2 if precision.int8 else MAX_BATCH_SIZE
        if device == "cpu":
            self.cpu_encoder = PackedEncoder(
                self.encoder, directory, self.dtype, get_linear_factory(precision)
            )
        move_encoder(self.encoder, device, self.dtype)

    def _encode_views(self, log_mel: Tensor, frame_mask: Tensor) -> Tensor:
        """Return the encoding of padded features, with shape (window, frame, view, unit)."""
        output = self.encoder(log_mel, frame_mask, output_hidden_states=True)
        is_valid = output.attention_mask.bool()
        padding_mask = (is_valid[:, None] & is_valid[:, :, None])[:, None]
        local_mask = padding_mask & create_local_mask(is_valid.shape[1], self.device)
        local_states = output.hidden_states[:-1][-LOCAL_LAYER_COUNT:][0]
        position_embeddings = self.encoder.encode_positions(local_states)
        for layer in self.encoder.layers[-LOCAL_LAYER_COUNT:]:
            local_states = layer(local_states, local_mask, position_embeddings)
        return torch.stack([output.last_hidden_state, local_states], 2)

    @torch.inference_mode()
    def _encode_batch(self, windows: Sequence[Samples]) -> list[Tensor]:
        if self.cpu_encoder:
            window_features = (self.feature_extractor([window], len(window)) for window in windows)
            hidden_states = self.cpu_encoder(
                [log_mel[frame_mask].to(self.dtype) for log_mel, frame_mask in window_features]
            )
            return [
                self.encoder_projection(window_states.float()) for window_states in hidden_states
            ]
        log_mel, frame_mask = self._extract_padded_features(windows)
        with disable_cudnn_attention():
            frames = self.encoder_projection(self._encode_views(log_mel, frame_mask).float())
        subsampling_factor, hop_length = (
            self.encoder.config.subsampling_factor,
            self.feature_extractor.extractor.hop_length,
        )
        return [
            window_frames[: -(len(window) // hop_length // -subsampling_factor)]
            for window_frames, window in zip(frames, windows, strict=True)
        ]
