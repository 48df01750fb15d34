"""Progress bars for long tasks. Nothing is drawn outside a `show_bars` block."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

_display: ContextVar["Progress | None"] = ContextVar("display", default=None)


@contextmanager
def show_bars() -> Iterator[None]:
    """Draw a bar for each task started in this block, if standard error is a terminal."""
    if _display.get() is not None or not sys.stderr.isatty():
        yield
        return

    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as display:
        token = _display.set(display)
        try:
            yield
        finally:
            _display.reset(token)


@contextmanager
def start_task(description: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Start a task of `total` steps, and yield a callback that advances it by a step count."""
    display = _display.get()
    if display is None:
        yield lambda step_count: None
        return
    task_id = display.add_task(description, total=total)
    try:
        yield lambda step_count: display.advance(task_id, step_count)
    finally:
        display.remove_task(task_id)
