from scripts.make_samples import BOOKS
from tests.corpora import read_config_rows


def test_every_tts_row_of_the_demo_has_the_text_of_its_book(books_demo):
    stories = " ".join(story for _, story in BOOKS.values())
    rows = read_config_rows(books_demo, "tts")
    assert len(rows) >= 8
    assert all(row["text_source"] == "book" and row["text"] in stories for row in rows)
