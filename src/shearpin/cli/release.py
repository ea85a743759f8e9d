import click

from shearpin.cli.plain_output import as_json, completing, print_json
from shearpin.core.errors import UsageError
from shearpin.system import home
from shearpin.system.process import live_runs


@click.command("release")
@click.argument("guard", required=False, shell_complete=completing("guard"))
@as_json
def command(guard: str | None, as_json: bool) -> None:
    """Lift `stop --all` and the latch of every guard, or only that of GUARD."""
    live_runs.refuse_inside_run("release")
    names = home.run_ids("guard") if guard is None else [home.find_run(guard)]
    if guard and home.kind_of(names[0]) != "guard":
        raise UsageError(f"{names[0]} is not a guard, and has no latch")
    guards = [name for name in names if live_runs.release_guard(name)]
    everything = not guard and live_runs.release()
    said = [f"Released {name}. It can start again." for name in guards]
    said += ["Released. Runs can start again."] if everything else []
    said = said or ["Nothing was held." if not guard else f"{names[0]} was not latched."]
    if live_runs.is_latched():
        said.append("`shearpin stop --all` is still in force; `shearpin release` lifts it.")
    click.echo("\n".join(said), err=as_json)
    if as_json:
        print_json({"released": everything or bool(guards), "guards": guards})
