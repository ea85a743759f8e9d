import random
import subprocess
import time

import pytest
from project import COUNTING, Project, wait_for
from toolbox import need

# The agent logs each turn only after reporting that turn's spend, so the run must count every logged turn.
AGENT = """echo '{"tokens": 10}' > "$SHEARPIN_USAGE"; echo $SHEARPIN_TURN >> "$OUT/paid"
echo $(($(cat n) + (SHEARPIN_TURN % 3 ? -1 : 100 + SHEARPIN_TURN))) > ../next; mv ../next n"""


def count_journal_lines(project):
    return sum(path.read_bytes().count(b"\n") for path in project.state.glob("runs/*/journal.jsonl"))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_a_supervisor_killed_at_any_moment_loses_no_turn_and_no_spend(counting, seed):
    generator, before = random.Random(seed), counting.write({"n": "12\n"}).fingerprint()
    command = ["run", "--agent-cmd", AGENT, "--max-turns", "200", "--patience", "50"]
    judged = []
    for _ in range(8):
        size = count_journal_lines(counting)
        supervisor = counting.start(*command)
        wait_for(lambda size=size: count_journal_lines(counting) > size)
        time.sleep(generator.uniform(0, 0.35))
        supervisor.kill()
        supervisor.wait()
        command, run = ["resume"], counting.shearpin("report", "--json").json
        assert run["turns"][: len(judged)] == judged
        judged = run["turns"]
        if run["outcome"] == "passed":
            break
        assert run["outcome"] == "interrupted"
    else:
        run = counting.shearpin("resume", "--json").json
    paid_turns = (counting.out / "paid").read_text().split()
    assert run["outcome"] == "passed"
    assert run["turns"][: len(judged)] == judged
    assert len(paid_turns) == len(set(paid_turns))
    assert all(run["turns"][int(turn) - 1]["usage"]["tokens"] == 10 for turn in paid_turns)
    assert counting.git("show", f"{run['branch']}:n") == "0"
    assert counting.fingerprint() == before
    counting.shearpin("clean")
    assert counting.areas() == []


@pytest.mark.parametrize("who", ["agent", "check"])
@pytest.mark.parametrize("disk", ["state", "work"])
@pytest.mark.slow
def test_a_full_disk_is_a_clear_error_and_the_run_resumes(tmp_path, disk, who):
    need(
        subprocess.run("unshare -rm true", shell=True, capture_output=True).returncode == 0,
        "mount namespaces",
    )
    project = Project(tmp_path).commit(COUNTING)
    (tmp_path / disk).mkdir(exist_ok=True)
    fill = f'[ -e "$OUT/filled" ] || {{ touch "$OUT/filled"; cat /dev/zero > {tmp_path}/{disk}/filler; }}'
    project.env["AGENT"] = "echo '{\"tokens\": 5}' > $SHEARPIN_USAGE; echo 0 > n" + (
        f"; {fill}" if who == "agent" else ""
    )
    project.env["CHECK"] = f"grep 0 n && {{ {fill}; seq 9999 > scratch; }}"
    project.env["SCRIPT"] = f"""
        mount -t tmpfs -o size=8m tmpfs {tmp_path}/{disk}
        shearpin run Fix --done "$CHECK" --agent-cmd "$AGENT" --sandbox off > "$OUT/first" 2>&1
        echo "exit $?" >> "$OUT/first"
        rm {tmp_path}/{disk}/filler
        shearpin resume --json > "$OUT/second"
    """
    project.sh('unshare -rm sh -c "$SCRIPT"')
    first = (project.out / "first").read_text()
    assert "the disk is full" in first
    assert first.endswith("exit 6\n")
    assert "Traceback" not in first
    second = (project.out / "second").read_text()
    assert ('"outcome": "passed"' in second, second.count('"tokens": 5'), second.count('"turn": ')) == (
        True,
        2,
        1,
    )


@pytest.mark.slow
def test_a_damaged_or_newer_journal_is_named_and_hides_no_other_run(counting):
    first, second, third = (counting.run("echo 0 > n").json["run"] for _ in range(3))
    damaged, newer = (counting.state / "runs" / run / "journal.jsonl" for run in (first, second))
    damaged.write_text(damaged.read_text().replace('"type":"judged"', "oops", 1))
    newer.write_text(newer.read_text().replace('"shearpin-journal": 1', '"shearpin-journal": 99'))
    status = counting.shearpin("status", "--json")
    assert [run["run"] for run in status.json] == [third]
    assert "the journal is damaged" in status.err
    assert "upgrade Shearpin" in counting.shearpin("report", second).err
