import os
import random

import pytest

from shearpin.system.files import remove
from shearpin.system.git.repository import Repository
from shearpin.system.git.snapshot_store import SnapshotStore
from shearpin.system.workspace.checkout import Checkout

PATHS = ["a", "b", "a/x", "a/y", "a/x/z", "b/x", "*", "c d"]


def scramble(root, generator):
    """Turn files, folders and links into one another."""
    for path in (root / name for name in generator.sample(PATHS, 2)):
        for parent in reversed(path.parents):
            if parent.is_relative_to(root) and (parent.is_symlink() or parent.is_file()):
                remove(parent)
        path.parent.mkdir(parents=True, exist_ok=True)
        remove(path)
        kind = generator.choice(["file", "file", "program", "link", "nothing"])
        if kind == "link":
            path.symlink_to(generator.choice(["b", "a", "nowhere"]))
        elif kind != "nothing":
            path.write_text(str(generator.randrange(3)))
            path.chmod(0o755 if kind == "program" else 0o644)


def read_contents(root):
    contents = {}
    for folder, folders, files in os.walk(root):
        folders[:] = [name for name in folders if name != ".git"]
        for path in (os.path.join(folder, name) for name in (*folders, *files)):
            if os.path.islink(path):
                contents[os.path.relpath(path, root)] = os.readlink(path)
            elif os.path.isfile(path):
                with open(path) as file:
                    contents[os.path.relpath(path, root)] = file.read(), os.stat(path).st_mode & 0o100
    return contents


@pytest.mark.parametrize("seed", range(3))
def test_the_judges_files_are_the_agents_whatever_was_done_to_either(project, seed):
    generator, repo = random.Random(seed), Repository(project.commit({"a/x": "0", "b": "0"}).root)
    store = SnapshotStore.create(project.base / "store", repo)
    history = [store.take_baseline(repo, repo.read_status(), repo.head())]
    agent, judge = (Checkout(store, project.work / name, project.work / f"{name}.index") for name in "aj")
    for checkout in (agent, judge):
        checkout.move(history[0])
    for _ in range(30):
        scramble(agent.root, generator)
        history.append(agent.take_snapshot("turn").snapshot)
        if generator.random() < 0.3:
            agent.return_to(generator.choice(history))
        if generator.random() < 0.5:
            scramble(judge.root, generator)
        judge.move(agent.current_snapshot)
        assert read_contents(judge.root) == read_contents(agent.root)


@pytest.fixture
def judge(project):
    repo = Repository(project.commit({"a": "0"}).root)
    store = SnapshotStore.create(project.base / "store", repo)
    checkout = Checkout(store, project.work / "j", project.work / "j.index")
    checkout.move(store.take_baseline(repo, repo.read_status(), repo.head()))
    return checkout


def spoil(root):
    (root / "a").write_text("1")
    (root / "left").write_text("behind")


def test_an_early_scan_serves_one_move(judge):
    spoil(judge.root)
    judge.scan_early(lambda: 0)
    for _ in range(2):
        judge.move(judge.current_snapshot)
        assert read_contents(judge.root) == {"a": ("0", 0)}
        spoil(judge.root)


def test_an_early_scan_is_not_trusted_once_a_job_has_run(judge):
    jobs = []
    judge.scan_early(jobs.__len__)
    # Only the job count can invalidate the scan, so the scan must end before the job begins.
    judge._early_scan.await_result()
    jobs.append(spoil(judge.root))
    judge.move(judge.current_snapshot)
    assert read_contents(judge.root) == {"a": ("0", 0)}


def test_an_early_scan_is_not_fooled_by_a_link_in_place_of_the_checkout(judge):
    judge.root.symlink_to(judge.root.rename(judge.root.with_name("elsewhere")))
    judge.scan_early(lambda: 0)
    judge._early_scan.await_result()
    judge.move(judge.current_snapshot)
    assert not judge.root.is_symlink()
    assert read_contents(judge.root) == {"a": ("0", 0)}


def test_every_same_size_edit_is_seen_whether_or_not_a_scan_rewrites_the_index(judge):
    for number in range(12):
        (judge.root / "a").write_text(str((number + 1) % 10))
        assert [change.path for change in judge.take_snapshot("turn").changes] == ["a"]


def test_a_turn_that_changes_nothing_starts_no_other_work(judge):
    started = []
    judge.take_snapshot("turn", lambda: started.append("idle"))
    spoil(judge.root)
    judge.take_snapshot("turn", lambda: started.append("busy"))
    assert started == ["busy"]
