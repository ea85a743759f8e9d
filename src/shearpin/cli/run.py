"""The `run` command."""

from pathlib import Path

import click

from shearpin.cli import options
from shearpin.cli.options import DEFAULT_FILE
from shearpin.cli.plain_output import json_option, print_json
from shearpin.cli.run_output import RunPrinter
from shearpin.core.errors import UsageError
from shearpin.core.spec import Spec
from shearpin.launch import launch
from shearpin.loop.context import RunContext
from shearpin.loop.run_folder import RunFolder
from shearpin.specfile.load import SIZE_LIMIT, Flag, load
from shearpin.specfile.positions import find_key_lines
from shearpin.system.decoding import read_text


@click.command("run")
@click.argument("goal", required=False)
@click.option(
    "-f", "--file", type=Path, metavar="FILE", help="The spec. [default: loop.toml, when there is no GOAL]"
)
@click.option(
    "--plan", is_flag=True, help="Have acceptance tests written first. Once you accept them, build."
)
@click.option("--once", is_flag=True, help="Do a single tick of a standing loop, now.")
@click.option(
    "--unattended", is_flag=True, help="With --once, from cron: refuse a spec that no one has accepted."
)
@options.spec_options(options.CHECKS | options.AGENT | options.BUDGET)
@json_option
def command(
    goal: str | None,
    file: Path | None,
    plan: bool,
    once: bool,
    unattended: bool,
    as_json: bool,
    **arguments: object,
) -> int:
    """Pursue GOAL, turn after turn, until the checks pass. Flags override the spec.

    The work is done in a copy of the project, and is left on a branch for you to accept.

    \b
      shearpin run "Fix the failing tests" --done "pytest -q"
    """
    flags = dict(options.collect_flags(arguments))
    if goal is not None:
        if file is None and not arguments["done"] and goal.endswith(".toml"):
            raise UsageError(f"{goal} was read as the goal; to run a spec, use `shearpin run -f {goal}`")
        flags[("goal",)] = Flag("GOAL", goal)
    elif file is None:
        if not DEFAULT_FILE.exists():
            example = 'shearpin run "Fix the failing tests" --done "pytest -q"'
            raise UsageError(f"there is no GOAL, and no {DEFAULT_FILE} here; try: {example}")
        file = DEFAULT_FILE
    # --plan adds an empty `[plan]` table, unless the file has one already, whose settings must be kept.
    if plan and not (file and ("plan",) in find_key_lines(read_text(file, SIZE_LIMIT))):
        flags[("plan",)] = Flag("--plan", {})
    # Let a file with no check through, so that the audit in `launch` refuses it with a fuller explanation.
    spec = load(file, flags, for_audit=file is not None)
    if plan and not spec.needs_planning_run:
        raise UsageError("--plan cannot go with [repeat] or [queue]; plan a feature in a run of its own")
    return _launch_and_print(spec, once, unattended, as_json)


def _launch_and_print(spec: Spec, once: bool, unattended: bool, as_json: bool) -> int:
    printer = RunPrinter(as_json)
    with printer:
        context = RunContext(Path.cwd(), observers=[printer], print_line=printer.print_line)
        launched = launch(spec, context, once=once, unattended=unattended, warn=printer.print_warning)
    result = launched.result
    if isinstance(result, list) or spec.repeat:
        printer.finish()
    else:
        # Name the result's run, in case no run started. That happens while a plan awaits review, and shows
        # the plan again.
        printer.finish(RunFolder(result.run))
    if as_json:
        if isinstance(result, list):
            print_json([run.model_dump() for run in result])
        else:
            print_json(result.model_dump())
    return launched.exit_code
