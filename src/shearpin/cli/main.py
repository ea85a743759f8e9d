"""The entry point, and the one place where an error becomes a message and an exit code."""

import gc
import os
import sys
from importlib import import_module
from typing import TYPE_CHECKING

import click

from shearpin.core.errors import ShearpinError

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

# The help is here so that `--help` imports no command.
COMMANDS = {
    "run": "Pursue a goal until its checks pass.",
    "resume": "Continue a run that crashed or ended short.",
    "status": "List runs, standing loops and guards, or show one.",
    "stop": "Kill runs and guarded commands now.",
    "release": "Lift `stop --all`, and the latches of guards.",
    "report": "Show a run's walkthrough or diff, or a guard's post-mortem.",
    "accept": "Accept a run's work, and apply it to your files.",
    "reject": "Turn down a run's work.",
    "judge": "Judge the working tree against a commit, with no agent.",
    "audit": "Review a spec's design before it runs.",
    "init": "Write a spec for this repository.",
    "guard": "Limit a bot's model and chat traffic, and watch over it.",
    "handoff": "Check that a sub-agent's result holds the facts you need.",
    "demo": "Watch a whole run, or the guard stopping a meltdown.",
    "doctor": "Say what works on this machine.",
    "clean": "Remove the checkouts that crashed runs left.",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"shearpin.cli.{cmd_name}").command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in COMMANDS and not ctx.resilient_parsing:
            from difflib import get_close_matches

            guess = "".join(f" Did you mean '{name}'?" for name in get_close_matches(args[0], COMMANDS, n=1))
            ctx.fail(f"No such command {args[0]!r}.{guess}")
        return super().resolve_command(ctx, args)

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list["CompletionItem"]:
        """click's own would import every command, for its help."""
        from click.shell_completion import CompletionItem

        names = [
            CompletionItem(name, help=text) for name, text in COMMANDS.items() if name.startswith(incomplete)
        ]
        return names + click.Command.shell_complete(self, ctx, incomplete)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="shearpin", prog_name="shearpin")
def shearpin() -> None:
    """Loop a coding agent toward a goal that a machine can check.

    \b
      shearpin run "Fix the failing tests" --done "pytest -q"
    """


def main() -> None:
    # At the usual 700, collecting garbage takes a tenth of the time that imports do, and finds none.
    gc.set_threshold(20_000)
    try:
        sys.exit(shearpin.main(prog_name="shearpin", standalone_mode=False))
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except (click.Abort, KeyboardInterrupt):
        sys.exit(130)
    except ShearpinError as error:
        _fail(str(error), error.exit_code)
    except OSError as error:
        _fail(str(error), 6)
    except Exception as error:
        if os.environ.get("SHEARPIN_DEBUG"):
            raise
        _fail(f"this is a bug in Shearpin; SHEARPIN_DEBUG=1 shows where. {error!r}", 6)


def _fail(message: str, code: int) -> None:
    from shearpin.core.text import plain

    click.echo(f"Error: {plain(message)}", err=True)
    sys.exit(code)
