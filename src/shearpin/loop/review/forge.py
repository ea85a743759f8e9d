"""Pushing one branch and opening a draft for it. Nothing here can merge, force, prompt or outlast its limit."""

import re
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from shearpin.core.errors import MachineError
from shearpin.core.text import one_line
from shearpin.system.git import remotes
from shearpin.system.git.fetch import ONLY_OBJECTS
from shearpin.system.git.remotes import PushTarget
from shearpin.system.git.repository import Repository
from shearpin.system.process.keeper import Keeper
from shearpin.system.process.output_capture import OutputCapture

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
_OUTPUT_LIMIT = 50_000_000
"""Bytes. A remote's list of branches and tags must fit."""
_USUAL_BRANCHES = ("refs/heads/main", "refs/heads/master")
_SSH_ONLY_HOSTS = {"ssh.github.com": "github.com", "altssh.gitlab.com": "gitlab.com"}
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
    target: PushTarget
    keeper: Keeper
    env: Mapping[str, str]

    @property
    def client(self) -> str:
        """`gh` or `glab`: by the remote's host if that tells, or else by what is installed."""
        host = self._on_real_host.host
        if "github" in host or "gitlab" in host:
            return "gh" if "github" in host else "glab"
        order = ("glab", "gh") if (self.repo.root / ".gitlab-ci.yml").exists() else ("gh", "glab")
        return next((name for name in order if self.has(name)), order[0])

    def has(self, program: str) -> bool:
        return shutil.which(program, path=self.env.get("PATH")) is not None

    def unpushed(self, commit: str) -> list[str]:
        """This commit and its ancestors that the remote lacks, newest first.

        The remote is asked, since a branch that was last fetched from it may since have been deleted or rewritten.
        """
        source = self._push_address()
        listing = self._run("git ls-remote", ["git", "ls-remote", "--heads", "--tags", "--", source])
        tips = {name: tip for tip, name in re.findall(r"^([0-9a-f]+)\t(refs/\S+)$", listing, re.MULTILINE)}
        known = self.repo.present(list(tips.values()))
        lacking = remotes.unpushed(self.repo, commit, known)
        likely = {*remotes.tracked_branches(self.repo, self.target.remote), *_USUAL_BRANCHES}
        unknown = {tip for name, tip in tips.items() if name in likely} - known
        if not lacking or not unknown:
            return lacking
        # Others have pushed since the last fetch, perhaps on top of this very commit.
        self._run("git fetch", ["git", "fetch", *ONLY_OBJECTS, "--", source, *sorted(unknown)])
        return remotes.unpushed(self.repo, commit, known | unknown)

    def push(self, commit: str, branch: str) -> None:
        for name, args in pushing(self.repo, self.target.remote, commit, f"refs/heads/{branch}", "-q"):
            self._run(name, ["git", *args])

    def open_draft(self, branch: str, title: str, body: str) -> str:
        """Returns its address, or "" if the client does not say. A draft that is already open will do."""
        client, target = self.client, self._on_real_host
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
            # For glab, `--repo` only names where the draft goes. It would look for the branch in a fork.
            if client == "glab":
                argv += ["--head", target.url]
        addresses = _ADDRESS.findall(self._run(client, argv, harmless="already exists"))
        return addresses[-1] if addresses else ""

    @cached_property
    def _on_real_host(self) -> PushTarget:
        """The target, with an SSH alias replaced by its host. The clients take `--repo` as it is written."""
        alias = self.target.ssh_host
        if alias is None or not self.has("ssh"):
            return self.target
        try:
            settings = self._run("ssh", ["ssh", "-G", "--", alias])
        except MachineError:
            return self.target
        # An address in place of a name is a tunnel or a private route, and not where the forge's API is.
        found = re.search(r"^hostname ([\w.-]+\.[A-Za-z][\w-]*)$", settings, re.MULTILINE)
        if not found:
            return self.target
        return self.target.on_host(_SSH_ONLY_HOSTS.get(found[1], found[1]))

    def _push_address(self) -> str:
        """The remote's name or, if it is pushed to at another URL than it is fetched from, that URL."""
        remote = self.target.remote
        fetch_url = self.repo.git.text("remote", "get-url", "--", remote)
        push_url = self.repo.git.text("remote", "get-url", "--push", "--", remote)
        return remote if push_url == fetch_url else push_url

    def _run(self, name: str, argv: list[str], harmless: str | None = None) -> str:
        output = OutputCapture(_OUTPUT_LIMIT)
        env = {**self.env, **UNATTENDED}
        ended = self.keeper.run(argv, cwd=self.repo.root, env=env, timeout=TIME_LIMIT, stdout=output)
        text = re.sub(r"(?m)^hint: .*|(?<=://)[^\s/@]+@", "", output.text())
        if ended.cut:
            why = f"gave no answer in {TIME_LIMIT:g} seconds" if ended.cut == "timed out" else "was stopped"
            raise MachineError(f"{name} {why}")
        if ended.status and not (harmless and harmless in text):
            raise MachineError(f"{name} failed: {one_line(text, 100_000) or f'status {ended.status}'}")
        return text
