"""Tests quality scores, audio metrics, text models, speaker clustering and splits."""

import errno
import tracemalloc
from collections import Counter
from unittest.mock import patch

import numpy as np
import pytest

import parsvoice
from builders.audio.bandwidth import BandwidthMeter
from builders.audio.decode import decode_audio
from builders.audio.signal_metrics import compute_clipped_fraction
from builders.audio.track import open_track
from builders.errors import InputError
from builders.parsvoice.paper_scores import compute_audio_quality, compute_text_quality
from builders.parsvoice.text_models.config import PersianTextModel, TextModelConfig
from builders.pipeline.speaker_splits import assign_speaker_splits
from builders.speakers.global_clustering import SpeakerTable
from builders.speakers.local_clustering import find_local_speakers, normalize_embeddings
from builders.speech.embedders import Calibration
from tests.corpora import read_config_rows, read_release_index

CALIBRATION = Calibration(0.1, 0.8, 0.9, 0.05, 0.7)


@pytest.mark.parametrize(
    ("text", "expected_score"),
    [
        ("امروز هوا در تهران بسیار سرد است", 0.65),
        ("او به خانه رفت", 0.4642),
        ("سلام", 0.4322),
        (" ", 0),
    ],
)
def test_paper_text_score(text, expected_score):
    assert compute_text_quality(text) == pytest.approx(expected_score, abs=5e-5)


def test_paper_audio_score_does_not_reject_noise():
    noise = np.random.default_rng(0).normal(0, 0.1, 32_000).astype(np.float32)
    assert (
        compute_audio_quality(noise, False),
        compute_audio_quality(noise, True),
        compute_audio_quality(noise[:8000], False),
    ) == (100, 90, 0)


def test_clipping_and_bandwidth_of_real_speech(shared_data_directory):
    speech = decode_audio(shared_data_directory / "speech/cs/fillets/airplane/let-v-oko.ogg")
    clipping_level = speech.std()
    assert (
        compute_clipped_fraction(speech)
        < 0.02
        < 0.1
        < compute_clipped_fraction(np.clip(speech, -clipping_level, clipping_level) * 0.1)
    )
    for name, is_narrowband in ("rpraat/H.wav", True), ("fillets/airplane/let-v-oko.ogg", False):
        with open_track(
            shared_data_directory / "speech/cs" / name, listeners=[meter := BandwidthMeter()]
        ) as track:
            assert (meter.get_bandwidth(track.loudness.full_span) < 4500) == is_narrowband


@pytest.mark.parametrize(
    ("text", "is_complete"),
    [
        ("دیروز به خانه رفتم", True),
        ("فردا هوا خیلی سرد می‌شه", True),
        ("من این کارو نمی‌تونم بکنم", True),
        ("دیروز به خانه", False),
        ("او گفت که", False),
    ],
)
def test_default_completeness_on_formal_and_colloquial_persian(text, is_complete):
    assert (PersianTextModel().score_sentence_end(text.split()) > 0) == is_complete


def test_default_punctuation_preserves_words():
    assert (
        PersianTextModel().restore_punctuation("آیا قیمت ۳.۵ درصد است".split(), True)
        == "آیا قیمت ۳.۵ درصد است؟".split()
    )


def test_clustering_finds_minor_speaker_in_large_group_with_bounded_memory():
    rng = np.random.default_rng(0)
    expected_labels = np.zeros(50_000, int)
    expected_labels[20_001:20_011] = 1
    embeddings = normalize_embeddings(
        normalize_embeddings(rng.normal(size=(2, 192)))[expected_labels]
        + rng.normal(0, 0.02, (len(expected_labels), 192))
    )
    tracemalloc.start()
    labels = find_local_speakers(
        embeddings,
        np.full(len(expected_labels), 4, np.float32),
        np.ones(len(expected_labels), int),
        CALIBRATION,
    ).labels
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.array_equal(labels, expected_labels) and peak_bytes < 400e6


