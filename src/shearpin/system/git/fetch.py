"""This module finds the commit that a ref names now, and fetches that commit if the ref is on a remote.

Fetching adds objects to the user's repository, but moves no ref.
"""

import re
from collections.abc import Callable, Sequence

from shearpin.core.errors import MachineError, UsageError
from shearpin.core.text import one_line
from shearpin.system.git import remotes
from shearpin.system.git.repository import Repository

Runner = Callable[[Sequence[str]], tuple[int | None, str]]
"""A function that runs a command and returns its exit status and output. A stop or a time limit can end the command."""

# With these options, `git fetch` adds objects to the repository and changes nothing else in it.
OBJECTS_ONLY_OPTIONS = (
    "--quiet",
    "--no-tags",
    "--no-prune",
    "--no-write-fetch-head",
    "--no-auto-gc",
    "--no-recurse-submodules",
)


def fetch_latest_commit(repo: Repository, ref: str, previous_commit: str | None, run: Runner) -> str:
    """Return the commit that `ref` names now.

    `previous_commit` is the commit that was fetched last time. No ref points to that commit, so git would not
    tell the remote that we have it, and the remote would send its history again. This function prevents that.
    """
    remote_ref = remotes.split_remote_ref(repo, ref)
    if remote_ref is None:
        if commit := repo.resolve(ref):
            return commit
        raise UsageError(
            f'repeat.ref: there is no {one_line(ref)!r} here; a remote branch is like "origin/main"'
        )
    remote, name = remote_ref

    def run_git(*args: str) -> str:
        status, output = run(["git", "-C", str(repo.root), *args])
        if status != 0:
            reason = "it timed out" if status is None else one_line(output, 300)
            raise MachineError(f"could not fetch {one_line(ref)}: {reason}")
        return output

    match = re.search(rf"^([0-9a-f]+)\t{re.escape(name)}$", run_git("ls-remote", "--", remote, name), re.M)
    if not match:
        raise MachineError(f"could not fetch {one_line(ref)}: {remote} has no {one_line(name)}")
    latest_commit = match[1]
    tips = []
    if previous_commit and repo.resolve(previous_commit):
        # With `--negotiation-tip`, git tells the remote only about the named commits. So name all of the refs
        # too.
        tips = [previous_commit, "refs/*"]
    tip_options = [f"--negotiation-tip={tip}" for tip in tips]
    run_git("fetch", *OBJECTS_ONLY_OPTIONS, *tip_options, "--", remote, latest_commit)
    return latest_commit
