"""End-to-end tests of the listening test in Chromium, from the page to the MOS."""

import csv
import sys
from uuid import uuid4

import pytest

import parsvoice
from builders.errors import InputError
from parsvoice.__main__ import main
from tests.browser import fits_viewport, save_download
from tests.scripted import write_recording

pytestmark = pytest.mark.slow

CSV_HEADER = "user_id,audio_index,question_type,rating_score\n"


@pytest.fixture
def create_listening_page(tmp_path):
    """A function that writes a listening test with one sample per text, and returns its path."""
    write_recording(tmp_path / "a.wav", ["Pole kolo."])

    def create_page(*texts):
        samples_path = tmp_path / f"{uuid4().hex}.csv"
        lines = (f"{text},a.wav,a.wav\n" for text in texts)
        samples_path.write_text("transcript,reference_audio,generated_audio\n" + "".join(lines))
        return parsvoice.listening_test(samples_path, out=samples_path.with_suffix(".html"))

    return create_page


def start_session(page):
    """Submit a rater name on `page`."""
    page.fill("#rater", "Eva")
    page.keyboard.press("Enter")


def select_scores(page, score):
    """Select `score` for every question of the current sample on `page`."""
    page.bring_to_front()
    for question in ("naturalness", "similarity", "text_match"):
        page.check(f"input[name={question}][value='{score}']")


def rate_sample(page, score):
    """Select `score` for every question of the current sample on `page`, and submit the form."""
    select_scores(page, score)
    page.click("text=Next")


def download_ratings(page, directory):
    """Download the ratings CSV of `page` into `directory`, and return its path."""
    return save_download(page, "#save", directory / uuid4().hex)


def read_naturalness_scores(path):
    """Return the naturalness scores in the ratings CSV at `path`, as strings."""
    rows = csv.DictReader(path.read_text("utf-8-sig").splitlines())
    return [row["rating_score"] for row in rows if row["question_type"] == "naturalness"]


def test_two_tabs_do_not_overwrite_ratings(create_listening_page, tmp_path, open_page):
    with open_page(create_listening_page("a", "b", "c")) as first_tab:
        second_tab = first_tab.context.new_page()
        second_tab.goto(first_tab.url)
        start_session(first_tab)
        start_session(second_tab)
        rate_sample(first_tab, 1)
        rate_sample(first_tab, 2)
        second_tab.get_by_text("3 of 3").wait_for()
        rate_sample(second_tab, 3)
        first_tab.locator("#thanks").wait_for()
        assert read_naturalness_scores(download_ratings(first_tab, tmp_path)) == ["1", "2", "3"]
        assert read_naturalness_scores(download_ratings(second_tab, tmp_path)) == ["1", "2", "3"]


def test_ratings_of_different_tests_are_isolated(create_listening_page, tmp_path, open_page):
    other_page_path = create_listening_page("c", "d")
    with open_page(create_listening_page("a", "b")) as page:
        start_session(page)
        rate_sample(page, 4)
        rating_paths = [download_ratings(page, tmp_path)]
        page.goto(other_page_path.as_uri())
        start_session(page)
        assert page.inner_text("#count") == "1 of 2"
        rate_sample(page, 4)
        rating_paths.append(download_ratings(page, tmp_path))
    assert rating_paths[0].name != rating_paths[1].name
    with pytest.raises(
        InputError, match=f"{rating_paths[1].name}.*another listening test.*{rating_paths[0].name}"
    ):
        parsvoice.evaluate(ratings=rating_paths)


def test_rater_can_navigate_back_and_latest_rating_is_used(
    create_listening_page, tmp_path, open_page
):
    with open_page(create_listening_page("a", "b")) as page:
        start_session(page)
        assert not page.is_visible("#back")
        text = page.inner_text("#text")
        rate_sample(page, 1)
        rate_sample(page, 5)
        original_path = download_ratings(page, tmp_path)
        page.reload()
        start_session(page)
        page.click("#back")
        page.click("#back")
        assert page.inner_text("#text") == text
        assert page.is_checked("input[name=similarity][value='1']")
        rate_sample(page, 4)
        revised_path = download_ratings(page, tmp_path)
    assert read_naturalness_scores(revised_path) == ["4", "5"]
    for rating_paths in ([original_path, revised_path], [revised_path, original_path]):
        scores = parsvoice.evaluate(ratings=rating_paths)["mos"]["naturalness"]
        assert (scores["mean"], scores["ratings"]) == (4.5, 2)


def test_each_score_is_stored_when_it_is_selected(create_listening_page, tmp_path, open_page):
    with open_page(create_listening_page("a", "b")) as page:
        start_session(page)
        rate_sample(page, 1)
        page.check("input[name=naturalness][value='2']")
        page.reload()
        start_session(page)
        assert page.inner_text("#count") == "2 of 2" and page.is_visible("#resume-notice")
        assert page.is_checked("input[name=naturalness][value='2']")
        select_scores(page, 5)
        assert read_naturalness_scores(download_ratings(page, tmp_path)) == ["1", "5"]
        page.click("#back")
        page.check("input[name=naturalness][value='3']")
        assert read_naturalness_scores(download_ratings(page, tmp_path)) == ["3", "5"]


