"""Writes docs/columns.md from the declarations of the columns and the filter keywords.

Usage: python -m scripts.write_column_docs
"""

from pathlib import Path

from builders.parczech.corpus import CZECH
from builders.parsvoice.corpus import PERSIAN
from builders.release.filters import get_filter_keywords
from builders.release.recordings import RECORDINGS_CONFIG, create_recording_columns
from builders.release.schema import Config

PAGE_PATH = Path(__file__).parent.parent / "docs" / "columns.md"
VALUE_TYPES = {
    "min": "number", "max": "number", "range": "(low, high)", "dates": "(first, last)",
    "require": "bool", "forbid": "bool", "admit": "bool", "present": "bool",
    "among": "list", "except": "list",
}  # fmt: skip


def render_page():
    """Return the Markdown of docs/columns.md."""
    lines = [
        "# Columns and filter keywords",
        "",
        "`scripts/write_column_docs.py` generates this page.",
        "",
        "On the command line, a pair is `--duration 1 5`, a list repeats its option, and a bool is",
        "`--require-clean-cuts` or `--no-require-clean-cuts`.",
    ]
    for corpus in (CZECH, PERSIAN):
        configs = [
            *corpus.configs,
            Config(RECORDINGS_CONFIG, "", tuple(create_recording_columns(corpus))),
        ]
        for columns in dict.fromkeys(config.columns for config in configs):
            names = ", ".join(f"`{config.name}`" for config in configs if config.columns == columns)
            lines += [
                "",
                f"## {corpus.title}: {names}",
                "",
                "| Column | Type | Meaning |",
                "|---|---|---|",
            ]
            lines += [
                f"| `{column.name}` | {column.dtype} | {column.description} |" for column in columns
            ]
        lines += [
            "",
            f"## {corpus.title}: keywords",
            "",
            "| Keyword | Value | Column | Keeps |",
            "|---|---|---|---|",
        ]
        lines += [
            f"| `{name}` | {VALUE_TYPES[keyword.filter_type]} | `{keyword.column}` | {keyword.help} |"
            for name, keyword in get_filter_keywords(corpus.keywords_type).items()
        ]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE_PATH.write_text(render_page(), "utf-8")
