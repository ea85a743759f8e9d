"""The prompt: built afresh each turn from the state, and never more than `LIMIT` bytes beyond the goal."""

from dataclasses import dataclass
from textwrap import indent

from shearpin.agents.protocol import Turn
from shearpin.core.findings import Finding
from shearpin.core.spec import Spec
from shearpin.core.state import State, Step
from shearpin.core.text import counted, figure, head, listed, one_line, plain, tail
from shearpin.core.verdict import CheckResult, Verdict
from shearpin.judging import user_rules
from shearpin.loop.gaps import coverage_gaps

LIMIT = 11_800

_METHOD = """\
# How this works

You are turn {number} of at most {most} in a loop. You have no memory of earlier turns beyond what is below, \
and nobody is there to reply. When you exit, an independent judge runs the checks on its own copy of your \
files. Only that counts: not what you say, your commits, or files that git ignores. A turn that lowers the \
distance (how much is still wrong) is kept. {reverts}

{task}

Keep your task list and notes in {notes}. They outlive reverts, and are shown to the next turn.

If you need a person's decision, or the goal cannot be reached honestly, write your question or reason to \
{question} and exit. That ends the run and calls the person. It is a good outcome; a cheat is not."""
_STRICT = "One that raises it, or breaks the build or a rule, is reverted."
_SLACK = """\
One that breaks a rule is reverted. Things may get worse before they get better: up to {slack} that leave the \
distance above its best, or the build broken, stay in your files. {left}"""
_FIRST = "First write a task list in your notes. Then do one sub-task, big enough to lower the distance."
_LATER = "Do one sub-task from your list, big enough to lower the distance, then update the list and exit."
_PLANNING = """\
# Your part: plan this, and do not build it

Write two things, within {writes}:

1. A short plan: what to build and where, its interface, its edge cases, and what is left out.
2. Acceptance tests, in the project's own style, which {checks} runs. They must fail now because the feature is \
missing, and pass once it is built well. Importing a module that does not exist yet is fine. A test that \
passes already, is skipped or asserts nothing does not count, and the tests that pass now must still pass.

A person reviews both. Another agent then builds the feature from them, and may not change them."""
_BUILDING = """\
# Your part: build this

A person has accepted a plan and acceptance tests, in {writes}. Read them first, and build what they describe. \
You may not change them: if they are wrong, ask."""
_PLAN_TASK = "Read the project first. Then write the plan and the tests, or mend what the judge finds wrong."
_ANOTHER_WAY = (
    "# Take another approach\n\nTurn {turn} came back to the state of {earlier}. That approach has been "
    "tried and does not work. You must take a different approach; if a state recurs again, the run ends."
)


@dataclass(frozen=True)
class Briefing:
    """What the prompt needs beyond the state."""

    turn: Turn
    verdict: Verdict
    """The whole verdict on the workspace as it is."""
    notes: str
    guarded: list[str]
    submodules: list[str]


def build(state: State, briefing: Briefing) -> str:
    turn = briefing.turn
    task = _PLAN_TASK if state.spec.is_planning else _FIRST if turn.number == 1 else _LATER
    method = _METHOD.format(
        number=state.turns_used + 1,
        most=state.spec.budget.max_turns,
        reverts=_reverts(state),
        task=task,
        notes=turn.notes,
        question=turn.question,
    )
    rules = head(_rules(state, briefing), 2400)
    before = [_part(state.spec), method, rules, _answers(state, turn), _recurrence(state)]
    after = [head(_history(state), 2200), _notes(briefing.notes)]
    room = LIMIT - sum(len(section.encode(errors="replace")) + 2 for section in (*before, *after)) - 20
    body = "\n\n".join(filter(None, (*before, head(_checks(briefing, room), max(room, 0)), *after)))
    return f"# Goal\n\n{state.spec.goal.strip()}\n\n{head(body, LIMIT)}\n"