def test_noisy_clips_define_no_speaker():
    local_speakers = find_local_speakers(
        np.eye(3, dtype=np.float32), np.full(3, 5, np.float32), np.zeros(3, int), CALIBRATION
    )
    assert local_speakers.labels.tolist() == [-1] * 3 and not len(local_speakers.centroids)


def test_speakers_with_similar_centroids_or_same_narrator_share_a_split():
    centroids = np.eye(302, dtype=np.float32)
    centroids[300] = normalize_embeddings(centroids[0] * 0.87 + centroids[300] * 0.49)
    speaker_table = SpeakerTable(
        np.array([str(index) for index in range(302)]),
        centroids,
        np.full(302, 1e4, np.float32),
        np.arange(302),
        "",
    )
    splits = assign_speaker_splits(
        speaker_table,
        {"1": "eva", "301": "eva"},
        dict.fromkeys(range(302), 10.0),
        {"0": "test", "1": "validation"},
        CALIBRATION,
    )
    assert (splits["300"], splits["301"]) == ("test", "validation")
    assert Counter(splits.values())["train"] >= 292


def test_unidentified_clip_in_book_of_held_out_speaker_is_excluded_from_train(library):
    library.add("a/1.wav", voice=0)
    library.add("b/1.wav", voice=1)
    library.build()
    held_out_id = library.read_speaker_ids()["b/1.wav"][0]
    release_index = read_release_index(library.out)
    release_index.provenance.speaker_splits[str(held_out_id)] = "test"
    (library.out / "release.json").write_bytes(release_index.encode())
    library.add("b/2.wav", items=[("Ano.", 3)])
    library.build()
    (unidentified_row,) = [
        row for row in read_config_rows(library.out, "asr") if row["source"] == "b/2.wav"
    ]
    assert (unidentified_row["global_speaker_id"], unidentified_row["split"]) == (-1, "test")


def test_trained_classifiers_replace_the_defaults(tmp_path):
    from transformers import BertConfig, BertModel, BertTokenizer

    names, nouns = "علی مریم رضا سارا حسن لیلا".split(), "کتاب نامه شعر قصه خبر درس".split()
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *names, *nouns, "را", "خواند", "سلام"]
    BertTokenizer({word: index for index, word in enumerate(vocabulary)}).save_pretrained(
        tmp_path / "base"
    )
    BertModel(
        BertConfig(
            vocab_size=len(vocabulary),
            hidden_size=32,
            num_hidden_layers=1,
            num_attention_heads=2,
            intermediate_size=32,
        )
    ).save_pretrained(tmp_path / "base")
    (tmp_path / "s.txt").write_text(
        "".join(f"سلام، {name} {noun} را خواند.\n" for name in names for noun in nouns)
    )
    disk_full = OSError(errno.ENOSPC, "No space")
    with (
        patch("transformers.PreTrainedTokenizerBase.save_pretrained", side_effect=disk_full),
        pytest.raises(OSError, match="No space"),
    ):
        parsvoice.train(
            "completeness",
            tmp_path / "s.txt",
            base=str(tmp_path / "base"),
            out=tmp_path / "completeness",
            epochs=1,
        )
    for task in ("completeness", "punctuation"):
        parsvoice.train(
            task,
            tmp_path / "s.txt",
            base=str(tmp_path / "base"),
            out=tmp_path / task,
            epochs=30,
            batch_size=8,
            learning_rate=5e-3,
        )
    models = TextModelConfig.from_names(
        "fa", str(tmp_path / "completeness"), str(tmp_path / "punctuation")
    ).load("cpu")
    sentence = "سلام علی شعر را خواند".split()
    complete_logit, incomplete_logit = models.score_sentence_ends([sentence, sentence[:3]])
    assert complete_logit > 0 > incomplete_logit
    assert " ".join(models.restore_punctuation([(sentence, True)])[0]) == "سلام، علی شعر را خواند."
    with pytest.raises(InputError, match="no trained head"):
        TextModelConfig.from_names("fa", str(tmp_path / "base"), None).load("cpu")
