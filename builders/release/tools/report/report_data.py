"""Builds the report's JSON data on rows: their filter codes, speakers, reviews and sample clips."""

import base64
import math
import shlex
import zlib
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from builders.cache.storage import compute_fingerprint
from builders.release.filters import Condition, format_option_name
from builders.release.tools.report.clip_budget import EmbeddedRows
from builders.release.tools.report.clips import serialize_clip
from builders.release.tools.report.controls import Control
from builders.release.tools.report.table import SPEAKER_CONFIDENCE_COLUMN, ReportTable
from builders.release.tools.report.word_marks import WORD_AGGREGATES
from builders.text.languages.registry import find_language


def _compress_to_base64(values: np.ndarray) -> str:
    return base64.b64encode(zlib.compress(values.tobytes(), 1)).decode()


def _convert_to_json_value(value: object) -> object:
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _serialize_control_value(control: Control, value: Any) -> Any:
    """Return `value` of `control` with its label, command-line option and Python literal.

    A slider's value is a number, which needs no quoting and is returned unchanged.
    """
    if control.control_type == "switch":
        return {
            "name": value.name,
            "label": value.help
            if value.is_enabled
            else f"Not: {value.help}"
            if value.condition
            else "Any",
            "quoted_option": format_option_name(
                value.name if value.is_enabled else f"no_{value.name}"
            ),
            "python_literal": repr(value.is_enabled),
        }
    if control.control_type == "choice":
        quoted_option = shlex.join([format_option_name(control.name), str(value)])
        return {"label": str(value), "quoted_option": quoted_option, "python_literal": repr(value)}
    return value


def _serialize_control(table: ReportTable, control: Control) -> dict[str, Any]:
    keyword = control.keyword
    return {
        "control_type": control.control_type,
        "name": control.name,
        "option": format_option_name(control.name),
        "filter_type": keyword.filter_type,
        "column": keyword.column,
        "column_description": table.column_descriptions[keyword.column],
        "values": [_serialize_control_value(control, value) for value in control.values],
        "ticks": control.ticks,
        "initial_state": control.initial_state,
        "is_build_condition": control.condition is not None,
        "is_in_all_configs": all(
            control.condition in conditions for conditions in table.reader.index.conditions.values()
        ),
        "accepts_null": control.accepts_null,
        "codes": _compress_to_base64(control.codes),
    }


def _serialize_controls(table: ReportTable) -> list[dict[str, Any]]:
    """Return the build's controls in descending order of rejected duration, then the others."""
    ranked_controls = sorted(
        zip(table.controls, table.failure_masks, strict=True),
        key=lambda pair: (not pair[0].condition, -table.durations[pair[1]].sum()),
    )
    return [_serialize_control(table, control) for control, _ in ranked_controls]


def _serialize_clips(table: ReportTable, row_indices: list[int]) -> dict[int, dict[str, Any]]:
    metadata_rows = table.table.take(pa.array(row_indices, pa.int64())).to_pylist()
    audio_rows = table.reader.read_clips(table.config, [row["id"] for row in metadata_rows])
    language = find_language(table.reader.index.provenance.language)
    with ThreadPoolExecutor() as pool:
        clips = pool.map(
            partial(serialize_clip, corpus=table.corpus, language=language), audio_rows
        )
        return {
            row_index: clip
            | {"column_values": {name: _convert_to_json_value(row[name]) for name in row}}
            for row_index, row, clip in zip(row_indices, metadata_rows, clips, strict=True)
        }


def _serialize_speakers(table: ReportTable, embedded: EmbeddedRows) -> list[dict[str, Any]]:
    """Return the speakers of `table` in descending order of duration, those with clips first."""
    speaker_splits, speakers = table.reader.index.provenance.speaker_splits, []
    for speaker_index in table.rank_speakers():
        name = table.speaker_names[speaker_index]
        speakers.append(
            {
                "speaker_index": speaker_index,
                "name": None if name in (None, table.corpus.unidentified_speaker) else str(name),
                "split": speaker_splits.get(str(name), ""),
                "example_rows": embedded.rows_by_speaker.get(speaker_index, []),
            }
        )
    return sorted(speakers, key=lambda speaker: not speaker["example_rows"])


def _serialize_reviews(table: ReportTable) -> list[tuple[str, dict[str, str]]]:
    """Return the id of each reviewed row, with its `review` and a fingerprint of its texts."""
    if "review" not in table.column_descriptions:
        return []
    text_columns = filter(None, [table.corpus.text_column, table.corpus.reference_column])
    reviewed_rows = table.read_columns(
        {"id", "review", *text_columns}, Condition("review", "!=", "")
    )
    return [
        (row["id"], {"action": row["review"], "fingerprint": compute_fingerprint(row)[:12]})
        for row in reviewed_rows.to_pylist()
    ]


def serialize_table(table: ReportTable, embedded: EmbeddedRows) -> dict[str, Any]:
    """Return the JSON data of `table`, with the audio of the `embedded` rows."""
    controls, shuffled_indices = _serialize_controls(table), table.shuffled_indices
    return {
        "controls": controls,
        # A stored state is an index into a control's values, so it is valid only for equal controls.
        "controls_fingerprint": compute_fingerprint(
            [(control["name"], control["values"], control["initial_state"]) for control in controls]
        ),
        "has_rejected_rows": table.config != table.corpus.configs[0].name,
        "durations": _compress_to_base64(table.durations.astype("<f4")),
        "speaker_indices": _compress_to_base64(table.speaker_indices.astype("<u4")),
        "overrides": _compress_to_base64(table.overrides),
        "speakers": _serialize_speakers(table, embedded),
        "confidence_column": SPEAKER_CONFIDENCE_COLUMN
        if SPEAKER_CONFIDENCE_COLUMN in table.column_descriptions
        else None,
        "word_columns": list(WORD_AGGREGATES),
        "reviews": _serialize_reviews(table),
        "random_rows": embedded.random_rows,
        "clips": _serialize_clips(table, embedded.rows),
        "embedded_rows": shuffled_indices[np.isin(shuffled_indices, embedded.rows)].tolist(),
    }
