"""Findings as a compiler shows them, as SARIF, and as GitHub annotations."""

from collections.abc import Iterator, Sequence
from importlib.metadata import version
from pathlib import Path
from urllib.parse import quote

from rich.text import Text

from shearpin.auditing.results import Fault
from shearpin.core.findings import Finding
from shearpin.core.text import counted, head, one_line, plain
from shearpin.core.verdict import Judgement
from shearpin.system.decoding import decode
from shearpin.system.files import read_untrusted
from shearpin.views.lines import line

_UNLOCKABLE = (
    "test-removed",
    "test-skipped",
    "test-weakened",
    "harness-loosened",
    "rules-changed",
    "code-removed",
)
_SOURCE_LIMIT = 2_000_000


def as_text(judgement: Judgement, root: Path) -> Iterator[Text]:
    for finding in judgement.findings:
        yield from (*excerpt(finding, root), line())
    if any(finding.rule in _UNLOCKABLE for finding in judgement.findings):
        yield from (
            line("If you meant to change that test, setting or code, name its path with --unlock."),
            line(),
        )
    yield tally(judgement)


def excerpt(finding: Finding, root: Path) -> Iterator[Text]:
    """A finding, its place and the line there."""
    colour = "red" if finding.severity == "error" else "yellow"
    named = (
        f"{finding.subject}: "
        if finding.subject and finding.rule in ("test-failed", "diagnostic", "mismatch")
        else ""
    )
    yield line(
        (f"{finding.severity}[{finding.rule}]", f"bold {colour}"),
        f": {one_line(named + finding.message, 600)}",
    )
    margin = " " * len(str(finding.line or ""))
    if finding.path:
        yield line((f"{margin}--> ", "blue"), one_line(finding.place))
    # Where code is gone, its line number now belongs to something else.
    if not finding.rule.endswith("-removed") and (code := _source_line(root, finding)).strip():
        indent = len(code) - len(code.lstrip())
        yield line((f"{finding.line} | ", "blue"), code)
        yield line((f"{margin} | ", "blue"), (" " * indent + "^" * len(code.strip()), colour))


def tally(judgement: Judgement) -> Text:
    errors = sum(finding.severity == "error" for finding in judgement.findings)
    word = ("PASSED", "bold green") if judgement.passed else ("REFUSED", "bold red")
    return line(word, f"  {counted(errors, 'error')}, {counted(len(judgement.findings) - errors, 'warning')}")


def as_sarif(findings: Sequence[Finding]) -> dict[str, object]:
    # GitHub's code scanning ignores SARIF's `suppressions`, and would open an alert for a waived rule.
    findings = [finding for finding in findings if not (isinstance(finding, Fault) and finding.waived)]
    described = {finding.rule: _rule(finding) for finding in findings}
    rules = [described[rule] for rule in sorted(described)]
    driver = {"name": "Shearpin", "version": version("shearpin"), "rules": rules}
    return {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{"tool": {"driver": driver}, "results": [_result(finding) for finding in findings]}],
    }


def as_github(findings: Sequence[Finding], passed: bool) -> Iterator[str]:
    for finding in findings:
        properties = {"file": finding.path, "line": finding.path and finding.line, "title": finding.rule}
        given = ",".join(f"{key}={_escaped(str(value), ':,')}" for key, value in properties.items() if value)
        yield f"::{finding.severity} {given}::{_escaped(_in_full(finding))}"
    yield "PASSED" if passed else "REFUSED"


def _in_full(finding: Finding) -> str:
    if isinstance(finding, Fault):
        return f"{finding.message}\nWhy: {finding.why}\nFix: {finding.fix}"
    return finding.message


def _rule(finding: Finding) -> dict[str, object]:
    why = {"fullDescription": {"text": finding.why}} if isinstance(finding, Fault) else {}
    return {"id": finding.rule, **why}


def _result(finding: Finding) -> dict[str, object]:
    # GitHub's code scanning refuses a result with no location, so one about the whole change gets the root.
    place = {
        "artifactLocation": {"uri": quote(finding.path or ".")},
        "region": {"startLine": finding.line or 1},
    }
    # Brackets would make a link of text that came from the repository.
    text = _in_full(finding)
    text = text.replace("\\", "\\\\").replace("](", "\\](") if "](" in text else text
    return {
        "ruleId": finding.rule,
        "level": finding.severity,
        "message": {"text": text},
        "locations": [{"physicalLocation": place}],
    }


def _escaped(text: str, more: str = "") -> str:
    """A newline would let the text give the runner a command of its own."""
    return "".join(
        f"%{ord(character):02X}" if character in f"%\r\n{more}" else character for character in text
    )


def _source_line(root: Path, finding: Finding) -> str:
    if not finding.path or not finding.line or not (root / finding.path).resolve().is_relative_to(root):
        return ""
    lines = decode(read_untrusted(root / finding.path, _SOURCE_LIMIT) or b"").split("\n")
    text = "".join(lines[finding.line - 1 : finding.line])
    return head(plain(text).rstrip().expandtabs(4), 200)
