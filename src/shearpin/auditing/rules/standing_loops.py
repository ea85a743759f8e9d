"""Should a standing loop exist at all?"""

import re
from collections.abc import Iterator

from shearpin.auditing.commands.programs import is_one_of
from shearpin.auditing.context import AuditContext
from shearpin.auditing.results import Fault
from shearpin.auditing.rules import frequency
from shearpin.auditing.rules.cannot_fail import why_hollow
from shearpin.auditing.rules.waiting_commands import waiting_step
from shearpin.auditing.rules.weak_judges import is_model_api
from shearpin.core.durations import DAY, show_duration
from shearpin.core.spec import AgentSpec
from shearpin.system.known_agents import KNOWN_AGENTS

_WEEK = 7 * DAY
_ONLY_TALKS = r"llm|sgpt|mods|aichat|ollama run|openai api"
_PLUMBING = r"cat|echo|printf|jq|tee|sed|git apply|patch"
_NO_SHELL = re.compile(
    r" --disallowed-?[tT]ools[= ](?:(?!-)\S* )*?(?:\S*,)?Bash(?:\(\*\))?[ ,]| --(?:permission|approval)-mode[= ]plan "
    r"| --tools[= ](?!(?:(?!-)\S* )*?\S*(?:Bash|default))| --agent[= ]plan "
)


def standing_faults(design: AuditContext) -> Iterator[Fault]:
    if not (repeat := design.spec.repeat):
        return
    if (gap := frequency.longest_gap(repeat)) > _WEEK:
        key = "cron" if repeat.cron else "every"
        yield design.fault(
            "rarely-repeated", ("repeat", key), None, f"it can be {show_duration(gap)} between ticks"
        )
    if (design.spec.done or design.spec.lacks_check) and all(
        waiting_step(command) or why_hollow(design, command) for command in design.of("done")
    ):
        yield design.fault(
            "no-automatic-check",
            ("done" if design.spec.done else "repeat",),
            None,
            "no check can tell by itself that the goal is missed",
        )
    if not design.has_agent:
        return
    if not repeat.max_cost_per_day and not repeat.max_turns_per_day:
        yield design.fault("no-budget", ("repeat",), None, "this standing loop has no daily budget")
    for place, agent in design.agents():
        if why := _blindness(design, agent):
            yield design.fault("blind-agent", place, None, why)
    if all(check.hidden for check in design.spec.done if check.run) and design.of("done"):
        message = "every check is held out, so the agent can run none and hears only pass or fail"
        yield design.fault(
            "blind-agent", ("done",), None, message, fix="Add a check that the agent can run and read."
        )


def _blindness(design: AuditContext, agent: AgentSpec) -> str | None:
    calls = [step.call for each in design.of("agent") if each.text == agent.command for step in each.steps]
    working = [call for call in calls if not call.scripts and not is_one_of(call, _PLUMBING)]
    if working and all(is_model_api(call) or is_one_of(call, _ONLY_TALKS) for call in working):
        return "the agent is a bare model, which can run nothing"
    if agent.use == "aider" and not {"--auto-test", "--test"} & set(agent.args):
        return "aider runs no command by itself; give it --auto-test and --test-cmd in `args`"
    given = [agent.args, *(call.words for call in calls if is_one_of(call, "|".join(KNOWN_AGENTS)))]
    if found := next(filter(None, (_NO_SHELL.search(f" {' '.join(words)} ") for words in given)), None):
        return f"`{found[0].strip(' ,=')}` leaves the agent no way to run a command"
    return None
