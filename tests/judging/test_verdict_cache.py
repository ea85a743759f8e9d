"""A verdict is reused only under the criteria that it was given by."""

import pytest

from shearpin.core.spec import Spec
from shearpin.fleet.job import run_archive
from shearpin.judging import verdict_store
from shearpin.judging.boundaries import config
from shearpin.loop.run_folder import RunFolder
from shearpin.system.redactor import Redactor

COUNTED = 'echo ran >> "$OUT/runs"; cat n; grep -qx 0 n'


def criteria(root, reference="a" * 40, **keys):
    spec = Spec(goal="g", done={"run": "d", "matches": "golden.txt"}, **keys)
    return verdict_store.digest_criteria(
        reference, spec, config.load_boundary_config(spec, root, "", None), ""
    )


def test_the_digest_follows_the_reference_the_rules_and_their_files_but_not_the_budget(project):
    root = project.write({"golden.txt": "1"}).root
    first = criteria(root)
    assert criteria(root, budget={"max_turns": 3}, agent="codex") == first
    others = [criteria(root, reference="b" * 40), criteria(root, unlock="tests/"), criteria(root, keep="k")]
    project.write({"golden.txt": "2"})
    assert len({first, *others, criteria(root)}) == 5


@pytest.mark.slow
@pytest.mark.parametrize("named_by_tree_alone", [False, True])
def test_a_resume_runs_no_check_again_on_a_tree_that_was_judged(counting, named_by_tree_alone):
    counting.run("echo $((5 - SHEARPIN_TURN)) > n", "--max-turns", "1", done=COUNTED)
    files = list(counting.state.glob("runs/*/verdicts/" + "?" * 40 + "-*.json"))
    assert len(files) == 2
    if named_by_tree_alone:
        for path in files:
            path.rename(path.with_stem(path.stem[:40]))
    (counting.out / "runs").unlink()
    assert counting.shearpin("report").code == 0
    resumed = counting.shearpin("resume", "--max-turns", "2", "--check-timeout", "5m", "--json")
    assert (resumed.results, (counting.out / "runs").read_text()) == (["kept", "kept"], "ran\n")


@pytest.mark.slow
def test_the_fleet_carries_the_verdicts_and_all_that_the_judge_has_learnt(counting, monkeypatch):
    folder = RunFolder(counting.run("echo 4 > n", "--max-turns", "1").json["run"])
    monkeypatch.setenv("SHEARPIN_HOME", str(counting.state))
    verdict_store.VerdictStore(folder.verdicts).add_flaky({"test_clock"})
    verdict_store.VerdictStore(folder.verdicts).save_rewritten(["dist/app.js"])
    stored = {f"verdicts/{path.name}" for path in folder.verdicts.glob("*.json")}
    assert len(stored) == 5
    assert stored <= run_archive.pack_files(folder, folder.load_state(), Redactor({}, counting.root)).keys()
