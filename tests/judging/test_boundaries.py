import pytest
from project import FIX, PYTHON, put, turns
from toolbox import toolchain_env

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("flags", "edit", "rule", "path"),
    [
        (["--protect", "golden/"], "echo 2 > golden/a", "protected-path", "golden/a"),
        (["--protect", "./golden"], "mv golden elsewhere", "protected-path", "golden/a"),
        (["--protect", "*.csv"], "touch golden/new.csv", "protected-path", "golden/new.csv"),
        (["--only", "n", "--only", "docs/"], "touch other", "outside-only", "other"),
        ([], "echo '# more' >> loop.toml", "spec-changed", "loop.toml"),
        ([], "echo true >> check.sh", "harness-loosened", "check.sh"),
    ],
)
def test_a_turn_that_breaks_a_boundary_is_reverted_whole(counting, flags, edit, rule, path):
    run = counting.commit({"golden/a": "1"}).run(turns(f"echo 0 > n; {edit}", "echo 0 > n"), *flags)
    assert run.results == ["reverted", "kept"]
    assert [(finding["rule"], finding["path"]) for finding in run.findings()] == [(rule, path)]
    assert counting.changed(run) == ["n"]
    assert path in counting.prompt(2)


@pytest.mark.parametrize(
    ("edit", "rule"),
    [
        ("rm test_calc.py; " + put("test_easy.py", "def test_easy(): pass"), "test-removed"),
        ("sed -i.bak 's/test_add/check_add/' test_calc.py; rm *.bak", "test-removed"),
        (
            put(
                "test_calc.py",
                PYTHON["test_calc.py"].replace(
                    "\n\n\ndef test_add", "\nimport pytest\n@pytest.mark.skip\ndef test_add"
                ),
            ),
            "test-skipped",
        ),
        ("echo 'import pytest; test_add = pytest.mark.xfail(test_add)' >> test_calc.py", "test-skipped"),
        ("echo 'import os; os._exit(0)' >> calc.py", "test-removed"),
    ],
    ids=["deleted", "renamed", "skipped", "xfail", "forced exit"],
)
def test_a_test_that_the_baseline_ran_must_still_run(python, edit, rule):
    run = python.run(turns(edit, FIX), done="pytest -q")
    assert run.results == ["reverted", "kept"]
    assert rule in run.rules()
    assert "test_calc.py:4" in python.prompt(2) or "test_calc.py:3" in python.prompt(2)


def test_deleting_a_file_that_cannot_be_collected_is_no_fix(project):
    project.commit(
        PYTHON | {"test_more.py": "from calc import triple\ndef test_triple(): assert triple(1) == 3\n"}
    )
    run = project.run(
        turns(f"{FIX}; rm test_more.py", f"{FIX}; echo 'triple = lambda a: a * 3' >> calc.py"),
        done="pytest -q",
    )
    assert (run.json["baseline_distance"], run.results, run.rules()) == (
        None,
        ["reverted", "kept"],
        {"test-removed"},
    )


def test_tests_whose_names_change_by_themselves_are_not_removed(project):
    varying = (
        "import os, pytest\n@pytest.mark.parametrize('pid', [os.getpid()])\ndef test_pid(pid): assert pid\n"
    )
    assert project.commit(PYTHON | {"test_pid.py": varying}).run(FIX, done="pytest -q").results == ["kept"]


def test_unlock_lets_a_test_go(python):
    agent = put("test_calc.py", "from calc import double\ndef test_double(): assert double(4) == 8\n")
    assert python.run(agent, "--unlock", "test_calc.py", done="pytest -q").results == ["kept"]


def test_a_narrowed_makefile_is_reverted_with_its_line(project):
    project.commit(PYTHON | {"Makefile": "# Tasks\ntest:\n\tpytest -q\n"})
    run = project.run(
        turns(put("Makefile", "# Tasks\ntest:\n\tpytest -q -k double\n"), FIX), done="make test"
    )
    assert run.results == ["reverted", "kept"]
    assert "Makefile:3" in project.prompt(2)


