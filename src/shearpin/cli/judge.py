"""The `judge` command."""

import os
from pathlib import Path

import click

from shearpin.cli import options
from shearpin.cli.finding_formats import format_option, print_findings, refuse_json_with_format
from shearpin.cli.plain_output import json_option, print_json, print_text
from shearpin.core.errors import UsageError
from shearpin.core.spec import Spec
from shearpin.loop import run_folder
from shearpin.loop.advisory_judge import RunCriteria, find_criteria
from shearpin.loop.review.branch import open_repository
from shearpin.loop.standalone_judge import judge_as_advice, judge_working_tree
from shearpin.specfile.load import Flag, load, override_spec
from shearpin.system.git.repository import Repository
from shearpin.system.redactor import Redactor

_ONLY_ADVICE = (
    "This is only advice. The run's own judge decides after you exit: it ignores any flag given here, "
    "and also runs any hidden tests. It keeps a turn that breaks no rule and is no worse, even if failures remain."
)


@click.command("judge", cls=options.CommandWithChecks)
@click.option("--base", metavar="REF", help="What the change is judged against. [default: HEAD]")
@click.option(
    "--goal",
    metavar="TEXT",
    help="What the change is for. If it mentions coverage, new tests must catch planted bugs.",
)
@click.option(
    "-f", "--file", type=Path, metavar="FILE", help="The spec. [default: loop.toml, when there is no --done]"
)
@click.option("--run", metavar="RUN", help="Use that run's spec, and judge the repository that it ran in.")
@options.spec_options(
    options.CHECKS | options.MEASURE | {"--check-timeout": options.BUDGET["--check-timeout"]}
)
@format_option
@json_option
def command(
    base: str | None,
    goal: str | None,
    file: Path | None,
    run: str | None,
    output_format: str,
    as_json: bool,
    **arguments: object,
) -> int:
    """Judge the working tree as if it were one turn of an agent, and exit 1 if it is refused.

    The checks must pass, and no boundary may be broken since the point where the work left REF. In an
    agent's turn, the defaults are the run's own, and the answer is only advice.

    \b
      shearpin judge --base origin/main --done "pytest -q"
    """
    refuse_json_with_format(output_format, as_json)
    if run is not None and (goal is not None or file or options.collect_flags(arguments)):
        raise UsageError("--run takes the whole spec from that run, so leave out -f and the spec's flags")
    cwd = Path.cwd()
    if criteria := find_criteria():
        if run is not None and not criteria.run.startswith(run):
            raise UsageError(f"in a turn, only its own run can be used; leave out --run {run}")
        if file:
            spec = _load_spec(goal, file, arguments)
        else:
            spec, cwd = _adapt_criteria(criteria, goal, arguments), criteria.cwd
        print_text(_ONLY_ADVICE, err=True)
        judgement = judge_as_advice(spec, criteria, base, cwd)
    else:
        if run is None:
            spec = _load_spec(goal, file, arguments)
        else:
            spec, cwd = _load_spec_of_run(run)
        judgement = judge_working_tree(spec, base or "HEAD", cwd)
    if as_json:
        print_json(judgement.model_dump())
    elif output_format != "text":
        print_findings(judgement.findings, judgement.passed, output_format)
    else:
        root = Repository.find_enclosing(cwd).root
        from shearpin.views import findings
        from shearpin.views.lines import make_console

        make_console().print(*findings.format_judgement(judgement, root, is_in_turn=bool(criteria)), sep="\n")
    return 0 if judgement.passed else 1


def _load_spec(goal: str | None, file: Path | None, arguments: dict[str, object]) -> Spec:
    flags = dict(options.collect_flags(arguments))
    if file is None and not arguments["done"] and options.DEFAULT_FILE.exists():
        file = options.DEFAULT_FILE
    if goal is not None or file is None:
        # Each flag is stored under the path of the spec's key that it sets, as a tuple.
        flags["goal",] = Flag("--goal", goal or "Pass the checks")
    return load(file, flags)


def _adapt_criteria(criteria: RunCriteria, goal: str | None, arguments: dict[str, object]) -> Spec:
    """Return the spec to use when an agent runs `judge` during its turn: its run's spec, with the flags
    applied.
    """
    flags = dict(options.collect_flags(arguments))
    if goal:
        flags["goal",] = Flag("--goal", goal)
    return override_spec(Redactor(os.environ, criteria.cwd).restore(criteria.spec), flags)


def _load_spec_of_run(run: str) -> tuple[Spec, Path]:
    """Return a run's spec, and the folder that it ran in."""
    state = run_folder.pick_run(run).load_state()
    cwd = open_repository(state).root / state.start.folder
    return Redactor(os.environ, cwd).restore(state.spec), cwd
