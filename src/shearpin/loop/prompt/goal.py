"""This module writes the prompt's goal, and says what this turn is to do about it."""

from textwrap import indent

from shearpin.core.goal import status as goal_status
from shearpin.core.state import RunState
from shearpin.core.text import format_count, strip_controls
from shearpin.loop.prompt import measure

_FIRST_TASK = (
    "First write a task list in your notes, for all that the goal asks, documents included. Then do one sub-task, "
    "big enough to lower the distance."
)
_LATER_TASK = (
    "Do one sub-task from your list, big enough to lower the distance, then update the list and exit."
)
_PLAN_TASK = "Read the project first. Then write the plan and the tests, or fix what the judge finds wrong."
_FEATURE_TASK = (
    "Keep a task list in your notes, for all that the goal asks, documents included. Build as much as you can finish "
    "in this turn, then update the list and exit."
)
_REFACTOR_TASK = (
    "No check can tell when this goal is met, so your task list does. Keep one in your notes, for all that the goal "
    "asks. Do as many tasks as you can finish with the checks holding, then update the list and exit. The run ends, "
    "for a person to review, when no task is open or when a turn changes nothing."
)
_REQUEST_TASK = (
    "A person has read the work so far, and asks for the change that is given last under the goal. Add it to your "
    "task list, make it, and keep the checks passing. If it cannot be done, ask."
)
_OPEN_TASKS_TASK = (
    "The checks pass, but your notes have {count}. Read the goal again, finish what it still needs, and keep the "
    "checks passing. Take a task off the list if the goal does not ask for it."
)
_TASK_FORMAT = "Write each task as `- [ ] what to do`, and tick it as `- [x]` when it is done."


def render_goal(state: RunState) -> str:
    """Return the goal, with the interface that the exam's hidden tests expect and the changes that a person asked for."""
    parts = [f"# Goal\n\n{state.spec.goal.strip()}"]
    if state.exam.is_in_force and state.exam.prepared and state.exam.prepared.interface:
        # The text is quoted, so that its own headings cannot pass for sections of the prompt.
        interface = indent(state.exam.prepared.interface, "> ", predicate=lambda _: True)
        parts.append(f"## The interface that the exam expects\n\n{interface}")
    if state.requests:
        parts.append("## Changes that a person has asked for since, which overrule the above")
        parts += [
            f"{number}. {strip_controls(request.text).strip()}"
            for number, request in enumerate(state.requests, 1)
        ]
    return "\n\n".join(parts)


def describe_task(state: RunState) -> str:
    """Say what the next turn is to do."""
    if state.spec.is_planning:
        return _REQUEST_TASK if goal_status.is_request_open(state) else _PLAN_TASK
    if state.spec.measure and goal_status.is_goal_met(state):
        return measure.TASK
    return f"{_choose_task(state)} {_TASK_FORMAT}"


def _choose_task(state: RunState) -> str:
    """Choose the instruction for a run that keeps a task list."""
    if goal_status.is_request_open(state):
        return _REQUEST_TASK
    if not goal_status.has_checkable_goal(state):
        return _REFACTOR_TASK
    if goal_status.is_goal_met(state):
        open_count = goal_status.get_task_list(state).open_count
        return _OPEN_TASKS_TASK.format(count=format_count(open_count, "open task"))
    if goal_status.is_feature(state):
        return _FEATURE_TASK
    return _LATER_TASK if state.turns else _FIRST_TASK
