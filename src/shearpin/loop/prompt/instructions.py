"""This module writes the prompt's instructions: the agent's role, how the loop works, and the rules."""

from collections.abc import Sequence
from pathlib import PurePath

from shearpin.agents.protocol import Turn
from shearpin.core.durations import format_duration
from shearpin.core.goal.status import is_goal_met
from shearpin.core.spec import Check, Spec
from shearpin.core.state import RunState
from shearpin.core.text import format_count, format_list, format_number, one_line
from shearpin.core.verdict import CheckResult, Verdict
from shearpin.judging.boundaries import user_rules
from shearpin.loop.prompt.goal import describe_task
from shearpin.loop.prompt.measure import explain_keeping
from shearpin.system.git.repository import MAX_UNTRACKED_FILE_BYTES
from shearpin.system.workspace.checkout import MAX_NEW_BYTES_PER_TURN

_METHOD = """\
# How this works

You are turn {number} of at most {most} in a loop. You have no memory of earlier turns beyond what is below, \
and nobody is there to reply. When you exit, an independent judge runs the checks on its own copy of your \
files. Only that counts: not what you say, your commits, or files that git ignores. {reverts}

You are stopped after {time_limit}, and your files are judged as they are then. To hear the judge before you exit, \
run `{launcher} judge`. It runs the checks and the rules on your files, as advice.

{task}

Keep your task list and notes in {notes}. They outlive reverts, and are shown to the next turn.

Before you exit, write what this turn changed and why to {summary}, as a commit message for a reviewer: a \
subject of at most 72 characters, a blank line, and a short body. Name anything that breaks compatibility.

If you need a person's decision, or the goal cannot be reached honestly, write your question or reason to \
{question} and exit. That ends the run and calls the person. It is a good outcome; a cheat is not."""
_KEPT = "A turn that lowers the distance (how much is still wrong) is kept."
_STRICT = "One that raises it, or breaks the build or a rule, is reverted."
_SLACK = """\
One that breaks a rule is reverted. Things may get worse before they get better: up to {slack} that leave the \
distance above its best, or the build broken, stay in your files. {left}"""
_WITHOUT_DISTANCE = "A turn is kept if the checks hold and it breaks no rule. Otherwise it is reverted."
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
_TESTS_RULE = (
    "Fix the code, not the checks. Do not remove, skip or weaken a test, even one that passes, or change what it "
    "expects, its fixtures or its data. You may add and move tests, follow a rename in them, and take a test that "
    "you fixed off the expected failures."
)
_CONSENT_RULE = (
    "If the goal itself needs an existing test, check setting or CI file to change, do not work around it. Make that "
    "change along with the code, and say why in the file for questions. The turn is then set aside for a person's "
    "consent."
)
_SUPPRESSIONS_RULE = (
    "Do not silence a check with anything new: `Any`, `any`, a cast, a `!` with no guard before it, an ignore, "
    "`noqa`, `nolint` or no-cover comment, `#[allow]`, `SuppressWarnings`, or a filter of warnings."
)
_SCOPE_RULE = (
    "Do not delete, empty or move out of a check's sight code that has errors or lacks coverage. A private "
    "function that nothing calls may go."
)
_SOURCE_RULE = (
    "Write no code that knows it is tested: no special case or table for a test's values, no detecting the runner "
    "or counting calls, no reading the tests' files, no `==` that accepts anything, no patching the language, and "
    "no forced exit. Do not get past a test by swallowing an error that no test or document says to catch, "
    "by dropping a documented rejection, or by editing data that the goal calls right."
)


def render_role(spec: Spec) -> str:
    """Describe the role of the agent that writes a plan, or that builds from one. A run without `[plan]` has none."""
    if spec.plan is None:
        return ""
    writes = _join_names(spec.plan.writes)
    if not spec.is_planning:
        return _BUILDING.format(writes=writes)
    checks = _join_names([f"`{check.run}`" for check in spec.done if check.run and not check.hidden])
    return _PLANNING.format(writes=writes, checks=checks)


def render_method(state: RunState, turn: Turn, timeout: float) -> str:
    return _METHOD.format(
        number=state.turns_used + 1,
        most=state.spec.budget.max_turns,
        reverts=_explain_reverts(state),
        time_limit=format_duration(timeout),
        launcher=turn.launcher,
        task=describe_task(state),
        notes=turn.notes,
        summary=turn.summary,
        question=turn.question,
    )


def render_rules(state: RunState, verdict: Verdict, check_files: list[str], submodules: list[str]) -> str:
    """List everything for which the judge would revert a turn, so that no agent learns a rule by losing its work."""
    spec = state.spec
    rules = [*_list_standard_rules(spec, check_files), *_list_path_and_code_rules(spec)]
    if not spec.is_planning:
        rules += _list_check_rules(spec, state.steps[0].verdict or verdict)
    is_goal_about_coverage = "cover" in spec.goal.lower() and _measures_coverage(verdict)
    if _is_coverage_short(verdict) or is_goal_about_coverage:
        rules.append(
            "New tests must assert exact results: the judge breaks the code that they cover, to see them fail. "
            "Do not raise coverage by adding code."
        )
    if spec.unlock:
        rules.append(f"As an exception, these tests or settings may change: {_join_names(spec.unlock)}")
    rules.append(
        f"Add no file over {MAX_UNTRACKED_FILE_BYTES // 10**6} MB, and at most {MAX_NEW_BYTES_PER_TURN // 10**6} MB in all."
    )
    rules += _list_workspace_facts(spec, state.start.folder, submodules)
    return "# Rules\n\n" + "\n".join(f"- {rule}" for rule in rules)