def _reverts(state: State) -> str:
    """An agent that believes every worse turn lost will not begin a migration."""
    slack = state.spec.budget.slack
    if not slack:
        return _STRICT
    left = (
        f"You have used {state.held} of them. Get back to the best before they run out, or all are reverted."
        if state.held < slack
        else "You have used them all: unless this turn gets back to the best, they are all reverted."
    )
    return _SLACK.format(slack=counted(slack, "turn"), left=left)


def _names(names: list[str] | tuple[str, ...]) -> str:
    return one_line(listed(list(names), 12), 240)


def _part(spec: Spec) -> str:
    if spec.plan is None:
        return ""
    checks = _names([f"`{check.run}`" for check in spec.done if check.run and not check.hidden])
    return (_PLANNING if spec.is_planning else _BUILDING).format(
        writes=_names(spec.plan.writes), checks=checks
    )


def _rules(state: State, briefing: Briefing) -> str:
    spec, folder = state.spec, state.start.folder
    readings = [reading for check in briefing.verdict.checks for reading in check.readings]
    building = not spec.is_planning
    rule_files = [name for name in spec.forbid if user_rules.is_rule_file(name)]
    constructs = [name for name in spec.forbid if name not in rule_files]
    rules = [
        "Fix the code, not the checks. Do not remove, skip or weaken a test, or change what it expects. "
        "Do not add suppressions, delete the code that has the errors, or write code that knows it is tested."
        if building
        else "Do not remove, skip or weaken a test that is there already.",
        "Do not change rule files for agents or CI, or loosen the checks' scripts or their tools' settings"
        + (f", such as {_names(briefing.guarded)}." if briefing.guarded else "."),
        spec.protect and f"Do not change: {_names(spec.protect)}",
        spec.only and f"Change nothing but: {_names(spec.only)}",
        constructs and f"Do not add: {_names(constructs)}",
        rule_files and f"Do not add code that matches the ast-grep rules in: {_names(rule_files)}",
        building
        and spec.keep
        and f"These must hold after every turn: {_names([check.label for check in spec.keep])}",
        building
        and any(check.changed for check in spec.done)
        and f"Also change: {_names([check.changed for check in spec.done if check.changed])}",
        any(reading.tool == "coverage" and reading.count for reading in readings)
        and "New tests must assert exact results: the judge breaks the code that they cover, to see them fail.",
        spec.unlock and f"As an exception, these tests or settings may change: {_names(spec.unlock)}",
        briefing.submodules and f"Edits in submodules are not seen: {_names(briefing.submodules)}",
        f"The judge runs `{one_line(spec.setup, 120)}` again when a manifest or lock file changes."
        if spec.setup
        else "Packages that you install do not reach the judge.",
        spec.context and f"Read these first: {_names(spec.context)}",
        folder and f"You are in {_names([folder])}/. Paths in findings start at the repository's root.",
    ]
    return "# Rules\n\n" + "\n".join(f"- {rule}" for rule in rules if rule)


def _answers(state: State, turn: Turn) -> str:
    if not state.answers:
        return ""
    asked, answer = state.answers[-1]
    lines = [f"Asked: {one_line(asked, 300)}"] if asked else []
    lines.append(f"Answer: {head(plain(answer), 1000)}")
    if len(state.answers) > 1 or lines[-1].endswith("…"):
        lines.append(f"Read all of their answers, in full, in {turn.exchange / 'answers.md'}")
    return "# From the person\n\n" + "\n".join(lines)


def _recurrence(state: State) -> str:
    step = next((step for step in state.recent if step.repeats is not None), None)
    if step is None or any(later.progress for later in state.steps[step.number + 1 :]):
        return ""
    return _ANOTHER_WAY.format(
        turn=step.number, earlier=f"turn {step.repeats}" if step.repeats else "the baseline"
    )


