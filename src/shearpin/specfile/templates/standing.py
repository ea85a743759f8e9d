"""The loops that are left standing."""

import shlex

from shearpin.specfile.templates.inputs import TemplateInputs, checks, installing
from shearpin.specfile.templates.spec_template import SpecTemplate, TemplateKey, TemplateTable
from shearpin.system import time_zone
from shearpin.toolchains.stack import present

_REPAIR = "Make the failing tests pass, by fixing the code"
_NO_GUESS = "If the right fix is ambiguous, change nothing, and give up with the reason."
_STAGES = "Try it with `shearpin run --once`. It runs unattended only after you have accepted such a run."


def nightly_guardian(brief: TemplateInputs) -> SpecTemplate:
    tools = brief.tools("tests")
    (changes, *_) = (
        *present(brief.folder, "CHANGES.md", "CHANGELOG.md", "CHANGES.rst", "CHANGELOG.rst"),
        "CHANGES.md",
    )
    measure = brief.stack.coverage if brief.stack and brief.stack.tested else None
    floor = []
    if measure and not measure.install:
        keys = [
            TemplateKey("run", measure.run),
            TemplateKey("coverage", measure.report),
            TemplateKey("at_least", "baseline"),
        ]
        floor = [TemplateTable("[[keep]]", keys, "coverage may not fall")]
    remedy = (
        f"Run `{measure.install}`, then write this spec again"
        if measure
        else "Add a [[keep]] that measures it"
    )
    return SpecTemplate(
        "A schedule: each night, a failing test gets three tries, and the fix is left as a draft.\n"
        f"A turn that deletes, skips or weakens a test is reverted.\n{_STAGES}",
        [
            *brief.opening(f"{_REPAIR}, and describe the fix in {changes}. {_NO_GUESS}", fresh=True),
            _fence(brief),
        ],
        [
            *checks(tools),
            TemplateTable(
                "[[done]]", [TemplateKey("changed", changes)], "binds once a turn has changed anything"
            ),
            *floor,
            *_standing(
                brief,
                3,
                TemplateKey("cron", "0 2 * * *"),
                TemplateKey("timezone", time_zone.local() or "UTC"),
            ),
        ],
        [
            None if floor else f"Nothing keeps coverage from falling. {remedy}.",
            *_notes(brief),
            *installing(tools),
        ],
    )


def watch_pr(brief: TemplateInputs) -> SpecTemplate:
    tools, target = brief.tools("tests"), brief.target
    branch = [target.branch] if target and target.branch else []
    until = shlex.join(["gh", "pr", "checks", *branch])
    if target and "gitlab" in target.host:
        until = shlex.join(["glab", "ci", "status", *(["--branch"] if branch else []), *branch])
        until += " | grep -qi 'pipeline state: success'"
    clock = [TemplateKey("every", "10m"), TemplateKey("until", until, "leave when this passes")]
    return SpecTemplate(
        f"A regulator with an exit: it mends a branch's failing tests, until the wait is over.\n{_STAGES}",
        [*brief.opening(f"{_REPAIR}. {_NO_GUESS}", fresh=True), _fence(brief)],
        [*checks(tools), *_standing(brief, 12, *clock)],
        [*_notes(brief), *installing(tools)],
    )


def keep_green(brief: TemplateInputs) -> SpecTemplate:
    tools = brief.tools("tests")
    clock = [TemplateKey("every", "30m"), TemplateKey("confirm", 2, "red ticks in a row before it acts")]
    return SpecTemplate(
        f"A regulator: while the checks pass it costs nothing, and when they fail it leaves a fix.\n{_STAGES}",
        [*brief.opening(f"Make the checks pass, by fixing the code. {_NO_GUESS}", fresh=True), _fence(brief)],
        [*checks(tools), *_standing(brief, 12, *clock)],
        [*_notes(brief), *installing(tools)],
    )


def _standing(brief: TemplateInputs, turns_a_day: int, *clock: TemplateKey) -> list[TemplateTable]:
    target = brief.target
    repeat = [
        *(key._replace(value=brief.repeat.get(key.name, key.value)) for key in clock),
        TemplateKey(
            "ref",
            f"{target.remote}/{target.branch}" if target and target.branch else None,
            "fetched at each tick",
        ),
        TemplateKey("max_turns_per_day", turns_a_day),
        TemplateKey("max_cost_per_day", 10.0, "USD, for an agent that reports its cost", off=True),
    ]
    review = [
        TemplateKey("pull_request", True, "push the branch, and open a draft"),
        TemplateKey("notify", ["env:LOOP_WEBHOOK"], "a variable that holds an Apprise URL", off=True),
    ]
    return [
        TemplateTable("[budget]", [TemplateKey("max_turns", 3, "then a person is called")]),
        TemplateTable("[repeat]", repeat),
        TemplateTable("[review]", review),
    ]


def _fence(brief: TemplateInputs) -> TemplateKey:
    """With nobody watching, the dependencies stay as they are, and so do tests that the judge cannot read."""
    stack, words = brief.stack, (word for command in brief.done for word in command.split())
    scripts = [
        word.removeprefix("./") for word in words if word.endswith(".sh") and present(brief.folder, word)
    ]
    opaque = brief.done or not stack or not stack.legible
    tests = [f"{name}/" for name in ("tests", "test", "spec") if opaque and (brief.folder / name).is_dir()]
    return TemplateKey(
        "protect", [*(stack.manifests if stack else ()), *scripts, *tests], "may not change at all"
    )


def _notes(brief: TemplateInputs) -> list[str]:
    if not brief.target:
        return ["There is no remote yet, so no draft can be opened."]
    return (
        []
        if brief.target.branch
        else [f"This branch is not on {brief.target.remote}, so the loop watches HEAD."]
    )
