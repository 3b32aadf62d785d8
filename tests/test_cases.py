"""Regression tests with the real models, on inputs that produced incorrect rows or lost speech."""

from itertools import pairwise

import pytest
from rapidfuzz.distance import Levenshtein

import parczech4speech
import parsvoice
from builders.audio.track import open_track
from builders.errors import InputError
from builders.text.words import strip_punctuation
from tests.corpora import read_config_rows

pytestmark = pytest.mark.usefixtures("cached_recognizers")


@pytest.fixture
def case(shared_data_directory, tmp_path):
    def build_case(name, **options):
        case_directory = shared_data_directory.parent / "cases" / name
        parczech4speech.build(
            manifest=case_directory / "pairs.csv", language="en", out=tmp_path / "out", **options
        )
        return read_config_rows(tmp_path / "out", "segmented")

    return build_case


@pytest.fixture
def book(shared_data_directory, tmp_path, require_dependency):
    require_dependency(module="resemblyzer")

    def build_book(name, config, language="en"):
        audio_path = shared_data_directory.parent / "cases" / name / "audio.opus"
        parsvoice.build(
            audio_path, language=language, speaker_model="resemblyzer", out=tmp_path / "book"
        )
        return read_config_rows(tmp_path / "book", config)

    return build_book


def normalize_words(text):
    """Return the lower-case words of `text` without punctuation, split at hyphens and dashes."""
    return [
        strip_punctuation(word).lower() for word in text.replace("-", " ").replace("—", " ").split()
    ]


def get_first_words(config_rows, column="true_text"):
    """Return the first two words of `column` in each of `config_rows`."""
    return [" ".join(row[column].split()[:2]) for row in config_rows]


def read_spoken_sentences(shared_data_directory, case_name):
    """Return the sentences that are spoken in `case_name`, from its expect.txt under `shared`."""
    lines = (
        (shared_data_directory.parent / "cases" / case_name / "expect.txt")
        .read_text("utf-8")
        .partition("Said:\n")[2]
    )
    return [line.split(maxsplit=1)[1] for line in lines.splitlines()]


def test_repetitions_and_fillers_are_mismatches(case, tmp_path):
    assert get_first_words(case("repeats-kept")) == ["Good evening", "That is"]
    run_texts = " | ".join(
        " ".join(normalize_words(row["true_text"]))
        for row in read_config_rows(tmp_path / "out", "unsegmented")
    )
    assert "should wait for the rain to stop" in run_texts
    for disfluent_phrase in ("the old", "was to", "uncle never", "that we should", "the window"):
        assert disfluent_phrase not in run_texts


@pytest.mark.parametrize("recognizer", [None, "openai/whisper-small"])
def test_a_mismatched_number_is_rejected(case, recognizer):
    assert get_first_words(case("wrong-number-kept", recognizer=recognizer)) == [
        "The council",
        "Nobody asked",
    ]


def test_clips_with_overlapping_speech_are_excluded(case, book):
    single_speaker_starts = ["The committee", "The treasurer", "The hall", "The town"]
    assert get_first_words(case("overlapping-voice")) == single_speaker_starts
    assert get_first_words(book("overlapping-voice", "tts"), "text") == single_speaker_starts


def test_speech_without_pauses_is_fully_recognized(case, book, shared_data_directory, tmp_path):
    case_name = "no-pause-speech-vanishes"
    case(case_name)
    aligned_hypothesis = " ".join(
        row["rec_text"] for row in read_config_rows(tmp_path / "out", "segmented-all")
    )
    for hypothesis in aligned_hypothesis, " ".join(row["text"] for row in book(case_name, "asr")):
        edits = Levenshtein.editops(
            normalize_words(read_spoken_sentences(shared_data_directory, case_name)[0]),
            normalize_words(hypothesis),
        )
        # Of 201 words, a few may be misrecognized, but none is deleted or duplicated.
        assert len(edits) <= 4 and "delete" not in [edit.tag for edit in edits]
        assert not any(
            word == next_word for word, next_word in pairwise(normalize_words(hypothesis))
        )


@pytest.mark.parametrize(
    "name", ["english-numbers", "english-abbreviations", "book-typography", "rolling-captions"]
)
def test_every_sentence_is_kept_with_its_spoken_form(case, shared_data_directory, name):
    # Parakeet mishears two words of `english-numbers`, which makes their sentences doubtful.
    rows = case(name, **{"max_error_probability": 1} if name == "english-numbers" else {})
    spoken_words = [normalize_words(row["spoken_text"].replace("’", "'")) for row in rows]
    assert spoken_words == [
        normalize_words(text) for text in read_spoken_sentences(shared_data_directory, name)
    ]


