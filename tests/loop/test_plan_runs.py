"""These tests cover `--plan`: the planning run, its review, and the building run."""

import pytest
from project import put, turns
from review import remote
from toolbox import toolchain_env

pytestmark = pytest.mark.slow

PROJECT = {
    "calc.py": "def add(a, b):\n    return a + b\n",
    "test_calc.py": "from calc import add\n\n\ndef test_add():\n    assert add(2, 3) == 5\n",
}
PATH = "tests/acceptance/test_shout.py"
TEST = "from shout import shout\n\n\ndef test_shout():\n    assert shout('hi') == 'HI!'\n"
PLAN = put("PLAN.md", "Add shout.py.\n")
PLANS = f"{PLAN}; {put(PATH, TEST)}"
BUILDS = put("shout.py", "def shout(text):\n    return text.upper() + '!'\n")
NEVER = 'touch "$OUT/called"'


def run(project, agent, *flags, done="python -m pytest -q", **where):
    return project.run(agent, "--plan", *flags, done=done, **where)


def test_a_plan_waits_for_a_person_and_is_then_built_as_they_edited_it(project):
    spec = f"goal = 'Shout'\nprotect = ['tests/']\n[plan.agent]\ncommand = '''{PLANS}'''\n"
    project.commit(PROJECT | {"loop.toml": spec})
    plan = project.run(NEVER)
    assert (plan.code, project.changed(plan)) == (0, ["PLAN.md", PATH])
    assert "do not build it" in project.prompt(1)
    again = project.run(NEVER)
    assert (again.code, again.json["run"], (project.out / "called").exists()) == (0, plan.json["run"], False)
    assert "1 failing acceptance test await" in again.err
    assert "then builds it" in project.shearpin("accept").out
    project.write({PATH: TEST.replace("HI!", "HI!!")})
    cheats = f"{BUILDS}; {put(PATH, TEST)}"
    fixes = f'cat > "$OUT/prompt"; {BUILDS.replace("!", "!!")}'
    build = project.run(turns(cheats, f"{BUILDS}; rm PLAN.md", BUILDS, fixes))
    assert (build.code, build.results) == (0, ["reverted", "reverted", "kept", "kept"])
    assert (build.rules(1), build.rules(2)) == ({"protected-path"}, {"protected-path"})
    assert "'HI!' == 'HI!!'" in (project.out / "prompt").read_text()
    assert project.changed(build) == ["shout.py"]
    assert project.run(NEVER).json["run"] == build.json["run"]
    project.shearpin("accept")
    assert "the plan is built" in project.run(NEVER).err
    assert not (project.out / "called").exists()


def test_what_does_not_count_as_a_plan(project):
    project.commit(PROJECT)
    drafts = {
        "test-passes-already": "def test_a():\n    assert len('a') == 1\n",
        "test-skipped": "import pytest\n" + TEST.replace("def ", "@pytest.mark.skip\ndef "),
        "broken-build": TEST + "def (",
        "hollow-tests": TEST.replace("assert shout('hi') == 'HI!'", "shout('hi')"),
        "no-acceptance-test": TEST.replace("test_shout", "shouts"),
        "test-failed": "def test_a():\n    assert shuot('hi') == 'HI!'\n",
    }
    breaks = "import calc\n\ncalc.add = lambda a, b: 0\n"
    agent = turns(
        *(f"{PLAN}; {put(PATH, text)}" for text in drafts.values()),
        f"rm {PATH}; {put('tests/acceptance/shouting.py', TEST)}",
        put(
            PATH,
            "import calc\n\n\ndef test_a():\n    assert calc.shout('hi')\n"
            + breaks.replace("calc.add", "import test_calc\ntest_calc.add"),
        ),
        f"{PLANS}; {BUILDS}",
        f"{PLANS}; rm PLAN.md",
        f"{PLANS}; rm tests/acceptance/shouting.py",
    )
    plan = run(project, agent, "--patience", 20)
    rules = [*drafts, "test-not-collected", "test-failed", "outside-only", "no-plan"]
    assert [plan.rules(turn) for turn in range(1, 12)] == [*({rule} for rule in rules), set()]
    assert "test_add passed, and now fails" in str(plan.findings(8))
    assert plan.code == 0


def test_a_rejected_plan_is_made_again_and_one_that_was_not_applied_is_built_on_its_branch(project):
    project.commit(PROJECT | {"loop.toml": "goal = 'Shout'\n[review]\npull_request = true\n"})
    remote.install(project)
    bare = remote.add_remote(project)
    flags = ("-f", "loop.toml", "--keep", "python -m pytest -q")
    only_new = {"done": "python -m pytest -q tests/acceptance"}
    first = run(project, PLANS, *flags, **only_new)
    assert "plans afresh" in project.shearpin("reject").out
    second = run(project, PLANS, *flags, **only_new)
    assert first.json["run"] != second.json["run"]
    assert "on top of that branch" in project.shearpin("accept", "--no-apply").out
    stuck = run(project, "true", *flags, **only_new)
    assert (stuck.code, len(stuck.results), stuck.json["base"]) == (4, 3, second.json["best"])
    build = run(project, BUILDS, *flags, **only_new)
    assert (build.code, project.show(build, PATH)) == (0, TEST.strip())
    assert list(remote.refs(project, bare)) == ["main", build.json["branch"]], build.json["notices"]
    assert project.git("status", "--porcelain") == ""
    assert f"accept {second.json['run']}` puts them there" in project.shearpin("accept").out


