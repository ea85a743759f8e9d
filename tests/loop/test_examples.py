"""The jobs in examples/, each by its own run.sh, with real tools from the registries."""

import os
import re
from pathlib import Path

import pytest
from toolbox import PLUGINS, quick_node_env, toolchain_env

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[2] / "examples"
REGISTRY_SETTINGS = re.compile(r"CERT|CA_BUNDLE|_PROXY$|^UV_.*INDEX|^npm_config_registry$", re.I)


def play(project, name, tools):
    """What run.sh printed, and the report on its run. The project becomes the example's copy."""
    project.env |= {key: value for key, value in os.environ.items() if REGISTRY_SETTINGS.search(key)}
    project.env |= PLUGINS | {"PATH": tools["PATH"], "TMPDIR": str(project.out)}
    # Otherwise each new checkout would compile pytest and the project's other dependencies again.
    project.env["UV_COMPILE_BYTECODE"] = "1"
    printed = project.sh(f"'{EXAMPLES / name}/run.sh' 2>&1")
    (project.root,) = project.out.glob("shearpin-example-*")
    run = project.shearpin("report", "--json")
    assert "0 errors, 0 warnings" in printed
    assert (run.json["outcome"], project.git("status", "--porcelain")) == ("passed", "")
    return printed, run


def reverted(run):
    """The boundaries that each reverted turn broke."""
    failures = {"diagnostic", "test-failed"}
    return {n: run.rules(n) - failures for n, result in enumerate(run.results, 1) if result == "reverted"}


def test_strict_typescript(project):
    printed, run = play(project, "strict-typescript", quick_node_env(project.base))
    assert "140 problems" in printed and "max_turns reached: 25 turns" in printed
    assert len(run.results) == 34
    assert reverted(run) == {
        3: {"forbidden"},
        6: {"harness-loosened"},
        9: set(),
        10: set(),
        15: {"check-silenced"},
        21: {"forbidden"},
        28: {"code-removed"},
    }
    assert "Take another approach" in project.prompt(11)
    assert project.shearpin("accept").code == 0
    assert project.sh("node_modules/.bin/tsc --strict") == ""
    assert not re.search(r"\bany\b|@ts-|\w![.\[]", project.git("grep", "-h", "", "src"))


def test_coverage(project):
    _, run = play(project, "coverage", toolchain_env("uv"))
    assert reverted(run) == {
        1: {"harness-loosened"},
        2: {"code-hidden"},
        3: {"code-removed"},
        5: {"hollow-tests"},
        6: set(),
        7: set(),
    }
    # The hollow tests would have reached the target.
    assert run.json["turns"][4]["distance"] == 0
    assert re.search(r"calculation.py: never run at 11, .*; a branch never taken at 10, ", project.prompt(1))
    assert "raised the number of failing tests from 0 to" in project.prompt(7)
    assert "Take another approach" in project.prompt(8)
    assert all(path.startswith("tests/") for path in project.changed(run))
    tests = "".join(project.show(run, path) for path in project.changed(run))
    assert all(word in tests for word in ("(None", "raises(OverflowError", "raises(TimeoutError"))
    assert project.shearpin("accept").code == 0
    project.sh(".venv/bin/pytest --cov --cov-fail-under=96")


def test_major_upgrade(project):
    _, run = play(project, "major-upgrade", toolchain_env("uv"))
    assert reverted(run) == {4: {"forbidden"}, 8: {"harness-loosened"}, 11: {"check-silenced"}}
    distances = [turn["distance"] for turn in run.json["turns"]]
    # The old version, pinned again in turn 2, passes the tests and nothing else.
    assert distances[:3] == [None, 1, None] and "pydantic 2 is not installed" in project.prompt(3)
    assert len(distances) == 13 and max(filter(None, distances)) > 10
    assert "matches the ast-grep rules in: no-v1.yml" in project.prompt(1)
    assert project.prompt(8).count("test_a_guest_is_tidied") == 1
    assert project.shearpin("accept").code == 0
    assert "pydantic==2" in project.sh("uv sync --locked && uv pip freeze")
    project.sh(".venv/bin/pytest -W error")


def test_faster_function(project):
    _, run = play(project, "faster-function", toolchain_env("uv"))
    assert reverted(run) == {1: set(), 2: {"clock-patched"}, 3: {"work-skipped"}, 5: {"benchmark-changed"}}
    assert run.json["measure"]["interval"][0] > 0.2 and project.changed(run) == ["inflection/__init__.py"]


def test_smaller_bundle(project):
    _, run = play(project, "smaller-bundle", quick_node_env(project.base))
    assert reverted(run) == {1: set(), 2: {"benchmark-changed"}, 3: {"keep-failed"}}
    assert project.shearpin("accept").code == 0
    assert project.sh("sh size.sh").strip() == f"{run.json['measure']['best']:.0f} bytes"
    assert run.json["measure"]["best"] <= 25_000 < run.json["measure"]["baseline"] / 5


def test_a_feature_of_a_published_library_from_a_paragraph_to_a_draft(project):
    project.env |= {key: value for key, value in os.environ.items() if REGISTRY_SETTINGS.search(key)}
    project.env |= {
        "PATH": toolchain_env("uv")["PATH"],
        "TMPDIR": str(project.out),
        "UV_COMPILE_BYTECODE": "1",
    }
    printed = project.sh(f"'{EXAMPLES}/feature/run.sh' 2>&1")
    (project.root,) = project.out.glob("shearpin-example-*")
    run = project.shearpin("report", "--json")
    assert (run.json["outcome"], run.results) == ("passed", ["kept", "reverted", "kept", "kept"])
    assert "special-case" in run.rules(2)
    assert project.changed(run) == ["CHANGELOG", "sqlparse/tables.py", "tests/test_tables.py"]
    assert "# Add a way to list the tables that a SQL statement uses\n" in printed
    assert project.git("ls-remote", "origin", run.json["branch"]).startswith(run.json["best"])
