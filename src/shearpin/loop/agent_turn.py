"""One turn of the agent: watching it, and snapshotting what it left."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from shearpin.agents.command import CommandAgent
from shearpin.agents.protocol import Agent, Transcript, Turn
from shearpin.core.backoff import off_limits
from shearpin.core.decide import StartTurn
from shearpin.core.events import Ending, TurnEnded, TurnStarted
from shearpin.core.text import one_line, plain, tail
from shearpin.loop import exchange_folder, turn_guard, turn_monitor
from shearpin.loop.recorder import RunRecorder
from shearpin.loop.turn_guard import TurnGuard
from shearpin.system.git.secret_scan import remember_secrets
from shearpin.system.process.keeper import Cut, JobExit, Keeper
from shearpin.system.process.output_capture import OutputCapture
from shearpin.system.workspace import temp_dirs
from shearpin.system.workspace.checkout import Checkout, SnapshotResult
from shearpin.system.workspace.workspace import Workspace

OUTPUT_LIMIT = 1_000_000
_ENDINGS: dict[Cut | None, Ending] = {
    None: "finished",
    "timed out": "timed out",
    "stopped": "stopped",
    "cancelled": "over budget",
    "lost": "lost",
}


def take_turn(
    ledger: RunRecorder,
    agent: Agent,
    site: Workspace,
    keeper: Keeper,
    order: StartTurn,
    turn: Turn,
    on_change: Callable[[], None] | None,
) -> Ending:
    """`on_change` is called once the agent has ended, as soon as it is known to have changed a file."""
    with turn_guard.guarded(ledger.state.spec.guard, agent, turn.env) as guard:
        turn = replace(turn, env={**turn.env, **guard.variables}, guarded=bool(guard.variables))
        ending = _watch(ledger, agent, site, keeper, order, turn, guard, on_change)
    if notice := guard.notice(order.turn):
        _tell(ledger, notice)
    return ending


def _watch(
    ledger: RunRecorder,
    agent: Agent,
    site: Workspace,
    keeper: Keeper,
    order: StartTurn,
    turn: Turn,
    guard: TurnGuard,
    on_change: Callable[[], None] | None,
) -> Ending:
    launch, transcript, log = agent.launch(turn), agent.transcript(turn), OutputCapture(OUTPUT_LIMIT)

    # To its user, `../agent.sh` is the script beside their project.
    mine = isinstance(agent, CommandAgent)
    argv = [site.spelt_out(word, os.path.isfile) if mine else word for word in launch.argv]
    began = turn.prompt.stat().st_mtime_ns

    def hear(data: bytes, stderr: bool) -> None:
        log(data)
        transcript.feed(data, stderr=stderr)

    ledger.record(TurnStarted(turn=order.turn, agent=order.agent))
    must_cut = turn_monitor.watcher(ledger, transcript)
    logins = site.sandbox.share_logins(launch.logins) if site.sandbox else []

    def save_logins() -> None:
        for login in logins:
            login.synchronise()

    def poll() -> object:
        save_logins()
        return must_cut() or guard.runaway

    ended = keeper.run(
        site.confine(argv, launch.settings),
        cwd=site.cwd,
        env=launch.env,
        timeout=order.timeout,
        stdin=launch.stdin or turn.prompt,
        stdout=partial(hear, stderr=False),
        stderr=partial(hear, stderr=True),
        cancel=poll,
    )
    save_logins()
    transcript.finish(ended.status)
    turn_monitor.record_spend(ledger, transcript)
    # Redacted whole, so that it does not matter where the chunks ended.
    output = ledger.keys.redact_bytes(log.value())
    ledger.folder.turn_file(order.turn, "output.log").write_bytes(output)
    taken = site.checkout.take(_commit_message(ledger), on_change)
    end = _as_found(ledger, turn, taken, unseen=() if taken.changes else _written_since(began, site.checkout))
    end = _as_told(ledger, end, transcript, ended, guard.runaway)
    ledger.record(end)
    if transcript.warning:
        _tell(ledger, transcript.warning)
    elif _ignores_reserve(ledger, transcript):
        _tell(ledger, f"{agent.name} did not say how much of its quota is used, so `reserve` was not kept.")
    if ended.status and not taken.changes:
        site.diagnose(output.decode(errors="replace"))
    return end.ending


def recover_interrupted_turn(ledger: RunRecorder) -> None:
    """End a turn that a crash cut, with the work and the spend that it left in the workspace."""
    state, path = ledger.state, ledger.folder.path
    step, start = state.steps[-1], state.snapshot(state.head)
    if step.number == 0 or step.end:
        return
    area = temp_dirs.find(path, temp_dirs.AGENT.name)
    if area is None or not (root := temp_dirs.checkout_in(area, Path(state.start.repo))).is_dir():
        ledger.record(TurnEnded(turn=step.number, snapshot=start, ending="lost"))
        return
    turn = Turn(state.start.run, step.number, root, area / "exchange", {})
    if (transcript := CommandAgent("").transcript(turn)).usage().model_dump(exclude_defaults=True):
        turn_monitor.record_spend(ledger, transcript)
    checkout = Checkout(ledger.folder.store, root, path / f"{temp_dirs.AGENT.name}.index")
    checkout.adopt(start)
    ledger.record(_as_found(ledger, turn, checkout.take(_commit_message(ledger))))


def _ignores_reserve(ledger: RunRecorder, transcript: Transcript) -> bool:
    usage, quota = transcript.usage(), transcript.quota
    drew_on_quota = usage.subscription and usage.tokens
    return bool(ledger.state.spec.budget.reserve and drew_on_quota and (quota is None or quota.used is None))


def _tell(ledger: RunRecorder, message: str) -> None:
    # Redacted first, since a key that is cut in two is no longer known for one.
    ledger.notice(one_line(ledger.keys.redact(message), 600))


def _commit_message(ledger: RunRecorder) -> str:
    state = ledger.state
    return f"{one_line(state.start.spec.goal, 60)} (turn {len(state.turns)})\n\nShearpin-Run: {state.start.run}\n"


def _written_since(moment: int, checkout: Checkout) -> tuple[str, ...]:
    """A few of the ignored files that a turn wrote, since its work may be there."""
    written = (path for path in checkout.outputs() if (checkout.root / path).lstat().st_mtime_ns >= moment)
    return tuple(sorted(written)[:5])


def _as_found(
    ledger: RunRecorder, turn: Turn, taken: SnapshotResult, unseen: tuple[str, ...] = ()
) -> TurnEnded:
    """The end of a turn by what it left on the disk. Its notes are saved for the next."""
    exchange_folder.keep_notes(ledger, turn)
    if taken.changes:
        remember_secrets(ledger.folder.store, ledger.keys, taken.snapshot.commit)
    return TurnEnded(
        turn=turn.number,
        snapshot=taken.snapshot,
        changes={change.path: (change.old[:12], change.new[:12]) for change in taken.changes},
        oversized=taken.oversized,
        ending="lost",
        question=exchange_folder.question(ledger, turn),
        unseen=unseen,
    )


def _as_told(
    ledger: RunRecorder, end: TurnEnded, transcript: Transcript, ended: JobExit, refused: str | None
) -> TurnEnded:
    """The same, with what the process and its transcript say. `refused` is why the guard ended it, if it did."""
    words = tail(ledger.keys.redact(plain(transcript.last_words[-20_000:])).strip(), 600)
    fatal, quota = transcript.fatal, turn_monitor.allowance(transcript)
    ending = "finished" if fatal and ended.cut != "stopped" else _ENDINGS[ended.cut]
    # A turn that got its work done as the quota ran out is a turn like any other.
    unwanted = off_limits(ledger.state.spec.budget, quota) and (ended.cut == "cancelled" or not end.changes)
    if not fatal and ending != "stopped" and (turn_monitor.is_refused(transcript) or unwanted):
        ending = "set back"
    elif ended.status in (126, 127) and not end.changes:
        fatal = fatal or f"the agent cannot start (exit status {ended.status}): {one_line(tail(words, 200))}"
    runaway = refused or (turn_monitor.runaway(transcript) if ended.cut == "cancelled" else None)
    if runaway and ended.cut != "stopped" and not transcript.setback:
        # What an agent makes of the guard's refusal is no sign that it cannot work.
        ending, fatal = "ran away", None if refused else fatal
        _tell(ledger, f"Turn {end.turn} ran away, and was ended: {runaway}.")
    told = {
        "ending": ending,
        "last_words": words,
        "fatal": fatal and one_line(ledger.keys.redact(fatal), 600),
    }
    return end.model_copy(
        update=told | {"setback": turn_monitor.hindrance(ledger, transcript), "quota": quota}
    )
