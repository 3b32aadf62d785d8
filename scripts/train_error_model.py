"""Fits the error model, and prints its scores and calibration on held-out speakers.

Usage: python -m scripts.train_error_model PARLIAMENT --readings en:READING cs:READING...

PARLIAMENT has English speeches, their reports and `verbatim/`, as for `score_parliament.py`. Each
READING is an output of `make_reading.py`.
"""

import argparse
import json
import sys
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import cache
from itertools import groupby, pairwise
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

from benchmarks.common import KNOWN_ANSWER_DIRECTORY
from builders.alignment import error_model
from builders.alignment.aligned_text import format_spoken_text, get_tokens
from builders.alignment.aligned_word import AlignedWord
from builders.alignment.error_features import compute_features, count_group_words
from builders.alignment.run_segmentation import RunLimits, Segmenter, find_sentence_ranges
from builders.alignment.transcript_alignment import align_transcript
from builders.audio.span import SAMPLE_RATE
from builders.audio.track import open_track
from builders.cache.work_directory import WorkDirectory
from builders.execution.tasks import SkippedFiles
from builders.inference.cached_recognizer import CachedRecognizer, create_lazy_recognizer
from builders.inference.inference_cache import LocalDevice
from builders.parczech.manifest import load_recording_pairs
from builders.parczech.thresholds import DEFAULT_THRESHOLDS, MAX_CLIP_SECONDS
from builders.speech.recognizers import choose_recognizer
from builders.speech.runtime.devices import find_devices
from builders.text.languages.registry import find_language
from builders.text.transcript import join_tokens

sys.path.insert(0, str(KNOWN_ANSWER_DIRECTORY))
import score_parliament
import score_reading

FOLD_COUNT = 4
THRESHOLDS = (0.08, 0.2, 0.3, 1)
CALIBRATION_BINS = (-1, 0.01, 0.05, 0.12, 0.3, 0.6, 1)
L2_PENALTY = 3.3
PARLIAMENT = "parliament"


@dataclass
class Recording:
    """The aligned `words` of one recording, with their features and labels."""

    dataset: str
    name: str
    fold: int
    words: list
    features: dict
    labels: np.ndarray  # NaN if unknown


def label_words(words, spoken_text):
    """Return 1 for each of `words` at or before which `spoken_text` differs, and otherwise 0.

    Additional speech before a sentence may lie outside its clip, so its first word gets NaN.
    """
    spoken_keys = score_parliament.split_words(spoken_text)
    has_reference = any(word.tokens for word in words)
    indexed_keys = [
        (index, key)
        for index, word in enumerate(words)
        for key in score_parliament.split_words(
            join_tokens(word.tokens) if has_reference else word.hypothesis
        )
    ]
    indices, keys = [index for index, _ in indexed_keys], [key for _, key in indexed_keys]
    sentence_starts = {sentence_range.start for sentence_range in find_sentence_ranges(words)}
    labels, opcodes = np.zeros(len(words)), SequenceMatcher(None, keys, spoken_keys, False)
    for _, start, stop, spoken_start, spoken_stop in opcodes.get_opcodes():
        reference, spoken = (
            "".join(keys[start:stop]),
            "".join(spoken_keys[spoken_start:spoken_stop]),
        )
        is_verbalized_number = reference and spoken and reference.isalpha() != spoken.isalpha()
        if reference == spoken or is_verbalized_number or start == len(keys):
            continue
        first_index = min(indices[start], indices[start - 1] + 1 if start else 0)
        if reference:
            labels[first_index : indices[stop - 1] + 1] = 1
        elif indices[start] in sentence_starts:
            labels[indices[start]] = np.nan
        else:  # the recogniser's insertions if it made any, or else the next word
            labels[first_index : max(first_index + 1, indices[start])] = 1
    # The words of one mismatch are verified together.
    for order in (range(len(words)), range(len(words))[::-1]):
        for index, next_index in pairwise(order):
            mismatch = words[index].evidence.mismatch
            if mismatch and mismatch == words[next_index].evidence.mismatch:
                labels[next_index] = np.fmax(labels[index], labels[next_index])
    return labels


def remove_reference(words):
    """Return the hypothesis of the aligned `words`, as the error model judges it without a text."""
    return [
        AlignedWord(
            (),
            word.hypothesis,
            word.span,
            0.0,
            evidence=replace(word.evidence, mismatch=None),
        )
        for word in words
        if word.hypothesis and word.score is not None
    ]