def test_raters_with_one_name_are_distinct_across_browsers_and_after_hand_over(
    create_listening_page, tmp_path, open_page
):
    page_path = create_listening_page("a", "b")
    with open_page(page_path) as page:
        for score in (1, 2):
            start_session(page)
            assert page.inner_text("#count") == "1 of 2" and not page.locator(":checked").count()
            rate_sample(page, score)
            save_download(page, "#hand-over", tmp_path)
            assert page.input_value("#rater") == ""
        page.get_by_role("button", name="Eva (1 of 2 rated)").first.click()
        rate_sample(page, 3)
        assert read_naturalness_scores(save_download(page, "#save", tmp_path)) == ["1", "3"]
    with open_page(page_path) as page:
        start_session(page)
        rate_sample(page, 4)
        save_download(page, "#save", tmp_path)
    result = parsvoice.evaluate(ratings=str(tmp_path / "ratings-*.csv"))
    assert (result["rating_files"], result["raters"], result["ratings"]) == (3, 3, 12)
    assert result["mos"]["naturalness"]["mean"] == 2.5


@pytest.mark.parametrize(
    "direction_by_text",
    [
        {"Microsoft Windows را نصب کن.": "rtl"},
        {"Google Chrome چیست؟": "rtl"},
        {"Visual Studio Code Insiders چیست؟": "rtl", "هوا امروز خوب است.": "rtl", "Hi.": "ltr"},
        {"The word سلام means hello.": "ltr", "123": "ltr"},
    ],
)
def test_direction_of_mixed_text(direction_by_text, create_listening_page, open_page):
    with open_page(create_listening_page(*direction_by_text)) as page:
        start_session(page)
        for _ in direction_by_text:
            direction = page.locator("#text").evaluate("node => getComputedStyle(node).direction")
            assert direction == direction_by_text[page.inner_text("#text")]
            rate_sample(page, 3)


def test_page_works_on_mobile_by_keyboard_and_without_local_storage(
    create_listening_page, tmp_path, open_page
):
    with open_page(create_listening_page("BBC این خبر را پخش کرد."), width=320) as page:
        page.evaluate("() => { Storage.prototype.setItem = () => { throw new Error('full'); }; }")
        start_session(page)
        assert page.locator("#text").evaluate("node => getComputedStyle(node).direction") == "rtl"
        assert fits_viewport(page)
        for _ in range(20):
            if page.evaluate("() => document.activeElement.name") == "naturalness":
                break
            page.keyboard.press("Tab")
        for key in ["ArrowRight", "Tab", "Space", "Tab", "Space", "Tab", "Enter"]:
            page.keyboard.press(key)
        assert page.is_visible("#thanks") and page.is_visible("#storage-warning")
        assert read_naturalness_scores(download_ratings(page, tmp_path)) == ["2"]


@pytest.mark.parametrize(
    ("scores", "expected_interval"),
    [((5, 5, 4), [3.232, 5]), ((1, 1, 2), [1, 2.768]), ((1, 5), [1, 5])],
)
def test_confidence_intervals_are_clamped_to_rating_scale(scores, expected_interval, tmp_path):
    lines = (f"Eva,{index},naturalness,{score}\n" for index, score in enumerate(scores))
    (tmp_path / "ratings.csv").write_text(CSV_HEADER + "".join(lines))
    result = parsvoice.evaluate(ratings=[tmp_path / "ratings.csv"])
    assert result["mos"]["naturalness"]["interval"] == pytest.approx(expected_interval, abs=0.001)
    assert "(95%: {:.3f} to {:.3f})".format(*expected_interval) in str(result)


def test_conflicting_ratings_without_timestamps_are_rejected(tmp_path):
    (tmp_path / "ratings.csv").write_text(CSV_HEADER + "Eva,0,similarity,3\nEva,0,similarity,4\n")
    with pytest.raises(InputError, match=r"ratings\.csv, line 3: Eva has already rated sample 0"):
        parsvoice.evaluate(ratings=[tmp_path / "ratings.csv"])


@pytest.mark.parametrize(
    "arguments",
    [
        "--ratings ratings-a.csv ratings-b.csv ratings-c.csv",
        "--ratings ratings-a.csv --ratings ratings-b.csv ratings-c.csv",
        "--ratings ratings-*.csv",
        "ratings-a.csv ratings-b.csv ratings-c.csv",
    ],
)
def test_evaluate_takes_a_pattern_and_prints_counts(arguments, tmp_path, monkeypatch, capsys):
    for name in "abc":
        rows = f"{name},0,similarity,3\n{name},1,similarity,3\n"
        (tmp_path / f"ratings-{name}.csv").write_text(CSV_HEADER + rows)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["parsvoice", "evaluate", *arguments.split()])
    with pytest.raises(SystemExit, match="0"):
        main()
    output = capsys.readouterr().out
    assert "rating_files: 3\nratings: 6\nraters: 3\n" in output
    assert "6 ratings by 3 raters" in output


def test_unmatched_pattern_and_second_samples_table_are_rejected(tmp_path):
    with pytest.raises(InputError, match=r"ratings-\*\.csv: no file matches"):
        parsvoice.evaluate(ratings=[tmp_path / "ratings-*.csv"])
    for name in "ab":
        (tmp_path / f"{name}.csv").write_text("user_id,score\nEva,3\n")
    with pytest.raises(InputError, match=r"b\.csv: expected one table of samples"):
        parsvoice.evaluate(tmp_path / "*.csv")
