"""One tick: make sure that the loop may still run, look at the checks, and do what is due."""

import time

from shearpin.auditing.audit import veto
from shearpin.core.causes import BY_KEEPER
from shearpin.core.errors import Interrupted, ShearpinError, StoppedError, UsageError
from shearpin.core.events import Outcome
from shearpin.core.text import one_line, tail
from shearpin.core.verdict import Verdict
from shearpin.loop import lifecycle
from shearpin.loop.driver import explain
from shearpin.loop.run_folder import RunFolder
from shearpin.loop.stop_signals import Stop
from shearpin.standing import approval, run_history, start_run, tick_checks
from shearpin.standing.schedule import hold
from shearpin.standing.standing_loop import StandingLoop
from shearpin.standing.state import Tick
from shearpin.standing.tick_checks import TickChecks


def tick(post: StandingLoop, stop: Stop, *, first: bool) -> Tick:
    """Only a mistake in a tick by hand is raised. Anything else that goes wrong is the tick's result."""
    began, failures = time.time(), post.memory.errors
    post.update(phase="ticking", busy_until=began, next=None)
    if post.order.by_hand:
        post.update(trial=None)
    try:
        post.catch_up()
        post.book.write(post.memory)
        done = _tick(post, first)
    except approval.NeedsApproval as halt:
        done = Tick(found="halt", said=str(halt), outcome="escalated")
    except (Interrupted, StoppedError):
        request = stop() or BY_KEEPER
        done = Tick(found="stop", said=request.reason, outcome="stopped", stop_cause=request.cause)
    except (ShearpinError, OSError) as error:
        if post.order.by_hand and isinstance(error, UsageError):
            post.save(phase="idle")
            raise
        done = Tick(found="error", said=explain(error), outcome="error")
    done = done.model_copy(update={"at": began, "said": post.keys.redact(done.said)})
    post.catch_up()
    post.save(
        ticks=post.memory.ticks + 1,
        last=done,
        busy_until=time.time(),
        errors=failures + 1 if done.found == "error" else 0,
        trial=post.memory.rules if approval.is_trial(post, done) else post.memory.trial,
    )
    _announce(post, done)
    return done


def _tick(post: StandingLoop, first: bool) -> Tick:
    spec, repeat = post.order.spec, post.repeat
    approval.check(post, None)
    if not first:
        try:
            veto(spec, post.order.context.cwd)
        except UsageError as error:
            raise approval.NeedsApproval(f"the audit now refuses this spec:\n{error}") from None
    if resumed := run_history.running(post.memory):
        return Tick(found="red", said=f"run {resumed} is still under way")
    scratch, repo = RunFolder(post.book.id), post.repo
    with lifecycle.supervising(scratch, repo) as (keeper, _):
        senses = TickChecks.around(post.order.context.cwd, spec, repo, keeper)
        # Before the fetch, which fails once the branch of a merged pull request is gone.
        if repeat.until and senses.passes(repeat.until):
            return Tick(found="until", said=f"`{one_line(repeat.until, 80)}` passes, so the loop is over")
        post.update(commit=senses.commit(repeat.ref, post.memory.commit))
        approval.check(post, post.memory.commit)
        verdict, advice = (None, None) if spec.queue else senses.verdict(post.memory.commit, scratch)
    if advice and first:
        post.tell(advice)
    if post.order.by_hand and verdict and not repeat.ref and senses.uncommitted:
        post.tell("A tick judges HEAD, so your uncommitted work is no part of it.")
    if verdict is None:
        return start_run.work_queue(post)
    return _green(post) if verdict.passed else _red(post, senses, verdict)


def _green(post: StandingLoop) -> Tick:
    commit = post.memory.commit
    runs = (
        run.model_copy(update={"lapsed": True}) if run.failure and run.failure.commit != commit else run
        for run in post.memory.runs
    )
    post.update(reds=0, runs=tuple(runs))
    return Tick(found="green", said=f"green at {commit[:7]}", distance=0)


def _red(post: StandingLoop, senses: TickChecks, verdict: Verdict) -> Tick:
    commit = post.memory.commit
    failure, said = tick_checks.failure(verdict, commit), f"red at {commit[:7]}: {_first_fault(verdict)}"
    # The checks may have taken a while, in which a person may have reviewed or resumed a run.
    post.catch_up()
    post.update(reds=post.memory.reds + 1)
    # Rules that no one has accepted need a run of their own, or there would be nothing to accept.
    settled = post.memory.runs if post.memory.unaccepted(post.memory.rules) is None else ()
    unlanded = {run.run for run in settled if senses.is_unlanded(run, commit)}
    if held := hold(post.memory, post.order.spec.budget, failure, unlanded, time.time()):
        outcome: Outcome = "exhausted" if held.exhausted else "passed"
        return Tick(found="red", said=f"{said}; {held.why}", outcome=outcome, distance=verdict.distance)
    post.tell(f"The checks are {said}")
    done = start_run.start_repair_run(post, failure, verdict.distance)
    return _green(post) if done.found == "green" else done


def _first_fault(verdict: Verdict) -> str:
    check = next(check for check in verdict.checks if not check.passed)
    fault = check.failures[0].message if check.failures else tail(check.tail.rpartition("\n")[2], 120)
    return f"`{one_line(check.command, 60)}` fails" + (f" ({one_line(fault, 120)})" if fault else "")


def _announce(post: StandingLoop, done: Tick) -> None:
    """A run sends its own notice. These are for what no run would tell."""
    memory, confirm, notifies = post.memory, post.repeat.confirm, post.repeat.act == "notify"
    if done.found == "halt":
        post.announce("halt", "the loop has halted", done.said)
    elif done.found == "until":
        post.announce("until", "the loop is over", done.said)
    elif done.found == "error" and memory.errors >= confirm:
        post.announce("error", "the loop cannot do its tick", done.said)
    elif done.outcome == "exhausted" and not done.runs:
        post.announce("spent", "the loop waits for tomorrow", done.said)
    elif notifies and done.found == "red" and memory.reds >= confirm:
        post.announce("red", "the checks fail", done.said)
    elif notifies and done.found == "green" and memory.told in ("red", "error"):
        post.announce("green", "the checks pass again", done.said)
    elif done.found == "green" or (not notifies and done.found in ("red", "queue")):
        post.update(told="green")
