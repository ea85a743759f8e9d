import shlex
import sys
import tempfile
from pathlib import Path

import click

from shearpin.agents.command import CommandAgent
from shearpin.cli import options
from shearpin.cli.html_page import page_of, refuse_to_replace, save
from shearpin.cli.plain_output import as_json, print_json, say
from shearpin.cli.run_output import watch
from shearpin.core.errors import ShearpinError, UsageError
from shearpin.core.text import counted, one_line
from shearpin.demo import agent, meltdown, project, stand_ins
from shearpin.loop import lifecycle, run_folder
from shearpin.loop.context import RunContext
from shearpin.specfile.load import Flag, load
from shearpin.system.files import remove
from shearpin.system.process import live_runs
from shearpin.views.lines import console, line

_PAUSE = 1.5
"""Seconds that each scripted turn takes on a terminal, so that there is time to read."""


@click.command("demo")
@click.argument("which", type=click.Choice(["meltdown"]), required=False, metavar="[meltdown]")
@options.spec_options(
    {
        name: options.AGENT[name]._replace(help=text)
        for name, text in (
            ("--agent", "A real agent instead of the script, as for `run`."),
            ("--model", "Its model."),
        )
    }
)
@click.option("--html", metavar="FILE", help="Also write its report as a page.")
@as_json
def command(which: str | None, html: str | None, as_json: bool, **given: object) -> int:
    """Create a small project with failing tests, and run the real loop on it.

    The agent is a script: it fixes one bug, causes another, deletes a test, and then fixes the rest.

    With `meltdown`: replay a chat bot whose reply will not end, without the guard and under it.
    """
    if which and any(given.values()):
        raise UsageError("the meltdown has a stand-in for its model, and takes no --agent or --model")
    if given["model"] and not given["agent"]:
        raise UsageError("the script has no model; name a real agent with --agent too")
    if html == "-":
        raise UsageError("the demo prints as it goes, so --html needs the name of a file")
    if html is not None:
        refuse_to_replace(html)
    return _meltdown(html, as_json) if which else _loop(html, as_json, given)


def _meltdown(html: str | None, as_json: bool) -> int:
    live_runs.refuse_if_latched()
    out, played = console(stderr=as_json), []
    out.print(
        line(f"A model that cannot end its reply writes {stand_ins.WORDS:,} words, and a bot posts them.")
    )
    out.print(line("The model and Discord are stand-ins on this machine; the guard is the real one."))
    for act in meltdown.acts(with_page=html is not None):
        played.append(act)
        notices = f" and {counted(act.notices, 'notice')}" if act.notices else ""
        killed = ". The watchdog killed the bot" if act.killed else ""
        out.print(line(), line((act.title, "bold")), sep="\n")
        said = f"  {counted(act.messages, 'message')} of {counted(act.words, 'word')}{notices} got through{killed}."
        out.print(line((said, "green" if act.report else "red")))
        out.print(line("  The last line: ", (one_line(act.last.strip().rpartition("\n")[2], 300), "dim")))
    out.print(line(), line(("What `shearpin report` then says", "bold")), sep="\n")
    out.print(*(line(row and f"  {row}") for row in (played[-1].report or "").splitlines()), sep="\n")
    out.print(line(), line("The demo's guard is gone now, with its latch and its log."), sep="\n")
    if html is not None:
        save(played[-1].page, html)
    if as_json:
        print_json({"acts": [act.model_dump() for act in played]})
    return 0


def _loop(html: str | None, as_json: bool, given: dict[str, object]) -> int:
    flags = dict(options.flags(given))
    flags["goal",] = Flag("GOAL", "Fix the bugs in basket.py, so that its tests pass")
    flags["done",] = Flag("--done", shlex.join([sys.executable, "-m", "unittest"]))
    flags["budget", "max_turns"] = Flag("--max-turns", 6)
    script = []
    if given["agent"] is None:
        words = [sys.executable, "-I", agent.__file__, str(_PAUSE if sys.stdout.isatty() else 0)]
        flags["agent", "command"] = Flag("--agent-cmd", shlex.join(words))
        script = [CommandAgent(shlex.join(words), name="a scripted stand-in, not a model")]
    spec = load(None, flags)
    root = Path(tempfile.mkdtemp(prefix="shearpin-demo-")).resolve()
    try:
        project.create(root)
        say(f"The demo's project is in {root}\n", err=as_json)
        code = watch(lambda observer: lifecycle.start(spec, RunContext(root, script, [observer])), as_json)
    except ShearpinError:
        remove(root)
        raise
    if html is not None:
        save(page_of(run_folder.listing(str(root))[0][0]), html)
    return code
