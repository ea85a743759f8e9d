"""The `status` command.

Listing the runs must be quick, so it reads a cached row for each run and imports little. Whatever needs a
journal is in `status_details`, which is imported only then.
"""

from collections.abc import Iterator

import click

from shearpin.cli.plain_output import json_option, print_text, run_argument
from shearpin.system import home, status_cache
from shearpin.system.process import live_runs
from shearpin.views.status_table import format_run_table

_NO_RUNS = 'No runs yet. Start one with: shearpin run "Fix the failing tests" --done "pytest -q"'


@click.command("status")
@run_argument
@click.option("--follow", is_flag=True, help="Watch the run until it ends.")
@click.option("--all", "everywhere", is_flag=True, help="List the runs of every repository.")
@click.option("--loops", is_flag=True, help="With --json: put the standing loops in the list too.")
@json_option
def command(run: str | None, follow: bool, everywhere: bool, loops: bool, as_json: bool) -> None:
    """List this repository's runs, newest first, with its standing loops and the guards; or show RUN."""
    if live_runs.is_latched():
        print_text("`shearpin stop --all` is in force; `shearpin release` lifts it.", err=True)
    repo = None if everywhere else home.find_enclosing_repository()
    wants_one_run = run is not None or follow
    if not wants_one_run and not as_json:
        print_text("\n\n".join(_format_tables(repo)) or _NO_RUNS)
        return

    from shearpin.cli import status_details

    if wants_one_run:
        status_details.show_one(run, follow, as_json)
    else:
        status_details.print_json_list(repo, loops)


def _format_tables(repo: str | None) -> Iterator[str]:
    """Yield the tables of runs, standing loops and guards, for one repository or, with None, for all."""
    rows = []
    uncached_ids = []
    for run_id in home.list_ids():
        if row := status_cache.read(run_id):
            rows.append(row)
        else:
            uncached_ids.append(run_id)

    other_tables: list[str] = []
    if uncached_ids or home.list_ids("loop") or home.list_ids("guard"):
        from shearpin.cli import status_details

        rows += status_details.read_rows(uncached_ids, repo)
        other_tables = list(status_details.format_loop_and_guard_tables(repo))

    rows = [row for row in rows if repo in (None, row.repo)]
    if rows:
        yield format_run_table(sorted(rows, key=lambda row: -row.at), with_repo=repo is None)
    yield from other_tables
