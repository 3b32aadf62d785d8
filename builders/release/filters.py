"""Filter keywords and the column conditions that they define, shared by builds and loaders."""

import datetime
import difflib
import math
import operator
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from numbers import Real
from typing import Any, Literal, cast, get_type_hints

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from builders.errors import InputError
from builders.release.schema import REVIEW_COLUMN, Review

Operator = Literal[">=", "<=", "==", "!=", "in", "not in"]
UNCHANGED_BOUND = "-"
# A bound of None is unbounded, and `UNCHANGED_BOUND` keeps the current bound.
Range = tuple[float | Literal["-"] | None, float | Literal["-"] | None]
_COMPARISONS = {">=": operator.ge, "<=": operator.le, "==": operator.eq, "!=": operator.ne}


@dataclass(frozen=True)
class Condition:
    """A comparison of `column` with `value` by the operator `op`."""

    column: str
    op: Operator
    value: Any  # None removes the condition

    def matches_row(self, row: Mapping[str, Any]) -> bool:
        """Return whether `row` satisfies the condition.

        A null cell fails every operator except "not in".
        """
        cell = row[self.column]
        if self.op in _COMPARISONS:
            return cell is not None and bool(_COMPARISONS[self.op](cell, self.value))
        return (cell in self.value) == (self.op == "in")

    def evaluate(self, values: NDArray[Any]) -> NDArray[np.bool_]:
        """Return `matches_row` for each of a column's `values`, in which NaN represents null."""
        if self.op == "!=":
            return np.asarray((values != self.value) & (values == values), bool)
        if self.op in _COMPARISONS:
            return np.asarray(_COMPARISONS[self.op](values, self.value), bool)
        return np.isin(values, self.value, invert=self.op == "not in")

    @property
    def expression(self) -> pc.Expression:
        """The equivalent Arrow filter expression."""
        cell = pc.field(self.column)
        if self.op in _COMPARISONS:
            return _COMPARISONS[self.op](cell, self.value)
        return cell.isin(self.value) if self.op == "in" else ~cell.isin(self.value)

    @property
    def is_unbounded(self) -> bool:
        """Whether the condition removes a lower or upper bound."""
        return self.value is None and self.op in (">=", "<=")

    def is_looser_than(self, other: Condition) -> bool:
        """Return whether this condition accepts a value that `other` rejects.

        Conditions with different columns or operators are not comparable, and return False.
        """
        if (self.column, self.op) != (other.column, other.op):
            return False
        if self.value is None:
            return True
        if self.op == "!=":
            return bool(self.value != other.value)
        if self.op in _COMPARISONS:
            return not other.matches_row({self.column: self.value})
        values, other_values = set(self.value), set(other.value)
        return not (values <= other_values if self.op == "in" else values >= other_values)

    def __str__(self) -> str:
        return f"{self.column} {self.op} {self.value if self.value != '' else repr('')}"


@dataclass(frozen=True)
class _WaivableCondition(Condition):
    """A condition whose `expression` also selects the rows that a reviewer accepted."""

    @property
    def expression(self) -> pc.Expression:
        return super().expression | (pc.field(REVIEW_COLUMN.name) == Review.ACCEPT.value)


def apply_reviews(
    conditions: Sequence[Condition], strict_conditions: Sequence[Condition]
) -> list[Condition]:
    """Return `conditions`, amended so that a reviewer's decisions hold as in the build.

    A rejected row fails. An accepted row needs to satisfy only `strict_conditions`.
    """
    return [
        *(
            condition
            if condition in strict_conditions
            else _WaivableCondition(condition.column, condition.op, condition.value)
            for condition in conditions
        ),
        Condition(REVIEW_COLUMN.name, "not in", [Review.REJECT.value]),
    ]


