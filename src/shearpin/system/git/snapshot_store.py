"""A run's private git directory, which holds its snapshots and the baseline's ignore rules."""

import os
import re
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

from shearpin.core.events import Snapshot
from shearpin.system.git import filters, ignore_rules
from shearpin.system.git.repository import Repository, WorkingTreeStatus
from shearpin.system.git.runner import Git, IndexListing, joined

# The user's settings that decide how a file on disk becomes a blob, and who the author is.
_INHERITED = re.compile(r"core\.(autocrlf|eol|filemode)|user\.(name|email)")
_OWN = {
    "user.name": "Shearpin",
    "user.email": "shearpin@localhost",
    "core.bare": "false",
    "core.safecrlf": "false",
    "core.quotePath": "false",
    "core.attributesFile": "/dev/null",
    "core.excludesFile": "/dev/null",
    # The journal names these objects, so they must reach the disk first.
    "core.fsync": "loose-object",
    "core.fsyncMethod": "batch",
}


@dataclass(frozen=True)
class ChangedFile:
    """One file in a diff. A hash and a mode are empty where the file does not exist."""

    path: str
    old: str
    new: str
    old_mode: str
    new_mode: str


@dataclass(frozen=True)
class TreeEntry:
    mode: str
    blob: str


@dataclass(frozen=True)
class SnapshotStore:
    path: Path

    @classmethod
    def create(cls, path: Path, repo: Repository) -> "SnapshotStore":
        # A local clone links the objects, so it is quick, and it outlives the user's `git gc`.
        repo.git("clone", "--quiet", "--bare", "--template=", "--", repo.root, path)
        store = cls(path)
        settings = _OWN | {k: v for k, v in repo.settings.items() if _INHERITED.fullmatch(k) and v}
        settings |= filters.settings(repo)
        with open(path / "config", "ab") as config:
            config.write(os.fsencode("".join(_stanza(key, value) for key, value in settings.items())))
        if pointers := filters.lfs_pointers(repo):
            store.lfs_exclusions.write_bytes(os.fsencode(_stanza("lfs.fetchexclude", ",".join(pointers))))
        (path / "info").mkdir(exist_ok=True)
        (path / "info/exclude").write_bytes(repo.rules("ignore"))
        (path / "info/attributes").write_bytes(repo.rules("attributes"))
        # Checkouts get the user's refs, for checks that ask for `git describe` or `origin/main`.
        refs = ("refs/heads", "refs/tags", "refs/remotes")
        (path / "user-refs").write_bytes(repo.git("for-each-ref", "--format=%(objectname) %(refname)", *refs))
        return store

    @cached_property
    def git(self) -> Git:
        return Git.private(self.path)

    @property
    def lfs_exclusions(self) -> Path:
        """Settings under which LFS does not look for the objects of the user's HEAD that they never downloaded."""
        return self.path / "lfs-exclusions"

    def snapshot_of(self, ref: str) -> Snapshot:
        commit, tree = self.git.text("rev-parse", ref, f"{ref}^{{tree}}").split()
        return Snapshot(commit=commit, tree=tree)

    def take_baseline(
        self, repo: Repository, survey: WorkingTreeStatus, head: str, leave_out: Iterable[str | Path] = ()
    ) -> Snapshot:
        """The user's files as they are: HEAD itself, or a commit of their uncommitted work on top of it.

        The files in `leave_out`, absolute or from the root, stay as `head` has them, or absent.
        """
        left = {name for path in leave_out for name in repo.names(path)}
        committed = self.snapshot_of(head)
        index = self.path / "baseline-index"
        git = Git.private(self.path, repo.root, index)
        git("read-tree", head)
        if removed := [path for path in survey.removed if path not in left]:
            git("update-index", "--force-remove", "-z", "--stdin", stdin=joined(removed))
        git.stage(path for path in survey.changed if path not in left and not ignore_rules.is_cache(path))
        if present := [path for path in survey.submodules if (repo.root / path / ".git").exists()]:
            git("update-index", "--add", "-z", "--stdin", stdin=joined(present))
        tree = git.text("write-tree")
        for path in (*git.fields("ls-files", "-z", "--", ":(glob)**/.gitignore"), *survey.ignored):
            if os.path.basename(path) == ".gitignore" and (repo.root / path).is_file():
                (self._rules / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(repo.root / path, self._rules / path)
        self._rules.mkdir(exist_ok=True)
        index.unlink()
        if tree == committed.tree:
            return committed
        return self.commit(tree, head, "Uncommitted work at the start of the run")

    def exclude(self, paths: Iterable[str]) -> None:
        """Keep these paths out of every later snapshot."""
        with open(self.path / "info/exclude", "ab") as file:
            file.writelines(os.fsencode(ignore_rules.literal(path)) + b"\n" for path in paths)

    def ignored_at_baseline(self, paths: list[str]) -> set[str]:
        """Which of these the baseline's rules ignore. An agent may add to those rules, but not lift them."""
        return ignored(Git.private(self.path, self._rules), paths)

    def commit(self, tree: str, parent: str, message: str) -> Snapshot:
        commit = self.git.text("commit-tree", tree, "-p", parent, stdin=message.encode(errors="replace"))
        return Snapshot(commit=commit, tree=tree)

    def overlay(self, snapshot: Snapshot, files: Mapping[str, str | TreeEntry | None]) -> Snapshot:
        """A scratch snapshot: another one, with some files rewritten, replaced or (None) removed."""
        if not files:
            return snapshot
        (index := self.path / "scratch-index").with_suffix(".lock").unlink(missing_ok=True)
        git = Git.private(self.path, self.path, index)
        git("read-tree", snapshot.tree)
        executable = set(IndexListing(git).paths("100755"))
        lines = []
        for path, file in sorted(files.items(), key=lambda item: item[1] is not None):
            if isinstance(file, str):
                blob = git.text("hash-object", "-w", "--stdin", stdin=file.encode(errors="replace"))
                file = TreeEntry("100755" if path in executable else "100644", blob)
            lines.append(
                f"{file.mode} {file.blob}\t{path}" if file else f"0 {'0' * len(snapshot.tree)}\t{path}"
            )
        git("update-index", "-z", "--index-info", stdin=joined(lines))
        return self.commit(git.text("write-tree"), snapshot.commit, "A trial")

    def changes(self, old: str, new: str) -> list[ChangedFile]:
        """The files that differ between two trees, which are named by hash and never by a ref."""
        return [] if old == new else list(_changes(self, old, new))

    def blob(self, name: str) -> bytes:
        return self.git("cat-file", "blob", name) if name else b""

    def diff(self, old: str, new: str, *options: str) -> bytes:
        return self.git("diff-tree", "-r", "--no-ext-diff", "--no-textconv", *options, old, new)

    @property
    def _rules(self) -> Path:
        return self.path / "baseline-ignores"


# The snapshot, the judge's checkout and `setup` each ask what a turn changed.
@lru_cache(4)
def _changes(store: SnapshotStore, old: str, new: str) -> list[ChangedFile]:
    fields = store.git.fields("diff-tree", "-r", "-z", "--no-renames", old, new)
    rows = ([word if word.strip("0") else "" for word in meta[1:].split()] for meta in fields[::2])
    return [ChangedFile(path, *row[2:4], *row[:2]) for row, path in zip(rows, fields[1::2], strict=True)]


def ignored(git: Git, paths: list[str]) -> set[str]:
    if not paths:
        return set()
    # The `./` keeps a name that starts with a colon from being read as pathspec magic.
    asked = joined(f"./{path}" for path in paths)
    return {
        path[2:] for path in git.fields("check-ignore", "--no-index", "-z", "--stdin", stdin=asked, ok=(0, 1))
    }


def _stanza(key: str, value: str) -> str:
    def quoted(text: str) -> str:
        return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'

    section, *middle, name = key.split(".")
    return f"[{section}{' ' + quoted('.'.join(middle)) if middle else ''}]\n\t{name} = {quoted(value)}\n"
