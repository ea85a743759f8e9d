"""This module formats an audit, and the explanation of an audit rule, for a person."""

from collections.abc import Iterator
from pathlib import Path

from rich.text import Text

from shearpin.auditing.results import Audit
from shearpin.auditing.rules.catalogue import AuditRule
from shearpin.core.text import one_line
from shearpin.views import findings
from shearpin.views.lines import format_field, format_line

# The mark for each value of `ProbeTrial.sound`: the spec passed the trial, failed it, or the trial cannot tell.
_MARKS = {True: ("ok    ", "green"), False: ("FAILS ", "bold red"), None: ("?     ", "yellow")}
# Translate the JSON's older names for the kinds of loop into the words of the manual.
_KIND_NAMES = {
    "servo": "one-off loop",
    "regulator": "standing loop",
    "regulator with an exit": "standing loop with an exit",
}


def format_audit(audit: Audit, root: Path) -> Iterator[Text]:
    for finding in audit.findings:
        yield from findings.format_with_source(finding, root)
        yield format_line(("  why: ", "bold"), finding.why)
        yield format_line(("  fix: ", "bold"), finding.fix)
        yield format_line()
    label = "Probe"
    for trial in audit.trials:
        yield format_line(
            (f"{label:<9}", "bold"), _MARKS[trial.sound], f"{trial.what}: {one_line(trial.result, 300)}"
        )
        label = ""
    yield format_field("Kind", _KIND_NAMES.get(audit.kind, audit.kind))
    yield format_field("Spend", f"at worst {audit.worst_case.summary}")
    for advice in audit.advice:
        yield format_field("Advice", advice)
    yield format_line()
    yield findings.format_totals(audit)


def explain_rule(rule: AuditRule) -> str:
    """Return a rule's entry in the manual, as Markdown that also reads well in a terminal."""
    # `weight` is a sentence that says when the rule gives an error, and when a warning. `failing` and `files` are
    # the spec and the files of an example that the rule reports, and `passing` and `mended` correct them.
    parts = [f"### {rule.id}", f"{rule.finds} {rule.weight}", f"**Why:** {rule.why}", f"**Fix:** {rule.fix}"]
    parts += ["Reported:", _format_file("loop.toml", rule.failing)]
    parts += [_format_file(name, text) for name, text in rule.files.items()]
    parts.append("Fixed:")
    if rule.passing:
        parts.append(_format_file("loop.toml", rule.passing))
    parts += [_format_file(name, text) for name, text in rule.mended.items()]
    return "\n\n".join(parts)


def _format_file(name: str, text: str) -> str:
    if name == "loop.toml":
        return f"```toml\n{text.strip()}\n```"
    return f"`{name}`:\n\n```text\n{text.strip()}\n```"
