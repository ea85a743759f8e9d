"""A group that imports a command only when it is called."""

import re
from importlib import import_module
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

_LOOKS_LIKE_A_FLAG = re.compile(r"--|--?[A-Za-z][\w-]*(=.*)?")


class LazyGroup(click.Group):
    def __init__(self, *args: Any, package: str, listed: dict[str, str], **settings: Any) -> None:
        """`listed` has the help of each command, whose module in `package` has its name."""
        super().__init__(*args, **settings)
        self._package, self._listed = package, listed

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self._listed)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self._listed:
            return None
        command: click.Command = import_module(f"{self._package}.{cmd_name}").command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in self._listed and not ctx.resilient_parsing:
            from difflib import get_close_matches

            guess = "".join(
                f" Did you mean '{name}'?" for name in get_close_matches(args[0], self._listed, n=1)
            )
            ctx.fail(f"No such command {args[0]!r}.{guess}")
        name, command, rest = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:
            _refuse_flag_as_value(click.Context(command, ctx, name, **command.context_settings), rest)
        return name, command, rest

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list["CompletionItem"]:
        """click's own would import every command, for its help."""
        from click.shell_completion import CompletionItem

        names = [
            CompletionItem(name, help=text)
            for name, text in self._listed.items()
            if name.startswith(incomplete)
        ]
        return names + click.Command.shell_complete(self, ctx, incomplete)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(self._listed.items()))


def _refuse_flag_as_value(ctx: click.Context, args: list[str]) -> None:
    """click takes any word for a value, so `--html --json` would write a file that is named `--json`."""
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
        # An ARG is passed on to the agent, and is usually a flag. A TEXT may be about one.
        if option.metavar == "ARG" or (option.metavar == "TEXT" and value not in options):
            continue
        if _LOOKS_LIKE_A_FLAG.fullmatch(value):
            exact = f"{max(option.opts, key=len)}={value}"
            ctx.fail(
                f"{word} needs a value, and {value} looks like a flag. If it is the value, write {exact}"
            )
