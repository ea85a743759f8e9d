"""Pack a run's folder for its record, and unpack it on another machine.

The record is the encrypted copy of the run that is kept on the repository's remote.
"""

import os
from collections.abc import Mapping
from contextlib import suppress

from shearpin.core.errors import MachineError
from shearpin.core.events import Started, TurnEnded
from shearpin.core.fold import replay
from shearpin.core.spec import Spec
from shearpin.core.state import RunState
from shearpin.fleet.journal_rewind import ReportedSpend, rewind_journal
from shearpin.judging import verdict_store
from shearpin.loop.run_folder import RunFolder
from shearpin.loop.workspace_setup import store_commit
from shearpin.system import folders, journal
from shearpin.system.git.repository import Repository
from shearpin.system.journal import Journal
from shearpin.system.redactor import Redactor


def pack_files(folder: RunFolder, state: RunState, redactor: Redactor) -> dict[str, bytes]:
    """Return the journal, the agent's notes, the exam, and the verdicts that the next turn needs.

    The spec's held-out tests are left out.
    """
    # Step 0 is the baseline, and `head` is the step that the next turn starts from.
    needed_steps = (0, state.best, state.head, len(state.turns))
    # The name of a verdict's file starts with the hash of its tree.
    trees = {state.snapshot(step).tree[:12] for step in needed_steps}
    verdicts = [path for tree in sorted(trees) for path in folder.verdicts.glob(f"{tree}*")]
    files = {"journal.jsonl": folder.journal.read_bytes()}
    # These files hold what the judge has learnt about the checks, such as which tests are flaky.
    learnt_files = [folder.verdicts / name for name in verdict_store.LEARNT_FILES]
    notes = [folder.notes]
    if state.steps[-1].attempts:
        turn = state.steps[-1]
        notes += [folder.locate_notes(turn.number, step.attempt) for step in turn.attempts]
        notes.append(folder.locate_starting_notes(turn.number))
    for path in (*notes, *learnt_files, *verdicts):
        with suppress(FileNotFoundError):
            files[str(path.relative_to(folder.path))] = redactor.redact_bytes(path.read_bytes())
    # The exam is not redacted, because a made-up token in a test must stay as it is. The record is encrypted.
    with suppress(FileNotFoundError):
        files[folder.exam.name] = folder.exam.read_bytes()
    return files


def unpack_journal(
    folder: RunFolder, files: Mapping[str, bytes], repo: Repository, spec: Spec, reported: ReportedSpend
) -> RunState:
    """Write the journal into an empty folder.

    The run gets the spec that was submitted, whatever the record says. Only the budget comes from the record.
    """
    (folders.make_private(folder.path) / "verdicts").mkdir()
    received = folder.path / "theirs.jsonl"
    received.write_bytes(files.get("journal.jsonl", b""))
    events = journal.read(received)
    received.unlink()
    if not events or not isinstance(start := events[0], Started) or start.run != folder.id:
        raise MachineError(f"the record of run {folder.id} has no journal")
    turn_commits = [event.snapshot.commit for event in events if isinstance(event, TurnEnded)]
    turn_commits += replay(events).steps[-1].list_candidate_commits()
    spec = Redactor(os.environ, repo.root).redact_record(
        spec.model_copy(update={"budget": start.spec.budget})
    )
    events[0] = start.model_copy(update={"repo": str(repo.root), "folder": "", "spec": spec})
    writer = Journal(folder.journal)
    try:
        for event in rewind_journal(events, repo.select_present(turn_commits), reported):
            writer.append(event)
    finally:
        writer.close()
    return folder.load_state()


def unpack_other_files(folder: RunFolder, files: Mapping[str, bytes], repo: Repository, base: str) -> None:
    """Write all but the journal. `repo` must have the record's objects, and be checked out at `base`."""
    for name, data in files.items():
        if name != "journal.jsonl":
            (folder.path / name).parent.mkdir(exist_ok=True)
            (folder.path / name).write_bytes(data)
    # Copy the run's earlier branch from the remote to a local branch. If a person has committed to it, the
    # run then notices, and delivers under another name.
    branch = f"shearpin/{folder.id}*"
    repo.git("fetch", "--quiet", "--no-tags", ".", f"refs/remotes/origin/{branch}:refs/heads/{branch}")
    store_commit(folder, repo, repo.read_status(), base)
