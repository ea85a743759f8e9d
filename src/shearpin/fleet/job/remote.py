"""Clone from and push to a repository's remote, with the worker's own credentials and never a prompt or a force."""

import os
import re
import time
from collections.abc import Sequence
from pathlib import Path

from shearpin.core.errors import MachineError, StoppedError
from shearpin.core.text import one_line
from shearpin.loop.review.forge import NO_PROMPT_VARIABLES, list_push_commands
from shearpin.loop.stop_signals import StopFinder
from shearpin.system.git.repository import Repository
from shearpin.system.process.keeper import Keeper
from shearpin.system.process.output_capture import OutputCapture

CLONE_TIMEOUT = 1800.0
"""The limit in seconds for a clone, and for every other command that a stop may interrupt."""
PUSH_TIMEOUT = 300.0
"""The limit in seconds for a command that a stop may not interrupt, such as a push."""
PUSH_RETRY_PAUSES = (1.0, 4.0, 15.0, 40.0)
"""The seconds between tries of a push. Work that was paid for is worth a minute's wait for its remote."""


class RemoteFailedError(MachineError):
    """The remote failed, or refused."""


class RefMovedError(MachineError):
    """The remote's ref has a commit that this clone does not know, because someone else has pushed."""


class Remote:
    def __init__(self, url: str, folder: Path, keeper: Keeper, stop: StopFinder) -> None:
        self._url, self._keeper, self._stop = url, keeper, stop
        # Name the clone's folder after the repository, because some tools take the project's name from its folder.
        name = re.split(r"[/:]", url.rstrip("/").removesuffix(".git").rstrip("/"))[-1]
        self.repo = Repository(folder / (name.lstrip(".") or "project"))

    def clone(self) -> None:
        # Without `--no-local`, a clone of a folder would share that folder's files, including objects on no branch.
        options = ("--quiet", "--no-local", "--origin=origin")
        self._run_git(
            "clone", ["clone", *options, "--", self._url, str(self.repo.root)], self.repo.root.parent
        )
        if not self.repo.resolve("HEAD"):
            branch = one_line(self.repo.git.text("symbolic-ref", "--short", "HEAD"))
            raise MachineError(f"the repository has no commit on its default branch, {branch}")

    def check_out(self, commit: str) -> None:
        """Move the default branch to a commit.

        The clone stays on that branch, so that a draft pull request can name the branch as its base.
        """
        if commit != self.repo.head():
            self._run_git("check out", ["reset", "--quiet", "--hard", commit])
        if (self.repo.root / ".gitmodules").exists():
            self._run_git(
                "fetch the submodules of", ["submodule", "--quiet", "update", "--init", "--recursive"]
            )

    def fetch(self, ref: str) -> str | None:
        """Fetch a ref and return its commit, or None if the remote has no such ref."""
        # Fetch by a pattern (`*`), so that a missing ref is not an error.
        self._run_git("fetch from", ["fetch", "--quiet", "--no-tags", "origin", f"+{ref}*:{ref}*"])
        return self.repo.resolve(ref)

    def has_commit(self, branch: str, commit: str) -> bool:
        """Return whether the remote's branch had this commit when the repository was cloned."""
        tip = self.repo.resolve(f"refs/remotes/origin/{branch}")
        return tip is not None and not self.repo.git.text("rev-list", "-1", commit, f"^{tip}")

    def push(self, commit: str, ref: str, pauses: Sequence[float] = ()) -> None:
        """Push a commit to a ref. A push that gets no answer is tried again after each of `pauses`."""
        try:
            for _, args in list_push_commands(self.repo, "origin", commit, ref, "--porcelain"):
                self._run_git("push to", args, uninterruptible=True)
        except RemoteFailedError as error:
            if re.search(r"\[rejected\] \((fetch first|non-fast-forward)\)", str(error)):
                raise RefMovedError(f"someone else has moved {ref}") from None
            if not pauses or "[remote rejected]" in str(error) or self._stop():
                raise
            time.sleep(pauses[0])
            self.push(commit, ref, pauses[1:])

    def run(
        self, argv: Sequence[str], cwd: Path | None = None, uninterruptible: bool = False
    ) -> tuple[int | None, str]:
        """Run a command, and return its exit status and output. The status is None if the command timed out.

        A request to stop kills the command, unless it is `uninterruptible`, as a push is.
        """
        output = OutputCapture(limit=100_000)
        job_exit = self._keeper.run(
            argv,
            cwd=cwd or self.repo.root,
            env={**os.environ, **NO_PROMPT_VARIABLES, "LC_ALL": "C"},
            timeout=PUSH_TIMEOUT if uninterruptible else CLONE_TIMEOUT,
            stdout=output,
            cancel=lambda: not uninterruptible and self._stop(),
        )
        if job_exit.kill_reason == "cancelled":
            raise StoppedError("git was stopped")
        # Remove git's hints and progress lines, and any user name and password in a URL.
        return job_exit.status, re.sub(r"(?m)^(hint: .*|To .*|Done)$|(?<=://)[^\s/@]+@", "", output.text())

    def _run_git(
        self, verb: str, args: list[str], cwd: Path | None = None, uninterruptible: bool = False
    ) -> None:
        status, output = self.run(["git", *args], cwd, uninterruptible)
        if status is None:
            raise RemoteFailedError(f"cannot {verb} the repository: it gave no answer in time")
        if status != 0:
            raise RemoteFailedError(f"cannot {verb} the repository: {one_line(output, 600)}")
