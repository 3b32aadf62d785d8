"""Builds from user-supplied transcripts, through a CSV manifest or a directory."""

import pytest

import parczech4speech
from builders.errors import InputError
from tests.corpora import read_config_rows
from tests.scripted import ScriptedScorer, generate_sentences, write_recording

SENTENCE_A, SENTENCE_B, SENTENCE_C, SENTENCE_D = generate_sentences(
    4, seed=30, word_count_range=(8, 8)
)


@pytest.fixture
def build(tmp_path):
    """A function that builds a release, after writing `text` and its recording if provided."""

    def run_build(text=None, spoken_sentences=(), **options):
        if text:
            write_recording(tmp_path / "in/a.wav", spoken_sentences, pause_seconds=0.6)
            (tmp_path / "in/a.txt").write_text(text, "utf-8")
        defaults = {
            "manifest": tmp_path / "in",
            "out": tmp_path / "out",
            "recognizer": ScriptedScorer(),
        }
        return parczech4speech.build(**defaults | options)

    return run_build


def read_segmented_column(tmp_path, column="true_text"):
    """Return the values of `column` in the `segmented` config of the release in `tmp_path`."""
    return [row[column] for row in read_config_rows(tmp_path / "out", "segmented")]


def test_parentheticals_and_footnote_numbers_are_kept_only_if_spoken(build, tmp_path):
    parenthetical_sentence = SENTENCE_B.replace(" ", " (to je on) ", 1)
    build(
        f"{SENTENCE_A[:-1]} (viz dále).3 (SMÍCH) {parenthetical_sentence} {SENTENCE_C.replace(' ', '12 ', 1)}",
        [SENTENCE_A, parenthetical_sentence, SENTENCE_C],
    )
    assert read_segmented_column(tmp_path) == [SENTENCE_A, parenthetical_sentence, SENTENCE_C]


def test_text_without_punctuation_is_segmented_at_pauses(build, tmp_path):
    spoken_sentences = [
        text.lower()[:-1] for text in (SENTENCE_A, SENTENCE_B, SENTENCE_C, SENTENCE_D)
    ]
    words = " ".join(spoken_sentences).split()
    build(
        "\n".join(" ".join(words[index : index + 5]) for index in range(0, len(words), 5)),
        [f"{text}." for text in spoken_sentences],
    )
    assert read_segmented_column(tmp_path) == spoken_sentences


def test_directory_is_paired_by_name_and_unpaired_files_are_listed(build, tmp_path):
    for name, text in {
        "audio/One.wav": SENTENCE_A,
        "two.flac": SENTENCE_B,
        "lonely.wav": SENTENCE_C,
    }.items():
        write_recording(tmp_path / "in" / name, [text])
    for name, text in {
        "one.cs.txt": SENTENCE_A,
        "two.md": SENTENCE_B,
        "notes.txt": SENTENCE_C,
    }.items():
        (tmp_path / "in" / name).write_text(text)
    summary = str(build())
    assert read_segmented_column(tmp_path) == [SENTENCE_A, SENTENCE_B]
    assert (
        "lonely.wav: no transcript with the same name" in summary
        and "notes.txt: no recording" in summary
    )


def test_speaker_id_is_read_and_unused_columns_are_reported(build, tmp_path, capsys):
    (tmp_path / "pairs.csv").write_text(
        "audio,transcript,Speaker ID,mood\nin/a.wav,in/a.txt,Eva,calm"
    )
    build(SENTENCE_A, [SENTENCE_A], manifest=tmp_path / "pairs.csv")
    assert (
        read_segmented_column(tmp_path, "speaker") == ["Eva"]
        and "not used: mood" in capsys.readouterr().err
    )


def test_lexicon_provides_spoken_forms(build, tmp_path):
    reference, spoken_form = (
        SENTENCE_A.replace(" ", " XQ7 ", 1),
        SENTENCE_A.replace(" ", " iks kvé sedum malé ", 1),
    )
    build(f"{reference} {SENTENCE_B}", [spoken_form, SENTENCE_B])
    assert read_segmented_column(tmp_path) == [SENTENCE_B]
    (tmp_path / "words.csv").write_text(
        "written;spoken\nXQ7;jinak\nXQ7;iks kvé sedum malé\n", "cp1250"
    )
    build(lexicon=tmp_path / "words.csv")
    assert read_segmented_column(tmp_path, "spoken_text") == [spoken_form, SENTENCE_B]
    (tmp_path / "words.csv").write_text("written,spoken\nXQ7,iks 7\n")
    with pytest.raises(InputError, match="line 2: 'iks 7' has a digit"):
        build(lexicon=tmp_path / "words.csv")


def test_dry_run_describes_parsed_transcripts_and_writes_nothing(build, library, tmp_path):
    plan = str(
        build(
            f"EVA: {SENTENCE_A} [hudba]\nPETR: (smích) {SENTENCE_B}",
            [SENTENCE_A, SENTENCE_B],
            dry_run=True,
            recognizer="no/such-model",
        )
    )
    for expected_text in (
        "1 recording",
        "a.wav",
        "EVA (8 words)",
        f"  EVA: {SENTENCE_A}",
        "unspoken: [hudba]",
        "present in the audio: (smích)",
        "Disk: ",
    ):
        assert expected_text in plan
    library.add("a/1.wav")
    assert "1 book" in str(library.build(dry_run=True))
    assert {path.name for path in tmp_path.iterdir()} == {"in", "books"}
