"""This module writes the prompt's section on the checks, with as many failures as there is room for.

Every `room` is a number of bytes.
"""

from pathlib import Path
from textwrap import indent

from shearpin.core.findings import Finding
from shearpin.core.text import format_list, format_number, head, one_line, tail
from shearpin.core.verdict import CheckResult, Verdict
from shearpin.loop.prompt.coverage_gaps import render_coverage_gaps


def render_checks(verdict: Verdict, logs: Path, room: int) -> str:
    """Describe every check. Each failing check but the last may take three fifths of the room that is left."""
    failing = [check for check in verdict.checks if not check.passed]
    checks = verdict.checks or verdict.keeps
    if not checks:
        return ""
    # An idle check passes only because it does not apply yet, so it is not listed as passing.
    passing = [f"`{one_line(check.command, 80)}`" for check in checks if check.passed and not check.idle]
    heading = "# The checks now"
    if len(failing) > 1:
        heading += ", the most important first"
    parts = [heading]
    if passing:
        parts.append(f"Passing, and to be kept so: {format_list(passing, 4)}")
    flaky = [finding.message for finding in verdict.findings if finding.rule == "flaky-test"]
    parts += [one_line(message, 260) for message in flaky[:3]]
    for number, check in enumerate(failing):
        share = room - sum(len(part.encode()) + len("\n\n") for part in parts)
        if number < len(failing) - 1:
            share = share * 3 // 5
        parts.append(_render_check(check, failing[:number], logs, share))
    return head("\n\n".join(parts), max(room, 0))


def _render_check(check: CheckResult, checks_above: list[CheckResult], logs: Path, room: int) -> str:
    title = f"## `{one_line(check.command, 200)}` {_describe_failure(check)}\nFull log: {logs / check.log}\n"
    room -= len(title.encode())
    counted_lines = [line for reading in check.readings for line in reading.counted]
    # The counted lines are those that matched the check's `count` pattern. If no failure was parsed, and the
    # end of the output includes every counted line, then showing that end is enough.
    if not check.failures and all(line in one_line(check.tail, 4000) for line in counted_lines):
        room -= 10  # Reserve room for the line "It ends:".
        return f"{title}It ends:\n" + tail(indent(check.tail or "(no output)", "    "), max(room, 0))

    failures = _drop_failures_shown_above(check, checks_above)
    parts = []
    if failures:
        parts.append(_render_by_file(failures, room))
    if len(failures) < len(check.failures):
        parts.append("It also has failures of a check above.")
    room -= len("\n".join(parts).encode()) + 1
    if not check.broken:
        parts.append(render_coverage_gaps(check, room))
        if counted_lines and not any(finding.rule == "diagnostic" for finding in failures):
            text = "It counts these lines:\n" + indent("\n".join(counted_lines), "    ")
            parts.append(head(text, max(room, 0)))
    return title + "\n".join(filter(None, parts))


def _describe_failure(check: CheckResult) -> str:
    if check.broken:
        return one_line(check.unusable or "has a broken build; fix that first", 400)
    if check.count:
        return f"fails, at distance {format_number(check.count)}"
    return f"fails with status {check.status}"


def _drop_failures_shown_above(check: CheckResult, checks_above: list[CheckResult]) -> list[Finding]:
    """Return the check's failures, without those that an earlier check has too.

    A diagnostic, such as a linter's or a type checker's error, is always kept.
    """
    shown = set()
    for other in checks_above:
        for finding in other.failures:
            if finding.rule != "diagnostic":
                shown.add((finding.rule, finding.subject, finding.message))
    return [
        finding for finding in check.failures if (finding.rule, finding.subject, finding.message) not in shown
    ]


def _render_by_file(failures: list[Finding], room: int) -> str:
    """List the failures by file, and show each distinct message once in a file.

    With fewer distinct messages, each may be longer before it is cut.
    """
    files: dict[str | None, dict[str, list[Finding]]] = {}
    for finding in failures:
        files.setdefault(finding.path, {}).setdefault(finding.message, []).append(finding)
    message_count = sum(len(messages) for messages in files.values())
    # Share the room equally, less about 100 bytes for each entry's labels, but within 160 to 700 bytes a message.
    message_limit = min(max(room // message_count - 100, 160), 700)
    # Share about 40 messages among the files, but show at least 6 of each, which is enough to work on.
    messages_per_file = max(40 // len(files), 6)

    lines: list[str] = []
    shown = 0
    room -= 60  # Reserve room for the closing line, "…and 12 more in the log."
    for path, messages in files.items():
        # A file's heading is added only together with its first entry.
        new_lines = [f"{one_line(path or 'Elsewhere')} ({sum(map(len, messages.values()))}):"]
        for findings in list(messages.values())[:messages_per_file]:
            new_lines.append(_render_entry(findings, message_limit))
            room -= sum(len(line.encode()) + 1 for line in new_lines)
            if room < 0:
                break
            lines += new_lines
            shown += len(findings)
            new_lines = []
        if room < 0:
            break
    if shown < len(failures):
        lines.append(f"…and {len(failures) - shown:,} more in the log.")
    return "\n".join(lines)


def _render_entry(findings: list[Finding], message_limit: int) -> str:
    """Show the first of the findings that share a file and a message, and say where the others are."""
    first, *others = findings
    labels = []
    if first.line:
        labels.append(f"line {first.line}")
    if subject := one_line((first.subject or "").removeprefix(f"{first.path}::"), 120):
        labels.append(subject)
    text = one_line(first.message, message_limit)
    if labels:
        text = f"{' '.join(labels)}: {text}"

    other_locations = []
    for finding in others:
        if finding.subject and finding.subject != first.subject:
            other_locations.append(finding.subject)
        elif finding.line:
            other_locations.append(str(finding.line))
    if also := one_line(format_list(other_locations, 4), 120):
        text += f" (also {also})"
    elif others:
        text += f" ({len(findings):,} times)"
    return f"  - {text}"
