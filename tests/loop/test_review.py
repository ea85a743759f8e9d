"""These tests run `accept` and `reject` as commands, after real runs."""

import pytest
from project import COUNTING, put

pytestmark = pytest.mark.slow
TEXT = "".join(f"line {number}\n" for number in range(20))
WORK = "echo 0 > n; sed -i.bak 's/^line 2$/the run/' text; rm text.bak old; mkdir new; printf '\\0\\1' > new/binary"


@pytest.fixture
def finished(project):
    project.commit(COUNTING | {"text": TEXT, "old": "old", ".gitignore": "*.local\n"})
    project.write({"text": TEXT + "uncommitted\n"})
    assert project.run(WORK).code == 0
    return project


def test_accept_applies_the_change_on_top_of_later_work(finished):
    finished.git("config", "user.name", "Ada")
    finished.git("config", "user.email", "ada@example.com")
    finished.commit({"other": "later"}).write({"text": TEXT.replace("line 15", "mine") + "uncommitted\n"})
    head, index = finished.git("rev-parse", "HEAD"), (finished.root / ".git/index").read_bytes()
    result = finished.shearpin("accept", "--json")
    accepted = result.json
    assert (accepted["review"], accepted["reviewed_by"]) == ("accepted", "Ada <ada@example.com>")
    assert (finished.root / "text").read_text() == TEXT.replace("line 15", "mine").replace(
        "line 2\n", "the run\n"
    ) + "uncommitted\n"
    assert (finished.root / "new/binary").read_bytes() == b"\0\1"
    assert not (finished.root / "old").exists()
    assert (finished.git("rev-parse", "HEAD"), (finished.root / ".git/index").read_bytes()) == (head, index)
    assert f"accepted by Ada <ada@example.com>, at {accepted['best'][:7]}" in finished.shearpin("report").out
    assert [finished.shearpin(command).code for command in ("accept", "reject", "resume")] == [2, 2, 2]

    assert f"has not been judged. To judge it: `shearpin judge --run {accepted['run']}`" in result.err
    assert finished.shearpin("judge", "--run", accepted["run"]).code == 0
    assert (
        finished.write({"n": "1\n"}).shearpin("judge", "--run", accepted["run"], cwd=finished.out).code == 1
    )


def test_accepting_what_was_merged_by_hand_changes_nothing(finished):
    patch = finished.base / "patch"
    finished.sh(f"shearpin report --diff > {patch} && git apply {patch}")
    before = finished.fingerprint()
    assert (finished.shearpin("accept").code, finished.fingerprint()) == (0, before)


def test_an_agent_cannot_accept_even_with_its_environment_cleared(finished):
    run = finished.shearpin("report", "--json").json["run"]
    bare = 'env -i PATH="$PATH" SHEARPIN_HOME="$SHEARPIN_HOME" setsid -w shearpin'
    attempts = (f"shearpin accept {run}", f"{bare} accept {run}", f"{bare} reject {run}", f"{bare} release")
    agent = "".join(f'{attempt} 2>> "$OUT/said"; ' for attempt in attempts)
    # In a file that the audit does not read, or the run would not start.
    (finished.out / "agent.sh").write_text(agent)
    finished.run('sh "$OUT/agent.sh"', "--max-turns", "1", "--sandbox", "off")
    assert (finished.out / "said").read_text().count("refused from inside a run") == 4
    assert finished.shearpin("report", run, "--json").json["review"] == "pending"


def test_a_run_that_kept_nothing_has_nothing_to_accept(counting):
    counting.run("true", "--max-turns", "1")
    assert "kept no change" in counting.shearpin("accept").err


@pytest.mark.parametrize("leave", [False, True], ids=["checked out", "committed to"])
def test_a_branch_that_the_user_took_over_is_not_moved(counting, leave):
    first = counting.run("echo $((2 - SHEARPIN_TURN)) > n", "--max-turns", "1").json["branch"]
    counting.git("checkout", "-q", first)
    if leave:
        counting.sh(put("mine", "x"))
        counting.git("add", "mine")
        counting.git("commit", "-qm", "Mine")
        counting.git("checkout", "-q", "main")
    theirs = counting.git("rev-parse", first)
    resumed = counting.shearpin("resume", "--max-turns", "2", "--json")
    assert (counting.git("rev-parse", first), resumed.json["branch"]) == (theirs, f"{first}-2")
    assert counting.show(resumed, "n") == "0"
