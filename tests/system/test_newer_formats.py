"""Data that a newer release stored asks for an upgrade. It is never called damaged, and never half read."""

import json
import shutil
from pathlib import Path

import pytest

from shearpin.core.errors import MachineError, NewerFormatError
from shearpin.core.repeat_spec import Repeat
from shearpin.core.usage import Usage
from shearpin.queue.store import QueueStore
from shearpin.standing import run_history
from shearpin.standing.state import LoopState, TrackedRun
from shearpin.system import journal, versioned_records

OLD_RUN, NEW_RUN = "1225-1606-c23g", "1226-0900-next"
STORED = Path(__file__).parents[1] / "stored/runs" / OLD_RUN / "journal.jsonl"
NOVELTIES = {
    "a higher version": ('"shearpin-journal": 1', '"shearpin-journal": 99'),
    "an event": ('"type":"settled"', '"type":"teleported"'),
    "a field of an event": ('"type":"settled"', '"type":"settled","weight":2'),
    "a field deep in an event": ('"tool":"pytest"', '"tool":"pytest","weight":2'),
    "a value": ('"result":"reverted"', '"result":"postponed"'),
    "a key of the spec": ('"sandbox":"auto"', '"sandbox":"auto","teleport":null'),
    "a key of a check": ('"junit":null', '"junit":null,"teleport":1'),
}


def edit_stored_journal(old, new):
    assert old in STORED.read_text()
    return STORED.read_text().replace(old, new, 1)


@pytest.mark.parametrize("novelty", NOVELTIES)
def test_a_newer_journal_asks_for_an_upgrade(tmp_path, novelty):
    (path := tmp_path / "journal.jsonl").write_text(edit_stored_journal(*NOVELTIES[novelty]))
    with pytest.raises(NewerFormatError, match="upgrade Shearpin"):
        journal.read(path)


@pytest.mark.parametrize(
    "damage", [('"type":"settled"', "oops"), ('"turn":1', '"turn":[]'), ('"shearpin-journal": 1', '"x": 1')]
)
def test_a_damaged_journal_does_not_ask_for_an_upgrade(tmp_path, damage):
    (path := tmp_path / "journal.jsonl").write_text(edit_stored_journal(*damage))
    with pytest.raises(MachineError, match="the journal is damaged"):
        journal.read(path)


def test_raising_a_version_leaves_the_earlier_formats_readable(monkeypatch):
    events = journal.read(STORED)
    monkeypatch.setattr(journal, "VERSION", 2)
    assert journal.read(STORED) == events
    assert versioned_records.load(
        Usage, versioned_records.dump(Usage(tokens=1), "x", 1), "x", 2, "here"
    ) == Usage(tokens=1)


@pytest.mark.parametrize("stored", [{"shearpin-x": 2}, {"shearpin-x": 1, "watts": 3}])
def test_a_newer_record_asks_for_an_upgrade(stored):
    with pytest.raises(NewerFormatError, match="upgrade Shearpin"):
        versioned_records.load(Usage, json.dumps(stored).encode(), "x", 1, "here", "delete it")


def add_run(project, name, text):
    (folder := project.state / "runs" / name).mkdir(parents=True)
    (folder / "journal.jsonl").write_text(text.replace("/tmp/basket", str(project.root)))


@pytest.mark.slow
@pytest.mark.parametrize("novelty", ["an event", "a key of the spec"])
def test_every_command_asks_for_an_upgrade_and_takes_no_older_run_instead(counting, novelty):
    add_run(counting, OLD_RUN, STORED.read_text())
    add_run(
        counting, NEW_RUN, newer := edit_stored_journal(*NOVELTIES[novelty]).replace('"at":17', '"at":18')
    )
    for command in ("report", "resume", "accept", "reject"):
        result = counting.shearpin(command)
        assert (result.code, NEW_RUN in result.err, "upgrade Shearpin" in result.err) == (6, True, True)
    for flags in ([], ["--json"]):
        status = counting.shearpin("status", *flags)
        assert (OLD_RUN in status.out, "upgrade Shearpin" in status.err) == (True, True)
    shutil.rmtree(counting.state / "runs" / OLD_RUN)
    assert "upgrade Shearpin" in counting.shearpin("clean", "--older-than", "0.001s").out
    kept = (counting.state / "runs" / NEW_RUN / "journal.jsonl").read_text()
    assert kept == newer.replace("/tmp/basket", str(counting.root))


def test_a_standing_loop_does_not_forget_a_newer_run(project, monkeypatch):
    monkeypatch.setenv("SHEARPIN_HOME", str(project.state))
    add_run(project, NEW_RUN, edit_stored_journal(*NOVELTIES["an event"]))
    runs = (TrackedRun(run=NEW_RUN, at=0, rules={}),)
    state = LoopState(repo="", source=None, goal="", repeat=Repeat(every="1h"), commit="", runs=runs)
    with pytest.raises(NewerFormatError):
        run_history.catch_up(state)


def test_newer_claims_on_a_queue_ask_for_an_upgrade(project, monkeypatch):
    monkeypatch.setenv("SHEARPIN_HOME", str(project.state))
    project.write({"TASKS.md": "| Problem | State |\n| --- | --- |\n| Totals are off | todo |\n"})
    store = QueueStore(project.root / "TASKS.md", "TASKS.md", print)
    store.claim_next_row()
    (claims,) = project.state.glob("queues/*/claims.json")
    claims.write_text(claims.read_text().replace('"id"', '"rank": 1, "id"'))
    with pytest.raises(NewerFormatError, match="upgrade Shearpin"):
        store.is_due()
