"""Tests of Parakeet's encoder and lattices, and of recognition and builds with real weights."""

import copy
import csv
import itertools
import math

import numpy as np
import pytest
import soundfile
import torch
from rapidfuzz.distance import Levenshtein
from transformers import ParakeetEncoder, ParakeetEncoderConfig

import parczech4speech
import parsvoice
from builders.audio.decode import decode_audio
from builders.errors import InputError
from builders.speech.parakeet.cpu_encoder import PackedEncoder, get_linear_factory
from builders.speech.parakeet.transducer import Lattices, force_align
from builders.speech.recognizer import FitRequest
from builders.speech.recognizers import choose_recognizer
from builders.speech.runtime.int8 import Int8Linear
from builders.speech.runtime.kernels import PackedLinear
from builders.speech.runtime.precision import Precision
from builders.text.languages.registry import find_language
from scripts.make_samples import SITTING
from tests.corpora import read_config_rows, read_release_index

pytestmark = pytest.mark.real_models


@pytest.mark.parametrize(
    ("dtype", "int8", "tolerance"),
    [
        (torch.float32, False, 1e-4),
        (torch.bfloat16, False, 0.05),
        (torch.float32, True, 0.1),
        (torch.bfloat16, True, 0.1),
    ],
)
def test_packed_encoder_matches_transformers_encoder(tmp_path, dtype, int8, tolerance):
    from safetensors.torch import save_file

    torch.manual_seed(0)
    sizes = {
        "hidden_size": 32,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "intermediate_size": 64,
    }
    source_encoder = (
        ParakeetEncoder(
            ParakeetEncoderConfig(**sizes, subsampling_conv_channels=8, initializer_range=0.2)
        )
        .eval()
        .requires_grad_(False)
    )
    save_file(
        {f"encoder.{name}": value for name, value in source_encoder.state_dict().items()},
        tmp_path / "model.safetensors",
    )
    windows = [torch.randn(frame_count, 80) for frame_count in (300, 97, 2500)]
    linear_factory = get_linear_factory(Precision(str(dtype).removeprefix("torch."), int8))
    outputs = PackedEncoder(copy.deepcopy(source_encoder), tmp_path, dtype, linear_factory)(
        [window.to(dtype) for window in windows]
    )
    for window, output in zip(windows, outputs, strict=True):
        expected = source_encoder(window[None]).last_hidden_state[0]
        assert (output[:, 0] - expected).abs().mean() < tolerance


def test_lattice_likelihood_sums_all_paths():
    rng, durations = np.random.default_rng(0), [0, 1, 2]
    emission_probs, blank_probs, duration_probs = (
        rng.uniform(0, 0.5, (3, 3)),
        rng.uniform(0, 0.5, (3, 3)),
        rng.dirichlet([1] * 3, (3, 3)),
    )

    def sum_path_probabilities(frame, token_count):
        if frame >= 3:
            return token_count == 2
        return sum(
            duration_probs[frame, token_count, duration]
            * (emission_probs if is_token else blank_probs)[frame, token_count]
            * sum_path_probabilities(
                frame + (duration if is_token else max(duration, 1)), token_count + is_token
            )
            for duration, is_token in itertools.product(durations, range(1 + (token_count < 2)))
        )

    # The second sequence has fewer tokens and frames, to test padding in a batch.
    log_probs = (
        torch.tensor(np.stack([probabilities, probabilities], -1)).log()
        for probabilities in (emission_probs, blank_probs, duration_probs)
    )
    (score, emissions), (_, short_emissions) = force_align(
        Lattices(*log_probs, [3, 2], [[7, 8], [9]]), durations
    )
    assert score == pytest.approx(math.log(sum_path_probabilities(0, 0)))
    assert [emission.token for emission in emissions] == [7, 8]
    assert [
        (emission.token, emission.frame + emission.duration <= 2) for emission in short_emissions
    ] == [(9, True)]


