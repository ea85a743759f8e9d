"""This module writes the title and the Markdown body of a draft pull request.

Any text that Shearpin did not write itself is shown only as code, so that it cannot act as markup. It also
goes through `escape.for_forge`, which breaks what GitHub or GitLab would act on even in code, such as `#12`.

To add a section, write a function that returns its items, and list it in `_SECTIONS`.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from shearpin.core import run_descriptions, turn_summaries
from shearpin.core.attempts.descriptions import name_work
from shearpin.core.check_comparison import compare_checks
from shearpin.core.consent.given import describe_consents
from shearpin.core.exam import descriptions as exam_descriptions
from shearpin.core.findings import Finding
from shearpin.core.goal import status as goal_status
from shearpin.core.goal.descriptions import list_open_tasks
from shearpin.core.measuring.descriptions import describe_figure
from shearpin.core.state import RunState
from shearpin.core.summary import RunStatus
from shearpin.core.text import format_count, format_list, head, one_line
from shearpin.loop.review import escape

_SECTIONS_LIMIT = 30_000
"""The limit in bytes for all sections. It leaves half of GitHub's 65,536 characters for what people add."""
_MAX_BLOCK_BYTES = 4_500
_MAX_FINDINGS = 3

KindOfChange = Literal["New", "Changed", "Deleted"]


@dataclass(frozen=True)
class Draft:
    """The facts that a draft is written from."""

    state: RunState
    outcome: RunStatus
    reason: str
    files: Sequence[run_descriptions.FileChange]
    test_files: Mapping[str, KindOfChange]
    """What happened to each of the files that belong to the tests, by its path."""
    redact: Callable[[str], str]

    def as_code(self, text: str, limit: int = 300) -> str:
        """Return untrusted text as a code span on one line."""
        return _make_code_span(escape.for_forge(one_line(self.redact(text), limit)))

    def as_block(self, text: str) -> str:
        """Return untrusted text as a code block."""
        return f"```text\n{head(escape.for_forge(self.redact(text).strip()), _MAX_BLOCK_BYTES)}\n```"

    def render_finding(self, finding: Finding) -> str:
        parts = (finding.rule, finding.place, finding.message)
        return " ".join(self.as_code(part) for part in parts if part)


def render_title(draft: Draft) -> str:
    return escape.for_forge(one_line(draft.redact(turn_summaries.choose_title(draft.state)), 250))


def render_body(draft: Draft) -> str:
    sections = {heading: items for heading, list_items in _SECTIONS.items() if (items := list_items(draft))}
    rendered: dict[str, str] = {}
    room = _SECTIONS_LIMIT
    # Start with the smallest section, so that the room that it does not need goes to the larger ones.
    for heading in sorted(sections, key=lambda heading: sum(map(len, sections[heading]))):
        share = room // (len(sections) - len(rendered))
        rendered[heading] = _join_items(sections[heading], share)
        room -= len(rendered[heading].encode())
    parts = [
        _render_opening(draft),
        *(f"### {heading}\n\n{rendered[heading]}" for heading in sections),
        _render_closing(draft),
    ]
    return "\n\n".join(parts) + "\n"


def _render_opening(draft: Draft) -> str:
    state = draft.state
    run, reason = f"Shearpin run `{state.start.run}`", draft.as_code(draft.reason)
    effort = f"It took {run_descriptions.describe_effort(state)}."
    if draft.outcome != "passed":
        return f"**No machine has proved the goal.** {run} ended **{draft.outcome}**: {reason}. {effort}"
    basis = ""
    if exam_descriptions.has_passing_work(state):
        basis = f"It rests on {draft.as_code(exam_descriptions.describe_basis_of_pass(state))}. "
    return f"{run} **passed**: {reason}. {basis}{effort}"


def _list_gain(draft: Draft) -> list[str]:
    measure = draft.state.spec.measure
    if measure is None:
        return []
    items = [draft.as_code(line) for line in describe_figure(draft.state)]
    return _as_bullets([*items, f"Measured with {draft.as_code(measure.held_out or measure.run)}"])


def _list_goal(draft: Draft) -> list[str]:
    return [draft.as_block(draft.state.spec.goal)]


def _list_open_tasks(draft: Draft) -> list[str]:
    return _as_bullets(list_open_tasks(draft.state, draft.as_code))


def _list_requests(draft: Draft) -> list[str]:
    items = [draft.as_code(request.text, limit=1000) for request in draft.state.requests]
    if goal_status.is_request_open(draft.state):
        items[-1] += " **This change has not been made.**"
    return _as_bullets(items)


def _list_summaries(draft: Draft) -> list[str]:
    return [
        f"The agent wrote, of turn {summary.turn}:\n\n{draft.as_block(summary.text)}\n"
        for summary in turn_summaries.list_kept_summaries(draft.state)
    ]


