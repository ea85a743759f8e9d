"""This module puts Shearpin's report into a draft pull request's description, and keeps what people wrote
there.

The report stands between two HTML comments, which a forge does not show. The first comment contains a
digest of the report, so a mismatch shows that a person has edited the report. Text inside a report cannot
imitate these comments, because `escape.for_forge` puts a zero-width space into any `<!--`.
"""

import re

from shearpin.core.digests import digest

# This matches a report with its two comments, and captures the digest and the report.
_MARKED_REPORT = re.compile(
    r"<!-- shearpin report (?P<digest>[0-9a-f]+) -->(?P<report>.*?)<!-- end of shearpin report -->", re.DOTALL
)
_EARLIER_TEXT_NOTE = (
    "---\n\n*The report above is the latest. The text below is older, and a person has written in it.*"
)


def mark_report(report: str) -> str:
    """Return the description of a new draft."""
    return f"<!-- shearpin report {_digest_words(report)} -->\n\n{report.strip()}\n\n<!-- end of shearpin report -->"


def replace_report(description: str, report: str) -> str:
    """Return the description with a new report. An old report is removed only if nobody has edited it."""
    if not description.strip():
        return mark_report(report)
    old = _MARKED_REPORT.search(description)
    if old is None:
        return f"{mark_report(report)}\n\n{_EARLIER_TEXT_NOTE}\n\n{description}"
    new_text = mark_report(report)
    if old["digest"] != _digest_words(old["report"]):
        new_text += f"\n\n{_EARLIER_TEXT_NOTE}\n\n{old['report'].strip()}"
    return description[: old.start()] + new_text + description[old.end() :]


def _digest_words(report: str) -> str:
    # Ignore white space, because a forge's editor changes the line endings of all the text that it saves.
    return digest(" ".join(report.split()), 16)
