"""Serialises build arguments as command-line tokens, so that a report can show the command."""

import inspect
import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, get_args, get_type_hints

from builders.errors import InputError
from builders.release.arguments import Arguments
from builders.release.filters import UNCHANGED_BOUND, Range, format_option_name

OPEN_BOUND = "none"  # the command-line form of a range bound of None
PER_RUN_OPTIONS = {
    "out",
    "allow_removal",
    "executor",
    "workers",
    "shard",
    "dry_run",
    "reset_option",
}
_RELEASE_STORED_OPTIONS = {"license", "previous"}
# These are model names even if a directory of the same name exists.
_MODEL_NAMES = {"parakeet", "whisper", "whisperx", "ecapa", "resemblyzer", "pitch"}


def _resolve_path(value: Any, type_hint: Any) -> Any:
    """Return `value` as an absolute path if it denotes a path, else unchanged.

    A model name denotes a path if it is an existing directory and not in `_MODEL_NAMES`. A value
    whose `type_hint` has only one type other than None is never resolved.
    """
    value_types = [value_type for value_type in get_args(type_hint) if value_type is not type(None)]
    if not isinstance(value, str | Path) or len(value_types) < 2:
        return value
    path = Path(value).expanduser().absolute()
    return (
        path if value_types[0] is Path or (value not in _MODEL_NAMES and path.is_dir()) else value
    )


def _serialize_option(name: str, value: Any) -> list[str] | None:
    """Return the tokens of option `name`, or None if `value` is an object such as a recogniser."""
    flag = format_option_name(name)
    if isinstance(value, bool):
        return [flag if value else format_option_name(f"no_{name}")]
    if hasattr(value, "load"):
        return None
    if isinstance(value, list | tuple):
        return [flag, *(OPEN_BOUND if bound is None else str(bound) for bound in value)]
    return [flag, str(value)]


def serialize_arguments(build_function: Callable[..., Any], values: Mapping[str, Any]) -> Arguments:
    """Return the command-line tokens of each non-default argument of `build_function`.

    `values` contains the value of every parameter. `PER_RUN_OPTIONS` and `_RELEASE_STORED_OPTIONS`
    are omitted, unless they are positional.
    """
    type_hints = get_type_hints(build_function)
    arguments: Arguments = {}
    for name, parameter in inspect.signature(build_function).parameters.items():
        value = values[name]
        if parameter.kind is parameter.VAR_KEYWORD:
            arguments |= {
                keyword: _serialize_option(keyword, keyword_value)
                for keyword, keyword_value in value.items()
                if keyword_value is not None
            }
        elif parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
            arguments[name] = [str(_resolve_path(value, type_hints[name]))]
        elif name not in PER_RUN_OPTIONS | _RELEASE_STORED_OPTIONS and value != parameter.default:
            arguments[name] = _serialize_option(name, _resolve_path(value, type_hints[name]))
    return arguments


def format_arguments(arguments: Arguments, names: Iterable[str]) -> str:
    """Return the shell-quoted tokens of each of `names` that is in `arguments`."""
    return " ".join(
        shlex.join(tokens) if (tokens := arguments[name]) else "a Python object"
        for name in names
        if name in arguments
    )


def _get_option_types(build_function: Callable[..., Any]) -> dict[str, Any]:
    """Return the type of each parameter of `build_function`, and of each filter keyword."""
    type_hints = get_type_hints(build_function)
    del type_hints["return"]
    return get_type_hints(get_args(type_hints.pop("thresholds"))[0]) | type_hints


def get_option_names(build_function: Callable[..., Any]) -> set[str]:
    """Return the names of the parameters and filter keywords of `build_function`."""
    return set(_get_option_types(build_function))


def parse_range(name: str, bounds: Iterable[str]) -> tuple[float | str | None, ...]:
    """Convert the command-line `bounds` of the range option `name` to its Python value."""
    special_bounds = {UNCHANGED_BOUND: UNCHANGED_BOUND, OPEN_BOUND: None}
    try:
        return tuple(
            special_bounds[bound.lower()]
            if bound.lower() in special_bounds
            else _parse_number(bound)
            for bound in bounds
        )
    except ValueError:
        raise InputError(
            f"{format_option_name(name)} {' '.join(bounds)}: "
            f"each bound must be a number or {UNCHANGED_BOUND} or {OPEN_BOUND}"
        ) from None


def _parse_number(token: str) -> float:
    return int(token) if token.removeprefix("-").isdecimal() else float(token)


def parse_argument(build_function: Callable[..., Any], name: str, tokens: Sequence[str]) -> Any:
    """Parse the `tokens` from `serialize_arguments` as the parameter `name` of `build_function`."""
    value_type = _get_option_types(build_function)[name]
    if value_type is bool:
        return tokens[0] == format_option_name(name)
    if value_type == Range:
        return parse_range(name, tokens[1:])
    is_number = not {int, float}.isdisjoint([value_type, *get_args(value_type)])
    return _parse_number(tokens[-1]) if is_number else tokens[-1]
