"""Generates CLI commands from functions, so that the CLI and the Python API have one definition."""

import errno
import gc
import inspect
import io
import re
import sys
from collections.abc import Callable, Iterable
from importlib import metadata
from pathlib import Path
from types import GenericAlias, NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin, get_type_hints

import typer

from builders.cli.arguments import OPEN_BOUND, parse_range
from builders.cli.defaults import format_default, format_keyword_default
from builders.errors import InputError
from builders.release.filters import UNCHANGED_BOUND, format_option_name

EXIT_INCOMPLETE, EXIT_INVALID_INPUT = 1, 2
_METAVARS = {"range": "LOW HIGH", "dates": "FIRST LAST"}


def _get_cli_type(type_hint: Any) -> Any:
    """Reduce each union in `type_hint` to its first type, or `type | None`, as typer requires."""
    if get_origin(type_hint) in (Union, UnionType):
        first_type = get_args(type_hint)[0]
        return first_type | None if NoneType in get_args(type_hint) else first_type
    if get_origin(type_hint) is tuple:
        element_types = (next(iter(get_args(element)), element) for element in get_args(type_hint))
        return GenericAlias(tuple, tuple(element_types))
    return type_hint


def _append_default(help_text: str, default: Any) -> str:
    """Return `help_text` with a `[default: ...]` suffix.

    A trailing "by default ..." clause describes a default of None, and replaces `default`.
    """
    help_text, *descriptions = re.split(r"(?:^|; )[Bb]y default,? ", help_text, maxsplit=1)
    if default is inspect.Parameter.empty:
        return help_text
    return f"{help_text}  [default: {descriptions[0] if descriptions else format_default(default)}]".strip()


def _create_parameter(
    name: str, type_hint: Any, default: Any, is_positional: bool, default_description: str = ""
) -> inspect.Parameter:
    """Return the typer parameter for `name`; `default_description` is for a filter keyword."""
    value_type, annotation = get_args(type_hint)
    value_type, help_text = _get_cli_type(value_type), getattr(annotation, "help", annotation)
    if not isinstance(annotation, str):
        value_type = value_type | None
    flag = format_option_name(name)
    if value_type == bool | None or (value_type is bool and default):
        flag += f"/--no-{flag[2:]}"
    filter_type = getattr(annotation, "filter_type", "")
    is_list = any(
        get_origin(type_argument) is list for type_argument in (value_type, *get_args(value_type))
    )
    metavar = "ONE" if is_list else _METAVARS.get(filter_type)
    if filter_type in ("among", "except"):
        help_text += "; repeatable"
    if filter_type == "range":
        value_type, help_text = (
            tuple[str, str] | None,
            f"{help_text}; {UNCHANGED_BOUND} keeps a bound, and {OPEN_BOUND} removes it",
        )
    help_text = _append_default(help_text, default_description or default)
    parameter_info = (
        typer.Argument(help=help_text, show_default=False)
        if is_positional
        else typer.Option(flag, help=help_text, metavar=metavar, show_default=False)
    )
    # The function applies the defaults, so that a build can detect explicit options.
    default = default if default is inspect.Parameter.empty else None
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=default,
        annotation=Annotated[value_type, parameter_info],
    )


def _create_command(function: Callable[..., Any]) -> Callable[..., None]:
    """Return a typer command that calls `function` and prints its result.

    Each parameter is `Annotated[type, "help"]`, and `**keywords` unpacks a TypedDict of such types.
    """
    type_hints = get_type_hints(function, include_extras=True)
    parameters, range_names = [], set()
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            keywords_type = get_args(type_hints[name])[0]
            for keyword, type_hint in get_type_hints(keywords_type, include_extras=True).items():
                if get_args(type_hint)[1].filter_type == "range":
                    range_names.add(keyword)
                default_description = format_keyword_default(keywords_type, keyword)
                parameters.append(
                    _create_parameter(keyword, type_hint, None, False, default_description)
                )
        else:
            is_positional = parameter.kind is parameter.POSITIONAL_OR_KEYWORD
            parameters.append(
                _create_parameter(name, type_hints[name], parameter.default, is_positional)
            )

    def run_command(**arguments: Any) -> None:
        explicit_arguments = {name: value for name, value in arguments.items() if value is not None}
        result = function(
            **explicit_arguments
            | {
                name: parse_range(name, explicit_arguments[name])
                for name in range_names & explicit_arguments.keys()
            }
        )
        if result is not None:
            print(result)
        if getattr(result, "failures", None) or getattr(result, "is_unusable", False):
            raise typer.Exit(EXIT_INCOMPLETE)

    run_command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run_command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    run_command.__doc__ = function.__doc__
    return run_command


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"parspeech {metadata.version('parspeech')}")
        raise typer.Exit


def _declare_common_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version and exit.")
    ] = False,
) -> None:
    pass


def run_commands(
    program_name: str, description: str, functions: Iterable[Callable[..., Any]]
) -> None:
    """Run the CLI `program_name`, with help text `description` and a command per function.

    An `InputError` or `OSError` from any of `functions` is printed as one line, with exit status 2.
    """
    # Cyclic garbage collection over the objects of torch and transformers takes seconds.
    gc.set_threshold(50_000)
    app = typer.Typer(
        help=description,
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )
    app.callback()(_declare_common_options)
    for function in functions:
        short_help = (inspect.getdoc(function) or "").partition("\n")[0]
        app.command(function.__name__.replace("_", "-"), short_help=short_help)(
            _create_command(function)
        )
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for non-Unicode terminals
    try:
        app(prog_name=program_name)
    except InputError as error:
        message = str(error)
    except OSError as error:
        if error.errno is None:
            raise
        suggestion = (
            "; free disk space and rerun the command"
            if error.errno in (errno.ENOSPC, errno.EDQUOT)
            else ""
        )
        message = f"{Path(error.filename) if error.filename else program_name}: {error.strerror}{suggestion}"
    print(f"Error: {message}", file=sys.stderr)
    sys.exit(EXIT_INVALID_INPUT)
