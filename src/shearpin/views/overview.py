"""This module formats the opening of a run's report: its outcome, its goal and its figures."""

from collections.abc import Iterator

from rich.text import Text

from shearpin.core import run_descriptions
from shearpin.core.exam import descriptions as exam_descriptions
from shearpin.core.goal import status as goal_status
from shearpin.core.measuring.descriptions import describe_figure
from shearpin.core.state import RunState
from shearpin.core.summary import Run
from shearpin.core.text import format_count, one_line
from shearpin.views import advice, phrases
from shearpin.views.lines import format_field, format_field_list, format_line
from shearpin.views.tally import count_refusals, count_warnings


def format_overview(state: RunState, run: Run) -> Iterator[Text]:
    outcome = format_line(
        (run.outcome.upper(), f"bold {phrases.choose_colour(run.outcome)}"), f"  {run.reason}"
    )
    warning_count, refusal_count = count_warnings(state), count_refusals(state)
    if warning_count or refusal_count:
        tally = f"{format_count(warning_count, 'warning')}, {format_count(refusal_count, 'refusal')}"
        outcome += format_line((f"  ({tally})", "yellow"))
    yield outcome
    yield from map(format_line, advice.list_remarks(state, run))
    yield format_line()
    yield format_field("Run", run.run)
    yield format_field("Goal", one_line(run.goal, 300))
    best = state.steps[state.best].verdict
    yield from format_field_list("Asked", [one_line(text, 300) for text in run.requests])
    yield from format_field_list(
        "Advice", [f"{one_line(steer.text, 300)} ({steer.usage})" for steer in run.steers]
    )
    if state.spec.measure:
        yield from format_field_list("Figure", describe_figure(state))
    elif best and state.turns and goal_status.has_checkable_goal(state):
        first = phrases.describe_distance(state.steps[0].verdict).removeprefix("distance ")
        change = f", from {first}  {phrases.draw_trend(state)}" if best.checks or best.exam else ""
        yield format_field("Best", f"{phrases.describe_distance(best)}{change}")
    if exam_descriptions.has_passing_work(state):
        yield format_field("Rests on", exam_descriptions.describe_basis_of_pass(state))
    elif exam := exam_descriptions.describe_exam(state):
        yield format_field("Exam", exam)
    yield format_field("Spend", run_descriptions.describe_effort(state))
    if state.delivery:
        yield format_field("Branch", phrases.describe_branch(state.delivery))
    if state.delivery and state.delivery.draft is not None:
        # `draft` is the pull request's address. It is empty if the tool that opened it printed none.
        yield format_field("Draft", state.delivery.draft or "opened")
    if state.review:
        yield format_field("Review", phrases.describe_review(state.review))
