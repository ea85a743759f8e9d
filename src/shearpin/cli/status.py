"""Listing the runs imports little, so that it is quick. All else is imported where it is needed."""

from collections.abc import Iterator

import click

from shearpin.cli.plain_output import as_json, run_argument, say
from shearpin.system import home, status_cache
from shearpin.system.process import live_runs
from shearpin.views.status_table import listing


@click.command("status")
@run_argument
@click.option("--follow", is_flag=True, help="Watch the run until it ends.")
@click.option("--all", "everywhere", is_flag=True, help="List the runs of every repository.")
@click.option("--loops", is_flag=True, help="With --json: put the standing loops in the list too.")
@as_json
def command(run: str | None, follow: bool, everywhere: bool, loops: bool, as_json: bool) -> None:
    """List this repository's runs, newest first, with its standing loops and the guards; or show RUN."""
    if live_runs.is_latched():
        say("`shearpin stop --all` is in force; `shearpin release` lifts it.", err=True)
    repo = None if everywhere else home.enclosing_repository()
    one = run is not None or follow
    if not one and not as_json:
        none = 'No runs yet. Start one with: shearpin run "Fix the failing tests" --done "pytest -q"'
        return say("\n\n".join(_tables(repo)) or none)
    from shearpin.cli import status_details

    return status_details.show(run, follow, as_json) if one else status_details.list_json(repo, loops)


def _tables(repo: str | None) -> Iterator[str]:
    known = {run: status_cache.read(run) for run in home.run_ids()}
    found = list(filter(None, known.values()))
    others: list[str] = []
    if len(found) < len(known) or home.run_ids("loop") or home.run_ids("guard"):
        from shearpin.cli import status_details

        found += status_details.briefs([run for run, brief in known.items() if not brief], repo)
        others = list(status_details.other_tables(repo))
    if here := [brief for brief in found if repo in (None, brief.repo)]:
        yield listing(sorted(here, key=lambda brief: -brief.at), with_repo=repo is None)
    yield from others
