"""The plan stage rejects reference texts that are not in the language of the build."""

import pytest

import parczech4speech
from builders.errors import InputError
from builders.text.language_id import identify_other_language
from tests.corpora import read_config_rows
from tests.scripted import ScriptedScorer, generate_sentences, write_recording

TEXTS_BY_LANGUAGE = {
    "en": "The committee will meet again next week, and we hope that all of its members can be there to vote.",
    "cs": "Výbor se znovu sejde příští týden a my doufáme, že všichni jeho členové budou moci přijít a hlasovat.",
    "sk": "Výbor sa znovu stretne budúci týždeň a my dúfame, že všetci jeho členovia budú môcť prísť a hlasovať.",
    "fa": "کمیته هفته آینده دوباره تشکیل می شود و ما امیدواریم که همه اعضای آن بتوانند برای رای دادن بیایند.",
    "sr": "Одбор ће се поново састати следеће недеље и ми се надамо да ће сви његови чланови моћи да дођу.",
}


@pytest.mark.parametrize("expected_code", TEXTS_BY_LANGUAGE)
@pytest.mark.parametrize("code", TEXTS_BY_LANGUAGE)
def test_language_mismatch_is_detected_only_for_other_languages(code, expected_code):
    assert bool(identify_other_language(TEXTS_BY_LANGUAGE[code], expected_code)) == (
        code != expected_code
    )


def test_quotation_or_licence_does_not_determine_the_language():
    assert not identify_other_language(
        " ".join([TEXTS_BY_LANGUAGE["en"]] * 8 + [TEXTS_BY_LANGUAGE["cs"]] * 30), "cs"
    )


@pytest.mark.parametrize("dry_run", [False, True])
def test_language_mismatch_aborts_planning(tmp_path, library, parliament, dry_run):
    recognizer = ScriptedScorer(log=tmp_path / "log")
    library.add("a/1.wav")
    (tmp_path / "books/a/1.txt").write_text(TEXTS_BY_LANGUAGE["en"])
    parliament.add(lines=[("A", TEXTS_BY_LANGUAGE["en"])])
    options = {"recognizer": recognizer, "dry_run": dry_run}
    for build in (
        lambda: library.build(**options),
        lambda: parliament.build(**options),
        lambda: parczech4speech.build(manifest=tmp_path / "books", out=library.out, **options),
    ):
        with pytest.raises(
            InputError, match=r"\.(txt|xml): the text is in en, but --language is cs"
        ):
            build()
    assert not recognizer.read_log_entries("load") and not library.out.exists()


def test_single_text_in_another_language_is_excluded_and_reported(tmp_path, stub_overlap_detector):
    for index, text in enumerate(
        [
            " ".join(generate_sentences(3, 1)),
            " ".join(generate_sentences(3, 2)),
            TEXTS_BY_LANGUAGE["en"],
        ]
    ):
        write_recording(tmp_path / f"in/{index}.wav", [text])
        (tmp_path / f"in/{index}.txt").write_text(text)
    summary = parczech4speech.build(
        manifest=tmp_path / "in", out=tmp_path / "out", recognizer=ScriptedScorer(), workers=1
    )
    assert "2.wav: its text is in en, not cs" in str(summary)
    assert {row["filePath"] for row in read_config_rows(tmp_path / "out", "segmented-all")} == {
        "0.wav",
        "1.wav",
    }


def test_a_track_list_does_not_hide_the_language_of_the_book(library):
    library.add("a/1.wav")
    (library.root / "books/a/book.txt").write_text(" ".join([TEXTS_BY_LANGUAGE["en"]] * 30))
    (library.root / "books/a/tracks.txt").write_text("One two three")
    with pytest.raises(InputError, match=r"book\.txt: the text is in en"):
        library.build(dry_run=True)


def test_one_foreign_book_stops_neither_a_shard_nor_a_build_of_more_books(library):
    for title, chapter_count in (("a", 1), ("b", 1), ("c", 4)):
        for index in range(chapter_count):
            library.add(f"{title}/{index}.wav")
        text = " ".join([TEXTS_BY_LANGUAGE["en" if title == "c" else "cs"]] * 30)
        (library.root / f"books/{title}/book.txt").write_text(text)
    assert not library.build(shard="1/2").failures
    assert "c/0.wav: its text is in en, not cs" in str(library.build(dry_run=True))
