"""This module works out which remote, and which branch of that remote, a run's work should be pushed to."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from shearpin.system.git.repository import Repository

# This matches a URL up to the end of its host: `https://user@example.com`,
# or `git@example.com` in `git@example.com:owner/repo`.
_HOST = re.compile(r"^(?!file:)(?P<before>(?:\w+://)?(?:[^/@]+@)?)(?P<host>[\w.-]+)(?=[:/])")


@dataclass(frozen=True)
class PushTarget:
    remote: str
    url: str
    """The remote's URL, with any password or token removed."""
    is_only_remote: bool
    """True if the repository has no other remote."""
    branch: str | None
    """The branch on the remote, or None for the remote's default branch."""

    @property
    def host(self) -> str:
        """The host in lower case. It is empty if the remote is a folder on this machine."""
        return _parse_host(self.url).lower()

    @property
    def ssh_host(self) -> str | None:
        """The host as it is written, if it is reached by SSH. It may be an alias from `~/.ssh/config`."""
        scheme, has_scheme, _ = self.url.partition("://")
        if has_scheme and "ssh" not in scheme:
            return None
        return _parse_host(self.url) or None

    def with_host(self, host: str) -> "PushTarget":
        """Return the same target with another host in its URL."""
        url = _HOST.sub(lambda match: match["before"] + host, self.url)
        return replace(self, url=url)


def _parse_host(url: str) -> str:
    match = _HOST.match(url)
    if match and ":" in url:
        return match["host"]
    return ""


def find_push_target(repo: Repository, ref: str | None = None) -> PushTarget | None:
    """Return where to push work that starts at `ref`, or at the current branch if `ref` is None.

    Return None if no remote is the obvious choice.
    """
    if ref and (remote_ref := split_remote_ref(repo, ref)):
        # Take the branch's name from `ref` without looking it up. A standing loop fetches the commit but creates no
        # ref, so the repository may know nothing of the branch.
        remote_name, name_on_remote = remote_ref
        if name_on_remote.startswith("refs/heads/"):
            return _build_target(repo, remote_name, name_on_remote.removeprefix("refs/heads/"))
        return _build_target(repo, remote_name, branch=None)

    name = ref or "HEAD"
    if repo.resolve(name):
        name = repo.git.text("rev-parse", "--symbolic-full-name", "--verify", "--end-of-options", name)
    remote, branches = _choose_remote(repo, name)
    if remote is None:
        return None
    for branch in branches:
        if branch != "HEAD" and repo.resolve(f"refs/remotes/{remote}/{branch}"):
            return _build_target(repo, remote, branch)
    return _build_target(repo, remote, branch=None)


def _choose_remote(repo: Repository, full_ref: str) -> tuple[str | None, list[str]]:
    """Return the remote that a ref belongs to, and the names that its branch may have on that remote."""
    remotes = list(_read_remote_urls(repo))
    tracking = full_ref.removeprefix("refs/remotes/")
    for remote in remotes:
        if tracking.startswith(f"{remote}/"):
            return remote, [tracking.removeprefix(f"{remote}/")]

    local = full_ref.removeprefix("refs/heads/")
    keys = (f"branch.{local}.pushremote", "remote.pushdefault", f"branch.{local}.remote")
    candidates = [*map(repo.settings.get, keys), "origin"]
    if len(remotes) == 1:
        candidates += remotes
    chosen = next((candidate for candidate in candidates if candidate in remotes), None)
    upstream = repo.settings.get(f"branch.{local}.merge", "").removeprefix("refs/heads/")
    return chosen, [local, upstream]


def _build_target(repo: Repository, remote: str, branch: str | None) -> PushTarget:
    urls = _read_remote_urls(repo)
    # Let git expand the URL, because `url.BASE.insteadOf` may turn a short name into the forge's address. If
    # the expansion is a local path, keep the URL as it is written.
    url = repo.git.text("ls-remote", "--get-url", "--", remote)
    if not _parse_host(url):
        url = urls[remote]
    url_without_secret = re.sub(r"^(https?://)[^/]+@", r"\1", url)
    return PushTarget(remote, url_without_secret, is_only_remote=len(urls) == 1, branch=branch)


def split_remote_ref(repo: Repository, ref: str) -> tuple[str, str] | None:
    """Split a ref such as `origin/main` into the remote and the remote's own name for the ref."""
    short = ref.strip().removeprefix("refs/").removeprefix("remotes/")
    for remote in sorted(_read_remote_urls(repo), key=len, reverse=True):
        if short == remote or short.startswith(f"{remote}/"):
            name = short[len(remote) + 1 :] or "HEAD"
            if name != "HEAD" and not name.startswith("refs/"):
                name = f"refs/heads/{name}"
            return remote, name
    return None


def list_unpushed(repo: Repository, commit: str, tips: Iterable[str]) -> list[str]:
    """Return `commit` and its ancestors, newest first, except those reachable from the remote's `tips`."""
    revisions = [commit, *(f"^{tip}" for tip in tips), ""]
    return repo.git.text("rev-list", "--stdin", stdin="\n".join(revisions).encode()).split()


def read_tracked_branches(repo: Repository, remote: str) -> dict[str, str]:
    """Map the full name of each of a remote's branches to the commit that it had when it was last fetched."""
    prefix = f"refs/remotes/{remote}/"
    rows = map(
        str.split, repo.git.text("for-each-ref", "--format=%(refname) %(objectname)", prefix).splitlines()
    )
    return {f"refs/heads/{name.removeprefix(prefix)}": commit for name, commit in rows}


def _read_remote_urls(repo: Repository) -> dict[str, str]:
    urls = {}
    for key, url in repo.settings.items():
        if match := re.fullmatch(r"remote\.(.+)\.url", key):
            urls[match[1]] = url
    return urls
