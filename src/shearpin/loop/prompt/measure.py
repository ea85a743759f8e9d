"""This module writes the prompt's section on the figure of `[measure]`, and lists the ideas tried so far.

The figure is the number that the benchmark gives. Each turn tries one idea to improve it.
"""

from collections.abc import Sequence

from shearpin.core.attempts.descriptions import name_work
from shearpin.core.measuring import descriptions
from shearpin.core.measuring.spec import Measure
from shearpin.core.measuring.units import format_figure, format_share
from shearpin.core.state import RunState, Step
from shearpin.core.text import format_count, format_list, one_line, tail

TASK = (
    "Try one idea in this turn, big enough to show above the noise, and not one that is listed as tried. Run the "
    "benchmark yourself if that is quick, with any number in SHEARPIN_SEED. Name the idea in "
    "your summary's subject, which later turns see."
)
_KEPT = "A turn that passes the checks is measured against the best so far, and is kept only if its gain is proven."
_RULES = (
    "The judge picks a new SHEARPIN_SEED for each pair of samples, and starts every sample from clean files, caches "
    "and temporary folders. Do not touch the clock or a seed, store an answer between runs, move work out of the part "
    "that is timed, or skip work: the results must stay the same."
)
_MAX_IDEAS_BYTES = 2400


def explain_keeping(state: RunState) -> str:
    """Say which turns are kept."""
    slack = state.spec.budget.slack
    if not slack:
        return f"{_KEPT} Any other is reverted."
    return (
        f"{_KEPT} Up to {format_count(slack, 'turn')} without a gain stay in your files, for a later turn to build on. "
        f"You have used {state.held_count} of them. One more than that reverts them all."
    )


def render_figure(state: RunState, benchmark_files: Sequence[str]) -> str:
    measure, calibration = state.spec.measure, state.measure.calibration
    if measure is None or calibration is None:
        return ""
    unit = calibration.unit
    source = f", read with `{one_line(measure.figure, 120)}`" if measure.figure else ""
    baseline_and_noise, detectable_gain, *_ = descriptions.describe_calibration(measure, calibration)
    lines = [
        f"The benchmark is `{one_line(measure.run, 200)}`{source}; {descriptions.describe_aim(measure, unit)}.",
        f"{baseline_and_noise}; {detectable_gain}.",
    ]
    if state.best and (level := state.measure.compute_level(state.best)) is not None:
        lines.append(f"The best so far is turn {state.best}, at {format_figure(level, unit)}.")
    if benchmark_files:
        lines.append(
            f"Do not change the benchmark or its data: {one_line(format_list(benchmark_files, 8), 240)}."
        )
    lines += [*_describe_other_demands(measure), _RULES]
    return "\n\n".join(filter(None, ("# The figure", "\n".join(lines), _render_ideas(state))))


def _describe_other_demands(measure: Measure) -> list[str]:
    lines = []
    if measure.prepare:
        lines.append(f"`{one_line(measure.prepare, 120)}` runs first, and is not timed.")
    if measure.second:
        lines.append(
            f"A second figure, `{one_line(measure.second, 120)}` ({measure.second_better} is better), may get at most "
            f"{format_share(measure.second_tolerance)} worse."
        )
    if measure.held_out:
        lines.append("The final measurement uses a workload that you cannot see, so do not fit this one.")
    return lines


def _render_ideas(state: RunState) -> str:
    """List as many turns and attempts as fit. The more there are, the fewer words each gets."""
    tried = [step for step in reversed(state.list_work()) if step.result and step.result != "unchanged"]
    if not tried:
        return ""
    # Share the room equally, less about 45 bytes for each line's label, but within 50 to 200 bytes an idea.
    idea_length = min(max(_MAX_IDEAS_BYTES // len(tried) - 45, 50), 200)
    lines, size = ["## What was tried, the latest first\n"], 0
    for number, step in enumerate(tried):
        name = name_work(step.number, step.attempt).capitalize()
        line = f"- {name}, {step.result}, {_describe_measurement(state, step)}: {_describe_idea(step, idea_length)}"
        size += len(line.encode()) + 1
        if size > _MAX_IDEAS_BYTES:
            lines.append(f"- and {format_count(len(tried) - number, 'earlier idea')}")
            break
        lines.append(line)
    return "\n".join(lines)


def _describe_measurement(state: RunState, step: Step) -> str:
    measured = state.get_measured(step)
    if step.verdict and step.verdict.violations:
        return step.verdict.violations[0].rule
    if measured is None and step.verdict and step.verdict.passed:
        return "not measured"
    if measured is None or measured.comparison is None:
        return "checks fail"
    return descriptions.describe_change(measured.comparison, descriptions.get_unit(state))


def _describe_idea(step: Step, limit: int) -> str:
    """Remind the agent of what a turn tried. The text is never used as evidence.

    Use the subject of the agent's summary. Without a summary, use the last line of its last message. If
    there is no message either, list the files that it changed.
    """
    assert step.end
    if step.end.summary:
        return one_line(step.end.summary.partition("\n")[0], limit)
    if last_line := step.end.last_words.strip().rpartition("\n")[2]:
        return one_line(tail(last_line, 400), limit)
    return one_line(f"changed {format_list(list(step.end.changes))}", limit)
