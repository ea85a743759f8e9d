"""The walkthrough: what happened in a run, and what to do next. Its names come from git and the judge."""

from collections.abc import Iterator
from pathlib import Path

from rich.text import Text

from shearpin.core import run_descriptions
from shearpin.core.state import RunState
from shearpin.core.summary import Run
from shearpin.core.text import counted, one_line
from shearpin.system.git.snapshot_store import SnapshotStore
from shearpin.views import advice, phrases
from shearpin.views.checks import comparisons
from shearpin.views.lines import field, finding_line, line, turn_lines

_MOST_FILES = 15
_MOST_FAILURES = 5
_SIGNS = {"+": "green", "-": "red"}


def walkthrough(
    state: RunState, run: Run, store: SnapshotStore, folder: Path, *, turns: bool = True
) -> Iterator[Text]:
    """`turns` is false where they have just been printed, one by one."""
    yield from overview(state, run)
    files = _files(state, store)
    commands = advice.next_commands(state, run, has_work=bool(files))
    commands += [advice.page_command(run)] if state.turns else []
    sections = {
        "Checks, before and after": _checks(state),
        "Turns": [text for step in state.turns for text in turn_lines(step, run.outcome != "running")]
        if turns
        else [],
        "Still failing": _failures(state, folder),
        "Warnings": [
            *(finding_line(each, 0) for each in run_descriptions.warnings(state)),
            *map(line, state.notices),
        ],
        "Waived audit rules": [
            line((rule, "bold"), f": {one_line(why, 600)}") for rule, why in state.spec.waive.items()
        ],
        "Files changed": files,
        "The agent asks": _quoted(state.question),
        "The agent's last words": _quoted(_last_words(state, run)),
        "Next": _commands(commands),
    }
    for title, lines in sections.items():
        if lines:
            yield from (line(), line((title, "bold")), *(line("  ") + text for text in lines))


def overview(state: RunState, run: Run) -> Iterator[Text]:
    yield line((run.outcome.upper(), f"bold {phrases.style(run.outcome)}"), f"  {run.reason}")
    yield from map(line, advice.remarks(state, run))
    yield line()
    yield field("Run", run.run)
    yield field("Goal", one_line(run.goal, 300))
    best = state.steps[state.best].verdict
    if best and state.turns:
        first = phrases.distance(state.steps[0].verdict).removeprefix("distance ")
        yield field("Best", f"{phrases.distance(best)}, from {first}  {phrases.trend(state)}")
    yield field("Spend", run_descriptions.effort(state))
    if state.delivery:
        yield field("Branch", phrases.branch(state.delivery))
    if state.delivery and state.delivery.draft is not None:
        yield field("Draft", state.delivery.draft or "opened")
    if state.review:
        yield field("Review", phrases.decision(state.review))


def _checks(state: RunState) -> list[Text]:
    rows = comparisons(state)
    width = max((len(one_line(row.command, 50)) for row in rows), default=0)
    return [
        line(
            f"{one_line(row.command, 50):<{width}}  {row.before} → ",
            (row.after, "green" if row.passes else "red"),
            ("  (keep)" if row.keep else "", "dim"),
        )
        for row in rows
    ]


def _failures(state: RunState, folder: Path) -> list[Text]:
    verdict, lines = state.steps[state.best].verdict, []
    for check in (check for check in (verdict.checks if verdict else ()) if not check.passed):
        lines += [finding_line(finding, 0) for finding in check.failures[:_MOST_FAILURES]]
        lines += [] if check.failures else _quoted(check.tail, 5)
        lines.append(line((f"Full log: {folder / check.log}", "dim")))
    return lines


def _files(state: RunState, store: SnapshotStore) -> list[Text]:
    ends = state.start.base.tree, state.snapshot(state.best).tree
    rows = run_descriptions.file_changes(store.diff(*ends, "--numstat", "-z"))
    width = max((len(one_line(row.path)) for row in rows[:_MOST_FILES]), default=0)
    lines = [
        line(f"{one_line(path):<{width}} ", *((f" {part}", _SIGNS.get(part[0], "")) for part in size))
        for path, size in rows[:_MOST_FILES]
    ]
    return lines + ([line(f"and {counted(len(rows) - _MOST_FILES, 'other')}")] if rows[_MOST_FILES:] else [])


def _last_words(state: RunState, run: Run) -> str | None:
    """They often say why an agent did nothing: it wanted a confirmation, or lacked a permission."""
    last = state.steps[-1]
    stuck = run.outcome in ("escalated", "exhausted", "error") and last.result == "unchanged"
    return last.end.last_words if last.end and stuck and not state.question else None


def _quoted(text: str | None, most: int = 40) -> list[Text]:
    return [line(("│ ", "dim"), part) for part in (text or "").splitlines()[-most:]]


def _commands(commands: list[tuple[str, str]]) -> list[Text]:
    width = max((len(command) for command, _ in commands), default=0)
    return [line((f"{command:<{width}}", "cyan"), (f"  # {purpose}", "dim")) for command, purpose in commands]
