import shlex
import sys
import tempfile
from pathlib import Path

import click

from shearpin.agents.command import CommandAgent
from shearpin.cli import options
from shearpin.cli.output import watch
from shearpin.core.errors import ShearpinError
from shearpin.demo import agent, project
from shearpin.loop import session
from shearpin.specfile.load import Flag, load
from shearpin.system.files import remove

_PAUSE = 1.5
"""Seconds that each scripted turn takes on a terminal, so that there is time to read."""


@click.command("demo")
@options.spec_options(
    {
        name: options.AGENT[name]._replace(help=text)
        for name, text in (
            ("--agent", "A real agent instead of the script, as for `run`."),
            ("--model", "Its model."),
        )
    }
)
@options.as_json
def command(as_json: bool, **given: object) -> int:
    """Create a small project with failing tests, and run the real loop on it.

    The agent is a script: it fixes one bug, causes another, deletes a test, and then fixes the rest.
    """
    flags = dict(options.flags(given))
    flags["goal",] = Flag("GOAL", "Fix the bugs in basket.py, so that its tests pass")
    flags["done",] = Flag("--done", shlex.join([sys.executable, "-m", "unittest"]))
    flags["budget", "max_turns"] = Flag("--max-turns", 6)
    script = None
    if given["agent"] is None:
        words = [sys.executable, "-I", agent.__file__, str(_PAUSE if sys.stdout.isatty() else 0)]
        flags["agent", "command"] = Flag("--agent-cmd", shlex.join(words))
        script = [CommandAgent(shlex.join(words), name="a scripted stand-in, not a model")]
    spec = load(None, flags)
    root = Path(tempfile.mkdtemp(prefix="shearpin-demo-")).resolve()
    try:
        project.create(root)
        click.echo(f"The demo's project is in {root}\n", err=as_json)
        return watch(lambda observer: session.start(spec, root, script, [observer]), as_json)
    except ShearpinError:
        remove(root)
        raise
