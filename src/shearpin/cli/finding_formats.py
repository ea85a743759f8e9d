"""The forms in which `judge` and `audit` print findings for other programs."""

from collections.abc import Sequence

import click

from shearpin.cli.plain_output import print_json, say
from shearpin.core.errors import UsageError
from shearpin.core.findings import Finding
from shearpin.views.findings import as_github, as_sarif

findings_format = click.option(
    "--format", "form", type=click.Choice(["text", "sarif", "github"]), default="text", help="[default: text]"
)


def refuse_both(form: str, as_json: bool) -> None:
    if as_json and form != "text":
        raise UsageError(f"give --json or --format {form}, not both")


def print_findings(findings: Sequence[Finding], passed: bool, form: str) -> None:
    if form == "sarif":
        print_json(as_sarif(findings))
    else:
        say("\n".join(as_github(findings, passed)))