@dataclass(frozen=True)
class FilterKeyword:
    """The declaration of a filter keyword: its column, filter type and help text."""

    column: str
    filter_type: Literal[
        "min", "max", "range", "dates", "require", "forbid", "admit", "present", "among", "except"
    ]
    help: str
    required_value: object = True  # the value for "require", or the allowed values for "admit"
    value_range: tuple[float, float] = (-math.inf, math.inf)  # the column's minimum and maximum

    def create_conditions(self, name: str, value: Any) -> list[Condition]:
        """Validate `value` of the keyword `name` and return its conditions."""
        match self.filter_type:
            case "min" | "max":
                bound, (minimum, maximum) = _parse_number(name, value), self.value_range
                if bound > maximum if self.filter_type == "min" else bound < minimum:
                    raise InputError(
                        f"{name}={value} can match nothing: {self.column} ranges from {minimum} to {maximum}"
                    )
                return [Condition(self.column, ">=" if self.filter_type == "min" else "<=", bound)]
            case "require" | "forbid" | "admit" | "present":
                if not isinstance(value, bool):
                    raise InputError(f"{name} must be True or False, not {value!r}")
                return self._create_flag_conditions(value)
            case "among" | "except":
                values = (
                    list(value)
                    if isinstance(value, Iterable) and not isinstance(value, str)
                    else [value]
                )
                if not values and self.filter_type == "among":
                    raise InputError(f"{name} is empty, so it matches nothing")
                return [
                    Condition(
                        self.column,
                        "in" if self.filter_type == "among" else "not in",
                        values or None,
                    )
                ]
        if isinstance(value, str) or not isinstance(value, Sequence) or len(value) != 2:
            raise InputError(f"{name} must be a pair (minimum, maximum), not {value!r}")
        parse_bound = parse_iso_date if self.filter_type == "dates" else _parse_number
        lower_bound, upper_bound = (
            None if raw_bound in (None, UNCHANGED_BOUND) else parse_bound(name, raw_bound)
            for raw_bound in value
        )
        if (
            lower_bound is not None
            and upper_bound is not None
            and operator.gt(lower_bound, upper_bound)
        ):
            raise InputError(f"{name}={tuple(value)} is reversed: the minimum comes first")
        bound_conditions = (
            Condition(self.column, ">=", lower_bound),
            Condition(self.column, "<=", upper_bound),
        )
        return [
            condition
            for condition, raw_bound in zip(bound_conditions, value, strict=True)
            if raw_bound != UNCHANGED_BOUND
        ]

    def _create_flag_conditions(self, is_enabled: bool) -> list[Condition]:
        # A null fails every comparison, and the `filters=` of `datasets` has no null test.
        if self.filter_type == "present":
            return [Condition(self.column, "!=", "" if is_enabled else None)]
        equality_removal = Condition(self.column, "==", None)
        # "admit" extends the values that "require" allows on the same column.
        if self.filter_type == "admit":
            required_value, *extra_values = cast(Sequence[object], self.required_value)
            extended_conditions = [
                equality_removal,
                Condition(self.column, "in", [required_value, *extra_values]),
            ]
            return (
                extended_conditions
                if is_enabled
                else [Condition(self.column, "==", required_value)]
            )
        equality = Condition(
            self.column, "==", self.filter_type == "require" and self.required_value
        )
        membership_removals = (
            [] if self.required_value is True else [Condition(self.column, "in", None)]
        )
        return [equality if is_enabled else equality_removal, *membership_removals]


def _parse_number(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or math.isnan(value):
        raise InputError(f"{name} must be a number, not {value!r}")
    return value if isinstance(value, int) else max(-1e300, min(1e300, float(value)))


def parse_iso_date(name: str, value: object) -> str:
    """Return `value` as YYYY-MM-DD, or raise `InputError` for the keyword `name`."""
    try:
        return datetime.datetime.fromisoformat(str(value)).date().isoformat()
    except ValueError:
        raise InputError(f"{name}: {value!r} is not a date of the form YYYY-MM-DD") from None


def get_filter_keywords(declaration: type) -> dict[str, FilterKeyword]:
    """Return the `FilterKeyword` of each field of the TypedDict `declaration`, by name."""
    type_hints = get_type_hints(declaration, include_extras=True)
    return {name: type_hint.__metadata__[0] for name, type_hint in type_hints.items()}


def parse_keywords(
    declaration: type, arguments: Mapping[str, object]
) -> dict[str, list[Condition]]:
    """Return the conditions of each keyword in `arguments` whose value is not None.

    Raise `InputError` for a keyword that is not in `declaration`.
    """
    declared_keywords = get_filter_keywords(declaration)
    for name in arguments.keys() - declared_keywords.keys():
        close_matches = difflib.get_close_matches(name, declared_keywords, 1)
        suggestion = (
            f"did you mean {close_matches[0]}?"
            if close_matches
            else f"the keywords are {', '.join(declared_keywords)}"
        )
        raise InputError(f"Unknown keyword {name}; {suggestion}")
    return {
        name: declared_keywords[name].create_conditions(name, value)
        for name, value in arguments.items()
        if value is not None
    }


def override_conditions(
    defaults: Sequence[Condition], overrides: Mapping[str, list[Condition]]
) -> list[Condition]:
    """Return `defaults` with `overrides` applied, each to its column and operator only.

    An override whose value is None removes the condition.
    """
    conditions = [
        *defaults,
        *(
            condition
            for keyword_conditions in overrides.values()
            for condition in keyword_conditions
        ),
    ]
    condition_by_column_and_op = {
        (condition.column, condition.op): condition for condition in conditions
    }
    return [
        condition
        for condition in condition_by_column_and_op.values()
        if condition.value is not None
    ]


def resolve_conditions(
    declaration: type, defaults: Mapping[str, object], overrides: Mapping[str, object]
) -> list[Condition]:
    """Parse `defaults` and `overrides` as keywords of `declaration`, and merge their conditions."""
    default_conditions = override_conditions([], parse_keywords(declaration, defaults))
    return override_conditions(default_conditions, parse_keywords(declaration, overrides))


def find_failed_condition(
    conditions: Sequence[Condition], row: Mapping[str, Any]
) -> Condition | None:
    """Return the first of `conditions` that `row` does not satisfy, or None."""
    return next((condition for condition in conditions if not condition.matches_row(row)), None)


def create_filter_expression(conditions: Sequence[Condition]) -> pc.Expression | None:
    """Return the conjunction of `conditions` as an Arrow expression, or None if it is empty."""
    return (
        reduce(operator.and_, (condition.expression for condition in conditions))
        if conditions
        else None
    )


def format_option_name(keyword: str) -> str:
    """Return the command-line option for `keyword`, such as `--min-words` for `min_words`."""
    return "--" + keyword.replace("_", "-")


ERROR_PROBABILITY_KEYWORD = FilterKeyword(
    "error_probability", "max", "Maximum error_probability (0 to 1)", value_range=(0, 1)
)
