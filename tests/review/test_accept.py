"""`accept`, in this process, on runs that have a real store and journal but had no agent or judge."""

import errno
import json
import os
import shlex
import signal
import subprocess
import sys

import pytest
from toolbox import need, tool
from views.histories import verdict

from shearpin.core import events as ev
from shearpin.core.errors import MachineError, UsageError
from shearpin.core.spec import Spec
from shearpin.loop.recorder import RunRecorder
from shearpin.loop.review import decisions
from shearpin.loop.review.accept import new_files
from shearpin.loop.run_folder import RunFolder
from shearpin.system import env_files
from shearpin.system.git.repository import Repository
from shearpin.system.git.runner import Git
from shearpin.system.git.snapshot_store import SnapshotStore

TEXT = "".join(f"line {number}\n" for number in range(20))
FILES = {"text": TEXT, "old/only": "old", "file": "file", "folder/a": "a", ".gitignore": "*.local\n"}
EDIT = "sed 's/^line 2$/the run/' text > new && mv new text"
EVERY_KIND = f"""{EDIT}; rm -r old file folder; mkdir -p file new/deep
    echo inner > file/inner; ln -s text folder; printf '\\0\\1' > new/deep/binary; chmod +x new/deep/binary"""


@pytest.fixture(autouse=True)
def clean_environment(project, monkeypatch):
    monkeypatch.setattr("os.environ", project.env)


def finished_run(project, script):
    """A run that passed after one turn, in which the script changed a copy of the project."""
    repo, folder = Repository(project.root), RunFolder.create()
    store = SnapshotStore.create(folder.store.path, repo)
    base = store.take_baseline(repo, repo.read_status(), repo.head(), ["loop.toml"])
    (copy := project.work / folder.id).mkdir()
    git = Git.for_private_directory(store.path, copy, folder.path / "index")
    git("read-tree", "-u", "--reset", base.tree)
    project.sh(script, cwd=copy)
    git("add", "-A", "-f")
    spec = Spec(goal="Fix it", done="./check.sh", source=str(project.root / "loop.toml"))
    start = ev.Started(
        run=folder.id, spec=spec, agent="a", repo=str(repo.root), folder="", base=base, uncommitted=False
    )
    with RunRecorder(folder, start=start) as recorder:
        recorder.record(ev.Judged(turn=0, verdict=verdict(1)))
        recorder.record(ev.TurnStarted(turn=1))
        recorder.record(
            ev.TurnEnded(turn=1, snapshot=store.commit(git.text("write-tree"), base.commit, "Turn"))
        )
        recorder.record(ev.Judged(turn=1, verdict=verdict(0)))
        recorder.record(ev.Settled(turn=1, result="kept"))
        recorder.record(ev.Ended(outcome="passed", reason="all checks pass"))
    return folder


@pytest.fixture
def run(project):
    """A run that edits, adds and deletes, and swaps a file for a folder and a folder for a link."""
    return finished_run(project.commit(FILES), EVERY_KIND)


def accept(run):
    return decisions.accept(run, apply=True)


def assert_applied(project, run):
    """The user's files are those of the run's branch, with nothing left over."""
    assert run.load_state().review.applied
    project.git("add", "-A")
    assert project.git("diff", "--cached", "--name-only", f"shearpin/{run.id}") == ""
    assert not (project.root / "old").exists()


def test_every_kind_of_change_is_applied_and_a_private_file_stays_private(project, run):
    (project.root / "text").chmod(0o600)
    assert accept(run).remarks == []
    assert_applied(project, run)
    assert (project.root / "text").stat().st_mode & 0o777 == 0o600


@pytest.mark.slow
def test_a_very_deep_folder_is_added(project):
    deep = "d/" * 1100
    try:
        accept(finished_run(project.commit(FILES), f"mkdir -p {deep}; echo found > {deep}file"))
        assert project.sh(f"cat {deep}file") == "found" and env_files.find(project.root) == []
    finally:
        project.sh(f"rm -rf d {project.work}")


