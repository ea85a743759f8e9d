"""This module replaces many of the user's files as one step, which can be undone until the acceptance is recorded.

1. The list of swaps is saved in the run's folder.
2. Each new file is copied beside its destination, under a hidden name. A full disk or a read-only folder fails here.
3. Each old file is renamed to another hidden name, and the new one is renamed to its destination.
4. The caller records the acceptance in the journal. From that moment, the replacement is final.
5. `finish_or_undo` deletes the old files if the acceptance was recorded, and otherwise renames them back.
   Neither needs free space.

If this process is killed, a watcher process does step 5. After a power cut, the next `accept` or `reject` does it.
"""

import hashlib
import os
import shutil
import signal
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from shearpin.core.errors import MachineError
from shearpin.core.record import Record
from shearpin.loop.review.accept.new_files import NewFiles
from shearpin.system import versioned_records
from shearpin.system.files import is_folder, remove, walk, write_durably

_VERSION = 1
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)

Stamp = tuple[int, int, int] | None
"""A file's inode, size and time of last change, or None where there is no file."""


class Swap(Record):
    """A file, a link or a whole folder that is added, replaced or deleted."""

    path: str
    """The path from the root of the repository."""
    hidden: str
    """An absolute path beside `path`. The two versions are kept there, with the suffixes `.new` and `.old`."""
    digest: str | None
    """The digest of the new version, or None for a deletion."""
    is_added: bool
    """True if the user had nothing at this path."""

    @property
    def new(self) -> Path:
        return Path(f"{self.hidden}.new")

    @property
    def old(self) -> Path:
        return Path(f"{self.hidden}.old")


class Replacement(Record):
    root: str
    swaps: list[Swap]
    copies: str
    """The folder for backups of the user's files that hold more than git stores, because of a git clean filter."""


def take_stamps(root: Path, paths: Iterable[str]) -> dict[str, Stamp]:
    return {path: _take_stamp(root / path) for path in paths}


def replace(
    root: Path, files: NewFiles, old_stamps: Mapping[str, Stamp], copies: Path, plan_file: Path
) -> None:
    """Do steps 1 to 3. `old_stamps` are from before the merge. The caller must then call `finish_or_undo`."""
    swaps = [_make_swap(root, files.folder, path) for path in _list_swapped_paths(root, files)]
    plan = Replacement(root=str(root), swaps=swaps, copies=str(copies))
    write_durably(plan_file, versioned_records.dump(plan, "accept", _VERSION))
    # Back up each file from which a clean filter strips something, whether or not its new version has that part.
    for path in (*files.with_stripped_content, *files.without_stripped_content):
        (copies / path).parent.mkdir(parents=True, exist_ok=True)
        _copy_durably(root / path, copies / path)
    for swap in swaps:
        with _name_file_in_errors(swap.path):
            _copy_to_hidden_name(swap, files.folder / swap.path, root / swap.path)
    for change in files.changes:
        if _take_stamp(root / change.path) != old_stamps[change.path]:
            raise MachineError(f"{change.path} was saved while it was being merged")
    for swap in swaps:
        with _name_file_in_errors(swap.path):
            if os.path.lexists(root / swap.path):
                os.rename(root / swap.path, swap.old)
            if swap.digest:
                os.rename(swap.new, root / swap.path)


def finish_or_undo(plan_file: Path, is_accepted: Callable[[], bool]) -> None:
    """Do step 5, if a replacement is waiting for it. It is safe to do again after an interruption."""
    if not plan_file.exists():
        return
    plan = versioned_records.load(Replacement, plan_file.read_bytes(), "accept", _VERSION, plan_file)
    if is_accepted():
        _finish(plan)
    else:
        _undo(plan)
    plan_file.unlink()


@contextmanager
def finish_or_undo_afterwards(plan_file: Path, is_accepted: Callable[[], bool]) -> Iterator[None]:
    """Do step 5 when the block ends. A forked watcher process does it if this process is killed first."""
    read_end, write_end = os.pipe()
    # Defer Ctrl-C and similar signals until step 5 is done.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
    try:
        watcher = os.fork()
        if watcher == 0:
            _finish_or_undo_if_parent_dies(read_end, write_end, plan_file, is_accepted)
        try:
            # Give the watcher a process group of its own, so that it survives a kill of this process's group.
            os.setpgid(watcher, watcher)
            yield
        finally:
            try:
                finish_or_undo(plan_file, is_accepted)
            finally:
                os.kill(watcher, signal.SIGKILL)
                os.waitpid(watcher, 0)
    finally:
        os.close(read_end)
        os.close(write_end)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _finish_or_undo_if_parent_dies(
    read_end: int, write_end: int, plan_file: Path, is_accepted: Callable[[], bool]
) -> None:
    """Run in the watcher process: wait until the parent's end of the pipe closes, and then do step 5.

    The watcher shares its parent's locks, so no other `accept` starts before it is done.
    """
    try:
        os.close(write_end)
        os.read(read_end, 1)
        finish_or_undo(plan_file, is_accepted)
    finally:
        os._exit(0)


