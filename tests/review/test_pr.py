"""`shearpin pr`, against a bare remote."""

import pytest
from project import COUNTING, put, turns
from review.remote import DRAFT, KEEPER_OF_DRAFTS, add_remote, edit_draft, install, read_drafts, refs

from shearpin.core import events as ev
from shearpin.loop.recorder import RunRecorder
from shearpin.loop.run_folder import RunFolder

SPEC = "keep = 'test -f n'\n" + COUNTING["loop.toml"]


@pytest.fixture
def bare(project):
    project.commit(COUNTING | {"loop.toml": SPEC})
    install(project, script=KEEPER_OF_DRAFTS)
    return add_remote(project)


@pytest.mark.slow
def test_a_draft_follows_its_run_and_keeps_what_a_person_wrote(project, bare):
    first = f"echo 3 > n; {put('tests/test_n.py', '')}; {put('$SHEARPIN_SUMMARY', 'Get to three')}"
    run = project.run(turns(first, "echo 0 > n"), "--max-turns", 1).json
    # Having the branch checked out makes the run deliver to another one.
    project.git("switch", "-q", run["branch"])
    assert project.shearpin("pr", "--json").json["pull_request"] == DRAFT
    (draft,) = read_drafts(project)
    assert (draft["title"], draft["head"], draft["base"]) == ("Get to three", run["branch"], "main")
    for words in ("No machine has proved the goal", "New test file: `tests/test_n.py`", "`test -f n` (keep)"):
        assert words in draft["body"]
    assert "goal is met" not in draft["body"]

    edit_draft(project, body=f"For Ann to read.\n\n{draft['body']}")
    resumed = project.shearpin("resume", "--max-turns", 2, "--json").json
    assert resumed["branch"] != run["branch"] and resumed["pull_request"] == DRAFT
    assert refs(project, bare) == {"main": run["base"], run["branch"]: resumed["best"]}
    (draft,) = read_drafts(project)
    assert draft["body"].startswith("For Ann to read.") and "**passed**" in draft["body"]
    assert "No machine" not in draft["body"]

    edit_draft(project, state="CLOSED")
    assert "opened the draft" in project.shearpin("pr").out and len(read_drafts(project)) == 2


@pytest.mark.slow
def test_a_refactors_draft_shows_its_requests_and_never_claims_a_pass(project):
    project.commit({"a": "a\n"})
    install(project, script=KEEPER_OF_DRAFTS)
    add_remote(project)
    agent = turns("echo b > a; echo '- [ ] tell @ann' > $SHEARPIN_NOTES")
    assert project.shearpin("run", "Tidy up", "--keep", "test -s a", "--agent-cmd", agent).code == 4
    assert project.shearpin("resume", "-m", "Rename it", "--max-turns", 3).code != 0
    assert project.shearpin("pr").code == 0
    (draft,) = read_drafts(project)
    expected = ("No machine has proved", "`tell @\u200bann`", "`Rename it` **This change has not been made")
    assert [words for words in expected if words not in draft["body"]] == []


@pytest.mark.slow
def test_a_run_that_is_reopened_and_passes_again_updates_its_draft(project, bare):
    project.run(turns("echo 0 > n", f"touch doc; {put('$SHEARPIN_SUMMARY', 'Write the doc')}"))
    project.shearpin("pr")
    edit_draft(
        project, title="Mine", body=read_drafts(project)[0]["body"].replace("### Goal", "Hm.\n### Goal")
    )
    run = project.shearpin("resume", "-m", "Add a doc", "--json").json
    (draft,) = read_drafts(project)
    assert (draft["title"], refs(project, bare)[run["branch"]]) == ("Mine", run["best"])
    assert [words for words in ("Hm.", "Write the doc", "`Add a doc`") if words not in draft["body"]] == []


@pytest.mark.slow
def test_work_that_does_not_build_on_the_last_push_needs_no_force(project, bare, monkeypatch):
    run = project.run(turns("echo 3 > n", "echo 0 > n"), "--max-turns", 1).json
    monkeypatch.setenv("SHEARPIN_HOME", str(project.state))
    with RunRecorder(RunFolder(run["run"])) as recorder:
        on_top = recorder.folder.store.overlay(recorder.state.result_snapshot, {"exam.txt": "x"})
        recorder.record(ev.ExamCommitted(snapshot=on_top))
    assert project.shearpin("pr").code == 0
    resumed = project.shearpin("resume", "--max-turns", 2, "--json").json
    pushed = refs(project, bare)[run["branch"]]
    assert project.git("rev-parse", f"{pushed}^1", f"{pushed}^2").split() == [on_top.commit, resumed["best"]]
    assert project.git("diff", pushed, resumed["best"]) == ""
    assert project.shearpin("pr").code == 0 and refs(project, bare)[run["branch"]] == pushed


@pytest.mark.slow
def test_each_obstacle_is_explained_and_loses_nothing(project):
    def fails(code, words, **env):
        result = project.shearpin("pr", env=env)
        assert result.code == code and words in result.err, result.err

    run = project.commit(COUNTING).run("echo 0 > n").json
    fails(2, "git remote add origin")
    bare = add_remote(project)
    fails(2, "refused from inside a run", SHEARPIN_RUN="x")
    assert list(refs(project, bare)) == ["main"]
    install(project, script="#!/bin/sh\necho 'HTTP 401' >&2\nexit 4\n")
    fails(6, f"`gh auth login`. Then run `shearpin pr {run['run']}`")
    install(project, script=KEEPER_OF_DRAFTS)
    assert project.shearpin("pr").code == 0 and len(read_drafts(project)) == 1

    theirs = project.git("commit-tree", "main^{tree}", "-p", run["best"], "-m", "Theirs", cwd=bare)
    project.git("update-ref", f"refs/heads/{run['branch']}", theirs, cwd=bare)
    assert project.shearpin("pr").code == 0 and refs(project, bare)[run["branch"]] == theirs
    rewritten = project.git("commit-tree", "main^{tree}", "-p", "main", "-m", "Rewritten", cwd=bare)
    project.git("update-ref", f"refs/heads/{run['branch']}", rewritten, cwd=bare)
    fails(6, "If others have pushed")
    assert refs(project, bare)[run["branch"]] == rewritten


@pytest.mark.slow
@pytest.mark.parametrize(
    ("files", "agent", "words"),
    [
        ({}, "true", "nothing to push"),
        ({"private.txt": "mine"}, "echo 0 > n", "uncommitted work"),
        ({}, "echo 0 > n; echo $MY_API_KEY > config", "looks like a key"),
    ],
)
def test_nothing_private_is_pushed_even_if_the_secret_has_left_the_environment(
    project, bare, files, agent, words
):
    project.write(files).run(agent, "--max-turns", 1, env={"MY_API_KEY": "k3y-0f-mine-123456"})
    result = project.shearpin("pr")
    assert result.code == 2 and words in result.err
    assert list(refs(project, bare)) == ["main"] and not read_drafts(project)
