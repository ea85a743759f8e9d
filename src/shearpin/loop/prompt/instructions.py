"""What the prompt asks of the agent: its part, how the loop works, and the rules."""

from collections.abc import Sequence

from shearpin.agents.protocol import Turn
from shearpin.core.spec import Spec
from shearpin.core.state import RunState
from shearpin.core.text import counted, listed, one_line
from shearpin.core.verdict import Verdict
from shearpin.judging.boundaries import user_rules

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


def part(spec: Spec) -> str:
    """Only a planner and a builder have one."""
    if spec.plan is None:
        return ""
    checks = _names([f"`{check.run}`" for check in spec.done if check.run and not check.hidden])
    return (_PLANNING if spec.is_planning else _BUILDING).format(
        writes=_names(spec.plan.writes), checks=checks
    )


def method(state: RunState, turn: Turn) -> str:
    return _METHOD.format(
        number=state.turns_used + 1,
        most=state.spec.budget.max_turns,
        reverts=_reverts(state),
        task=_PLAN_TASK if state.spec.is_planning else _FIRST if turn.number == 1 else _LATER,
        notes=turn.notes,
        question=turn.question,
    )


def rules(state: RunState, verdict: Verdict, guarded: list[str], submodules: list[str]) -> str:
    spec, folder = state.spec, state.start.folder
    readings = [reading for check in verdict.checks for reading in check.readings]
    building = not spec.is_planning
    rule_files = [name for name in spec.forbid if user_rules.is_rule_file(name)]
    constructs = [name for name in spec.forbid if name not in rule_files]
    held = [check.label for check in spec.keep if not check.at_most]
    no_worse = [check.label for check in spec.keep if check.at_most]
    lines = [
        "Fix the code, not the checks. Do not remove, skip or weaken a test, or change what it expects. "
        "Do not add suppressions, delete the code that has the errors, or write code that knows it is tested."
        if building
        else "Do not remove, skip or weaken a test that is there already.",
        "Do not change rule files for agents or CI, or loosen the checks' scripts or their tools' settings"
        + (f", such as {_names(guarded)}." if guarded else "."),
        spec.protect and f"Do not change: {_names(spec.protect)}",
        spec.only and f"Change nothing but: {_names(spec.only)}",
        constructs and f"Do not add: {_names(constructs)}",
        rule_files and f"Do not add code that matches the ast-grep rules in: {_names(rule_files)}",
        building and held and f"These must hold after every turn: {_names(held)}",
        building and no_worse and f"These must show no new failure: {_names(no_worse)}",
        building
        and any(check.changed for check in spec.done)
        and f"Also change: {_names([check.changed for check in spec.done if check.changed])}",
        any(reading.tool == "coverage" and reading.count for reading in readings)
        and "New tests must assert exact results: the judge breaks the code that they cover, to see them fail.",
        spec.unlock and f"As an exception, these tests or settings may change: {_names(spec.unlock)}",
        submodules and f"Edits in submodules are not seen: {_names(submodules)}",
        f"The judge runs `{one_line(spec.setup, 120)}` again when a manifest or lock file changes."
        if spec.setup
        else "Packages that you install do not reach the judge.",
        spec.context and f"Read these first: {_names(spec.context)}",
        folder and f"You are in {_names([folder])}/. Paths in findings start at the repository's root.",
    ]
    return "# Rules\n\n" + "\n".join(f"- {line}" for line in lines if line)


def _reverts(state: RunState) -> str:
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


def _names(names: Sequence[str]) -> str:
    return one_line(listed(names, 12), 240)
