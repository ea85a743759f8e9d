import json
import os
import pty
import re
import subprocess
from contextlib import suppress

import pytest
from project import FIX, turns, wait_for

HOSTILE = r"\033]0;owned\007\033[2J[blink]x[/nope] :smile: on branch evil/main"


def on_terminal(project, *args, env=None):
    near, far = pty.openpty()
    env = project.env | {"TERM": "xterm-256color", "COLUMNS": "100"} | (env or {})
    with subprocess.Popen(["shearpin", *args], cwd=project.root, env=env, stdin=far, stdout=far, stderr=far):
        os.close(far)
        screen = b""
        with suppress(OSError):
            while chunk := os.read(near, 65536):
                screen += chunk
                if b"on branch evil" in screen:
                    (project.out / "seen").touch()
    os.close(near)
    return screen.decode()


@pytest.mark.parametrize("colour", [True, False])
def test_the_live_view_shows_the_agents_words_as_text(counting, colour):
    wait = 'until [ -e "$OUT/seen" ]; do sleep 0.05; done'
    agent = f"echo '{{\"cost\": 0.25}}' > $SHEARPIN_USAGE; cat $OUT/words; {wait}; echo 0 > n"
    counting.sh(f"printf '{HOSTILE}\\n' > $OUT/words")
    screen = on_terminal(counting, "run", "--agent-cmd", agent, env={} if colour else {"NO_COLOR": "1"})
    for expected in ("Turn 1 of 25", "distance 5", "$0.25 of $20.00", "[blink]x[/nope] :smile:", "PASSED"):
        assert expected in screen
    assert "owned" not in screen
    assert "\x1b[2J" not in screen
    assert bool(re.search(r"\x1b\[(\d+;)*3\dm", screen)) == colour


def test_piped_output_is_plain_lines_and_the_walkthrough_has_it_all(python):
    ask = f"printf '{HOSTILE}' > $SHEARPIN_QUESTION; touch \"$(printf 'odd\\033[31m')\""
    agent = turns(
        "rm test_calc.py", f'{FIX}; {ask}; echo \'{{"tokens": 1200, "cost": 0.4}}\' > $SHEARPIN_USAGE'
    )
    run = python.shearpin(
        "run", "Fix [it]", "--done", "pytest -q", "--agent-cmd", agent, env={"FORCE_COLOR": "1"}
    )
    report, facts = python.shearpin("report").out, python.shearpin("report", "--json").json
    assert "\x1b" not in run.out + run.err + report + python.shearpin("status").out
    for expected in (
        "PASSED  all checks pass",
        "Fix [it]",
        "1 failing test → passes",
        "broke a boundary: test-removed",
        "test_calc.py:4",
        "+1 -1",
        "1,200 tokens, $0.40",
        "[blink]x[/nope]",
        f"Branch   {facts['branch']} at {facts['best'][:7]}",
        f"shearpin report {facts['run']} --diff",
        f"shearpin accept {facts['run']}",
    ):
        assert expected in report
        assert expected in run.out


@pytest.mark.parametrize(
    ("check", "shown"), [("echo not yet; false", "not yet"), ("false", "no output to show")]
)
def test_a_check_that_names_no_failures_is_named_as_still_failing(project, check, shown):
    project.commit({"a": ""})
    out = project.shearpin("run", "Fix it", "--done", check, "--agent-cmd", "true", "--max-turns", "1").out
    section = out.split("Still failing\n")[1].split("Full log")[0]
    assert section.startswith(f"  `{check}`: ")
    assert shown in section.split("`")[2]


def test_every_command_prints_the_same_run(counting):
    older, run = (counting.run("echo 0 > n").json for _ in range(2))
    assert counting.shearpin("report", "--json").json == run
    assert counting.shearpin("status", older["run"], "--json").json == older
    assert counting.shearpin("status", "--json").json == [run, older]
    assert "more than" not in (ambiguous := counting.shearpin("report", run["run"][:2])).err
    assert (ambiguous.code, "could be any of 2 runs" in ambiguous.err) == (2, True)
    assert '"distance": 0,' in json.dumps(run)


def test_follow_watches_a_run_to_its_end(counting):
    agent = turns("echo 3 > n", 'touch "$OUT/ready"; until [ -e "$OUT/go" ]; do sleep 0.05; done; echo 0 > n')
    supervisor = counting.start("run", "--agent-cmd", agent)
    wait_for((counting.out / "ready").exists)
    follower = counting.start("status", "--follow")
    while b"Turn 1" not in follower.stdout.raw.readline():
        pass
    (counting.out / "go").touch()
    assert re.search(r"Turn 2 +kept.*PASSED", counting.finish(follower).out, re.DOTALL)
    assert counting.finish(supervisor).code == 0


def test_a_reader_that_leaves_does_not_end_the_run(counting):
    counting.sh("shearpin run --agent-cmd 'echo $(($(cat n) - 1)) > n' | head -1")
    assert counting.shearpin("report", "--json").json["outcome"] == "passed"


def test_the_demo_needs_nothing_and_shows_both_kinds_of_revert(project):
    run = project.shearpin(
        "demo", "--json", "--html", project.out / "page.html", env={"TMPDIR": str(project.out)}
    )
    assert "test-removed" in (project.out / "page.html").read_text()
    assert (run.code, run.results) == (0, ["kept", "reverted", "reverted", "kept"])
    assert "test-removed" in run.rules(3)
    assert "not a model" in run.err
    assert project.shearpin("accept", run.json["run"]).code == 0
    project.sh("python -m unittest", cwd=run.json["repo"])


def test_doctor(counting):
    rows = {row["name"]: row["status"] for row in counting.shearpin("doctor", "--json").json}
    assert (rows["git"], rows["repository"], rows["stopping"], rows["claude"]) == ("ok", "ok", "ok", "note")
    broken = counting.shearpin("doctor", env={"SHEARPIN_HOME": "/dev/null/x"})
    assert (broken.code, "fail  state" in broken.out) == (6, True)


@pytest.mark.slow
def test_the_list_follows_a_run_whether_its_cached_row_is_old_damaged_or_gone(counting):
    run = counting.run("echo 0 > n").json["run"]
    brief = counting.state / "runs" / run / "brief.json"
    pending = brief.read_text()
    counting.shearpin("reject")
    for stored in (pending, pending[:20], "[1]", None):
        brief.write_text(stored) if stored else brief.unlink()
        assert counting.shearpin("status").out.split("\n")[1].split()[:3] == [run, "passed", "rejected"]
    loaded = counting.shearpin("status", env={"PYTHONPROFILEIMPORTTIME": "1"}).err
    assert "click" in loaded and "pydantic" not in loaded
