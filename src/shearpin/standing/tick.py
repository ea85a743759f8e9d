"""This module does one tick. It makes sure that the loop may still run, runs the checks, and may start a run.

A tick is green if its checks pass, and red if they fail. A loop's rules are its spec and the files that
instruct its agent or its judge. A person must accept them before the loop may run unattended. After a
tick by hand that needed no run, the state's `trial` holds the rules that await acceptance.
"""

import time

from shearpin.auditing.audit import enforce_audit
from shearpin.core.causes import BY_KEEPER
from shearpin.core.errors import Interrupted, ShearpinError, StoppedError, UsageError
from shearpin.core.events import Outcome
from shearpin.core.text import one_line, tail
from shearpin.core.verdict import Verdict
from shearpin.loop.error_text import explain_error
from shearpin.loop.run_folder import RunFolder
from shearpin.loop.stop_signals import StopFinder
from shearpin.loop.supervision import supervise
from shearpin.standing import approval, run_history, start_run, tick_checks
from shearpin.standing.schedule import find_reason_not_to_run
from shearpin.standing.standing_loop import StandingLoop
from shearpin.standing.state import Tick
from shearpin.standing.tick_checks import TickChecks
from shearpin.system.process import live_runs


def run_tick(loop: StandingLoop, find_stop: StopFinder, *, first: bool) -> Tick:
    """Do a tick, save its result and return it. `first` is true for the first tick of this process.

    A `UsageError` in a tick by hand is raised. Any other error becomes the tick's result.
    """
    began = time.time()
    loop.update(phase="ticking", busy_until=began, next=None)
    if loop.request.by_hand:
        loop.update(trial=None)
    try:
        loop.catch_up()
        loop.store.write(loop.state)
        tick = _check_and_act(loop, first)
    except approval.NeedsApproval as halt:
        tick = Tick(found="halt", said=str(halt), outcome="escalated")
    except (Interrupted, StoppedError):
        request = find_stop() or BY_KEEPER
        tick = Tick(found="stop", said=request.reason, outcome="stopped", stop_cause=request.cause)
    except (ShearpinError, OSError) as error:
        if loop.request.by_hand and isinstance(error, UsageError):
            loop.save(phase="idle")
            raise
        tick = Tick(found="error", said=explain_error(error), outcome="error")
    tick = tick.model_copy(update={"at": began, "said": loop.redactor.redact(tick.said)})
    loop.catch_up()
    if approval.is_acceptable_without_run(loop, tick):
        # Remember the rules, so that `shearpin accept LOOP` can accept them.
        loop.update(trial=loop.state.rules)
    errors_in_a_row = 0
    if tick.found == "error":
        errors_in_a_row = loop.state.errors + 1
    loop.save(ticks=loop.state.ticks + 1, last=tick, busy_until=time.time(), errors=errors_in_a_row)
    _send_notification(loop, tick)
    return tick


def _check_and_act(loop: StandingLoop, first: bool) -> Tick:
    spec, repeat = loop.request.spec, loop.repeat
    approval.require_approval(loop, commit=None)
    if not first:
        # Repeat the audit, because the project may have changed. Before the first tick, `launch` has done it.
        try:
            enforce_audit(spec, loop.request.context.cwd)
        except UsageError as error:
            raise approval.NeedsApproval(f"the audit now refuses this spec:\n{error}") from None
    if running_id := run_history.find_running_run(loop.state):
        return Tick(found="red", said=f"run {running_id} is still under way")
    scratch, repo = RunFolder(loop.store.id), loop.repo
    with supervise(scratch, repo) as ([keeper], _):
        checks = TickChecks.create(loop.request.context.cwd, spec, repo, keeper)
        # Run `until` before the fetch, which fails once the branch of a merged pull request has been deleted.
        if repeat.until and checks.does_until_pass(repeat.until):
            return Tick(found="until", said=f"`{one_line(repeat.until, 80)}` passes, so the loop is over")
        loop.update(commit=checks.find_commit(repeat.ref, loop.state.commit))
        approval.require_approval(loop, loop.state.commit)
        verdict = None
        advice: list[str] = []
        if not spec.queue:
            # Register the loop as sandboxed only from here on. `until` and the fetch ran outside the sandbox.
            sandboxed = checks.workspaces.sandbox is not None
            with live_runs.register(
                scratch.id, str(repo.root), keeper.processes, keeper.marker, sandboxed=sandboxed
            ):
                verdict, advice = checks.judge_commit(loop.state.commit, scratch)
    if verdict is None:
        return start_run.work_queue(loop)
    if first or not verdict.passed:
        for message in advice:
            loop.print_line(message)
    if loop.request.by_hand and not repeat.ref and checks.uncommitted_paths:
        loop.print_line("A tick judges HEAD, so your uncommitted work is no part of it.")
    if verdict.passed:
        return _handle_green(loop)
    return _handle_red(loop, checks, verdict)


