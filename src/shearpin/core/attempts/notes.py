"""This module joins what a turn's several agents wrote for later turns and for the reviewer: their notes and summaries."""

from collections.abc import Sequence

from shearpin.core.goal.tasks import parse_task
from shearpin.core.text import head
from shearpin.core.turn_summaries import SUBJECT_LIMIT, SUMMARY_LIMIT


def merge_notes(original: str, versions: Sequence[str]) -> str:
    """Merge several edited versions of the notes, which all started as `original`.

    Start from the first version. Then add the lines that each other version added, and remove the lines
    that it removed. If any version has ticked a task, the unticked line for that task is dropped.
    """
    if len(versions) == 1:
        return versions[0]
    old_lines, lines = set(original.splitlines()), versions[0].splitlines()
    for version in versions[1:]:
        removed = {line for line in old_lines - set(version.splitlines()) if line.strip()}
        known = old_lines | set(lines)
        lines = [line for line in lines if line not in removed]
        lines += [line for line in version.splitlines() if line not in known]
    ticked = {task.text for task in map(parse_task, lines) if task and not task.is_open}
    return "".join(f"{line}\n" for line in lines if not _is_open_task_among(line, ticked))


def _is_open_task_among(line: str, texts: set[str]) -> bool:
    task = parse_task(line)
    return task is not None and task.is_open and task.text in texts


def merge_summaries(summaries: Sequence[str], fallback_subject: str) -> str:
    """Return one commit message that includes every summary, or "" if there are no summaries."""
    distinct = list(dict.fromkeys(filter(None, summaries)))
    if len(distinct) < 2:
        return "".join(distinct)
    subject = "; ".join(summary.partition("\n")[0] for summary in distinct)
    if len(subject) > SUBJECT_LIMIT:
        subject = fallback_subject
    room = (SUMMARY_LIMIT - len(subject.encode())) // len(distinct) - len("\n\n")
    return "\n\n".join([subject, *(head(summary, room) for summary in distinct)])
