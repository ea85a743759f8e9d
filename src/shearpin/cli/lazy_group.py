"""This click group imports a command only when it is called, and lists its commands in sections."""

import gc
import re
from importlib import import_module
from typing import TYPE_CHECKING, Any

import click

from shearpin.core.garbage_collection import pause_collector

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

_LOOKS_LIKE_A_FLAG = re.compile(r"--|--?[A-Za-z][\w-]*(=.*)?")


class LazyGroup(click.Group):
    def __init__(
        self, *args: Any, package: str, sections: dict[str, dict[str, str]], **settings: Any
    ) -> None:
        """`sections` maps each heading of `--help` to its commands' names and one-line help.

        The command `NAME` is loaded from `package.NAME.command`.
        """
        super().__init__(*args, **settings)
        self._package = package
        self._sections = sections
        self._summaries: dict[str, str] = {}
        for commands in sections.values():
            self._summaries.update(commands)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self._summaries)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self._summaries:
            return None
        # What an import creates lives until the exit, so the garbage collector need never look at it.
        with pause_collector():
            command: click.Command = import_module(f"{self._package}.{cmd_name}").command
            gc.freeze()
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in self._summaries and not ctx.resilient_parsing:
            from difflib import get_close_matches

            message = f"No such command {args[0]!r}."
            if guesses := get_close_matches(args[0], self._summaries, n=1):
                message += f" Did you mean '{guesses[0]}'?"
            ctx.fail(message)
        name, command, rest = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:
            _refuse_flag_as_value(click.Context(command, ctx, name, **command.context_settings), rest)
        return name, command, rest

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list["CompletionItem"]:
        """Complete a command's name. click's own method would import every command to get its help."""
        from click.shell_completion import CompletionItem

        names = [
            CompletionItem(name, help=text)
            for name, text in self._summaries.items()
            if name.startswith(incomplete)
        ]
        return names + click.Command.shell_complete(self, ctx, incomplete)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self._summaries))
        for heading, commands in self._sections.items():
            with formatter.section(heading):
                formatter.write_dl([(name.ljust(width), summary) for name, summary in commands.items()])


def _refuse_flag_as_value(ctx: click.Context, args: list[str]) -> None:
    """Fail if an option's value looks like a flag.

    click takes any word as a value, so `--html --json` would write a file named `--json`.
    """
    options = {
        name: param
        for param in ctx.command.get_params(ctx)
        if isinstance(param, click.Option)
        for name in param.opts
    }
    words = iter(args)
    for word in words:
        if word == "--" or not (word.startswith("-") or ctx.allow_interspersed_args):
            return
        option = options.get(word)
        if option is None or option.is_flag or option.count:
            continue
        value = next(words, "")
        # An option with the metavar ARG may take a flag as its value, which is passed on to the agent. So may
        # an option with the metavar TEXT, whose value is prose, unless the value is exactly one of this
        # command's flags.
        if option.metavar == "ARG" or (option.metavar == "TEXT" and value not in options):
            continue
        if _LOOKS_LIKE_A_FLAG.fullmatch(value):
            exact = f"{max(option.opts, key=len)}={value}"
            ctx.fail(
                f"{word} needs a value, and {value} looks like a flag. If it is the value, write {exact}"
            )
