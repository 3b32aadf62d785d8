"""Reads a corrections file: a table of `id`, `action`, `text` and optionally `config`."""

import unicodedata
from dataclasses import replace
from pathlib import Path

from builders.alignment.replacement import tokenize_replacement
from builders.pipeline.correction_records import Action, Correction, RowKey
from builders.release.schema import Corpus
from builders.text.files import TableRow, read_table
from builders.text.languages.base import Language
from builders.text.transcript import join_tokens

MAX_REPLACEMENT_CHARACTERS = 10_000


def _parse_config(row: TableRow, corpus: Corpus) -> str:
    """Return the config of `row`. A superset config stands for the config that it extends."""
    base_names = {
        config.name: config.extends or config.name for config in corpus.configs if config.has_audio
    }
    if (name := row["config"].casefold() or corpus.configs[0].name) not in base_names:
        raise row.create_error(
            f"the config {row['config']!r} is not one of {', '.join(base_names)}"
        )
    return base_names[name]


def _parse_correction(row: TableRow, corpus: Corpus, language: Language) -> Correction:
    if row["action"].casefold() not in Action:
        raise row.create_error(f"the action {row['action']!r} is not one of {', '.join(Action)}")
    correction = Correction(_parse_config(row, corpus), row["id"], Action(row["action"].casefold()))
    text = unicodedata.normalize("NFC", row["text"])
    if correction.action != Action.REPLACE:
        return replace(correction, text=text)
    if len(text) > MAX_REPLACEMENT_CHARACTERS:
        raise row.create_error(f"the text exceeds {MAX_REPLACEMENT_CHARACTERS:,} characters")
    if not (
        replacement := join_tokens(
            tokenize_replacement(language.normalize_transcript(text), language)
        )
    ):
        raise row.create_error("replace needs words in the column text; reject removes a row")
    return replace(correction, replacement=replacement)


def read_corrections(path: Path, corpus: Corpus, language: Language) -> list[Correction]:
    """Return the corrections of `corpus` rows in the table at `path`, one per row.

    Two lines may name one row only if they are equal, or if `accept` or `reject` follows `replace`.
    """
    corrections: dict[RowKey, Correction] = {}
    line_numbers: dict[RowKey, int] = {}
    for row in read_table(path, ("id", "action"), language.code):
        correction = _parse_correction(row, corpus, language)
        if (earlier := corrections.get(correction.key, correction)) != correction:
            if earlier.action != Action.REPLACE or correction.action in (
                Action.REPLACE,
                Action.UNDO,
            ):
                raise row.create_error(
                    f"line {line_numbers[correction.key]} has another correction for "
                    f"{correction.id}; keep one"
                )
            correction = replace(correction, replacement=earlier.replacement)
        corrections[correction.key], line_numbers[correction.key] = correction, row.line_number
    return list(corrections.values())