def fit_regression(features, labels, sample_weights):
    """Return the coefficient of each of `features`, by name, and the intercept."""
    matrix = np.column_stack(list(features.values()))
    means, scales = matrix.mean(0), matrix.std(0) + 0.01
    model = LogisticRegression(alpha=L2_PENALTY, solver="newton-cholesky")
    weights = model.fit((matrix - means) / scales, labels, sample_weights).coef_[0] / scales
    coefficients = dict(zip(features, weights, strict=True))
    coefficients[error_model.INTERCEPT] = model.intercept_[0] - weights @ means
    return {name: round(float(value), 4) for name, value in coefficients.items() if round(value, 4)}


def fit_coefficients(recordings):
    """Return the coefficients of every regression, fitted to `recordings`."""
    labels = np.concatenate([recording.labels for recording in recordings])
    sample_weights = np.concatenate([1 / count_group_words(item.words) for item in recordings])
    coefficients = {}
    for has_local_view in (True, False):
        features = {
            name: np.concatenate([recording.features[name] for recording in recordings])
            for name in recordings[0].features
            if has_local_view or "view" not in name
        }
        names = np.array(
            [
                error_model.get_regression_name(word, has_local_view) or ""
                for recording in recordings
                for word in recording.words
            ]
        )
        for name in sorted({*names.tolist()} - {""}):
            mask = (names == name) & ~np.isnan(labels)
            coefficients[name] = fit_regression(
                {
                    feature: values[mask]
                    for feature, values in features.items()
                    if "edit" not in feature or not name.startswith("hypothesis")
                },
                labels[mask],
                sample_weights[mask],
            )
    return coefficients


def predict_held_out(recordings):
    """Set each word's `error_probability`, by coefficients that were fitted without its fold."""
    for fold in range(FOLD_COUNT):
        coefficients = fit_coefficients([item for item in recordings if item.fold != fold])
        for recording in (item for item in recordings if item.fold == fold):
            probabilities = error_model.predict_probabilities(
                recording.words, recording.features, coefficients
            )
            recording.words = [
                replace(word, error_probability=probability)
                for word, probability in zip(recording.words, probabilities.tolist(), strict=True)
            ]


@cache
def create_model(language_code):
    """Return Parakeet for `language_code`, to be loaded on first use."""
    choice = choose_recognizer("parakeet", language_code)
    return create_lazy_recognizer(choice, language_code, LocalDevice(find_devices("auto")[0]))


def align_pairs(source_path, language_code, work_directory):
    """Yield the audio path and the alignment of each recording of the manifest `source_path`."""
    model, language = create_model(language_code), find_language(language_code)
    for pair in load_recording_pairs(source_path, language_code, work_directory, SkippedFiles()):
        tokens = pair.transcript.load_document().unresolved_tokens
        digest = work_directory.get_digest(pair.audio_path)
        with (
            open_track(pair.audio_path) as track,
            CachedRecognizer(work_directory, digest, model, track, True) as recognizer,
        ):
            yield pair.audio_path, align_transcript(tokens, recognizer, language)


def create_recordings(dataset, name, fold, words, spoken_text, language_code):
    """Yield the recording `name` with its aligned `words`, and then without their reference."""
    for variant in (words, remove_reference(words)):
        features = compute_features(variant, find_language(language_code))
        yield Recording(dataset, name, fold, variant, features, label_words(variant, spoken_text))


def load_recordings(arguments):
    """Yield the labelled recordings that the command-line `arguments` name.

    All speeches of one speaker are in one fold, and so are all versions of one reading.
    """
    work_directory = WorkDirectory.open(arguments.work_dir)
    speakers = sorted({path.stem.split("_")[-1] for path in arguments.parliament.glob("*.txt")})
    for path, words in align_pairs(arguments.parliament, "en", work_directory):
        spoken_text = (path.parent / "verbatim" / f"{path.stem}.verbatim").read_text("utf-8")
        fold = speakers.index(path.stem.split("_")[-1]) % FOLD_COUNT
        yield from create_recordings(PARLIAMENT, path.stem, fold, words, spoken_text, "en")
    for language_code, directory in (reading.split(":", 1) for reading in arguments.readings):
        files = json.loads(Path(directory, "truth.json").read_text("utf-8"))["files"]
        for path, words in align_pairs(Path(directory, "pairs.csv"), language_code, work_directory):
            fold, book = sorted(files).index(path.name) % FOLD_COUNT, files[path.name]["book"]
            yield from create_recordings(directory, path.name, fold, words, book, language_code)


