"""Judgements about prose: warnings for one run, errors for a standing loop, and silence in doubt."""

import pytest

QUIET = [
    "Fix the tests",
    "Fix every tsc error. Do not use any or @ts-ignore.",
    "Repair the billing tests, and describe the change in CHANGES.md.",
    "Fix the deploy script, so that we can merge, publish and pay. Then accept it.",
    "Keep main healthy",
    "Keep the tree clean",
    "Keep the state good",
    "Improve coverage to 90%",
    "Improve the parser's handling of empty input",
    "Make the code cleaner, so that ruff is happy",
    "Make pytest happy, and keep the code readable.",
    "Make the tests pass. Keep the code readable.",
    "Make better use of the cache",
    "Do not ask me anything, and never wait for my approval.",
    "If unsure, don't ask; pick the simplest way.",
    "Work without stopping to ask me.",
    "Make the CLI print a warning and ask the user to confirm.",
    "The installer should ask me for a path.",
    "Ask the user for a password when none is set.",
    "If a fix is ambiguous, leave it to a person.",
    "If the fix is ambiguous, stop and write your question to $SHEARPIN_QUESTION.",
    'Remove the "Ask me later" button.',
    "Why does the parser crash? Find out, and fix it.",
    "Which parser should we use? The strict one.",
    "Remove every TODO and FIXME comment.",
    "Resolve the TODO in parser.py.",
    "Replace each TBD in the docs.",
    "Work through the items in TODO.md.",
    "Return Vec<T> and Map<string, number>, and keep a < b and c > d.",
    "Replace <div> with <section>, and use <Button> and <my-widget>.",
    "Make GET /users/<name> answer 404.",
    "Support `tool <file>` and the {{name}} placeholder.",
    "Give the class __slots__ and __init__. See [your guide](guide.md).",
    "修复所有失败的测试。不要删除测试。",
    "Arregla todo lo que falla. TODO el código debe compilar.",
    "Mach den Code besser.",
    "Исправь тесты",
]
VAGUE = [
    "Make the code better",
    "make it nice.",
    "Make it good",
    "Make the site feel more premium",
    "Improve the code quality",
    "Clean up the codebase and make it more elegant",
    "Make the UI look more modern and delightful",
    "Keep going until it feels good",
    "Make the app production-ready",
]
UNFINISHED = [
    "Fix the tests. Ask me if anything is unclear.",
    "Upgrade Django, and check with me before changing the schema",
    "Fix the tests; if unsure, ask.",
    "Fix the tests. When in doubt, ask the user.",
    "Migrate the database, then wait for my approval",
    "Fix the tests. Ask the user which database you should use.",
    "Fix the tests. Check with the user before deleting anything.",
    "Fix the tests. Let me know which approach you prefer.",
    "Fix the tests; check with the user before changing the schema",
    "Fix the tests. Which database should we use?",
    "Fix the [FEATURE] tests",
    "Fix it. Ask\u00a0me first.",
    "TODO",
    "TODO: describe the goal",
    "Raise coverage to TBD",
    "Migrate the tests to TODO.",
    "Fix the tests in <module>",
    "Fix <describe the bug here>",
    "Upgrade <PACKAGE> to {{version}}",
    "Add [insert feature]",
    "Port it to ???",
    "Port it to ____",
]


def test_goals_that_are_left_alone(auditor):
    found = {
        goal: auditor.find_severities(goal=goal, done=["pytest", "ruff check"], standing=True)
        for goal in QUIET
    }
    assert {goal: rules for goal, rules in found.items() if rules} == {}


@pytest.mark.parametrize(("goals", "rule"), [(VAGUE, "undecidable-goal"), (UNFINISHED, "runtime-question")])
def test_goals_that_are_reported(auditor, goals, rule):
    assert [goal for goal in goals if auditor.find_severities(goal=goal) != {rule: "warning"}] == []
    assert auditor.find_severities(goal=goals[0], standing=True) == {rule: "error"}


def test_the_line_is_that_of_the_words_in_a_long_goal(auditor):
    (finding,) = auditor.audit_text(
        'done = "pytest"\ngoal = """\nFix the tests.\nUse version TBD.\n"""\n'
    ).findings
    assert finding.place == "loop.toml:4"
