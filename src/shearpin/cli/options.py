"""Flags that several commands share, and the spec keys that they override."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import click

from shearpin.specfile.load import UNSET, Flag, Flags
from shearpin.system.known_agents import KNOWN_AGENTS

DEFAULT_FILE = Path("loop.toml")
F = TypeVar("F", bound=Callable[..., Any])


def _or_none(kind: Callable[[str], object]) -> Callable[[str], object]:
    """Also takes the word `none`, which drops the limit that a spec or an earlier flag set."""
    return lambda text: UNSET if text.lower() == "none" else kind(text)


class SpecOption(NamedTuple):
    key: str
    metavar: str
    help: str
    type: Callable[[str], object] = str
    many: bool = False


BUDGET = {
    "--max-turns": SpecOption("budget.max_turns", "N", "Turns in all. [default: 25]", int),
    "--max-time": SpecOption("budget.max_time", "TIME", "Time in all, as in 90m. [default: 2h]"),
    "--max-cost": SpecOption(
        "budget.max_cost",
        "USD",
        "Cost in all, or none for the default. [default: 20, where billed and known]",
        _or_none(click.FLOAT),
    ),
    "--max-tokens": SpecOption(
        "budget.max_tokens", "N", "Tokens in all, cached ones too, or none.", _or_none(click.INT)
    ),
    "--turn-timeout": SpecOption("budget.turn_timeout", "TIME", "Time for one turn. [default: 20m]"),
    "--check-timeout": SpecOption("budget.check_timeout", "TIME", "Time for one check. [default: 10m]"),
    "--patience": SpecOption(
        "budget.patience", "N", "Turns without progress before a person is called. [default: 3]", int
    ),
    "--reserve": SpecOption(
        "budget.reserve",
        "SHARE",
        "The part of a subscription's quota to leave, as in 30%, or none.",
        _or_none(click.STRING),
    ),
    "--allow-overage": SpecOption(
        "budget.allow_overage", "", "Go on with paid credits once a quota is spent.", bool
    ),
    "--slack": SpecOption("budget.slack", "N", "Worse turns allowed before a rollback. [default: 0]", int),
}
CHECKS = {
    "--done": SpecOption(
        "done", "COMMAND", "A check that passes when the goal is met. Earlier ones rank first.", many=True
    ),
    "--keep": SpecOption("keep", "COMMAND", "A check that must hold after every turn.", many=True),
    "--setup": SpecOption("setup", "COMMAND", "Run at the start, and when a manifest or lock file changes."),
    "--carry": SpecOption("carry", "PATH", "Large ignored files that the checks need.", many=True),
    "--sandbox": SpecOption("sandbox", "auto|on|off", "Confine the agent and the checks. [default: auto]"),
    "--writable": SpecOption(
        "writable", "PATH", "One more place that a sandboxed process may write.", many=True
    ),
    "--protect": SpecOption("protect", "PATTERN", "Paths that may not change.", many=True),
    "--only": SpecOption("only", "PATTERN", "The only paths that may change.", many=True),
    "--unlock": SpecOption(
        "unlock", "PATTERN", "Existing tests or check settings that may change.", many=True
    ),
    "--forbid": SpecOption(
        "forbid", "NAME", "A construct that may not be added, or a file of ast-grep rules.", many=True
    ),
}
AGENT = {
    "--agent": SpecOption(
        "agent.use", "NAME", f"{', '.join(KNOWN_AGENTS)} or builtin. [default: the one installed]"
    ),
    "--agent-arg": SpecOption("agent.args", "ARG", "One more argument for the agent.", many=True),
    "--acp": SpecOption("agent.acp", "COMMAND", "An Agent Client Protocol agent."),
    "--base-url": SpecOption("agent.base_url", "URL", "The built-in agent's server."),
    "--model": SpecOption("agent.model", "NAME", "The agent's model."),
    "--agent-cmd": SpecOption(
        "agent.command", "COMMAND", "Any shell command as the agent; the prompt is its input."
    ),
}
_ALL = CHECKS | AGENT | BUDGET


def spec_options(options: Mapping[str, SpecOption]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for name, option in reversed(list(options.items())):
            text = option.help + (" Repeatable." if option.many else "")
            kind: dict[str, Any] = {"type": option.type, "metavar": option.metavar, "multiple": option.many}
            kind = {"is_flag": True, "default": None} if option.type is bool else kind
            function = click.option(name, help=text, **kind)(function)
        return function

    return decorate


def flags(given: Mapping[str, object]) -> Flags:
    """The flags that the user gave, from click's keyword arguments."""
    named = {"--" + name.replace("_", "-"): value for name, value in given.items() if value not in (None, ())}
    return {tuple(_ALL[name].key.split(".")): Flag(name, value) for name, value in named.items()}
