"""Progress bars on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

from builders.log import log_notice

LOG_INTERVAL_SECONDS = 30


@contextmanager
def track_progress(
    label: str, total: float, unit: str, decimals: int = 0
) -> Iterator[Callable[[float], None]]:
    """Show a bar named `label` up to `total`, and yield a function that advances it.

    Progress is shown in `unit` with `decimals` decimal places. If standard error is not
    interactive, a line is logged every `LOG_INTERVAL_SECONDS` instead.
    """
    console = Console(stderr=True)
    count_template = f"{{task.completed:,.{decimals}f}} of {total:,.{decimals}f} {unit}"
    columns = TextColumn(label), BarColumn(), TextColumn(count_template), TimeRemainingColumn()
    is_interactive = console.is_terminal or console.is_jupyter
    with Progress(
        *columns, console=console, disable=not is_interactive, speed_estimate_period=3600
    ) as progress_bar:
        task_id = progress_bar.add_task(label, total=total)
        start_time = last_log_time = monotonic()

        def advance_progress(increment: float) -> None:
            nonlocal last_log_time
            progress_bar.advance(task_id, increment)
            task_state = progress_bar.tasks[0]
            if (
                not is_interactive
                and task_state.completed
                and monotonic() - last_log_time > LOG_INTERVAL_SECONDS
            ):
                last_log_time = monotonic()
                remaining_minutes = (
                    (last_log_time - start_time) * max(0, total / task_state.completed - 1) / 60
                )
                log_notice(
                    f"{label}: {count_template.format(task=task_state)}, {remaining_minutes:,.0f} min remaining"
                )

        yield advance_progress
