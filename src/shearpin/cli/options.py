"""This module defines the flags that several commands share, and the spec key that each one overrides."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import click

from shearpin.core.errors import UsageError
from shearpin.core.spec_fields import validate_text
from shearpin.specfile.load import UNSET, Flag, Flags
from shearpin.system.known_agents import KNOWN_AGENTS

DEFAULT_FILE = Path("loop.toml")
_FLAG_ORDER = "shearpin.flag_order"
"""The key in click's `ctx.meta` under which `CommandWithChecks` stores the order of the flags."""
F = TypeVar("F", bound=Callable[..., Any])


replace_found_check_option = click.option(
    "--done",
    metavar="COMMAND",
    type=validate_text,
    multiple=True,
    help="A check, in place of the one found. Repeatable.",
)


def _allow_none(convert: Callable[[str], object]) -> Callable[[str], object]:
    """Extend a flag's type to take the word `none`, which drops a limit that the spec or an earlier flag set."""

    def convert_or_unset(text: str) -> object:
        if text.lower() == "none":
            return UNSET
        return convert(text)

    return convert_or_unset


class SpecOption(NamedTuple):
    key: str
    """The dotted key of the spec that the flag overrides."""
    metavar: str
    help: str
    type: Callable[[str], object] = str
    repeatable: bool = False


BUDGET = {
    "--max-turns": SpecOption("budget.max_turns", "N", "Turns in all. [default: 25]", int),
    "--max-time": SpecOption("budget.max_time", "TIME", "Time in all, as in 90m. [default: 2h]"),
    "--max-cost": SpecOption(
        "budget.max_cost",
        "USD",
        "Cost in all, or none for the default. [default: 20, where billed and known]",
        _allow_none(click.FLOAT),
    ),
    "--max-tokens": SpecOption(
        "budget.max_tokens", "N", "Tokens in all, cached ones too, or none.", _allow_none(click.INT)
    ),
    "--turn-timeout": SpecOption("budget.turn_timeout", "TIME", "Time for one turn. [default: 20m]"),
    "--check-timeout": SpecOption("budget.check_timeout", "TIME", "Time for one check. [default: 10m]"),
    "--patience": SpecOption(
        "budget.patience",
        "N",
        "Turns without progress before a person is called. [default: 3; 10 with --measure]",
        int,
    ),
    "--reserve": SpecOption(
        "budget.reserve",
        "SHARE",
        "The part of a subscription's quota to leave, as in 30%, or none.",
        _allow_none(click.STRING),
    ),
    "--allow-overage": SpecOption(
        "budget.allow_overage", metavar="", help="Go on with paid credits once a quota is spent.", type=bool
    ),
    "--slack": SpecOption("budget.slack", "N", "Worse turns allowed before a rollback. [default: 0]", int),
}
CHECKS = {
    "--done": SpecOption(
        "done",
        "COMMAND",
        "A check that passes when the goal is met. Earlier ones rank first.",
        repeatable=True,
    ),
    "--count": SpecOption(
        "done.count",
        "REGEX",
        "The distance of the --done before it: the number that the first group captures, or else how often it matches.",
        repeatable=True,
    ),
    "--keep": SpecOption("keep", "COMMAND", "A check that must hold after every turn.", repeatable=True),
    "--setup": SpecOption("setup", "COMMAND", "Run at the start, and when a manifest or lock file changes."),
    "--carry": SpecOption("carry", "PATH", "Large ignored files that the checks need.", repeatable=True),
    "--sandbox": SpecOption("sandbox", "auto|on|off", "Confine the agent and the checks. [default: auto]"),
    "--writable": SpecOption(
        "writable", "PATH", "One more place that a sandboxed process may write.", repeatable=True
    ),
    "--network": SpecOption(
        "network", "HOST", "Close the network to all but these hosts and the agent's model.", repeatable=True
    ),
    "--protect": SpecOption("protect", "PATTERN", "Paths that may not change.", repeatable=True),
    "--only": SpecOption("only", "PATTERN", "The only paths that may change.", repeatable=True),
    "--unlock": SpecOption(
        "unlock", "PATTERN", "Existing tests or check settings that may change.", repeatable=True
    ),
    "--forbid": SpecOption(
        "forbid", "NAME", "A construct that may not be added, or a file of ast-grep rules.", repeatable=True
    ),
}
MEASURE = {
    "--measure": SpecOption(
        "measure.run", "COMMAND", "A benchmark. Only a turn that improves its figure is kept."
    ),
    "--figure": SpecOption(
        "measure.figure",
        "SOURCE",
        "A regex with a group, or a JSON path. [default: a known tool's time, or wall time]",
    ),
    "--unit": SpecOption("measure.unit", "UNIT", "The figure's unit. [default: the one printed after it]"),
    "--better": SpecOption(
        "measure.better", "lower|higher", "Which way the figure should go. [default: lower]"
    ),
    "--target": SpecOption(
        "measure.target", "NUMBER", "The figure that ends the run, or none.", _allow_none(click.FLOAT)
    ),
    "--min-gain": SpecOption(
        "measure.min_gain", "SHARE", "The least gain for which a turn is kept. [default: 1%]"
    ),
    "--exact": SpecOption(
        "measure.exact", metavar="", help="The figure has no noise, as a size has none.", type=bool
    ),
    "--pairs": SpecOption(
        "measure.pairs", "N", "A fixed number of pairs a turn. [default: until they decide]", int
    ),
    "--prepare": SpecOption("measure.prepare", "COMMAND", "An untimed build, run once for each snapshot."),
    "--warmup": SpecOption("measure.warmup", "N", "Samples to discard after each build. [default: 0]", int),
    "--result": SpecOption("measure.result", "REGEX|off", "The benchmark's answer, which may not change."),
    "--second": SpecOption(
        "measure.second", "SOURCE", "A figure that may not get worse, such as 'peak memory'."
    ),
    "--second-better": SpecOption("measure.second_better", "lower|higher", "Its direction. [default: lower]"),
    "--second-tolerance": SpecOption(
        "measure.second_tolerance", "SHARE", "How much worse it may get. [default: 2%]"
    ),
    "--held-out": SpecOption("measure.held_out", "COMMAND", "Another benchmark, for the final measurement."),
    "--hidden": SpecOption("measure.hidden", "PATH", "Files that only --held-out sees, as {hidden}."),
}
AGENT = {
    "--agent": SpecOption(
        "agent.use", "NAME", f"{', '.join(KNOWN_AGENTS)} or builtin. [default: the one installed]"
    ),
    "--agent-arg": SpecOption("agent.args", "ARG", "One more argument for the agent.", repeatable=True),
    "--acp": SpecOption("agent.acp", "COMMAND", "An Agent Client Protocol agent."),
    "--base-url": SpecOption("agent.base_url", "URL", "The built-in agent's server."),
    "--model": SpecOption("agent.model", "NAME", "The agent's model."),
    "--agent-cmd": SpecOption(
        "agent.command", "COMMAND", "Any shell command as the agent; the prompt is its input."
    ),
    "--exam": SpecOption(
        "exam", "auto|on|off", "Have a second agent write hidden tests from the goal. [default: auto]"
    ),
}
PARALLEL = {"--parallel": SpecOption("parallel", "N", "The most attempts in each turn. [default: 1]", int)}
"""Only `run` takes this flag, because `fleet submit --parallel` counts runs."""
_ALL = CHECKS | MEASURE | AGENT | PARALLEL | BUDGET


