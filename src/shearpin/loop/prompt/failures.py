"""The checks as they stand, with as many of their failures as there is room for."""

from pathlib import Path
from textwrap import indent

from shearpin.core.findings import Finding
from shearpin.core.text import figure, head, listed, one_line, tail
from shearpin.core.verdict import CheckResult, Verdict
from shearpin.loop.prompt.coverage_gaps import coverage_gaps


def checks_now(verdict: Verdict, logs: Path, room: int) -> str:
    """`room` is in bytes. Each failing check but the last may take three fifths of what is left."""
    checks = verdict.checks
    failing = [check for check in checks if not check.passed]
    passing = [f"`{one_line(check.command, 80)}`" for check in checks if check.passed and not check.idle]
    parts = ["# The checks now" + (", the most important first" if len(failing) > 1 else "")]
    parts += [f"Passing, and to be kept so: {listed(passing, 4)}"] if passing else []
    flaky = [finding.message for finding in verdict.findings if finding.rule == "flaky-test"]
    parts += [one_line(message, 260) for message in flaky[:3]]
    for number, check in enumerate(failing):
        left = room - sum(len(part.encode()) + 2 for part in parts)
        share = left if number == len(failing) - 1 else left * 3 // 5
        parts.append(_check(check, failing[:number], logs, share))
    return head("\n\n".join(parts), max(room, 0))


def _check(check: CheckResult, above: list[CheckResult], logs: Path, room: int) -> str:
    if check.broken:
        how = one_line(check.unusable or "has a broken build; mend that first", 400)
    elif check.count:
        how = f"fails, at distance {figure(check.count)}"
    else:
        how = f"fails with status {check.status}"
    title = f"## `{one_line(check.command, 200)}` {how}\nFull log: {logs / check.log}\n"
    room -= len(title.encode())
    counted_lines = [line for reading in check.readings for line in reading.counted]
    if not check.failures and all(line in one_line(check.tail, 4000) for line in counted_lines):
        return f"{title}It ends:\n" + tail(indent(check.tail or "(no output)", "    "), max(room - 10, 0))
    said = {
        (f.rule, f.subject, f.message) for other in above for f in other.failures if f.rule != "diagnostic"
    }
    fresh = [f for f in check.failures if (f.rule, f.subject, f.message) not in said]
    parts = [_grouped(fresh, room)] if fresh else []
    parts += ["It also has failures of a check above."] if len(fresh) < len(check.failures) else []
    room -= len("\n".join(parts).encode()) + 1
    if not check.broken:
        parts.append(coverage_gaps(check, room))
    if not check.broken and counted_lines and not any(f.rule == "diagnostic" for f in fresh):
        parts.append(
            head("It counts these lines:\n" + indent("\n".join(counted_lines), "    "), max(room, 0))
        )
    return title + "\n".join(filter(None, parts))


def _grouped(failures: list[Finding], room: int) -> str:
    """By file, with the same message said once. Few failures get more of their message than many do."""
    files: dict[str | None, dict[str, list[Finding]]] = {}
    for finding in failures:
        files.setdefault(finding.path, {}).setdefault(finding.message, []).append(finding)
    each = min(max(room // sum(map(len, files.values())) - 100, 160), 700)
    lines: list[str] = []
    shown, room = 0, room - 60
    for path, messages in files.items():
        block = [f"{one_line(path or 'Elsewhere')} ({sum(map(len, messages.values()))}):"]
        # Enough of one file to work on, and room left for the others.
        for first, *rest in list(messages.values())[: max(40 // len(files), 6)]:
            block.append(_entry(first, rest, each))
            if (room := room - sum(len(line.encode()) + 1 for line in block)) < 0:
                break
            lines, block, shown = lines + block, [], shown + 1 + len(rest)
        if room < 0:
            break
    return "\n".join(
        lines + ([f"…and {len(failures) - shown:,} more in the log."] if shown < len(failures) else [])
    )


def _entry(first: Finding, alike: list[Finding], limit: int) -> str:
    """One message, and where else in the file it was given."""
    label = one_line((first.subject or "").removeprefix(f"{first.path}::"), 120)
    place = " ".join(filter(None, (f"line {first.line}" if first.line else "", label)))
    places = ((f.subject != first.subject and f.subject) or f.line for f in alike)
    others = one_line(listed([str(each) for each in places if each], 4), 120)
    again = f" (also {others})" if others else f" ({len(alike) + 1:,} times)" if alike else ""
    return f"  - {place + ': ' if place else ''}{one_line(first.message, limit)}{again}"
