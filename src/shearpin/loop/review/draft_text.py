"""This module writes the title and the Markdown body of a draft pull request.

Any text that Shearpin did not write itself is shown only as code, so that it cannot act as markup. It also
goes through `escape.for_forge`, which breaks what GitHub or GitLab would act on even in code, such as `#12`.
"""

import re
from collections.abc import Callable, Sequence

from shearpin.core import exam_descriptions, run_descriptions
from shearpin.core.consent import describe_consents
from shearpin.core.findings import Finding
from shearpin.core.state import RunState, Step
from shearpin.core.text import format_count, head, one_line
from shearpin.loop.review import escape

_SECTION_LIMIT = 10_000
"""The limit in bytes. With it, the five sections and the goal stay below GitHub's limit of 65,536 characters."""
_MAX_GOAL_BYTES = 3_000
_MAX_FINDINGS = 3


def render_title(state: RunState) -> str:
    return escape.for_forge(one_line(state.spec.goal.strip().partition("\n")[0], 72))


def render_body(
    state: RunState, reason: str, files: Sequence[run_descriptions.FileChange], redact: Callable[[str], str]
) -> str:
    """Return the body for a run that passed."""

    def as_code(text: str) -> str:
        return _make_code_span(escape.for_forge(one_line(redact(text), 300)))

    def render_finding(finding: Finding) -> str:
        return " ".join(as_code(part) for part in (finding.rule, finding.place, finding.message) if part)

    def render_turn(step: Step) -> str:
        text = f"Turn {step.number}: **{step.result}**, {run_descriptions.describe_distance(step.verdict)}"
        if why := run_descriptions.explain_result(step):
            text += f", {as_code(why)}"
        if step.verdict and step.result != "unchanged":
            for finding in step.verdict.violations[:_MAX_FINDINGS]:
                text += f"\n  - {render_finding(finding)}"
        return text

    sections = {
        "Checks, before and after": [
            f"{as_code(old.command)}: {run_descriptions.describe_check(old)} → {run_descriptions.describe_check(new)}"
            for old, new in run_descriptions.pair_baseline_with_best(state)
        ],
        "Turns": [render_turn(step) for step in state.turns],
        "Warnings": [
            *map(render_finding, run_descriptions.collect_warnings(state)),
            *map(as_code, state.notices),
            *map(as_code, describe_consents(state)),
            *map(as_code, exam_descriptions.describe_dropped_tests(state)),
        ],
        "Waived audit rules": [f"{as_code(rule)}: {as_code(why)}" for rule, why in state.spec.waive.items()],
        "Files changed": [f"{as_code(file.path)} {' '.join(file.size)}" for file in files],
    }
    goal = head(escape.for_forge(redact(state.spec.goal).strip()), _MAX_GOAL_BYTES)
    basis = ""
    if exam_descriptions.has_passing_work(state):
        basis = f"It rests on {as_code(exam_descriptions.describe_basis_of_pass(state))}. "
    parts = [
        f"Shearpin run `{state.start.run}` **passed**: {as_code(reason)}. "
        f"{basis}It took {run_descriptions.describe_effort(state)}.",
        f"### Goal\n\n```text\n{goal}\n```",
        *(f"### {heading}\n\n{_render_bullets(items)}" for heading, items in sections.items() if items),
        _render_closing(state),
    ]
    return "\n\n".join(parts) + "\n"


def _make_code_span(text: str) -> str:
    if text and "`" not in text:
        return f"`{text}`"
    # Use a delimiter that is longer than any run of backticks in the text, so that the text cannot close the span.
    longest_run = max(map(len, re.findall("`+", text)), default=0)
    delimiter = "`" * (longest_run + 1)
    return f"{delimiter} {text} {delimiter}"


def _render_bullets(items: Sequence[str]) -> str:
    """List as many items as fit. No item is shortened, because that could leave a code span open."""
    lines, size = [], 0
    for number, item in enumerate(items):
        size += len(f"- {item}\n".encode())
        if size > _SECTION_LIMIT:
            lines.append(f"- and {format_count(len(items) - number, 'other')}")
            break
        lines.append(f"- {item}")
    return "\n".join(lines)


def _render_closing(state: RunState) -> str:
    text = "The checks say that the goal is met. Whether the work is done is for a person to say"
    if state.start.origin.batch:
        # Do not suggest `accept`, because the record of a run on the fleet is not on the reader's machine.
        return f"{text}."
    run = state.start.run
    return f"{text}: `shearpin accept {run}` or `shearpin reject {run}` records it."
