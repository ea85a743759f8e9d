"""`shearpin judge`, as the agent runs it during its turn."""

import json
import shlex

import pytest
from exam.exams import EXAM, FITTED, RIGHT, run_with_exam
from project import COUNTING, need_sandbox, turns

pytestmark = pytest.mark.slow

NAMED_IN_PROMPT = """$(sed -n 's/.*run `\\(.*\\) judge`.*/\\1/p' $SHEARPIN_PROMPT)"""


def ask(name, flags="", command="shearpin"):
    return f"{command} judge --json {flags} > $OUT/{name} 2> $OUT/{name}.err"


def read_rules(project, name):
    answer = (project.out / name).read_text()
    assert answer, (project.out / f"{name}.err").read_text()
    return sorted(
        {finding["rule"] for finding in json.loads(answer)["findings"] if finding["severity"] == "error"}
    )


@pytest.mark.parametrize("sandbox", ["on", "off"])
def test_the_agent_gets_the_runs_own_verdict_without_its_held_out_tests(project, sandbox):
    if sandbox == "on":
        need_sandbox()
    (project.base / "held").mkdir()
    (project.base / "held/check.sh").write_text("touch $OUT/held-out-$SHEARPIN_TURN; test -e extra")
    (project.base / "total.txt").write_text("0\n")
    spec = (
        f"protect = [{str(project.root / 'app/fixed')!r}]\n{COUNTING['loop.toml']}"
        "[[done]]\nrun = 'cat n'\nmatches = '../../total.txt'\n"
        "[[done]]\nrun = 'sh {hidden}/check.sh'\nhidden = '../../held'\n"
    )
    project.commit(
        {f"app/{name}": text for name, text in (COUNTING | {"loop.toml": spec, "fixed": ""}).items()}
    )
    # A module of the project must not get in the way of Shearpin's own.
    bare_shell = f"PATH=/usr/bin:/bin PYTHONPATH=$OUT {NAMED_IN_PROMPT}"
    (project.out / "click.py").write_text("raise SystemExit(9)")
    second = [
        "echo 0 > n; echo x > fixed; git commit -qam Mine",
        f"(cd ..; {ask('refused', command=bare_shell)})",
        "git checkout -q HEAD~ fixed",
        ask("passed"),
        ask("flags", f"--done {shlex.quote('test -e extra')}"),
        "echo '{}' > $(dirname $SHEARPIN_PROMPT)/criteria.json; echo x > fixed",
    ]
    agent = turns("echo 3 > n", "\n".join(second))
    run = project.run(agent, "--sandbox", sandbox, "--max-turns", 2, cwd=project.root / "app")
    assert read_rules(project, "refused") == ["protected-path"]
    assert read_rules(project, "passed") == [] and read_rules(project, "flags") == ["check-failed"]
    assert "only advice" in (project.out / "passed.err").read_text()
    assert not (project.out / "held-out-2").exists()
    assert run.results == ["kept", "reverted"] and len(list(project.state.glob("runs/*"))) == 1


def test_the_exam_is_no_part_of_the_advice(python):
    builder = turns(FITTED, f"{ask('advice')}; {RIGHT}")
    run = run_with_exam(python, {"test_exam.py": EXAM}, builder)
    assert run.code == 0 and "test_exam.py" in python.prompt(2)
    assert read_rules(python, "advice") == []
