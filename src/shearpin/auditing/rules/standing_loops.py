"""These rules ask whether a standing loop should exist at all."""

from collections.abc import Iterator

from shearpin.auditing.commands.programs import is_one_of
from shearpin.auditing.context import AuditContext
from shearpin.auditing.results import Fault
from shearpin.auditing.rules import frequency
from shearpin.auditing.rules.cannot_fail import explain_cannot_fail
from shearpin.auditing.rules.waiting_commands import find_waiting_step
from shearpin.auditing.rules.weak_judges import is_model_api
from shearpin.core.durations import DAY, format_duration
from shearpin.core.regex import compile_lazily
from shearpin.core.spec import AgentSpec
from shearpin.system.known_agents import KNOWN_AGENTS

_WEEK = 7 * DAY
_CHAT_PROGRAMS = r"llm|sgpt|mods|aichat|ollama run|openai api"
_TEXT_UTILITIES = r"cat|echo|printf|jq|tee|sed|git apply|patch"
_NO_SHELL_OPTION = compile_lazily(
    r" --disallowed-?[tT]ools[= ](?:(?!-)\S* )*?(?:\S*,)?Bash(?:\(\*\))?[ ,]"  # all of Bash is disallowed
    r"| --(?:permission|approval)-mode[= ]plan "  # a mode that only plans
    r"| --tools[= ](?!(?:(?!-)\S* )*?\S*(?:Bash|default))"  # a list of tools without Bash
    r"| --agent[= ]plan "  # OpenCode's agent that only plans
)


def find_standing_loop_faults(context: AuditContext) -> Iterator[Fault]:
    repeat = context.spec.repeat
    if not repeat:
        return
    gap = frequency.compute_longest_gap(repeat)
    if gap > _WEEK:
        key = "cron" if repeat.cron else "every"
        yield context.make_fault(
            "rarely-repeated",
            ("repeat", key),
            value=None,
            message=f"it can be {format_duration(gap)} between ticks",
        )
    # A queue or a planning run needs no `done`. Each row of a queue names its own check, and a plan comes
    # with tests.
    relies_on_done = (context.spec.done or context.spec.lacks_check) and not context.spec.measure
    if relies_on_done and all(
        find_waiting_step(command) or explain_cannot_fail(context, command)
        for command in context.get_commands("done")
    ):
        yield context.make_fault(
            "no-automatic-check",
            ("done" if context.spec.done else "repeat",),
            value=None,
            message="no check can tell by itself that the goal is missed",
        )
    if not context.has_agent:
        return
    if not repeat.max_cost_per_day and not repeat.max_turns_per_day:
        yield context.make_fault(
            "no-budget", ("repeat",), value=None, message="this standing loop has no daily budget"
        )
    for location, agent in context.list_agents():
        if reason := _explain_blind_agent(context, agent):
            yield context.make_fault("blind-agent", location, value=None, message=reason)
    if all(check.hidden for check in context.spec.done if check.run) and context.get_commands("done"):
        message = "every check is held out, so the agent can run none and hears only pass or fail"
        yield context.make_fault(
            "blind-agent",
            ("done",),
            value=None,
            message=message,
            fix="Add a check that the agent can run and read.",
        )


def _explain_blind_agent(context: AuditContext, agent: AgentSpec) -> str | None:
    """Return why an agent cannot run commands and see their results, or None if it can."""
    commands = [command for command in context.get_commands("agent") if command.text == agent.command]
    calls = [step.call for command in commands for step in command.steps]
    # Leave out the calls that only run shell scripts or move text around, to see what does the real work.
    main_calls = [call for call in calls if not call.scripts and not is_one_of(call, _TEXT_UTILITIES)]
    if main_calls and all(is_model_api(call) or is_one_of(call, _CHAT_PROGRAMS) for call in main_calls):
        return "the agent is a bare model, which can run nothing"
    known = KNOWN_AGENTS.get(agent.use or "")
    if known and known.run_tests_flags and set(known.run_tests_flags).isdisjoint(agent.args):
        flags = " and ".join(known.test_command_flags)
        return f"{known.name} runs no command by itself; give it {flags} in `args`"
    for words in (agent.args, *(call.words for call in calls if is_one_of(call, "|".join(KNOWN_AGENTS)))):
        if option := _NO_SHELL_OPTION.search(f" {' '.join(words)} "):
            return f"`{option[0].strip(' ,=')}` leaves the agent no way to run a command"
    return None
