"""Every filter keyword changes the rows, in a build and in a loader, in both directions."""

from dataclasses import replace

import pytest

from builders.parczech import candidates
from builders.parczech.corpus import CzechFilters
from builders.parsvoice import selection as book_selection
from builders.parsvoice.corpus import PersianFilters
from builders.release.filters import get_filter_keywords
from parczech4speech import ParCzech4Speech
from parsvoice import ParsVoice
from tests.corpora import read_config_rows
from tests.scripted import ScriptedRecognizer, generate_sentences, predict_no_overlap

# By keyword: (column value, setting that rejects the value, setting that accepts it).
CZECH_CASES = {
    "min_match_score": (-9.0, -6, -10),
    "max_error_probability": (0.995, 0.99, 1),
    "require_clean_cuts": (False, True, False),
    "max_overlap": (0.5, 0.1, 1),
    "max_edit_distance": (50, 9, 50),
    "max_word_edit_distance": (50, 9, 50),
    "max_gap_words": (5, 0, 5),
    "char_duration": (0.9, (0, 0.5), (0, None)),
    "duration": (40.0, (0.5, 30), (0.5, None)),
    "min_words": (1, 2, 1),
    "max_numbers": (3, 0, 3),
    "require_single_voice": (False, True, False),
    "require_spoken_text": (None, True, False),
}
BOOK_CASES = {
    "duration": (20.0, (1, 15), (1, None)),
    "min_asr_confidence": (0.5, 0.89, 0.4),
    "min_word_confidence": (0.2, 0.5, 0.1),
    "min_match_score": (-9.0, -6, -10),
    "max_error_probability": (0.995, 0.99, 1),
    "exclude_announcements": (True, True, False),
    "exclude_copies": (True, True, False),
    "min_dnsmos": (1.5, 2, 1),
    "min_snr": (20.0, 33, 10),
    "max_clipped_share": (0.5, 0.1, 0.6),
    "min_bandwidth": (3000.0, 4500, 2000),
    "exclude_music": (True, True, False),
    "require_complete": ("Incomplete", True, False),
    "allow_clauses": ("Clause", False, True),
    "require_clean_cuts": (False, True, False),
    "require_single_voice": (False, True, False),
    "max_overlap": (0.5, 0.1, 1),
    "min_speaker_id": (-1, 0, -1),
    "min_speaker_confidence": (0.1, 0.3, 0),
    "require_spoken_text": (None, True, False),
    "min_audio_quality": (1, 10, 0),
    "min_text_quality": (0.0, 0.01, 0),
}


def check_both_settings(build, loader_type, release, keyword, settings, row_count):
    """Assert that of `row_count` rows, only the strict one of `settings` rejects one."""
    strict_setting, lenient_setting = settings
    for setting, expected in ((lenient_setting, row_count), (strict_setting, row_count - 1)):
        build(**{keyword: setting})
        assert loader_type(release).summary().rows == expected
    assert loader_type(release).summary(**{keyword: lenient_setting}).rows == row_count


def test_every_keyword_has_a_case():
    assert {*CZECH_CASES, "max_repeats", "max_wav2vec_distance", "require_voice_match"} == set(
        get_filter_keywords(CzechFilters)
    )
    assert set(BOOK_CASES) == set(get_filter_keywords(PersianFilters))


@pytest.mark.parametrize("keyword", CZECH_CASES)
def test_parczech4speech_keyword_filters_rows(parliament, monkeypatch, keyword):
    (value, *settings), create_row = CZECH_CASES[keyword], candidates.create_clip_row
    override = {get_filter_keywords(CzechFilters)[keyword].column: value}

    def override_first_row(*arguments):
        row = create_row(*arguments)
        return row | override if row["start"] < 1 else row

    monkeypatch.setattr(candidates, "create_clip_row", override_first_row)
    parliament.add()
    check_both_settings(parliament.build, ParCzech4Speech, parliament.out, keyword, settings, 6)


def test_repeat_and_second_pass_keywords_filter_rows(parliament):
    texts = generate_sentences(3)
    parliament.add(lines=[("A", line) for line in (*texts, texts[0])])
    assert len(parliament.build(max_repeats=2) and parliament.read_texts()) == 4
    assert len(parliament.build(max_repeats=1) and parliament.read_texts()) == 2

    class TruncatingRecognizer(ScriptedRecognizer):
        def recognize(self, windows):
            return (
                replace(recognition, words=recognition.words[:2])
                for recognition in super().recognize(windows)
            )

    options = {"preset": "paper", "second_recognizer": TruncatingRecognizer()}
    assert parliament.build(max_wav2vec_distance=1, **options) and parliament.read_texts()
    assert parliament.build(max_wav2vec_distance=0.1, **options) and not parliament.read_texts()


@pytest.mark.parametrize("keyword", BOOK_CASES)
def test_parsvoice_keyword_filters_rows(library, monkeypatch, require_dependency, keyword):
    value, *settings = BOOK_CASES[keyword]
    create_rows, select_rows = (
        book_selection.RowSelector._create_rows,
        book_selection.RowSelector.select_rows,
    )
    column = get_filter_keywords(PersianFilters)[keyword].column
    has_dnsmos = keyword == "min_dnsmos"
    if has_dnsmos:
        require_dependency(module="speechmos")

    def override_first_row(*arguments):
        first_row, *other_rows = create_rows(*arguments)
        return [first_row | {column: value}, *(row | {"dnsmos_ovrl": 4.0} for row in other_rows)]

    def override_corpus_columns(selector, chapters, survey, speakers, repeats):
        arrays = {"global_speaker_id": speakers.ids, "speaker_confidence": speakers.confidences}
        if column in arrays:
            arrays[column][0] = value
        repeats = iter(
            [
                tuple(
                    {0} if column == flag_column else set()
                    for flag_column in ("is_announcement", "is_copy")
                )
            ]
        )
        return select_rows(selector, chapters, survey, speakers, repeats)

    def build_release(**options):
        # A clip with an unidentified speaker has no speaker confidence.
        extra_options = {"min_speaker_confidence": 0} if keyword == "min_speaker_id" else {}
        library.build(dnsmos=has_dnsmos, **extra_options, **options)

    monkeypatch.setattr(book_selection.RowSelector, "_create_rows", override_first_row)
    monkeypatch.setattr(book_selection.RowSelector, "select_rows", override_corpus_columns)
    library.add("a/1.wav")
    check_both_settings(build_release, ParsVoice, library.out, keyword, settings, 4)


def test_detected_overlap_fails_only_the_overlap_condition(library, monkeypatch):
    def detect_one_overlap(detector, windows):
        first_activity, *other_activities = predict_no_overlap(detector, windows)
        overlap = bytearray(first_activity.overlap_bytes)
        overlap[100:150] = [50] * 50
        return [replace(first_activity, overlap_bytes=bytes(overlap)), *other_activities]

    monkeypatch.setattr(
        "builders.speech.overlap.OverlapDetector.predict_activity", detect_one_overlap
    )
    library.add("a/1.wav")
    library.build()
    assert (
        len(read_config_rows(library.out, "tts"))
        < 4
        == ParsVoice(library.out).summary(max_overlap=5).rows
    )


def test_unbounded_range_does_not_require_the_unfiltered_config(parliament):
    parliament.add()
    parliament.build()
    loader = ParCzech4Speech(parliament.out)
    expected = loader.summary("unsegmented", duration=(5, "-")).rows
    assert loader.summary("unsegmented", duration=(5, None)).rows == expected > 0
