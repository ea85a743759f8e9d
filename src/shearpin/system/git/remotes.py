"""Which remote, and which of its branches, a piece of work is meant for."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from shearpin.system.git.repository import Repository

_HOST = re.compile(r"^(?!file:)(?P<before>(?:\w+://)?(?:[^/@]+@)?)(?P<host>[\w.-]+)(?=[:/])")


@dataclass(frozen=True)
class PushTarget:
    remote: str
    url: str
    """With no password or token in it."""
    alone: bool
    """The repository has no other remote."""
    branch: str | None
    """None stands for the remote's default branch."""

    @property
    def host(self) -> str:
        """Empty for a folder on this machine."""
        return _host_of(self.url).lower()

    @property
    def ssh_host(self) -> str | None:
        """The host as it is written, if it is reached by SSH. It may be an alias from `~/.ssh/config`."""
        scheme, has_scheme, _ = self.url.partition("://")
        if has_scheme and "ssh" not in scheme:
            return None
        return _host_of(self.url) or None

    def on_host(self, host: str) -> "PushTarget":
        """The same target, with another host in its URL."""
        url = _HOST.sub(lambda found: found["before"] + host, self.url)
        return replace(self, url=url)


def _host_of(url: str) -> str:
    found = _HOST.match(url)
    return found["host"] if found and ":" in url else ""


def target(repo: Repository, ref: str | None = None) -> PushTarget | None:
    """For work that starts at `ref`, or on the branch that is checked out. None when no remote is the plain choice."""
    settings, urls = repo.settings, _urls(repo)

    def at(remote: str, branch: str | None) -> PushTarget:
        # `url.BASE.insteadOf` may turn a short name into the forge's address.
        expanded = repo.git.text("ls-remote", "--get-url", "--", remote)
        url = expanded if _host_of(expanded) else urls[remote]
        return PushTarget(remote, re.sub(r"^(https?://)[^/]+@", r"\1", url), len(urls) == 1, branch)

    if ref and (place := on_remote(repo, ref)):
        # A tick fetches it without moving a ref, so the repository may know nothing of that branch.
        owner, theirs = place
        return at(owner, theirs.removeprefix("refs/heads/") if theirs.startswith("refs/heads/") else None)
    name = ref or "HEAD"
    if repo.resolve(name):
        name = repo.git.text("rev-parse", "--symbolic-full-name", "--verify", "--end-of-options", name)
    tracking = name.removeprefix("refs/remotes/")
    if remote := next((each for each in urls if tracking.startswith(f"{each}/")), None):
        branches = [tracking.removeprefix(f"{remote}/")]
    else:
        local = name.removeprefix("refs/heads/")
        keys = (f"branch.{local}.pushremote", "remote.pushdefault", f"branch.{local}.remote")
        wanted = (*map(settings.get, keys), "origin", *(urls if len(urls) == 1 else ()))
        remote = next((each for each in wanted if each in urls), None)
        branches = [local, settings.get(f"branch.{local}.merge", "").removeprefix("refs/heads/")]
    if remote is None:
        return None
    there = (each for each in branches if each != "HEAD" and repo.resolve(f"refs/remotes/{remote}/{each}"))
    return at(remote, next(there, None))


def on_remote(repo: Repository, ref: str) -> tuple[str, str] | None:
    """For a ref such as `origin/main`: the remote, and its own name for the ref."""
    short = ref.strip().removeprefix("refs/").removeprefix("remotes/")
    for remote in sorted(_urls(repo), key=len, reverse=True):
        if short == remote or short.startswith(f"{remote}/"):
            name = short[len(remote) + 1 :] or "HEAD"
            return remote, name if name == "HEAD" or name.startswith("refs/") else f"refs/heads/{name}"
    return None


def unpushed(repo: Repository, commit: str, tips: Iterable[str]) -> list[str]:
    """This commit and its ancestors, newest first, less those that a remote's `tips` lead to."""
    revisions = [commit, *(f"^{tip}" for tip in tips), ""]
    return repo.git.text("rev-list", "--stdin", stdin="\n".join(revisions).encode()).split()


def tracked_branches(repo: Repository, remote: str) -> dict[str, str]:
    """Each of the remote's branches, by its full name there, with its commit when it was last fetched."""
    prefix = f"refs/remotes/{remote}/"
    rows = map(
        str.split, repo.git.text("for-each-ref", "--format=%(refname) %(objectname)", prefix).splitlines()
    )
    return {f"refs/heads/{name.removeprefix(prefix)}": commit for name, commit in rows}


def _urls(repo: Repository) -> dict[str, str]:
    named = ((re.fullmatch(r"remote\.(.+)\.url", key), url) for key, url in repo.settings.items())
    return {found[1]: url for found, url in named if found}
