"""Show a batch's runs as a table.

A tick is one round of a standing loop, which is a spec that repeats.
"""

from collections import Counter
from collections.abc import Sequence

from shearpin.core import run_descriptions
from shearpin.core.measuring.descriptions import describe_ends
from shearpin.core.text import format_count, format_list, format_number, one_line
from shearpin.core.usage import Usage
from shearpin.fleet.batch_summary import NOT_STARTED, RepoRun
from shearpin.views.status_table import format_table

_HEADINGS = ("REPOSITORY", "OUTCOME", "TURNS", "DISTANCE", "COST", "RESULT")
_MAX_NOTICES = 10


def format_runs_table(runs: Sequence[RepoRun]) -> str:
    return format_table(_HEADINGS, [format_cells(run) for run in runs])


def format_cells(run: RepoRun) -> tuple[str, ...]:
    turn_count = run.judged_turns
    if run.unjudged_turn is not None:
        turn_count += 1
    turns = distance = cost = "-"
    has_baseline = bool(run.base)
    if has_baseline:
        turns = str(turn_count)
        distance = f"{_format_distance(run.baseline_distance)} → {_format_distance(run.distance)}"
        if run.measure:
            distance = describe_ends(run.measure)
    if run.usage.cost is not None:
        cost = run_descriptions.describe_cost(run.usage)
    elif turn_count:
        cost = "?"
    return one_line(run.repo, 500), describe_outcome(run), turns, distance, cost, describe_result(run)


def _format_distance(distance: float | None) -> str:
    return "?" if distance is None else format_number(distance)


def describe_outcome(run: RepoRun) -> str:
    """Return the word for the OUTCOME column.

    A tick that started no run shows whether its checks passed ("green") or failed ("red").
    """
    if run.outcome == "passed" and run.cause in ("red", "green"):
        return run.cause
    if run.phase in ("queued", "skipped"):
        return run.phase
    return run.outcome


def describe_result(run: RepoRun) -> str:
    """Return the text for the RESULT column: why the run ended, where its work is, and what was refused."""
    work = run.pull_request or run.branch or ""
    reason = one_line(run.reason.removeprefix(NOT_STARTED), 240)
    if run.worker and (run.phase == "working" or run.outcome == "error"):
        reason += f" (on {one_line(run.worker, 60)})"
    if work and describe_outcome(run) == "passed":
        reason = ""
    return "; ".join(filter(None, (reason, one_line(work), _describe_refused_turns(run))))


def _describe_refused_turns(run: RepoRun) -> str:
    refused = [turn for turn in run.turns if turn.broke_boundary]
    if not refused:
        return ""
    text = f"{format_count(len(refused), 'turn')} refused"
    # A long run's old turns are left out to save room. Refused turns are dropped only after all the other old
    # turns, and the latest turn always stays. So the count can be too low only if every old turn that remains
    # is a refused one.
    if run.turns_left_out and len(refused) >= len(run.turns) - 1:
        text = f"at least {text}"
    rules = list(dict.fromkeys(turn.findings[0].rule for turn in refused if turn.findings))
    if rules:
        text += f" ({one_line(format_list(rules))})"
    return text


def describe_totals(runs: Sequence[RepoRun]) -> str:
    """Return a line such as `3 passed, 1 error; $1.20`."""
    outcomes = Counter(map(describe_outcome, runs))
    text = ", ".join(f"{count:,} {outcome}" for outcome, count in outcomes.most_common())
    usage = sum((run.usage for run in runs), Usage())
    if usage.cost is None:
        return text
    text += f"; {run_descriptions.describe_cost(usage)}"
    unknown_costs = sum(run.usage.cost is None and bool(run.turns) for run in runs)
    if unknown_costs:
        text += f", and {unknown_costs:,} of unknown cost"
    return text


def list_notices(runs: Sequence[RepoRun]) -> list[str]:
    """Return each notice once. The rarest come first, since a notice that every run has is seldom important."""
    repos_by_notice: dict[str, list[str]] = {}
    for run in runs:
        for notice in run.notices:
            repos_by_notice.setdefault(one_line(notice, 400), []).append(one_line(run.repo))
    lines = []
    for notice, repos in sorted(repos_by_notice.items(), key=lambda item: len(item[1])):
        where = repos[0] if len(repos) == 1 else f"{len(repos):,} repositories"
        lines.append(f"Note, {where}: {notice}")
    if len(lines) > _MAX_NOTICES:
        return [*lines[:_MAX_NOTICES], f"--json has {len(lines) - _MAX_NOTICES:,} more."]
    return lines
