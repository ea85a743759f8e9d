import os
from pathlib import Path

import click

from shearpin.cli import options
from shearpin.cli.finding_formats import findings_format, print_findings, refuse_both
from shearpin.cli.plain_output import as_json, print_json
from shearpin.core.errors import UsageError
from shearpin.core.spec import Spec
from shearpin.loop import run_folder
from shearpin.loop.review.branch import repository
from shearpin.loop.standalone_judge import inspect
from shearpin.specfile.load import Flag, load
from shearpin.system.git.repository import Repository
from shearpin.system.redactor import Redactor
from shearpin.views import findings
from shearpin.views.lines import console


@click.command("judge")
@click.option(
    "--base", default="HEAD", metavar="REF", help="What the change is judged against. [default: HEAD]"
)
@click.option(
    "--goal", metavar="TEXT", help="What the change is for. If that is coverage, its tests must bite."
)
@click.option(
    "-f", "--file", type=Path, metavar="FILE", help="The spec. [default: loop.toml, when there is no --done]"
)
@click.option("--run", metavar="RUN", help="Use that run's spec, and judge the repository that it ran in.")
@options.spec_options(options.CHECKS | {"--check-timeout": options.BUDGET["--check-timeout"]})
@findings_format
@as_json
def command(
    base: str, goal: str | None, file: Path | None, run: str | None, form: str, as_json: bool, **given: object
) -> int:
    """Judge the working tree as if it were one turn of an agent, and exit 1 if it is refused.

    The checks must pass, and no boundary may be broken since the point where the work left REF.

    \b
      shearpin judge --base origin/main --done "pytest -q"
    """
    refuse_both(form, as_json)
    if run is None:
        spec, cwd = _spec_from_flags(goal, file, given), Path.cwd()
    elif goal is not None or file or options.flags(given):
        raise UsageError("--run takes the whole spec from that run, so leave out -f and the spec's flags")
    else:
        spec, cwd = _spec_of_run(run)
    judgement = inspect(spec, base, cwd)
    if as_json:
        print_json(judgement.model_dump())
    elif form != "text":
        print_findings(judgement.findings, judgement.passed, form)
    else:
        console().print(*findings.as_text(judgement, Repository.around(cwd).root), sep="\n")
    return 0 if judgement.passed else 1


def _spec_from_flags(goal: str | None, file: Path | None, given: dict[str, object]) -> Spec:
    flags = dict(options.flags(given))
    if file is None and not given["done"] and options.DEFAULT_FILE.exists():
        file = options.DEFAULT_FILE
    if goal is not None or file is None:
        flags["goal",] = Flag("--goal", goal or "Pass the checks")
    return load(file, flags)


def _spec_of_run(run: str) -> tuple[Spec, Path]:
    """Return a run's spec, and the folder that it ran in."""
    state = run_folder.pick(run).state()
    cwd = repository(state).root / state.start.folder
    return Redactor(os.environ, cwd).restore(state.spec), cwd