def test_folders_and_files_take_the_place_of_links_without_writing_through_them(project):
    project.commit(FILES).sh('ln -s "$OUT" outside; ln -s file link')
    run = finished_run(project.commit(), "rm -r outside link old; mkdir outside; echo a | tee outside/a link")
    accept(run)
    assert_applied(project, run)
    assert not list(project.out.iterdir())


@pytest.mark.parametrize(
    ("mine", "named"),
    [
        ("sed 's/^line 2$/mine/' text > a && mv a text", "text"),
        ("echo edited > old/only", "old/only"),
        ("mkdir -p new/deep; echo mine > new/deep/binary", "new/deep/binary"),
        ("mkdir -p new/deep; echo mine > new/deep/binary; echo new > .git/info/exclude", "new/deep/binary"),
        ("mkdir -p new/deep/binary; touch new/deep/binary/a.local", "new/deep/binary/a.local"),
        ("mkdir -p new/deep; mkfifo new/deep/binary", "new/deep/binary"),
        ("echo mine > new", "new"),
        ('ln -s "$OUT" new', "new"),
        ("touch folder/a.local", "folder/a.local"),
        ('ln -s "$OUT" folder/link.local', "folder/link.local"),
    ],
)
def test_a_conflict_or_anything_of_the_users_in_the_way_changes_nothing(project, run, mine, named):
    project.sh(mine)
    listing = "find . -name .git -prune -o -type f -exec cksum {} + -o -print | sort"
    before = project.sh(listing)
    with pytest.raises(UsageError, match=f"nothing was changed, because .*{named}.*git merge shearpin/"):
        accept(run)
    assert (project.sh(listing), run.load_state().review) == (before, None)


def test_a_change_of_case_is_refused_where_both_names_are_one_file(project):
    run = finished_run(project.commit(FILES), "mv text moved; mv moved TEXT")
    project.sh("[ -e TEXT ] || ln text TEXT")
    with pytest.raises(UsageError, match="takes text and TEXT for one file"):
        accept(run)


def test_a_decision_alone_touches_no_file(project, run):
    before, other = project.fingerprint(), finished_run(project, EDIT)
    decisions.accept(run, apply=False)
    decisions.reject(other)
    assert [each.load_state().review.review for each in (run, other)] == ["accepted", "rejected"]
    assert project.fingerprint() == before


def test_a_failure_of_any_rename_is_undone(project, run, monkeypatch):
    before, rename, allowed = project.fingerprint(), os.rename, []

    def failing(source, target):
        if allowed and not allowed.pop():
            raise PermissionError(errno.EACCES, "Permission denied")
        rename(source, target)

    monkeypatch.setattr(os, "rename", failing)
    # Three paths are replaced, one is added and one is deleted.
    for successes in range(8):
        allowed[:] = [False, *[True] * successes]
        with pytest.raises(MachineError, match=r"nothing was changed, because \S+ cannot be written"):
            accept(run)
        assert (project.fingerprint(), run.load_state().review) == (before, None)
    accept(run)
    assert_applied(project, run)


def test_the_files_are_put_back_when_the_acceptance_cannot_be_recorded(project, run, monkeypatch):
    before, write = project.fingerprint(), os.write

    def full(descriptor, data):
        if b'"reviewed"' in bytes(data):
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(descriptor, data)

    monkeypatch.setattr(os, "write", full)
    with pytest.raises(MachineError, match=r"nothing was changed, because .*No space left"):
        accept(run)
    assert (project.fingerprint(), run.load_state().review) == (before, None)


def test_a_file_that_is_saved_during_the_merge_is_not_replaced(project, run, monkeypatch):
    write = new_files.write

    def then_saved(*args):
        files = write(*args)
        project.write({"text": "Just saved"})
        return files

    monkeypatch.setattr(new_files, "write", then_saved)
    with pytest.raises(MachineError, match="text was saved while"):
        accept(run)
    assert (
        project.git("status", "--short") == "M text" and (project.root / "text").read_text() == "Just saved"
    )


