"""This module lists the commands, and is the one place where an error becomes a message and an exit code."""

import os
import sys

import click

from shearpin.cli.lazy_group import LazyGroup
from shearpin.core.errors import ShearpinError

# The one-line help of each command is here, so that `--help` need not import any command.
COMMAND_SECTIONS = {
    "Run a loop": {
        "run": "Pursue a goal until its checks pass.",
        "status": "List runs, standing loops and guards, or show one.",
        "stop": "Kill runs and guarded commands now.",
        "resume": "Continue a run that ended short, or ask for changes.",
        "report": "Show a run's walkthrough or diff, or a guard's post-mortem.",
        "accept": "Accept a run's work, and apply it to your files.",
    },
    "Stay in touch": {
        "steer": "Give a live run advice for its next turn and all later ones.",
        "serve": "Watch and decide on every run from a live page.",
    },
    "Set up a loop": {
        "demo": "Watch a whole run, or the guard stopping a meltdown.",
        "doctor": "Say what works on this machine.",
        "init": "Write a spec for this repository.",
        "audit": "Review a spec's design before it runs.",
        "judge": "Judge the working tree against a commit, with no agent.",
        "hook": "Have your interactive agent judged whenever it stops.",
    },
    "Decide and tidy up": {
        "consent": "Allow a refused change to tests, or drop a wrong exam test.",
        "pr": "Push a run's branch, and open or update its draft pull request.",
        "reject": "Turn down a run's work.",
        "release": "Lift `stop --all`, and let stopped guards start again.",
        "clean": "Remove the workspaces that crashed runs left.",
    },
    "Bots and fleets": {
        "guard": "Limit a bot's model and chat traffic, and watch over it.",
        "handoff": "Check that a sub-agent's result holds the facts you need.",
        "fleet": "Run one spec over many repositories and machines, on Temporal.",
    },
}
_EXIT_ERROR = 6
_EXIT_CTRL_C = 130


@click.group(
    cls=LazyGroup,
    package="shearpin.cli",
    sections=COMMAND_SECTIONS,
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="shearpin", prog_name="shearpin")
def shearpin() -> None:
    """Loop a coding agent toward a goal that a machine can check.

    \b
      shearpin run "Fix the failing tests" --done "pytest -q"
    """


def run_command() -> None:
    try:
        sys.exit(shearpin.main(prog_name="shearpin", standalone_mode=False))
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except (click.Abort, KeyboardInterrupt):
        sys.exit(_EXIT_CTRL_C)
    except ShearpinError as error:
        _fail(str(error), error.exit_code)
    except OSError as error:
        _fail(str(error), _EXIT_ERROR)
    except Exception as error:
        if os.environ.get("SHEARPIN_DEBUG"):
            raise
        _fail(f"this is a bug in Shearpin; SHEARPIN_DEBUG=1 shows where. {error!r}", _EXIT_ERROR)


def _fail(message: str, code: int) -> None:
    from shearpin.core.text import strip_controls

    click.echo(f"Error: {strip_controls(message)}", err=True)
    sys.exit(code)
