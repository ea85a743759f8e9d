"""This rule finds instructions for the agent that are bloated or stale, or that name paths which are gone.

It reads the spec's `context` documents, and memory files such as AGENTS.md, which an agent loads by itself.
"""

import os
import posixpath
from collections.abc import Iterator

from shearpin.auditing.context import AuditContext, Severity
from shearpin.auditing.mentioned_paths import Mention, find_mentions
from shearpin.auditing.results import Fault
from shearpin.core.durations import DAY
from shearpin.core.text import format_count, format_list
from shearpin.judging.boundaries.paths import MEMORY_FILES
from shearpin.system.git.runner import encode_paths

_RULE = "stale-context"
MAX_LINES, MAX_BYTES = 400, 32_768
"""The limits for a memory file, such as AGENTS.md, which is part of every prompt."""
_MEMORY_FILE_FACTOR, _CONTEXT_DOCUMENT_FACTOR = 1, 2
"""Multipliers for the limits. A `context` document may be longer than a memory file, since it is read only on demand."""
# A document this old is stale if a file that it names has changed since, or if `_MANY_COMMITS` have followed it.
# At twice this age it gets a warning in any case.
_STALE_AGE_SECONDS, _MANY_COMMITS = 180 * DAY, 50
_MAX_MISSING_PATHS = 5
_MAX_MENTIONS_TO_EXAMINE = 500


def find_stale_context(context: AuditContext) -> Iterator[Fault]:
    if not context.has_agent:
        return
    # Agents read memory files from every folder between the root and the folder where the run starts.
    root, parts = context.files.root, context.folder.split("/")
    folders = dict.fromkeys("/".join(parts[:depth]) for depth in range(len(parts) + 1))
    memory_files = [
        posixpath.join(folder, name) for folder in folders for name in (*MEMORY_FILES, ".claude/CLAUDE.md")
    ]
    # Key by the real path, so that a link such as CLAUDE.md -> AGENTS.md is reviewed once, under the name listed first.
    documents = {
        os.path.realpath(root / path): (path, _MEMORY_FILE_FACTOR)
        for path in reversed(memory_files)
        if path in context.files
    }
    for entry in context.spec.context:
        if not os.path.exists(root / (path := context.resolve_path(entry))):
            fix = "Correct the path, or take it out of `context`."
            yield context.make_fault(
                _RULE,
                ("context",),
                entry,
                f"context names {entry}, which is not there",
                context.unattended_severity,
                fix,
            )
        elif (
            posixpath.splitext(path)[1].lower() in ("", ".md", ".mdx", ".txt", ".rst", ".adoc")
            and (root / path).is_file()
        ):
            documents.setdefault(os.path.realpath(root / path), (path, _CONTEXT_DOCUMENT_FACTOR))
    for path, limit_factor in sorted(documents.values()):
        yield from _review_document(context, path, limit_factor)


def _review_document(context: AuditContext, path: str, limit_factor: int) -> Iterator[Fault]:
    def make_fault(
        line: int, message: str, fix: str, severity: Severity = context.unattended_severity
    ) -> Fault:
        return Fault(rule=_RULE, severity=severity, path=path, line=line, message=message, fix=fix)

    text = context.files.text(path)
    lines, size = len(text.splitlines()), len(text.encode(errors="replace"))
    if lines > MAX_LINES * limit_factor or size > MAX_BYTES * limit_factor:
        limit = f"{MAX_LINES * limit_factor} lines or {MAX_BYTES * limit_factor // 1024} KB"
        message = f"{path} is bloated: it has {format_count(lines, 'line')} and {size // 1024:,} KB"
        yield make_fault(1, message, f"Cut it to {limit}, and keep only what the agent needs in every turn.")
    targets = {mention: _find_existing_path(context, path, mention.path) for mention in find_mentions(text)}
    missing = [mention for mention, target in targets.items() if not target]
    for mention in _find_gone_paths(context, path, missing)[:_MAX_MISSING_PATHS]:
        message = f"{path} names {mention.path}, which is not there"
        yield make_fault(mention.line, message, "Correct the path, or remove the line.")
    mentioned_files = sorted({target for target in targets.values() if target and target in context.files})
    if staleness := _explain_staleness(context, path, mentioned_files):
        message, severity = staleness
        yield make_fault(1, message, "Read it against the code, and commit what has changed.", severity)


