"""This module formats the exam for the terminal: its events while a run goes, and a test that a person must settle.

The exam is hidden tests that one agent, the examiner, writes for another, the builder, which works on the goal.
"""

from rich.text import Text

from shearpin.core import events as ev
from shearpin.core.exam.descriptions import describe_unusable_tests
from shearpin.core.exam.result import ShownTest
from shearpin.core.text import format_count, format_list, one_line, strip_controls

_MAX_NEW_TEST_LINES = 30


def describe_exam_event(event: ev.ExamEvent) -> list[str]:
    """Return the lines that a run's output shows for one of the exam's events."""
    match event:
        case ev.ExaminerStarted():
            examiner = "the agent's command" if event.name == "command" else event.name
            lines = [
                f"{examiner} is writing hidden tests from the goal, within the same budget (--exam off skips this)"
            ]
            if event.billing:
                lines.append(f"billing: {one_line(event.billing)}")
            return lines
        case ev.ExamPrepared(problem=None):
            lines = [f"{format_count(event.tests, 'test')}, to run whenever the checks pass"]
            if event.unusable:
                lines.append(f"dropped: {describe_unusable_tests(event.unusable)}")
            return lines
        case ev.ExamPrepared():
            return [f"none: {event.problem}"]
        case ev.ExamAdopted():
            return [
                f"passed; its tests are now part of the result, in {one_line(format_list(list(event.tests)))}"
            ]
        case ev.ExamTestDropped():
            return [f"dropped {one_line(event.test)}"]
        case _:
            return []


def format_new_tests(adopted: ev.ExamAdopted | None) -> list[Text]:
    """List the tests that the exam has added to a feature's result, by file."""
    if adopted is None:
        return []
    lines = []
    for path, names in adopted.tests.items():
        lines.append(Text(one_line(path), "bold"))
        lines += [Text(f"  {one_line(name)}") for name in names]
    if len(lines) > _MAX_NEW_TEST_LINES:
        lines[_MAX_NEW_TEST_LINES:] = [
            Text(f"and {format_count(len(lines) - _MAX_NEW_TEST_LINES, 'more line')}")
        ]
    return lines


def format_shown_test(test: ShownTest) -> list[Text]:
    """Return a failing test, how it fails, and the sentence of the goal or of a document that it rests on."""
    lines = [
        Text(one_line(test.id), "bold"),
        Text(f"Fails:    {one_line(test.message, 400)}"),
        Text(f"Rests on: {one_line(test.basis, 400)}"),
    ]
    return lines + [Text.assemble(("│ ", "dim"), line) for line in strip_controls(test.source).splitlines()]
