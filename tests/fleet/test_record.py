"""The record on a real remote: its fence, its seal, and what it takes from whoever else can push."""

import os
from contextlib import closing

import pytest
from toolbox import tool

from shearpin.core.errors import MachineError
from shearpin.fleet.job.record import RecordNote, RemoteRecord
from shearpin.fleet.job.remote import RefMovedError, Remote
from shearpin.system.git.repository import Repository
from shearpin.system.git.snapshot_store import SnapshotStore
from shearpin.system.process.keeper import Keeper


@pytest.fixture
def attempt(counting, monkeypatch):
    """Makes another worker's view of one repository's record."""
    counting.git("clone", "-q", "--bare", counting.root, bare := counting.base / "shop.git")
    monkeypatch.setattr("os.environ", counting.env)
    with closing(Keeper(lambda: None)) as keeper:

        def attempt(name, secret="secret"):
            (folder := counting.base / name).mkdir()
            (remote := Remote(str(bare), folder, keeper, lambda: None)).clone()
            return RemoteRecord(remote, "series", secret)

        yield attempt


def write(record, execution, files=None):
    record.write(RecordNote(execution=execution), files or {})


def test_of_two_attempts_that_start_from_one_version_only_one_goes_on(attempt):
    first, rival = attempt("first"), attempt("rival")
    write(first, "1")
    with pytest.raises(RefMovedError):
        write(rival, "rival")
    write(heir := attempt("heir"), "2")
    with pytest.raises(RefMovedError):
        write(first, "3")
    write(heir, "4")
    assert first.fetch_latest_note().execution == "4"


def test_a_record_can_name_no_file_or_run_beyond_its_own(attempt):
    write(
        forger := attempt("forger"),
        "1",
        {"notes.md": b"ours", "store.git/config": b"", "verdicts/a/b.json": b""},
    )
    assert attempt("reader").read_files() == {"notes.md": b"ours"}
    forger.write(RecordNote.model_construct(run="../../elsewhere"), {})
    with pytest.raises(MachineError, match="refs/shearpin/series is damaged"):
        attempt("next")


RUN = "0107-2214-k3f9"


def on_remote(project, *args):
    return project.git(*args, cwd=project.base / "shop.git")


def snapshots_of(project, *turns):
    """Commit each turn's files on the baseline. Returns the commits, the baseline first, and a store with them."""
    commits = [project.git("rev-parse", "HEAD")]
    for files in turns:
        project.git("checkout", "-q", "--detach", commits[0])
        commits.append(project.commit(files).git("rev-parse", "HEAD"))
    project.git("branch", "-f", "last")
    return commits, SnapshotStore.create(project.base / "store.git", Repository(project.root))


def test_only_the_secret_opens_the_notes_and_the_snapshots(attempt, counting):
    commits, store = snapshots_of(counting, {"first": "private-1"}, {"second": "private-2"})
    note, files = RecordNote(execution="1", run=RUN, stop="private-3"), {"notes.md": b"private-4" * 20_000}
    attempt("first").write(note, {}, commits[:2], store)
    attempt("second").write(note, files, commits, store)

    assert "private-" not in on_remote(counting, "cat-file", "--batch-all-objects", "--batch")
    assert not set(commits[1:]) & set(on_remote(counting, "rev-list", "--all").split())
    (heir := attempt("heir")).unpack_snapshots()
    assert (heir.note, heir.read_files(), heir.foreign_header) == (note, files, None)
    shown = counting.git(
        "show", f"{commits[1]}:first", f"{commits[2]}:second", cwd=counting.base / "heir/shop"
    )
    assert shown == "private-1private-2"

    stranger = attempt("stranger", secret="another")
    assert (stranger.foreign_header.run, stranger.note, stranger.read_files()) == (
        RUN,
        RecordNote(execution="1"),
        {},
    )
    write(stranger, "2", {"notes.md": b"afresh"})
    assert attempt("last", secret="another").read_files() == {"notes.md": b"afresh"}


@pytest.mark.slow
def test_large_files_travel_sealed_too(attempt, counting):
    counting.env["PATH"] += f":{tool('git-lfs').parent}"
    counting.git("lfs", "install", "--local")
    commits, store = snapshots_of(counting, {".gitattributes": "*.bin filter=lfs\n", "a.bin": "private"})
    attempt("first").write(RecordNote(run=RUN), {}, commits, store)
    attempt("heir").unpack_snapshots()
    assert not list(counting.base.glob("shop.git/lfs/objects/*/*/*"))
    assert [path.read_text() for path in counting.base.glob("heir/shop/.git/lfs/objects/*/*/*")] == [
        "private"
    ]


def test_a_growing_journal_is_not_pushed_whole_each_time(attempt, counting):
    record, journal = attempt("first"), os.urandom(300_000)
    write(record, "1", {"journal.jsonl": journal})
    write(record, "1", {"journal.jsonl": journal + b"more"})
    changes = on_remote(
        counting, "diff", "--name-status", "--no-renames", f"{record.ref}^", record.ref, "--", "chunks"
    )
    assert sorted(line[0] for line in changes.splitlines()) == ["A", "D"]
    assert attempt("heir").read_files() == {"journal.jsonl": journal + b"more"}


@pytest.mark.parametrize(
    "tampering",
    [
        "printf x >> index",
        'sed -i.old \'s/"1"/"2"/\' note.json',
        'set -- chunks/*; cp "$1" "$2"',
        'set -- chunks/*; printf x >> "$1"',
        "rm -r chunks",
    ],
)
def test_a_record_that_was_changed_is_refused(attempt, counting, tampering):
    write(record := attempt("first"), "1", {"notes.md": b"ours", "journal.jsonl": b"events"})
    clone = counting.base / "first/shop"
    counting.git("checkout", "-q", record.ref, cwd=clone)
    counting.sh(tampering, cwd=clone)
    counting.git("commit", "-qam", "Tampered", cwd=clone)
    counting.git("push", "-q", "origin", f"HEAD:{record.ref}", cwd=clone)
    with pytest.raises(MachineError, match="refs/shearpin/series is damaged"):
        attempt("heir").read_files()
