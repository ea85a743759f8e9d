"""The `run` command."""

import sys
from dataclasses import replace
from pathlib import Path

import click

from shearpin.cli import goal_argument, options
from shearpin.cli.detach import Detachment, detach_option
from shearpin.cli.options import DEFAULT_FILE
from shearpin.cli.plain_output import json_option, print_json
from shearpin.cli.run_output import RunPrinter
from shearpin.core.errors import UsageError
from shearpin.core.spec import Spec
from shearpin.core.text import strip_controls
from shearpin.launch import launch
from shearpin.loop.context import RunContext
from shearpin.loop.run_folder import RunFolder
from shearpin.specfile.errors import NO_CHECK
from shearpin.specfile.load import SIZE_LIMIT, Flag, Flags, load
from shearpin.specfile.positions import find_key_lines
from shearpin.system.decoding import read_text


@click.command("run", cls=options.CommandWithChecks)
@click.argument("goal", required=False)
@click.option("--goal-file", metavar="FILE", help="Read the goal from a file. `-` is standard input.")
@click.option(
    "-f", "--file", type=Path, metavar="FILE", help="The spec. [default: loop.toml, when there is no GOAL]"
)
@click.option(
    "--plan", is_flag=True, help="Have acceptance tests written first. Once you accept them, build."
)
@click.option("--plan-again", is_flag=True, help="Plan without asking, though a similar goal has a plan.")
@click.option("--once", is_flag=True, help="Do a single tick of a standing loop, now.")
@click.option(
    "--unattended", is_flag=True, help="With --once, from cron: refuse a spec that no one has accepted."
)
@options.spec_options(options.CHECKS | options.MEASURE | options.AGENT | options.PARALLEL | options.BUDGET)
@detach_option
@json_option
def command(
    goal: str | None,
    goal_file: str | None,
    file: Path | None,
    plan: bool,
    plan_again: bool,
    once: bool,
    unattended: bool,
    detach: bool,
    as_json: bool,
    **arguments: object,
) -> int:
    """Pursue GOAL, turn after turn, until the checks pass. Flags override the spec.

    The work is done in a copy of the project, and is left on a branch for you to accept. With no check, a second
    agent first writes tests from the goal. With only --keep, the run goes on until the agent has finished.

    \b
      shearpin run "Add a CSV export"
      shearpin run "Fix the failing tests" --done "pytest -q"
      shearpin run "Split parser.py into modules" --keep "pytest -q"
    """
    if goal is not None and file is None and not arguments["done"]:
        goal_argument.refuse_file_name(goal)
    goal = goal_argument.read_goal(goal, goal_file)
    spec = _load_spec(goal, file, plan, options.collect_flags(arguments))
    if plan and not spec.needs_planning_run:
        raise UsageError("--plan cannot go with [repeat] or [queue]; plan a feature in a run of its own")
    if plan_again and not spec.needs_planning_run:
        raise UsageError("--plan-again goes with --plan; add that")
    words = goal_argument.list_command_words(goal, goal_file)
    context = RunContext(
        Path.cwd(),
        command=words,
        goal_file=goal_argument.find_regular_file(goal_file),
        confirm=(lambda _: False) if plan_again else _confirm,
    )
    return _launch_and_print(spec, context, once, unattended, as_json, detach)


def _load_spec(goal: str | None, file: Path | None, plan: bool, given_flags: Flags) -> Spec:
    flags = dict(given_flags)
    if goal is not None:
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
    spec = load(file, flags, for_audit=True)
    if spec.lacks_check and goal is not None and spec.allows_exam and not spec.repeat:
        # A goal on the command line, with no check, asks for a feature.
        return spec.model_copy(update={"exam": "on"})
    if spec.lacks_check and file is None:
        raise UsageError(f"{NO_CHECK}. For a new feature, have tests written from the goal with --exam on")
    return spec


def _confirm(question: str) -> bool | None:
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        return None
    return click.confirm(strip_controls(question), default=True, err=True)


def _launch_and_print(
    spec: Spec, context: RunContext, once: bool, unattended: bool, as_json: bool, detach: bool
) -> int:
    detachment = Detachment(detach, as_json, as_list=bool(spec.queue) and not spec.repeat)
    with detachment, RunPrinter(as_json, plain=detach) as printer:
        context = replace(
            context,
            observers=[printer, detachment.observe],
            print_line=printer.print_line,
            on_standing_loop_start=detachment.leave_soon if once else detachment.leave,
        )
        launched = launch(spec, context, once=once, unattended=unattended, warn=printer.print_warning)
    result = launched.result
    if isinstance(result, list) or spec.repeat:
        printer.finish()
    else:
        # Pass the run's folder, because the printer does not know it if no run started. That happens while a
        # plan awaits review, and the plan is then shown again.
        printer.finish(RunFolder(result.run))
    if as_json:
        if isinstance(result, list):
            print_json([run.model_dump() for run in result])
        else:
            print_json(result.model_dump())
    return launched.exit_code