def spec_options(options: Mapping[str, SpecOption]) -> Callable[[F], F]:
    """Return a decorator that adds these flags to a command."""

    def add_options(function: F) -> F:
        for name, option in reversed(list(options.items())):
            function = _make_click_option(name, option)(function)
        return function

    return add_options


def _make_click_option(name: str, option: SpecOption) -> Callable[[F], F]:
    if option.type is bool:
        # Default to None and not False, so that leaving the flag out does not override the spec.
        return click.option(name, help=option.help, is_flag=True, default=None)
    help_text = option.help
    if option.repeatable:
        help_text += " Repeatable."
    return click.option(
        name, help=help_text, type=option.type, metavar=option.metavar, multiple=option.repeatable
    )


class CommandWithChecks(click.Command):
    """A command that notes the order of its flags, because each --count belongs to the --done before it."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        _, _, parameters = self.make_parser(ctx).parse_args(list(args))
        ctx.meta[_FLAG_ORDER] = [parameter.name for parameter in parameters]
        return super().parse_args(ctx, args)


def collect_flags(arguments: Mapping[str, Any]) -> Flags:
    """Return the flags that the user gave, by spec key, from click's keyword arguments."""
    flags = {}
    for parameter, value in arguments.items():
        if value not in (None, ()) and parameter != "count":
            name = "--" + parameter.replace("_", "-")
            flags[tuple(_ALL[name].key.split("."))] = Flag(name, value)
    if arguments.get("count"):
        flags["done",] = Flag("--done", _attach_counts(arguments["done"], arguments["count"]))
    return flags


def _attach_counts(commands: Sequence[str], patterns: Sequence[str]) -> list[dict[str, str]]:
    """Return a table for each --done, with the --count that follows it."""
    checks: list[dict[str, str]] = []
    next_commands, next_patterns = iter(commands), iter(patterns)
    for parameter in click.get_current_context().meta[_FLAG_ORDER]:
        if parameter == "done":
            checks.append({"run": next(next_commands)})
        elif parameter == "count":
            if not checks or "count" in checks[-1]:
                example = """--done "./lint.sh" --count '(\\d+) problems'"""
                raise UsageError(f"each --count must follow a --done of its own, as in {example}")
            checks[-1]["count"] = next(next_patterns)
    return checks
