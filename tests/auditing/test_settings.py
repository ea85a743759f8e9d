"""Standing loops, boundaries, what is unlocked, waivers and the worst case."""

import pytest

from shearpin.auditing.audit import enforce_audit
from shearpin.core.errors import UsageError
from shearpin.specfile.load import Flag, load

FILES = {
    "tests/test_a.py": "",
    "tests/test_b.py": "",
    "check.sh": "#!/bin/sh\npytest\n",
    "package.json": '{"scripts": {"test": "jest"}}',
    "pyproject.toml": "",
    "AGENTS.md": "Be brief.",
    ".github/workflows/ci.yml": "",
}
E, W = "error", "warning"
CASES = [
    # The keys, then what one run gets, and what a standing loop gets.
    ({}, {}, {}),
    (
        {"done": ["./check.sh", "npm test", "node --test", "uv run mypy .", "cargo clippy", "go test ./..."]},
        {},
        {},
    ),
    ({"done": ["pytest", "grep -q 2.0 VERSION"]}, {}, {}),
    ({"done": {"run": "./opaque", "junit": "r.xml"}}, {}, {}),
    ({"done": "./opaque"}, {"no-boundary": W}, {"no-boundary": E}),
    ({"done": ["pytest", "./opaque"]}, {"no-boundary": W}, {"no-boundary": E}),
    ({"done": "./opaque", "only": "**"}, {"no-boundary": W}, {"no-boundary": E}),
    ({"done": "./opaque", "keep": "pytest"}, {}, {}),
    ({"unlock": "tests/test_a.py"}, {"no-boundary": W}, {"no-boundary": E}),
    ({"unlock": "pyproject.toml"}, {"no-boundary": W}, {"no-boundary": E}),
    ({"unlock": "tests/test_a.py", "protect": "golden/"}, {}, {}),
    ({"unlock": "src/legacy.py"}, {}, {}),
    ({"unlock": "tests/", "forbid": "noqa"}, {"self-judging": W}, {"self-judging": W}),
    ({"done": "./check.sh", "unlock": "*.sh", "forbid": "noqa"}, {"self-judging": E}, {"self-judging": E}),
    ({"done": "./check.sh", "unlock": "*.sh", "protect": "check.sh"}, {}, {}),
    (
        {"done": "npm test", "unlock": "package.json", "forbid": "any"},
        {"self-judging": W},
        {"self-judging": W},
    ),
    *(
        (keys | {"forbid": ["noqa", "rules.yml"]}, {"self-modifying": E}, {"self-modifying": E})
        for keys in (
            *(
                {"unlock": entry}
                for entry in ("loop.toml", "./loop.toml", "*.md", "CLAUDE.md", ".claude/**", "rules.yml")
            ),
            {"only": ["src/", "loop.toml"]},
            {"done": ["pytest", {"changed": "AGENTS.md"}]},
            {"queue": {"file": "AGENTS.md"}},
        )
    ),
    ({"plan": {"writes": [".claude/"]}}, {"self-modifying": E}, {"self-modifying": E, "unused-setting": W}),
    ({"unlock": ["*.md", "!AGENTS.md"]}, {}, {}),
    ({"only": ["*.md", "*.toml"], "protect": ["loop.toml", "CLAUDE.md"]}, {}, {}),
    ({"unlock": ".github/workflows/"}, {"self-modifying": W}, {"self-modifying": E}),
    ({"writable": "loop.toml"}, {"self-modifying": W}, {"self-modifying": E}),
    ({"agent": {"command": "my-agent; echo hi >> AGENTS.md"}}, {"self-modifying": W}, {"self-modifying": E}),
    ({"queue": {"file": "TASKS.md"}, "unlock": "TASKS.md"}, {"self-acceptance": E}, {"self-acceptance": E}),
    ({"done": {"changed": "x"}}, {"undecidable-goal": E}, {"undecidable-goal": E, "no-automatic-check": E}),
    ({"done": "true"}, {"undecidable-goal": E}, {"undecidable-goal": E, "no-automatic-check": E}),
    *(
        (keys, {}, {"blind-agent": E})
        for keys in (
            {"agent": "aider"},
            {"agent": ["claude", {"use": "claude", "args": ["--disallowedTools", "Edit,Bash"]}]},
            {"agent": {"use": "claude", "args": ["--tools", "Read,Edit"]}},
            {"agent": {"use": "gemini", "args": ["--approval-mode=plan"]}},
            {"agent": {"command": "llm -m gpt | git apply"}},
            {"agent": {"command": "claude -p --permission-mode plan"}},
            {"done": {"run": "pytest {hidden}", "hidden": "../held-out"}},
        )
    ),
    ({"agent": {"use": "aider", "args": ["--auto-test", "--test-cmd", "pytest"]}}, {}, {}),
    (
        {"agent": {"use": "claude", "args": ["--tools", "Read", "Bash", "--disallowedTools", "Bash(rm:*)"]}},
        {},
        {},
    ),
    ({"agent": {"command": "echo fixed > state"}}, {}, {}),
]