@pytest.mark.slow
def test_a_full_disk_and_a_read_only_folder_change_nothing(project):
    unshare = ["unshare", "--map-root-user", "--mount"]
    need(subprocess.run(f"{shlex.join(unshare)} true", shell=True).returncode == 0, "a mount namespace")
    run = finished_run(project.commit(FILES), f"{EDIT}; echo more >> file; seq 50000 > folder/a")
    script = """for options in size=64k ro; do
        cp -a folder "$OUT/$options"; mount -t tmpfs -o size=64k none folder; cp -a "$OUT/$options/." folder
        mount -o "remount,$options" folder; shearpin accept 2>&1; git status --short; umount folder; done"""
    full, read_only = project.sh(shlex.join([*unshare, "sh", "-c", script])).splitlines()
    assert "nothing was changed, because folder/a cannot be written: No space left" in full
    assert "nothing was changed, because folder/a cannot be written: Read-only" in read_only
    assert run.load_state().review is None


INTERRUPTED = """
import os, signal, sys
from shearpin.loop.review import decisions
from shearpin.loop.run_folder import RunFolder

rename, fork, children, renames = os.rename, os.fork, [], []
os.fork = lambda: children.append(fork()) or children[0]

def interrupted(source, target):
    rename(source, target)
    renames.append(source)
    if len(renames) == 5 and children[0]:
        if sys.argv[3] == "both":
            os.kill(children[0], signal.SIGKILL)
        os.killpg(0, int(sys.argv[2]))

os.rename = interrupted
decisions.accept(RunFolder(sys.argv[1]), apply=True)
"""


def interrupt(project, run, number, whom="first"):
    """Signal an `accept` half-way through its renames. With `both`, its second process dies too."""
    argv = [sys.executable, "-c", INTERRUPTED, run.id, str(int(number)), whom]
    # The output ends only when the second process has ended too.
    done = subprocess.run(argv, env=project.env, capture_output=True, start_new_session=True)
    assert done.returncode == -number, done.stderr


@pytest.mark.slow
def test_a_kill_is_undone_and_any_other_signal_waits(project, run):
    before = project.fingerprint()
    interrupt(project, run, signal.SIGKILL)
    assert (project.fingerprint(), run.load_state().review) == (before, None)
    interrupt(project, run, signal.SIGTERM)
    assert_applied(project, run)


@pytest.mark.slow
def test_after_a_power_cut_the_next_decision_undoes_it_and_spares_later_edits(project, run):
    interrupt(project, run, signal.SIGKILL, "both")
    assert (project.root / "folder").is_symlink()
    project.write({"file/inner": "Edited since"})
    decisions.reject(run)
    (kept,) = project.root.glob("file.before-accept*")
    assert (kept.read_text(), (project.root / "file/inner").read_text()) == ("file", "Edited since")
    assert project.git("status", "--short").split() == ["D", "file", "??", kept.name]


@pytest.mark.parametrize(
    ("mine", "named"),
    [
        ("echo more >> text", "text"),
        ("echo more >> file", "file"),
        ("touch added", "added"),
        ("rm folder/a", "folder/a"),
        ("echo more >> file; git -c user.name=T -c user.email=t@example.com commit -qam Later", "file"),
        ("git checkout -q old/only", "old/only"),
        ("touch a.local loop.toml; mkdir __pycache__; touch __pycache__/a.pyc", None),
        ("git -c user.name=T -c user.email=t@example.com commit -qam 'The same files'", None),
    ],
)
def test_it_says_when_the_result_is_not_what_was_judged(project, mine, named):
    run = finished_run(project.commit(FILES).write({"old/only": "uncommitted"}), EDIT)
    project.sh(mine)
    remarks = accept(run).remarks
    assert remarks == list(run.load_state().notices) and len(remarks) == bool(named)
    assert not named or f"({named}), so the merged result has not been judged" in remarks[0]


def with_filter(project, clean, files):
    project.commit({".gitattributes": "*.*nb filter=strip\n"})
    project.git("config", "filter.strip.clean", clean)
    project.git("config", "filter.strip.smudge", "cat")
    return project.commit(files)


