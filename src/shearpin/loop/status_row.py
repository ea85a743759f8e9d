"""This module builds a run's row, for the table of `status` and the list of the live page."""

from shearpin.core.consent.offers import list_offers
from shearpin.core.goal.status import has_checkable_goal
from shearpin.core.measuring.descriptions import describe_ends
from shearpin.core.measuring.records import MeasureSummary
from shearpin.core.run_descriptions import describe_cost, describe_phase
from shearpin.core.state import RunState
from shearpin.core.summary import Run
from shearpin.core.text import format_number, one_line
from shearpin.system.status_cache import StatusRow


def build_status_row(state: RunState, run: Run) -> StatusRow:
    spend = "?"
    if run.usage.cost is not None:
        spend = describe_cost(run.usage)
    review: str = run.review
    has_work = state.snapshot(state.best).tree != state.start.base.tree
    if review == "pending" and (run.outcome == "running" or not has_work):
        # There is nothing to accept, or nothing yet.
        review = "-"
    outcome: str = run.outcome
    reason = run.reason
    if outcome == "running":
        phase, reason = describe_phase(state)
        outcome = f"running ({phase})"
    distances = f"{_format_distance(run.baseline_distance)} → {_format_distance(run.distance)}"
    progress = f"distance {distances}"
    if run.measure:
        distances = describe_ends(run.measure)
        progress = f"figure {describe_ends(_add_provisional_best(state, run))}"
    has_progress = state.steps[0].verdict is not None and has_checkable_goal(state)
    cells = [run.run, outcome, review, str(len(state.turns)), distances, spend, one_line(run.goal, 50)]
    return StatusRow(
        at=state.start.at,
        repo=run.repo,
        cells=cells,
        goal=one_line(run.goal, 200),
        reason=one_line(reason, 240),
        progress=progress if has_progress else "",
        need=_find_need(state, run, has_work),
    )


def _format_distance(distance: float | None) -> str:
    if distance is None:
        return "?"
    return format_number(distance)


def _add_provisional_best(state: RunState, run: Run) -> MeasureSummary:
    """Return the summary of the run's measurements, with a provisional best figure if the run is still
    going.

    The final measurement is made only at the end. Until then, use the figure that was measured for the
    best turn, as the terminal's progress panel does.
    """
    assert run.measure
    if run.outcome != "running" or run.measure.best is not None:
        return run.measure
    return run.measure.model_copy(update={"best": state.measure.compute_level(state.best)})


def _find_need(state: RunState, run: Run, has_work: bool) -> str:
    """Return what the run waits for from a person, or "" if nothing. A fleet's runs are reviewed on their forge."""
    if run.outcome == "running" or run.review != "pending" or state.start.origin.batch:
        return ""
    if run.outcome != "passed" and list_offers(state):
        return "consent"
    if state.question:
        return "answer"
    if run.outcome not in ("passed", "stopped") and run.cause != "agent-finished":
        return "decide"
    return "review" if has_work else ""
