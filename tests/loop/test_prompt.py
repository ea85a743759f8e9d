import re

import pytest
from project import COUNTING, FIX, turns


def test_the_prompt_has_the_goal_the_rules_and_the_failures(python):
    keep = 'cat > "$OUT/stdin"; cp "$SHEARPIN_PROMPT" "$OUT/file"; cp $(sed -n "s/^Full log: //p" "$OUT/file") "$OUT/log"'
    note = 'echo "1. mend add" > "$SHEARPIN_NOTES"; echo "$SHEARPIN_RUN" > "$OUT/run"'
    agent = turns(f"{keep}; {note}; sed -i.bak 's/a \\* 2/a/' calc.py", FIX)
    run = python.run(agent, "--protect", "golden/", done="pytest -q")
    first, second = python.prompt(1), python.prompt(2)
    assert first == (python.out / "stdin").read_text() == (python.out / "file").read_text()
    assert (python.out / "run").read_text().strip() == run.json["run"]
    assert "1 failed, 1 passed" in (python.out / "log").read_text()
    for expected in ("Fix it", "golden/", "test_calc.py", "line 5 test_add", "-1 == 5", "write a task list"):
        assert expected in first
    for expected in ("one sub-task", "1. mend add", "reverted", "from 1 to 2", "test_calc.py:9", "calc.py"):
        assert expected in second
    assert str(python.state) not in first + second


@pytest.mark.slow
def test_the_prompt_stays_small_whatever_everyone_prints(project):
    noise = 'python -c "print(chr(0x1F4A5) * 5000)"'
    lint = 'i=0; while [ $i -lt $(cat n) ]; do echo "f$((i % 20)).ts($i,1): error TS2322: $LONG $i"; i=$((i+1)); done; false'
    goal = "A long goal. " * 2000
    spec = f'goal = "{goal}"\nprotect = {[f"{n}" * 300 for n in range(40)]}\ndone = ["sh lint.sh", "sh noise.sh"]'
    project.write({f"f{number}.ts": "" for number in range(20)})
    project.commit(COUNTING | {"loop.toml": spec, "n": "400", "lint.sh": lint, "noise.sh": f"{noise}; false"})
    agent = f"""{noise} >> "$SHEARPIN_NOTES"; touch $(seq -f "%0200g$SHEARPIN_TURN" 9)
        echo $((400 - SHEARPIN_TURN + SHEARPIN_TURN % 2 * 9 * SHEARPIN_TURN)) > n"""
    run = project.run(agent, env={"LONG": "é" * 100})
    assert len(run.results) == 25
    for turn in (1, 2, 25):
        prompt = project.prompt(turn)
        assert len(prompt.encode()) - len(goal) < 12_000
        assert re.search(r"and [\d,]+ more in the log", prompt)
        assert "sh noise.sh" in prompt
    assert "Turn 24: kept" in prompt
    assert "# Your notes" in prompt