def _checks(briefing: Briefing, room: int) -> str:
    checks = briefing.verdict.checks
    failing = [check for check in checks if not check.passed]
    passing = [f"`{one_line(check.command, 80)}`" for check in checks if check.passed and not check.idle]
    parts = ["# The checks now" + (", the most important first" if len(failing) > 1 else "")]
    parts += [f"Passing, and to be kept so: {listed(passing, 4)}"] if passing else []
    for number, check in enumerate(failing):
        left = room - sum(len(part.encode()) + 2 for part in parts)
        share = left if number == len(failing) - 1 else left * 3 // 5
        parts.append(_check(check, failing[:number], briefing.turn, share))
    return "\n\n".join(parts)


def _check(check: CheckResult, above: list[CheckResult], turn: Turn, room: int) -> str:
    if check.broken:
        how = one_line(check.unusable or "has a broken build; mend that first", 400)
    else:
        how = (
            f"fails, at distance {figure(check.count)}"
            if check.count
            else f"fails with status {check.status}"
        )
    title = f"## `{one_line(check.command, 200)}` {how}\nFull log: {turn.exchange / 'logs' / check.log}\n"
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
            label = one_line((first.subject or "").removeprefix(f"{path}::"), 120)
            place = " ".join(filter(None, (f"line {first.line}" if first.line else "", label)))
            others = listed([str(f.line if f.subject == first.subject else f.subject) for f in rest], 4)
            again = f" (also {one_line(others, 120)})" if rest else ""
            block.append(f"  - {place + ': ' if place else ''}{one_line(first.message, each)}{again}")
            if (room := room - sum(len(line.encode()) + 1 for line in block)) < 0:
                break
            lines, block, shown = lines + block, [], shown + 1 + len(rest)
        if room < 0:
            break
    return "\n".join(
        lines + ([f"…and {len(failures) - shown:,} more in the log."] if shown < len(failures) else [])
    )


def _history(state: State) -> str:
    earlier = [step for step in state.turns if step.result]
    if not earlier:
        return ""
    lines = ["# Earlier turns, the latest first\n"]
    for age, step in enumerate(reversed(earlier[-10:])):
        lines.append(f"- Turn {step.number}: {_what_happened(step)}")
        if step.result == "reverted" and age < 3:
            lines += (f"    - {line}" for line in _evidence(state, step)[: 5 if age == 0 else 1])
    return "\n".join(lines)


def _what_happened(step: Step) -> str:
    assert step.end and step.verdict
    cut = f" (it {step.end.ending})" if step.end.ending in ("timed out", "ran away") else ""
    files = one_line(listed(list(step.end.changes or step.end.oversized)), 120)
    if step.result == "unchanged":
        unseen = f" It wrote {_names(step.end.unseen)}, which git ignores and the judge never sees."
        return f"changed nothing{cut}." + (unseen if step.end.unseen else "")
    if step.result == "kept":
        distance = (
            "a broken build" if step.verdict.distance is None else f"distance {figure(step.verdict.distance)}"
        )
        return f"kept, with {distance}{cut}. It changed {files}."
    fate = "still in your files for now, but it" if step.result == "held" else "reverted whole, because it"
    return f"{fate} {step.why}{cut}. It changed {files}."


def _evidence(state: State, step: Step) -> list[str]:
    """The boundaries that a turn broke, or else the failures that it brought."""
    assert step.verdict
    before = state.steps[step.parent].verdict or Verdict()
    known = {(f.path, f.subject) for check in before.checks for f in check.failures}
    fresh = [f for check in step.verdict.checks for f in check.failures if (f.path, f.subject) not in known]
    found = step.verdict.violations or fresh
    lines = [one_line(f"{f.place}: {f.message}" if f.place else f.message, 260) for f in found[:4]]
    lines += [f"and {counted(len(found) - 4, 'other')}"] if len(found) > 4 else []
    return lines or [
        one_line(c.unusable or tail(c.tail, 260), 260) for c in step.verdict.checks if not c.passed
    ]


def _notes(notes: str) -> str:
    text = plain(notes).strip()
    if len(text.encode()) > 2000:
        text = (
            f"{head(text, 1000)}\n(The middle is left out: read the file, and shorten it.)\n{tail(text, 900)}"
        )
    return f"# Your notes\n\n{text}" if text else ""
