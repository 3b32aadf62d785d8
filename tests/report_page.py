"""Helpers that operate the report's controls as a user does, and read the displayed values."""

import re
from contextlib import contextmanager

import pytest

from tests.scripted import predict_all_speech, predict_no_overlap


@contextmanager
def stub_detectors():
    """Stub the overlap and voice activity detectors, for a release that several tests share."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            "builders.speech.overlap.OverlapDetector.predict_activity", predict_no_overlap
        )
        patch.setattr("builders.speech.silero.Silero.detect_speech", predict_all_speech)
        yield


def find_control(page, title):
    """Return the control named `title` on `page`, expanding the unused conditions if necessary."""
    group = page.locator(f".control[aria-label='{title}']")
    if not group.is_visible():
        page.click("#unused-panel > summary")
    return group


def set_slider(page, title, value):
    """Move the slider named `title` on `page` to `value` with the arrow keys."""
    slider = find_control(page, title).get_by_role("slider")
    slider.press("Home")
    while slider.get_attribute("aria-valuetext").split()[-1] != str(value):
        assert slider.input_value() != slider.get_attribute("max"), f"{title} has no value {value}"
        page.keyboard.press("ArrowRight")


def open_clip_lists(section):
    """Expand `section`, a control or a speaker, and return locators for its two clip lists."""
    if section.locator("details").get_attribute("open") is None:
        section.locator("summary").press("Enter")
    section.locator(".clip").first.wait_for()
    return [clip_list.locator(".clip") for clip_list in section.locator(".clip-lists > div").all()]


def parse_duration(text):
    """Return the duration in `text`, such as `1 min 5 s`, in seconds."""
    seconds_per_unit = {"h": 3600, "min": 60, "s": 1}
    return sum(
        float(quantity.replace(",", "")) * seconds_per_unit[unit]
        for quantity, unit in re.findall(r"([\d.,]+) (h|min|s)\b", text)
    )


def assert_totals(page, expected):
    """Assert that `page` displays `expected`, a loader's `Totals`.

    The tolerance allows for the page rounding a duration to its smallest displayed unit.
    """
    row_count, speaker_count = (
        int(page.inner_text(selector).split()[0].replace(",", ""))
        for selector in ("#rows", "#speaker-count")
    )
    assert (row_count, speaker_count) == (expected.rows, expected.speakers)
    error_seconds = abs(parse_duration(page.inner_text("#time")) - expected.hours * 3600)
    assert error_seconds <= (30.01 if expected.hours >= 1 else 0.501)


def copy_to_clipboard(page, button_name):
    """Press the copy button `button_name` on `page`, and return the clipboard text."""
    page.get_by_role("button", name=button_name).press("Enter")
    page.locator("#copy-status", has_text="Copied").wait_for()
    return page.evaluate("() => navigator.clipboard.readText()")


def find_review_clip(page, text):
    """Return the clip in the review list of `page` whose texts contain `text`."""
    return page.locator("#review-clips .clip", has_text=text)


def replace_text(clip, text):
    """Open the editor of `clip` by keyboard, type `text` over its content, and press Enter."""
    clip.press("e")
    clip.get_by_role("textbox").fill(text)
    clip.page.keyboard.press("Enter")
