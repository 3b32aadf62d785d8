"""`align`, and the formats that it shares with `export`."""

import html
import json
from itertools import pairwise

import msgspec
import pysubs2
import pytest
import tgt

import parczech4speech
import parsvoice
from builders.release.tools.export_alignment import write_alignment
from builders.release.tools.export_timeline import _allocate_path
from parczech4speech import Alignment, InputError, TimedSentence, TimedWord
from tests.corpora import read_config_rows
from tests.scripted import ScriptedScorer, generate_sentences, write_recording

SPOKEN_TEXTS = generate_sentences(4, seed=7, word_count_range=(6, 6))


def insert_word(sentence, replaced_count=0):
    words = sentence.split()
    return " ".join([*words[:3], "vizidivi", *words[3 + replaced_count :]])


UNSPOKEN_TEXT = "Zividi jibici dižiji hivizi gibizi."
WRITTEN_TEXTS = [
    SPOKEN_TEXTS[0],
    insert_word(SPOKEN_TEXTS[1]),
    UNSPOKEN_TEXT,
    insert_word(SPOKEN_TEXTS[2], replaced_count=1),
    SPOKEN_TEXTS[3],
]


@pytest.fixture
def align(tmp_path, stub_overlap_detector):
    def align(audio="talk.wav", transcript="talk.txt", **options):
        return parczech4speech.align(
            tmp_path / audio, tmp_path / transcript, recognizer=ScriptedScorer(), **options
        )

    align.time_ranges = write_recording(tmp_path / "talk.wav", SPOKEN_TEXTS)
    (tmp_path / "talk.txt").write_text(" ".join(WRITTEN_TEXTS), "utf-8")
    return align


def read_tier(path, name):
    """Return the labelled intervals of a tier, parsed by a library that did not write them."""
    tier = tgt.read_textgrid(str(path)).get_tier_by_name(name)
    return [(float(item.start_time), float(item.end_time), item.text) for item in tier]


def list_timed_words(alignment):
    return [(word.start, word.end, word.text) for word in alignment.words if word.end]


