"""A progress bar, on a terminal only, once the work has gone on for a while."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from shrinkage.runtime.progress import listening

DELAY = 0.5  # seconds


@contextmanager
def progress_bar(title: str, wanted: bool = True) -> Iterator[None]:
    """A line for the whole job, and below it one for each stage that is under way."""
    if not (wanted and sys.stderr.isatty()):
        yield
        return
    from rich import progress
    from rich.console import Console

    bars = progress.Progress(
        progress.TextColumn("{task.description:<28}", markup=False),
        progress.BarColumn(30),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    # Rich would otherwise redraw for each of many thousands of short stages.
    bars.refresh = lambda: None  # type: ignore[method-assign]

    @contextmanager
    def stage(name: str, steps: int | None) -> Iterator[Callable[[], None]]:
        task = bars.add_task(f"  {name}", total=steps)
        try:
            yield partial(bars.advance, task)
        finally:
            bars.remove_task(task)

    bars.add_task(title, total=None)
    timer = threading.Timer(DELAY, bars.live.start)
    try:
        timer.start()
        with listening(stage):
            yield
    finally:
        timer.cancel()
        timer.join()
        bars.live.stop()
