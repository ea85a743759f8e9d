"""Lines for a person. All text goes out as `Text`, never as markup, and without control codes."""

from rich.console import Console
from rich.text import Text

from shearpin.core import events as ev
from shearpin.core.backoff import off_limits
from shearpin.core.durations import show_duration
from shearpin.core.findings import Finding
from shearpin.core.spec import AgentSpec
from shearpin.core.state import RunState, Step
from shearpin.core.text import counted, one_line, plain
from shearpin.views import phrases
from shearpin.views.streams import stream

_MOST_FINDINGS = 3


def console(stderr: bool = False) -> Console:
    file = stream(stderr)
    # FORCE_COLOR and its kin must not put a live view into a log file.
    return _Console(
        file=file,
        force_terminal=file.isatty(),
        markup=False,
        highlight=False,
        emoji=False,
        soft_wrap=True,
    )


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """rich would exit. A reader that has gone is no reason to end a run."""
        self.quiet = True


def line(*parts: str | tuple[str, str]) -> Text:
    return Text.assemble(
        *(plain(part) if isinstance(part, str) else (plain(part[0]), part[1]) for part in parts)
    )


def field(label: str, value: str) -> Text:
    return line((f"{label:<9}", "bold"), value)


def finding_line(finding: Finding, indent: int) -> Text:
    place = f"{one_line(finding.place)}: " if finding.place else ""
    mark = ("warning: ", "yellow") if finding.severity == "warning" else ""
    return line(
        " " * indent, mark, (place, "bold"), one_line(finding.message, 240), (f" [{finding.rule}]", "dim")
    )


def turn_lines(step: Step, ended: bool = False) -> list[Text]:
    result = "reverted" if ended and step.result == "held" else step.result or "unjudged"
    aside = phrases.aside(step)
    head = line(
        f"Turn {step.number:<4}",
        (f"{result:<11}", phrases.style(result)),
        f"{phrases.distance(step.verdict):<12}  ",
        aside,
    )
    head.rstrip()
    found = step.verdict.violations if step.verdict and result != "unchanged" else []
    lines = [head, *(finding_line(finding, 9) for finding in found[:_MOST_FINDINGS])]
    if len(found) > _MOST_FINDINGS:
        lines.append(line(" " * 9, f"and {counted(len(found) - _MOST_FINDINGS, 'other')}"))
    return lines


def news_lines(news: ev.Event | ev.Activity, state: RunState) -> list[Text]:
    """What a log should say about an event."""
    match news:
        case ev.Started() | ev.Resumed():
            return _opening(state, news.conditions, resumed=isinstance(news, ev.Resumed))
        case ev.Noticed():
            return [field("Note", news.message)]
        case ev.Judged(turn=0):
            states = "; ".join(phrases.check_state(check) for check in news.verdict.checks)
            return [line(), field("Baseline", f"{'':<11}{phrases.distance(news.verdict):<12}  {states}")]
        case ev.Settled():
            return turn_lines(state.steps[news.turn])
        case ev.TurnStarted() if len(state.spec.agent) > 1 and _is_change_of_agent(state):
            return [field("Agent", f"{state.agent_name(news.agent)} takes turn {news.turn}")]
        case ev.TurnEnded(ending="set back") if len(state.spec.agent) > 1:
            why = news.setback.message if news.setback else off_limits(state.spec.budget, news.quota)
            return [field("Setback", why or "")]
        case ev.WaitStarted():
            span = show_duration(round(max(news.until - news.at, 0)))
            return [field("Waiting", f"{span}, until {phrases.moment(news.until)}; {news.why}")]
        case ev.Retired():
            return [field("Agent", f"giving up on {state.agent_name(news.agent)}: {news.why}")]
        case _:
            return []


def _is_change_of_agent(state: RunState) -> bool:
    return state.steps[-1].agent != state.steps[-2].agent


def _opening(state: RunState, conditions: ev.MachineConditions, resumed: bool) -> list[Text]:
    start, spec = state.start, state.spec
    source = start.base.commit[:7] + (", which holds your uncommitted work" if start.uncommitted else "")
    origin = f"resumed after {counted(len(state.turns), 'turn')}" if resumed else f"from {source}"
    lines = [
        field("Run", f"{start.run}, {origin}"),
        field("Budget", phrases.limits(spec.budget)),
        field("", phrases.pace(spec.budget)),
        field("Goal", one_line(spec.goal, 300)),
    ]
    for number, (hired, named) in enumerate(zip(conditions.agents, spec.agent, strict=False)):
        lines.append(field("Fallback" if number else "Agent", _agent(hired.name, named, resumed)))
        lines += [field("Billing", one_line(hired.billing))] if hired.billing else []
    lines.append(
        field("Sandbox", "bubblewrap, for the agent and the checks" if conditions.sandboxed else "off")
    )
    return lines + [field("" if n else "Done", one_line(check.label)) for n, check in enumerate(spec.done)]


def _agent(name: str, named: AgentSpec, resumed: bool) -> str:
    if name == "command":
        return one_line(named.command or "", 100)
    found = not (named.use or named.command or named.acp or resumed)
    model = f", model {named.model}" if named.model else ""
    return name + model + (" (found on PATH; --agent picks another)" if found else "")
