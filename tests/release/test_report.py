"""Tests of the report's displayed values and audio playback, in Chromium."""

import re
import shutil
from dataclasses import replace

import pytest

import parczech4speech
import parsvoice
from builders.errors import InputError
from builders.parczech.corpus import CZECH
from builders.release.tools.publishing import restrict_to_verified
from parczech4speech import ParCzech4Speech
from tests.browser import can_play, fits_viewport, load_page
from tests.corpora import ParliamentCorpus, read_release_index
from tests.report_page import (
    assert_totals,
    find_control,
    open_clip_lists,
    parse_duration,
    set_slider,
    stub_detectors,
)
from tests.scripted import generate_sentences, write_recording

pytestmark = pytest.mark.slow

HTML_INJECTION = "</script><img src=x onerror=alert(1)>"
SPOKEN_SENTENCES = generate_sentences(8, seed=3)


@pytest.fixture(scope="module")
def edited_release(tmp_path_factory):
    """A release in which two references have an unspoken word: one short and one long."""
    references = [
        *SPOKEN_SENTENCES[:6],
        SPOKEN_SENTENCES[6].replace(" ", " tu ", 1),
        SPOKEN_SENTENCES[7].replace(" ", " tedynak ", 1),
    ]
    parliament = ParliamentCorpus(tmp_path_factory.mktemp("edited"))
    parliament.add(
        lines=[(f"S{min(index // 3, 2)}", text) for index, text in enumerate(references)],
        spoken_items=SPOKEN_SENTENCES,
    )
    with stub_detectors():
        parliament.build()
    return parliament.out


def test_changing_a_threshold_updates_totals_and_clip_lists(edited_release, open_page):
    loader = ParCzech4Speech(edited_release)
    with open_page(parczech4speech.report(edited_release)) as page:
        assert_totals(page, loader.summary())
        passing_clips, failing_clips = open_clip_lists(find_control(page, "match_score at least"))
        assert passing_clips.locator(".status").all_inner_texts() == ["Kept"] * 3
        assert failing_clips.locator("mark").all_inner_texts() == ["tu", "tedynak"]  # by distance
        assert can_play(passing_clips.first.locator("audio")) and can_play(
            failing_clips.first.locator("audio")
        )
        assert passing_clips.first.locator("audio").evaluate("audio => audio.paused")
        status = failing_clips.first.locator(".status").inner_text()
        score = re.match(r"Rejected: match_score is (-\d+), below -6", status)[1]

        set_slider(page, "match_score at least", score)
        find_control(page, "clean_cuts").get_by_role("checkbox").uncheck()
        relaxed_totals = loader.summary(min_match_score=int(score), require_clean_cuts=False)
        assert (relaxed_totals.rows, relaxed_totals.speakers) == (7, 3)
        assert_totals(page, relaxed_totals)
        assert passing_clips.first.locator("mark").all_inner_texts() == ["tu"]
        assert passing_clips.first.locator(".status").inner_text() == "Kept"
        assert not passing_clips.locator("mark.deciding").count()
        assert failing_clips.locator("mark").all_inner_texts() == ["tedynak"]
        page.click("#reset")
        assert_totals(page, loader.summary())


def test_rejected_clip_lists_every_failed_condition(edited_release, open_page):
    with open_page(parczech4speech.report(edited_release)) as page:
        set_slider(page, "n_gap_words at most", 0)
        kept_list, rejected_list = page.locator("#random-clips > div").all()
        assert set(kept_list.locator(".status").all_inner_texts()) == {"Kept"}
        statuses = rejected_list.locator(".status").all_inner_texts()
        assert len(statuses) == 2
        assert all(
            "below -6" in status and "n_gap_words is 1, above 0" in status for status in statuses
        )


def test_durations_use_minutes_and_seconds_and_help_has_no_tooltips(edited_release, open_page):
    with open_page(parczech4speech.report(edited_release)) as page:
        text = page.inner_text("body")
        assert not re.search(r"\d\.\d+ h", text)
        durations = map(parse_duration, page.locator("#losses .duration").all_inner_texts())
        assert sum(durations) == pytest.approx(
            read_release_index(edited_release).provenance.seconds_in, abs=2
        )
        assert (
            page.evaluate("() => document.querySelectorAll('body [title], svg title').length") == 0
        )
        assert "Log-likelihood of the reference" in text


