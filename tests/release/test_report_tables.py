"""Tests of the report on synthetic tables: unknown columns, and a million rows."""

from dataclasses import replace
from typing import Annotated

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import parsvoice
from builders.parsvoice.corpus import PERSIAN, PersianSelection
from builders.release.arguments import ARGUMENTS_FILE
from builders.release.filters import Condition, FilterKeyword
from builders.release.read.reader import ReleaseReader, Totals
from builders.release.recordings import RecordingReport, RecordingState, create_recordings_table
from builders.release.schema import Column
from builders.release.tools.report.page import write_report
from parsvoice import ParsVoice
from tests.corpora import read_config_rows, read_release_index
from tests.report_page import assert_totals, find_control, open_clip_lists, set_slider

pytestmark = pytest.mark.slow


@pytest.fixture
def synthetic(library, monkeypatch):
    """A function that gives a small release a table of any size, with one clip for every id."""
    library.add("a/1.wav")
    library.build()
    clip, index = read_config_rows(library.out, "tts")[0], read_release_index(library.out)
    monkeypatch.setattr(ReleaseReader, "read_clips", lambda _, config, ids: [clip] * len(ids))

    def replace_table(row_count, columns, conditions=()):
        stored_config = index.configs["asr"]
        original_table = pq.read_table(library.out / stored_config.tables[0]).drop_columns(
            ["words"]
        )
        table = original_table.take(np.zeros(row_count, int)).drop_columns(
            list({"id", *columns} & {*original_table.column_names})
        )
        for name, values in {
            "id": pa.array(np.arange(row_count)).cast("string"),
            **columns,
        }.items():
            table = table.append_column(name, pa.array(values))
        pq.write_table(table, library.out / stored_config.tables[0])
        extended_config = replace(
            stored_config, columns=list(dict.fromkeys([*stored_config.columns, *columns]))
        )
        build_conditions = {"tts": [*index.conditions["tts"], *conditions]}
        new_index = replace(
            index, configs=index.configs | {"asr": extended_config}, conditions=build_conditions
        )
        (library.out / "release.json").write_bytes(new_index.encode())
        return library.out

    return replace_table


def test_report_on_a_million_rows_is_small_and_has_exact_totals(synthetic, open_page):
    row_count, rng = 1_000_000, np.random.default_rng(0)
    release = synthetic(
        row_count,
        {
            "duration": rng.gamma(4, 1.6, row_count).round(2) + 0.3,
            "global_speaker_id": rng.integers(-1, 2000, row_count),
            "snr_db": rng.normal(42, 9, row_count).round(1),
            "asr_confidence": rng.beta(30, 1.5, row_count),
            "speaker_confidence": rng.beta(4, 1, row_count),
            "clipped_share": rng.exponential(0.01, row_count),
            "bandwidth_hz": rng.uniform(3000, 8000, row_count),
            "text_quality_score": rng.random(row_count),
            "clean_cuts": rng.random(row_count) > 0.05,
        },
    )
    report_path = parsvoice.report(release, clips=30)
    assert report_path.stat().st_size < 20 * row_count
    with open_page(report_path) as page:
        set_slider(page, "snr_db at least", 20)
        find_control(page, "clean_cuts").get_by_role("checkbox").uncheck()
        assert_totals(page, ParsVoice(release).summary(min_snr=20, require_clean_cuts=False))
        passing_clips, failing_clips = open_clip_lists(
            find_control(page, "asr_confidence at least")
        )
        assert passing_clips.count() and failing_clips.count()
        assert page.locator("*").count() < 3000 and page.locator(".speaker").count() == 50
        page.locator("#speakers + button").press("Enter")
        assert page.locator(".speaker").count() == 100


def test_speaker_examples_include_lowest_confidence_clips(synthetic, open_page):
    confidences = [0.8, 0.4, 1.0, 0.1, 0.35, 0.9]
    with open_page(parsvoice.report(synthetic(6, {"speaker_confidence": confidences}))) as page:
        top_clip, outlier_clips = open_clip_lists(page.locator(".speaker"))
        assert "speaker_confidence 1 " in top_clip.inner_text()
        captions = [text.split()[1] for text in outlier_clips.locator(".caption").all_inner_texts()]
        assert captions == ["0.35", "0.4"]  # the lowest confidences among the kept rows