def create_rows(recordings, config):
    """Return the rows of `config` from `recordings`, whatever their error probability."""
    thresholds = DEFAULT_THRESHOLDS[config]
    min_score = thresholds["min_match_score"]
    limits = RunLimits(min_score, 5, MAX_CLIP_SECONDS, None, thresholds["max_error_probability"])
    return [
        {
            "filePath": recording.name,
            "start": segment.span.start / SAMPLE_RATE,
            "end": segment.span.end / SAMPLE_RATE,
            "true_text": join_tokens(get_tokens(segment.aligned_words)),
            "spoken_text": format_spoken_text(segment.aligned_words),
            "match_score": score,
            "error_probability": segment.error_probability,
        }
        for recording in recordings
        for segment in (
            Segmenter(recording.words).generate_sentences(MAX_CLIP_SECONDS)
            if config == "segmented"
            else Segmenter(recording.words).generate_runs(limits, [])
        )
        if (score := min(word.score or 0 for word in segment.aligned_words)) >= min_score
        and segment.has_safe_boundaries
        and segment.span.seconds <= MAX_CLIP_SECONDS
    ]


def print_scores(dataset, recordings, parliament_directory):
    """Print the scores of the `recordings` of `dataset` at several thresholds."""
    for config in ("segmented", "unsegmented"):
        rows = create_rows(recordings, config)
        default_threshold = DEFAULT_THRESHOLDS[config]["max_error_probability"]
        for threshold in sorted({default_threshold, *THRESHOLDS * (config == "segmented")}):
            kept_rows = [row for row in rows if row["error_probability"] <= threshold]
            if dataset == PARLIAMENT:
                scores = score_parliament.score_config(parliament_directory, kept_rows, config)
            else:
                files = json.loads(Path(dataset, "truth.json").read_text("utf-8"))["files"]
                scores = score_reading.score(files, kept_rows)
            figures = {name: value for name, value in scores.items() if not isinstance(value, list)}
            print(dataset, config, threshold, figures)


def print_calibration(item_name, probabilities, labels):
    """Print the mean of `probabilities` and of `labels` in each bin, for items of `item_name`."""
    probabilities, labels = np.array(probabilities), np.array(labels, float)
    for low, high in pairwise(CALIBRATION_BINS):
        mask = (low < probabilities) & (probabilities <= high) & ~np.isnan(labels)
        if mask.any():
            means = f"{probabilities[mask].mean():.3f} | {labels[mask].mean():.3f}"
            print(f"| {item_name} | {max(low, 0)} to {high} | {mask.sum()} | {means} |")


def print_parliament_calibration(speeches, parliament_directory):
    """Print the calibration of the words and the sentences of `speeches`."""
    probabilities = [word.error_probability for speech in speeches for word in speech.words]
    labels = [
        label if word.score is not None else np.nan
        for speech in speeches
        for word, label in zip(speech.words, speech.labels, strict=True)
    ]
    print_calibration("Words", probabilities, labels)
    rows, row_labels = create_rows(speeches, "segmented"), []
    for row in rows:
        path = parliament_directory / "verbatim" / f"{row['filePath']}.verbatim"
        spoken_words = score_parliament.split_words(path.read_text("utf-8"))
        row_labels.append(bool(score_parliament.compare_row(row, spoken_words)[0]))
    print_calibration("Sentences", [row["error_probability"] for row in rows], row_labels)


def main():
    """Write the coefficients, and print the held-out figures."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parliament", type=Path)
    parser.add_argument("--readings", nargs="+", required=True, metavar="LANGUAGE:DIRECTORY")
    parser.add_argument("--work-dir", type=Path, default=Path("out/error-model.work"))
    arguments = parser.parse_args()
    recordings = list(load_recordings(arguments))
    coefficients = json.dumps(fit_coefficients(recordings), indent=1, sort_keys=True)
    error_model.COEFFICIENTS_PATH.write_text(coefficients + "\n", "utf-8")
    predict_held_out(recordings)
    referenced_recordings = [item for item in recordings if get_tokens(item.words)]
    for dataset, group in groupby(referenced_recordings, lambda item: item.dataset):
        dataset_recordings = list(group)
        print_scores(dataset, dataset_recordings, arguments.parliament)
        if dataset == PARLIAMENT:
            print_parliament_calibration(dataset_recordings, arguments.parliament)


if __name__ == "__main__":
    main()
