"""Computes the selectable values and the axis labels of a threshold slider."""

import math
from dataclasses import dataclass

import numpy as np

MAX_DATA_STEPS = 100  # over the column's values
MAX_AXIS_STEPS = 200  # with the threshold; a row's code is one byte
MAX_AXIS_TO_DATA_RATIO = 40  # a more distant threshold would leave the data in a few steps
MAX_TICK_INTERVALS = 5


@dataclass(frozen=True)
class SliderScale:
    """The `values` of a slider, and the label of each value that has an axis tick."""

    values: list[float]
    tick_labels: dict[float, str]


def _round_up_step(min_step: float) -> float:
    """Return the smallest power of ten times 1, 2 or 5 that is at least `min_step`."""
    magnitude = 10.0 ** math.floor(math.log10(min_step))
    return next(factor * magnitude for factor in (1, 2, 5, 10) if factor * magnitude >= min_step)


def compute_slider_scale(
    column_values: np.ndarray, threshold: float, is_integer: bool, bounds: tuple[float, float]
) -> SliderScale:
    """Return a linear scale over `threshold` and the central 99.6% of `column_values`.

    One more value at each end encloses the outliers, and has no tick. `threshold` is infinite if
    there is none. All values are clamped to `bounds`.
    """
    low, high = np.quantile(column_values, [0.002, 0.998])
    data_width = (high - low) or np.ptp(column_values) or 1
    if max(high, threshold) - min(low, threshold) <= MAX_AXIS_TO_DATA_RATIO * data_width:
        low, high = min(low, threshold), max(high, threshold)
    step = max(
        _round_up_step(max(data_width / MAX_DATA_STEPS, (high - low) / MAX_AXIS_STEPS)), is_integer
    )

    def compute_value(step_index: int) -> float:
        value = min(max(float(f"{step_index * step:.12g}"), bounds[0]), bounds[1])
        return int(value) if is_integer else value

    first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
    min_index = min(first, math.floor(column_values.min() / step))
    max_index = max(last, math.ceil(column_values.max() / step))
    # Outliers near an end extend the scale instead.
    margin = 1 + (last - first) // 10
    first = min_index if first - min_index <= margin else first
    last = max_index if max_index - last <= margin else last

    stride = round(max(1, _round_up_step((last - first or 1) * step / MAX_TICK_INTERVALS) / step))
    tick_indices = [
        index
        for index in range(first, last + 1)
        if index in (first, last)
        or (index % stride == 0 and min(index - first, last - index) > (last - first) / 7)
    ]
    tick_labels = {compute_value(index): f"{compute_value(index):.12g}" for index in tick_indices}
    if min_index < first:
        tick_labels[compute_value(first)] = "≤" + tick_labels[compute_value(first)]
    if max_index > last:
        tick_labels[compute_value(last)] += "+"
    return SliderScale(
        list(map(compute_value, [min_index, *range(first, last + 1), max_index])), tick_labels
    )
