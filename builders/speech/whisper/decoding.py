"""Single-pass Whisper decoding: beam search, with word timestamps and confidences."""

import zlib
from collections.abc import Iterator, Sequence
from functools import partial
from statistics import fmean
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from torch import Tensor
from transformers import AutoTokenizer, WhisperFeatureExtractor, WhisperForConditionalGeneration

from builders.audio.span import FRAME_SAMPLES, Samples, Span
from builders.errors import InputError
from builders.speech.checkpoints import Checkpoint
from builders.speech.recognizer import Fit, FitRequest, Recognition, Word
from builders.speech.runtime.batching import Batcher, create_normalized_batch, map_sorted
from builders.speech.runtime.cpu_parallelism import map_across_cores, split_equal_batches
from builders.speech.runtime.kernels import disable_cudnn_attention
from builders.speech.runtime.precision import Precision
from builders.speech.tokens import group_tokens_by_word, select_spoken_tokens
from builders.speech.whisper.encoder import CPU_CHUNKS_PER_WINDOW, EncoderOutput
from builders.speech.whisper.network import DecoderState, WhisperNetwork
from builders.speech.whisper.scoring import TeacherForcingScorer
from builders.speech.whisper.search_memory import CpuSearchSizes
from builders.speech.whisper.token_timestamps import find_token_start_frames
from builders.speech.whisper.vocabulary import (
    NON_LATIN_LANGUAGES,
    Vocabulary,
    compute_token_probabilities,
    create_full_vocabulary,
    create_non_latin_vocabulary,
)

BEAM_SIZE = 4
ENCODER_FRAME_SAMPLES = 2 * FRAME_SAMPLES
WORD_START_MARKER = "Ġ"
MAX_COMPRESSION_RATIO = 2.6  # text length divided by its compressed length
REPETITION_CHECK_INTERVAL_TOKENS = 16
STEPS_PER_SYNC = 8  # on a GPU, decoding steps between copies of the selected tokens to the host
LOG_MEL_DYNAMIC_RANGE = 8  # in log10 units


class _BeamStep(NamedTuple):
    """The tensors of one beam search step, indexed by (window, beam) and still on the device."""

    token_count: int
    parent_beam_indices: Tensor  # the index of the beam that each new beam extends
    tokens: Tensor
    decoder_outputs: Tensor  # the decoder's final hidden states, by parent beam
    alignment_attention: Tensor  # the cross-attention of the alignment heads, by parent beam


class _BeamNode(NamedTuple):
    """One token of a beam hypothesis, linked to the node of the previous token."""

    parent: _BeamNode | None
    token: int
    step: _BeamStep
    parent_index: tuple[int, int]  # (window, beam) index of the parent in `step`


def _backtrack_path(node: _BeamNode | None) -> list[_BeamNode]:
    path = []
    while node:
        path.append(node)
        node = node.parent
    return path[::-1]