def test_settings_for_one_run_and_for_a_standing_loop(auditor):
    auditor.project.write(FILES)
    found = [
        (keys, auditor.find_severities(**keys), auditor.find_severities(**keys, standing=True))
        for keys, _, _ in CASES
    ]
    assert [each for each, expected in zip(found, CASES, strict=True) if each != expected] == []


def test_unlocking_everything_crosses_a_red_line_even_with_no_file_of_rules(auditor):
    flags = {
        ("goal",): Flag("GOAL", "Fix"),
        ("done",): Flag("--done", "pytest"),
        ("unlock",): Flag("--unlock", "**"),
    }
    with pytest.raises(UsageError, match="self-modifying"):
        enforce_audit(load(None, flags), auditor.root)


@pytest.mark.parametrize(
    ("clock", "rare"),
    [
        ({"every": "7d"}, False),
        ({"every": "8d"}, True),
        ({"cron": "30 2 * * 0", "timezone": "Europe/Paris"}, False),
        ({"cron": "* * * * *"}, False),
        ({"cron": "@monthly"}, True),
        ({"cron": "0 2 1,15 * *"}, True),
        ({"cron": "* * * 1-11 *"}, True),
    ],
)
def test_a_standing_loop_recurs_at_least_weekly(auditor, clock, rare):
    assert auditor.find_severities(repeat=clock | {"max_turns_per_day": 1}) == (
        {"rarely-repeated": E} if rare else {}
    )


def test_a_loop_that_only_notifies_needs_no_budget_or_boundary(auditor):
    found = auditor.audit(done="curl -fs https://example.com", repeat={"every": "1m", "act": "notify"})
    assert (found.findings, found.advice, found.worst_case.cost) == ([], [], 0)


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({}, ("servo", "run", 25, 20)),
        ({"plan": {}, "budget": {"max_turns": 3, "max_cost": 1.5}}, ("plan, build, judge", "plan", 6, 3)),
        ({"queue": {"file": "TASKS.md"}}, ("document queue", "row", 25, 20)),
        ({"queue": {"file": "TASKS.md"}, "repeat": {"every": "1m"}}, ("document queue", "day", None, None)),
        ({"repeat": {"every": "6h"}}, ("regulator", "day", 100, 80)),
        (
            {"repeat": {"every": "1m", "until": "x", "max_turns_per_day": 2}},
            ("regulator with an exit", "day", 2, 40),
        ),
        ({"repeat": {"cron": "0 0,12 * * 1", "max_cost_per_day": 10.0}}, ("schedule", "day", 50, 10)),
    ],
)
def test_the_kind_of_loop_and_its_worst_case(auditor, keys, expected):
    found = auditor.audit(**keys)
    assert (found.kind, found.worst_case.per, found.worst_case.turns, found.worst_case.cost) == expected


def test_a_waived_finding_stays_with_its_reason(auditor):
    found = auditor.audit(done="true", waive={"undecidable-goal": "a smoke test"})
    assert found.passed
    assert [(f.severity, f.waived, "a smoke test" in f.message) for f in found.findings] == [
        (W, "a smoke test", True)
    ]


def test_a_red_line_cannot_be_waived(auditor):
    waive = {"irreversible-action": "trust me", "bad-waiver": "really"}
    assert auditor.find_severities(setup="git push", waive=waive) == {
        "irreversible-action": E,
        "bad-waiver": E,
    }


def test_each_finding_is_at_its_own_line(auditor):
    text = """goal = "Fix it"
done = [
  # not "true"
  "pytest || true",
  "true",
]

[[keep]]
run = "pytest"

[[keep]]
run = 'git push'

[waive]
no-budgets = "typo"
"""
    found = auditor.audit_text(text, folder="web").findings
    assert sorted((f.line, f.rule) for f in found) == [
        (4, "undecidable-goal"),
        (5, "undecidable-goal"),
        (12, "irreversible-action"),
        (15, "bad-waiver"),
    ]
    assert {f.path for f in found} == {"web/loop.toml"}
    assert "did you mean no-budget?" in found[0].message