def _list_swapped_paths(root: Path, files: NewFiles) -> list[str]:
    """Return the changed paths. For a folder that is new or replaced, return the folder and not its contents."""
    outermost = {_find_first_non_folder(root, Path(change.path)) for change in files.changes}
    return sorted(str(path) for path in outermost if outermost.isdisjoint(path.parents))


def _find_first_non_folder(root: Path, path: Path) -> Path:
    """Return the outermost parent of `path` that is not a folder on the disk, or else `path` itself."""
    return next((parent for parent in reversed(path.parents) if not is_folder(root / parent)), path)


def _make_swap(root: Path, new_folder: Path, path: str) -> Swap:
    hidden = (root / path).with_name(f".shearpin-{os.urandom(8).hex()}")
    is_added = not os.path.lexists(root / path)
    return Swap(path=path, hidden=str(hidden), digest=_compute_digest(new_folder / path), is_added=is_added)


def _copy_to_hidden_name(swap: Swap, source: Path, users_file: Path) -> None:
    if swap.digest is None:
        return
    for inner in walk(source):
        _copy_durably(inner, Path(f"{swap.new}{str(inner).removeprefix(str(source))}"))
    if users_file.is_file() and not users_file.is_symlink():
        # If Shearpin runs as root, the copy belongs to root, so give it the original file's owner. Only root
        # is allowed to change an owner, so ignore a failure.
        with suppress(OSError):
            os.lchown(swap.new, users_file.stat().st_uid, users_file.stat().st_gid)


def _copy_durably(source: Path, copy: Path) -> None:
    """Copy a link, a file, or a folder without its contents."""
    if source.is_symlink():
        copy.symlink_to(os.readlink(source))
    elif source.is_dir():
        copy.mkdir()
    else:
        with open(source, "rb") as old, open(copy, "wb") as new:
            shutil.copymode(source, copy)
            shutil.copyfileobj(old, new)
            new.flush()
            os.fsync(new.fileno())


def _finish(plan: Replacement) -> None:
    for swap in plan.swaps:
        remove(swap.old)
    for swap in plan.swaps:
        if swap.digest is None:
            _remove_empty_parents(Path(plan.root), swap.path)


def _undo(plan: Replacement) -> None:
    for swap in reversed(plan.swaps):
        _swap_back(swap, Path(plan.root, swap.path))
        remove(swap.new)
    remove(Path(plan.copies))


def _swap_back(swap: Swap, destination: Path) -> None:
    """Undo one swap, however far it got. Remove the new version only if the user has not edited it."""
    is_moved_aside = os.path.lexists(swap.old)
    if swap.digest and (is_moved_aside or swap.is_added) and _compute_digest(destination) == swap.digest:
        remove(destination)
    if not is_moved_aside:
        return
    if os.path.lexists(destination):
        # The user has edited the new version since a power cut. Keep the edited file, and restore the
        # original under another name.
        random_suffix = swap.hidden[-5:]
        destination = destination.with_name(f"{destination.name}.before-accept{random_suffix}")
    os.rename(swap.old, destination)


def _remove_empty_parents(root: Path, path: str) -> None:
    """Remove the folders that a deletion left empty. Like git, spare the folder that the user's shell is in."""
    with suppress(OSError):
        for parent in Path(path).parents[:-1]:
            if root / parent == Path.cwd():
                return
            (root / parent).rmdir()


def _compute_digest(path: Path) -> str | None:
    """Return a digest of a file, a link, or a folder with all that is in it. Return None if the path does not exist."""
    if not os.path.lexists(path):
        return None
    entries = [(str(inner).removeprefix(str(path)), _describe_content(inner)) for inner in walk(path)]
    return hashlib.sha256(ascii(entries).encode()).hexdigest()


def _describe_content(path: Path) -> str:
    if path.is_symlink():
        return f"link to {os.readlink(path)}"
    if not path.is_file():
        return "no file"
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _take_stamp(path: Path) -> Stamp:
    try:
        status = path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    return status.st_ino, status.st_size, status.st_ctime_ns


@contextmanager
def _name_file_in_errors(path: str) -> Iterator[None]:
    """Name the user's file in an error, in place of the hidden one beside it."""
    try:
        yield
    except OSError as error:
        raise MachineError(f"{path} cannot be written: {error.strerror}") from None
