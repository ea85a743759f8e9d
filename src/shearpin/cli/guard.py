import os
import shutil
from collections.abc import Sequence
from pathlib import Path

import click

from shearpin.cli.plain_output import as_json, print_json
from shearpin.core.causes import BY_CTRL_C
from shearpin.core.errors import UsageError
from shearpin.core.guard_spec import GuardSpec
from shearpin.guard import folder as folders
from shearpin.guard.events import GuardEvent
from shearpin.guard.summary import GuardSummary
from shearpin.guard.watchdog import Watchdog
from shearpin.loop.stop_signals import stoppable
from shearpin.specfile.guard_file import DEFAULT_FILE, load_guard
from shearpin.specfile.load import Flag
from shearpin.system.process import live_runs
from shearpin.views import guard as views
from shearpin.views.lines import console

_EXIT_CODES = {"stopped": 5, "error": 6}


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
@as_json
@click.argument("bot", nargs=-1, metavar="[-- COMMAND...]")
def command(
    file: Path | None, upstream: Sequence[str], bot: Sequence[str], as_json: bool, **given: object
) -> int:
    """Limit a bot's model and chat traffic, and watch over COMMAND.

    COMMAND's base-URL variables point at the guard. It exits with COMMAND's status, or with 5 if it was stopped.

    \b
      shearpin guard -- python bot.py
    """
    flags = {(key,): Flag(f"--{key}", value) for key, value in given.items() if value is not None}
    spec = load_guard(file or (DEFAULT_FILE if DEFAULT_FILE.exists() else None), flags | _upstreams(upstream))
    _check(spec, bot)
    live_runs.refuse_if_latched()
    out = console(stderr=True)
    with folders.claim(spec, bot) as folder, stoppable([folder.id]) as stop:
        chosen = os.environ.get("SHEARPIN_GUARD_TOKEN", "").strip()
        token = "$SHEARPIN_GUARD_TOKEN" if chosen else str(folder.token_file)

        def show(news: GuardEvent, guard: GuardSummary) -> None:
            for text in views.news_lines(news, guard, token, spec.host):
                out.print(text)

        end = Watchdog(folder, spec, bot, stop).run(show, [0, 2 if as_json else 1, 2])
    if as_json:
        print_json(folder.look().model_dump())
    if end.status is not None:
        return end.status
    if end.outcome == "stopped" and stop() == BY_CTRL_C:
        return 130
    return _EXIT_CODES[end.outcome]


def _upstreams(pairs: Sequence[str]) -> dict[tuple[str, ...], Flag]:
    flags: dict[tuple[str, ...], Flag] = {}
    for name, equals, url in (pair.partition("=") for pair in pairs):
        if not equals or not name.isalpha():
            raise UsageError("--upstream takes NAME=URL, as in --upstream openai=http://127.0.0.1:11434")
        flags["upstream", name.lower()] = Flag(f"--upstream {name}", url)
    return flags


def _check(spec: GuardSpec, bot: Sequence[str]) -> None:
    if bot and not shutil.which(bot[0]):
        hint = "; to run a shell line, use `-- sh -c '…'`" if " " in bot[0] else ""
        raise UsageError(f"the command {bot[0]!r} was not found, or is not executable{hint}")
