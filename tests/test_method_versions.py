"""Cached results are reused until a version number changes, so it must change with the results.

If a test fails, increment the version that it reports and add an entry for the new version. Never
edit an existing entry.
"""

import numpy as np
import pytest
import soundfile
import torch

import parczech4speech
from builders.audio.decode import DECODING_VERSION, decode_audio
from builders.cache.storage import compute_fingerprint
from builders.inference.inference_cache import INFERENCE_VERSION
from builders.parczech import processing as czech
from builders.parsvoice import processing as books
from builders.speech.recognizers import choose_recognizer
from builders.speech.runtime import kernels
from builders.speech.runtime.int8 import Int8Linear
from tests.corpora import read_config_rows
from tests.scripted import ScriptedScorer, generate_sentences, synthesize_items, write_recording

EXPECTED_FINGERPRINTS = {
    ("parczech METHOD_VERSION", 3): "590915c6234e",
    ("parczech METHOD_VERSION", 4): "590915c6234e",
    ("parczech METHOD_VERSION", 5): "e296cb670980",
    ("parczech METHOD_VERSION", 6): "fe1f2c5e3a4a",
    ("parsvoice METHOD_VERSION", 3): "1ae71b01f3bc",
    ("parsvoice METHOD_VERSION", 4): "f07b56a1fd85",
    ("parsvoice METHOD_VERSION", 5): "a988a74b2cfe",
    ("parsvoice METHOD_VERSION", 6): "caf74b160962",
    ("DECODING_VERSION", 1): "0828a7fba5dc",
    ("INFERENCE_VERSION", 1): "c55e282d30b3",
    ("INFERENCE_VERSION", 2): "c55e282d30b3",
    ("INFERENCE_VERSION for int8", 2): "a059fc4e5a66",
}
SENTENCES = generate_sentences(24, seed=77)
COUGH = np.random.default_rng(0).normal(0, 0.15, 16_000) * np.hanning(16_000)


def assert_fingerprint(version_name, version, result):
    """Assert that `result` has the fingerprint that is recorded for `version_name` at `version`."""
    actual = compute_fingerprint(result)[:12]
    assert EXPECTED_FINGERPRINTS.get((version_name, version)) == actual, (
        f"results changed: increment {version_name}, and add {actual}"
    )


def round_floats(value):
    """Return `value` without audio, and with floats rounded to a CPU-independent precision."""
    if isinstance(value, dict):
        return {key: round_floats(item) for key, item in value.items() if key != "audio"}
    if isinstance(value, list):
        return [round_floats(item) for item in value]
    return round(value, 2) if isinstance(value, float) else value


def test_the_parczech_method_version(tmp_path, stub_overlap_detector):
    spoken_items = [*SENTENCES[:8], COUGH, "Máme dvacet pět procent.", *SENTENCES[8:]]
    edits = {
        2: (" ", " tedy "),
        5: ("a ", "u "),
        9: ("e", "ee"),
        12: (" ", " (smích) "),
        15: ("o", "a"),
    }
    references = [
        text.replace(*edits[index], 1) if index in edits else text
        for index, text in enumerate(SENTENCES)
    ]
    write_recording(tmp_path / "in/a.wav", spoken_items, pause_seconds=0.3)
    (tmp_path / "in/a.txt").write_text(
        " ".join([*references[:8], "Máme 25 %.", *references[8:20], *references[21:]]), "utf-8"
    )
    parczech4speech.build(
        manifest=tmp_path / "in", out=tmp_path / "out", recognizer=ScriptedScorer()
    )
    result = [
        round_floats(row)
        for config in ("segmented-all", "unsegmented")
        for row in read_config_rows(tmp_path / "out", config)
    ]
    assert_fingerprint("parczech METHOD_VERSION", czech.METHOD_VERSION, result)


