from pathlib import Path

import click

from shearpin.cli import options
from shearpin.cli.options import DEFAULT_FILE
from shearpin.cli.output import watch
from shearpin.core.errors import UsageError
from shearpin.loop import session
from shearpin.specfile.load import Flag, load


@click.command("run")
@click.argument("goal", required=False)
@click.option(
    "-f", "--file", type=Path, metavar="FILE", help="The spec. [default: loop.toml, when there is no GOAL]"
)
@options.spec_options(options.CHECKS | options.AGENT | options.BUDGET)
@options.as_json
def command(goal: str | None, file: Path | None, as_json: bool, **given: object) -> int:
    """Pursue GOAL, turn after turn, until the checks pass. Flags override the spec.

    The work is done in a copy of the project, and is left on a branch for you to accept.

    \b
      shearpin run "Fix the failing tests" --done "pytest -q"
    """
    flags = dict(options.flags(given))
    if goal is not None:
        if file is None and not given["done"] and goal.endswith(".toml"):
            raise UsageError(f"{goal} was read as the goal; to run a spec, use `shearpin run -f {goal}`")
        flags["goal",] = Flag("GOAL", goal)
    elif file is None:
        if not DEFAULT_FILE.exists():
            example = 'shearpin run "Fix the failing tests" --done "pytest -q"'
            raise UsageError(f"there is no GOAL, and no {DEFAULT_FILE} here; try: {example}")
        file = DEFAULT_FILE
    spec = load(file, flags)
    return watch(lambda observer: session.start(spec, Path.cwd(), None, [observer]), as_json)
