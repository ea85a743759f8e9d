"""The walkthrough in Markdown, as a draft's body. Text that is not Shearpin's own is only ever shown as code."""

import re
from collections.abc import Callable, Sequence

from shearpin.core import run_descriptions
from shearpin.core.findings import Finding
from shearpin.core.state import RunState, Step
from shearpin.core.text import counted, head, one_line
from shearpin.loop.review import escape

_SECTION_LIMIT = 10_000
"""Bytes. All five and the goal stay below GitHub's limit of 65,536 characters."""
_GOAL_LIMIT = 3_000
_MOST_FINDINGS = 3


def title(state: RunState) -> str:
    return escape.for_forge(one_line(state.spec.goal.strip().partition("\n")[0], 72))


def body(
    state: RunState, reason: str, files: Sequence[run_descriptions.FileChange], redact: Callable[[str], str]
) -> str:
    """For a run that passed."""

    def code(text: str) -> str:
        text = escape.for_forge(one_line(redact(text), 300))
        # Nothing inside can close a delimiter that is longer than any run of its own.
        ticks = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
        return f"{ticks} {text} {ticks}" if "`" in text or not text else f"`{text}`"

    def finding(found: Finding) -> str:
        return " ".join(map(code, filter(None, (found.rule, found.place, found.message))))

    def turn(step: Step) -> str:
        refused = step.verdict.violations if step.verdict and step.result != "unchanged" else []
        said = f"Turn {step.number}: **{step.result}**, {run_descriptions.distance(step.verdict)}"
        said += f", {code(why)}" if (why := run_descriptions.aside(step)) else ""
        return "\n  - ".join([said, *map(finding, refused[:_MOST_FINDINGS])])

    sections = {
        "Checks, before and after": [
            f"{code(old.command)}: {run_descriptions.check_state(old)} → {run_descriptions.check_state(new)}"
            for old, new in run_descriptions.before_and_after(state)
        ],
        "Turns": [turn(step) for step in state.turns],
        "Warnings": [*map(finding, run_descriptions.warnings(state)), *map(code, state.notices)],
        "Waived audit rules": [f"{code(rule)}: {code(why)}" for rule, why in state.spec.waive.items()],
        "Files changed": [f"{code(file.path)} {' '.join(file.size)}" for file in files],
    }
    goal = head(escape.for_forge(redact(state.spec.goal).strip()), _GOAL_LIMIT)
    run = state.start.run
    parts = [
        f"Shearpin run `{run}` **passed**: {code(reason)}. It took {run_descriptions.effort(state)}.",
        f"### Goal\n\n```text\n{goal}\n```",
        *(f"### {heading}\n\n{_bullets(items)}" for heading, items in sections.items() if items),
        "The checks say that the goal is met. Whether the work is done is for a person to say"
        + (
            "."
            if state.start.origin.batch
            else f": `shearpin accept {run}` or `shearpin reject {run}` records it."
        ),
    ]
    return "\n\n".join(parts) + "\n"


def _bullets(items: Sequence[str]) -> str:
    """Whole items are left out, since a cut could open a code span."""
    lines, size = [], 0
    for number, item in enumerate(items):
        if (size := size + len(item.encode()) + 3) > _SECTION_LIMIT:
            lines.append(f"- and {counted(len(items) - number, 'other')}")
            break
        lines.append(f"- {item}")
    return "\n".join(lines)