def test_report_fits_mobile_viewport_and_is_keyboard_navigable(edited_release, open_page):
    with open_page(parczech4speech.report(edited_release, clips=3), width=320) as page:
        page.click("#unused-panel > summary")
        open_clip_lists(page.locator(".speaker").first)
        assert fits_viewport(page)
        page.locator("nav a").first.focus()
        focusable_elements = page.locator("a, button, input, select, summary, audio").filter(
            visible=True
        )
        page.evaluate(
            "() => addEventListener('focusin', (event) => (event.target.dataset.focused = 1))"
        )
        for _ in range(focusable_elements.count() + 6 * page.locator("audio").count()):
            page.keyboard.press("Tab")
        unfocused_labels = focusable_elements.evaluate_all(
            "nodes => nodes.filter(node => !node.dataset.focused).map(node => node.innerText)"
        )
        assert focusable_elements.count() > 30 and set(unfocused_labels) <= {"Thresholds"}


def test_thresholds_survive_a_reload_until_they_are_reset(edited_release, open_page):
    with open_page(parczech4speech.report(edited_release)) as page:
        built_command = page.inner_text("#command")
        set_slider(page, "dur at least", 3)
        find_control(page, "clean_cuts").get_by_role("checkbox").uncheck()
        changed_state = page.inner_text("#command"), page.inner_text("#totals")
        load_page(page, page.url)
        assert (page.inner_text("#command"), page.inner_text("#totals")) == changed_state
        assert page.is_visible(".control.changed[aria-label='dur at least']")
        page.click("#reset")
        load_page(page, page.url)
        assert page.inner_text("#command") == built_command != changed_state[0]


def test_ends_of_a_range_cannot_cross(edited_release, open_page):
    with open_page(parczech4speech.report(edited_release)) as page:
        lower_slider, upper_slider = (
            find_control(page, f"dur at {end}").get_by_role("slider") for end in ("least", "most")
        )
        set_slider(page, "dur at least", 3)
        for slider, key in ((upper_slider, "Home"), (lower_slider, "End")):
            slider.press(key)
            bounds = re.search(r"--duration (\S+) (\S+)", page.inner_text("#command")).groups()
            assert 3 <= float(bounds[0]) <= float(bounds[1]) < 3.3


def test_recordings_are_sorted_by_yield_and_can_be_played(parliament, open_page):
    parliament.add(1)
    spoken_sentences = generate_sentences(6, seed=2)
    parliament.add(2, [("A", text) for text in spoken_sentences[:3]], spoken_sentences)
    parliament.add(3).write_bytes(b"not audio")
    parliament.add(4, spoken_items=generate_sentences(6, seed=99))
    parliament.build()
    with open_page(parczech4speech.report(parliament.out)) as page:
        table = [row.locator("td").all_inner_texts() for row in page.locator("tbody tr").all()]
        config_names = page.locator("th code").all_inner_texts()
        assert {"segmented", "segmented-all", "unsegmented"} <= set(config_names)
        assert page.locator("#configs .duration-row").count() == len(config_names)
        assert {len(cells) for cells in table} == {len(config_names) + 4}
        for button in page.locator("button.listen").all():
            button.press("Enter")
        undecodable, unmatched, _, complete = page.locator(".playback").all()
        undecodable.get_by_text("cannot play the file").wait_for()
        assert can_play(unmatched.locator(".original audio"))
        assert complete.locator(".clip").count() == 6
        page.select_option("#state-filter", "used")
        assert page.locator("button.listen").count() == 2
    assert [(name.split("/")[-2], state) for name, state, *_ in table] == [
        ("03", "skipped"),
        ("04", "nothing kept"),
        ("02", "used"),
        ("01", "used"),
    ]
    assert "cannot be decoded" in table[0][-1] and "the transcript matches" in table[1][-1]


def test_speaker_examples_come_from_different_recordings(library, tmp_path, open_page):
    for name, speaker_index in (("a/1.wav", 0), ("b/1.wav", 0), ("c/1.wav", 0), ("d/1.wav", 1)):
        library.add(name, speaker_index)
    library.build()
    with open_page(parsvoice.report(library.out)) as page:
        clip_sources = []
        for speaker in page.locator(".speaker").all():
            assert can_play(open_clip_lists(speaker)[1].first.locator("audio"))
            clip_sources.append(sorted(speaker.locator(".caption bdi").all_inner_texts()))
        assert clip_sources == [["a/1.wav", "b/1.wav", "c/1.wav"], ["d/1.wav"] * 3]
    (minor_speaker_id,) = set(library.read_speaker_ids()["d/1.wav"])
    with open_page(parsvoice.report(library.out, clips=0, speakers=[minor_speaker_id])) as page:
        assert page.locator(".speaker summary").all_inner_texts() == [
            f"Listen to {minor_speaker_id}"
        ]
        assert "--speakers ID" in page.inner_text("body")
    with pytest.raises(InputError, match="--speakers 7: the release has no such speaker"):
        parsvoice.report(library.out, speakers=[7])