def test_demo_keeps_verbatim_sentences_and_excludes_edited_ones(czech_demo):
    expected_spoken_forms = {
        reference or spoken_form: spoken_form for _, spoken_form, reference in SITTING
    }
    kept_spoken_forms = {
        row["true_text"]: row["spoken_text"] for row in read_config_rows(czech_demo, "segmented")
    }
    assert (
        len(kept_spoken_forms) >= 14 and "§ 12 platí beze změny od roku 1998." in kept_spoken_forms
    )
    edited_prefixes = ("Malé obce", "Dostali jsme", "Písemné stanovisko", "Podle mého")
    assert not any(text.startswith(edited_prefixes) for text in kept_spoken_forms)
    for reference, spoken_form in kept_spoken_forms.items():
        assert (
            spoken_form is None
            or expected_spoken_forms[reference].lower().removeprefix("tak, ") == spoken_form.lower()
        )
    assert sum(spoken_form is None for spoken_form in kept_spoken_forms.values()) <= 1


@pytest.fixture(scope="module")
def english(shared_data_directory, tmp_path_factory):
    """Three real utterances; the transcript of the second is edited."""
    directory, source_directory = (
        tmp_path_factory.mktemp("english"),
        shared_data_directory / "speech/en/librispeech-aligned",
    )
    with (source_directory / "manifest.tsv").open() as file:
        clips = sorted(
            csv.DictReader(file, delimiter="\t"), key=lambda clip: float(clip["duration_s"])
        )[:3]
    texts = [clip["text"].capitalize() + "." for clip in clips]
    texts[1] = texts[1].replace(" ", " certainly never ", 1)
    soundfile.write(
        directory / "a.wav",
        np.concatenate([decode_audio(source_directory / clip["file"]) for clip in clips]),
        16_000,
    )
    (directory / "a.txt").write_text("\n".join(texts))
    (directory / "pairs.csv").write_text("audio,transcript\na.wav,a.txt\n")
    return directory, texts


@pytest.mark.parametrize(
    "options",
    [
        {"recognizer": "openai/whisper-tiny"},
        {"recognizer": "facebook/wav2vec2-base-960h"},
        {"recognizer": "openai/whisper-tiny", "preset": "paper"},
    ],
    ids=["whisper", "ctc", "paper"],
)
def test_alternative_recognizers_on_real_english_speech(english, tmp_path, options):
    directory, texts = english
    parczech4speech.build(
        manifest=directory / "pairs.csv", language="en", out=tmp_path / "out", **options
    )
    aligned_rows = read_config_rows(tmp_path / "out", "segmented-all")
    assert [row["true_text"] for row in aligned_rows] == texts
    assert texts[1] not in [
        row["true_text"] for row in read_config_rows(tmp_path / "out", "segmented")
    ]
    assert min(row["seg_edit_dist"] for row in aligned_rows) <= 2
    verification = read_release_index(tmp_path / "out").provenance.settings["verification"]
    assert (verification == "likelihood") == ("preset" not in options)
    assert (
        all(row["wav2vec_rec"] for row in aligned_rows)
        if "preset" in options
        else "wav2vec_rec" not in aligned_rows[0]
    )


def test_parakeet_scores_and_aligns_alternative_texts(english, cached_recognizers):
    model = choose_recognizer("parakeet", "en").load("cpu")
    (recognition,) = model.recognize([decode_audio(english[0] / "a.wav")[:128_000]])
    index, word = max(enumerate(recognition.words[1:-1], 1), key=lambda item: len(item[1].text))
    texts = [word.text, word.text[:-1] + "x", "elephant", "", f"{word.text} indeed", "la " * 3000]
    hypothesis_score, misspelled_score, *other_scores, oversized_score = model.fit(
        recognition, range(index, index + 1), texts
    )
    assert (
        hypothesis_score.log_likelihood
        > misspelled_score.log_likelihood
        > other_scores[0].log_likelihood
    )
    assert all(
        -math.inf < score.log_likelihood < hypothesis_score.log_likelihood - 6
        for score in other_scores
    )
    assert [aligned_word.text for aligned_word in hypothesis_score.words] == [
        word.text
    ] and oversized_score.log_likelihood == -math.inf
    assert abs(hypothesis_score.words[0].span.start - word.span.start) <= 2560
    (unbatched_score,) = model.fit(recognition, range(index, index + 1), texts[2:3])
    assert unbatched_score.log_likelihood == pytest.approx(other_scores[0].log_likelihood, abs=0.3)


