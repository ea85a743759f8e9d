"""A watched checkout finds what a full scan finds, and looks at less."""

import mmap
import os
import random
import sys
from pathlib import Path
from unittest import mock

import pytest
from toolbox import write

from shearpin.system.files import remove
from shearpin.system.git.repository import Repository
from shearpin.system.git.runner import Git
from shearpin.system.git.snapshot_store import SnapshotStore
from shearpin.system.workspace import file_scan, folder_watch
from shearpin.system.workspace.checkout import Checkout
from shearpin.system.workspace.folder_watch import can_watch

FILES = ["top", "a/x", "a/b/y", "c/*", "new/deep/z", "out/built", "a/n.log", "a/__pycache__/m.pyc"]


@pytest.fixture
def watched(project, monkeypatch):
    if not can_watch(project.work):
        pytest.skip(f"no folder can be watched on this file system of {sys.platform}")
    monkeypatch.setattr(file_scan, "_MIN_INDEX_BYTES_TO_WATCH", 0)
    repo = Repository(project.commit(dict.fromkeys(FILES[:4], "0") | {".gitignore": "out/\n*.log\n"}).root)
    store = SnapshotStore.create(project.base / "store", repo)
    checkout = Checkout(store, project.work / "w", project.work / "w.index")
    checkout.move(store.take_baseline(repo, repo.read_status(), repo.head()))
    return checkout


def scan_in_full(checkout):
    git = Git.for_private_directory(checkout.store.path, checkout.root, checkout.root.with_suffix(".index"))
    return file_scan.Scanner(checkout.store, git).scan()


def disturb(checkout, generator):
    root, name, text = checkout.root, generator.choice(FILES), str(generator.random())
    match generator.randrange(10):
        case 0:
            remove(root / name)
        case 1:
            remove(root / name.split("/")[0])
        case 2 if (root / "a").exists():
            (root / "a").rename(root / f"moved{text}")
        case 3 if (root / name).exists():
            (root / name).chmod(0o755)
        case 4:
            write(root, {".gitignore": generator.choice(["", "out/\n", "new/\n"])})
        case 5:
            generator.choice([checkout.store.exclude, checkout.store.stop_excluding])(["new"])
        case _:
            write(root, {name: text})


@pytest.mark.parametrize("seed", range(2))
def test_a_watched_scan_equals_a_full_one_whatever_was_done(watched, seed):
    generator, history = random.Random(seed), [watched.current_snapshot]
    for _ in range(30):
        disturb(watched, generator)
        assert watched._scanner.scan() == scan_in_full(watched)
        if generator.random() < 0.4:
            history.append(watched.take_snapshot("turn").snapshot)
        elif generator.random() < 0.3:
            watched.move(generator.choice(history))


def write_through_memory(root):
    with open(root / "a/x", "r+b") as file, mmap.mmap(file.fileno(), 1) as memory:
        memory[0:1] = b"1"


def write_through_link(root):
    os.link(root / "a/x", root / "link.log")
    (root / "link.log").write_text("changed")


def write_through_outside_link(root):
    os.link(root / "a/x", root.with_name("outside"))
    root.with_name("outside").write_text("changed")


def write_through_removed_link(root):
    write_through_link(root)
    (root / "link.log").unlink()


def overflow_the_queue(root):
    for number in range(int(Path("/proc/sys/fs/inotify/max_queued_events").read_text()) + 1):
        os.utime(root / FILES[number % 2 * 2])
    write(root, {"a/x": "changed"})


def replace_root(root):
    root.rename(root.with_name("old"))
    write(root, {"a/x": "changed"})


@pytest.mark.parametrize(
    "change",
    [
        write_through_memory,
        write_through_link,
        write_through_outside_link,
        write_through_removed_link,
        overflow_the_queue,
        replace_root,
    ],
)
def test_a_write_is_seen_that_does_not_name_the_file(watched, change):
    change(watched.root)
    assert "a/x" in [change.path for change in watched.take_snapshot("turn").changes]


def test_a_file_that_git_has_replaced_is_watched_again(watched):
    first = watched.current_snapshot
    write(watched.root, {"a/x": "1"})
    watched.take_snapshot("turn")
    watched.move(first)
    watched.list_untracked()
    write_through_outside_link(watched.root)
    watched.move(first)
    assert (watched.root / "a/x").read_text() == "0"


def test_a_failed_scan_loses_nothing(watched):
    (watched.root / "a/b").rename(watched.root / "a/moved")
    with mock.patch.object(watched._scanner, "_git_runners", iter(())), pytest.raises(StopIteration):
        watched.list_untracked()
    assert watched.list_untracked() == ["a/moved/y"]


def test_every_file_is_scanned_once_the_watches_run_out(watched, monkeypatch):
    write(watched.root.parent, {"allowance": "8"})
    monkeypatch.setattr(folder_watch, "_WATCH_LIMIT_FILE", watched.root.with_name("allowance"))
    remove(watched.root / "c")
    watched.take_snapshot("turn")
    write_through_outside_link(watched.root)
    assert watched._scanner._watch is None
    assert [change.path for change in watched.take_snapshot("turn").changes] == ["a/x"]


def test_git_looks_only_at_what_was_touched(watched, monkeypatch):
    calls, call = [], Git.__call__
    monkeypatch.setattr(
        Git, "__call__", lambda git, *args, **keys: calls.append(args) or call(git, *args, **keys)
    )
    assert (watched.list_untracked(), calls) == ([], [])
    write(watched.root, {"a/new": "0"})
    assert watched.list_untracked() == ["a/new"]
    assert calls[0][-2:] == ("--", "a/new")
