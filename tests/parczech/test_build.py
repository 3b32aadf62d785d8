import json

import numpy as np
import pytest
import soundfile

import parczech4speech
from builders.audio.decode import decode_audio
from builders.errors import InputError
from builders.speech.recognizer import Recognition
from tests.corpora import read_config_rows, read_release_index
from tests.scripted import (
    ScriptedRecognizer,
    ScriptedScorer,
    decode_tones,
    generate_sentences,
    synthesize_items,
    write_recording,
)

SENTENCE_A, SENTENCE_B, SENTENCE_C, SENTENCE_D = generate_sentences(
    4, seed=100, word_count_range=(12, 12)
)


def transcribe_row(row):
    """Return the scripted hypothesis for the audio of `row`, in lower case without full stops."""
    return (
        " ".join(word.text for word in decode_tones(decode_audio(row["audio"]["bytes"])))
        .lower()
        .replace(".", "")
    )


def assert_rows_match_audio(release):
    """Assert that `release` has clips, and that each `spoken_text` matches its audio."""
    clips = read_config_rows(release, "segmented") + read_config_rows(release, "unsegmented")
    assert clips
    for row in clips:
        assert transcribe_row(row) == row["spoken_text"].lower().replace(".", "")


def test_every_sentence_is_kept_including_the_last(parliament):
    lines = [("A", SENTENCE_A), ("A", "Null na nan pole."), ("B", SENTENCE_B)]
    parliament.add(lines=lines)
    summary = parliament.build()
    assert parliament.read_texts() == [text for _, text in lines]
    assert parliament.read_texts("unsegmented") == [f"{SENTENCE_A} Null na nan pole.", SENTENCE_B]
    assert_rows_match_audio(parliament.out)
    assert summary.hours_in == pytest.approx(
        summary.hours_kept["segmented"] + sum(summary.hours_lost.values()), rel=1e-3
    )
    row = read_config_rows(parliament.out, "segmented")[0]
    assert [
        row["true_text"][word["char_start"] : word["char_end"]] for word in row["words"]
    ] == SENTENCE_A[:-1].split()
    assert [
        word["true_word"]
        for word in read_config_rows(parliament.out, "raw-alignment")
        if word["is_token_word"]
    ][12:15] == ["Null", "na", "nan"]


@pytest.mark.parametrize("recognizer", [ScriptedRecognizer(), ScriptedScorer()])
@pytest.mark.parametrize("edit", ["drop", "add", "replace", "swap", "drop_first"])
def test_edited_words_are_excluded_from_rows(parliament, edit, recognizer):
    words = SENTENCE_B.split()
    reference = {
        "drop": words[:6] + words[7:],
        "add": [*words[:6], "tedy", *words[6:]],
        "replace": [*words[:6], "velmi", *words[7:]],
        "swap": [*words[:5], words[6], words[5], *words[7:]],
        "drop_first": words[1:],
    }[edit]
    context_sentences = generate_sentences(14, seed=7)
    parliament.add(
        lines=[("A", text) for text in (*context_sentences, " ".join(reference), SENTENCE_C)],
        spoken_items=[*context_sentences, SENTENCE_B, SENTENCE_C],
    )
    parliament.build(recognizer=recognizer)
    assert parliament.read_texts()[:14] == context_sentences
    assert_rows_match_audio(parliament.out)
    unsegmented_text = " ".join(parliament.read_texts("unsegmented"))
    assert " ".join(words[1:4]) in unsegmented_text and " ".join(words[8:]) in unsegmented_text
    assert read_release_index(parliament.out).provenance.settings["verification"] == (
        "likelihood" if recognizer.gives_likelihoods else "strict text match"
    )


def test_clip_may_start_and_end_with_a_number(parliament):
    spoken_form = "Paragraf dvanáct platí od roku tisíc devět set devadesát osm."
    parliament.add(
        lines=[("A", SENTENCE_A), ("A", "§ 12 platí od roku 1998."), ("A", SENTENCE_B)],
        spoken_items=[SENTENCE_A, spoken_form, SENTENCE_B],
    )
    parliament.build()
    row = read_config_rows(parliament.out, "segmented")[1]
    assert (row["true_text"], row["spoken_text"], row["n_numbers"]) == (
        "§ 12 platí od roku 1998.",
        spoken_form,
        2,
    )
    assert all(word["end"] > word["start"] for word in row["words"])
    assert_rows_match_audio(parliament.out)


def test_speech_outside_the_transcript_is_not_transcribed(parliament, tmp_path):
    page, recognizer = generate_sentences(40, seed=1), ScriptedScorer(log=tmp_path / "log")
    parliament.add(
        lines=[("A", text) for text in page],
        spoken_items=[*generate_sentences(25, 2), *page, *generate_sentences(25, 3)],
    )
    parliament.build(recognizer=recognizer)
    assert parliament.read_texts() == page
    assert (
        sum(float(line[2]) for line in recognizer.read_log_entries("window"))
        < 0.65 * parliament.time_ranges[-1][1]
    )
    assert max(row["dur"] for row in read_config_rows(parliament.out, "unsegmented")) <= 30
    assert " ".join(parliament.read_texts("unsegmented")) == " ".join(page)