def test_the_parsvoice_method_version(library):
    library.add(
        "a/1.wav",
        items=[
            *SENTENCES[:3],
            "A pak",
            COUGH,
            (SENTENCES[3], 1),
            3,
            "Ano.",
            " ".join(SENTENCES[4:12]).replace(".", ""),
        ],
    )
    library.add("b/1.wav", items=["Čte Eva.", *SENTENCES[12:18]])
    (library.root / "books/b/1.txt").write_text(
        " ".join(SENTENCES).replace(SENTENCES[14], "Tak " + SENTENCES[14].lower())
    )
    library.build()
    columns = (
        "text",
        "start",
        "end",
        "completion_status",
        "clean_cuts",
        "single_voice",
        "has_background_music",
        "spoken_text",
        "match_score",
        "word_confidence",
    )
    result = [
        [*(row[column] for column in columns), round_floats(row["words"]), round(row["snr_db"] / 3)]
        for row in read_config_rows(library.out, "asr")
    ]
    assert_fingerprint("parsvoice METHOD_VERSION", books.METHOD_VERSION, result)


def test_the_decoding_version(tmp_path):
    signal = synthesize_items(SENTENCES[:1])[0]
    soundfile.write(tmp_path / "a.wav", np.stack([signal, -signal / 2], 1), 16_000)
    assert_fingerprint(
        "DECODING_VERSION",
        DECODING_VERSION,
        np.rint(decode_audio(tmp_path / "a.wav") * 65536).astype(int).tolist(),
    )


@pytest.mark.usefixtures("cached_recognizers")
def test_the_inference_version_in_float32(shared_data_directory):
    clip = decode_audio(
        shared_data_directory / "speech/en/librispeech-aligned/4088-158079-0000.flac"
    )[:96_000]
    result = []
    for name in ("parakeet", "openai/whisper-tiny"):
        model = choose_recognizer(name, "en", precision="float32").load("cpu")
        (recognition,) = model.recognize([clip])
        scored_texts = model.fit(recognition, range(2, 3), ["", "elephant"])
        result += [
            [(word.text, word.span) for word in recognition.words],
            [round(scored_text.log_likelihood) for scored_text in scored_texts],
        ]
    assert_fingerprint("INFERENCE_VERSION", INFERENCE_VERSION, result)


# By INFERENCE_VERSION: each model's text fingerprint, word end times and two log-likelihoods.
INT8_OUTPUTS = {
    (2, "parakeet"): (
        "2402aa538b1d",
        [0.64, 1.52, 3.2, 3.52, 3.76, 4.0, 4.24, 4.8, 5.04, 5.76],
        [-16.6, -36.3],
    ),
    (2, "openai/whisper-tiny"): (
        "9df3d506852b",
        [0.66, 1.74, 3.2, 3.46, 3.8, 3.94, 4.24, 4.68, 5.2, 5.92],
        [-17.3, -18.5],
    ),
}


@pytest.mark.parametrize("name", ["parakeet", "openai/whisper-tiny"])
@pytest.mark.real_models
def test_the_inference_version_in_int8(shared_data_directory, monkeypatch, name):
    """Compare with a tolerance: integer products are exact, but float kernels differ by CPU."""
    if not kernels.has_cpu_int8():
        pytest.skip("int8 needs an x86 CPU")
    monkeypatch.setattr(kernels, "has_cpu_bfloat16", lambda: False)
    clip = decode_audio(
        shared_data_directory / "speech/en/librispeech-aligned/4088-158079-0000.flac"
    )[:96_000]
    model = choose_recognizer(name, "en", precision="int8").load("cpu")
    (recognition,) = model.recognize([clip])
    scored_texts = model.fit(recognition, range(2, 3), ["", "elephant"])
    end_seconds = [word.span.end / 16_000 for word in recognition.words]
    text = " ".join(word.text for word in recognition.words)
    log_likelihoods = [round(scored_text.log_likelihood, 1) for scored_text in scored_texts]
    expected = INT8_OUTPUTS.get((INFERENCE_VERSION, name))
    assert expected == (
        compute_fingerprint(text)[:12],
        pytest.approx(end_seconds, abs=0.081),
        pytest.approx(log_likelihoods, abs=1.5),
    ), (
        f"increment INFERENCE_VERSION, and add {(compute_fingerprint(text)[:12], end_seconds, log_likelihoods)}"
    )


def test_the_int8_quantization():
    rng = np.random.default_rng(0)
    weight, inputs = (
        torch.tensor(rng.integers(-999, 999, (row_count, 64)) / 256) for row_count in (8, 4)
    )
    output = Int8Linear(weight.float())(inputs.float())
    assert_fingerprint(
        "INFERENCE_VERSION for int8", INFERENCE_VERSION, (output * 4).round().int().tolist()
    )
