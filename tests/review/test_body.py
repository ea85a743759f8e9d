"""A draft's body, read as a forge would read it."""

import re

from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from shearpin.core import events as ev
from shearpin.core.findings import Finding
from shearpin.core.run_descriptions import FileChange
from shearpin.core.spec import Spec
from shearpin.core.state import replay
from shearpin.core.verdict import CheckResult, Verdict
from shearpin.loop.review import draft_text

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
HEADINGS = ["Goal", "Checks, before and after", "Turns", "Warnings", "Waived audit rules", "Files changed"]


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
            ev.TurnEnded(turn=turn, snapshot=snapshot),
            ev.Judged(turn=turn, verdict=Verdict(checks=checks, findings=found)),
            ev.Settled(turn=turn, result="kept", why=text),
        ]
    state = replay(events)
    return draft_text.render_title(state), draft_text.render_body(
        state, text, [FileChange(text, ("+1", "-0"))] * count, redact
    )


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
    assert [token.content.endswith("PAYLOAD\n") for token in tokens if token.type == "fence"] == [True]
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
