"""The `serve` command."""

import os
import signal
import stat
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

import click

from shearpin.cli.plain_output import json_option, print_json, print_text, print_warnings
from shearpin.system.process import live_runs
from shearpin.web.access import hide_memory
from shearpin.web.server import PageServer


@click.command("serve")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=0,
    metavar="N",
    help="The port. Default: any that is free.",
)
@json_option
def command(port: int, as_json: bool) -> None:
    """Serve a live page of every run, standing loop and guard on this machine, on loopback.

    From it you can stop, steer, answer, consent, accept, reject and ask for changes. The printed address works once.
    Press Enter for another.
    """
    live_runs.refuse_inside_run("serve")
    hide_memory()
    server = PageServer(port)
    if as_json:
        print_json({"address": server.make_address(), "port": server.port})
    else:
        print_text(server.make_address())
    print_text(
        "That address works once. Press Enter for another. Ctrl-C ends the page, and no run.", err=True
    )
    if stat.S_ISREG(os.fstat(sys.stdout.fileno()).st_mode):
        print_warnings(["the address went to a file, where an agent may read it first. Open it now."])
    _call_on_enter(lambda: print_text(server.make_address(), err=as_json))
    server.run()


def _call_on_enter(action: Callable[[], None]) -> None:
    def read_lines() -> None:
        with suppress(OSError):
            while data := os.read(0, 4096):
                if b"\n" in data:
                    action()

    # A background job that reads its terminal is suspended by SIGTTIN. Ignoring that makes
    # the read fail instead.
    signal.signal(signal.SIGTTIN, signal.SIG_IGN)
    if os.isatty(0) or stat.S_ISFIFO(os.fstat(0).st_mode):
        threading.Thread(target=read_lines, daemon=True).start()
