"""Context and memory files that are bloated, stale, or name paths that are gone."""

import os
import posixpath
from collections.abc import Iterator

from shearpin.auditing.context import AuditContext, Severity
from shearpin.auditing.mentioned_paths import Mention, find_mentions
from shearpin.auditing.results import Fault
from shearpin.core.durations import DAY
from shearpin.core.text import counted, listed
from shearpin.judging.boundaries.paths import MEMORY_FILES
from shearpin.system.git.runner import joined

_RULE = "stale-context"
MAX_LINES, MAX_BYTES = 400, 32_768
"""For a memory file, which is in every prompt. A `context` document is read on demand, and may have twice that."""
_OLD, _MANY_COMMITS = 180 * DAY, 50
_MOST_GONE = 5


def find_stale_context(context: AuditContext) -> Iterator[Fault]:
    if not context.has_agent:
        return
    root, parts = context.files.root, context.folder.split("/")
    folders = dict.fromkeys("/".join(parts[:depth]) for depth in range(len(parts) + 1))
    memory = [posixpath.join(f, name) for f in folders for name in (*MEMORY_FILES, ".claude/CLAUDE.md")]
    documents = {
        os.path.realpath(root / path): (path, 1) for path in reversed(memory) if path in context.files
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
            documents.setdefault(os.path.realpath(root / path), (path, 2))
    for path, allowance in sorted(documents.values()):
        yield from _document(context, path, allowance)


def _document(context: AuditContext, path: str, allowance: int) -> Iterator[Fault]:
    def fault(line: int, message: str, fix: str, severity: Severity = context.unattended_severity) -> Fault:
        return Fault(rule=_RULE, severity=severity, path=path, line=line, message=message, fix=fix)

    text = context.files.text(path)
    lines, size = len(text.splitlines()), len(text.encode(errors="replace"))
    if lines > MAX_LINES * allowance or size > MAX_BYTES * allowance:
        limit = f"{MAX_LINES * allowance} lines or {MAX_BYTES * allowance // 1024} KB"
        message = f"{path} is bloated: it has {counted(lines, 'line')} and {size // 1024:,} KB"
        yield fault(1, message, f"Cut it to {limit}, and keep only what the agent needs in every turn.")
    places = {mention: _place(context, path, mention.path) for mention in find_mentions(text)}
    for mention in _gone(context, path, [m for m, place in places.items() if not place])[:_MOST_GONE]:
        yield fault(
            mention.line,
            f"{path} names {mention.path}, which is not there",
            "Correct the path, or remove the line.",
        )
    if stale := _staleness(
        context, path, sorted({place for place in places.values() if place and place in context.files})
    ):
        message, sure = stale
        fix = "Read it against the code, and commit what has changed."
        yield fault(1, message, fix, context.unattended_severity if sure else "warning")


def _candidates(context: AuditContext, document: str, name: str) -> list[str]:
    folders = (posixpath.dirname(document), context.folder, "")
    return [
        path
        for path in dict.fromkeys(context.resolve_path(name, folder) for folder in folders)
        if path[0] != "/"
    ]


def _place(context: AuditContext, document: str, name: str) -> str | None:
    return next(
        (p for p in _candidates(context, document, name) if os.path.lexists(context.files.root / p)), None
    )


def _gone(context: AuditContext, document: str, missing: list[Mention]) -> list[Mention]:
    """Those that are not the end of a longer path, nor made by a build or by this very loop."""
    if not missing:
        return []
    files, spec = context.files, context.spec
    known = "\n".join(f"/{path}/" for path in files.blobs if os.path.lexists(files.root / path))
    coming = spec.model_dump_json(include={"goal", "done", "keep", "plan", "queue"})
    places = {
        mention: places
        for mention in missing[:500]
        if f"/{mention.path.strip('/')}/" not in known and mention.path not in coming
        if (places := _candidates(context, document, mention.path))
    }
    asked = sorted({path for each in places.values() for path in each})
    if not asked:
        return []
    probes = joined(f"./{path}{end}" for path in asked for end in ("", "/"))
    ignored = {
        path[2:].rstrip("/")
        for path in files.run_git("check-ignore", "--no-index", "-z", "--stdin", stdin=probes)
    }
    log = ("log", "-z", "--format=", "--name-only", "--no-renames")
    once = "".join(f"\n{path.strip()}/" for path in files.run_git(*log, "--", *asked))
    return [
        mention
        for mention, each in places.items()
        if not ignored.intersection(each) and (mention.sure or any(f"\n{path}/" in once for path in each))
    ]


def _staleness(context: AuditContext, path: str, subjects: list[str]) -> tuple[str, bool] | None:
    """By the repository's own clock, so that a finished project does not go stale by standing still."""
    ask = context.files.run_git
    last = ask("log", "-z", "-1", "--format=%H %ct", "--", path) if path[0] != "/" else []
    if not last:
        return None
    commit, written = last[0].split()
    age = int(ask("log", "-z", "-1", "--format=%ct")[0]) - int(written)
    if age < _OLD or ask("status", "--porcelain", "-z", "--", path):
        return None
    said = f"{path} is stale: it was last changed {counted(age // DAY, 'day')} before the latest commit"
    moved = subjects and ask("diff-tree", "-r", "-z", "--name-only", commit, "HEAD", "--", *subjects)
    if moved:
        return f"{said}, and {listed(moved)} changed since", True
    if len(ask("log", "-z", f"-{_MANY_COMMITS}", "--format=%h", f"{commit}..HEAD")) == _MANY_COMMITS:
        return f"{said}, and {_MANY_COMMITS} or more commits ago", True
    return (said, False) if age > 2 * _OLD else None