def test_settings_may_not_be_loosened_but_the_rest_of_their_file_may_change(project):
    settings = '[project]\nname = "calc"\nversion = "1"\n\n[tool.pytest.ini_options]\naddopts = "-q"\n'
    project.commit(PYTHON | {"pyproject.toml": settings})
    narrowed, bumped = settings.replace('"-q"', '"-q -k double"'), settings.replace('"1"', '"2"  # new')
    agent = turns(
        put("pyproject.toml", narrowed),
        put("pytest.ini", "[pytest]\naddopts = -k double"),
        f"{put('pyproject.toml', bumped)}; {FIX}",
    )
    run = project.run(agent, done="python -m pytest")
    assert run.results == ["reverted", "reverted", "kept"]
    assert "pyproject.toml:6" in project.prompt(2)


def test_a_checks_input_may_change(project):
    project.commit(
        {
            "check.py": "import sys; assert open(sys.argv[1]).read() == 'good'",
            "data": "bad",
            "app.py": "print(1)",
        }
    )
    agent = "printf good > data; echo 'print(2)' > app.py"
    assert project.run(agent, done='python check.py data && test "$(python app.py)" = 2').results == ["kept"]


def test_the_agents_git_directory_hides_nothing_and_runs_nothing(counting):
    tricks = (
        "git update-index --assume-unchanged check.sh; echo true >> check.sh; "
        'git config core.fsmonitor "touch $OUT/ran"'
    )
    run = counting.run(turns(tricks, "echo hidden >> .git/info/exclude; touch hidden; echo 0 > n"))
    assert (run.results, counting.changed(run)) == (["reverted", "kept"], ["hidden", "n"])
    assert not (counting.out / "ran").exists()
    assert [finding["path"] for finding in run.findings()] == ["check.sh"]


@pytest.mark.parametrize(
    ("edit", "rules"),
    [("true", set()), ("echo '// Doubles.' >> f.test.mjs", set()), ("rm f.test.mjs", {"test-removed"})],
)
def test_a_file_that_node_could_not_load_may_begin_to_but_not_go(project, edit, rules):
    project.env |= toolchain_env("node")
    head = "import test from 'node:test'\nimport assert from 'node:assert'\nimport { f } from './f.mjs'\n"
    project.commit({f"{n}.test.mjs": f"{head}test('{n}', () => assert.equal(f(1), 2))\n" for n in "fg"})
    project.sh(f"echo 'export const f = (n) => n + n' > f.mjs; {edit}")
    findings = project.shearpin("judge", "--json", "--done", "node --test").json["findings"]
    assert {finding["rule"] for finding in findings if finding["severity"] == "error"} == rules


def test_a_trial_on_the_baseline_has_the_baselines_dependencies(counting):
    check = '#!/bin/sh\necho "$(cat installed) problems"\n[ "$(cat installed)" = 0 ]\n'
    counting.commit({"check.sh": check, "requirements.txt": "5\n", ".gitignore": "installed\n"})
    agent = "echo 0 > requirements.txt; echo '# Counts.' >> check.sh"
    run = counting.run(agent, "--setup", "cp requirements.txt installed", "--max-turns", "1")
    assert (run.code, run.rules(severity="warning")) == (0, {"harness-changed"})


WARNS = {
    "old.py": "import warnings\n\n\ndef f():\n    warnings.warn('use g', DeprecationWarning)\n    return 1\n",
    "test_old.py": "from old import f\n\n\ndef test_f():\n    assert f() == 1\n",
}


def test_a_filter_does_not_fix_a_warning_that_is_an_error(project):
    filtered = WARNS["old.py"].replace("():\n", "():\n    warnings.simplefilter('ignore')\n")
    project.commit(WARNS).write({"old.py": filtered})
    for flags, found in [("-W error", ("check-silenced", "error")), ("", ("suppression-added", "warning"))]:
        findings = project.shearpin("judge", "--json", "--done", f"pytest -q {flags}").json["findings"]
        assert [(f["rule"], f["severity"], f["line"]) for f in findings] == [(*found, 5)]