def test_standalone_punctuation_does_not_drop_sentences(case, shared_data_directory):
    texts = [row["true_text"] for row in case("loose-punctuation")]
    assert texts[-1] == "He had saved a small sum--enough to buy a boat."
    expected = normalize_words(
        " ".join(read_spoken_sentences(shared_data_directory, "dialogue-tags")).replace("|", "")
    )
    assert normalize_words(" ".join(texts)) == expected


@pytest.mark.parametrize(
    ("relative_path", "expected_seconds", "expected_gap_count"),
    [
        ("joined-mp3/audio.mp3", 13.2, 0),
        ("damaged-mp3/audio.mp3", 6.6, 1),
        ("two-tracks/audio.mp4", 6.6, 0),
    ],
)
def test_irregular_audio_files_are_decoded_completely(
    shared_data_directory, relative_path, expected_seconds, expected_gap_count
):
    with open_track(shared_data_directory.parent / "cases" / relative_path) as track:
        assert track.length / 16_000 == pytest.approx(expected_seconds, abs=0.05)
        assert (
            len(track.diagnostics.damaged_spans) == expected_gap_count
            and track.peak_amplitude > 0.1
        )


def test_audiobook_repetitions_are_transcribed_or_excluded(book):
    kept_text = " | ".join(
        " ".join(normalize_words(row["text"])) for row in book("repeats-kept", "tts")
    )
    assert "good evening" in kept_text and "lower the boats" in kept_text
    for disfluent_phrase in (
        "found the old",
        "was to",
        "uncle never",
        "that we should",
        "the window",
        "men too",
    ):
        assert disfluent_phrase not in kept_text


def test_a_false_start_that_whisper_omits_is_excluded(book):
    tts_rows = book("persian-false-start", "tts", "fa")
    assert tts_rows and not any(row["start"] < 6 < row["end"] for row in tts_rows)


def test_a_book_in_another_language_yields_no_rows(book):
    with pytest.raises(InputError, match=r"another language \(en\)"):
        book("wrong-language", "asr", "cs")


def test_misrecognized_english_terms_are_excluded(book):
    kept_text = " ".join(row["text"] for row in book("czech-english-terms", "tts", "cs"))
    assert "hlasovat zítra" in kept_text
    assert ("Green" in kept_text) == ("Green Deal" in kept_text) and ("Office" in kept_text) == (
        "Home Office" in kept_text
    )


def test_audiobook_numbers_are_verbalized_as_spoken(book, tmp_path):
    assert not set("łw") & set(
        " ".join(row["text"] for row in book("czech-audiobook-numbers", "tts", "cs"))
    )
    spoken_text = " ".join(
        row["spoken_text"] or "" for row in read_config_rows(tmp_path / "book", "asr")
    )
    for form in ("pátého ledna", "sedmnáctého listopadu", "roku tisíc devět set devadesát osm"):
        assert form in spoken_text


def test_distinct_cast_members_are_not_merged(shared_data_directory, tmp_path, require_dependency):
    require_dependency(module="resemblyzer")
    audio_path = shared_data_directory / "speech/en/librivox/midsummer_cast.mp3"
    parsvoice.build(audio_path, language="en", speaker_model="resemblyzer", out=tmp_path / "out")
    cast_list_rows = [
        row for row in read_config_rows(tmp_path / "out", "asr") if 40 < row["start"] < 135
    ]
    speaker_ids = [
        row["global_speaker_id"] for row in cast_list_rows if row["global_speaker_id"] >= 0
    ]
    assert len(set(speaker_ids)) == len(speaker_ids) >= 5


def test_sentences_with_a_bleep_are_excluded(case):
    first_words = set(get_first_words(case("bleep")))
    assert {"The engine", "It took"} <= first_words
    assert not {"I cannot", "We had"} & first_words


def test_long_gaps_are_excluded_and_the_sentence_before_applause_is_kept(case):
    rows = case("long-gap-and-applause", max_error_probability=1)  # "They have" may be "They've"
    assert get_first_words(rows) == ["Good evening", "They have", "Thank you", "Please drive"]
    assert 41.93 < rows[2]["end"] < 42.53
