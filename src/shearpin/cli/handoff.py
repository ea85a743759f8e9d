"""The `handoff` command."""

import json
import sys
from pathlib import Path

import click

from shearpin.cli.plain_output import json_option, print_json, print_text
from shearpin.core.errors import UsageError
from shearpin.core.text import one_line
from shearpin.subagent.check import SIZE_LIMIT, handoff
from shearpin.system.decoding import read_text


@click.command("handoff")
@click.argument("file", type=Path, required=False)
@click.option(
    "--require",
    multiple=True,
    metavar="FACT",
    help="url, commit, or a field's name or dotted path. Repeatable.",
)
@click.option("--schema", type=Path, metavar="FILE", help="A JSON Schema that the result must meet.")
@click.option(
    "--repo", type=Path, metavar="FOLDER", help="Where the commit must exist. [default: this repository]"
)
@json_option
def command(
    file: Path | None, require: tuple[str, ...], schema: Path | None, repo: Path | None, as_json: bool
) -> int:
    """Check that a sub-agent's result holds the facts you need, and exit 1 if any is missing.

    The result is text or JSON, of at most 1 MB, in FILE or on standard input. A placeholder is not a fact.

    \b
      shearpin handoff --require url --require commit < result.txt
    """
    checked = handoff(_read_result(file), require, schema=schema, repo=repo)
    if as_json:
        print_json(checked.model_dump())
        return 0 if checked.passed else 1
    for name, value in checked.found.items():
        print_text(one_line(f"{name}: {value if isinstance(value, str) else json.dumps(value)}", 2000))
    for finding in checked.findings:
        print_text(f"{finding.severity}[{finding.rule}]: {one_line(finding.message, 600)}")
    if checked.passed:
        print_text("PASSED  0 missing")
        return 0
    names = one_line(", ".join(checked.missing))
    print_text(f"REFUSED  {len(checked.missing)} missing: {names}. Look it up or ask again; do not guess.")
    return 1


def _read_result(file: Path | None) -> str | bytes:
    if file and str(file) != "-":
        return read_text(file, SIZE_LIMIT)
    if sys.stdin is None or sys.stdin.isatty():
        raise UsageError("there is no result to check; pipe it in, or name its file")
    return sys.stdin.buffer.read(SIZE_LIMIT + 1)
