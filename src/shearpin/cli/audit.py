from pathlib import Path

import click

from shearpin.auditing.audit import conclude
from shearpin.auditing.context import AuditContext
from shearpin.auditing.rules.catalogue import no_such_rule, rules
from shearpin.cli import options
from shearpin.cli.finding_formats import findings_format, print_findings, refuse_both
from shearpin.cli.plain_output import as_json, print_json, say
from shearpin.core.errors import UsageError
from shearpin.loop.standalone_judge import probed
from shearpin.specfile.load import load
from shearpin.views import audits
from shearpin.views.lines import console, line


@click.command("audit")
@click.argument("files", nargs=-1, type=Path, metavar="[FILE]...")
@click.option("-f", "--file", "named", type=Path, multiple=True, hidden=True)
@click.option("--probe", is_flag=True, help="Also run the checks, and try canned cheats, on a copy.")
@click.option("--explain", metavar="RULE", help="Say what a rule finds and why, with examples.")
@click.option(
    "--from-its-folder", is_flag=True, help="Take each FILE's run to start in its folder, not in this one."
)
@findings_format
@as_json
def command(
    files: tuple[Path, ...],
    named: tuple[Path, ...],
    probe: bool,
    explain: str | None,
    from_its_folder: bool,
    form: str,
    as_json: bool,
) -> int:
    """Review the design of the spec in FILE (default: loop.toml), and exit 1 if `run` would refuse it.

    No model is called and, without --probe, nothing is run.
    """
    refuse_both(form, as_json)
    if explain is not None:
        return _explain(explain, as_json)
    if not (files := (*files, *named)) and not options.DEFAULT_FILE.exists():
        raise UsageError(
            f"there is no {options.DEFAULT_FILE} here; name a spec, or write one with `shearpin init`"
        )
    paths = files or (options.DEFAULT_FILE,)
    designs = [
        AuditContext(
            load(path, {}, for_audit=True), path.absolute().parent if from_its_folder else Path.cwd()
        )
        for path in paths
    ]
    results = [probed(design) if probe else conclude(design) for design in designs]
    passed, found = (
        all(each.passed for each in results),
        [fault for each in results for fault in each.findings],
    )
    if as_json:
        together = {"passed": passed, "findings": [fault.model_dump() for fault in found]}
        print_json(results[0].model_dump() if len(results) == 1 else together)
    elif form != "text":
        print_findings(found, passed, form)
    else:
        for path, design, result in zip(paths, designs, results, strict=True):
            heading = [line((str(path), "bold underline"))] if len(paths) > 1 else []
            console().print(*heading, *audits.as_text(result, design.files.root), sep="\n")
    return 0 if passed else 1


def _explain(name: str, as_json: bool) -> int:
    if not (rule := rules().get(name.strip().lower())):
        raise UsageError(no_such_rule(name))
    if as_json:
        print_json(rule.model_dump())
    else:
        say(audits.explanation(rule).removeprefix("### ").replace("**", ""))
    return 0
