"""This module holds the `--format` flag, with which `judge` and `audit` print findings for other programs."""

from collections.abc import Sequence

import click

from shearpin.cli.plain_output import print_json, print_text
from shearpin.core.errors import UsageError
from shearpin.core.findings import Finding

format_option = click.option(
    "--format",
    "output_format",
    type=click.Choice(["text", "sarif", "github"]),
    default="text",
    help="[default: text]",
)


def refuse_json_with_format(output_format: str, as_json: bool) -> None:
    if as_json and output_format != "text":
        raise UsageError(f"give --json or --format {output_format}, not both")


def print_findings(findings: Sequence[Finding], passed: bool, output_format: str) -> None:
    if output_format == "sarif":
        from shearpin.views.findings import build_sarif

        print_json(build_sarif(findings))
    else:
        from shearpin.views.findings import format_github_annotations

        print_text("\n".join(format_github_annotations(findings, passed)))
