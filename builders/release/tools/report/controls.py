"""Builds a UI control per filter condition: its selectable values and a one-byte code per row.

The page script compares only these codes, so its totals are exact and it hard-codes no column name.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any, Literal, get_type_hints

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from builders.release.filters import (
    Condition,
    FilterKeyword,
    get_filter_keywords,
    override_conditions,
)
from builders.release.schema import Corpus
from builders.release.tools.report.slider_scale import SliderScale, compute_slider_scale

NULL_CODE = 255  # the code of a row whose value is null
MAX_CHOICES = 40


@dataclass(frozen=True)
class SwitchState:
    """One state of a switch: a boolean keyword's value, and the resulting column condition."""

    name: str  # the keyword name; empty for a condition that no keyword controls
    is_enabled: bool
    help: str
    condition: Condition | None


@dataclass(frozen=True)
class Control:
    """The selectable values of one filter condition, and a code per row to evaluate them on.

    For a slider, `values` ascend, with None for no limit, and `initial_state` is an index into
    them. A row passes `min` if its code is greater than that index, and `max` otherwise.

    For a `switch`, `values` are `SwitchState`s, and a code has one bit per state that the row
    passes. For a `choice`, a code is the index of the row's value, and `initial_state` is a
    boolean mask of the passing values. `initial_state` reproduces the build.
    """

    control_type: Literal["min", "max", "switch", "choice"]
    name: str  # the keyword name
    keyword: FilterKeyword
    values: list[Any]
    initial_state: Any
    codes: np.ndarray
    condition: Condition | None  # None if the build did not apply this condition
    accepts_null: bool = False
    ticks: list[tuple[int, str]] = field(default_factory=list)  # index into `values`, and label


def extract_values(column: pa.ChunkedArray) -> np.ndarray:
    """Return `column` as the argument of `Condition.evaluate`, with NaN for null."""
    return np.where(column.is_null().to_numpy(), np.nan, np.asarray(column))


def _accepts_null(condition: Condition) -> bool:
    return condition.matches_row(defaultdict(lambda: None))


def _create_slider(
    table: pa.Table,
    corpus: Corpus,
    name: str,
    keyword: FilterKeyword,
    template_condition: Condition,
    build_condition: Condition | None,
) -> Control | None:
    """Return a slider for `keyword`, or None if it is unused and its column is constant or null.

    `template_condition` is the keyword's condition at an arbitrary threshold.
    """
    column, is_lower_bound = table[keyword.column], template_condition.op == ">="
    column_values = pc.cast(column, "float64").to_numpy()
    finite_values = column_values[np.isfinite(column_values)]
    if not build_condition and (not finite_values.size or not np.ptp(finite_values)):
        return None
    threshold = (
        build_condition.value if build_condition else -math.inf if is_lower_bound else math.inf
    )
    scale = SliderScale([], {})
    if keyword.column == corpus.speaker_column:
        # Speaker IDs are unordered, so the slider only separates identified from unidentified.
        unidentified_id = corpus.unidentified_speaker or 0
        scale = SliderScale([unidentified_id, 0], {unidentified_id: "all", 0: "identified"})
    elif finite_values.size:
        scale = compute_slider_scale(
            finite_values, threshold, pa.types.is_integer(column.type), keyword.value_range
        )
    values = sorted({*scale.values, threshold})
    codes = np.searchsorted(values, column_values, "right" if is_lower_bound else "left").astype(
        np.uint8
    )
    codes[np.isnan(column_values)] = NULL_CODE
    return Control(
        "min" if is_lower_bound else "max",
        name,
        keyword,
        [None if math.isinf(value) else value for value in values],
        values.index(threshold),
        codes,
        build_condition,
        _accepts_null(build_condition or template_condition),
        [(values.index(value), label) for value, label in scale.tick_labels.items()],
    )


