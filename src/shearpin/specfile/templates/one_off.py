"""The loops that come to an end."""

from shearpin.specfile.templates.inputs import Purpose, TemplateInputs, checks, forbidding, installing
from shearpin.specfile.templates.spec_template import SpecTemplate, TemplateKey, TemplateTable
from shearpin.toolchains import stacks
from shearpin.toolchains.stack import present

_QUEUE = "TASKS.md"
_EMPTY_QUEUE = """\
# Tasks

Add a row for each problem. Its check is a command that fails until the problem is solved.
The loop fills in the last two columns. Only you mark a row as `done` or `rejected`.

| Problem | Check | State | Result |
| --- | --- | --- | --- |
"""


def fix_tests(brief: TemplateInputs) -> SpecTemplate:
    tools = brief.tools("tests")
    goal = (
        "Make the checks pass, by fixing the code."
        if brief.done
        else "Make the failing tests pass, by fixing the code."
    )
    return SpecTemplate(
        "A servo: it stops when the checks pass. A turn that deletes, skips or weakens a test is reverted.",
        brief.opening(goal),
        [*checks(tools, "the judge runs this on its own copy"), _budget(10)],
        installing(tools),
    )


def strict_types(brief: TemplateInputs) -> SpecTemplate:
    return _backlog(
        brief,
        "types",
        "A servo: it stops when the type checker passes. A turn that only silences an error is reverted.",
        "Fix every error that the type checker reports, without changing behaviour.",
    )


def coverage(brief: TemplateInputs) -> SpecTemplate:
    first, *rest = tools = brief.tools("coverage")
    report = [
        TemplateKey("coverage", first.report, "the report that it writes"),
        TemplateKey("at_least", 90, "percent"),
    ]
    return SpecTemplate(
        "A servo: it stops when coverage reaches its target. New tests must notice faults that the judge plants.",
        [
            *brief.opening("Add tests that assert on results, until coverage reaches its target."),
            forbidding(tools),
        ],
        [
            TemplateTable("[[done]]", [TemplateKey("run", first.run), *(report if first.report else ())]),
            *checks(rest),
            _budget(15),
        ],
        [
            None if first.report else "The check must fail by itself while coverage is short.",
            *installing(tools),
        ],
    )


def lint_backlog(brief: TemplateInputs) -> SpecTemplate:
    return _backlog(
        brief,
        "lint",
        "A servo: it stops when the linter passes. A turn that only silences a rule is reverted.",
        "Fix every problem that the linter reports, without changing behaviour.",
    )


def major_upgrade(brief: TemplateInputs) -> SpecTemplate:
    tools, manifests = brief.tools("tests"), brief.stack.manifests if brief.stack else ()
    goal = "A dependency has moved to a new major version. Port the code to it, so that the tests pass again."
    allowance = [
        TemplateKey("slack", 6, "a port gets worse before it gets better"),
        TemplateKey("patience", 5, "turns without progress before you are called"),
    ]
    return SpecTemplate(
        "A servo: you choose the new version, and it stops when the tests pass on that version.",
        [
            *brief.opening(goal, fresh=True),
            TemplateKey("protect", manifests, "so the way out is not a downgrade"),
        ],
        [*checks(tools), _budget(25, *allowance)],
        [
            "First upgrade the dependency yourself, and install it. The loop ports the code.",
            *installing(tools),
        ],
    )


def task_queue(brief: TemplateInputs) -> SpecTemplate:
    tools = brief.tools("tests") if brief.done or brief.stack else []
    return SpecTemplate(
        f"A document queue: a run for each open row of {_QUEUE}. It stops at `awaiting verification`.",
        brief.opening("Solve the problem in the row, so that its check passes."),
        [
            *checks(tools, "no row may break this; it serves a row with no check"),
            TemplateTable("[queue]", [TemplateKey("file", _QUEUE)]),
            _budget(5, comment="for each row"),
        ],
        [f"Add a row to {_QUEUE} for each problem.", *installing(tools)],
        {_QUEUE: _EMPTY_QUEUE},
    )


def greenfield(brief: TemplateInputs) -> SpecTemplate:
    stack = brief.stack or stacks.assume_python(brief.folder)
    tools = brief.tools("tests") if brief.done else [stack.tests]
    written = present(brief.folder, "SPEC.md", "PRD.md", "REQUIREMENTS.md", "README.md")[:1]
    source = written[0] if written else "SPEC.md"
    return SpecTemplate(
        "Plan, build, judge: the first run writes a plan, and acceptance tests that fail.\n"
        "Once you accept them, the next run builds, and may not alter them.",
        [
            *brief.opening(f"Build what {source} describes, so that its acceptance tests pass."),
            TemplateKey("context", None if brief.goal else [source], "the agent is told to read this"),
        ],
        [
            *checks(tools),
            TemplateTable(
                "[plan]",
                [TemplateKey("writes", ["PLAN.md", stack.acceptance], "all that the planner may write")],
            ),
            _budget(25),
        ],
        [
            None if brief.goal or written else f"Describe what to build in {source}.",
            None
            if brief.stack or brief.done
            else "No project was found, so this assumes Python. --done changes that.",
            *installing(tools),
        ],
    )


def _backlog(brief: TemplateInputs, purpose: Purpose, about: str, goal: str) -> SpecTemplate:
    """Clears one tool's diagnostics, while the tests hold."""
    tools = brief.tools(purpose)
    keys = [*brief.opening(goal), forbidding(tools)]
    return SpecTemplate(about, keys, [*checks(tools), *brief.tests_kept(), _budget(25)], installing(tools))


def _budget(turns: int, *more: TemplateKey, comment: str = "") -> TemplateTable:
    return TemplateTable("[budget]", [TemplateKey("max_turns", turns), *more], comment)
