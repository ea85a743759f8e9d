"""This module makes sure that a standing loop runs unattended only under rules that a person has accepted.

The rules are the spec, its flags, and the files that instruct the agent or the judge (see
`approved_rules.py`). A person first does a tick by hand, with `--once`, and then accepts its run with
`shearpin accept`. If that tick had no reason to start a run, they accept the tick itself. Any later
change to the rules halts the loop.

While such a tick awaits acceptance, the loop's state holds its rules in the field `trial`, which has
nothing to do with the judge's trials.
"""

import shlex
from pathlib import Path

from shearpin.core.errors import UsageError
from shearpin.core.spec import Spec
from shearpin.core.text import format_list, one_line
from shearpin.loop.context import RunContext
from shearpin.standing import approved_rules, run_history
from shearpin.standing.standing_loop import LoopRequest, StandingLoop
from shearpin.standing.state import SETTINGS, LoopState, Tick
from shearpin.standing.store import LoopStore
from shearpin.system.git.repository import Repository


class NeedsApproval(UsageError):
    """The loop may not go on until a person has acted."""


def require_approval(loop: StandingLoop, commit: str | None) -> None:
    """Raise `NeedsApproval` if the loop is unattended and a person has not accepted its current rules.

    The rules are read from the checkout and from `commit`. They are stored in the loop's state whether or
    not they are accepted.
    """
    request = loop.request
    context = request.context
    rules = approved_rules.read_rules(request.spec, context.custom_agents, loop.repo, context.cwd, commit)
    loop.update(rules=rules)
    if request.by_hand:
        return
    changes = loop.state.find_unaccepted_changes(rules)
    if changes is None:
        # None means that the rules are accepted. An empty list is different: it means that no rules were ever
        # accepted.
        return
    # Each change is the name of a file, or `SETTINGS` for the spec as it is run, with its flags.
    if files := [name for name in changes if name != SETTINGS]:
        why = f"{one_line(format_list(files))} changed since a person accepted this loop"
    elif changes:
        why = "the flags or the folder are not those that a person accepted this loop with"
    else:
        why = "no one has accepted a run of this spec"
    if request.batch:
        remedy = "Read what changed, then submit the loop again with --retry"
    else:
        remedy = (
            f"Do a tick by hand with `{format_run_command(loop)} --once`, with the same flags, then look at what "
            "it did and `shearpin accept` it"
        )
    raise NeedsApproval(f"{why}, so it may not run unattended. {remedy}")


def find_accepted_loop(spec: Spec, cwd: Path) -> str:
    """Return the id of the spec's loop. Raise `NeedsApproval` if the loop may not run unattended from `cwd`."""
    try:
        repo = Repository.find_enclosing(cwd)
    except UsageError:
        raise NeedsApproval(
            "a standing loop runs unattended only after you have accepted a run of it. In a clone of one of its "
            "repositories, do `shearpin run -f FILE --once` and `shearpin accept`, and submit it from there"
        ) from None
    store = LoopStore.for_spec(spec, repo.root)
    require_approval(
        StandingLoop(LoopRequest(spec, RunContext(cwd), by_hand=False), repo, store), commit=None
    )
    return store.id


def is_acceptable_without_run(loop: StandingLoop, tick: Tick) -> bool:
    """Return True if a person may accept this tick in place of a run, because it had no reason to start one."""
    if not loop.request.by_hand or loop.state.are_rules_accepted:
        return False
    if tick.outcome != "passed" or tick.runs:
        return False
    # The tick found that the checks pass ("green") or fail ("red"), or that `until` passes, or it read a queue.
    return tick.found in ("green", "until", "queue") or (tick.found == "red" and loop.repeat.act == "notify")


def suggest_next_step(loop: StandingLoop, tick: Tick) -> str | None:
    """After a tick by hand, tell the user what to do so that the loop may run unattended."""
    state, command = loop.state, format_run_command(loop)
    if state.are_rules_accepted or tick.found in ("error", "stop", "until"):
        return None
    if state.trial:
        # The tick started no run, so the user must accept the loop itself.
        condition = "If that is as it should be"
        if loop.repeat.act == "agent":
            condition += ", though no agent was tried"
        return f"{condition}, `shearpin accept {loop.store.id}` lets `{command}` run unattended."
    if any(run.awaits_review and run.rules == state.rules for run in state.runs):
        return f"Once you accept a run of this spec, `{command}` may run unattended."
    return f"It may not run unattended until you accept a run. `{command} --once` does the next tick."


def accept(store: LoopStore) -> LoopState:
    """Accept the rules of the last tick by hand, which started no run."""
    with store.hold_lock():
        state = store.read()
        if state is None:
            raise UsageError(f"{store.id} has not ticked yet; `shearpin run --once` does a tick")
        state = run_history.catch_up(state)
        if state.trial is None:
            raise UsageError(_explain_nothing_to_accept(store.id, state))
        state = run_history.add_accepted_rules(state, state.trial).model_copy(update={"trial": None})
        store.write(state)
    return state


def _explain_nothing_to_accept(loop_id: str, state: LoopState) -> str:
    if state.are_rules_accepted:
        return f"{loop_id} was already accepted"
    awaiting = [run.run for run in state.runs if run.awaits_review]
    if awaiting:
        run_id = awaiting[-1]
        return (
            f"{loop_id} is accepted by accepting one of its runs. Read `shearpin report {run_id}`, "
            f"then run `shearpin accept {run_id}`"
        )
    return f"{loop_id} has nothing to accept yet. Run `shearpin run --once`, check the result, then accept it"


def format_run_command(loop: StandingLoop) -> str:
    """Return the command that starts this loop."""
    source, cwd = Path(loop.request.spec.source or "loop.toml"), loop.request.context.cwd.resolve()
    if source.is_relative_to(cwd):
        source = source.relative_to(cwd)
    if str(source) == "loop.toml":
        return "shearpin run"
    return f"shearpin run -f {shlex.quote(str(source))}"
