"""These templates are for one-off loops, which come to an end."""

from shearpin.specfile.templates.inputs import (
    Purpose,
    TemplateInputs,
    make_done_tables,
    make_forbid_key,
    make_install_notes,
)
from shearpin.specfile.templates.spec_template import SpecTemplate, TemplateKey, TemplateTable
from shearpin.toolchains import stacks
from shearpin.toolchains.stack import select_existing

_QUEUE = "TASKS.md"
_EMPTY_QUEUE = """\
# Tasks

Add a row for each problem. Its check is a command that fails until the problem is solved.
The loop fills in the last two columns. Only you mark a row as `done` or `rejected`.

| Problem | Check | State | Result |
| --- | --- | --- | --- |
"""


def build_fix_tests(inputs: TemplateInputs) -> SpecTemplate:
    checks = inputs.choose_checks("tests")
    goal = "Make the failing tests pass, by fixing the code."
    if inputs.done:
        goal = "Make the checks pass, by fixing the code."
    return SpecTemplate(
        header="A one-off loop: it stops when the checks pass. A turn that deletes, skips or weakens a test is reverted.",
        keys=inputs.make_opening_keys(goal),
        tables=[
            *make_done_tables(checks, comment="the judge runs this on its own copy"),
            _make_budget_table(max_turns=10),
        ],
        notes=make_install_notes(checks),
    )


def build_strict_types(inputs: TemplateInputs) -> SpecTemplate:
    return _build_backlog(
        inputs,
        purpose="types",
        header="A one-off loop: it stops when the type checker passes. A turn that only silences an error is reverted.",
        goal="Fix every error that the type checker reports, without changing behaviour.",
    )


def build_coverage(inputs: TemplateInputs) -> SpecTemplate:
    checks = inputs.choose_checks("coverage")
    first, *others = checks
    keys, notes = [TemplateKey("run", first.run)], []
    if first.report:
        keys.append(TemplateKey("coverage", first.report, comment="the report that it writes"))
        keys.append(TemplateKey("at_least", 90, comment="percent"))
    else:
        notes.append("The check must fail by itself while coverage is short.")
    goal = "Add tests that assert on results, until coverage reaches its target."
    return SpecTemplate(
        header="A one-off loop: it stops when coverage reaches its target. "
        "New tests must notice faults that the judge plants.",
        keys=[*inputs.make_opening_keys(goal), make_forbid_key(checks)],
        tables=[TemplateTable("[[done]]", keys), *make_done_tables(others), _make_budget_table(max_turns=15)],
        notes=[*notes, *make_install_notes(checks)],
    )


def build_lint_backlog(inputs: TemplateInputs) -> SpecTemplate:
    return _build_backlog(
        inputs,
        purpose="lint",
        header="A one-off loop: it stops when the linter passes. A turn that only silences a rule is reverted.",
        goal="Fix every problem that the linter reports, without changing behaviour.",
    )


def build_major_upgrade(inputs: TemplateInputs) -> SpecTemplate:
    checks = inputs.choose_checks("tests")
    manifests = inputs.stack.manifests if inputs.stack else ()
    goal = "A dependency has moved to a new major version. Port the code to it, so that the tests pass again."
    budget_keys = [
        TemplateKey("slack", 6, comment="a port gets worse before it gets better"),
        TemplateKey("patience", 5, comment="turns without progress before you are called"),
    ]
    return SpecTemplate(
        header="A one-off loop: you choose the new version, and it stops when the tests pass on that version.",
        keys=[
            *inputs.make_opening_keys(goal, always_set_up=True),
            TemplateKey("protect", manifests, comment="so the way out is not a downgrade"),
        ],
        tables=[*make_done_tables(checks), _make_budget_table(25, *budget_keys)],
        notes=[
            "First upgrade the dependency yourself, and install it. The loop ports the code.",
            *make_install_notes(checks),
        ],
    )