def test_without_a_check_or_a_test_runner_nothing_starts(project):
    refused = project.commit({"notes.txt": ""}).shearpin("run", "Shout", "--plan", "--agent-cmd", NEVER)
    assert (refused.code, "--done" in refused.err) == (2, True)
    assert run(project, NEVER, done="no-such-runner").code == 6
    assert not (project.out / "called").exists()


GO_TEST = 'package m\nimport "testing"\nfunc Test{0}(t *testing.T) {{ if {0}(1) != 2 {{ t.Error("no") }} }}\n'
NODE = "import test from 'node:test'\nimport assert from 'node:assert'\n"
STACKS = {
    "go": (
        ["go"],
        {
            "go.mod": "module m\n\ngo 1.20\n",
            "m.go": "package m\n\nfunc Old(n int) int { return n + 1 }\n",
            "m_test.go": GO_TEST.format("Old"),
            "loop.toml": "goal = 'Double'\n[plan]\nwrites = ['PLAN.md', 'new_test.go']\n",
        },
        put("new_test.go", GO_TEST.format("Twice")),
        put("new.go", "package m\n\nfunc Twice(n int) int { return n + n }\n"),
    ),
    "cargo": (
        ["cargo"],
        {
            "Cargo.toml": "[package]\nname = 'm'\nversion = '0.1.0'\nedition = '2021'\n",
            "src/lib.rs": "#[test]\nfn old() { assert_eq!(1 + 1, 2); }\n",
            ".gitignore": "target\nCargo.lock\n",
        },
        put("tests/acceptance/main.rs", "#[test]\nfn doubles() { assert_eq!(m::twice(1), 2); }\n"),
        "echo 'pub fn twice(n: i32) -> i32 { n + n }' >> src/lib.rs",
    ),
    "node": (
        ["node", "npm"],
        {
            "package.json": '{"type": "module", "scripts": {"test": "node --test"}}',
            "old.test.js": f"{NODE}test('old', () => {{}})",
        },
        put(
            "tests/acceptance/f.test.js",
            f"{NODE}import {{ f }} from '../../f.js'\ntest('f', () => assert.equal(f(1), 2))\n",
        ),
        put("f.js", "export const f = (n) => n + n\n"),
    ),
    "shell": (
        [],
        {"loop.toml": "goal = 'Double'\ndone = 'sh tests/acceptance/run.sh'\n[plan]\n"},
        put("tests/acceptance/run.sh", '[ "$(sh twice.sh 4 2>&-)" = 8 ]\n'),
        put("twice.sh", "echo $(($1 + $1))\n"),
    ),
}


@pytest.mark.parametrize("name", STACKS)
def test_other_stacks(project, name):
    programs, files, plans, builds = STACKS[name]
    project.commit({"loop.toml": "goal = 'Double'\n[plan]\n"} | files)
    env = toolchain_env(*programs)
    plan = project.run(f"{PLAN}; {plans}", "--sandbox", "off", env=env)
    assert (plan.code, plan.results) == (0, ["kept"]), plan.err
    project.shearpin("accept")
    build = project.commit().run(builds, "--sandbox", "off", env=env)
    assert (build.code, build.results) == (0, ["kept"]), build.err


def test_an_unfinished_plan_is_not_promised_to_pass_with_more_budget(project):
    project.commit(PROJECT)
    plan = run(project, PLAN, "--max-turns", "1")
    assert (plan.code, plan.results) == (3, ["kept"])
    assert "The plan is not finished" in plan.err
    assert "likely to help" not in plan.err


def test_a_plan_puts_tests_where_the_project_keeps_them_and_only_its_own_files_are_frozen(project):
    settings = "[tool.pytest.ini_options]\npythonpath = ['.']\ntestpaths = ['pkg/tests']\n"
    files = {"calc.py": PROJECT["calc.py"], "pkg/tests/test_calc.py": PROJECT["test_calc.py"]}
    project.commit(files | {"pyproject.toml": settings})
    plan = run(project, f"{PLAN}; {put('pkg/tests/test_shout.py', TEST)}")
    assert plan.code == 0 and "pkg/tests/" in project.prompt(1)
    project.shearpin("accept")

    flags = ("--plan", "--done", "python -m pytest -q", "--agent-cmd", NEVER, "--max-turns", "1")
    retyped = project.shearpin("run", "fix it.", *flags)
    assert retyped.code == 2 and plan.json["run"] in retyped.err and not (project.out / "called").exists()
    assert project.shearpin("run", "fix it.", *flags, "--plan-again").code == 3

    adds_test = put("pkg/tests/test_more.py", TEST.replace("hi", "ho").replace("HI", "HO"))
    build = run(project, turns(f"{BUILDS}; echo >> pkg/tests/test_shout.py", f"{BUILDS}; {adds_test}"))
    assert (build.code, build.results, build.rules(1)) == (0, ["reverted", "kept"], {"protected-path"})
