"""The record on a real remote: its fence, and what it takes from whoever else can push."""

from contextlib import closing

import pytest

from shearpin.core.errors import MachineError
from shearpin.fleet.job.record import Note, RemoteRecord
from shearpin.fleet.job.remote import Overtaken, Remote
from shearpin.system.keeper import Keeper


@pytest.fixture
def attempt(counting, monkeypatch):
    """Makes another worker's view of one repository's record."""
    counting.git("clone", "-q", "--bare", counting.root, bare := counting.base / "shop.git")
    monkeypatch.setattr("os.environ", counting.env)
    with closing(Keeper(lambda: None)) as keeper:

        def attempt(name):
            (folder := counting.base / name).mkdir()
            (remote := Remote(str(bare), folder, keeper, lambda: None)).clone()
            return RemoteRecord(remote, "series")

        yield attempt


def write(record, execution, files=None):
    record.write(Note(execution=execution), files or {}, [], {})


def test_of_two_attempts_that_start_from_one_version_only_one_goes_on(attempt):
    first, rival = attempt("first"), attempt("rival")
    write(first, "1")
    with pytest.raises(Overtaken):
        write(rival, "rival")
    write(heir := attempt("heir"), "2")
    with pytest.raises(Overtaken):
        write(first, "3")
    write(heir, "4")
    assert first.latest().execution == "4"


def test_a_record_can_name_no_file_or_run_beyond_its_own(attempt):
    write(
        forger := attempt("forger"),
        "1",
        {"notes.md": b"ours", "store.git/config": b"", "verdicts/a/b.json": b""},
    )
    assert attempt("reader").files() == {"notes.md": b"ours"}
    forger.write(Note.model_construct(run="../../elsewhere"), {}, [], {})
    with pytest.raises(MachineError, match="refs/shearpin/series is damaged"):
        attempt("next")
