"""Evaluates filter conditions on the columns of a recording's candidate rows."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from builders.release.filters import Condition

# One array per column, with one element per candidate row.
type Columns = dict[str, NDArray[Any]]

# Labels for the columns whose name alone does not explain a rejection.
_REJECTION_LABELS = {
    "clean_cuts": "no safe boundary",
    "voice_matches_label": "another voice than its label",
    "match_score": "unverified text",
    "error_probability": "doubtful text",
    "global_speaker_id": "unidentified speaker",
    "speaker_text_cnt": "repeated text",
}


def _create_array(values: Sequence[Any]) -> NDArray[Any]:
    # A string array would convert NaN to "nan".
    return np.array(values, object if any(isinstance(value, str) for value in values) else None)


def extract_columns(rows: Sequence[Mapping[str, Any]], column_names: Iterable[str]) -> Columns:
    """Return `column_names` of `rows` as arrays.

    A null or absent value becomes NaN, which fails any bound.
    """
    return {
        name: _create_array([math.nan if (cell := row.get(name)) is None else cell for row in rows])
        for name in column_names
    }


def find_failed_conditions(
    conditions: Sequence[Condition], columns: Columns, row_count: int
) -> list[Condition | None]:
    """Return the first of `conditions` that each of the `row_count` rows fails, or None."""
    failed_conditions = np.full(row_count, None)
    for condition in reversed(conditions) if row_count else ():
        failed_conditions[~condition.evaluate(columns[condition.column])] = condition
    return list(failed_conditions)


def describe_rejection(condition: Condition) -> str:
    """Return why a row fails `condition`, such as "no safe boundary (clean_cuts is false)"."""
    if isinstance(condition.value, bool):
        violation = "false" if condition.value else "true"
    elif condition.op == "!=":
        violation = "null"
    elif condition.op in (">=", "<="):
        violation = f"{'below' if condition.op == '>=' else 'above'} {condition.value:g}"
    else:
        violation = (
            f"not {' or '.join(condition.value) if condition.op == 'in' else condition.value}"
        )
    reason, label = f"{condition.column} is {violation}", _REJECTION_LABELS.get(condition.column)
    return f"{label} ({reason})" if label else reason
