"""These templates are for standing loops, which repeat."""

import shlex
from pathlib import Path

from shearpin.specfile.templates.inputs import TemplateInputs, make_done_tables, make_install_notes
from shearpin.specfile.templates.spec_template import SpecTemplate, TemplateKey, TemplateTable
from shearpin.system import time_zone
from shearpin.system.git.remotes import PushTarget
from shearpin.toolchains.stack import select_existing

_FIX_TESTS = "Make the failing tests pass, by fixing the code"
_DO_NOT_GUESS = "If the right fix is ambiguous, change nothing, and give up with the reason."
_CHANGELOG_NAMES = ("changes", "changelog", "history", "news", "releases", "release_notes", "release-notes")
_TEXT_SUFFIXES = ("", ".md", ".markdown", ".rst", ".txt", ".adoc", ".rdoc")
_HOW_TO_START = (
    "Try it with `shearpin run --once`. It runs unattended only after you have accepted such a run."
)


def _find_changelog(folder: Path) -> str | None:
    """Return the path of the project's changelog, in its own folder or else among its documents."""
    for place in (folder, folder / "docs", folder / "doc"):
        files = sorted(path for path in place.glob("*") if path.is_file())
        for name in _CHANGELOG_NAMES:
            for path in files:
                if path.stem.lower() == name and path.suffix.lower() in _TEXT_SUFFIXES:
                    return str(path.relative_to(folder))
    return None


def build_nightly_guardian(inputs: TemplateInputs) -> SpecTemplate:
    checks = inputs.choose_checks("tests")
    changelog = _find_changelog(inputs.folder) or "CHANGES.md"
    goal = f"{_FIX_TESTS}, and describe the fix in {changelog}. {_DO_NOT_GUESS}"
    coverage_tables, coverage_notes = _make_coverage_tables(inputs)
    schedule = [
        TemplateKey("cron", "0 2 * * *"),
        TemplateKey("timezone", time_zone.find_local_name() or "UTC"),
    ]
    return SpecTemplate(
        "A schedule: each night, a failing test gets three tries, and the fix is left as a draft.\n"
        f"A turn that deletes, skips or weakens a test is reverted.\n{_HOW_TO_START}",
        _make_top_keys(inputs, goal),
        [
            *make_done_tables(checks),
            TemplateTable(
                "[[done]]", [TemplateKey("changed", changelog)], "required once a turn has changed anything"
            ),
            *coverage_tables,
            *_make_standing_tables(inputs, turns_per_day=3, schedule=schedule),
        ],
        [*coverage_notes, *_make_remote_notes(inputs), *make_install_notes(checks)],
    )


def build_watch_pr(inputs: TemplateInputs) -> SpecTemplate:
    checks = inputs.choose_checks("tests")
    until = _make_ci_status_command(inputs.target)
    schedule = [TemplateKey("every", "10m"), TemplateKey("until", until, "the loop ends when this passes")]
    return SpecTemplate(
        f"A standing loop with an exit: it fixes a branch's failing tests, until `until` passes.\n{_HOW_TO_START}",
        _make_top_keys(inputs, f"{_FIX_TESTS}. {_DO_NOT_GUESS}"),
        [*make_done_tables(checks), *_make_standing_tables(inputs, turns_per_day=12, schedule=schedule)],
        [*_make_remote_notes(inputs), *make_install_notes(checks)],
    )


def build_keep_green(inputs: TemplateInputs) -> SpecTemplate:
    checks = inputs.choose_checks("tests")
    schedule = [
        TemplateKey("every", "30m"),
        TemplateKey("confirm", 2, "failing ticks in a row before it acts"),
    ]
    return SpecTemplate(
        f"A standing loop: while the checks pass it costs nothing, and when they fail it leaves a fix.\n{_HOW_TO_START}",
        _make_top_keys(inputs, f"Make the checks pass, by fixing the code. {_DO_NOT_GUESS}"),
        [*make_done_tables(checks), *_make_standing_tables(inputs, turns_per_day=12, schedule=schedule)],
        [*_make_remote_notes(inputs), *make_install_notes(checks)],
    )