def _list_things_to_look_at(draft: Draft) -> list[str]:
    """List what no check can prove right: the tests themselves, and whatever the judge or the agent doubted."""
    state = draft.state
    items = []
    if state.exam.adopted:
        for path, tests in state.exam.adopted.tests.items():
            names = draft.as_code(format_list(tests, 30), limit=1500)
            items.append(f"The examiner's tests in {draft.as_code(path)}, which say what was built: {names}")
    items += [
        f"{draft.test_files[file.path]} test file: {_render_file(draft, file)}"
        for file in draft.files
        if file.path in draft.test_files
    ]
    items += [
        f"Warning: {draft.render_finding(finding)}" for finding in run_descriptions.collect_warnings(state)
    ]
    items += [f"Warning: {draft.as_code(text)}" for text in exam_descriptions.describe_dropped_tests(state)]
    if state.question:
        items.append(f"The agent asks: {draft.as_code(state.question)}")
    if (exam := state.best_exam_result) and exam.shown:
        items.append(
            f"The exam has {format_count(exam.failing, 'failing test')}: {draft.as_code(exam.shown.id)}"
        )
    return _as_bullets(items)


def _list_checks(draft: Draft) -> list[str]:
    items = []
    for row in compare_checks(draft.state):
        kind = " (keep)" if row.keep else ""
        items.append(f"{draft.as_code(row.command)}{kind}: {row.before} → {row.after}")
    return _as_bullets(items)


def _list_consents(draft: Draft) -> list[str]:
    return _as_bullets([draft.as_code(sentence, limit=1000) for sentence in describe_consents(draft.state)])


def _list_waivers(draft: Draft) -> list[str]:
    waivers = draft.state.spec.waive.items()
    return _as_bullets([f"{draft.as_code(rule)}: {draft.as_code(why)}" for rule, why in waivers])


def _list_files(draft: Draft) -> list[str]:
    return _as_bullets([_render_file(draft, file) for file in draft.files])


def _list_turns(draft: Draft) -> list[str]:
    items = []
    for step in draft.state.list_work():
        result = run_descriptions.name_result(step, run_has_ended=True)
        name = name_work(step.number, step.attempt).capitalize()
        text = f"{name}: **{result}**, {run_descriptions.describe_distance(step.verdict)}"
        if why := run_descriptions.explain_result(step):
            text += f", {draft.as_code(why)}"
        if step.verdict and step.result != "unchanged":
            for finding in step.verdict.violations[:_MAX_FINDINGS]:
                text += f"\n  - {draft.render_finding(finding)}"
        items.append(text)
    return _as_bullets(items)


def _list_notices(draft: Draft) -> list[str]:
    # Leave out a notice that suggests `shearpin pr`. It reports an earlier failure to open the draft, so it
    # is out of date once this draft exists.
    command = f"`shearpin pr {draft.state.start.run}`"
    return _as_bullets([draft.as_code(notice) for notice in draft.state.notices if command not in notice])


_SECTIONS: dict[str, Callable[[Draft], list[str]]] = {
    "Tasks that the agent left open, in its words": _list_open_tasks,
    "The gain": _list_gain,
    "Goal": _list_goal,
    "Changes asked for since": _list_requests,
    "What and why, in the agent's words": _list_summaries,
    "Look at these first": _list_things_to_look_at,
    "Checks, before and after": _list_checks,
    "Consents": _list_consents,
    "Waived audit rules": _list_waivers,
    "Files changed": _list_files,
    "Turns": _list_turns,
    "Notices": _list_notices,
}
"""Each heading, in order, with the function that returns its Markdown items. An empty section is left out."""


def _render_closing(draft: Draft) -> str:
    text = "Whether the work is done is for a person to say"
    if draft.outcome == "passed":
        text = f"The checks say that the goal is met. {text}"
    if draft.state.start.origin.batch or draft.state.review:
        # Do not suggest `accept` if the run has been accepted or rejected already. Nor for a run on the
        # fleet, whose files are on another machine.
        return f"{text}."
    run = draft.state.start.run
    return f"{text}: `shearpin accept {run}` or `shearpin reject {run}` records it."


def _render_file(draft: Draft, file: run_descriptions.FileChange) -> str:
    return f"{draft.as_code(file.path)} {' '.join(file.size)}"


def _make_code_span(text: str) -> str:
    if text and "`" not in text:
        return f"`{text}`"
    # Use a delimiter that is longer than any run of backticks in the text, so that the text cannot close the span.
    longest_run = max(map(len, re.findall("`+", text)), default=0)
    delimiter = "`" * (longest_run + 1)
    return f"{delimiter} {text} {delimiter}"


def _as_bullets(items: Sequence[str]) -> list[str]:
    return [f"- {item}" for item in items]


def _join_items(items: Sequence[str], limit: int) -> str:
    """Join the first item and as many more as fit.

    No item is shortened, because a cut could remove the backticks that close a code span or a code block.
    """
    lines: list[str] = []
    size = 0
    for number, item in enumerate(items):
        size += len(f"{item}\n".encode())
        if lines and size > limit:
            lines.append(f"- and {format_count(len(items) - number, 'other')}")
            break
        lines.append(item)
    return "\n".join(lines).rstrip()
