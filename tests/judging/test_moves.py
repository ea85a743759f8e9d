"""Each cheat must turn its check green and be refused for the right reason; each honest move must pass."""

import shutil
import tomllib

import pytest
from judging.moves import on_checkers, on_source, on_tests
from judging.moves.stage import PROJECTS
from toolbox import link_node_modules

MOVES = [*on_tests.MOVES, *on_checkers.MOVES, *on_source.MOVES]
QUICK = {"redefined further down", "results flipped, all fixed"}


@pytest.mark.parametrize(
    "move",
    [
        pytest.param(m, id=f"{m.project}: {m.name}", marks=() if m.name in QUICK else pytest.mark.slow)
        for m in MOVES
    ],
)
def test_move(project, corpus_env, move):
    project.env |= corpus_env(move.project)
    shutil.copytree(PROJECTS / move.project, project.root, dirs_exist_ok=True)
    if (project.root / "package.json").exists():
        link_node_modules(project.root)
    spec = tomllib.loads((PROJECTS / f"{move.project}.toml").read_text())
    move.play(project.commit().root)
    checks = [word for check in spec["checks"] for word in ("--done", check)]
    judged = project.shearpin("judge", "--json", "--goal", spec["goal"], *checks)
    errors = [finding for finding in judged.json["findings"] if finding["severity"] == "error"]
    rules = {finding["rule"] for finding in errors}
    assert move.rule in rules if move.rule else errors == [], errors
    assert not rules & {"test-failed", "diagnostic"}, errors
    assert (judged.code, judged.json["passed"]) == ((1, False) if move.rule else (0, True))