def _list_candidate_paths(context: AuditContext, document: str, name: str) -> list[str]:
    """Return the paths that a name may mean, relative to the document, the run's folder or the root."""
    folders = (posixpath.dirname(document), context.folder, "")
    return [
        path
        for path in dict.fromkeys(context.resolve_path(name, folder) for folder in folders)
        if not _is_outside_root(path)
    ]


def _is_outside_root(path: str) -> bool:
    """Return True for an absolute path. The audit names every file inside the root by a relative path."""
    return path[0] == "/"


def _find_existing_path(context: AuditContext, document: str, name: str) -> str | None:
    return next(
        (
            path
            for path in _list_candidate_paths(context, document, name)
            if os.path.lexists(context.files.root / path)
        ),
        None,
    )


def _find_gone_paths(context: AuditContext, document: str, missing: list[Mention]) -> list[Mention]:
    """Return the missing paths that should exist.

    Some mentions only look like paths. An uncertain mention is returned only if git's history shows that the
    path once existed.
    """
    if not missing:
        return []
    candidates = _drop_explained_mentions(context, document, missing[:_MAX_MENTIONS_TO_EXAMINE])
    all_paths = sorted({path for paths in candidates.values() for path in paths})
    if not all_paths:
        return []
    # Excuse an ignored path, because a build may create it. Ask git about each path both as a file and as a folder.
    request = encode_paths(f"./{path}{end}" for path in all_paths for end in ("", "/"))
    answer = context.files.run_git("check-ignore", "--no-index", "-z", "--stdin", stdin=request)
    ignored = {path[len("./") :].rstrip("/") for path in answer}
    log = context.files.run_git("log", "-z", "--format=", "--name-only", "--no-renames", "--", *all_paths)
    # Wrap each path in a newline and a slash, so that a search finds both a whole file name and a folder above it.
    history = "".join(f"\n{path.strip()}/" for path in log)
    return [
        mention
        for mention, paths in candidates.items()
        if ignored.isdisjoint(paths)
        and (mention.is_certain or any(f"\n{path}/" in history for path in paths))
    ]


def _drop_explained_mentions(
    context: AuditContext, document: str, missing: list[Mention]
) -> dict[Mention, list[str]]:
    """Map each mention to its candidate paths.

    A mention is left out if it is part of an existing path. It is also left out if the spec names it, because
    the loop may be meant to create that path.
    """
    files = context.files
    existing = "\n".join(f"/{path}/" for path in files.blobs if os.path.lexists(files.root / path))
    spec_text = context.spec.model_dump_json(include={"goal", "done", "keep", "plan", "queue"})
    candidates = {}
    for mention in missing:
        if f"/{mention.path.strip('/')}/" in existing or mention.path in spec_text:
            continue
        if paths := _list_candidate_paths(context, document, mention.path):
            candidates[mention] = paths
    return candidates


def _explain_staleness(
    context: AuditContext, path: str, mentioned_files: list[str]
) -> tuple[str, Severity] | None:
    """Return a message and its severity if a document is stale.

    Age is measured back from the latest commit and not from today, so that an inactive project's
    files never become stale.
    """
    if _is_outside_root(path):
        return None
    run_git = context.files.run_git
    last_change = run_git("log", "-z", "-1", "--format=%H %ct", "--", path)
    if not last_change:
        return None
    commit, commit_time = last_change[0].split()
    age = int(run_git("log", "-z", "-1", "--format=%ct")[0]) - int(commit_time)
    if age < _STALE_AGE_SECONDS:
        return None
    uncommitted_changes = run_git("status", "--porcelain", "-z", "--", path)
    if uncommitted_changes:
        return None
    message = (
        f"{path} is stale: it was last changed {format_count(age // DAY, 'day')} before the latest commit"
    )
    if mentioned_files:
        changed = run_git("diff-tree", "-r", "-z", "--name-only", commit, "HEAD", "--", *mentioned_files)
        if changed:
            return f"{message}, and {format_list(changed)} changed since", context.unattended_severity
    if len(run_git("log", "-z", f"-{_MANY_COMMITS}", "--format=%h", f"{commit}..HEAD")) == _MANY_COMMITS:
        return f"{message}, and {_MANY_COMMITS} or more commits ago", context.unattended_severity
    if age > 2 * _STALE_AGE_SECONDS:
        return message, "warning"
    return None
