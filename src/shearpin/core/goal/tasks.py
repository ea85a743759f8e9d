"""This module reads the task list in the agent's notes.

The list is the agent's own word, so it is never evidence. It can only earn the agent more turns, or end a run for a
person to review.
"""

import re
from typing import NamedTuple

from shearpin.core.record import Record
from shearpin.core.text import one_line

_TASK = re.compile(
    r"(?P<indent>\s*)(?:(?:[-*+•]|\d+[.)])\s+)?\[(?P<mark>[ xX✓✔~/-]?)\](?!\()\s+(?P<text>\S.*)"
)
"""Matches a line such as `- [x] Fix the parser` or `2. [ ] Update the manual`."""
_OPEN_MARKS = ("", " ", "~", "/")
"""The marks of a task that is not finished. `~` and `/` mean that it is under way, while `-` means that it is dropped."""
_FENCES = ("```", "~~~")
_MAX_LISTED = 30


class Task(NamedTuple):
    text: str
    is_open: bool
    is_nested: bool


class TaskList(Record):
    open: tuple[str, ...] = ()
    """The first open tasks."""
    open_count: int = 0
    done_count: int = 0


def parse_task(line: str) -> Task | None:
    match = _TASK.fullmatch(line)
    if match is None:
        return None
    return Task(match["text"].strip(), match["mark"] in _OPEN_MARKS, is_nested=bool(match["indent"]))


def read_task_list(notes: str) -> TaskList | None:
    """Return the tasks in the notes, or None if there are none. A task inside a code block is only a quotation."""
    tasks, is_in_code_block = [], False
    for line in notes.splitlines():
        if line.lstrip().startswith(_FENCES):
            is_in_code_block = not is_in_code_block
        elif not is_in_code_block and (task := parse_task(line)):
            tasks.append(task)
    if not tasks:
        return None
    open_tasks = [one_line(task.text, 200) for task in tasks if task.is_open]
    return TaskList(
        open=tuple(open_tasks[:_MAX_LISTED]),
        open_count=len(open_tasks),
        done_count=len(tasks) - len(open_tasks),
    )