def test_every_speaker_has_a_player_while_the_page_has_room(synthetic, open_page):
    release = synthetic(40, {"global_speaker_id": np.arange(40) // 2})
    with open_page(parsvoice.report(release, clips=36)) as page:
        assert page.locator(".speaker summary").count() == 20
        assert "--speakers ID" not in page.inner_text("body")


def test_bars_and_threshold_are_drawn_at_their_axis_positions(synthetic, open_page):
    release = synthetic(50, {"duration": np.linspace(2.1, 5.9, 50)})
    with open_page(parsvoice.report(release, clips=0)) as page:
        control = find_control(page, "duration at most")
        axis, bars = control.locator("svg").bounding_box(), control.locator("path").first
        ticks = control.locator(".axis-labels span").evaluate_all(
            "nodes => nodes.map(node => [parseFloat(node.style.left) / 100, +node.textContent])"
        )
        box = bars.bounding_box()
        edges = [(x - axis["x"]) / axis["width"] for x in (box["x"], box["x"] + box["width"])]
        assert ticks[-1] == [1, 15] and len(ticks) > 2
        assert np.interp(edges, *zip(*ticks, strict=True)) == pytest.approx([2.1, 5.9], abs=0.25)


def test_recording_without_default_rows_precedes_one_with_few(synthetic, open_page, monkeypatch):
    seconds_kept_by_name = {"few": {"tts": 3, "asr": 4}, "none": {"asr": 90}, "many": {"tts": 80}}
    states = RecordingState.LOW_YIELD, RecordingState.USED, RecordingState.CORRUPT
    reports = [
        RecordingReport(name, state, "", 100, seconds_kept)
        for (name, seconds_kept), state in zip(seconds_kept_by_name.items(), states, strict=True)
    ]
    table = create_recordings_table(PERSIAN, reports)
    monkeypatch.setattr(ReleaseReader, "read_recordings_table", lambda _: table)
    with open_page(parsvoice.report(synthetic(1, {}), clips=0)) as page:
        assert page.locator("td:first-child").all_inner_texts() == ["none", "few", "many"]
        assert page.locator("td[data-label=asr]").first.inner_text() == "1 min 30 s (90%)"


class RelaxingKeyword(FilterKeyword):
    """A second boolean keyword on a column, which accepts one more value."""

    def create_conditions(self, name, value):
        if not value:
            return [Condition(self.column, "==", "whole")]
        return [Condition(self.column, "==", None), Condition(self.column, "in", ["whole", "half"])]


class ExtendedKeywords(PersianSelection, total=False):
    require_whole: Annotated[bool, FilterKeyword("part", "require", "Only wholes", "whole")]
    allow_halves: Annotated[bool, RelaxingKeyword("part", "require", "Also halves")]
    min_fit: Annotated[float, FilterKeyword("fit", "min", "Lowest fit", value_range=(-100, 0))]
    origins: Annotated[list[str], FilterKeyword("origin", "among", "Only these origins")]
    exclude_jingles: Annotated[bool, FilterKeyword("is_jingle", "forbid", "No jingles")]
    max_age: Annotated[float, FilterKeyword("age", "max", "Of a column that the release lacks")]


EXTRA_COLUMNS = (
    Column("part", "string", "The fraction of a sentence"),
    Column("fit", "float64", "Null without a book"),
    Column("origin", "string", "The source of the text"),
    Column("is_jingle", "bool", "Whether the clip is a jingle"),
    Column("dialect", "string", "No keyword filters on this column"),
    Column("age", "float64", "Newer than the release"),
)
EXTENDED_CORPUS = replace(
    PERSIAN,
    configs=tuple(
        replace(config, columns=(*config.columns, *EXTRA_COLUMNS)) for config in PERSIAN.configs
    ),
    keywords_type=ExtendedKeywords,
)


def test_report_supports_new_columns_with_nulls_strings_and_lists(synthetic, open_page):
    rng = np.random.default_rng(0)
    values_by_column = {
        "fit": [None, 0.0, -2.5, -8.0, -20.0],
        "origin": ["book", "speech", "it's <b>", None],
        "is_jingle": [False, False, True, None],
        "dialect": ["fa", "fa", "fa", "en"],
    }
    columns = {
        name: rng.choice(np.array(values, object), 400).tolist()
        for name, values in values_by_column.items()
    }
    conditions = [
        Condition("fit", ">=", -6.0),
        Condition("origin", "in", ["book"]),
        Condition("is_jingle", "==", False),
        Condition("dialect", "not in", ["en"]),
    ]
    release = synthetic(400, columns, conditions)
    reader = ReleaseReader.open(release, EXTENDED_CORPUS)

    def compute_totals(**keywords):
        return Totals.from_table(
            reader.read_table(
                reader.create_query("tts", None, keywords),
                ["duration", EXTENDED_CORPUS.speaker_column],
            ),
            EXTENDED_CORPUS,
        )

    with open_page(write_report(release, EXTENDED_CORPUS, None, 60, [])) as page:
        set_slider(page, "fit at least", -8)
        assert_totals(page, compute_totals(min_fit=-8))
        assert "Clips without a value" in find_control(page, "fit at least").inner_text()
        find_control(page, "origin is one of").get_by_label("it's <b>").check()
        find_control(page, "is_jingle").get_by_role("checkbox").uncheck()
        assert_totals(
            page, compute_totals(min_fit=-8, origins=["book", "it's <b>"], exclude_jingles=False)
        )
        assert "--origins book --origins 'it'\"'\"'s <b>'" in page.inner_text("#command")
        assert "--no-exclude-jingles" in page.inner_text("#command")
        assert "origins=['book', \"it's <b>\"]" in page.inner_text("#call")
        assert find_control(page, "dialect").get_by_role("checkbox").is_disabled()
        assert (
            "dialect is en" in open_clip_lists(find_control(page, "dialect"))[1].first.inner_text()
        )
        assert not page.locator("[aria-label='age at most']").count()


def test_two_boolean_keywords_on_one_column_share_a_control(synthetic, open_page):
    parts = ["whole", "half", "half", "bit", "bit", "bit"]
    release = synthetic(6, {"part": parts}, [Condition("part", "in", ["whole", "half"])])
    (release / ARGUMENTS_FILE).write_text('{"allow_halves": ["--allow-halves"]}')
    with open_page(write_report(release, EXTENDED_CORPUS, None, 6, [])) as page:
        assert find_control(page, "part").get_by_label("Also halves").is_checked()
        for label, expected_rows_label, option in (
            ("Any", "6 rows", "--no-require-whole"),
            ("Only wholes", "1 row", "--require-whole"),
            ("Also halves", "3 rows", "--allow-halves"),
        ):
            find_control(page, "part").get_by_label(label).check()
            options = {token for token in page.inner_text("#command").split() if token[:2] == "--"}
            assert (page.inner_text("#rows"), options) == (expected_rows_label, {"--out", option})
