"""One turn of the agent: briefing it, watching it, and snapshotting what it left."""

import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from shearpin.agents.command import CommandAgent
from shearpin.agents.protocol import Agent, Transcript, Turn
from shearpin.core.decide import Prompt, overspent
from shearpin.core.events import Ending, Spent, TurnEnded, TurnStarted
from shearpin.core.text import head, one_line, plain, tail
from shearpin.core.verdict import Verdict
from shearpin.loop import prompt
from shearpin.loop.ledger import Ledger
from shearpin.system import areas
from shearpin.system.capture import Capture
from shearpin.system.checkout import Checkout, Taken
from shearpin.system.files import read_untrusted, remove, write_durably
from shearpin.system.keeper import Cut, Keeper
from shearpin.system.site import Site

OUTPUT_LIMIT = 1_000_000
NOTES_LIMIT = 64_000
QUESTION_LIMIT = 4000
_CLOCK = 10.0
"""Seconds between records of the time, so that a crash loses little of it."""
_ENDINGS: dict[Cut | None, Ending] = {
    None: "finished",
    "timed out": "timed out",
    "stopped": "stopped",
    "cancelled": "over budget",
    "lost": "lost",
}


def take_turn(
    ledger: Ledger,
    agent: Agent,
    site: Site,
    keeper: Keeper,
    order: Prompt,
    verdict: Verdict,
    guarded: list[str],
) -> Ending:
    turn = _brief(ledger, site, order.turn, verdict, guarded)
    launch, transcript, log = agent.launch(turn), agent.transcript(turn), Capture(OUTPUT_LIMIT)

    def hear(data: bytes, stderr: bool) -> None:
        log(data)
        transcript.feed(data, stderr=stderr)

    ledger.record(TurnStarted(turn=order.turn))
    ended = keeper.run(
        site.confine(launch.argv, launch.settings),
        cwd=site.cwd,
        env=launch.env,
        timeout=order.timeout,
        stdin=turn.prompt,
        stdout=partial(hear, stderr=False),
        stderr=partial(hear, stderr=True),
        cancel=_watcher(ledger, transcript),
    )
    transcript.finish(ended.status)
    _record_spend(ledger, transcript)
    ledger.folder.turn_file(order.turn, "output.log").write_bytes(log.value())
    taken = site.checkout.take(_commit_message(ledger))
    words, fatal = plain(tail(transcript.last_words.strip(), 600)), transcript.fatal
    if ended.status in (126, 127) and not taken.changes:
        fatal = fatal or f"the agent cannot start (exit status {ended.status}): {one_line(tail(words, 200))}"
    ending = "finished" if transcript.fatal else _ENDINGS[ended.cut]
    _conclude(ledger, turn, taken, ending, words, fatal)
    if ended.status and not taken.changes:
        site.diagnose(log.text())
    return ending


def salvage(ledger: Ledger) -> None:
    """End a turn that a crash cut, with the work and the spend that it left in the workspace."""
    state, path = ledger.state, ledger.folder.path
    step, start = state.steps[-1], state.snapshot(state.head)
    if step.number == 0 or step.end:
        return
    area = areas.find(path, "agent")
    if area is None or not (root := areas.checkout_in(area, Path(state.start.repo))).is_dir():
        ledger.record(TurnEnded(turn=step.number, snapshot=start, ending="lost"))
        return
    turn = Turn(state.start.run, step.number, root, area / "exchange", {})
    if (transcript := CommandAgent("").transcript(turn)).usage().model_dump(exclude_defaults=True):
        _record_spend(ledger, transcript)
    checkout = Checkout(ledger.folder.store, root, path / "agent.index")
    checkout.adopt(start)
    _conclude(ledger, turn, checkout.take(_commit_message(ledger)), "lost", "", None)


def _brief(ledger: Ledger, site: Site, number: int, verdict: Verdict, guarded: list[str]) -> Turn:
    """Lay out the exchange folder afresh: the agent may have done anything to the last one."""
    folder, state, exchange = ledger.folder, ledger.state, site.area / "exchange"
    env = dict(site.env)
    turn = Turn(folder.id, number, site.root, exchange, env, sandboxed=site.sandbox is not None)
    paths = {"PROMPT": turn.prompt, "NOTES": turn.notes, "QUESTION": turn.question, "USAGE": turn.usage}
    env |= {
        f"SHEARPIN_{name}": str(value) for name, value in (paths | {"RUN": folder.id, "TURN": number}).items()
    }
    remove(exchange)
    (exchange / "logs").mkdir(parents=True)
    site.cwd.mkdir(parents=True, exist_ok=True)
    for check in verdict.checks:
        with suppress(FileNotFoundError):
            shutil.copyfile(folder.verdicts / check.log, exchange / "logs" / check.log)
    notes = read_untrusted(folder.notes, NOTES_LIMIT) or b""
    if notes:
        turn.notes.write_bytes(notes)
    if state.answers:
        answers = (f"Asked: {asked}\nAnswer: {answer}\n" for asked, answer in state.answers)
        (exchange / "answers.md").write_bytes("\n".join(answers).encode(errors="replace"))
    briefing = prompt.Briefing(turn, verdict, notes.decode(errors="replace"), guarded, site.submodules)
    text = prompt.build(state, briefing).encode(errors="replace")
    (record := folder.turn_file(number, "prompt.md")).parent.mkdir(exist_ok=True)
    for path in (turn.prompt, record):
        path.write_bytes(text)
    return turn


def _watcher(ledger: Ledger, transcript: Transcript) -> Callable[[], bool]:
    """Called while the agent works; true when the turn must be cut."""
    shown, recorded = "", time.monotonic()

    def watch() -> bool:
        nonlocal shown, recorded
        if due := time.monotonic() - recorded > _CLOCK:
            recorded = time.monotonic()
        _record_spend(ledger, transcript, always=due)
        if transcript.activity != shown:
            ledger.show(shown := transcript.activity)
        return bool(transcript.fatal or overspent(ledger.state.spec.budget, ledger.state.usage))

    return watch


def _record_spend(ledger: Ledger, transcript: Transcript, always: bool = False) -> None:
    step = ledger.state.steps[-1]
    usage = transcript.usage()
    if usage.cost is None:
        # What was known to have been spent stays spent.
        usage = usage.model_copy(update={"cost": step.usage.cost, "estimated": step.usage.estimated})
    if usage != step.usage or always:
        ledger.record(Spent(turn=step.number, usage=usage))


def _commit_message(ledger: Ledger) -> str:
    state = ledger.state
    return f"{one_line(state.spec.goal, 60)} (turn {len(state.turns)})\n\nShearpin-Run: {state.start.run}\n"


def _conclude(
    ledger: Ledger, turn: Turn, taken: Taken, ending: Ending, words: str, fatal: str | None
) -> None:
    notes = read_untrusted(turn.notes, NOTES_LIMIT)
    if notes is not None and notes != (read_untrusted(ledger.folder.notes, NOTES_LIMIT) or b""):
        write_durably(ledger.folder.notes, notes)
    question = (read_untrusted(turn.question, QUESTION_LIMIT * 2) or b"").decode(
        "utf-8-sig", errors="replace"
    )
    ledger.record(
        TurnEnded(
            turn=turn.number,
            snapshot=taken.snapshot,
            changes={change.path: (change.old[:12], change.new[:12]) for change in taken.changes},
            oversized=taken.oversized,
            ending=ending,
            last_words=words,
            question=head(plain(question).strip(), QUESTION_LIMIT) or None,
            fatal=fatal and one_line(fatal, 600),
        )
    )
