"""These tests run whole queues, with real runs."""

import json

import pytest
from project import wait_for

pytestmark = pytest.mark.slow

HEAD = "| Problem | Check | State | Result |\n| --- | --- | --- | --- |\n"
SPEC = "sandbox = 'off'\n[queue]\nfile = 'TASKS.md'\n"
# The goal's second word names the file to make.
AGENT = 'name=$(sed -n 3p | cut -d" " -f2); echo $name >> "$OUT/ran"; '
MAKES = AGENT + "touch $name"
WAITS = AGENT + 'until [ -e "$OUT/go" ]; do sleep 0.02; done; touch $name'


def row(name, state="todo", result=""):
    return f"| Make {name} | `test -e {name}` | {state} | {result} |\n"


def queue(project, *rows, spec=SPEC):
    project.commit({"loop.toml": spec, "TASKS.md": HEAD}).write({"TASKS.md": HEAD + "".join(rows)})
    return project.root / "TASKS.md"


def cells(path, column):
    return [line.split(" |")[column].strip() for line in path.read_text().splitlines()[2:]]


def ran(project):
    return path.read_text().split() if (path := project.out / "ran").exists() else []


def test_each_open_row_gets_a_run_and_only_its_two_cells_change(project):
    frame = (
        "\ufeff# Café\r\n\r\n| **problem** | State | check | RESULT |\r\n|-|-|-|-|\r\n"
        "| Make a | {} | `ls | grep -x a` | {} |\r\n| Make old | done | `false` | fine |\r\n"
        "| Make b | {} | | {} |\r\n| Make c | {} | `if` | {} |\r\n| Make d | {} | no-such-tool | {} |\r\n\r\nEnd"
    )
    project.commit({"loop.toml": SPEC, "docs/real.md": ""})
    (path := project.root / "TASKS.md").symlink_to("docs/real.md")
    path.write_bytes(frame.format(*["todo", ""] * 4).encode())
    before = project.fingerprint()
    meddles = AGENT + "touch $name; [ $SHEARPIN_TURN = 2 ] || echo done > docs/real.md"
    queue_pass = project.run(meddles)
    first, last = queue_pass.json
    assert (queue_pass.code, first["outcome"], last["outcome"]) == (4, "passed", "error")
    assert [turn["result"] for turn in first["turns"]] == ["reverted", "kept"]
    assert first["base"] == project.git("rev-parse", "HEAD")
    assert project.git("diff", "--name-only", "HEAD", first["branch"]) == "a"
    assert "No file matches" not in queue_pass.err
    lines = path.read_bytes().decode().split("\r\n")
    results = [lines[number].split("|")[-2].strip() for number in (4, 6, 7, 8)]
    states = ["awaiting verification", *["needs human"] * 3]
    written = [cell for pair in zip(states, results, strict=True) for cell in pair]
    assert path.read_bytes() == frame.format(*written).encode()
    for result, expected in zip(
        results, [first["branch"], "no Check", "not a valid", "not found"], strict=True
    ):
        assert expected in result
    after = project.fingerprint()
    assert [name for name in after if before.get(name) != after[name]] == ["docs/real.md"]
    again = project.run(meddles)
    assert (again.code, again.json, project.fingerprint()) == (0, [], after)
    assert "yours to set to done" in project.shearpin("accept", first["run"]).out


def test_a_person_saves_an_old_buffer_and_rearranges_it_during_a_run(project):
    path = queue(project, row("a"), row("b"), row("gone"), spec=f"goal = 'Be tidy'\n{SPEC}")
    loop = project.start("run", "--agent-cmd", WAITS)
    wait_for(lambda: ran(project))
    assert cells(path, 2) == ["running", "todo", "todo"]
    project.write({"new": HEAD + row("c") + row("b", "rejected") + row("a")})
    (project.root / "new").replace(path)
    (project.out / "go").touch()
    assert project.finish(loop).code == 0
    assert ran(project) == ["a", "c"]
    assert cells(path, 2) == ["awaiting verification", "rejected", "awaiting verification"]
    assert project.git("diff", "--name-only", "HEAD", cells(path, 3)[2].split()[-1][:-1]) == "a"
    assert all("Be tidy" in prompt.read_text() for prompt in project.state.glob("runs/*/turns/*prompt.md"))


def test_two_loops_share_the_rows(project):
    path = queue(project, row("a"), row("b"), row("c"))
    loops = [project.start("run", "--agent-cmd", WAITS) for _ in range(2)]
    wait_for(lambda: len(ran(project)) == 2)
    (project.out / "go").touch()
    assert [project.finish(loop).code for loop in loops] == [0, 0]
    assert sorted(ran(project)) == ["a", "b", "c"]
    assert cells(path, 2) == ["awaiting verification"] * 3


def test_a_stop_or_a_crash_leaves_its_row_to_a_person_who_may_ask_again(project):
    path = queue(project, row("a"), row("b"))
    loop = project.start("run", "--agent-cmd", WAITS)
    wait_for(lambda: ran(project))
    project.shearpin("stop")
    assert (project.finish(loop).code, cells(path, 2)) == (5, ["needs human", "todo"])
    loop = project.start("run", "--agent-cmd", WAITS)
    wait_for(lambda: len(ran(project)) == 2)
    loop.kill()
    loop.wait()
    path.write_text(path.read_text().replace("needs human", "todo"))
    assert project.run(MAKES).code == 4
    assert (ran(project), cells(path, 2)) == (["a", "b", "a"], ["awaiting verification", "needs human"])
    assert "interrupted" in cells(path, 3)[1]


def test_an_agent_that_cannot_work_does_not_use_up_the_rows(project):
    path = queue(project, row("a"), row("b"))
    assert project.shearpin("run", "--agent", "claude").code in (2, 6)
    assert cells(path, 2) == ["todo", "todo"]
    assert project.run("exit 127").code == 6
    assert cells(path, 2) == ["needs human", "todo"]


def test_a_row_that_the_audit_vetoes_is_not_run(project):
    path = queue(project, "| Ship it | `git push origin main` | | |\n", "| Anything | `true` | | |\n")
    queue_pass = project.run(MAKES)
    assert (queue_pass.code, queue_pass.json, cells(path, 2)) == (4, [], ["needs human"] * 2)
    assert "irreversible-action" in cells(path, 3)[0]


def test_a_standing_queue_wakes_for_a_person_and_not_for_itself(project):
    spec = (
        f"agent.command = '{MAKES}'\nonly = ['a', 'b']\n{SPEC}[repeat]\nevery = '1h'\nmax_turns_per_day = 9\n"
    )
    path = queue(project, spec=spec)

    def ticks():
        (memory,) = project.state.glob("loops/*/*.json")
        return json.loads(memory.read_text())["ticks"]

    assert project.shearpin("run", "--once").code == 0
    assert "may run unattended" in project.shearpin("accept").out
    loop = project.start("run")
    wait_for(lambda: ticks() == 2)
    with path.open("a") as file:
        file.write(row("b"))
    wait_for(lambda: ticks() == 3)
    project.shearpin("stop")
    assert (project.finish(loop).code, ticks()) == (5, 3)
    assert (ran(project), cells(path, 2)) == (["b"], ["awaiting verification"])