def test_what_a_flag_gave_is_not_blamed_on_the_file(auditor):
    auditor.audit()
    with pytest.raises(UsageError, match=r"\n\nthe check `true` cannot fail.*\n  Why: .*\n  Fix: "):
        enforce_audit(load(auditor.root / "loop.toml", {("done",): Flag("--done", ["true"])}), auditor.root)


@pytest.mark.parametrize("more", ["", "done = []", "[plan]", "[waive]\nundecidable-goal = 'Trust me'"])
def test_a_spec_with_no_check_is_refused_by_rule_and_no_waiver_helps(auditor, more):
    found = auditor.audit_text(
        f"goal = 'Fix it'\n{more}\n[repeat]\nevery = '1h'\nmax_turns_per_day = 1\n"
    ).findings
    assert {f.rule for f in found if f.severity == E and f.line} == {"no-automatic-check", "undecidable-goal"}


def test_a_loop_that_only_notifies_needs_no_goal(auditor):
    assert auditor.audit_text("done = './up'\n[repeat]\nevery = '1m'\nact = 'notify'\n").passed


def test_a_command_with_too_many_operators_is_refused_before_it_is_read(auditor):
    with pytest.raises(UsageError, match="more than 200"):
        auditor.audit(done=" && ".join(["pytest"] * 5000))


def test_a_redirection_is_blamed_on_its_own_command(auditor):
    (fault,) = auditor.audit(done="pytest && echo ok >> CLAUDE.md").findings
    assert "runs `echo ok`, which writes CLAUDE.md" in fault.message


@pytest.mark.parametrize(
    ("done", "rule"),
    [
        ("cd {root} && ./ci.sh", "irreversible-action"),
        ("(cd web && pytest) && ./ci.sh", "irreversible-action"),
        ("pytest && python - <<EOF\nimport os; os.system('git push')\nEOF", "irreversible-action"),
        ("python -c 'assert input()' | grep ok", "runtime-question"),
    ],
)
def test_a_command_is_read_wherever_it_stands(auditor, done, rule):
    assert (
        auditor.find_severities(
            {"ci.sh": "#!/bin/sh\npytest && git push"}, done=done.format(root=auditor.root)
        )[rule]
        == E
    )


@pytest.mark.parametrize(
    "command",
    [
        "pnpm --filter web exec vitest run",
        "pnpm --filter=web --silent exec vitest run",
        "pnpm -r exec vitest run",
        "pnpm -w exec vitest run",
        "pnpm -C web exec tsc --noEmit",
        "pnpm exec --filter web vitest run",
        "pnpm -F web run test",
        "pnpm -w run test",
        "npm -w web exec -- vitest run",
        "npm exec -w web -- vitest run",
        "npm --prefix web exec jest",
        "yarn --cwd web exec jest",
        "yarn workspace web exec jest",
        "yarn workspace web run test",
        "bun --cwd web x vitest run",
        "uv --directory api run pytest",
        "uv -q run --frozen pytest",
        "poetry -C api run pytest",
        "hatch -e test run pytest",
    ],
)
def test_a_package_managers_options_do_not_hide_the_tool_that_it_runs(auditor, command):
    manifest = '{"scripts": {"test": "vitest run"}}'
    assert (
        auditor.find_severities({"package.json": manifest, "web/package.json": manifest}, done=command) == {}
    )


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (".venv/bin/python -m pytest -q", {}),
        ("pytest && .venv/bin/python -m twine upload dist/*", {"irreversible-action": E}),
        ("node node_modules/jest/bin/jest.js", {}),
    ],
)
def test_an_installed_tool_is_not_taken_for_one_of_the_projects_programs(auditor, command, expected):
    installed = dict.fromkeys((".venv/pyvenv.cfg", ".venv/bin/python", "node_modules/jest/bin/jest.js"), "")
    assert auditor.find_severities(installed, done=command) == expected


def test_a_committed_script_among_packages_is_followed(auditor, project):
    project.write({"vendor/check.sh": "pytest && npm publish\n"}).git("add", "vendor")
    assert auditor.find_severities(done="sh vendor/check.sh") == {"irreversible-action": E}


def test_an_unknown_or_irreversible_command_behind_such_options_is_still_reported(auditor):
    assert auditor.find_severities(done="pnpm --filter web exec linkcheck docs") == {"no-boundary": W}
    assert auditor.find_severities(done="pytest && pnpm -r exec npm publish")["irreversible-action"] == E
