"""The `demo` command."""

import shlex
import sys
import tempfile
from pathlib import Path

import click
from rich.text import Text

from shearpin.agents.command import CommandAgent
from shearpin.cli import options
from shearpin.cli.html_page import refuse_to_replace, render_page, save_page
from shearpin.cli.plain_output import json_option, print_json, print_text
from shearpin.cli.run_output import show_run
from shearpin.core.errors import ShearpinError, UsageError
from shearpin.core.text import format_count, one_line
from shearpin.demo import agent, meltdown, project, stand_ins
from shearpin.loop import lifecycle, run_folder
from shearpin.loop.context import RunContext
from shearpin.specfile.load import Flag, load
from shearpin.system.files import remove
from shearpin.system.process import live_runs
from shearpin.views.lines import format_line, make_console

_TURN_SECONDS = 1.5
"""How long each scripted turn takes on a terminal, so that there is time to read."""


@click.command("demo")
@click.argument("which", type=click.Choice(["meltdown"]), required=False, metavar="[meltdown]")
@options.spec_options(
    {
        "--agent": options.AGENT["--agent"]._replace(
            help="A real agent instead of the script, as for `run`."
        ),
        "--model": options.AGENT["--model"]._replace(help="That agent's model."),
    }
)
@click.option("--html", metavar="FILE", help="Also write its report as a page.")
@json_option
def command(which: str | None, html: str | None, as_json: bool, **arguments: object) -> int:
    """Create a small project with failing tests, and run the real loop on it.

    The agent is a script: it fixes one bug, causes another, deletes a test, and then fixes the rest.

    With `meltdown`: replay a chat bot whose reply will not end, without the guard and under it.
    """
    if which and any(arguments.values()):
        raise UsageError("the meltdown has a stand-in for its model, and takes no --agent or --model")
    if arguments["model"] and not arguments["agent"]:
        raise UsageError("the script has no model; name a real agent with --agent too")
    if html == "-":
        raise UsageError("the demo prints as it goes, so --html needs the name of a file")
    if html is not None:
        refuse_to_replace(html)
    if which:
        return _show_meltdown(html, as_json)
    return _show_loop(html, as_json, arguments)


def _show_meltdown(html: str | None, as_json: bool) -> int:
    live_runs.refuse_if_latched()
    console = make_console(stderr=as_json)
    console.print(
        format_line(
            f"A model that cannot end its reply writes {stand_ins.WORDS:,} words, and a bot posts them."
        ),
        format_line("The model and Discord are stand-ins on this machine; the guard is the real one."),
        sep="\n",
    )
    scenes = []
    for scene in meltdown.replay_scenes(with_page=html is not None):
        scenes.append(scene)
        console.print(*_format_scene(scene), sep="\n")

    console.print(format_line(), format_line(("What `shearpin report` then says", "bold")), sep="\n")
    for row in (scenes[-1].report or "").splitlines():
        console.print(format_line(f"  {row}".rstrip()))
    console.print(
        format_line(), format_line("The demo's guard is gone now, with its latch and its log."), sep="\n"
    )
    if html is not None:
        save_page(scenes[-1].page, html)
    if as_json:
        print_json({"acts": [scene.model_dump() for scene in scenes]})
    return 0


def _format_scene(scene: meltdown.DemoScene) -> list[Text]:
    summary = f"  {format_count(scene.messages, 'message')} of {format_count(scene.words, 'word')}"
    if scene.notices:
        summary += f" and {format_count(scene.notices, 'notice')}"
    summary += " got through."
    if scene.killed:
        summary += " The watchdog killed the bot."
    is_guarded = bool(scene.report)
    last_line = scene.last.strip().rpartition("\n")[2]
    return [
        format_line(),
        format_line((scene.title, "bold")),
        format_line((summary, "green" if is_guarded else "red")),
        format_line("  The last line: ", (one_line(last_line, 300), "dim")),
    ]


def _show_loop(html: str | None, as_json: bool, arguments: dict[str, object]) -> int:
    flags = dict(options.collect_flags(arguments))
    # Each flag is stored under the path of the spec's key that it sets, as a tuple.
    flags["goal",] = Flag("GOAL", "Fix the bugs in basket.py, so that its tests pass")
    flags["done",] = Flag("--done", shlex.join([sys.executable, "-m", "unittest"]))
    flags["budget", "max_turns"] = Flag("--max-turns", 6)
    scripted_agents = []
    if arguments["agent"] is None:
        words = [sys.executable, "-I", agent.__file__, str(_TURN_SECONDS if sys.stdout.isatty() else 0)]
        flags["agent", "command"] = Flag("--agent-cmd", shlex.join(words))
        scripted_agents = [CommandAgent(shlex.join(words), name="a scripted stand-in, not a model")]
    spec = load(path=None, flags=flags)
    root = Path(tempfile.mkdtemp(prefix="shearpin-demo-")).resolve()
    try:
        project.create(root)
        print_text(f"The demo's project is in {root}\n", err=as_json)
        code = show_run(
            lambda observers: lifecycle.start(spec, RunContext(root, scripted_agents, observers)), as_json
        )
    except ShearpinError:
        remove(root)
        raise
    if html is not None:
        runs, _ = run_folder.list_runs(str(root))
        save_page(render_page(runs[0]), html)
    return code