def test_transcript_of_only_the_first_minute_is_aligned(parliament):
    page = generate_sentences(8, seed=1)
    parliament.add(
        lines=[("A", text) for text in page], spoken_items=[*page, *generate_sentences(40, 2)]
    )
    parliament.build()
    assert parliament.read_texts("segmented-all") == page


def test_unspoken_text_is_counted_and_produces_no_clip(parliament):
    unspoken_sentences = generate_sentences(70, seed=5)
    parliament.add(
        lines=[
            ("A", text) for text in (*unspoken_sentences[:35], SENTENCE_A, *unspoken_sentences[35:])
        ],
        spoken_items=[SENTENCE_A],
    )
    parliament.build()
    assert parliament.read_texts("segmented-all") == [SENTENCE_A]
    assert read_release_index(parliament.out).provenance.words[
        "reference, without a timestamp"
    ] == len(" ".join(unspoken_sentences).split())


def test_mismatched_audio_produces_no_rows(parliament):
    parliament.add(1, [("A", SENTENCE_C)])
    parliament.add(
        2, [("A", SENTENCE_A), ("A", SENTENCE_B)], spoken_items=generate_sentences(12, seed=9)
    )
    parliament.build()
    assert parliament.read_texts() == parliament.read_texts("unsegmented") == [SENTENCE_C]


def test_sentence_over_thirty_seconds_is_split_into_clauses(parliament):
    clauses = [
        text[:-1].lower() + ";" for text in generate_sentences(6, seed=6, word_count_range=(16, 16))
    ]
    parliament.add(lines=[("A", " ".join(clauses))], spoken_items=clauses)
    parliament.build()
    assert (
        " ".join(parliament.read_texts()) == " ".join(clauses) and len(parliament.read_texts()) > 1
    )
    assert all(
        row["dur"] <= 30 and row["true_text"][-1] == ";"
        for row in read_config_rows(parliament.out, "segmented")
    )


def test_gap_decoding_recovers_skipped_speech(parliament):
    class WordSkippingRecognizer(ScriptedScorer):
        def recognize(self, windows):
            for window in windows:
                words = decode_tones(window)
                yield Recognition(words[:3] + words[9:] if len(window) > 9 * 16_000 else words)

    parliament.add(lines=[("A", text) for text in (SENTENCE_A, SENTENCE_B, SENTENCE_C, SENTENCE_D)])
    parliament.build(recognizer=WordSkippingRecognizer())
    assert [text.lower() for text in parliament.read_texts()] == [
        text.lower() for text in (SENTENCE_A, SENTENCE_B, SENTENCE_C, SENTENCE_D)
    ]


def test_reference_filler_is_kept_only_if_present_in_the_audio(parliament):
    filler_audio = 0.2 * np.sin(np.arange(5000) / 12)
    parliament.add(
        lines=[("A", SENTENCE_A), ("A", f"Ehm, {SENTENCE_B}"), ("A", f"Ehm, {SENTENCE_C}")],
        spoken_items=[SENTENCE_A, filler_audio, SENTENCE_B, SENTENCE_C],
    )
    parliament.build()
    assert parliament.read_texts() == [SENTENCE_A, f"Ehm, {SENTENCE_B}"]
    assert read_config_rows(parliament.out, "segmented")[1]["start"] < parliament.time_ranges[1][0]


def test_seventy_seconds_without_a_pause_aligns_each_word_once(parliament):
    text = " ".join(generate_sentences(25, seed=4)).replace(".", "").lower() + "."
    parliament.add(lines=[("A", text)])
    parliament.build()
    starts = [
        word["start"]
        for word in read_config_rows(parliament.out, "raw-alignment")
        if word["is_token_word"] and word["start"]
    ]
    assert len(set(starts)) == len(starts) == len(text.split())
    assert starts == sorted(starts)


def test_low_amplitude_audio_is_aligned(parliament):
    parliament.add(lines=[("A", SENTENCE_A), ("A", SENTENCE_B)], subtype="FLOAT")
    soundfile.write(
        next(parliament.root.rglob("*.wav")),
        synthesize_items([SENTENCE_A, SENTENCE_B])[0] * 1e-2,
        16_000,
        "FLOAT",
    )
    parliament.build()
    assert parliament.read_texts() == [SENTENCE_A, SENTENCE_B]


def test_clip_with_unaligned_sound_is_rejected(parliament):
    cough = np.random.default_rng(0).normal(0, 0.15, 24_000) * np.tile(np.hanning(2000), 12)
    words = SENTENCE_B.split()
    parliament.add(
        lines=[("A", SENTENCE_A), ("A", SENTENCE_B)],
        spoken_items=[SENTENCE_A, " ".join(words[:6]), cough, " ".join(words[6:])],
    )
    parliament.build()
    assert parliament.read_texts() == [SENTENCE_A]


