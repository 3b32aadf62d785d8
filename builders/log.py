"""User-facing log messages on standard error."""

from rich.console import Console


def log_notice(message: str) -> None:
    """Print `message` verbatim to standard error."""
    Console(stderr=True).print(message, markup=False, highlight=False, emoji=False, soft_wrap=True)
