"""Evaluates the samples of any TTS system: ASR error rates and speaker similarity."""

import json
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import jiwer
import numpy as np

from builders.audio.decode import decode_audio
from builders.audio.loudness import Loudness, compute_frame_levels
from builders.audio.span import SAMPLE_RATE, Samples
from builders.audio.windows import plan_windows
from builders.errors import InputError, format_count
from builders.execution.progress import track_progress
from builders.speech.embedders import EmbedderChoice, choose_embedder
from builders.speech.recognizer import Recognizer, RecognizerChoice
from builders.speech.recognizers import choose_recognizer, get_default_recognizer_name
from builders.speech.runtime.devices import check_device, initialize_first_device
from builders.text.files import read_table
from builders.text.languages.persian import PERSIAN_DIGIT_TABLE
from builders.tts.ratings import summarize_ratings
from builders.tts.samples import GROUP_COLUMNS, TtsSample, get_audio_path, read_samples

BOOTSTRAP_RESAMPLE_COUNT = 2000
_LETTER_NORMALIZATION_TABLE = str.maketrans("يئكةأإآؤ", "ییکهاااو")
_IGNORED_CHARACTERS_PATTERN = re.compile("[\u064b-\u065f\u0670ء\u0640\u200c\u200d]")


def normalize_text(text: str, language: str) -> str:
    """Return `text` in lower case without punctuation, for scoring.

    If `language` is `fa`, the ParsVoice paper's normalisation rules also apply.
    """
    text = "".join(
        character
        for character in unicodedata.normalize("NFKC", text)
        if not unicodedata.category(character).startswith("P")
    )
    if language == "fa":
        text = re.sub(
            "[^\u0600-\u06ff]",
            " ",
            _IGNORED_CHARACTERS_PATTERN.sub("", text)
            .translate(_LETTER_NORMALIZATION_TABLE)
            .translate(PERSIAN_DIGIT_TABLE),
        )
    return " ".join(text.lower().split())


def _count_errors(reference: Sequence[str], hypothesis: Sequence[str]) -> tuple[int, int]:
    """Return the edit distance from `reference` to `hypothesis`, and the reference length.

    An empty `reference` has length 1, and one error if `hypothesis` is not empty.
    """
    if not reference or not hypothesis:
        return max(len(reference), bool(hypothesis)), max(1, len(reference))
    alignment = jiwer.process_words(" ".join(reference), " ".join(hypothesis))
    return alignment.substitutions + alignment.deletions + alignment.insertions, len(reference)


def _bootstrap_ratio(numerators: np.ndarray, denominators: np.ndarray) -> dict[str, Any]:
    """Return `sum(numerators) / sum(denominators)` with a 95% bootstrap interval over the clips.

    The interval is None for a single clip.
    """
    rng = np.random.default_rng(0)
    resamples = (
        rng.integers(len(numerators), size=len(numerators)) for _ in range(BOOTSTRAP_RESAMPLE_COUNT)
    )
    ratios = [numerators[indices].sum() / denominators[indices].sum() for indices in resamples]
    interval = np.quantile(ratios, [0.025, 0.975]).tolist() if len(numerators) > 1 else None
    return {"mean": float(numerators.sum() / denominators.sum()), "interval": interval}


def compute_error_rates(pairs: Sequence[tuple[str, str]], language: str) -> dict[str, Any]:
    """Return the mean and corpus-level WER and CER of the `(reference, hypothesis)` `pairs`.

    Both texts are normalised for `language`. Rates are fractions, with 95% bootstrap intervals.
    """
    normalized_pairs = [[normalize_text(text, language) for text in pair] for pair in pairs]
    token_pairs_by_metric = {
        "wer": [[text.split() for text in pair] for pair in normalized_pairs],
        "cer": [[list(text.replace(" ", "")) for text in pair] for pair in normalized_pairs],
    }
    rates = {}
    for metric, token_pairs in token_pairs_by_metric.items():
        error_counts, reference_lengths = np.array(
            [_count_errors(*pair) for pair in token_pairs], float
        ).T
        rates[metric] = _bootstrap_ratio(
            error_counts / reference_lengths, np.ones(len(error_counts))
        )
        rates[f"corpus_{metric}"] = _bootstrap_ratio(error_counts, reference_lengths)
    return rates


def _summarize_similarities(cosines: Sequence[float]) -> dict[str, Any]:
    cosine_array, unit_weights = np.array(cosines), np.ones(len(cosines))
    return {
        "cosine": _bootstrap_ratio(cosine_array, unit_weights),
        "paper_scale": _bootstrap_ratio((cosine_array + 1) / 2, unit_weights),
    }


