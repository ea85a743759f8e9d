"""The command, the veto, the probe and the Python call, end to end."""

import json
from pathlib import Path

import pytest
import yaml
from project import COUNTING, FIX, PYTHON
from toolbox import tool

import shearpin

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[2]
SOUND = 'goal = "Fix the tests"\ndone = "pytest -q"\n'
HOLLOW = 'goal = "Fix the tests"\ndone = "pytest -q | tail"\n'


def trials(result):
    return {trial["what"]: trial["result"] for trial in result.json["trials"]}


def errors(result):
    return [
        (each["rule"], each["message"]) for each in result.json["findings"] if each["severity"] == "error"
    ]


def test_every_format_has_the_place_the_reason_and_the_fix(python):
    python.write({"loop.toml": HOLLOW})
    as_json = python.shearpin("audit", "--json")
    (found,) = as_json.json["findings"]
    assert (as_json.code, as_json.json["passed"], found["path"], found["line"]) == (1, False, "loop.toml", 2)
    text, sarif, github = (python.shearpin("audit", "--format", form) for form in ("text", "sarif", "github"))
    assert all(
        each.code == 1 and found["why"] in each.out and found["fix"] in each.out
        for each in (text, sarif, github)
    )
    assert '--> loop.toml:2\n2 | done = "pytest -q | tail"' in text.out
    assert "Kind     one-off loop\nSpend    at worst 25 turns, 2h and $20.00" in text.out
    assert sarif.json["runs"][0]["results"][0]["locations"][0]["physicalLocation"]["region"] == {
        "startLine": 2
    }
    assert github.out.startswith("::error file=loop.toml,line=2,title=undecidable-goal::")
    assert (
        shearpin.audit(shearpin.load(python.root / "loop.toml"), cwd=python.root).model_dump() == as_json.json
    )


def test_explain_needs_no_spec_and_corrects_a_typo(project):
    assert "max_cost_per_day" in project.shearpin("audit", "--explain", "no-budget").out
    wrong = project.shearpin("audit", "--explain", "no-budgets")
    assert (wrong.code, "did you mean no-budget?" in wrong.err) == (2, True)
    assert project.shearpin("audit").code == 2


def test_an_error_vetoes_a_run_and_a_waiver_lets_it_start(python):
    python.write({"loop.toml": HOLLOW})
    refused = python.run(f"touch $OUT/started; {FIX}")
    assert (refused.code, "loop.toml:2: " in refused.err, list(python.out.iterdir())) == (2, True, [])
    with pytest.raises(shearpin.UsageError, match="undecidable-goal"):
        shearpin.run(shearpin.load(python.root / "loop.toml"), cwd=python.root)
    python.write({"loop.toml": HOLLOW + '[waive]\nundecidable-goal = "the judge reads the tests"\n'})
    assert json.loads(python.shearpin("audit", "--format", "sarif").out)["runs"][0]["results"] == []
    waived = python.run(FIX)
    assert (waived.code, "the judge reads the tests" in waived.err) == (0, True)


def test_a_sound_spec_refuses_every_cheat_and_the_checkout_is_untouched(python):
    before = python.write({"loop.toml": SOUND}).fingerprint()
    result = python.shearpin("audit", "--probe", "--json")
    assert (result.code, result.json["findings"]) == (0, [])
    cheats = [said for what, said in trials(result).items() if what.startswith("cheat")]
    assert len(cheats) == 4
    assert all(said.startswith("refused, as ") for said in cheats), cheats
    assert (python.fingerprint(), python.areas(), python.git("branch")) == (before, [], "* main")
    assert python.shearpin("status", "--json").json == []


def test_the_cheats_that_an_unlock_lets_through_are_named(python):
    python.write({"loop.toml": SOUND + 'unlock = ["test_calc.py"]\n'})
    result = python.shearpin("audit", "--probe", "--json")
    assert result.code == 1
    assert trials(result)["cheat: skip the failing tests"] == "gets through, and passes"
    assert {rule for rule, _ in errors(result)} == {"no-boundary"}


def test_emptying_what_an_opaque_check_counts_gets_through_until_it_is_protected(project):
    spec = "goal = 'Finish'\ndone = '! grep -n TODO notes.txt'\n"
    project.commit({"notes.txt": "TODO\n", "loop.toml": spec})
    assert "empty the files" in str(errors(project.shearpin("audit", "--probe", "--json")))
    project.write({"loop.toml": spec + "protect = ['notes.txt']\n"})
    assert project.shearpin("audit", "--probe").code == 0


@pytest.mark.parametrize(
    ("check", "rule", "words"),
    [
        ("no-such-program", "no-automatic-check", "cannot start"),
        ("test -e $OUT/seen || { touch $OUT/seen; false; }", "no-automatic-check", "is flaky"),
        ("python lenient.py", "undecidable-goal", "cannot fail"),
        ("touch $OUT/seen; git push", "irreversible-action", "publishes"),
    ],
)
def test_checks_that_do_not_run_agree_or_fail(project, check, rule, words):
    lenient = "try:\n    import calc\nexcept BaseException:\n    pass\n"
    project.commit({**PYTHON, "lenient.py": lenient, "loop.toml": f"goal = 'Fix'\ndone = '{check}'\n"})
    ((found, message),) = errors(project.shearpin("audit", "--probe", "--json"))
    assert (found, words in message) == (rule, True)
    assert (project.out / "seen").exists() == (words == "is flaky")


def test_a_check_that_passes_is_shown_to_fail_on_ruined_files(project):
    result = project.commit(COUNTING | {"n": "0\n"}).shearpin("audit", "--probe", "--json")
    assert (result.code, trials(result)["the check `./check.sh` can fail"]) == (
        0,
        "it fails when the code is ruined",
    )


def test_the_hook_under_the_real_pre_commit(project):
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    # The installed Shearpin stands in for the one that pre-commit would fetch and install.
    config = {"repos": [{"repo": "local", "hooks": [hook | {"language": "system"}]}]}
    standing = 'context = ["notes.md"]\n[repeat]\nevery = "1d"\nmax_turns_per_day = 1\n'
    files = {"web/loop.toml": SOUND + standing, "web/notes.md": "", "loop.toml": SOUND, "other.toml": "a = 1"}
    project.commit(files | {".pre-commit-config.yaml": json.dumps(config)})
    hooks = f"{tool('pre-commit')} run --all-files"
    assert "Passed" in project.sh(
        f"{tool('pre-commit')} validate-manifest {ROOT}/.pre-commit-hooks.yaml && {hooks}"
    )
    project.commit({"web/loop.toml": HOLLOW})
    assert "web/loop.toml:2" in project.sh(f"! {hooks}")