def _handle_green(loop: StandingLoop) -> Tick:
    commit = loop.state.commit
    runs = []
    for run in loop.state.runs:
        if run.failure and run.failure.commit != commit:
            # A later commit has fixed this run's failure, so the run needs no review.
            run = run.model_copy(update={"lapsed": True})
        runs.append(run)
    loop.update(reds=0, runs=tuple(runs))
    return Tick(found="green", said=f"green at {commit[:7]}", distance=0)


def _handle_red(loop: StandingLoop, checks: TickChecks, verdict: Verdict) -> Tick:
    commit = loop.state.commit
    failure = tick_checks.summarise_failure(verdict, commit)
    message = f"red at {commit[:7]}: {_describe_first_failure(verdict)}"
    # Read the runs again, because a person may have reviewed or resumed one while the checks ran.
    loop.catch_up()
    loop.update(reds=loop.state.reds + 1)

    # Normally no run starts while an accepted run's fix is still missing from the judged commit. Make an
    # exception if the loop's rules have changed: the user approves new rules by accepting a run made under
    # them, so there must be such a run.
    unmerged_runs = set()
    if loop.state.are_rules_accepted:
        unmerged_runs = {run.run for run in loop.state.runs if checks.is_missing_from_commit(run, commit)}
    no_run = find_reason_not_to_run(loop.state, loop.request.spec.budget, failure, unmerged_runs, time.time())
    if no_run:
        outcome: Outcome = "exhausted" if no_run.exhausted else "passed"
        return Tick(found="red", said=f"{message}; {no_run.why}", outcome=outcome, distance=verdict.distance)

    loop.print_line(f"The checks are {message}")
    tick = start_run.start_repair_run(loop, failure, verdict.distance)
    if tick.found == "green":
        return _handle_green(loop)
    return tick


def _describe_first_failure(verdict: Verdict) -> str:
    check = next(check for check in verdict.checks if not check.passed)
    if check.failures:
        detail = check.failures[0].message
    else:
        last_line = check.tail.rpartition("\n")[2]
        detail = tail(last_line, 120)
    text = f"`{one_line(check.command, 60)}` fails"
    if detail:
        text += f" ({one_line(detail, 120)})"
    return text


def _send_notification(loop: StandingLoop, tick: Tick) -> None:
    """Notify the user of what no run would report. A run sends its own notification."""
    state, confirm, only_notifies = loop.state, loop.repeat.confirm, loop.repeat.act == "notify"
    if tick.found == "halt":
        loop.announce("halt", "the loop has halted", tick.said)
    elif tick.found == "until":
        loop.announce("until", "the loop is over", tick.said)
    elif tick.found == "error" and state.errors >= confirm:
        loop.announce("error", "the loop cannot do its tick", tick.said)
    elif tick.outcome == "exhausted" and not tick.runs:
        loop.announce("spent", "the loop waits for tomorrow", tick.said)
    elif only_notifies and tick.found == "red" and state.reds >= confirm:
        loop.announce("red", "the checks fail", tick.said)
    elif only_notifies and tick.found == "green" and state.told in ("red", "error"):
        loop.announce("green", "the checks pass again", tick.said)
    elif tick.found == "green" or (not only_notifies and tick.found in ("red", "queue")):
        # Reset the condition without a message, so that the next problem is announced even if it is a repeat.
        loop.update(told="green")