def _make_coverage_tables(inputs: TemplateInputs) -> tuple[list[TemplateTable], list[str]]:
    """Return a table that keeps coverage from falling or, if it cannot be measured, a note that says what to do."""
    problem = "Nothing keeps coverage from falling."
    if not inputs.stack or not inputs.stack.has_tests or not inputs.stack.coverage:
        return [], [f"{problem} Add a [[keep]] that measures it."]
    check = inputs.stack.coverage
    if check.install:  # There is an install command only if the project seems to lack the tool.
        return [], [f"{problem} Run `{check.install}`, then write this spec again."]
    keys = [
        TemplateKey("run", check.run),
        TemplateKey("coverage", check.report),
        TemplateKey("at_least", "baseline"),
    ]
    return [TemplateTable("[[keep]]", keys, "coverage may not fall")], []


def _make_ci_status_command(target: PushTarget | None) -> str:
    is_gitlab = target and "gitlab" in target.host
    words = ["glab", "ci", "status"] if is_gitlab else ["gh", "pr", "checks"]
    if target and target.branch:
        if is_gitlab:
            words.append("--branch")
        words.append(target.branch)
    if is_gitlab:
        return f"{shlex.join(words)} | grep -qi 'pipeline state: success'"
    return shlex.join(words)


def _make_top_keys(inputs: TemplateInputs, goal: str) -> list[TemplateKey]:
    protect = TemplateKey("protect", _list_protected_paths(inputs), "may not change at all")
    return [*inputs.make_opening_keys(goal, always_set_up=True), protect]


def _list_protected_paths(inputs: TemplateInputs) -> list[str]:
    """Return the paths to protect, because nobody watches a standing loop.

    They are the dependency manifests, the checks' shell scripts, and the test folders if the judge may be
    unable to parse the tests. `inputs.done` holds the checks that the user typed, and `inputs.stack` is
    what was detected of the project's language and tools.
    """
    paths: list[str] = []
    if inputs.stack:
        paths += inputs.stack.manifests
    words = (word for command in inputs.done for word in command.split())
    paths += [
        word.removeprefix("./")
        for word in words
        if word.endswith(".sh") and select_existing(inputs.folder, word)
    ]
    if inputs.done or not inputs.stack or not inputs.stack.has_readable_tests:
        paths += [f"{name}/" for name in ("tests", "test", "spec") if (inputs.folder / name).is_dir()]
    return paths


def _make_standing_tables(
    inputs: TemplateInputs, turns_per_day: int, schedule: list[TemplateKey]
) -> list[TemplateTable]:
    ref = None
    if inputs.target and inputs.target.branch:
        ref = f"{inputs.target.remote}/{inputs.target.branch}"
    # The user's own values in `inputs.repeat` replace the template's. A key whose value is None is left out.
    repeat = [
        *(key._replace(value=inputs.repeat.get(key.name, key.value)) for key in schedule),
        TemplateKey("ref", ref, "fetched at each tick"),
        TemplateKey("max_turns_per_day", turns_per_day),
        TemplateKey(
            "max_cost_per_day", 10.0, "USD, for an agent that reports its cost", is_commented_out=True
        ),
    ]
    review = [
        TemplateKey("pull_request", True, "push the branch, and open a draft"),
        TemplateKey(
            "notify", ["env:LOOP_WEBHOOK"], "a variable that holds an Apprise URL", is_commented_out=True
        ),
    ]
    return [
        TemplateTable("[budget]", [TemplateKey("max_turns", 3, "then a person is called")]),
        TemplateTable("[repeat]", repeat),
        TemplateTable("[review]", review),
    ]


def _make_remote_notes(inputs: TemplateInputs) -> list[str]:
    if not inputs.target:
        return ["There is no remote yet, so no draft can be opened."]
    if not inputs.target.branch:
        return [f"This branch is not on {inputs.target.remote}, so the loop watches HEAD."]
    return []
