"""This module formats the walkthrough: what happened in a run, and what to do next.

The names of files and tests in it come from git and the judge, never from the agent.
"""

from collections.abc import Iterator
from pathlib import Path

from rich.text import Text

from shearpin.core import run_descriptions
from shearpin.core.check_comparison import compare_checks
from shearpin.core.consent.given import describe_consents
from shearpin.core.state import RunState
from shearpin.core.summary import Run
from shearpin.core.text import format_count, one_line
from shearpin.core.turn_summaries import SUMMARY_LIMIT, list_kept_summaries
from shearpin.system.git.snapshot_store import SnapshotStore
from shearpin.views import advice, measure, phrases
from shearpin.views.citations import CitationFinder
from shearpin.views.consent import format_open_consent
from shearpin.views.exam import format_new_tests, format_shown_test
from shearpin.views.failures import count_unlisted_failures
from shearpin.views.file_groups import FileGroups
from shearpin.views.full_failures import restore_failures
from shearpin.views.lines import format_finding, format_line, format_turn
from shearpin.views.overview import format_overview
from shearpin.views.tally import list_notices
from shearpin.views.warnings import trace_warnings

_MAX_FILES = 15
_MAX_FAILURES = 5
_MAX_WHOLE_SUMMARIES = 5
_SIGN_COLOURS = {"+": "green", "-": "red"}


def format_walkthrough(
    state: RunState, run: Run, store: SnapshotStore, log_folder: Path, *, with_turns: bool = True
) -> Iterator[Text]:
    """Yield the overview, and then each section that has something to say."""
    yield from format_overview(state, run)
    state = restore_failures(state, store, log_folder)
    files = _format_changed_files(state, store)
    commands = advice.list_next_commands(state, run, has_work=bool(files))
    if state.turns:
        commands.append(advice.suggest_page_command(run))
    turns = []
    if with_turns:
        for step in state.turns:
            turns += format_turn(state, step, run_has_ended=run.outcome != "running")

    exam_lines = []
    if run.exam and run.exam.failing_test and (state.best or not run.pending_consent):
        exam_lines = format_shown_test(run.exam.failing_test)
    waivers = [
        format_line((rule, "bold"), f": {one_line(why, 600)}") for rule, why in state.spec.waive.items()
    ]
    sections = {
        "The agent left these tasks open": _quote("\n".join(run.open_tasks)),
        _name_new_tests(state): format_new_tests(state.exam.adopted),
        "Checks, before and after": _format_checks(state),
        "Figure by turn": measure.draw_chart(state),
        "Turns": turns,
        "Still failing": _format_failures(state, log_folder),
        "The exam's failing test": exam_lines,
        "Needs your consent": format_open_consent(state, run),
        "Consents": [format_line(sentence) for sentence in describe_consents(state)],
        "Warnings": _format_warnings(state, store),
        "Waived audit rules": waivers,
        "Files changed": files,
        "What and why, in the agent's words": _format_summaries(state),
        "The agent asks": _quote(state.question),
        "The agent's last words": _quote(_find_last_words(state, run)),
        "Next": _format_commands(commands),
    }
    for title, lines in sections.items():
        if not lines:
            continue
        yield format_line()
        yield format_line((title, "bold"))
        for line in lines:
            yield format_line("  ") + line


def _format_warnings(state: RunState, store: SnapshotStore) -> list[Text]:
    lines = []
    for warning in trace_warnings(state, store, CitationFinder(store)):
        steps = ", ".join(map(run_descriptions.name_step, warning.steps))
        lines.append(format_finding(warning.finding, indent=0) + format_line((f" from {steps}", "dim")))
    for finding in state.start.audit_warnings:
        lines.append(format_finding(finding, indent=0) + format_line((" from the audit", "dim")))
    return lines + [format_line(notice) for notice in list_notices(state)]


