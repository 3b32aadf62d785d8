"""User-facing exceptions and helpers that format their messages."""

from collections.abc import Iterable
from importlib.util import find_spec


class InputError(ValueError):
    """A file, option or model is unusable. The one-line message names it and the cause."""


class ModelError(InputError):
    """A model or device failure that would affect every recording, so it aborts the build."""

    @classmethod
    def from_fatal_error(cls, error: Exception) -> ModelError:
        """Wrap `error`, from which the model or its device cannot recover."""
        return cls(
            f"The model or its device failed ({summarize_error(error)}). "
            "Completed inferences are cached: run the build again."
        )


def format_list(items: Iterable[object], max_count: int = 5, separator: str = ", ") -> str:
    """Join the first `max_count` of `items` with `separator`, and append the omitted count."""
    labels = [str(item) for item in items]
    suffix = f" and {len(labels) - max_count} more" if len(labels) > max_count else ""
    return separator.join(labels[:max_count]) + suffix


def format_count(count: int, noun: str) -> str:
    """Return `count` followed by `noun`, pluralised unless `count` is 1."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def summarize_error(error: BaseException) -> str:
    """Return the first line of `error` that contains a letter or digit, or else its type name."""
    lines = (line.strip() for line in str(error).splitlines() if any(map(str.isalnum, line)))
    return next(lines, type(error).__name__)


def require_extra(extra: str, module: str) -> None:
    """Raise `InputError` with the installation command for `extra` if `module` is missing."""
    if find_spec(module) is None:
        raise InputError(f"The `{extra}` extra is required: run pip install '.[{extra}]'.")
