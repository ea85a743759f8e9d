"""The exchange folder: the prompt, logs and notes that go to an agent, and what it writes back."""

from contextlib import suppress
from dataclasses import replace

from shearpin.agents.protocol import Turn
from shearpin.core.decide import StartTurn
from shearpin.core.text import head, plain
from shearpin.core.verdict import Verdict
from shearpin.loop import prompt
from shearpin.loop.recorder import RunRecorder
from shearpin.system.files import read_untrusted, remove, write_durably
from shearpin.system.workspace.workspace import Workspace

NOTES_LIMIT = 64_000
QUESTION_LIMIT = 4000


def lay_out(
    ledger: RunRecorder, site: Workspace, order: StartTurn, verdict: Verdict, guarded: list[str]
) -> Turn:
    """Afresh for each turn: the agent may have done anything to the last one."""
    folder, state, exchange = ledger.folder, ledger.state, site.area / "exchange"
    env, number = dict(site.env), order.turn
    turn = Turn(
        folder.id,
        number,
        site.root,
        exchange,
        env,
        sandboxed=site.sandbox is not None,
        cost_left=order.cost_left,
        answered_before=state.has_answered(order.agent),
    )
    if site.sandbox:
        turn = replace(turn, written_at=site.sandbox.written_at)
    paths = {"PROMPT": turn.prompt, "NOTES": turn.notes, "QUESTION": turn.question, "USAGE": turn.usage}
    env |= {
        f"SHEARPIN_{name}": str(value) for name, value in (paths | {"RUN": folder.id, "TURN": number}).items()
    }
    remove(exchange)
    (exchange / "logs").mkdir(parents=True)
    site.cwd.mkdir(parents=True, exist_ok=True)
    for check in verdict.checks:
        with suppress(FileNotFoundError):
            log = (folder.verdicts / check.log).read_bytes()
            (exchange / "logs" / check.log).write_bytes(ledger.keys.redact_bytes(log))
    notes = read_untrusted(folder.notes, NOTES_LIMIT) or b""
    if notes:
        turn.notes.write_bytes(notes)
    if state.answers:
        answers = (f"Asked: {asked}\nAnswer: {answer}\n" for asked, answer in state.answers)
        (exchange / "answers.md").write_bytes("\n".join(answers).encode(errors="replace"))
    briefing = prompt.PromptInputs(turn, verdict, notes.decode(errors="replace"), guarded, site.submodules)
    text = ledger.keys.redact(prompt.build(state, briefing)).encode(errors="replace")
    (record := folder.turn_file(number, "prompt.md")).parent.mkdir(exist_ok=True)
    for path in (turn.prompt, record):
        path.write_bytes(text)
    return turn


def keep_notes(ledger: RunRecorder, turn: Turn) -> None:
    notes = read_untrusted(turn.notes, NOTES_LIMIT)
    notes = notes and ledger.keys.redact_bytes(notes)
    if notes is not None and notes != (read_untrusted(ledger.folder.notes, NOTES_LIMIT) or b""):
        write_durably(ledger.folder.notes, notes)


def question(ledger: RunRecorder, turn: Turn) -> str | None:
    written = (read_untrusted(turn.question, QUESTION_LIMIT * 2) or b"").decode("utf-8-sig", errors="replace")
    return head(ledger.keys.redact(plain(written)).strip(), QUESTION_LIMIT) or None
