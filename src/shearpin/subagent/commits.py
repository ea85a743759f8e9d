"""This module finds the commit that a result names, and asks the repository whether that commit exists."""

import re
from pathlib import Path

from shearpin.core.errors import UsageError
from shearpin.subagent.facts import URL, FoundFact, MissingFact, find_labelled_value, quote
from shearpin.subagent.result_parser import SubagentResult
from shearpin.system.git.runner import Git, GitError

_LABELS = ("commit", "commits", "sha", "hash", "revision")
# This captures 7 to 40 hexadecimal digits, or 64, unless they are part of a UUID, a colour, a file's name or
# an image's digest.
_HASH = r"(?<![\w#/-])(?<!sha256:)([0-9a-f]{64}|[0-9a-f]{7,40})(?![\w-]|\.\w)"
_CLAIM = rf"\b(?:commit(?:ted|s)?|sha)(?: (?:is|as|id|hash|in|at))*[\s:*`\"'(\[]{{1,6}}{_HASH}"
"""This matches a hash that the prose calls a commit, as in "committed as 1a2b3c4" or "SHA: 1a2b3c4"."""
_MAX_HASHES = 1000


def open_repository(repo: Path | None) -> Git | None:
    """Return git for `repo`. Without `repo`, use the repository around the current folder, or return None."""
    if repo and not repo.is_dir():
        raise UsageError(f"the repository {repo} is not a folder")
    # Forbid fetching, or a partial clone would ask its remote for an object that it lacks.
    git = Git.for_user_repository(repo or Path.cwd()).with_env(GIT_NO_LAZY_FETCH="1", GIT_ALLOW_PROTOCOL="")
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
    # If the result has fields with names such as `commit` or `sha`, search only their text.
    labelled = find_labelled_value(result, "commit", _LABELS)
    text = result.text if labelled is None else labelled
    text = URL.sub(_replace_url_with_commit, text).lower()
    hashes = list(dict.fromkeys(re.findall(_HASH, text)))[:_MAX_HASHES]
    claimed = re.findall(_CLAIM, text) if labelled is None else hashes
    likely = _choose_likely_commits(hashes, claimed)
    if git is None and likely:
        return FoundFact(
            likely[0], "only its form was checked, since this is no repository; name one with --repo"
        )
    if git and hashes and (fact := _verify_commits(git, hashes, claimed, likely)):
        return fact
    if labelled is None:
        return MissingFact("the result holds no commit hash")
    return MissingFact(f"{quote(labelled)} is not a commit hash")


def _choose_likely_commits(hashes: list[str], claimed: list[str]) -> list[str]:
    """Return the hashes that the result calls commits or, if there are none, those that look like commits."""
    # Unless it is called a commit, a hash of a length such as 32 is more likely a checksum or an id.
    # People write a commit with up to 12 digits, or in full.
    of_usual_length = [each for each in hashes if len(each) <= 12 or len(each) >= 40]
    return list(filter(_is_hash, claimed)) or list(filter(_is_hash, of_usual_length))


def _verify_commits(
    git: Git, hashes: list[str], claimed: list[str], likely: list[str]
) -> FoundFact | MissingFact | None:
    """Look the hashes up in the repository. Return None if none is a commit, or even looks like one.

    `hashes` are all of the hexadecimal words in the result, and `claimed` are those that it calls
    commits. `likely` comes from `_choose_likely_commits`.
    """
    commits = _resolve_commits(git, hashes)
    # Fail if any claimed hash is not a commit. A real hash beside it, such as the base's, must not hide that.
    invented = [each for each in likely if each in claimed and each not in commits]
    real = [commits[each] for each in claimed + hashes if each in commits]
    if real and not invented:
        return FoundFact(real[0])
    if likely:
        return MissingFact(f"{(invented or likely)[0]} is not a commit in this repository")
    return None


def _replace_url_with_commit(url: re.Match[str]) -> str:
    """Return the commit that a URL links to, as prose. Any other URL is dropped."""
    if match := re.search(r"/commits?/(\w+)", url[0]):
        return f" commit {match[1]} "
    return " "


def _is_hash(text: str) -> bool:
    """Return False for a word such as "defaced", or a number such as 1234567 or 1e10000.

    Such text is valid hexadecimal, but is taken for a commit only if git finds it in the repository.
    """
    return not re.fullmatch(r"[a-f]+|\d+|\de\d+", text)


def _resolve_commits(git: Git, hashes: list[str]) -> dict[str, str]:
    """Return the full hash for each of `hashes` that is a commit in the repository."""
    query = "".join(f"{each}^{{commit}}\n" for each in hashes).encode()
    answers = git.text("cat-file", "--batch-check=%(objectname)", stdin=query).split("\n")
    # A tag's hash, or a branch named like a hash, resolves to a commit with a different hash. Leave those
    # out, and also an answer with a space, such as `NAME missing`, which is how git reports a failure.
    return {
        each: full
        for each, full in zip(hashes, answers, strict=True)
        if full.startswith(each) and " " not in full
    }
