"""A batch and a record that an earlier version left must still go on. Never rewrite tests/stored; add to it."""

import asyncio
from contextlib import closing
from pathlib import Path

from temporalio.client import WorkflowHistory
from temporalio.worker import Replayer, UnsandboxedWorkflowRunner

from shearpin.core.spec import Spec
from shearpin.core.usage import Usage
from shearpin.fleet.job import run_archive
from shearpin.fleet.job.record import RemoteRecord
from shearpin.fleet.job.remote import Remote
from shearpin.fleet.journal_rewind import ReportedSpend
from shearpin.fleet.workflow import BatchWorkflow
from shearpin.loop.run_folder import RunFolder
from shearpin.system.git.snapshot_store import SnapshotStore
from shearpin.system.process.keeper import Keeper

STORED = Path(__file__).parents[1] / "stored/fleet"


def test_a_stored_history_replays():
    history = WorkflowHistory.from_json("stored", (STORED / "history.json").read_text())
    replayer = Replayer(
        workflows=[BatchWorkflow], workflow_runner=UnsandboxedWorkflowRunner(), debug_mode=True
    )
    assert asyncio.run(replayer.replay_workflow(history)).replay_failure is None


def test_a_stored_record_opens_whole_under_the_spec_that_was_submitted(project, monkeypatch):
    monkeypatch.setattr("os.environ", project.env)
    spec = Spec.model_validate({"goal": "As submitted", "done": "./check.sh"})
    with closing(Keeper(lambda: None)) as keeper:
        (remote := Remote(str(STORED / "repository.bundle"), project.root, keeper, lambda: None)).clone()
        record = RemoteRecord(remote, "413365d37e", "secret")
    result = record.note.result
    state = run_archive.unpack_journal(
        RunFolder(result.run), record.read_files(), remote.repo, spec, ReportedSpend(Usage())
    )
    assert (state.end.outcome, state.usage.cost, state.spec.goal) == ("exhausted", 0.25, "As submitted")
    assert state.snapshot(state.best).commit == result.best != result.base


def test_a_stored_record_goes_on_sealed(project, monkeypatch):
    monkeypatch.setattr("os.environ", project.env)
    project.git("clone", "-q", "--mirror", STORED / "repository.bundle", bare := project.base / "shop.git")
    with closing(Keeper(lambda: None)) as keeper:
        (remote := Remote(str(bare), project.root, keeper, lambda: None)).clone()
        old = RemoteRecord(remote, "413365d37e", "secret")
        note, files = old.note, old.read_files()
        old.write(note, files, [note.result.base, note.result.best], SnapshotStore(remote.repo.git_dir))
        new = RemoteRecord(remote, "413365d37e", "secret")
    assert (new.note, new.read_files()) == (note, files)
    assert project.git("ls-tree", "--name-only", new.ref, cwd=bare).split() == [
        "chunks",
        "index",
        "note.json",
    ]
