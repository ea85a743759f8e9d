"""This module builds the lines that a person sees of a run.

Text from agents and checks must stay text. So every line is a rich `Text`, never markup, and has its control
codes removed.
"""

from collections.abc import Iterable

from rich.console import Console
from rich.text import Text

from shearpin.core import events as ev
from shearpin.core.attempts.descriptions import describe_division, name_work
from shearpin.core.backoff import find_reason_to_spare_quota
from shearpin.core.durations import format_duration
from shearpin.core.findings import Finding
from shearpin.core.measuring.descriptions import describe_aim
from shearpin.core.run_descriptions import describe_checks, name_result
from shearpin.core.spec import AgentSpec
from shearpin.core.state import RunState, Step
from shearpin.core.text import format_count, format_list, one_line, strip_controls
from shearpin.views import phrases
from shearpin.views.exam import describe_exam_event
from shearpin.views.failures import describe_failure, list_breakages
from shearpin.views.measure import describe_measure_event
from shearpin.views.streams import get_output_stream

_MAX_FINDINGS = 3
_LABEL_WIDTH, _RESULT_WIDTH = 9, 11
"""The widths of the first two columns. The second holds a turn's result, such as `reverted`."""
_ATTEMPT_WIDTH = 13
"""The width of the first column in an attempt's line, which is indented."""


def make_console(stderr: bool = False, plain: bool = False) -> Console:
    """Return a console. A `plain` one has no colours and no live panel, even on a terminal."""
    file = get_output_stream(stderr)
    # Set `force_terminal` explicitly, so that a variable such as FORCE_COLOR cannot put a live view into a log file.
    return _Console(
        file=file,
        force_terminal=file.isatty() and not plain,
        markup=False,
        highlight=False,
        emoji=False,
        soft_wrap=True,
    )


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Stop printing instead of exiting, as rich would. A run must not end because its output's reader has gone."""
        self.quiet = True


def format_line(*parts: str | tuple[str, str]) -> Text:
    """Join parts into one line. Each part is plain text, or a pair of text and a rich style."""
    line = Text()
    for part in parts:
        if isinstance(part, str):
            line.append(strip_controls(part))
        else:
            text, style = part
            line.append(strip_controls(text), style)
    return line


def format_field(label: str, value: str) -> Text:
    return format_line((f"{label:<{_LABEL_WIDTH}}", "bold"), value)


def format_field_list(label: str, values: Iterable[str]) -> list[Text]:
    """Return a line for each value, with the label on the first line only."""
    lines = []
    for value in values:
        lines.append(format_field(label, value))
        label = ""
    return lines


def format_finding(finding: Finding, indent: int) -> Text:
    line = format_line(" " * indent)
    if finding.severity == "warning":
        line += format_line(("warning: ", "yellow"))
    if finding.place:
        line += format_line((f"{one_line(finding.place)}: ", "bold"))
    message = one_line(describe_failure(finding), 240 + len(finding.subject or ""))
    return line + format_line(message, (f" [{finding.rule}]", "dim"))


def format_turn(state: RunState, step: Step, run_has_ended: bool = False) -> list[Text]:
    """Return the lines that show a turn.

    The first gives its result. The next name the first few boundaries, tests or checks that it broke.
    Then come the lines of its attempts.
    """
    lines = [_format_result(f"Turn {step.number}", step, run_has_ended), *_format_broken(state, step)]
    for attempt in step.list_attempts():
        line = _format_result(f"  Attempt {attempt.attempt}", attempt, run_has_ended)
        line.append(f"  ({one_line(phrases.describe_attempt(state, attempt), 60)})", "dim")
        lines.append(line)
        if attempt.attempt not in step.chosen:
            lines += _format_broken(state, attempt)
    return lines


def _format_result(label: str, step: Step, run_has_ended: bool) -> Text:
    result = name_result(step, run_has_ended)
    line = format_line(
        f"{label:<{_ATTEMPT_WIDTH if step.attempt else _LABEL_WIDTH}}",
        (f"{result:<{_RESULT_WIDTH}}", phrases.choose_colour(result)),
        f"{phrases.describe_own_distance(step):<12}  ",
        phrases.explain_turn(step),
    )
    line.rstrip()
    return line


def _format_broken(state: RunState, step: Step) -> list[Text]:
    if not step.verdict or step.result == "unchanged":
        return []
    broken = step.verdict.violations
    broken += [failure for breakage in list_breakages(state, step) for failure in breakage.failures]
    indent = _ATTEMPT_WIDTH if step.attempt else _LABEL_WIDTH
    lines = [format_finding(finding, indent) for finding in broken[:_MAX_FINDINGS]]
    if len(broken) > _MAX_FINDINGS:
        lines.append(format_line(" " * indent, f"and {format_count(len(broken) - _MAX_FINDINGS, 'other')}"))
    return lines