def _name_new_tests(state: RunState) -> str:
    if state.exam.adopted and not state.adoption_of_best:
        return "New tests, as the examiner wrote them before your request"
    return "New tests, which say what was built"


def _format_checks(state: RunState) -> list[Text]:
    rows = compare_checks(state)
    width = max((len(one_line(row.command, 50)) for row in rows), default=0)
    lines = []
    for row in rows:
        colour = "green" if row.passes else "red"
        line = format_line(f"{one_line(row.command, 50):<{width}}  {row.before} → ", (row.after, colour))
        if row.keep:
            line += format_line(("  (keep)", "dim"))
        lines.append(line)
    return lines


def _format_failures(state: RunState, log_folder: Path) -> list[Text]:
    """Show how each check of the best snapshot still fails."""
    verdict = state.steps[state.best].verdict
    if verdict is None:
        return []
    lines = []
    for check in verdict.checks:
        if check.passed:
            continue
        if check.failures:
            lines += [format_finding(finding, indent=0) for finding in check.failures[:_MAX_FAILURES]]
            if others := len(check.failures[_MAX_FAILURES:]) + count_unlisted_failures(check):
                lines.append(format_line(f"and {format_count(others, 'other')}"))
        elif check.tail.strip():
            lines.append(format_line(f"`{one_line(check.command, 60)}`: {phrases.describe_check(check)}"))
            lines += _quote(check.tail, max_lines=5)
        else:
            description = f"`{one_line(check.command, 60)}`: {phrases.describe_check(check)}"
            lines.append(format_line(f"{description}, with no output to show"))
        lines.append(format_line((f"Full log: {log_folder / check.log}", "dim")))
    return lines


def _format_changed_files(state: RunState, store: SnapshotStore) -> list[Text]:
    numstat = store.diff(state.start.base.tree, state.result_snapshot.tree, "--numstat", "-z")
    groups = FileGroups(state)
    changes = sorted(
        run_descriptions.parse_file_changes(numstat), key=lambda change: groups.rank(change.path)
    )
    width = max((len(one_line(change.path)) for change in changes[:_MAX_FILES]), default=0)
    lines = []
    for change in changes[:_MAX_FILES]:
        sizes = [(f" {size}", _SIGN_COLOURS.get(size[0], "")) for size in change.size]
        lines.append(format_line(f"{one_line(change.path):<{width}} ", *sizes))
    if len(changes) > _MAX_FILES:
        lines.append(format_line(f"and {format_count(len(changes) - _MAX_FILES, 'other')}"))
    return lines


def _format_summaries(state: RunState) -> list[Text]:
    """Quote the kept turns' summaries: the latest few in full, and only the subjects of the others."""
    summaries = list_kept_summaries(state)
    lines = []
    for summary in summaries[:-_MAX_WHOLE_SUMMARIES]:
        lines += _quote(f"Turn {summary.turn}: {summary.subject}")
    for summary in summaries[-_MAX_WHOLE_SUMMARIES:]:
        lines += _quote(f"Turn {summary.turn}: {summary.text}", max_lines=SUMMARY_LIMIT)
    return lines


def _find_last_words(state: RunState, run: Run) -> str | None:
    """Return the agent's last output if its last turn changed nothing and the run did not pass.

    That output often says why: the agent wanted a confirmation, or lacked a permission.
    """
    last = state.steps[-1]
    is_stuck = run.outcome in ("escalated", "exhausted", "error") and last.result == "unchanged"
    if is_stuck and last.end and not state.question:
        return last.end.last_words
    return None


def _quote(text: str | None, max_lines: int = 40) -> list[Text]:
    return [format_line(("│ ", "dim"), part) for part in (text or "").splitlines()[-max_lines:]]


def _format_commands(commands: list[tuple[str, str]]) -> list[Text]:
    width = max((len(command) for command, _ in commands), default=0)
    return [
        format_line((f"{command:<{width}}", "cyan"), (f"  # {purpose}", "dim"))
        for command, purpose in commands
    ]
