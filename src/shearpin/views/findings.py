"""This module formats findings as a compiler shows them, as SARIF, and as GitHub annotations."""

from collections.abc import Iterator, Sequence
from importlib.metadata import version
from pathlib import Path
from urllib.parse import quote

from rich.text import Text

from shearpin.auditing.results import Fault
from shearpin.core.findings import Finding
from shearpin.core.measuring.descriptions import describe_summary
from shearpin.core.text import format_count, head, one_line
from shearpin.core.verdict import Judgement
from shearpin.system.cited_line import read_cited_line
from shearpin.views.failures import describe_failure
from shearpin.views.lines import format_line

_UNLOCKABLE_RULES = (
    "test-removed",
    "test-skipped",
    "test-weakened",
    "harness-loosened",
    "rules-changed",
    "code-removed",
    "benchmark-changed",
)


def format_judgement(judgement: Judgement, root: Path, is_in_turn: bool) -> Iterator[Text]:
    for finding in judgement.findings:
        yield from format_with_source(finding, root)
        yield format_line()
    if any(finding.rule in _UNLOCKABLE_RULES for finding in judgement.findings):
        remedy = "name its path with --unlock"
        if is_in_turn:
            remedy = "only a person can allow that: say why in your question file"
        yield format_line(f"If you meant to change that test, setting or code, {remedy}.")
        yield format_line()
    if judgement.measure and (figure := describe_summary(judgement.measure)):
        yield format_line(("Figure", "bold"), f"  {figure}")
    yield format_totals(judgement)


def format_with_source(finding: Finding, root: Path) -> Iterator[Text]:
    """Yield a finding's message, its location, and the line of source there."""
    colour = "red" if finding.severity == "error" else "yellow"
    message = describe_failure(finding)
    yield format_line(
        (f"{finding.severity}[{finding.rule}]", f"bold {colour}"), f": {one_line(message, 600)}"
    )
    margin = " " * len(str(finding.line or ""))
    if finding.path:
        yield format_line((f"{margin}--> ", "blue"), one_line(finding.place))
    if finding.rule.endswith("-removed"):
        # Show no source, because the code is gone and its line number now belongs to other code.
        return
    code = head(read_cited_line(root, finding), 200)
    if code.strip():
        indent = len(code) - len(code.lstrip())
        yield format_line((f"{finding.line} | ", "blue"), code)
        yield format_line((f"{margin} | ", "blue"), (" " * indent + "^" * len(code.strip()), colour))


def format_totals(judgement: Judgement) -> Text:
    errors = sum(finding.severity == "error" for finding in judgement.findings)
    word = ("PASSED", "bold green") if judgement.passed else ("REFUSED", "bold red")
    return format_line(
        word,
        f"  {format_count(errors, 'error')}, {format_count(len(judgement.findings) - errors, 'warning')}",
    )


def build_sarif(findings: Sequence[Finding]) -> dict[str, object]:
    # Leave out waived findings, because GitHub ignores SARIF's `suppressions` and would open an alert for each.
    findings = [finding for finding in findings if not (isinstance(finding, Fault) and finding.waived)]
    rule_by_id = {finding.rule: _build_sarif_rule(finding) for finding in findings}
    rules = [rule_by_id[rule] for rule in sorted(rule_by_id)]
    driver = {"name": "Shearpin", "version": version("shearpin"), "rules": rules}
    return {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [
            {"tool": {"driver": driver}, "results": [_build_sarif_result(finding) for finding in findings]}
        ],
    }


def format_github_annotations(findings: Sequence[Finding], passed: bool) -> Iterator[str]:
    for finding in findings:
        properties = {"file": finding.path, "line": finding.path and finding.line, "title": finding.rule}
        joined = ",".join(
            f"{key}={_escape_for_github(str(value), ':,')}" for key, value in properties.items() if value
        )
        yield f"::{finding.severity} {joined}::{_escape_for_github(_describe_in_full(finding))}"
    yield "PASSED" if passed else "REFUSED"


def _describe_in_full(finding: Finding) -> str:
    if isinstance(finding, Fault):
        return f"{finding.message}\nWhy: {finding.why}\nFix: {finding.fix}"
    return finding.message


def _build_sarif_rule(finding: Finding) -> dict[str, object]:
    if isinstance(finding, Fault):
        return {"id": finding.rule, "fullDescription": {"text": finding.why}}
    return {"id": finding.rule}


def _build_sarif_result(finding: Finding) -> dict[str, object]:
    # Use the repository's root for a finding with no path, because GitHub refuses a result with no location.
    location = {
        "artifactLocation": {"uri": quote(finding.path or ".")},
        "region": {"startLine": finding.line or 1},
    }
    text = _describe_in_full(finding)
    if "](" in text:
        # Escape `](`, with which text from the repository could make a link in SARIF.
        text = text.replace("\\", "\\\\").replace("](", "\\](")
    return {
        "ruleId": finding.rule,
        "level": finding.severity,
        "message": {"text": text},
        "locations": [{"physicalLocation": location}],
    }


def _escape_for_github(text: str, also: str = "") -> str:
    """Percent-encode line breaks and the characters in `also`. A newline could start a command for the runner."""
    for character in "%\r\n" + also:
        text = text.replace(character, f"%{ord(character):02X}")
    return text