def _count_encoder_frames(window: Samples) -> int:
    return max(8, len(window) // ENCODER_FRAME_SAMPLES)


class SinglePassWhisper:
    """Decodes `language` with the Whisper `checkpoint` on `device` in `precision`."""

    def __init__(
        self, checkpoint: Checkpoint, language: str, device: str, precision: Precision
    ) -> None:
        directory = checkpoint.fetch_model()
        self.feature_extractor = WhisperFeatureExtractor.from_pretrained(directory)
        self.mel_filters = torch.tensor(
            self.feature_extractor.mel_filters.T, dtype=torch.float32, device=device
        )
        self.tokenizer: Any = AutoTokenizer.from_pretrained(directory).backend_tokenizer
        model: Any = WhisperForConditionalGeneration.from_pretrained(directory, dtype="auto")
        self.eos_token_id = cast(int, self.tokenizer.token_to_id("<|endoftext|>"))
        is_english_only = model.config.vocab_size < 51865
        task_token_names = [] if is_english_only and language == "en" else [language, "transcribe"]
        prompt_token_names = ["startoftranscript", *task_token_names, "notimestamps"]
        self.prompt: list[Any] = [
            self.tokenizer.token_to_id(f"<|{name}|>") for name in prompt_token_names
        ]
        if None in self.prompt or (is_english_only and task_token_names):
            raise InputError(
                f"--language {language}: {checkpoint.name} does not support this language"
            )
        self.max_new_tokens = model.config.max_target_positions - len(self.prompt)
        dtype = getattr(torch, precision.dtype)
        self.network = WhisperNetwork(model.requires_grad_(False), device, dtype, precision.int8)
        suppressed_tokens = model.generation_config.suppress_tokens or []
        self.full_vocabulary = self.search_vocabulary = create_full_vocabulary(
            self.network, self.eos_token_id, suppressed_tokens
        )
        if precision.int8 and language in NON_LATIN_LANGUAGES:
            self.search_vocabulary = create_non_latin_vocabulary(
                self.full_vocabulary, model.proj_out.weight, self.tokenizer
            )
        cpu_batch_size = -(-torch.get_num_threads() // CPU_CHUNKS_PER_WINDOW)
        self.encoding_batcher = Batcher.from_device(device, cpu_batch_size, bytes_per_item=4e8)
        self.cpu_search_sizes = CpuSearchSizes.from_config(model.config)
        self.decoding_batcher = Batcher.from_device(
            device, self.cpu_search_sizes.window_count, self.network.bytes_per_window
        )
        self.scorer = TeacherForcingScorer(
            self.network, self.tokenizer, self.prompt, self.eos_token_id
        )

    def recognize(self, windows: Sequence[Samples]) -> Iterator[Recognition]:
        """Yield the hypothesis for each of `windows`.

        A hypothesis is empty if its text exceeds `MAX_COMPRESSION_RATIO`, or if decoding reaches
        `max_new_tokens`.
        """
        return iter(
            map_sorted(
                lambda window: -len(window),
                partial(self.decoding_batcher.map_batches, self._transcribe_batch),
                windows,
            )
        )

    @torch.inference_mode()
    def _transcribe_batch(self, windows: Sequence[Samples]) -> list[Recognition]:
        with disable_cudnn_attention():
            encoder_outputs = list(self.encoding_batcher.map_batches(self._encode_batch, windows))
        if self.network.device == "cpu":
            hypotheses = map_across_cores(
                self._decode_batch,
                encoder_outputs,
                self.cpu_search_sizes.batch_size,
                split_equal_batches,
            )
        else:
            hypotheses = self._decode_batch(encoder_outputs)
        return [
            Recognition(
                words,
                (
                    encoder_output.frames.half().cpu().numpy(),
                    encoder_output.attention_bias.float().cpu().numpy(),
                ),
            )
            for words, encoder_output in zip(hypotheses, encoder_outputs, strict=True)
        ]

    @torch.inference_mode()
    def _decode_batch(self, encoder_outputs: Sequence[EncoderOutput]) -> list[list[Word]]:
        hypotheses = self._decode_with_vocabulary(self.search_vocabulary, encoder_outputs)
        failed_indices = [index for index, words in enumerate(hypotheses) if not words]
        if failed_indices and self.search_vocabulary is not self.full_vocabulary:
            retried_hypotheses = self._decode_with_vocabulary(
                self.full_vocabulary, [encoder_outputs[index] for index in failed_indices]
            )
            for index, words in zip(failed_indices, retried_hypotheses, strict=True):
                hypotheses[index] = words
        return hypotheses

    def _decode_with_vocabulary(
        self, vocabulary: Vocabulary, encoder_outputs: Sequence[EncoderOutput]
    ) -> list[list[Word]]:
        return [
            self._build_words(path, encoder_output.audio_frame_count, vocabulary) if path else []
            for path, encoder_output in zip(
                self._run_beam_search(vocabulary, encoder_outputs), encoder_outputs, strict=True
            )
        ]

    def fit_all(self, places: Sequence[FitRequest]) -> list[list[Fit]]:
        """Return a `Fit` per text for each request in `places`."""
        return self.scorer.fit_all(places)

    def _encode_batch(self, windows: Sequence[Samples]) -> list[EncoderOutput]:
        """Encode `windows`, computing the same features as `transformers` but on the device."""
        extractor, device = self.feature_extractor, self.network.device
        signals = create_normalized_batch(
            [window[: extractor.n_samples] for window in windows], extractor.n_samples, device
        )
        hann_window = torch.hann_window(extractor.n_fft, device=device)
        spectra = torch.stft(
            signals, extractor.n_fft, extractor.hop_length, window=hann_window, return_complex=True
        )
        log_mel = (
            (self.mel_filters @ (spectra.real**2 + spectra.imag**2)[..., :-1].contiguous())
            .clamp_min(1e-10)
            .log10()
        )
        log_mel = log_mel.maximum(log_mel.amax((1, 2), keepdim=True) - LOG_MEL_DYNAMIC_RANGE)
        return self.network.encoder(
            (log_mel + 4) / 4, [_count_encoder_frames(window) for window in windows]
        )

    def _run_beam_search(
        self, vocabulary: Vocabulary, encoder_outputs: Sequence[EncoderOutput]
    ) -> list[list[_BeamNode]]:
        """Return the best token path for each of `encoder_outputs`, or an empty one on failure.

        Only the top-scoring beam may emit end-of-text; otherwise the search would favour deletions.
        """
        decoder_state, device = (
            DecoderState(self.network, encoder_outputs, BEAM_SIZE),
            self.network.device,
        )
        parent_beam_indices = torch.zeros(
            len(encoder_outputs), BEAM_SIZE, dtype=torch.long, device=device
        )
        for token in self.prompt:
            decoder_outputs, alignment_attention = decoder_state.decode_step(
                torch.full_like(parent_beam_indices, token), parent_beam_indices
            )
        beam_scores = torch.eye(BEAM_SIZE, device=device)[:1].log()
        paths: list[list[_BeamNode]] = [[] for _ in encoder_outputs]
        window_indices, pending_steps = list(range(len(encoder_outputs))), []
        beams: dict[int, Sequence[_BeamNode | None]] = {
            window_index: [None] * BEAM_SIZE for window_index in window_indices
        }
        for token_count in range(1, self.max_new_tokens):
            # One extra candidate is needed, because end-of-text may be masked.
            log_probs, vocabulary_indices = vocabulary.compute_log_probs(decoder_outputs).topk(
                BEAM_SIZE + 1
            )
            candidate_scores, candidate_tokens = (
                beam_scores[..., None] + log_probs,
                vocabulary.tokens[vocabulary_indices],
            )
            is_top_candidate = candidate_scores >= candidate_scores.amax((1, 2), keepdim=True)
            candidate_scores.masked_fill_(
                (candidate_tokens == self.eos_token_id) & (~is_top_candidate | (token_count == 1)),
                -torch.inf,
            )
            beam_scores, top_indices = candidate_scores.flatten(1).topk(BEAM_SIZE)
            parent_beam_indices, tokens = (
                top_indices // (BEAM_SIZE + 1),
                candidate_tokens.flatten(1).gather(1, top_indices),
            )
            pending_steps.append(
                _BeamStep(
                    token_count, parent_beam_indices, tokens, decoder_outputs, alignment_attention
                )
            )
            if (
                device == "cpu"
                or token_count % STEPS_PER_SYNC == 0
                or token_count == self.max_new_tokens - 1
            ):
                for step in pending_steps:
                    self._extend_beams(step, window_indices, beams, paths)
                pending_steps.clear()
                if not beams:
                    break
                # Removing finished windows copies the active windows' KV cache, which on a CPU
                # costs as much as two steps.
                if len(beams) <= (
                    len(window_indices) - 1 if device == "cpu" else len(window_indices) // 2
                ):
                    decoder_state.select_rows(
                        active_rows := [
                            row
                            for row, window_index in enumerate(window_indices)
                            if window_index in beams
                        ]
                    )
                    window_indices = [window_indices[row] for row in active_rows]
                    beam_scores, parent_beam_indices, tokens = (
                        beam_scores[active_rows],
                        parent_beam_indices[active_rows],
                        tokens[active_rows],
                    )
            decoder_outputs, alignment_attention = decoder_state.decode_step(
                tokens, parent_beam_indices
            )
        return paths

    def _extend_beams(
        self,
        step: _BeamStep,
        window_indices: Sequence[int],
        beams: dict[int, Sequence[_BeamNode | None]],
        paths: list[list[_BeamNode]],
    ) -> None:
        """Append `step` to the `beams` of each window in `window_indices`.

        A repetitive window is removed from `beams`, and a finished one is moved to `paths`.
        """
        selections = zip(
            window_indices, step.parent_beam_indices.tolist(), step.tokens.tolist(), strict=True
        )
        for row, (window_index, *parents_and_tokens) in enumerate(selections):
            if parent_nodes := beams.pop(window_index, None):
                nodes = [
                    _BeamNode(
                        parent_nodes[parent_beam_index], token, step, (row, parent_beam_index)
                    )
                    for parent_beam_index, token in zip(*parents_and_tokens, strict=True)
                ]
                is_finished = nodes[0].token == self.eos_token_id
                if (
                    is_finished or step.token_count % REPETITION_CHECK_INTERVAL_TOKENS == 0
                ) and self._is_repetitive(nodes[0]):
                    continue
                if is_finished:
                    paths[window_index] = _backtrack_path(nodes[0])
                else:
                    beams[window_index] = nodes

    def _is_repetitive(self, last_node: _BeamNode) -> bool:
        text = self.tokenizer.decode([node.token for node in _backtrack_path(last_node)])
        return len(text) > MAX_COMPRESSION_RATIO * len(zlib.compress(text.encode()))

    def _build_words(
        self, path: Sequence[_BeamNode], frame_count: int, search_vocabulary: Vocabulary
    ) -> list[Word]:
        decoder_outputs = torch.stack(
            [node.step.decoder_outputs[node.parent_index] for node in path]
        )
        selected_tokens = torch.tensor([node.token for node in path], device=decoder_outputs.device)
        if not (
            probabilities := compute_token_probabilities(
                selected_tokens, decoder_outputs, self.full_vocabulary, search_vocabulary
            )
        ):
            return []
        alignment_attention = torch.stack(
            [node.step.alignment_attention[node.parent_index] for node in path]
        )[..., :frame_count]
        start_samples = (
            np.array(find_token_start_frames(alignment_attention.float())) * ENCODER_FRAME_SAMPLES
        )
        tokens = [node.token for node in path[:-1]]
        token_texts = [self.tokenizer.id_to_token(token) for token in tokens]
        words = []
        for token_indices in group_tokens_by_word(
            range(len(tokens)), lambda index: token_texts[index].startswith(WORD_START_MARKER)
        ):
            spoken_indices = select_spoken_tokens(
                token_indices, lambda index: self.tokenizer.decode([tokens[index]])
            )
            span = Span(
                int(start_samples[spoken_indices[0]]), int(start_samples[spoken_indices[-1] + 1])
            )
            if text := self.tokenizer.decode([tokens[index] for index in token_indices]).strip():
                words.append(
                    Word(text, span, fmean(probabilities[index] for index in spoken_indices))
                )
        return words