def test_only_spoken_words_have_times(align, tmp_path):
    alignment = align(out=tmp_path / "new" / "talk.textgrid")
    assert [sentence.text for sentence in alignment] == WRITTEN_TEXTS
    assert [word.text for word in alignment.words if word.start is None] == [
        "vizidivi",
        *UNSPOKEN_TEXT[:-1].split(),
        "vizidivi",
    ]
    unverified = "unverified text (match_score is below -6)"
    reasons = [None, unverified, "not found in the audio", unverified, None]
    assert [sentence.reject_reason for sentence in alignment] == reasons
    found_sentences = [sentence for sentence in alignment if sentence.end]
    for sentence, time_range in zip(found_sentences, align.time_ranges, strict=True):
        assert (sentence.start, sentence.end) == pytest.approx(time_range, abs=0.05)
    assert found_sentences[0].error_probability < found_sentences[1].error_probability
    assert max(found_sentences[1].words, key=lambda word: word.error_probability).text == "vizidivi"
    assert "found 4 of 5 sentences" in str(alignment)
    assert read_tier(tmp_path / "new" / "talk.textgrid", "words") == list_timed_words(alignment)
    assert {path.name for path in tmp_path.rglob("*.*")} == {
        "talk.wav",
        "talk.txt",
        "talk.textgrid",
    }


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"audio": "talk.txt", "transcript": "talk.wav"}, "specify the recording first"),
        ({"audio": "absent.wav"}, "absent.wav: no such file"),
        ({"audio": "empty.wav"}, "empty.wav"),
        ({"transcript": "other.srt"}, "No sentence of .*other.srt was found in talk.wav"),
        ({"transcript": "other.srt", "out": "other.srt"}, "it is an input"),
        ({"out": "talk.doc"}, r"ends in \.TextGrid, \.ctm, \.srt, \.vtt, \.json"),
    ],
)
def test_invalid_arguments_are_named(align, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty.wav").touch()
    (tmp_path / "other.srt").write_text(f"1\n00:00:01,000 --> 00:00:02,000\n{UNSPOKEN_TEXT}\n")
    with pytest.raises(InputError, match=message):
        align(**arguments)


def test_every_format_keeps_text_as_text(tmp_path):
    text = 'Say "hi" <b>{\\i1} \\N & a --> b, žluť سلام unsaid'
    words = [
        TimedWord("Say", 1.0, 1.25, 0.0, 0, 3),
        TimedWord("سلام", 1.25, 3661.5, 0.0, len(text) - 11, len(text) - 7),
        TimedWord("unsaid", None, None, -50.0, len(text) - 6, len(text)),
    ]
    sentences = [
        TimedSentence(text, 1.0, 3661.5, "A", -50.0, "unverified", words),
        TimedSentence("Absent.", None, None, "A", None, "not found", []),
    ]
    alignment = Alignment("my talk.v2.wav", 4000.0, "en", sentences)
    paths = {
        suffix: tmp_path / f"a.{suffix}" for suffix in ("TextGrid", "ctm", "srt", "vtt", "json")
    }
    for path in paths.values():
        write_alignment(alignment, path)
    marked_text = text.replace("unsaid", "[unsaid]")
    assert read_tier(paths["TextGrid"], "sentences") == [(1.0, 3661.5, marked_text)]
    assert read_tier(paths["TextGrid"], "words") == list_timed_words(alignment)
    assert paths["ctm"].read_text("utf-8").splitlines() == [
        "my_talk.v2 1 1.000 0.250 Say",
        "my_talk.v2 1 1.250 3660.250 سلام",
    ]
    for suffix, unescape in (("srt", str), ("vtt", html.unescape)):
        (cue,) = pysubs2.load(paths[suffix], keep_unknown_html_tags=True)
        assert (cue.start, cue.end) == (1000, 3_661_500)
        assert unescape(cue.text).replace("\u2060", "") == marked_text
        assert paths[suffix].read_text("utf-8").count("-->") == 1
    assert msgspec.json.decode(paths["json"].read_bytes(), type=Alignment) == alignment


def test_export_has_the_times_of_align(align, tmp_path):
    release = tmp_path / "release"
    alignment = align(work_dir=tmp_path / "work")
    (tmp_path / "pairs.csv").write_text("audio,transcript\ntalk.wav,talk.txt")
    parczech4speech.build(manifest=tmp_path / "pairs.csv", out=release, recognizer=ScriptedScorer())
    parczech4speech.export(release, format="TextGrid", out=tmp_path / "all", config="segmented-all")
    intervals = read_tier(tmp_path / "all" / "talk.TextGrid", "words")
    assert intervals == list_timed_words(alignment)
    assert all(left[1] <= right[0] for left, right in pairwise(intervals))
    parczech4speech.export(release, format="srt", out=tmp_path / "kept")
    assert [cue.text for cue in pysubs2.load(tmp_path / "kept" / "talk.srt")] == SPOKEN_TEXTS[::3]
    with pytest.raises(InputError, match="--loudness: --format ctm writes no audio"):
        parczech4speech.export(release, format="ctm", out=tmp_path / "loud", loudness=-23)


def test_export_of_audiobooks_has_a_file_per_chapter(library):
    for name in ("A/1.wav", "B/1.wav"):
        library.add(name)
    library.build()
    parsvoice.export(library.out, format="json", out=library.root / "times")
    alignment = json.loads((library.root / "times/B/1.json").read_bytes())
    assert [sentence["text"] for sentence in alignment["sentences"]] == [
        row["text"] for row in read_config_rows(library.out, "tts") if row["title"] == "B"
    ]
    for sentence, time_range in zip(alignment["sentences"], library.time_ranges, strict=True):
        words = sentence["words"]
        assert (words[0]["start"], words[-1]["end"]) == pytest.approx(time_range, abs=0.05)
    assert alignment["duration"] == pytest.approx(library.time_ranges[-1][1] + 0.5, abs=0.01)


@pytest.mark.parametrize("package", [parczech4speech, parsvoice])
def test_export_of_a_release_without_word_scores(shared_data_directory, tmp_path, package):
    release = shared_data_directory / "format-1" / f"{package.__name__}-demo"
    package.export(release, format="ctm", out=tmp_path)
    assert len(next(tmp_path.rglob("*.ctm")).read_text("utf-8").splitlines()) > 20


def test_an_exported_path_is_unique_and_inside_its_directory():
    used_paths = set()
    paths = [
        _allocate_path(name, ".ctm", used_paths)
        for name in ("a/b.mp3", "a/B.wav", "../c.wav", "/d.wav")
    ]
    assert paths[0].as_posix() == "a/b.ctm"
    assert len({str(path).casefold() for path in paths}) == 4
    assert not any(path.is_absolute() or ".." in path.parts for path in paths)
