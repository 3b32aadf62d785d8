"""Formats the fixed parts of a release's rebuild command and loader call."""

import shlex
from typing import Any

from builders.release.arguments import read_arguments
from builders.release.filters import format_option_name
from builders.release.read.reader import ReleaseReader


def format_command_parts(reader: ReleaseReader) -> dict[str, Any]:
    """Return the quoted parts of the rebuild command and loader call for the release in `reader`.

    All quoting happens here. The page script only adds thresholds or replaces them by keyword.
    """
    corpus, directory = reader.corpus, reader.source.directory
    recorded_arguments = read_arguments(directory) if directory else None
    arguments = (
        {"": ["YOUR_INPUT_AND_OPTIONS"]} if recorded_arguments is None else recorded_arguments
    )
    quoted_arguments = {
        name: shlex.join(tokens or [format_option_name(name), f"YOUR_{name.upper()}"])
        for name, tokens in arguments.items()
    }
    quoted_arguments["out"] = shlex.join(["--out", str(directory or "NEW_DIRECTORY")])
    loader_expression = f"{corpus.title}({str(directory or reader.source.location)!r})"
    return {
        "program": f"{corpus.name} build",
        "arguments": quoted_arguments,
        "is_recorded": recorded_arguments is not None,
        "is_complete": recorded_arguments is not None and all(recorded_arguments.values()),
        "loader_call_prefix": f"from {corpus.name} import {corpus.title}\n\n"
        f"dataset = {loader_expression}.load({corpus.configs[0].name!r}",
    }