def format_event(event: ev.Event | ev.Activity, state: RunState) -> list[Text]:
    """Return the lines that a run's output shows for an event. Many events have none."""
    if isinstance(event, ev.ExamEvent):
        return format_field_list("Exam", describe_exam_event(event))
    if isinstance(event, ev.MeasureEvent):
        return format_field_list("Figure", describe_measure_event(event, state))
    match event:
        case ev.Started() | ev.Resumed():
            return _format_opening(state, event.conditions, resumed=isinstance(event, ev.Resumed))
        case ev.Noticed():
            return [format_field("Note", event.message)]
        case ev.Judged(turn=0) if not event.verdict.results:
            return [format_line()]
        case ev.Judged(turn=0):
            distance, states = phrases.describe_distance(event.verdict), describe_checks(event.verdict)
            if event.verdict.exam:
                # The baseline has been judged a second time, with the exam, and its checks were shown before.
                states = f"the exam has {format_count(event.verdict.failing_exam_count, 'failing test')}"
            return [
                format_line(),
                format_field("Baseline", f"{'':<{_RESULT_WIDTH}}{distance:<12}  {states}"),
            ]
        case ev.Settled():
            return format_turn(state, state.steps[event.turn])
        case ev.AttemptsStarted():
            return [format_field("Agents", f"turn {event.turn} has {describe_division(state.steps[-1])}")]
        case ev.TurnStarted() if len(state.spec.agent) > 1 and _is_change_of_agent(state):
            return [format_field("Agent", f"{state.get_agent_name(event.agent)} takes turn {event.turn}")]
        case ev.TurnEnded(ending="set back") if len(state.spec.agent) > 1:
            if event.setback:
                return [format_field("Setback", event.setback.message)]
            return [format_field("Setback", find_reason_to_spare_quota(state.spec.budget, event.quota) or "")]
        case ev.WaitStarted():
            span = format_duration(round(max(event.until - event.at, 0)))
            return [
                format_field(
                    "Waiting", f"{span}, until {phrases.format_local_time(event.until)}; {event.why}"
                )
            ]
        case ev.Consented():
            files = one_line(format_list(list(event.files)), 300)
            return [
                format_field("Consent", f"to {name_work(event.turn, event.attempt)}'s changes to {files}")
            ]
        case ev.Steered():
            return [format_field("Advice", one_line(event.text, 300))]
        case ev.Retired():
            return [format_field("Agent", f"giving up on {state.get_agent_name(event.agent)}: {event.why}")]
        case _:
            return []


def _is_change_of_agent(state: RunState) -> bool:
    return state.steps[-1].agent != state.steps[-2].agent


def _format_opening(state: RunState, conditions: ev.MachineConditions, resumed: bool) -> list[Text]:
    spec = state.spec
    lines = [
        format_field("Run", f"{state.start.run}, {_describe_origin(state, resumed)}"),
        format_field("Budget", phrases.describe_limits(spec.budget)),
        format_field("", phrases.describe_turn_limits(spec.budget)),
        format_field("Goal", one_line(spec.goal, 300)),
    ]
    label = "Agent"
    for agent, agent_spec in zip(conditions.agents, spec.agent, strict=False):
        lines.append(format_field(label, _describe_agent(agent.name, agent_spec, resumed)))
        if agent.billing:
            lines.append(format_field("Billing", one_line(agent.billing)))
        label = "Fallback"
    if spec.parallel > 1:
        lines.append(format_field("Parallel", f"up to {spec.parallel} attempts in each turn"))
    sandbox = f"{conditions.sandbox_program}, for the agent and the checks" if conditions.sandboxed else "off"
    lines.append(format_field("Sandbox", sandbox))
    if spec.network is not None:
        reachable = " and ".join(filter(None, [", ".join(spec.network), "the agent's model service"]))
        lines.append(format_field("Network", one_line(f"only {reachable}", 300)))
    done = [one_line(check.label) for check in spec.done]
    if state.start.origin.found_checks:
        done = ["when tests that a second agent writes from the goal pass"]
    if spec.measure:
        lines.append(format_field("Measure", f"{one_line(spec.measure.run)}; {describe_aim(spec.measure)}"))
    elif not done:
        done = ["when the agent has finished; no check proves this goal"]
    lines += format_field_list("Done", done)
    lines += format_field_list("Keep", [one_line(check.label) for check in spec.keep])
    return lines + format_field_list("Asked", [one_line(request.text, 300) for request in state.requests])


def _describe_origin(state: RunState, resumed: bool) -> str:
    if resumed:
        return f"resumed after {format_count(len(state.turns), 'turn')}"
    origin = f"from {state.start.base.commit[:7]}"
    if state.start.uncommitted:
        origin += ", which holds your uncommitted work"
    return origin


def _describe_agent(name: str, agent_spec: AgentSpec, resumed: bool) -> str:
    if name == "command":
        return one_line(agent_spec.command or "", 100)
    description = name
    if agent_spec.model:
        description += f", model {agent_spec.model}"
    was_chosen_by_user = agent_spec.use or agent_spec.command or agent_spec.acp
    if not was_chosen_by_user and not resumed:
        description += " (found on PATH; --agent picks another)"
    return description
