"""The `release` command."""

import click

from shearpin.cli.plain_output import json_option, make_id_completer, print_json
from shearpin.core.errors import UsageError
from shearpin.system import home
from shearpin.system.process import live_runs


@click.command("release")
@click.argument("guard", required=False, shell_complete=make_id_completer("guard"))
@json_option
def command(guard: str | None, as_json: bool) -> None:
    """Lift `stop --all` and the latch of every guard, or only that of GUARD."""
    live_runs.refuse_inside_run("release")
    names = home.list_ids("guard") if guard is None else [home.find_run(guard)]
    if guard and home.classify_id(names[0]) != "guard":
        raise UsageError(f"{names[0]} is not a guard, and has no latch")
    released_guards = [name for name in names if live_runs.release_guard(name)]
    lifted_stop_all = not guard and live_runs.release()

    lines = [f"Released {name}. It can start again." for name in released_guards]
    if lifted_stop_all:
        lines.append("Released. Runs can start again.")
    if not lines and guard:
        lines.append(f"{names[0]} was not latched.")
    elif not lines:
        lines.append("Nothing was latched.")
    if live_runs.is_latched():
        lines.append("`shearpin stop --all` is still in force; `shearpin release` lifts it.")
    click.echo("\n".join(lines), err=as_json)
    if as_json:
        print_json({"released": lifted_stop_all or bool(released_guards), "guards": released_guards})