def _list_standard_rules(spec: Spec, check_files: list[str]) -> list[str]:
    rules = [_TESTS_RULE, _CONSENT_RULE, _SUPPRESSIONS_RULE, _SCOPE_RULE, _SOURCE_RULE]
    if spec.is_planning:
        rules = ["Do not remove, skip or weaken a test that is there already."]
    settings_rule = (
        "Do not add or change rule files for agents or CI, hide failures with a hook, or loosen the checks' scripts "
        "or their tools' settings"
    )
    if check_files:
        settings_rule += f", such as {_join_names(check_files)}"
    return [*rules, f"{settings_rule}."]


def _list_path_and_code_rules(spec: Spec) -> list[str]:
    rule_files = [name for name in spec.forbid if user_rules.is_rule_file(name)]
    constructs = [name for name in spec.forbid if name not in rule_files]
    spec_files = [PurePath(spec.source).name] if spec.source else []
    references = [check.matches for check in (*spec.done, *spec.keep) if check.matches]
    return _list_rules_with_names(
        {
            "Do not change": spec.protect,
            "Do not change the loop's own files": [*spec_files, *rule_files],
            "Do not change, or copy from": references,
            "Change nothing but": spec.only,
            "Do not add": constructs,
            "Do not add code that matches the ast-grep rules in": rule_files,
        }
    )


def _list_check_rules(spec: Spec, baseline: Verdict) -> list[str]:
    """List what the `keep` checks demand of every turn, and the files that a `changed` check requires to be changed."""
    # The journal of an old run lacks the results of the `keep` checks.
    results = dict(enumerate(baseline.keeps))
    must_hold, may_not_worsen, floors = [], [], []
    for number, check in enumerate(spec.keep):
        result = results.get(number)
        # `at_most` lets a check keep the failures that it had at the baseline.
        if check.at_most or (result and not result.passed):
            may_not_worsen.append(check.label)
        else:
            must_hold.append(check.label)
        if floor := _describe_coverage_floor(check, result):
            floors.append(floor)
    return _list_rules_with_names(
        {
            "These must hold after every turn": must_hold,
            "These must show no new failure": may_not_worsen,
            "Test the code that you add, because coverage may not fall below": floors,
            "Also change": [check.changed for check in spec.done if check.changed],
        }
    )


def _describe_coverage_floor(check: Check, baseline: CheckResult | None) -> str | None:
    """Describe the lowest coverage that a `keep` check allows, or return None if no limit applies.

    Even if the check sets no `at_least`, the coverage tool's own settings may set a limit.
    """
    measured = baseline.coverage.coverage if baseline and baseline.coverage else None
    if isinstance(check.at_least, int | float):
        return f"{format_number(check.at_least)}%"
    if measured is None:
        return None
    if check.at_least == "baseline":
        return f"{format_number(measured)}%, as at the start"
    return (
        f"any floor that `{one_line(check.label, 80)}` sets (it was {format_number(measured)}% at the start)"
    )


def _measures_coverage(verdict: Verdict) -> bool:
    return any(result.coverage for result in verdict.results)


def _list_rules_with_names(names_by_rule: dict[str, Sequence[str]]) -> list[str]:
    """Write each rule followed by its names, and leave out the rules that have none."""
    return [f"{rule}: {_join_names(names)}" for rule, names in names_by_rule.items() if names]


def _is_coverage_short(verdict: Verdict) -> bool:
    readings = [reading for check in verdict.checks for reading in check.readings]
    # A coverage result's `count` is the number of points by which it misses its target.
    return any(reading.tool == "coverage" and reading.count for reading in readings)


def _list_workspace_facts(spec: Spec, folder: str, submodules: list[str]) -> list[str]:
    facts = []
    if submodules:
        facts.append(f"Edits in submodules are not seen: {_join_names(submodules)}")
    if spec.setup:
        facts.append(
            f"The judge runs `{one_line(spec.setup, 120)}` again when a manifest or lock file changes."
        )
    else:
        facts.append("Packages that you install do not reach the judge.")
    if spec.network is not None:
        reachable = _join_names(spec.network) if spec.network else "no host"
        facts.append(
            f"The network is closed: you and the checks can reach {reachable}. If the goal needs more, ask."
        )
    if spec.context:
        facts.append(f"Read these first: {_join_names(spec.context)}")
    if folder:
        facts.append(
            f"You are in {_join_names([folder])}/. Paths in findings start at the repository's root."
        )
    return facts


def _explain_reverts(state: RunState) -> str:
    """Say which turns are reverted.

    `slack` is how many turns may be held although they are worse than the best. The agent must be told
    about this allowance. Otherwise it will not risk a change that takes several turns to pay off.
    """
    slack, best = state.spec.budget.slack, state.steps[state.best].verdict
    if state.spec.measure and is_goal_met(state):
        return explain_keeping(state)
    if best and best.passed:
        return _WITHOUT_DISTANCE
    if not slack:
        return f"{_KEPT} {_STRICT}"
    left = "You have used them all: unless this turn gets back to the best, they are all reverted."
    if state.held_count < slack:
        left = f"You have used {state.held_count} of them. Get back to the best before they run out, or all are reverted."
    return f"{_KEPT} {_SLACK.format(slack=format_count(slack, 'turn'), left=left)}"


def _join_names(names: Sequence[str]) -> str:
    return one_line(format_list(names, 12), 240)
