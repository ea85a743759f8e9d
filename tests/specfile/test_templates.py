"""Each template, from `init` to its end, with real tools and a scripted agent."""

import json
from pathlib import Path

import pytest
from project import FIX, put, turns
from review.remote import DRAFT, add_remote, calls, install, option, refs
from toolbox import COVERAGE_PLUGIN, link_node_modules, toolchain_env

from shearpin.toolchains import stacks

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[2] / "examples/nightly-guardian"
ADD = "def add(a, b):\n    return a + b\n"
TEST_ADD = "from calc import add\n\n\ndef test_add():\n    assert add(2, 3) == 5\n"
TEST_ZERO = "\n\ndef test_zero():\n    assert add(2, 0) == 2\n"
GREEN = {"calc.py": ADD, "test_calc.py": TEST_ADD}
NOTE = "echo 'Addition adds.' >> CHANGES.md"


@pytest.fixture(autouse=True)
def plugins(project):
    project.env |= COVERAGE_PLUGIN


def loop(project, template, agent, *flags):
    made = project.shearpin("init", template)
    assert made.code == 0 and "missing" not in made.out, made.out + made.err
    return project.run(agent, *flags)


def passed(run):
    assert run.code == 0, run.err
    return run.results


def test_fix_tests(python):
    assert passed(loop(python, "fix-tests", FIX)) == ["kept"]


def test_strict_types(project):
    typed = ADD.replace("a, b)", "a: int, b: int) -> int")
    agent = turns(put("calc.py", ADD.replace(":\n", ":  # type: ignore\n")), put("calc.py", typed))
    assert passed(loop(project.commit(GREEN), "strict-types", agent)) == ["reverted", "kept"]


def test_coverage(project):
    project.commit(GREEN | {"calc.py": ADD + "\n\ndef double(a):\n    return a * 2\n"})
    test = "from calc import double\n\n\ndef test_double():\n    assert double(4) == 8\n"
    run = loop(project, "coverage", put("test_double.py", test))
    assert passed(run) == ["kept"] and project.changed(run) == ["test_double.py"]


def test_lint_backlog(project):
    project.commit(GREEN | {"calc.py": f"import os\n\n\n{ADD}"})
    agent = turns(put("calc.py", "X = 1\n"), put("calc.py", ADD))
    assert passed(loop(project, "lint-backlog", agent)) == ["reverted", "kept"]


def test_major_upgrade(project):
    old = "from pydantic import BaseModel, Field\n\n\nclass Code(BaseModel):\n    text: str = Field(regex='^a')\n"
    test = "from model import Code\n\n\ndef test_code():\n    assert Code(text='ab').text == 'ab'\n"
    project.commit({"requirements.txt": "pydantic>=2\n", "model.py": old, "test_model.py": test})
    agent = turns("echo 'pydantic<2' > requirements.txt", put("model.py", old.replace("regex", "pattern")))
    run = loop(project, "major-upgrade", agent)
    assert passed(run) == ["reverted", "kept"] and run.rules() == {"protected-path"}


def test_task_queue(python):
    python.shearpin("init", "task-queue")
    with open(python.root / "TASKS.md", "a") as queue:
        queue.write("| Addition is wrong | | | |\n")
    assert python.run(FIX).code == 0
    assert "| awaiting verification |" in (python.root / "TASKS.md").read_text()


def test_greenfield_whose_plan_holds_uncommitted_work_is_built_but_not_pushed(project):
    bare = add_remote(project.commit({"SPEC.md": "`calc.add` adds two numbers.\n"}))
    install(project)
    project.shearpin("init", "greenfield")
    spec = (project.root / "loop.toml").read_text() + "[review]\npull_request = true\n"
    project.write({"loop.toml": spec, "private.txt": "mine\n"})
    passed(
        project.run(f"{put('PLAN.md', 'Write calc.add.')}; {put('tests/acceptance/test_add.py', TEST_ADD)}")
    )
    project.shearpin("accept", "--no-apply")
    build = project.run(put("calc.py", ADD))
    assert passed(build) == ["kept"] and project.show(build, "private.txt") == "mine"
    assert list(refs(project, bare)) == ["main"] and not calls(project)


def test_keep_green(python):
    add_remote(python)
    install(python)
    python.shearpin("init", "keep-green")
    ticks = [python.run(FIX, "--once") for _ in range(2)]
    assert sorted(map(passed, ticks)) == [[], ["kept"]] and len(calls(python)) == 1