def test_dates_and_limit_select_recordings(parliament):
    for day in (1, 2, 3, 4):
        parliament.add(day)
    parliament.build(from_date="2020-01-02", to_date="2020-01-04", limit=2)
    assert {row["date"] for row in read_config_rows(parliament.out, "segmented")} == {
        "2020-01-02",
        "2020-01-03",
    }


def test_duplicates_are_counted_over_the_corpus(parliament):
    parliament.add(1, [("A", SENTENCE_A), ("B", SENTENCE_B)])
    parliament.add(20, [("A", SENTENCE_A), ("C", SENTENCE_B)], pause_seconds=0.9)
    parliament.build()
    assert [row["speaker_text_cnt"] for row in read_config_rows(parliament.out, "segmented")] == [
        2,
        1,
        2,
        1,
    ]


def test_split_file_assigns_splits_that_the_next_release_inherits(parliament, tmp_path):
    parliament.add()
    (tmp_path / "splits.csv").write_text("Speaker;Split\n#Speaker1;DEV\n")
    parliament.build(splits=tmp_path / "splits.csv")
    parliament.build(out=tmp_path / "next", previous=parliament.out)
    for config in ("segmented", "unsegmented", "raw-alignment"):
        assert {
            (row["speaker"], row["split"]) for row in read_config_rows(tmp_path / "next", config)
        } == {("Speaker0", "train"), ("Speaker1", "validation")}
    assert "speaker-to-split file" in (tmp_path / "next/README.md").read_text()


def test_missing_transcript_fails_only_its_manifest_row(tmp_path):
    write_recording(tmp_path / "zvuk/řeč 1.flac", [SENTENCE_D, SENTENCE_A, SENTENCE_B])
    write_recording(tmp_path / "b.flac", [SENTENCE_C])
    (tmp_path / "a.srt").write_text(
        f"1\n00:05:00,000 --> 00:05:01,000\n{SENTENCE_A}\n\n2\n00:00:00,000 --> "
        f"00:00:01,000\n{SENTENCE_B} {SENTENCE_C}\n"
    )
    (tmp_path / "pairs.csv").write_text(
        "audio,transcript,speaker\nzvuk\\řeč 1.flac,a.srt,Eva\nb.flac,gone.txt,\n"
    )
    summary = parczech4speech.build(
        manifest=tmp_path / "pairs.csv",
        language="sk",
        out=tmp_path / "out",
        recognizer=ScriptedScorer(),
    )
    assert [
        (row["true_text"], row["speaker"], row["filePath"])
        for row in read_config_rows(tmp_path / "out", "segmented")
    ] == [(text, "Eva", "zvuk/řeč 1.flac") for text in (SENTENCE_A, SENTENCE_B)]
    assert "gone.txt" in summary.failures["b.flac"]
    assert str(tmp_path) not in json.dumps(
        [(tmp_path / "out" / name).read_text() for name in ("README.md", "release.json")]
    )


def test_paper_preset_with_and_without_second_pass(parliament):
    long_run = generate_sentences(14, seed=3)
    edited_sentence = SENTENCE_B.replace(SENTENCE_B.split()[3], "velmi dlouhé slovo")
    parliament.add(
        lines=[("A", text) for text in (*long_run, edited_sentence)],
        spoken_items=[*long_run, SENTENCE_B],
    )
    parliament.build(preset="paper", second_recognizer=ScriptedRecognizer())
    segmented_rows = read_config_rows(parliament.out, "segmented")
    assert (
        [row["true_text"] for row in segmented_rows]
        == [row["wav2vec_rec"] for row in segmented_rows]
        == long_run
    )
    assert [row["start"] for row in segmented_rows] == pytest.approx(
        [start for start, _ in parliament.time_ranges[:-1]], abs=0.03
    )
    assert len(parliament.read_texts("unsegmented")) > 1
    parliament.build(preset="paper", second_pass=False)
    assert "wav2vec_rec" not in read_config_rows(parliament.out, "segmented")[0]


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"tei": "nowhere"}, "--tei nowhere"), ({"manifest": "x.csv"}, "either"), ({"preset": "best"}, "--preset"),
        ({"from_date": "1/2/2020"}, "YYYY-MM-DD"), ({"from_date": "2030-01-01"}, "date range"),
        ({"shard": "2/2"}, "--shard"), ({"device": "gpu"}, "--device"), ({"min_score": 1}, "min_match_score"),
        ({"language": "Czech"}, "--language"), ({"sample_rate": 16}, "in hertz"), ({"limit": 0}, "--limit"),
    ],
)  # fmt: skip
def test_invalid_option_fails_before_any_model_loads(
    parliament, tmp_path, options, expected_message
):
    parliament.add()
    with pytest.raises(InputError, match=expected_message):
        parliament.build(recognizer=ScriptedScorer(log=tmp_path / "log"), **options)
    assert not (tmp_path / "log").exists()
