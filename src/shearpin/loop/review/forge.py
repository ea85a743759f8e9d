"""This module pushes one branch, and opens or updates its draft pull request. It runs git, and `gh` or `glab`.

No command here can merge, force a push, prompt the user or run longer than `TIME_LIMIT`.
"""

import re
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from shearpin.core.errors import MachineError
from shearpin.core.lenient_json import JsonObject
from shearpin.core.text import one_line
from shearpin.system.git import remotes
from shearpin.system.git.fetch import OBJECTS_ONLY_OPTIONS
from shearpin.system.git.remotes import PushTarget
from shearpin.system.git.repository import Repository
from shearpin.system.process.keeper import Keeper
from shearpin.system.process.output_capture import OutputCapture

TIME_LIMIT = 60.0
"""The limit in seconds for each command."""
NO_PROMPT_VARIABLES = {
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
"""The variables that keep git, ssh, `gh` and `glab` from prompting the user or checking for updates."""
# Override the user's git settings that could make a push send more than the branch. Clear the push options
# too, because one of them makes GitLab merge.
_SAFE_PUSH_SETTINGS = ("core.hooksPath=/dev/null", "push.pushOption=")
_SAFE_PUSH_FLAGS = ("--no-follow-tags", "--no-signed", "--recurse-submodules=no")
_OUTPUT_LIMIT = 50_000_000
"""The limit in bytes. A remote's whole list of branches and tags must fit."""
_USUAL_BRANCHES = ("refs/heads/main", "refs/heads/master")
_SSH_ONLY_HOSTS = {"ssh.github.com": "github.com", "altssh.gitlab.com": "gitlab.com"}
"""The hosts that serve only SSH, each mapped to the host of the forge's API."""
_DRAFT_ADDRESS = re.compile(r"https?://[\w.:-]+/[\w./~%-]+/\d+\b")
"""The address of a pull request, such as `https://github.com/owner/repo/pull/12`."""


_ALREADY_EXISTS = "already exists"
"""Both clients say this when the branch has an open pull request."""


class OpenedDraft(NamedTuple):
    address: str
    """The address is empty if the client printed none."""
    is_new: bool


def _name_for_glab(draft: str) -> str:
    """Return the number at the end of a draft's address. A branch's name is returned as it is."""
    if _DRAFT_ADDRESS.fullmatch(draft):
        return draft.rpartition("/")[2]
    return draft


def list_push_commands(
    repo: Repository, remote: str, commit: str, ref: str, *options: str
) -> Iterator[tuple[str, list[str]]]:
    """Yield the name and the arguments of each git command that is needed to push one ref, and nothing else."""
    settings = []
    for setting in (*_SAFE_PUSH_SETTINGS, f"remote.{remote}.mirror=false"):
        settings += ["-c", setting]
    # Git LFS normally uploads large files from a pre-push hook. Hooks are off here, so upload them
    # explicitly. The commit is useless without them.
    if any((repo.git_dir / "lfs/objects").glob("*/*/*")):
        yield "git lfs push", [*settings, "lfs", "push", remote, commit]
    yield "git push", [*settings, "push", *options, *_SAFE_PUSH_FLAGS, "--", remote, f"{commit}:{ref}"]


@dataclass(frozen=True)
class Forge:
    """The remote that a run is pushed to, such as a repository on GitHub or GitLab."""

    repo: Repository
    target: PushTarget
    keeper: Keeper
    env: Mapping[str, str]

    @property
    def client(self) -> str:
        """The forge's command-line client, `gh` or `glab`.

        Choose by the remote's host name. If the name says nothing, choose by the project's CI file and by
        which client is installed.
        """
        host = self._resolved_target.host
        if "github" in host:
            return "gh"
        if "gitlab" in host:
            return "glab"
        preferred, other = "gh", "glab"
        if (self.repo.root / ".gitlab-ci.yml").exists():
            preferred, other = "glab", "gh"
        if self.is_installed(other) and not self.is_installed(preferred):
            return other
        return preferred

    def is_installed(self, program: str) -> bool:
        return shutil.which(program, path=self.env.get("PATH")) is not None

    def find_unpushed(self, commit: str) -> list[str]:
        """Return this commit and those of its ancestors that the remote lacks, newest first.

        This asks the remote itself, because a branch may have been deleted or rewritten since it was last fetched.
        """
        source = self._find_push_address()
        listing = self._run("git ls-remote", ["git", "ls-remote", "--heads", "--tags", "--", source])
        tips = {name: tip for tip, name in re.findall(r"^([0-9a-f]+)\t(refs/\S+)$", listing, re.MULTILINE)}
        local_tips = self.repo.select_present(list(tips.values()))
        unpushed = remotes.list_unpushed(self.repo, commit, local_tips)
        likely_branches = {*remotes.read_tracked_branches(self.repo, self.target.remote), *_USUAL_BRANCHES}
        unfetched_tips = {tip for name, tip in tips.items() if name in likely_branches} - local_tips
        if not unpushed or not unfetched_tips:
            return unpushed
        # Fetch what others have pushed since the last fetch, because it may be built on this very commit.
        self._run("git fetch", ["git", "fetch", *OBJECTS_ONLY_OPTIONS, "--", source, *sorted(unfetched_tips)])
        return remotes.list_unpushed(self.repo, commit, local_tips | unfetched_tips)

    def push(self, commit: str, branch: str) -> None:
        for name, args in list_push_commands(
            self.repo, self.target.remote, commit, f"refs/heads/{branch}", "-q"
        ):
            self._run(name, ["git", *args])

    def open_draft(self, branch: str, title: str, body: str) -> OpenedDraft:
        """Open a draft, unless the branch has an open one."""
        client, target = self.client, self._resolved_target
        if client == "gh":
            argv = ["gh", "pr", "create", "--draft", "--head", branch, "--title", title, "--body", body]
            base_flag = "--base"
        else:
            argv = ["glab", "mr", "create", "--draft", "--yes", "--source-branch", branch, "--title", title]
            argv += ["--description", body]
            base_flag = "--target-branch"
        if target.branch:
            argv += [base_flag, target.branch]
        argv += self._repository_flags
        if self._repository_flags and client == "glab":
            # Give glab the branch's repository too. `--repo` only says where the draft goes, and glab would
            # still look for the branch in a fork.
            argv += ["--head", target.url]
        output = self._run(client, argv, harmless_error=_ALREADY_EXISTS)
        addresses: list[str] = _DRAFT_ADDRESS.findall(output)
        return OpenedDraft(addresses[-1] if addresses else "", is_new=_ALREADY_EXISTS not in output)

    def read_description(self, draft: str) -> str | None:
        """Return a draft's description, or None if it is merged or closed. `draft` is its address or its branch."""
        if self.client == "gh":
            view = ["gh", "pr", "view", draft, *self._repository_flags]
            if self._read([*view, "--json", "state", "--jq", ".state"]).strip() in ("MERGED", "CLOSED"):
                return None
            return self._read([*view, "--json", "body", "--jq", ".body"]).removesuffix("\n")
        view = ["glab", "mr", "view", _name_for_glab(draft), *self._repository_flags, "--output", "json"]
        request = JsonObject.parse(self._read(view))
        if not request.text("state"):
            raise MachineError("glab did not show the merge request")
        if request.text("state") in ("merged", "closed"):
            return None
        return request.text("description")

    def write_description(self, draft: str, description: str) -> None:
        if self.client == "gh":
            argv = ["gh", "pr", "edit", draft, "--body", description]
        else:
            argv = ["glab", "mr", "update", _name_for_glab(draft), "--yes", "--description", description]
        self._run(self.client, [*argv, *self._repository_flags])

    @property
    def _repository_flags(self) -> list[str]:
        # With several remotes, name the repository. Both clients would otherwise choose a remote named
        # `upstream`, which does not have the branch.
        target = self._resolved_target
        if target.host and not target.is_only_remote:
            return ["--repo", target.url]
        return []

    @cached_property
    def _resolved_target(self) -> PushTarget:
        """The target, with an SSH alias replaced by its real host. The clients do not resolve an alias in `--repo`."""
        alias = self.target.ssh_host
        if alias is None or not self.is_installed("ssh"):
            return self.target
        try:
            settings = self._run("ssh", ["ssh", "-G", "--", alias])
        except MachineError:
            return self.target
        # Match only a host name. An IP address is a tunnel or a private route, and the forge's API is not there.
        match = re.search(r"^hostname ([\w.-]+\.[A-Za-z][\w-]*)$", settings, re.MULTILINE)
        if not match:
            return self.target
        return self.target.with_host(_SSH_ONLY_HOSTS.get(match[1], match[1]))

    def _find_push_address(self) -> str:
        """Return the remote's name or, if its push URL differs from its fetch URL, the push URL."""
        remote = self.target.remote
        fetch_url = self.repo.git.text("remote", "get-url", "--", remote)
        push_url = self.repo.git.text("remote", "get-url", "--push", "--", remote)
        if push_url == fetch_url:
            return remote
        return push_url

    def _read(self, argv: list[str]) -> str:
        """Run the client, and return its standard output exactly as it is."""
        answer = OutputCapture(_OUTPUT_LIMIT)
        self._run(self.client, argv, stdout=answer)
        return answer.value().decode(errors="replace")

    def _run(
        self,
        name: str,
        argv: list[str],
        harmless_error: str | None = None,
        stdout: OutputCapture | None = None,
    ) -> str:
        """Run a command, and return its output. Raise if it fails, unless the output contains `harmless_error`.

        With `stdout`, standard output goes there, and only standard error is returned.
        """
        output = OutputCapture(_OUTPUT_LIMIT)
        job_exit = self.keeper.run(
            argv,
            cwd=self.repo.root,
            env={**self.env, **NO_PROMPT_VARIABLES},
            timeout=TIME_LIMIT,
            stdout=stdout or output,
            stderr=output if stdout else None,
        )
        # Remove git's hints, and any user name and password in a URL.
        text = re.sub(r"(?m)^hint: .*|(?<=://)[^\s/@]+@", "", output.text())
        if job_exit.kill_reason == "timed out":
            raise MachineError(f"{name} gave no answer in {TIME_LIMIT:g} seconds")
        if job_exit.kill_reason:
            raise MachineError(f"{name} was stopped")
        if job_exit.status and not (harmless_error and harmless_error in text):
            raise MachineError(
                f"{name} failed: {one_line(text, limit=100_000) or f'status {job_exit.status}'}"
            )
        return text
