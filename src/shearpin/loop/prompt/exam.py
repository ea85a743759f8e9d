"""This module writes the prompt's section on the exam, with the one failing test that the builder is shown.

The exam is hidden tests that one agent, the examiner, writes for another, the builder, which works on the goal.
"""

from collections.abc import Collection
from textwrap import indent

from shearpin.agents.protocol import Turn
from shearpin.core.state import RunState
from shearpin.core.text import format_count, head, one_line
from shearpin.core.verdict import Verdict

_ANNOUNCEMENT = """\
# The exam

Another agent has written more tests from the goal, which you cannot see. They run whenever the checks pass, and \
must pass too. So meet the whole goal for all inputs, and keep what works now."""
_FAILURE = """\
# The exam

The checks hold, but the exam, which another agent wrote from the goal, has {count}. You are shown one:

{test}

Fix the cause for all inputs: the other tests stay hidden. The examiner can be wrong. If this test expects something \
that the goal and the documents do not say, do not bend the code to it. Dispute it: write why to {question} and exit."""


def render_exam(state: RunState, verdict: Verdict, turn: Turn, visible_paths: Collection[str]) -> str:
    """Announce the exam, or show its failing test. Return an empty string if the run has no exam tests.

    `visible_paths` are the exam's files that have been written into the builder's checkout.
    """
    if not state.exam.is_in_force:
        return ""
    if verdict.exam is None or verdict.exam.shown is None:
        return _ANNOUNCEMENT
    test = verdict.exam.shown
    parts = [f"{one_line(test.id)} fails: {one_line(test.message, 400)}"]
    if test.source:
        parts.append(indent(head(test.source, 1200), "    "))
    # The basis is the sentence of the goal, or of a document, that the test was written from.
    parts.append(f"It rests on: {one_line(test.basis, 300)}")
    if test.path and test.path in visible_paths:
        parts.append(
            f"A copy is in {one_line(test.path)} for you to run. It is frozen and is no part of your work: "
            "the judge ignores edits to it, so put your own tests elsewhere, and do not list it in a build file. "
            "The other tests were cut from it, so ignore what a linter says of it."
        )
    count = format_count(verdict.exam.failing, "failing test")
    # `turn.question` is the path of the file in which the agent may leave a question.
    return _FAILURE.format(count=count, test="\n\n".join(parts), question=turn.question)