def _create_switch(
    table: pa.Table,
    keyword: FilterKeyword,
    states: list[SwitchState],
    build_conditions: Sequence[Condition],
) -> Control:
    conditions = [state.condition for state in states]
    build_condition = next(
        (condition for condition in conditions if condition in build_conditions), None
    )
    codes, column_values = np.zeros(len(table), np.uint8), extract_values(table[keyword.column])
    for bit, condition in enumerate(conditions):
        codes |= (condition.evaluate(column_values) if condition else True) * np.uint8(1 << bit)
    return Control(
        "switch",
        states[0].name,
        keyword,
        states,
        conditions.index(build_condition),
        codes,
        build_condition,
    )


def _create_switch_states(keywords: Mapping[str, FilterKeyword]) -> list[SwitchState]:
    """Return the states of the boolean `keywords` of one column, deduplicated by condition."""
    states: dict[str, SwitchState] = {}
    for (name, keyword), is_enabled in product(keywords.items(), (True, False)):
        condition = next(
            iter(override_conditions([], {name: keyword.create_conditions(name, is_enabled)})), None
        )
        states.setdefault(str(condition), SwitchState(name, is_enabled, keyword.help, condition))
    return list(states.values())


def _create_multiselect(
    table: pa.Table, name: str, keyword: FilterKeyword, build_condition: Condition
) -> Control | None:
    """Return a choice for `keyword`, or None if its column has over `MAX_CHOICES` values."""
    column = table[keyword.column]
    values = sorted({*pc.unique(column.drop_null()).to_pylist(), *build_condition.value})
    if len(values) > MAX_CHOICES:
        return None
    codes = pc.index_in(column, pa.array(values, column.type)).fill_null(NULL_CODE).to_numpy()
    pass_mask = [
        (value in build_condition.value) == (build_condition.op == "in") for value in values
    ]
    return Control(
        "choice",
        name,
        keyword,
        values,
        pass_mask,
        codes.astype(np.uint8),
        build_condition,
        _accepts_null(build_condition),
    )


def _create_keyword_controls(
    table: pa.Table,
    corpus: Corpus,
    name: str,
    keyword: FilterKeyword,
    build_conditions: Sequence[Condition],
) -> Iterator[Control | None]:
    condition_by_operator = {
        condition.op: condition
        for condition in build_conditions
        if condition.column == keyword.column
    }
    match keyword.filter_type:
        case "min" | "max" | "range":
            valid_threshold = min(max(0, keyword.value_range[0]), keyword.value_range[1])
            for template_condition in keyword.create_conditions(
                name, (0, 0) if keyword.filter_type == "range" else valid_threshold
            ):
                yield _create_slider(
                    table,
                    corpus,
                    name,
                    keyword,
                    template_condition,
                    condition_by_operator.get(template_condition.op),
                )
        case "among" | "except":
            if membership_condition := condition_by_operator.get(
                "in" if keyword.filter_type == "among" else "not in"
            ):
                yield _create_multiselect(table, name, keyword, membership_condition)


def create_controls(
    table: pa.Table, corpus: Corpus, build_conditions: Sequence[Condition]
) -> list[Control]:
    """Return controls for the filter keywords of `corpus` whose columns are in `table`.

    Each of `build_conditions` that no keyword controls becomes a disabled switch.
    """
    keyword_types = get_type_hints(corpus.keywords_type)
    controls: list[Control] = []
    switch_keywords: dict[str, dict[str, FilterKeyword]] = defaultdict(dict)  # by column
    for name, keyword in get_filter_keywords(corpus.keywords_type).items():
        if keyword.column not in table.column_names:
            continue
        if keyword_types[name] is bool:
            switch_keywords[keyword.column][name] = keyword
        else:
            controls += filter(
                None, _create_keyword_controls(table, corpus, name, keyword, build_conditions)
            )
    for keywords in switch_keywords.values():
        controls.append(
            _create_switch(
                table,
                next(iter(keywords.values())),
                _create_switch_states(keywords),
                build_conditions,
            )
        )
    covered_conditions = [control.condition for control in controls]
    for condition in (
        condition for condition in build_conditions if condition not in covered_conditions
    ):
        fixed_state = SwitchState("", True, str(condition), condition)
        controls.append(
            _create_switch(
                table,
                FilterKeyword(condition.column, "require", ""),
                [fixed_state],
                build_conditions,
            )
        )
    return controls