def test_persian_is_right_to_left_even_after_a_latin_word(library, open_page):
    library.add("a/1.wav")
    library.build(language="fa")
    with open_page(parsvoice.report(library.out)) as page:
        texts = page.locator(".reference, .hypothesis")
        assert set(
            texts.evaluate_all("nodes => nodes.map(node => getComputedStyle(node).direction)")
        ) == {"rtl"}


def test_user_text_is_html_escaped(parliament, open_page):
    parliament.add(
        1,
        [
            ("A", "Pole kolo maso."),
            ("A", f"Voda pere {HTML_INJECTION} seno louka pole kolo maso rak."),
        ],
        ["Pole kolo maso.", "Voda pere seno louka pole kolo maso rak."],
    )
    parliament.build(out=parliament.root / "<img src=y>")
    with open_page(parczech4speech.report(parliament.root / "<img src=y>")) as page:
        assert HTML_INJECTION in page.inner_text("body") and "<img src=y>" in page.inner_text(
            "#command"
        )
        assert not page.locator("img").count()


def test_filters_can_only_be_tightened_without_rejected_rows(parliament, tmp_path, open_page):
    write_recording(tmp_path / "talks/a.wav", SPOKEN_SENTENCES)
    (tmp_path / "talks/a.txt").write_text(" ".join(SPOKEN_SENTENCES))
    parliament.build(tei=None, audio=None, manifest=tmp_path / "talks")
    published_index = restrict_to_verified(read_release_index(parliament.out), CZECH)
    (parliament.out / "release.json").write_bytes(published_index.encode())
    with open_page(parczech4speech.report(parliament.out)) as page:
        slider = find_control(page, "dur at most").get_by_role("slider")
        slider.press("Home")
        assert page.inner_text("#rows") != "8 rows"
        assert find_control(page, "clean_cuts").get_by_role("checkbox").is_disabled()
        assert "can only be made stricter" in page.inner_text("body")
        assert "no recordings table" in page.inner_text("body")


def test_report_renders_with_no_kept_rows_or_no_configs(library, open_page):
    library.add("a/1.wav")
    library.build(min_snr=999)
    with open_page(parsvoice.report(library.out)) as page:
        assert page.inner_text("#rows") == "0 rows"
        find_control(page, "snr_db at least").get_by_role("slider").press("Home")
        assert page.inner_text("#rows") == "4 rows"
    (library.out / "release.json").write_bytes(
        replace(read_release_index(library.out), configs={}).encode()
    )
    with open_page(parsvoice.report(library.out)) as page:
        assert "no threshold to choose" in page.inner_text("body")
        assert page.locator("tbody tr").count() == 1


@pytest.mark.parametrize("package", [parczech4speech, parsvoice])
def test_format_1_release_has_a_report_and_a_command_template(
    package, shared_data_directory, tmp_path, open_page
):
    release = shared_data_directory / "format-1" / f"{package.__name__}-demo"
    loader_class = package.ParsVoice if package is parsvoice else package.ParCzech4Speech
    with open_page(package.report(release, out=tmp_path / "report.html", clips=12)) as page:
        assert_totals(page, loader_class(release).summary())
        assert can_play(page.locator("audio").first) and page.is_visible("#template")
        command = page.inner_text("#command")
        assert command.startswith(f"{package.__name__} build YOUR_INPUT_AND_OPTIONS --out ")
        assert "--require-clean-cuts" in command
        if package is parczech4speech:
            assert "kvalitní" in page.locator("mark").all_inner_texts()


def test_existing_non_report_file_is_not_overwritten(edited_release, tmp_path):
    shutil.copy(edited_release / "README.md", tmp_path / "existing.html")
    with pytest.raises(InputError, match="not a report"):
        parczech4speech.report(edited_release, out=tmp_path / "existing.html")
