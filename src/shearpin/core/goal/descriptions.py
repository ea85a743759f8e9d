"""This module describes what no check has proved of a run's goal, for the terminal, the page and pull requests."""

from collections.abc import Callable

from shearpin.core.goal import status as goal_status
from shearpin.core.state import RunState
from shearpin.core.text import format_count


def list_open_tasks(state: RunState, format_task: Callable[[str], str] = str) -> list[str]:
    """Return the tasks that the agent left open, in its own words."""
    tasks = goal_status.get_task_list(state)
    lines = list(map(format_task, tasks.open))
    if tasks.open_count > len(lines):
        lines.append(f"and {format_count(tasks.open_count - len(lines), 'other')}")
    return lines


def describe_unproved_work(state: RunState) -> list[str]:
    """Return a sentence for a refactor, and one for a request for changes. No check can prove either."""
    sentences = []
    if state.best and not goal_status.has_checkable_goal(state):
        sentences.append("No machine has checked that the goal is met. Read the change before you accept it.")
    if goal_status.is_request_open(state):
        sentence = "No turn has been kept since you asked for changes."
        if state.best:
            sentence += " The earlier result is unchanged, and you can still accept it."
        sentences.append(sentence)
    elif state.requests:
        sentences.append("No check proves that your request for changes was met. Read the change.")
    return sentences
