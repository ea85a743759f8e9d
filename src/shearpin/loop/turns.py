"""One turn of the agent: briefing it, watching it, and snapshotting what it left."""

import os
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from shearpin.agents.command import CommandAgent
from shearpin.agents.protocol import Agent, Transcript, Turn
from shearpin.core.decide import Prompt
from shearpin.core.events import Ending, TurnEnded, TurnStarted
from shearpin.core.rests import off_limits
from shearpin.core.text import head, one_line, plain, tail
from shearpin.core.verdict import Verdict
from shearpin.loop import guarding, listening, prompt
from shearpin.loop.guarding import TurnGuard
from shearpin.loop.ledger import Ledger
from shearpin.system import areas
from shearpin.system.capture import Capture
from shearpin.system.checkout import Checkout, Taken
from shearpin.system.files import read_untrusted, remove, write_durably
from shearpin.system.keeper import Cut, Exit, Keeper
from shearpin.system.site import Site

OUTPUT_LIMIT = 1_000_000
NOTES_LIMIT = 64_000
QUESTION_LIMIT = 4000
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
    judged_in: Checkout,
) -> Ending:
    turn = _brief(ledger, site, order, verdict, guarded)
    with guarding.guarded(ledger.state.spec.guard, agent, turn.env) as guard:
        turn = replace(turn, env={**turn.env, **guard.variables}, guarded=bool(guard.variables))
        ending = _watch(ledger, agent, site, keeper, order, turn, guard, judged_in)
    if notice := guard.notice(order.turn):
        ledger.notice(one_line(ledger.keys.redact(notice), 600))
    return ending


def _watch(
    ledger: Ledger,
    agent: Agent,
    site: Site,
    keeper: Keeper,
    order: Prompt,
    turn: Turn,
    guard: TurnGuard,
    judged_in: Checkout,
) -> Ending:
    launch, transcript, log = agent.launch(turn), agent.transcript(turn), Capture(OUTPUT_LIMIT)

    # To its user, `../agent.sh` is the script beside their project.
    mine = isinstance(agent, CommandAgent)
    argv = [site.spelt_out(word, os.path.isfile) if mine else word for word in launch.argv]
    began = turn.prompt.stat().st_mtime_ns

    def hear(data: bytes, stderr: bool) -> None:
        log(data)
        transcript.feed(data, stderr=stderr)

    ledger.record(TurnStarted(turn=order.turn, agent=order.agent))
    must_cut = listening.watcher(ledger, transcript)
    ended = keeper.run(
        site.confine(argv, launch.settings),
        cwd=site.cwd,
        env=launch.env,
        timeout=order.timeout,
        stdin=turn.prompt,
        stdout=partial(hear, stderr=False),
        stderr=partial(hear, stderr=True),
        cancel=lambda: must_cut() or guard.runaway,
    )
    transcript.finish(ended.status)
    listening.record_spend(ledger, transcript)
    # Redacted whole, so that it does not matter where the chunks ended.
    output = ledger.keys.redact_bytes(log.value())
    ledger.folder.turn_file(order.turn, "output.log").write_bytes(output)
    # Both look at every file, so they go side by side.
    with judged_in.looking_ahead():
        taken = site.checkout.take(_commit_message(ledger))
    end = _as_told(ledger, _as_found(ledger, turn, taken), transcript, ended)
    why = guard.runaway or (listening.runaway(transcript) if ended.cut == "cancelled" else None)
    if why and ended.cut != "stopped" and not transcript.setback:
        # What an agent makes of the guard's refusal is no sign that it cannot work.
        end = end.model_copy(update={"ending": "ran away", "fatal": None if guard.runaway else end.fatal})
        ledger.notice(one_line(ledger.keys.redact(f"Turn {order.turn} ran away, and was ended: {why}."), 600))
    if not taken.changes:
        written = (
            path for path in site.checkout.outputs() if (site.root / path).lstat().st_mtime_ns >= began
        )
        end = end.model_copy(update={"unseen": tuple(sorted(written)[:5])})
    ledger.record(end)
    if transcript.warning:
        ledger.notice(one_line(ledger.keys.redact(transcript.warning), 600))
    if ended.status and not taken.changes:
        site.diagnose(output.decode(errors="replace"))
    return end.ending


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
        listening.record_spend(ledger, transcript)
    checkout = Checkout(ledger.folder.store, root, path / "agent.index")
    checkout.adopt(start)
    ledger.record(_as_found(ledger, turn, checkout.take(_commit_message(ledger))))


def _brief(ledger: Ledger, site: Site, order: Prompt, verdict: Verdict, guarded: list[str]) -> Turn:
    """Lay out the exchange folder afresh: the agent may have done anything to the last one."""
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
    )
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
    briefing = prompt.Briefing(turn, verdict, notes.decode(errors="replace"), guarded, site.submodules)
    text = ledger.keys.redact(prompt.build(state, briefing)).encode(errors="replace")
    (record := folder.turn_file(number, "prompt.md")).parent.mkdir(exist_ok=True)
    for path in (turn.prompt, record):
        path.write_bytes(text)
    return turn


def _commit_message(ledger: Ledger) -> str:
    state = ledger.state
    return f"{one_line(state.start.spec.goal, 60)} (turn {len(state.turns)})\n\nShearpin-Run: {state.start.run}\n"


def _as_found(ledger: Ledger, turn: Turn, taken: Taken) -> TurnEnded:
    """The end of a turn by what it left on the disk. Its notes are saved for the next."""
    notes = read_untrusted(turn.notes, NOTES_LIMIT)
    notes = notes and ledger.keys.redact_bytes(notes)
    if notes is not None and notes != (read_untrusted(ledger.folder.notes, NOTES_LIMIT) or b""):
        write_durably(ledger.folder.notes, notes)
    question = (read_untrusted(turn.question, QUESTION_LIMIT * 2) or b"").decode(
        "utf-8-sig", errors="replace"
    )
    return TurnEnded(
        turn=turn.number,
        snapshot=taken.snapshot,
        changes={change.path: (change.old[:12], change.new[:12]) for change in taken.changes},
        oversized=taken.oversized,
        ending="lost",
        question=head(ledger.keys.redact(plain(question)).strip(), QUESTION_LIMIT) or None,
    )


def _as_told(ledger: Ledger, end: TurnEnded, transcript: Transcript, ended: Exit) -> TurnEnded:
    """The same, with what the process and its transcript say."""
    words = tail(ledger.keys.redact(plain(transcript.last_words[-20_000:])).strip(), 600)
    fatal, quota = transcript.fatal, listening.allowance(transcript)
    ending = "finished" if fatal and ended.cut != "stopped" else _ENDINGS[ended.cut]
    # A turn that got its work done as the quota ran out is a turn like any other.
    unwanted = off_limits(ledger.state.spec.budget, quota) and (ended.cut == "cancelled" or not end.changes)
    if not fatal and ending != "stopped" and (listening.is_refused(transcript) or unwanted):
        ending = "set back"
    elif ended.status in (126, 127) and not end.changes:
        fatal = fatal or f"the agent cannot start (exit status {ended.status}): {one_line(tail(words, 200))}"
    told = {
        "ending": ending,
        "last_words": words,
        "fatal": fatal and one_line(ledger.keys.redact(fatal), 600),
    }
    return end.model_copy(update=told | {"setback": listening.hindrance(ledger, transcript), "quota": quota})
