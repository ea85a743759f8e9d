"""Pushing one branch and opening a draft for it. Nothing here can merge, force, prompt or outlast its limit."""

import re
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from shearpin.core.errors import MachineError
from shearpin.core.text import one_line
from shearpin.system.capture import Capture
from shearpin.system.keeper import Keeper
from shearpin.system.remotes import Target
from shearpin.system.repository import Repository

TIME_LIMIT = 60.0
"""Seconds for each command."""
UNATTENDED = {
    "GIT_TERMINAL_PROMPT": "0",
    "GCM_INTERACTIVE": "never",
    "SSH_ASKPASS": "",
    "SSH_ASKPASS_REQUIRE": "never",
    "GH_PROMPT_DISABLED": "1",
    "GH_NO_UPDATE_NOTIFIER": "1",
    "GLAB_NO_PROMPT": "1",
    "GLAB_CHECK_UPDATE": "false",
    "NO_COLOR": "1",
}
# The user's settings could widen a push, and a push option can make GitLab merge.
_NARROW = ("core.hooksPath=/dev/null", "push.pushOption=")
_ONLY_THE_BRANCH = ("--no-follow-tags", "--no-signed", "--recurse-submodules=no")
_ADDRESS = re.compile(r"https?://[\w.:-]+/[\w./~%-]+/\d+\b")


def pushing(
    repo: Repository, remote: str, commit: str, ref: str, *options: str
) -> Iterator[tuple[str, list[str]]]:
    """The name and the arguments of each git command that pushes one ref, and nothing else."""
    narrow = [word for each in (*_NARROW, f"remote.{remote}.mirror=false") for word in ("-c", each)]
    # Its hook would have done this. The commit is of no use without its large files.
    if any((repo.git_dir / "lfs/objects").glob("*/*/*")):
        yield "git lfs push", [*narrow, "lfs", "push", remote, commit]
    yield "git push", [*narrow, "push", *options, *_ONLY_THE_BRANCH, "--", remote, f"{commit}:{ref}"]


@dataclass(frozen=True)
class Forge:
    repo: Repository
    target: Target
    keeper: Keeper
    env: Mapping[str, str]

    @property
    def client(self) -> str:
        """`gh` or `glab`: by the remote's host if that tells, or else by what is installed."""
        host = self.target.host
        if "github" in host or "gitlab" in host:
            return "gh" if "github" in host else "glab"
        order = ("glab", "gh") if (self.repo.root / ".gitlab-ci.yml").exists() else ("gh", "glab")
        return next((name for name in order if self.has(name)), order[0])

    def has(self, program: str) -> bool:
        return shutil.which(program, path=self.env.get("PATH")) is not None

    def push(self, commit: str, branch: str) -> None:
        for name, args in pushing(self.repo, self.target.remote, commit, f"refs/heads/{branch}", "-q"):
            self._run(name, ["git", *args])

    def open_draft(self, branch: str, title: str, body: str) -> str:
        """Returns its address, or "" if the client does not say. A draft that is already open will do."""
        client, target = self.client, self.target
        if client == "gh":
            argv = ["gh", "pr", "create", "--draft", "--head", branch, "--title", title, "--body", body]
        else:
            argv = ["glab", "mr", "create", "--draft", "--yes", "--source-branch", branch, "--title", title]
            argv += ["--description", body]
        if target.branch:
            argv += ["--base" if client == "gh" else "--target-branch", target.branch]
        # Given a choice, each would take a remote that is named `upstream`, where the branch is not.
        if target.host and not target.alone:
            argv += ["--repo", target.url]
        addresses = _ADDRESS.findall(self._run(client, argv, harmless="already exists"))
        return addresses[-1] if addresses else ""

    def _run(self, name: str, argv: list[str], harmless: str | None = None) -> str:
        output = Capture(100_000)
        env = {**self.env, **UNATTENDED}
        ended = self.keeper.run(argv, cwd=self.repo.root, env=env, timeout=TIME_LIMIT, stdout=output)
        text = re.sub(r"(?m)^hint: .*|(?<=://)[^\s/@]+@", "", output.text())
        if ended.cut:
            why = f"gave no answer in {TIME_LIMIT:g} seconds" if ended.cut == "timed out" else "was stopped"
            raise MachineError(f"{name} {why}")
        if ended.status and not (harmless and harmless in text):
            raise MachineError(f"{name} failed: {one_line(text, 100_000) or f'status {ended.status}'}")
        return text