def test_parakeet_int8_lattice_likelihoods_match_float32(english, cached_recognizers, monkeypatch):
    model = choose_recognizer("parakeet", "en").load("cpu")
    (recognition,) = model.recognize([decode_audio(english[0] / "a.wav")[:128_000]])
    requests = [
        FitRequest(recognition, range(index, index + 1), [word.text, "", "the", "elephant"])
        for index, word in enumerate(recognition.words)
    ]
    decoder, scores = model.decoder, []
    for linear_class in PackedLinear, Int8Linear:
        head = linear_class(
            decoder.head_weight[: decoder.blank_id], decoder.head_bias[: decoder.blank_id]
        )
        monkeypatch.setattr(decoder, "lattice_head", head)
        scores.append(
            [
                scored_text.log_likelihood
                for scored_texts in model.fit_all(requests)
                for scored_text in scored_texts
            ]
        )
    assert len(requests) > 5 and scores[1] == pytest.approx(scores[0], abs=0.3, rel=0.02)


def test_persian_build_with_real_weights(shared_data_directory, tmp_path, require_dependency):
    require_dependency(module="resemblyzer")
    source_directory = shared_data_directory / "speech/fa/read-sentences"
    with (source_directory / "manifest.tsv").open(encoding="utf-8") as file:
        clips = list(csv.DictReader(file, delimiter="\t"))[:4]
    pause = np.zeros(12_000, np.float32)
    chapter = np.concatenate(
        [part for clip in clips for part in (pause, decode_audio(source_directory / clip["file"]))]
    )
    soundfile.write(tmp_path / "a.flac", chapter, 16_000)
    parsvoice.build(tmp_path / "a.flac", out=tmp_path / "out", speaker_model="resemblyzer")
    compute_phonetic_key, asr_rows = (
        find_language("fa").compute_phonetic_key,
        read_config_rows(tmp_path / "out", "asr"),
    )
    reference, hypothesis = (
        compute_phonetic_key(" ".join(row["text"] for row in row_group))
        for row_group in (clips, asr_rows)
    )
    assert Levenshtein.normalized_distance(reference, hypothesis) < 0.15
    assert len(asr_rows) >= 3 and read_config_rows(tmp_path / "out", "tts")


def test_unsupported_parakeet_language_is_rejected():
    with pytest.raises(InputError, match="Parakeet does not support"):
        choose_recognizer("parakeet", "fa")


def test_missing_whisperx_error_includes_install_command(monkeypatch):
    monkeypatch.setattr("builders.errors.find_spec", lambda _: True)
    monkeypatch.setattr("builders.speech.recognizers.find_spec", lambda _: None)
    with pytest.raises(InputError, match="pip install --no-deps --ignore-requires-python whisperx"):
        choose_recognizer("whisperx", "cs")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("name", ["parakeet", "openai/whisper-tiny"])
def test_gpu_hypothesis_matches_cpu_hypothesis(english, name):
    clip = decode_audio(english[0] / "a.wav")[:160_000]
    cpu_words, gpu_words = (
        {
            word.text
            for word in next(choose_recognizer(name, "en").load(device).recognize([clip])).words
        }
        for device in ("cpu", "cuda:0")
    )
    assert len(cpu_words & gpu_words) > 0.8 * len(cpu_words)