def saved_copy(project, run, name):
    return (project.root / f".git/shearpin-before-{run.id}" / name).read_text()


def test_stripped_lines_stay_even_beside_the_runs_change(project):
    mine = "a\noutput 1\nb\nc\noutput 2\n"
    run = finished_run(with_filter(project, "sed /^output/d", {"a.nb": mine}), "printf 'A\\nb\\nC\\n' > a.nb")
    assert "was carried over" in accept(run).remarks[0]
    assert (project.root / "a.nb").read_text() == "A\noutput 1\nb\nC\noutput 2\n"


def test_a_masked_password_stays_and_what_has_no_place_is_saved(project):
    mine = "password=mine\nport=1\n"
    with_filter(project, "sed 's/password=.*/password=/'", dict.fromkeys(("a.nb", "b.nb", "c.nb"), mine))
    run = finished_run(project, "printf 'password=\\nport=2\\n' > a.nb; rm b.nb; echo port=1 > c.nb")
    assert "from b.nb, c.nb could not be carried over" in accept(run).remarks[1]
    assert (project.root / "a.nb").read_text() == "password=mine\nport=2\n"
    assert [saved_copy(project, run, name) for name in ("b.nb", "c.nb")] == [mine, mine]


def test_line_endings_that_git_converts_stay(project):
    project.commit({".gitattributes": "* text=auto\n", "text": TEXT.replace("\n", "\r\n")})
    assert accept(finished_run(project, EDIT)).remarks == []
    assert (project.root / "text").read_bytes() == TEXT.replace("line 2\n", "the run\n").replace(
        "\n", "\r\n"
    ).encode()


@pytest.mark.slow
def test_a_notebook_keeps_its_outputs_when_cells_are_added_edited_and_moved(project):
    def cell(number, source):
        output = {"name": "stdout", "output_type": "stream", "text": [f"output {number}\n"]}
        facts = {"id": f"mine-{number}", "execution_count": number, "outputs": [output], "source": [source]}
        return {"cell_type": "code", "metadata": {"scrolled": True}, **facts}

    cells = [cell(1, "train(model)"), cell(2, "plot(model)"), cell(3, "print('é')"), cell(4, "1 + 1")]
    mine = json.dumps({"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 5})
    with_filter(project, f"{sys.executable} -m nbstripout", {"a.ipynb": mine})
    change = """import json
notebook = json.load(open("a.ipynb"))
train, plot, show, _ = notebook["cells"]
added = {"cell_type": "markdown", "id": "new", "metadata": {}, "source": ["# Title"]}
notebook["cells"] = [added, show, train, plot | {"source": ["plot(model, grid=True)"]}]
json.dump(notebook, open("a.ipynb", "w"))"""
    run = finished_run(project, shlex.join(["python", "-c", change]))
    accept(run)
    _, *kept = json.loads((project.root / "a.ipynb").read_text())["cells"]
    assert kept == [cells[2], cells[0], cells[1] | {"source": ["plot(model, grid=True)"]}]
    assert project.git("diff", f"shearpin/{run.id}") == "" and saved_copy(project, run, "a.ipynb") == mine


@pytest.mark.slow
@pytest.mark.parametrize(
    ("program", "setup"),
    [
        ("git-lfs", "git lfs install --local; git lfs track 'text*'"),
        ("git-crypt", "git-crypt init; echo 'text* filter=git-crypt diff=git-crypt' > .gitattributes"),
    ],
)
def test_files_that_git_stores_in_another_form_are_merged_and_written_whole(project, program, setup):
    project.env["PATH"] += f":{tool(program).parent}"
    project.commit().sh(setup)
    run = finished_run(project.commit({"text": TEXT}), f"{EDIT}; echo added > text-too")
    project.write({"text": TEXT + "mine\n"})
    accept(run)
    assert project.sh("cat text text-too") == TEXT.replace("line 2\n", "the run\n") + "mine\nadded"
    assert "added" not in project.git("cat-file", "blob", f"shearpin/{run.id}:text-too")