def build_task_queue(inputs: TemplateInputs) -> SpecTemplate:
    checks = []
    if inputs.done or inputs.stack:
        checks = inputs.choose_checks("tests")
    return SpecTemplate(
        header=f"A document queue: a run for each open row of {_QUEUE}. It stops at `awaiting verification`.",
        keys=inputs.make_opening_keys("Solve the problem in the row, so that its check passes."),
        tables=[
            *make_done_tables(checks, comment="no row may break this; a row with no check uses it"),
            TemplateTable("[queue]", [TemplateKey("file", _QUEUE)]),
            _make_budget_table(max_turns=5, comment="for each row"),
        ],
        notes=[f"Add a row to {_QUEUE} for each problem.", *make_install_notes(checks)],
        files={_QUEUE: _EMPTY_QUEUE},
    )


def build_greenfield(inputs: TemplateInputs) -> SpecTemplate:
    stack = inputs.stack or stacks.assume_python(inputs.folder)
    checks = inputs.choose_checks("tests") if inputs.done else [stack.tests]
    documents = select_existing(inputs.folder, "SPEC.md", "PRD.md", "REQUIREMENTS.md", "README.md")
    document = next(iter(documents), "SPEC.md")
    keys = inputs.make_opening_keys(f"Build what {document} describes, so that its acceptance tests pass.")
    notes = []
    if not inputs.goal:
        keys.append(TemplateKey("context", [document], comment="the agent is told to read this"))
        if not documents:
            notes.append(f"Describe what to build in {document}.")
    if not inputs.stack and not inputs.done:
        notes.append("No project was found, so this assumes Python. --done changes that.")
    writes = TemplateKey(
        "writes",
        ["PLAN.md", stack.acceptance_path],
        comment="by default, also where the project keeps its tests",
        is_commented_out=True,
    )
    return SpecTemplate(
        header="Plan, build, judge: the first run writes a plan, and acceptance tests that fail.\n"
        "Once you accept them, the next run builds, and may not alter them.",
        keys=keys,
        tables=[
            *make_done_tables(checks),
            TemplateTable("[plan]", [writes]),
            _make_budget_table(max_turns=25),
        ],
        notes=[*notes, *make_install_notes(checks)],
    )


def build_refactor(inputs: TemplateInputs) -> SpecTemplate:
    tests = inputs.choose_checks("tests")
    linters = inputs.stack.linters_in_use if inputs.stack else ()
    tables = [TemplateTable("[[keep]]", [TemplateKey("run", check.run)]) for check in tests]
    for linter in linters:
        keys = [
            TemplateKey("run", linter.run),
            TemplateKey("count", linter.count),
            TemplateKey("at_most", "baseline", comment="its old problems may stay"),
        ]
        tables.append(TemplateTable("[[keep]]", keys))
    notes = [] if inputs.goal else ["Say in `goal` what to restructure."]
    return SpecTemplate(
        header="A refactor: no check can prove its goal, so it goes on until the agent has finished, and then calls you.\n"
        "A turn that breaks one of these checks, or weakens a test, is reverted.",
        keys=inputs.make_opening_keys(
            "Split the longest source file into modules, without changing behaviour."
        ),
        tables=[*tables, _make_budget_table(max_turns=15)],
        notes=[*notes, *make_install_notes(tests)],
    )


def _build_backlog(inputs: TemplateInputs, purpose: Purpose, header: str, goal: str) -> SpecTemplate:
    """Build a spec that clears one tool's diagnostics, while the tests must keep passing."""
    checks = inputs.choose_checks(purpose)
    keys = [*inputs.make_opening_keys(goal), make_forbid_key(checks)]
    return SpecTemplate(
        header=header,
        keys=keys,
        tables=[*make_done_tables(checks), *inputs.make_keep_tables(), _make_budget_table(max_turns=25)],
        notes=make_install_notes(checks),
    )


def _make_budget_table(max_turns: int, *other_keys: TemplateKey, comment: str = "") -> TemplateTable:
    return TemplateTable("[budget]", [TemplateKey("max_turns", max_turns), *other_keys], comment)
