"""The `guard` command."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

import click

from shearpin.cli.plain_output import json_option, print_json
from shearpin.core.causes import BY_CTRL_C
from shearpin.core.errors import UsageError
from shearpin.guard import folder as folders
from shearpin.guard.events import GuardEvent
from shearpin.guard.summary import GuardSummary
from shearpin.guard.watchdog import Watchdog
from shearpin.loop.stop_signals import listen_for_stop
from shearpin.specfile.guard_file import DEFAULT_FILE, load_guard
from shearpin.specfile.load import Flag
from shearpin.system.process import live_runs
from shearpin.views import guard as views
from shearpin.views.lines import make_console

_EXIT_CODES = {"stopped": 5, "error": 6}
_EXIT_CODE_FOR_CTRL_C = 130
_STDIN, _STDOUT, _STDERR = 0, 1, 2


@click.command("guard", context_settings={"allow_interspersed_args": False})
@click.option(
    "-f", "--file", type=Path, metavar="FILE", help="The settings. [default: guard.toml, if it is here]"
)
@click.option("--port", type=int, metavar="N", help="The port to listen on. [default: any that is free]")
@click.option("--host", metavar="ADDRESS", help="The address to listen on. [default: 127.0.0.1]")
@click.option("--name", metavar="NAME", help="What `status`, `stop` and its latch know it by.")
@click.option(
    "--upstream",
    multiple=True,
    metavar="NAME=URL",
    help="Where anthropic, openai, gemini, discord, telegram or slack is. Repeatable.",
)
@json_option
@click.argument("bot", nargs=-1, metavar="[-- COMMAND...]")
def command(
    file: Path | None, upstream: Sequence[str], bot: Sequence[str], as_json: bool, **arguments: object
) -> int:
    """Limit a bot's model and chat traffic, and watch over COMMAND.

    COMMAND's base-URL variables point at the guard. It exits with COMMAND's status, or with 5 if it was stopped.

    \b
      shearpin guard -- python bot.py
    """
    # Each flag is keyed by the path of the setting that it overrides, such as `("port",)`.
    flags = {(key,): Flag(f"--{key}", value) for key, value in arguments.items() if value is not None}
    if file is None and DEFAULT_FILE.exists():
        file = DEFAULT_FILE
    spec = load_guard(file, flags | _parse_upstreams(upstream))
    if bot:
        _require_program(bot[0])
    live_runs.refuse_if_latched()
    console = make_console(stderr=True)
    with folders.claim_folder(spec, bot) as folder, listen_for_stop([folder.id]) as find_stop:
        token_from_environment = os.environ.get("SHEARPIN_GUARD_TOKEN", "").strip()
        token_location = "$SHEARPIN_GUARD_TOKEN" if token_from_environment else str(folder.token_file)

        def print_event(event: GuardEvent, guard: GuardSummary) -> None:
            for text in views.format_guard_event(event, guard, token_location, spec.host):
                console.print(text)

        # With --json, send the bot's output to standard error, so that only the JSON is on standard output.
        bot_stdout = _STDERR if as_json else _STDOUT
        end = Watchdog(folder, spec, bot, find_stop).run(print_event, streams=[_STDIN, bot_stdout, _STDERR])
    if as_json:
        print_json(folder.load_status().model_dump())
    if end.status is not None:
        # The bot exited by itself.
        return end.status
    if end.outcome == "stopped" and find_stop() == BY_CTRL_C:
        return _EXIT_CODE_FOR_CTRL_C
    return _EXIT_CODES[end.outcome]


def _parse_upstreams(pairs: Sequence[str]) -> dict[tuple[str, ...], Flag]:
    flags: dict[tuple[str, ...], Flag] = {}
    for pair in pairs:
        name, equals, url = pair.partition("=")
        if not equals or not name.isalpha():
            raise UsageError("--upstream takes NAME=URL, as in --upstream openai=http://127.0.0.1:11434")
        flags["upstream", name.lower()] = Flag(f"--upstream {name}", url)
    return flags


def _require_program(program: str) -> None:
    if shutil.which(program):
        return
    message = f"the command {program!r} was not found, or is not executable"
    if " " in program:
        message += "; to run a shell line, use `-- sh -c '…'`"
    raise UsageError(message)
