"""This module formats an audit, and the explanation of an audit rule, for a person."""

from collections.abc import Iterator
from difflib import SequenceMatcher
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
    parts = [f"### {rule.id}", f"{rule.finds} {rule.weight}", f"**Why:** {rule.why}", f"**Fix:** {rule.fix}"]
    reported = {"loop.toml": rule.failing, **rule.files}
    fixed = {**reported, "loop.toml": rule.passing or rule.failing, **rule.mended}
    parts += [_format_example_file(name, reported.get(name, ""), text) for name, text in fixed.items()]
    return "\n\n".join(parts)


def _format_example_file(name: str, reported: str, fixed: str) -> str:
    """Show a whole file, with the lines that the fix removes and adds."""
    old, new = reported.strip().splitlines(), fixed.strip().splitlines()
    lines = []
    for kind, old_start, old_end, new_start, new_end in SequenceMatcher(a=old, b=new).get_opcodes():
        if kind == "equal":
            lines += [f" {line}".rstrip() for line in old[old_start:old_end]]
        else:
            lines += [f"-{line}" for line in old[old_start:old_end]]
            lines += [f"+{line}" for line in new[new_start:new_end]]
    block = "\n".join(["```diff", *lines, "```"])
    if name == "loop.toml":
        return block
    return f"`{name}`:\n\n{block}"
