"""Applies the options of the previous build to a rebuild, and reports the differences."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import Any, cast

from builders.cache.work_directory import get_work_directory_path
from builders.cli.arguments import (
    PER_RUN_OPTIONS,
    format_arguments,
    get_option_names,
    parse_argument,
    serialize_arguments,
)
from builders.errors import InputError, format_list
from builders.log import log_notice
from builders.pipeline.summary import BuildSummary
from builders.release.arguments import Arguments, read_arguments, read_pending_arguments
from builders.release.filters import UNCHANGED_BOUND, format_option_name
from builders.release.index import INDEX_FILE, ReleaseIndex

RESET_ALL = "all"
# Maps an option to the saved options that are discarded when it is passed.
_REPLACED_OPTIONS = {
    "manifest": ("tei", "audio"),
    "tei": ("manifest",),
    "audio": ("manifest",),
    "previous": ("splits",),
}


def _read_index_arguments(output_directory: Path) -> Arguments:
    """Recover the options recorded in `release.json`, if the saved arguments are missing."""
    if not (output_directory / INDEX_FILE).is_file():
        return {}
    provenance = ReleaseIndex.decode(
        (output_directory / INDEX_FILE).read_bytes(), output_directory
    ).provenance
    values = {
        "language": provenance.language,
        "preset": provenance.settings.get("preset", "default"),
    }
    if isinstance(sample_rate := provenance.settings.get("sample_rate"), int):
        values["sample_rate"] = sample_rate
    log_notice(
        f"{output_directory} has no readable record of its build options. "
        "Its language, preset and sample rate are kept; "
        "pass its thresholds and models again if they were not the defaults."
    )
    return {name: [format_option_name(name), str(value)] for name, value in values.items()}


def _read_previous_arguments(explicit_arguments: Mapping[str, Any]) -> tuple[Arguments, Arguments]:
    """Return the arguments of the latest build, finished or not, and those of the release."""
    output_directory = Path(explicit_arguments["out"]).expanduser()
    released = read_arguments(output_directory)
    work_directory_words = (released or {}).get("work_dir")
    saved_work_directory = work_directory_words[-1] if work_directory_words else None
    work_directory = get_work_directory_path(
        output_directory, explicit_arguments.get("work_dir", saved_work_directory)
    )
    pending = read_pending_arguments(output_directory, work_directory)
    if released is None:
        released = pending or _read_index_arguments(output_directory)
    return pending or released, released


def _parse_reset_options(reset_options: list[str] | str | None) -> set[str]:
    return {
        value.lstrip("-").replace("-", "_")
        for value in ([reset_options] if isinstance(reset_options, str) else reset_options or ())
    }


def is_option_reset(name: str, reset_options: list[str] | str | None) -> bool:
    """Return whether the `--reset-option` values `reset_options` include the option `name`."""
    return not _parse_reset_options(reset_options).isdisjoint([name, RESET_ALL])


def _get_reset_names(explicit_arguments: Mapping[str, Any], option_names: set[str]) -> set[str]:
    names = _parse_reset_options(explicit_arguments.get("reset_option"))
    if unknown_names := names - option_names - {RESET_ALL}:
        raise InputError(
            f"--reset-option {format_list(unknown_names)}: no such option; specify an option name or `all`"
        )
    return option_names if RESET_ALL in names else names


def _select_saved_options(
    build_function: Callable[..., Any],
    previous_arguments: Arguments,
    explicit_arguments: Mapping[str, Any],
) -> dict[str, Any]:
    """Return `previous_arguments` parsed, except those that `explicit_arguments` discards."""
    option_names = get_option_names(build_function)
    discarded_names = (
        _get_reset_names(explicit_arguments, option_names) | PER_RUN_OPTIONS | {"limit"}
    )
    discarded_names.update(*(_REPLACED_OPTIONS.get(name, ()) for name in explicit_arguments))
    saved_options = {}
    for name, tokens in previous_arguments.items():
        if name in discarded_names or name not in option_names:
            continue
        if tokens is not None:
            saved_options[name] = parse_argument(build_function, name, tokens)
        elif name not in explicit_arguments:
            raise InputError(
                f"{explicit_arguments['out']} was built with a Python object as `{name}`. Pass it again, "
                f"specify another model, or pass --reset-option {name} for the default model."
            )
    return saved_options


def _merge_value(saved_value: Any, explicit_value: Any) -> Any:
    """Return `explicit_value`, with each `UNCHANGED_BOUND` range bound taken from `saved_value`."""
    if (
        isinstance(saved_value, tuple)
        and isinstance(explicit_value, tuple | list)
        and len(explicit_value) == len(saved_value)
    ):
        return tuple(
            saved_bound if explicit_bound == UNCHANGED_BOUND else explicit_bound
            for saved_bound, explicit_bound in zip(saved_value, explicit_value, strict=True)
        )
    return explicit_value


def _describe_option_changes(
    previous_arguments: Arguments, current_arguments: Arguments
) -> list[str]:
    def describe_option(arguments: Arguments, name: str) -> str:
        return format_arguments(arguments, [name]) or "the default"

    return [
        f"Changed {format_option_name(name)}: from "
        f"{describe_option(previous_arguments, name)} to {describe_option(current_arguments, name)}"
        for name in previous_arguments | current_arguments
        if previous_arguments.get(name, []) != current_arguments.get(name, [])
    ]


def inherit_previous_options[**Parameters](
    build_function: Callable[Parameters, BuildSummary],
) -> Callable[Parameters, BuildSummary]:
    """Make `build_function` default to the options of the previous build into the same `out`."""
    signature = inspect.signature(build_function)

    def serialize_with_defaults(values: Mapping[str, Any]) -> Arguments:
        bound_arguments = signature.bind_partial(**values)
        bound_arguments.apply_defaults()
        return serialize_arguments(build_function, bound_arguments.arguments)

    @wraps(build_function)
    def run_build(*args: Parameters.args, **kwargs: Parameters.kwargs) -> BuildSummary:
        signature.bind(*args, **kwargs)
        values = dict(zip(signature.parameters, args, strict=False)) | kwargs
        explicit_arguments: dict[str, Any] = {
            name: value for name, value in values.items() if value is not None
        }
        previous_arguments, released_arguments = _read_previous_arguments(explicit_arguments)
        saved_options = _select_saved_options(
            build_function, previous_arguments, explicit_arguments
        )
        inherited_options = {
            name: value for name, value in saved_options.items() if name not in explicit_arguments
        }
        merged_arguments = inherited_options | {
            name: _merge_value(saved_options.get(name), explicit_arguments[name])
            for name in explicit_arguments
        }
        current_arguments = serialize_with_defaults(merged_arguments)
        option_notes = []
        if inherited_text := format_arguments(current_arguments, inherited_options):
            option_notes.append(f"Kept from the previous build: {inherited_text}")
            if not explicit_arguments.get("dry_run"):
                log_notice(option_notes[0])
        if (
            previous_arguments
            or (Path(explicit_arguments["out"]).expanduser() / INDEX_FILE).exists()
        ):
            # An option that is recovered from release.json may equal its default.
            default_names = {
                name
                for name in saved_options
                if name not in current_arguments
                and merged_arguments[name] == saved_options[name]
                and previous_arguments[name] == released_arguments.get(name)
            }
            option_notes += _describe_option_changes(
                {
                    name: released_arguments[name]
                    for name in released_arguments
                    if name not in default_names
                },
                current_arguments,
            )
        try:
            summary = cast(Callable[..., BuildSummary], build_function)(**merged_arguments)
        except InputError as error:
            related_names = [
                name
                for name, value in inherited_options.items()
                if format_option_name(name) in str(error) or f"{value}:" in str(error)
            ]
            if related_names:
                suggestion = f"is kept from the previous build; --reset-option {related_names[0]} discards it"
                error.args = (f"{error} ({format_option_name(related_names[0])} {suggestion})",)
            raise
        return replace(summary, option_notes=option_notes)

    return run_build
