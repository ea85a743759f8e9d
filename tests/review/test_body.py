"""A draft's body, read as a forge would read it."""

import re

from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from shearpin.core import events as ev
from shearpin.core.findings import Finding
from shearpin.core.fold import replay
from shearpin.core.run_descriptions import FileChange
from shearpin.core.spec import Spec
from shearpin.core.verdict import CheckResult, Verdict
from shearpin.loop.review import draft_text
from shearpin.loop.review.draft_description import mark_report, replace_report

ACTIVE = [
    *(
        "@everyone",
        "@acme/team",
        "Closes #12",
        "fixes GH-3",
        "Resolves: issue ABC-9",
        "closes https://a.b/c/issues/1",
    ),
    *(
        "\n/merge\n",
        "\n  /approve",
        "<img src=x>",
        "<!--",
        "[x](y)",
        "![x](y)",
        "\n# Title\n",
        "**",
        "|",
        "\\",
    ),
    *("`", "``", "\n```\n", "\n~~~\n", "\n", "\r", " ", "\x1b[31m", "é"),
]
HEADINGS = [
    *("Goal", "What and why, in the agent's words", "Look at these first", "Checks, before and after"),
    *("Waived audit rules", "Files changed", "Turns", "Notices"),
]


def written(text, count=1, redact=str):
    """The title and the body of a run in which everything that anyone else wrote is `text`."""
    found = [Finding(rule="r", severity=kind, path=text, message=text) for kind in ("error", "warning")]
    checks, snapshot = (CheckResult(command=text, passed=True),) * count, ev.Snapshot(commit="c", tree="t")
    spec = Spec(goal=text, done="true", waive={f"{text}{number}": text for number in range(count)})
    events = [
        ev.Started(
            run="r", spec=spec, agent="command", repo="/r", folder="", base=snapshot, uncommitted=False
        ),
        ev.Judged(turn=0, verdict=Verdict(checks=checks)),
    ]
    for turn in range(1, count + 1):
        events += [
            ev.Noticed(message=f"{turn}{text}"),
            ev.TurnStarted(turn=turn),
            ev.TurnEnded(turn=turn, snapshot=snapshot, summary=text, question=text),
            ev.Judged(turn=turn, verdict=Verdict(checks=checks, findings=found)),
            ev.Settled(turn=turn, result="kept", why=text),
        ]
    files = [FileChange(f"tests/{text}", ("+1", "-0"))] * count
    draft = draft_text.Draft(replay(events), "passed", text, files, {files[0].path: "New"}, redact)
    return draft_text.render_title(draft), draft_text.render_body(draft)


@settings(max_examples=60)
@given(st.lists(st.sampled_from(ACTIVE), max_size=8))
@example(ACTIVE)
def test_no_text_of_others_takes_effect(parts):
    title, body = written("".join(parts) + "PAYLOAD")
    tokens = MarkdownIt().parse(body)
    inline = [child for token in tokens for child in token.children or ()]
    assert {child.type for child in inline} == {"text", "code_inline", "strong_open", "strong_close"}
    assert not [child for child in inline if child.type == "text" and "PAYLOAD" in child.content]
    assert [
        tokens[n + 1].content for n, token in enumerate(tokens) if token.type == "heading_open"
    ] == HEADINGS
    assert [token.content.endswith("PAYLOAD\n") for token in tokens if token.type == "fence"] == [True, True]
    assert not re.search(r"@\w|#\d|://|^\s*/|(fixes|issue) [A-Z]+-\d", f"{title}\n{body}", re.MULTILINE)


def test_a_long_run_stays_within_githubs_limit():
    title, body = written("é@" * 3000, count=40)
    assert len(title) <= 256 and len(body.encode()) < 65_536
    assert re.findall("### (.*)", body) == HEADINGS and "others" in body


def test_a_secret_is_redacted_before_anything_can_split_it():
    _, body = written(
        "x" * 290 + "pass@word#1234", redact=lambda text: text.replace("pass@word#1234", "[gone]")
    )
    assert "[gone]" in body and "xpass" not in body


def test_a_report_is_replaced_only_if_nobody_has_edited_it():
    saved_by_forge = f"Mine.\n\n{mark_report('Old, one.')}\n\nAlso mine.".replace("\n", "\r\n")
    assert replace_report(saved_by_forge, "New.") == f"Mine.\r\n\r\n{mark_report('New.')}\r\n\r\nAlso mine."

    for edited in (mark_report("Old, one.").replace("one", "mine"), "Old, mine."):
        once = replace_report(edited, "New.")
        twice = replace_report(once, "Newer.")
        assert "Old, mine." in twice and twice == once.replace(mark_report("New."), mark_report("Newer."))
        assert twice.startswith(mark_report("Newer."))


def test_no_text_of_others_can_end_a_report():
    _, body = written(mark_report("x"))
    assert replace_report(mark_report(body), "New.") == mark_report("New.")
