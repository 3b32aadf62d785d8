"""Tests of TTS evaluation: error rates, speaker similarity and the listening test."""

import json

import pytest

import parsvoice
from builders.tts.evaluate import compute_error_rates, normalize_text
from tests.scripted import ScriptedEmbedder, ScriptedRecognizer, write_recording


def test_persian_normalization_and_mean_and_corpus_wer():
    assert normalize_text("آنها مي‌روند، OK 12!", "fa") == "انها میروند ۱۲"
    rates = compute_error_rates([("a b c d", "a b c d"), ("e", "f"), ("", "")], "en")
    assert (rates["wer"]["mean"], rates["corpus_wer"]["mean"]) == pytest.approx((1 / 3, 1 / 6))


@pytest.fixture
def samples(tmp_path):
    lines = ["transcript,reference_audio,generated_audio,Gender,speaker_age"]
    write_recording(tmp_path / "reference.wav", [("Pole kolo.", 0)])
    for index in range(6):
        write_recording(
            tmp_path / f"{index}.wav", [("Voda teče." if index < 3 else "Voda stojí.", index // 3)]
        )
        lines.append(f"Voda teče.,reference.wav,{index}.wav,{'Female' if index < 3 else 'male'},20")
    (tmp_path / "samples.csv").write_text("\n".join(lines))
    return tmp_path / "samples.csv"


def test_evaluate_by_group_and_against_real_speech(samples, tmp_path):
    (tmp_path / "real.csv").write_text("transcript,audio\nPole kolo,reference.wav\n")
    models = {"recognizer": [ScriptedRecognizer()], "speaker_model": ScriptedEmbedder()}
    result = json.loads(
        str(
            parsvoice.evaluate(
                samples, real=tmp_path / "real.csv", language="cs", json=True, **models
            )
        )
    )
    assert (result["wer"], result["speaker_similarity"]) == pytest.approx((0.25, 0.5), abs=0.01)
    assert result["recognizers"]["ScriptedRecognizer"]["real"]["wer"]["mean"] == 0
    assert [
        group["similarity"]["paper_scale"]["mean"] for group in result["by_gender"].values()
    ] == pytest.approx([1, 0.5], abs=0.01)
    lower_bound, upper_bound = result["recognizers"]["ScriptedRecognizer"]["synthesised"]["wer"][
        "interval"
    ]
    assert lower_bound < 0.25 < upper_bound


def test_listening_test_end_to_end(samples, tmp_path, open_page):
    samples.write_text(samples.read_text().replace("Voda teče.", "</script><b>Voda</b>"))
    page_path, rating_paths, sample_orders = (
        parsvoice.listening_test(samples, out=tmp_path / "test.html"),
        [],
        [],
    )
    with open_page(page_path) as page:
        for rater, score in (("=Eva", "4"), ("رضا", "2")):
            page.reload()
            page.fill("#rater", rater)
            page.click("text=Start")
            page.wait_for_function("document.getElementById('generated').duration > 0")
            assert page.inner_text("#text") == "</script><b>Voda</b>"
            for _ in range(6):
                for question, value in (
                    ("naturalness", score),
                    ("similarity", "5"),
                    ("text_match", "3.5"),
                ):
                    page.check(f"input[name={question}][value='{value}']")
                page.click("text=Next")
            with page.expect_download() as download:
                page.click("#save")
            rating_paths.append(tmp_path / download.value.suggested_filename)
            download.value.save_as(rating_paths[-1])
            sample_orders.append(
                [line.split(",")[1] for line in rating_paths[-1].read_text().splitlines()[1:]]
            )
    assert sample_orders[0] != sample_orders[1] and sorted(sample_orders[0]) == sorted(
        sample_orders[1]
    )
    scores = parsvoice.evaluate(ratings=[*rating_paths, rating_paths[0]])["mos"]
    assert [
        (summary["mean"], summary["ratings"], summary["raters"]) for summary in scores.values()
    ] == [(3, 12, 2), (5, 12, 2), (3.5, 12, 2)]
    assert scores["naturalness"]["interval"] == pytest.approx([2.336, 3.664], abs=0.001)
