from pathlib import Path

import click

from shearpin.cli import options
from shearpin.cli.formats import findings_format, print_findings, refuse_both
from shearpin.cli.printing import as_json, print_json
from shearpin.loop.inspection import inspect
from shearpin.specfile.load import Flag, load
from shearpin.system.repository import Repository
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
@options.spec_options(options.CHECKS | {"--check-timeout": options.BUDGET["--check-timeout"]})
@findings_format
@as_json
def command(base: str, goal: str | None, file: Path | None, form: str, as_json: bool, **given: object) -> int:
    """Judge the working tree as if it were one turn of an agent, and exit 1 if it is refused.

    The checks must pass, and no boundary may be broken since the point where the work left REF.

    \b
      shearpin judge --base origin/main --done "pytest -q"
    """
    refuse_both(form, as_json)
    flags = dict(options.flags(given))
    if file is None and not given["done"] and options.DEFAULT_FILE.exists():
        file = options.DEFAULT_FILE
    if goal is not None or file is None:
        flags["goal",] = Flag("--goal", goal or "Pass the checks")
    judgement = inspect(load(file, flags), base, Path.cwd())
    if as_json:
        print_json(judgement.model_dump())
    elif form != "text":
        print_findings(judgement.findings, judgement.passed, form)
    else:
        console().print(*findings.as_text(judgement, Repository.around(Path.cwd()).root), sep="\n")
    return 0 if judgement.passed else 1
