"""An audit, and its rules, for a person."""

from collections.abc import Iterator
from pathlib import Path

from rich.text import Text

from shearpin.auditing.results import Audit
from shearpin.auditing.rules.catalogue import AuditRule
from shearpin.core.text import one_line
from shearpin.views import findings
from shearpin.views.lines import field, line

_MARKS = {True: ("ok    ", "green"), False: ("FAILS ", "bold red"), None: ("?     ", "yellow")}


def as_text(audit: Audit, root: Path) -> Iterator[Text]:
    for fault in audit.findings:
        yield from findings.excerpt(fault, root)
        yield from (line(("  why: ", "bold"), fault.why), line(("  fix: ", "bold"), fault.fix), line())
    for number, trial in enumerate(audit.trials):
        label = (f"{'' if number else 'Probe':<9}", "bold")
        yield line(label, _MARKS[trial.sound], f"{trial.what}: {one_line(trial.result, 300)}")
    yield field("Kind", audit.kind)
    yield field("Spend", f"at worst {audit.worst_case.summary}")
    yield from (field("Advice", advice) for advice in audit.advice)
    yield from (line(), findings.tally(audit))


def explanation(rule: AuditRule) -> str:
    """As Markdown, which also reads well in a terminal."""
    parts = [f"### {rule.id}", f"{rule.finds} {rule.weight}", f"**Why:** {rule.why}", f"**Fix:** {rule.fix}"]
    parts += [
        "This is found:",
        _block("loop.toml", rule.failing),
        *(_block(*file) for file in rule.files.items()),
    ]
    parts += ["This is not:" if rule.passing else "It is not with:"]
    parts += [_block("loop.toml", rule.passing)] if rule.passing else []
    return "\n\n".join([*parts, *(_block(*file) for file in rule.mended.items())])


def _block(name: str, text: str) -> str:
    if name == "loop.toml":
        return f"```toml\n{text.strip()}\n```"
    return f"`{name}`:\n\n```text\n{text.strip()}\n```"
