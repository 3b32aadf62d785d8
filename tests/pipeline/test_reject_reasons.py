"""A row states why it was rejected, and which word decided."""

import shutil

import pytest

import parczech4speech
import parsvoice
from parczech4speech import ParCzech4Speech
from parsvoice import ParsVoice
from tests.corpora import read_config_rows
from tests.scripted import generate_sentences

UNVERIFIED = "unverified text (match_score is below -6)"


def edit_third_word(sentence, replacement):
    words = sentence.split()
    return " ".join([*words[:2], *replacement.format(words[2]).split(), *words[3:]])


def find_lowest_scoring_words(row, text_column):
    return [
        row[text_column][word["char_start"] : word["char_end"]]
        for word in row["words"]
        if word["score"] == row["match_score"]
    ]


@pytest.mark.parametrize("replacement", ["vizidivi", "", "{} vizidivi"])
def test_a_sentence_has_its_reason_and_word_scores(parliament, replacement):
    spoken_texts = generate_sentences(4)
    texts = [spoken_texts[0], edit_third_word(spoken_texts[1], replacement), *spoken_texts[2:]]
    parliament.add(lines=[("A", text) for text in texts], spoken_items=spoken_texts)
    parliament.build()
    rows = read_config_rows(parliament.out, "segmented-all")
    assert [row["reject_reason"] for row in rows] == [None, UNVERIFIED, None, None]
    for row in rows:
        assert min(word["score"] for word in row["words"]) == row["match_score"]
    assert texts[1].split()[2 + ("{}" in replacement)] in find_lowest_scoring_words(
        rows[1], "true_text"
    )
    assert rows[1]["words"][-1]["score"] == 0


def test_a_rejected_audiobook_row_keeps_the_text_of_the_book(library):
    spoken_texts = generate_sentences(6)
    texts = [spoken_texts[0], edit_third_word(spoken_texts[1], "vizidivi"), *spoken_texts[2:]]
    library.add("Book/1.wav", items=spoken_texts)
    library.add("Other/1.wav")
    (library.root / "books/Book/book.txt").write_text(" ".join(texts))
    library.build()
    rows = read_config_rows(library.out, "asr")
    assert [row["book_text"] for row in rows] == [*texts, *[None] * 4]
    assert [row["reject_reason"] for row in rows] == [None, UNVERIFIED, *[None] * 8]
    assert rows[1]["text"] == spoken_texts[1]
    assert find_lowest_scoring_words(rows[1], "text") == [spoken_texts[1].split()[2]]
    assert {word["score"] for word in rows[0]["words"]} == {0}
    assert {word["score"] for word in rows[-1]["words"]} == {None}


@pytest.mark.parametrize("streaming", [False, True])
def test_the_loader_leaves_out_rows_without_spoken_text(parliament, streaming):
    texts = generate_sentences(3)
    parliament.add(
        lines=[
            ("A", text)
            for text in (
                texts[0],
                edit_third_word(texts[1], "{} 12345678901234567890123456789"),
                texts[2],
            )
        ],
        spoken_items=texts,
    )
    parliament.build()
    loader = ParCzech4Speech(parliament.out)
    assert None in loader.metadata("segmented-all")["spoken_text"]
    rows = loader.load(
        "segmented-all", "train", streaming=streaming, sample_rate=16_000, require_spoken_text=True
    )
    assert sorted(row["spoken_text"] for row in rows) == sorted(texts[::2])


@pytest.mark.parametrize(
    ("package", "loader_type"), [(parczech4speech, ParCzech4Speech), (parsvoice, ParsVoice)]
)
def test_a_release_without_word_scores_opens(shared_data_directory, tmp_path, package, loader_type):
    release = tmp_path / "release"
    shutil.copytree(shared_data_directory / "format-1" / f"{package.__name__}-demo", release)
    package.verify(release)
    rows = loader_type(release).load(split="train", sample_rate=16_000, require_spoken_text=True)
    assert set(rows[0]["words"][0]) == {"start", "end", "char_start", "char_end"}
