"""Tests builds that have a book's reference text."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from builders.alignment.passage_search import NgramIndex
from builders.errors import InputError
from tests.corpora import read_config_rows
from tests.scripted import ScriptedScorer, generate_sentences

BOOK_SENTENCES = generate_sentences(400, seed=9)
FIRST_CHAPTER, SECOND_CHAPTER = BOOK_SENTENCES[300:306], BOOK_SENTENCES[40:46]


def write_text_file(library, name, text):
    """Write `text` to the file `name` in the books directory of `library`."""
    (library.root / "books" / name).write_text(text, "utf-8")


def read_texts(library, config="tts"):
    """Return the `text` column of `config` in the release of `library`."""
    return [row["text"] for row in read_config_rows(library.out, config)]


@pytest.fixture
def catalog(library):
    """A catalog whose chapters are not in the book's order; the first starts with a credit."""
    library.add("a/1.wav", items=["Čte pan Novák.", *FIRST_CHAPTER])
    library.add("a/2.wav", items=SECOND_CHAPTER)
    write_text_file(library, "catalog.csv", "Audio Path;Text\na;book.txt\n")
    write_text_file(library, "book.txt", "Obsah\n\n" + " ".join(BOOK_SENTENCES))
    return library.root / "books/catalog.csv"


def test_rows_use_reference_words_and_punctuation(library, catalog):
    quoted = f"„{FIRST_CHAPTER[1].replace(' ', '; ', 1)}“"
    write_text_file(library, "book.txt", " ".join(BOOK_SENTENCES).replace(FIRST_CHAPTER[1], quoted))
    library.build(catalog)
    assert read_texts(library) == [FIRST_CHAPTER[0], quoted, *FIRST_CHAPTER[2:], *SECOND_CHAPTER]
    credit_row, _, row, *_ = read_config_rows(library.out, "asr")
    assert (credit_row["text_source"], credit_row["match_score"]) == ("recognizer", -100)
    assert (row["text_source"], row["match_score"], row["title"]) == ("book", 0, "a")
    assert [
        quoted[word["char_start"] : word["char_end"]] for word in row["words"]
    ] == FIRST_CHAPTER[1][:-1].split()


@pytest.mark.parametrize(
    "edit",
    [
        lambda words: words[:2] + words[3:],
        lambda words: [*words[:2], "tedy", *words[2:]],
        lambda words: [words[1].title(), *words[2:]],
        lambda words: [*words[:-1], words[-1][:-1], "opravdu."],
        lambda words: [words[0], words[1] + "ch", *words[2:]],
    ],
    ids=["insertion", "deletion", "initial insertion", "final deletion", "suffix substitution"],
)
def test_sentence_that_deviates_from_reference_is_excluded(library, catalog, edit):
    reference = " ".join(edit(FIRST_CHAPTER[2].split()))
    write_text_file(
        library, "book.txt", " ".join(BOOK_SENTENCES).replace(FIRST_CHAPTER[2], reference)
    )
    library.build(catalog)
    assert read_texts(library) == [*FIRST_CHAPTER[:2], *FIRST_CHAPTER[3:], *SECOND_CHAPTER]
    assert reference not in [
        row["text"] for row in read_config_rows(library.out, "asr") if row["clean_cuts"]
    ]


def test_corrected_reference_reuses_cached_recognition(library, catalog, tmp_path):
    library.build(catalog)
    write_text_file(
        library,
        "book.txt",
        " ".join(BOOK_SENTENCES).replace(SECOND_CHAPTER[0], SECOND_CHAPTER[0][:-1] + "!"),
    )
    library.build(catalog, recognizer=ScriptedScorer(log=tmp_path / "log"))
    assert SECOND_CHAPTER[0][:-1] + "!" in read_texts(library) and not (tmp_path / "log").exists()


@pytest.mark.parametrize("name", ["a/1.TXT", "a/The whole book.md"])
def test_text_in_audio_directory_is_used_as_reference(library, name):
    library.add("a/1.wav", items=FIRST_CHAPTER)
    write_text_file(library, name, " ".join(BOOK_SENTENCES))
    library.build()
    assert [row["text_source"] for row in read_config_rows(library.out, "tts")] == ["book"] * 6


def test_track_list_in_audio_directory_is_ignored(library):
    library.add("a/1.wav", items=FIRST_CHAPTER)
    write_text_file(library, "a/info.txt", " ".join(SECOND_CHAPTER))
    write_text_file(library, "a/cover.pdf", "no PDF")
    assert "text files of a do not match the audio" in str(library.build())
    assert read_texts(library) == FIRST_CHAPTER


def test_mismatched_or_missing_catalog_text_is_reported(library, catalog):
    write_text_file(library, "book.txt", " ".join(BOOK_SENTENCES[:100]))
    assert "1.wav: its speech was not found in book.txt" in str(library.build(catalog))
    assert read_texts(library) == SECOND_CHAPTER
    (library.root / "books/book.txt").unlink()
    with pytest.raises(InputError, match=r"book\.txt: No such file"):
        library.build(catalog, out=library.root / "other")


def test_heading_is_not_a_complete_sentence(library):
    library.add("a/1.wav", items=["Druhá kapitola o mlýně", *FIRST_CHAPTER])
    write_text_file(library, "a/1.txt", "Druhá kapitola o mlýně\n\n" + " ".join(FIRST_CHAPTER))
    library.build()
    assert read_texts(library) == FIRST_CHAPTER


@given(
    st.lists(st.tuples(st.integers(0, 9), st.integers(30, 200)), min_size=1, max_size=4),
    st.integers(4, 9),
)
def test_passage_search_returns_all_passages_in_hypothesis_order(passages, error_interval):
    reference = " ".join(BOOK_SENTENCES).split()
    expected_ranges = [
        range(start * 250, start * 250 + word_count) for start, word_count in passages
    ]
    hypothesis = [
        reference[index] if index % error_interval else "?"
        for passage in expected_ranges
        for index in passage
    ]
    matched_indices = iter(
        index for passage in NgramIndex(reference).find_passages(hypothesis) for index in passage
    )
    assert all(index in matched_indices for passage in expected_ranges for index in passage)
