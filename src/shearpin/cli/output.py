"""Printing a run, for a person or for a script."""

import json
from collections.abc import Callable
from contextlib import suppress

import click

from shearpin.core.summary import EXIT_CODES
from shearpin.loop.ledger import Observer
from shearpin.loop.runs import RunFolder
from shearpin.system.stopping import BY_CTRL_C
from shearpin.views.lines import console
from shearpin.views.progress import Progress
from shearpin.views.walkthrough import walkthrough


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2))


def watch(work: Callable[[Observer], RunFolder], as_json: bool) -> int:
    """Show a run while it goes and when it ends. Returns the exit code."""
    out = console(stderr=as_json)
    with Progress(out) as progress:
        folder = work(progress)
    state, run = folder.look()
    # The terminal may be gone; the exit code must still say how the run ended.
    with suppress(OSError):
        out.print()
        for text in walkthrough(state, run, folder.store, folder.verdicts, turns=state.resumed_after > 0):
            out.print(text)
    if as_json:
        print_json(run.model_dump())
    return 130 if run.reason == BY_CTRL_C else EXIT_CODES[run.outcome]