def _split_into_windows(clip: Samples, recognizer: Recognizer) -> list[Samples]:
    if len(clip) <= 30 * SAMPLE_RATE:
        return [clip] * (len(clip) >= SAMPLE_RATE // 10)
    windows = plan_windows(Loudness(compute_frame_levels(clip)), recognizer.window_seconds)
    return [
        np.concatenate([clip[piece.start : piece.end] for piece in window.pieces])
        for window in windows
    ]


def _transcribe_files(paths: Sequence[Path], recognizer: Recognizer) -> dict[Path, str]:
    hypotheses, paths = {}, list(dict.fromkeys(paths))
    with track_progress("Recognising", len(paths), "clips") as advance_progress:
        for path in paths:
            window_results = recognizer.recognize(
                _split_into_windows(decode_audio(path), recognizer)
            )
            hypotheses[path] = " ".join(
                word.text for result in window_results for word in result.words
            )
            advance_progress(1)
    return hypotheses


def _iterate_groups(samples: Sequence[TtsSample]) -> Iterator[tuple[str, str, list[int]]]:
    for column in GROUP_COLUMNS:
        for label in sorted({sample.group_labels[column] for sample in samples} - {""}):
            yield (
                column,
                label,
                [
                    index
                    for index, sample in enumerate(samples)
                    if sample.group_labels[column] == label
                ],
            )


class EvaluationResult(dict[str, Any]):
    """The evaluation metrics by name. Error rates are fractions."""

    as_json = False

    def __str__(self) -> str:
        return (
            json.dumps(self, ensure_ascii=False, indent=1)
            if self.as_json
            else "\n".join(_format_lines(self, ""))
        )


def _format_lines(results: Mapping[str, Any], indent: str) -> Iterator[str]:
    for name, value in results.items():
        if isinstance(value, dict) and "mean" in value:
            interval_text = (
                " (95%: {:.3f} to {:.3f})".format(*value["interval"]) if value["interval"] else ""
            )
            count_text = (
                f", {format_count(value['ratings'], 'rating')} by {format_count(value['raters'], 'rater')}"
                if "raters" in value
                else ""
            )
            yield f"{indent}{name}: {value['mean']:.3f}{interval_text}{count_text}"
        elif isinstance(value, dict) and value:
            yield from (f"{indent}{name}", *_format_lines(value, indent + "  "))
        elif isinstance(value, int):
            yield f"{indent}{name}: {value}"


def _score_samples(
    samples: Sequence[TtsSample],
    real_clips: Sequence[tuple[str, Path]],
    recognizer_choices: Sequence[RecognizerChoice],
    embedder_choice: EmbedderChoice,
    language: str,
    device: str,
) -> dict[str, Any]:
    embedder = embedder_choice.load(device)
    audio_paths = dict.fromkeys(
        path for sample in samples for path in (sample.reference_audio, sample.generated_audio)
    )
    embeddings = {
        path: embedder.embed([np.pad(decode_audio(path), (0, SAMPLE_RATE // 20))])[0]
        for path in audio_paths
    }
    cosines = [
        float(embeddings[sample.reference_audio] @ embeddings[sample.generated_audio])
        for sample in samples
    ]
    results: dict[str, Any] = {
        "clips": len(samples),
        "recognizers": {},
        "similarity": _summarize_similarities(cosines),
    }
    pairs_by_recognizer = {}
    for recognizer_choice in recognizer_choices:
        name = recognizer_choice.record["name"]
        hypotheses = _transcribe_files(
            [*(sample.generated_audio for sample in samples), *(path for _, path in real_clips)],
            recognizer_choice.load(device),
        )
        pairs_by_recognizer[name] = [
            (sample.transcript, hypotheses[sample.generated_audio]) for sample in samples
        ]
        results["recognizers"][name] = {
            "synthesised": compute_error_rates(pairs_by_recognizer[name], language)
        }
        if real_clips:
            results["recognizers"][name]["real"] = compute_error_rates(
                [(text, hypotheses[path]) for text, path in real_clips], language
            )
    for column, label, sample_indices in _iterate_groups(samples):
        results.setdefault(f"by_{column}", {})[label] = {
            "clips": len(sample_indices),
            "recognizers": {
                name: compute_error_rates(
                    [recognizer_pairs[index] for index in sample_indices], language
                )
                for name, recognizer_pairs in pairs_by_recognizer.items()
            },
            "similarity": _summarize_similarities([cosines[index] for index in sample_indices]),
        }
    first_recognizer_rates = next(iter(results["recognizers"].values()))["synthesised"]
    primary_metrics = {
        "wer": first_recognizer_rates["wer"]["mean"],
        "cer": first_recognizer_rates["cer"]["mean"],
    }
    return (
        primary_metrics | {"speaker_similarity": results["similarity"]["cosine"]["mean"]} | results
    )


def evaluate_samples(
    samples_path: Path | None,
    real_speech_path: Path | None,
    rating_paths: Sequence[Path],
    recognizers: Sequence[str | RecognizerChoice],
    speaker_model: str | EmbedderChoice,
    language: str,
    device: str,
) -> EvaluationResult:
    """Return the metrics of the samples in `samples_path`, and the MOS of `rating_paths`.

    Each of `recognizers` transcribes the samples in `language`, and those of `real_speech_path`
    as a baseline. `speaker_model` computes the speaker embeddings. The models run on `device`.
    Empty `recognizers` selects the default of `language`. If `samples_path` is None, the result has
    only the MOS.
    """
    if not samples_path and (real_speech_path or not rating_paths):
        raise InputError("A table of samples is required, unless only --ratings is passed.")
    check_device(device)
    mos_results = summarize_ratings(rating_paths) if rating_paths else {}
    if not samples_path:
        return EvaluationResult(mos_results)
    samples = read_samples(samples_path)
    real_clips = (
        [
            (row["transcript"], get_audio_path(row, "audio"))
            for row in read_table(real_speech_path, ["transcript", "audio"])
        ]
        if real_speech_path
        else []
    )
    recognizer_choices = [
        choose_recognizer(name, language)
        for name in recognizers or [get_default_recognizer_name(language)]
    ]
    sample_metrics = _score_samples(
        samples,
        real_clips,
        recognizer_choices,
        choose_embedder(speaker_model),
        language,
        initialize_first_device(device),
    )
    return EvaluationResult(sample_metrics | mos_results)
