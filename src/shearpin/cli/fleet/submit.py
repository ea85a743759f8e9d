"""The `fleet submit` command."""

import asyncio
import math
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from shearpin.cli import options
from shearpin.cli.fleet.server import queue_option, with_server
from shearpin.cli.plain_output import json_option, print_json, print_text
from shearpin.core.durations import parse_duration
from shearpin.core.errors import UsageError
from shearpin.fleet import tables
from shearpin.fleet.batch_summary import RepoRun, find_worst_exit_code
from shearpin.fleet.progress_bar import BatchProgress
from shearpin.specfile.load import load
from shearpin.system.process import live_runs
from shearpin.views.lines import format_finding, make_console

if TYPE_CHECKING:
    from shearpin.fleet.connection import ServerFlags
    from shearpin.fleet.request import SubmitRequest

_MIN_TAKEOVER_SECONDS = 3


def _parse_takeover(_: click.Context, __: click.Parameter, written: str) -> float:
    try:
        seconds = parse_duration(written)
        if seconds < _MIN_TAKEOVER_SECONDS:
            raise ValueError(f"must be {_MIN_TAKEOVER_SECONDS}s or more")
    except ValueError as error:
        raise click.BadParameter(str(error)) from None
    return seconds


def _check_amount(_: click.Context, __: click.Parameter, amount: float | None) -> float | None:
    if amount is not None and not 0 < amount < math.inf:
        raise click.BadParameter("must be a number of dollars above 0")
    return amount


def _check_name(_: click.Context, __: click.Parameter, name: str | None) -> str | None:
    if name is not None and not re.fullmatch(r"[A-Za-z0-9][\w-]{0,39}", name, re.ASCII):
        raise click.BadParameter("must be up to 40 letters, digits, hyphens and underscores")
    return name


@click.command("submit", cls=options.CommandWithChecks)
@click.argument("urls", nargs=-1, metavar="[URL]...")
@click.option(
    "-f",
    "--file",
    type=Path,
    default=options.DEFAULT_FILE,
    metavar="FILE",
    help="The spec. [default: loop.toml]",
)
@click.option(
    "--repo", multiple=True, metavar="URL", help="A repository, as a worker would clone it. Repeatable."
)
@click.option(
    "--repos", multiple=True, type=Path, metavar="FILE", help="A file that lists repositories, one to a line."
)
@click.option(
    "--max-total-cost",
    type=float,
    callback=_check_amount,
    metavar="USD",
    help="The budget of the whole batch, or of each tick.",
)
@click.option("--wait", is_flag=True, help="Show progress until every run has ended.")
@click.option("--retry", is_flag=True, help="Also go on with each earlier run that has not passed.")
@click.option(
    "--answer", metavar="TEXT", help="With --retry: your answer to the question that those runs ended with."
)
@click.option(
    "--name",
    callback=_check_name,
    metavar="NAME",
    help="Name the batch. A new name runs the spec again in repositories where it has already run.",
)
@click.option(
    "--parallel",
    type=click.IntRange(1, 100),
    default=50,
    metavar="N",
    help="The most runs at once. [default: 50]",
)
@click.option("--no-breaker", is_flag=True, help="Go on even when most runs fail or break a boundary.")
@click.option(
    "--takeover",
    default="15s",
    callback=_parse_takeover,
    metavar="TIME",
    help="The silence after which a worker loses its runs. [default: 15s]",
)
@queue_option
@options.spec_options(options.CHECKS | options.MEASURE | options.AGENT | options.BUDGET)
@with_server
@json_option
def command(server: "ServerFlags", wait: bool, as_json: bool, **arguments: Any) -> int:
    """Audit a spec, then start a run of it in each repository where it has not run. Flags override the spec.

    A spec with [repeat] becomes a schedule, once you have accepted a tick of it by hand. With --wait, the exit
    code is that of the worst outcome.
    """
    from shearpin.fleet.request import validate_request

    live_runs.refuse_inside_run("fleet submit")
    live_runs.refuse_if_latched()
    request = _build_request(arguments)
    for warning in validate_request(request, Path.cwd()):
        make_console(stderr=True).print(format_finding(warning, indent=0))
    runs = asyncio.run(_submit(server, request, wait, as_json))
    if as_json:
        print_json([run.model_dump() for run in runs])
    elif wait:
        print_text(
            "\n".join(
                ["", tables.format_runs_table(runs), tables.describe_totals(runs), *tables.list_notices(runs)]
            )
        )
    if wait and not request.spec.repeat and find_worst_exit_code(runs):
        click.echo("The same command with --retry goes on with those that did not pass.", err=as_json)
    return find_worst_exit_code(runs) if wait else 0


def _build_request(arguments: dict[str, Any]) -> "SubmitRequest":
    from shearpin.fleet import addresses
    from shearpin.fleet.request import SubmitRequest

    repos = addresses.collect_addresses(
        [*arguments.pop("repo"), *arguments.pop("urls")], arguments.pop("repos")
    )
    file, breaker = arguments.pop("file"), not arguments.pop("no_breaker")
    request_fields = ("name", "queue", "parallel", "max_total_cost", "takeover", "retry", "answer")
    settings = {key: arguments.pop(key) for key in request_fields}
    if settings["answer"] and not settings["retry"]:
        raise UsageError("--answer is for runs that have asked a question, and needs --retry")
    return SubmitRequest(
        load(file, options.collect_flags(arguments), for_audit=True), repos, breaker=breaker, **settings
    )


async def _submit(
    server: "ServerFlags", request: "SubmitRequest", wait: bool, as_json: bool
) -> list[RepoRun]:
    from shearpin.fleet import schedules, secret, submit
    from shearpin.fleet.connection import connect
    from shearpin.fleet.status import follow
    from shearpin.fleet.submit_summary import describe_submission

    loop = schedules.find_accepted_loop(request, Path.cwd()) if request.spec.repeat else None
    async with connect(server) as client:
        # The namespace's secret encrypts the runs' records. This call creates it if need be, which must
        # happen before any worker starts a run.
        await secret.load_namespace_secret(client)
        if loop:
            submission = await schedules.submit_schedule(client, request, loop)
        else:
            submission = await submit.submit(client, request)
        lacks_workers = submission.started and not await submit.has_workers(client, request.queue)
        for text in describe_submission(request, submission, lacks_workers=bool(lacks_workers), wait=wait):
            click.echo(text, err=as_json)
        if not wait:
            return await follow.read_runs(client, submission, request.repos)
        try:
            with BatchProgress(make_console(stderr=as_json), len(request.repos)) as show:
                return await follow.follow(lambda: follow.read_runs(client, submission, request.repos), show)
        except asyncio.CancelledError:
            click.echo(f"The batch goes on. `shearpin fleet stop {submission.name}` ends it.", err=True)
            raise
