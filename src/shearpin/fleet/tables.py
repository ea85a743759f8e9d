"""A batch's runs as a table."""

from collections import Counter
from collections.abc import Sequence

from shearpin.core import run_descriptions
from shearpin.core.text import counted, figure, listed, one_line
from shearpin.core.usage import Usage
from shearpin.fleet.batch_summary import NOT_STARTED, RepoRun
from shearpin.views.status_table import format_table

_HEADINGS = ("REPOSITORY", "OUTCOME", "TURNS", "DISTANCE", "COST", "RESULT")
_MOST_NOTES = 10


def runs_table(runs: Sequence[RepoRun]) -> str:
    return format_table(_HEADINGS, [cells(run) for run in runs])


def cells(run: RepoRun) -> tuple[str, ...]:
    ends = ("?" if each is None else figure(each) for each in (run.baseline_distance, run.distance))
    began, turns = bool(run.base), run.judged_turns + (run.unjudged_turn is not None)
    cost = run_descriptions.cost(run.usage) if run.usage.cost is not None else "?" if turns else "-"
    distance = " → ".join(ends) if began else "-"
    return one_line(run.repo, 500), word(run), str(turns) if began else "-", distance, cost, result(run)


def word(run: RepoRun) -> str:
    """A tick with no run due has `passed`, so it shows what it found."""
    if run.outcome == "passed" and run.cause in ("red", "green"):
        return run.cause
    return run.phase if run.phase in ("queued", "skipped") else run.outcome


def result(run: RepoRun) -> str:
    work, reason = run.pull_request or run.branch, one_line(run.reason.removeprefix(NOT_STARTED), 240)
    if run.worker and (run.phase == "working" or run.outcome == "error"):
        reason += f" (on {one_line(run.worker, 60)})"
    refused = [turn for turn in run.turns if turn.broke_boundary]
    rules = listed(list(dict.fromkeys(turn.findings[0].rule for turn in refused if turn.findings)))
    at_least = "at least " if run.turns_left_out and len(refused) >= len(run.turns) - 1 else ""
    parts = (
        "" if work and word(run) == "passed" else reason,
        one_line(work or ""),
        f"{at_least}{counted(len(refused), 'turn')} refused{rules and f' ({one_line(rules)})'}"
        if refused
        else "",
    )
    return "; ".join(filter(None, parts))


def tally(runs: Sequence[RepoRun]) -> str:
    """`3 passed, 1 error; $1.20`."""
    counts = ", ".join(f"{count:,} {name}" for name, count in Counter(map(word, runs)).most_common())
    usage = sum((run.usage for run in runs), Usage())
    unpriced = sum(run.usage.cost is None and bool(run.turns) for run in runs)
    if usage.cost is None:
        return counts
    return f"{counts}; {run_descriptions.cost(usage)}" + (
        f", and {unpriced:,} of unknown cost" if unpriced else ""
    )


def notes(runs: Sequence[RepoRun]) -> list[str]:
    """Each notice once, the rarest first, since what every run says is seldom news."""
    said: dict[str, list[str]] = {}
    for run in runs:
        for notice in run.notices:
            said.setdefault(one_line(notice, 400), []).append(one_line(run.repo))
    lines = [
        f"Note, {repos[0] if len(repos) == 1 else f'{len(repos):,} repositories'}: {notice}"
        for notice, repos in sorted(said.items(), key=lambda pair: len(pair[1]))
    ]
    rest = len(lines) - _MOST_NOTES
    return lines[:_MOST_NOTES] + [f"--json has {rest:,} more."] * (rest > 0)
