"""The `audit` command."""

from pathlib import Path

import click

from shearpin.auditing.audit import build_audit
from shearpin.auditing.context import AuditContext
from shearpin.auditing.rules.catalogue import describe_unknown_rule, load_rules
from shearpin.cli import options
from shearpin.cli.finding_formats import format_option, print_findings, refuse_json_with_format
from shearpin.cli.plain_output import json_option, print_json, print_text
from shearpin.core.errors import UsageError
from shearpin.loop.standalone_judge import audit_with_probe
from shearpin.specfile.load import load
from shearpin.views import audits
from shearpin.views.lines import format_line, make_console


@click.command("audit")
@click.argument("files", nargs=-1, type=Path, metavar="[FILE]...")
@click.option("-f", "--file", "flagged_files", type=Path, multiple=True, hidden=True)
@click.option("--probe", is_flag=True, help="Also run the checks, and try canned cheats, on a copy.")
@click.option("--explain", metavar="RULE", help="Say what a rule finds and why, with examples.")
@click.option(
    "--from-its-folder", is_flag=True, help="Audit each FILE as if its run started in that file's folder."
)
@format_option
@json_option
def command(
    files: tuple[Path, ...],
    flagged_files: tuple[Path, ...],
    probe: bool,
    explain: str | None,
    from_its_folder: bool,
    output_format: str,
    as_json: bool,
) -> int:
    """Review the design of the spec in FILE (default: loop.toml), and exit 1 if `run` would refuse it.

    No model is called and, without --probe, nothing is run.
    """
    refuse_json_with_format(output_format, as_json)
    if explain is not None:
        _print_rule(explain, as_json)
        return 0
    paths = [*files, *flagged_files] or [_find_default_spec()]
    contexts = []
    for path in paths:
        folder = path.absolute().parent if from_its_folder else Path.cwd()
        contexts.append(AuditContext(load(path, flags={}, for_audit=True), folder))
    run_audit = audit_with_probe if probe else build_audit
    results = [run_audit(context) for context in contexts]
    passed = all(result.passed for result in results)
    findings = [finding for result in results for finding in result.findings]

    if as_json and len(results) == 1:
        print_json(results[0].model_dump())
    elif as_json:
        print_json({"passed": passed, "findings": [finding.model_dump() for finding in findings]})
    elif output_format != "text":
        print_findings(findings, passed, output_format)
    else:
        console = make_console()
        for path, context, result in zip(paths, contexts, results, strict=True):
            if len(paths) > 1:
                console.print(format_line((str(path), "bold underline")))
            console.print(*audits.format_audit(result, context.files.root), sep="\n")
    return 0 if passed else 1


def _find_default_spec() -> Path:
    if not options.DEFAULT_FILE.exists():
        raise UsageError(
            f"there is no {options.DEFAULT_FILE} here; name a spec, or write one with `shearpin init`"
        )
    return options.DEFAULT_FILE


def _print_rule(name: str, as_json: bool) -> None:
    rule = load_rules().get(name.strip().lower())
    if rule is None:
        raise UsageError(describe_unknown_rule(name))
    if as_json:
        print_json(rule.model_dump())
    else:
        markdown = audits.explain_rule(rule)
        print_text(markdown.removeprefix("### ").replace("**", ""))
