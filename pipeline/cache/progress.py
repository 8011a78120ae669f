"""The stage that this process is computing, and how far it is."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress, ProgressColumn, Task
from rich.text import Text


def progress_line(task: Task) -> str:
    unit, of = task.fields["unit"], f" of {task.total}" if task.total else ""
    done = f"{task.completed}{of} {unit}" if unit else "working"
    return f"{task.description:<22} {done}, {task.elapsed or 0:.0f} s"


class _Line(ProgressColumn):
    def render(self, task: Task) -> Text:
        return Text(progress_line(task))


class StageProgress(Progress):
    """A task for the running stage. It is drawn only once a command sets `drawn`."""

    drawn = False

    @contextmanager
    def working_on(self, stage: str) -> Iterator[None]:
        task = self.add_task(stage, total=0, unit="")
        try:
            if self.drawn:
                self.start()
                # A process that is killed would leave the cursor hidden.
                self.console.show_cursor()
            yield
        finally:
            self.remove_task(task)
            self.live.stop()

    def expect(self, total: int, unit: str) -> None:
        """Start counting folds or blocks. A total of 0 is unknown."""
        self.show(0, total, unit)

    def show(self, done: int, total: int, unit: str) -> None:
        for task in self.task_ids[-1:]:
            self.update(task, total=total, completed=done, unit=unit)

    def counted(self) -> tuple[int, int, str]:
        """What `show` needs to repeat this process's count in another."""
        for task in self.tasks[-1:]:
            return int(task.completed), int(task.total or 0), task.fields["unit"]
        return 0, 0, ""

    def count_one(self) -> None:
        for task in self.task_ids[-1:]:
            self.advance(task)


# What a stage prints goes above the line, unless it is meant for a file or a pipe.
PROGRESS = StageProgress(
    _Line(), console=Console(stderr=True), transient=True, redirect_stdout=os.isatty(1)
)
