"""Tests of the marked words and the corrections of the report, in Chromium."""

import csv

import pytest

import parczech4speech
import parsvoice
from builders.text.files import read_table
from tests.browser import load_page, save_download
from tests.corpora import AudiobookCorpus, ParliamentCorpus
from tests.report_page import (
    find_review_clip,
    replace_text,
    stub_detectors,
)
from tests.scripted import generate_sentences

pytestmark = pytest.mark.slow

SPOKEN_TEXTS = [*generate_sentences(11, seed=3), "Voda pere deset luk pole kolo maso."]
WRITTEN_TEXTS = [*SPOKEN_TEXTS[:-1], "Voda pere 10 luk pole vizidivi maso."]


@pytest.fixture(scope="module")
def czech_report(tmp_path_factory):
    """The report of a sitting whose last sentence has a number and a misquoted word."""
    parliament = ParliamentCorpus(tmp_path_factory.mktemp("sitting"))
    parliament.add(lines=[("A", text) for text in WRITTEN_TEXTS], spoken_items=SPOKEN_TEXTS)
    with stub_detectors():
        parliament.build()
    return parczech4speech.report(parliament.out)


@pytest.fixture(scope="module")
def book_report(tmp_path_factory):
    """The report of an audiobook with the same texts as `czech_report`."""
    library = AudiobookCorpus(tmp_path_factory.mktemp("book"))
    library.add("a/1.wav", items=SPOKEN_TEXTS)
    (library.root / "books/a/book.txt").write_text(" ".join(WRITTEN_TEXTS))
    with stub_detectors():
        library.build()
    return parsvoice.report(library.out)


def save_corrections(page, directory):
    """Save the corrections of `page` in `directory`, and return their actions and texts."""
    path = save_download(page, "#save-corrections", directory)
    assert page.inner_text("#command").count(f"--corrections ~/Downloads/{path.name}") == 1
    assert not page.is_visible("#unsaved-warning")
    return [(row["action"], row["text"]) for row in read_table(path, ["id", "action"])]


@pytest.mark.parametrize(
    ("report", "labels"),
    [
        ("czech_report", ["Transcript", "ASR hypothesis"]),
        ("book_report", ["Book", "Recogniser's text"]),
    ],
)
def test_texts_are_labelled_and_only_the_deciding_word_is_marked(
    report, labels, request, open_page
):
    with open_page(request.getfixturevalue(report)) as page:
        clip = find_review_clip(page, "vizidivi")
        assert clip.locator(".origin").all_inner_texts() == labels
        assert clip.locator(".reference").first.inner_text() == WRITTEN_TEXTS[-1]
        assert clip.locator("mark").all_inner_texts() == ["vizidivi", "kolo"]
        assert clip.locator("mark.deciding").count() == 2


def test_corrections_are_made_by_keyboard_and_survive_a_reload(czech_report, open_page, tmp_path):
    with open_page(czech_report) as page:
        assert "--corrections" not in page.inner_text("#command")
        page.select_option("#review-filter", "kept")
        clips = page.locator("#review-clips .clip")
        texts = clips.locator(".reference").all_inner_texts()
        clips.first.focus()
        page.keyboard.type("rjajrujkpe")
        assert clips.nth(2).locator("audio").evaluate("audio => audio.paused")
        page.keyboard.type(" a jar")  # the letters are no shortcuts in the editor
        assert page.inner_text("#rows") == "10 rows" and page.is_visible("#unsaved-warning")
        load_page(page, page.url)
        assert page.inner_text("#correction-link") == "3 corrections"
        assert save_corrections(page, tmp_path) == [
            ("reject", texts[0]),
            ("accept", texts[1]),
            ("replace", f"{texts[2]} a jar"),
        ]
        page.select_option("#review-filter", "corrected")
        assert clips.count() == 3
        page.click("#correction-count")
        page.get_by_role("button", name="Remove").first.click()
        assert page.inner_text("#rows") == "11 rows" and page.is_visible("#unsaved-warning")


def test_next_key_extends_the_list_in_any_keyboard_layout(czech_report, open_page):
    with open_page(czech_report) as page:
        page.select_option("#review-filter", "all")
        clips = page.locator("#review-clips .clip")
        clips.last.dispatch_event("keydown", {"key": "ت", "code": "KeyJ"})
        assert clips.count() == 12
        assert clips.nth(10).evaluate("clip => clip === document.activeElement")


def test_escape_cancels_an_edit_and_accept_keeps_it(czech_report, open_page, tmp_path):
    with open_page(czech_report) as page:
        clip = find_review_clip(page, "vizidivi")
        replace_text(clip, "Voda pere.")
        page.keyboard.type("e more")
        page.keyboard.press("Escape")
        page.keyboard.press("a")
        assert save_corrections(page, tmp_path) == [("replace", "Voda pere."), ("accept", "")]


@pytest.mark.parametrize("text", ["=1+1", '- Ano, „řekl“; "a" | b', "@x", "'Tis <b>می‌شود</b>"])
def test_saved_text_is_no_formula_and_is_read_back_exactly(text, czech_report, open_page, tmp_path):
    with open_page(czech_report) as page:
        replace_text(find_review_clip(page, "vizidivi"), text)
        assert text in find_review_clip(page, "vizidivi").locator(".pending").inner_text()
        assert save_corrections(page, tmp_path) == [("replace", text)]
    header, cells = csv.reader(next(tmp_path.iterdir()).read_text("utf-8-sig").splitlines())
    assert header == ["id", "action", "text"] and cells[2][0] not in "=+-@"


def test_either_text_of_an_audiobook_clip_can_be_accepted(book_report, open_page, tmp_path):
    with open_page(book_report) as page:
        for key, text in (("a", WRITTEN_TEXTS[-1]), ("t", SPOKEN_TEXTS[-1])):
            find_review_clip(page, "vizidivi").press(key)
            assert save_corrections(page, tmp_path) == [("accept", text)]
    assert len(list(tmp_path.iterdir())) == 2  # so that a browser does not rename the second


def test_two_tabs_share_corrections_and_two_releases_do_not(czech_report, book_report, open_page):
    with open_page(czech_report) as page:
        other_page = page.context.new_page()
        load_page(other_page, page.url)
        find_review_clip(page, "vizidivi").press("a")
        other_page.locator("#correction-link", has_text="1 correction").wait_for()
        other_page.locator("#random-clips .clip").first.press("r")
        page.locator("#correction-link", has_text="2 corrections").wait_for()
        load_page(other_page, book_report.as_uri())
        assert not other_page.is_visible("#correction-link")


def test_corrections_can_be_saved_without_local_storage(czech_report, open_page, tmp_path):
    with open_page(czech_report) as page:
        page.evaluate("() => { Storage.prototype.setItem = () => { throw new Error('full'); }; }")
        find_review_clip(page, "vizidivi").get_by_role("button", name="Reject").click()
        assert page.is_visible("#storage-warning")
        assert save_corrections(page, tmp_path) == [("reject", WRITTEN_TEXTS[-1])]