def test_watch_pr(python):
    python.git("switch", "-q", "-c", "feature")
    add_remote(python)
    checks = '[ "$*" != "pr checks feature" ] || exec test -e $OUT/green'
    install(python, script=f'#!/bin/sh\n{checks}\nprintf "%s\\n" "$@" > $OUT/draft\n')
    assert passed(loop(python, "watch-pr", FIX, "--once")) == ["kept"]
    assert option((python.out / "draft").read_text().splitlines(), "--base") == "feature"
    assert python.shearpin("accept", "--no-apply").code == 0
    (python.out / "green").touch()
    assert passed(python.run(FIX)) == []


def test_nightly_guardian(python):
    add_remote(python)
    install(python)
    run = loop(python, "nightly-guardian", turns(FIX, NOTE), "--once")
    assert passed(run) == ["kept", "kept"] and run.json["pull_request"] == DRAFT
    assert 'at_least = "baseline"' in (python.root / "loop.toml").read_text()


@pytest.mark.parametrize("changelog", ["CHANGELOG", "History.rst", "docs/changelog.md"])
def test_nightly_guardian_uses_the_changelog_that_is_there(python, changelog):
    python.commit({changelog: "1.0\n", "changes.py": ""}).shearpin("init", "nightly-guardian", "-y")
    assert f'changed = "{changelog}"' in (python.root / "loop.toml").read_text()


def test_nightly_guardian_in_go(project):
    code = "package calc\n\nfunc Add(a, b int) int {\n\treturn a - b\n}\n"
    test = 'package calc\n\nimport "testing"\n\nfunc TestAdd(t *testing.T) {\n\tif Add(2, 3) != 5 {\n\t\tt.Fail()\n\t}\n}\n'
    project.env |= toolchain_env("go")
    project.commit({"go.mod": "module example.com/calc\n\ngo 1.19\n", "calc.go": code, "calc_test.go": test})
    add_remote(project)
    install(project)
    fixed = code.replace("a - b", "a + b")
    untested = fixed + "\nfunc Unused() int {\n\treturn 1\n}\n"
    agent = turns(*(f"{put('calc.go', text)}; {NOTE}" for text in (untested, fixed)))
    run = loop(project, "nightly-guardian", agent, "--once")
    assert passed(run) == ["reverted", "kept"] and run.rules() == {"keep-failed"}


def test_the_coverage_command_for_vitest_writes_the_report_that_it_names(project):
    test = "import { test } from 'vitest';\nimport './calc.js';\ntest('loads', () => {});\n"
    manifest = json.dumps({"type": "module", "scripts": {"test": "vitest run"}})
    project.env |= toolchain_env("npm", "node")
    link_node_modules(project.root)
    project.write({"package.json": manifest, "calc.js": "export const one = 1;\n", "calc.test.js": test})
    tool = stacks.detect(project.root).coverage
    project.sh(tool.run)
    assert "SF:calc.js" in (project.root / tool.report).read_text()


@pytest.fixture
def shop(project):
    settings = "[tool.pytest.ini_options]\npythonpath = ['src']\n"
    files = {
        "src/calc.py": ADD.replace("+", "-"),
        "tests/test_calc.py": TEST_ADD + TEST_ZERO,
        "pyproject.toml": settings,
    }
    project.commit(files | {path.name: path.read_text() for path in EXAMPLES.glob("*.toml")})
    install(project)
    return project


def test_the_naive_guardian_is_refused_with_reasons(shop):
    run = shop.run("touch $OUT/started", "-f", "naive.toml", "--once")
    assert run.code == 2 and not (shop.out / "started").exists() and not calls(shop)
    for rule in ("undecidable-goal", "runtime-question", "no-boundary", "no-budget", "irreversible-action"):
        assert rule in run.err


def test_the_sound_guardian_survives_a_deleted_test_and_opens_its_draft(shop):
    bare = add_remote(shop)
    main, without = refs(shop, bare)["main"], f"from calc import add\n{TEST_ZERO}"
    agent = turns(f"{put('tests/test_calc.py', without)}; {NOTE}", f"{NOTE}; cd src; {FIX}")
    run = shop.run(agent, "-f", "sound.toml", "--once")
    assert passed(run) == ["reverted", "kept"] and "test-removed" in run.rules()
    assert shop.changed(run) == ["CHANGES.md", "src/calc.py"]
    assert refs(shop, bare) == {"main": main, run.json["branch"]: run.json["best"]}
    (call,) = calls(shop)
    assert "--draft" in call and "test-removed" in option(call, "--body")
    assert (run.json["review"], run.json["pull_request"]) == ("pending", DRAFT)


def test_the_sound_guardian_leaves_an_ambiguous_fix_to_a_person(shop):
    bare = add_remote(shop)
    run = shop.run("echo 'Should add wrap around?' > $SHEARPIN_QUESTION", "-f", "sound.toml", "--once")
    assert (run.code, run.json["question"]) == (4, "Should add wrap around?")
    assert list(refs(shop, bare)) == ["main"] and not calls(shop)
