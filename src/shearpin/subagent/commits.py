"""Finding the commit that a result names, and asking the repository whether it exists."""

import re
from pathlib import Path

from shearpin.core.errors import UsageError
from shearpin.subagent.facts import URL, FoundFact, MissingFact, labelled, quoted
from shearpin.subagent.result_parser import SubagentResult
from shearpin.system.git.runner import Git, GitError

_LABELS = ("commit", "commits", "sha", "hash", "revision")
# Not a part of a UUID, a colour, a file's name or an image's digest.
_HASH = r"(?<![\w#/-])(?<!sha256:)([0-9a-f]{64}|[0-9a-f]{7,40})(?![\w-]|\.\w)"
_CLAIM = rf"\b(?:commit(?:ted|s)?|sha)(?: (?:is|as|id|hash|in|at))*[\s:*`\"'(\[]{{1,6}}{_HASH}"
_MOST = 1000


def repository(repo: Path | None) -> Git | None:
    """The named repository, or else the one around the current folder, if there is one."""
    if repo and not repo.is_dir():
        raise UsageError(f"the repository {repo} is not a folder")
    # A partial clone would otherwise ask its remote for an object that it lacks.
    git = Git.of_user(repo or Path.cwd()).using(GIT_NO_LAZY_FETCH="1", GIT_ALLOW_PROTOCOL="")
    try:
        git("rev-parse", "--git-dir")
    except GitError as error:
        if "not a git repository" not in str(error):
            raise
        if repo:
            raise UsageError(f"{repo} is not in a git repository") from None
        return None
    return git


def find_commit(result: SubagentResult, git: Git | None) -> FoundFact | MissingFact:
    offered = labelled(result, "commit", _LABELS)
    text = URL.sub(_commit_of_url, result.text if offered is None else offered).lower()
    hashes = list(dict.fromkeys(re.findall(_HASH, text)))[:_MOST]
    claimed = hashes if offered is not None else re.findall(_CLAIM, text)
    # Unless it is called a commit, 32 digits are more likely a checksum or an id.
    usual = [each for each in hashes if len(each) <= 12 or len(each) >= 40]
    likely = list(filter(_is_hash, claimed)) or list(filter(_is_hash, usual))
    if git is None and likely:
        return FoundFact(
            likely[0], "only its form was checked, since this is no repository; name one with --repo"
        )
    if git and hashes:
        commits = _existing(git, hashes)
        # One real commit, such as the base, must not vouch for an invented one.
        invented = [each for each in likely if each in claimed and each not in commits]
        if not invented and (real := [commits[each] for each in claimed + hashes if each in commits]):
            return FoundFact(real[0])
        if likely:
            return MissingFact(f"{(invented or likely)[0]} is not a commit in this repository")
    return MissingFact(
        "the result holds no commit hash" if offered is None else f"{quoted(offered)} is not a commit hash"
    )


def _commit_of_url(url: re.Match[str]) -> str:
    found = re.search(r"/commits?/(\w+)", url[0])
    return f" commit {found[1]} " if found else " "


def _is_hash(text: str) -> bool:
    """Not a word such as "defaced", nor a number. A real hash may be either, but only a repository can tell."""
    return not re.fullmatch(r"[a-f]+|\d+|\de\d+", text)


def _existing(git: Git, hashes: list[str]) -> dict[str, str]:
    asked = "".join(f"{each}^{{commit}}\n" for each in hashes).encode()
    answers = git.text("cat-file", "--batch-check=%(objectname)", stdin=asked).split("\n")
    # A tag's hash, or a branch that is named like a hash, leads to a commit with another one.
    return {
        each: full
        for each, full in zip(hashes, answers, strict=True)
        if full.startswith(each) and " " not in full
    }
