"""The commit that a ref names now. Fetching it adds objects to the user's repository, and moves no ref."""

import re
from collections.abc import Callable, Sequence

from shearpin.core.errors import MachineError, UsageError
from shearpin.core.text import one_line
from shearpin.system.git import remotes
from shearpin.system.git.repository import Repository

Runner = Callable[[Sequence[str]], tuple[int | None, str]]
"""Runs a command that a stop or a time limit can cut, and gives its exit status and its output."""
ONLY_OBJECTS = (
    "--quiet",
    "--no-tags",
    "--no-prune",
    "--no-write-fetch-head",
    "--no-auto-gc",
    "--no-recurse-submodules",
)


def latest(repo: Repository, ref: str, known: str | None, run: Runner) -> str:
    """`known` is the commit that was fetched last time, which saves fetching its history again."""
    if (place := remotes.on_remote(repo, ref)) is None:
        if commit := repo.resolve(ref):
            return commit
        raise UsageError(
            f'repeat.ref: there is no {one_line(ref)!r} here; a remote branch is like "origin/main"'
        )
    remote, name = place

    def git(*args: str) -> str:
        status, output = run(["git", "-C", str(repo.root), *args])
        if status != 0:
            why = "it timed out" if status is None else one_line(output, 300)
            raise MachineError(f"could not fetch {one_line(ref)}: {why}")
        return output

    found = re.search(rf"^([0-9a-f]+)\t{re.escape(name)}$", git("ls-remote", "--", remote, name), re.M)
    if not found:
        raise MachineError(f"could not fetch {one_line(ref)}: {remote} has no {one_line(name)}")
    tips = [known, "refs/*"] if known and repo.resolve(known) else []
    git("fetch", *ONLY_OBJECTS, *(f"--negotiation-tip={tip}" for tip in tips), "--", remote, found[1])
    return found[1]
