"""The roll-out in stages: a loop runs unattended only under rules that a person has accepted."""

import shlex
from pathlib import Path

from shearpin.core.errors import UsageError
from shearpin.core.spec import Spec
from shearpin.core.text import listed, one_line
from shearpin.loop.context import RunContext
from shearpin.standing import approved_rules, run_history
from shearpin.standing.standing_loop import LoopRequest, StandingLoop
from shearpin.standing.state import SETTINGS, LoopState, Tick
from shearpin.standing.store import LoopStore
from shearpin.system.git.repository import Repository


class NeedsApproval(UsageError):
    """The loop may not go on until a person has acted."""


def check(post: StandingLoop, commit: str | None) -> None:
    """Note the rules as they stand, in the checkout and at `commit`. Raises `NeedsApproval` if those may not run."""
    order = post.order
    found = approved_rules.current(order.spec, order.context.own_agents, post.repo, order.context.cwd, commit)
    post.update(rules=found)
    if order.by_hand or (changed := post.memory.unaccepted(found)) is None:
        return
    if files := [name for name in changed if name != SETTINGS]:
        why = f"{one_line(listed(files))} changed since a person accepted this loop"
    elif changed:
        why = "the flags or the folder are not those that a person accepted this loop with"
    else:
        why = "no one has accepted a run of this spec"
    by_hand = (
        f"Do a tick by hand with `{command(post)} --once`, with the same flags, then look at what it did and "
        "`shearpin accept` it"
    )
    remedy = "Read what changed, then submit the loop again with --retry" if order.batch else by_hand
    raise NeedsApproval(f"{why}, so it may not run unattended. {remedy}")


def accepted_loop(spec: Spec, cwd: Path) -> str:
    """The id of a loop that may run unattended from `cwd`. Raises `NeedsApproval` for one that may not."""
    try:
        repo = Repository.around(cwd)
    except UsageError:
        raise NeedsApproval(
            "a standing loop runs unattended only after you have accepted a run of it. In a clone of one of its "
            "repositories, do `shearpin run -f FILE --once` and `shearpin accept`, and submit it from there"
        ) from None
    book = LoopStore.of(spec, repo.root)
    check(StandingLoop(LoopRequest(spec, RunContext(cwd), by_hand=False), repo, book), None)
    return book.id


def is_trial(post: StandingLoop, tick: Tick) -> bool:
    """Whether the tick did all that the loop would have done, and so stands in for a run."""
    idle = tick.found in ("green", "until", "queue") or (tick.found == "red" and post.repeat.act == "notify")
    wanted = post.order.by_hand and post.memory.unaccepted(post.memory.rules) is not None
    return wanted and idle and tick.outcome == "passed" and not tick.runs


def next_step(post: StandingLoop, tick: Tick) -> str | None:
    """After a tick by hand: how to get from here to running unattended."""
    memory, start = post.memory, f"`{command(post)}`"
    if memory.unaccepted(memory.rules) is None or tick.found in ("error", "stop", "until"):
        return None
    if memory.trial:
        untried = ", though no agent was tried" if post.repeat.act == "agent" else ""
        return f"If that is as it should be{untried}, `shearpin accept {post.book.id}` lets {start} run unattended."
    if any(run.awaits and run.rules == memory.rules for run in memory.runs):
        return f"Once you accept a run of this spec, {start} may run unattended."
    return f"It may not run unattended until you accept a run. `{command(post)} --once` does the next tick."


def accept(book: LoopStore) -> LoopState:
    """Accept the rules of the last tick by hand, which had no work to show."""
    with book.locked():
        if (memory := book.read()) is None:
            raise UsageError(f"{book.id} has not ticked yet; `shearpin run --once` does a tick")
        memory = run_history.caught_up(memory)
        if memory.trial is None and memory.unaccepted(memory.rules) is None:
            raise UsageError(f"{book.id} was already accepted")
        if memory.trial is None:
            awaiting = [run.run for run in memory.runs if run.awaits]
            step = f"review its run {awaiting[-1]}" if awaiting else "do a tick with `shearpin run --once`"
            raise UsageError(f"{book.id} has no tick by hand that found nothing to do; {step}")
        memory = run_history.accepting(memory, memory.trial).model_copy(update={"trial": None})
        book.write(memory)
    return memory


def command(post: StandingLoop) -> str:
    source, cwd = Path(post.order.spec.source or "loop.toml"), post.order.context.cwd.resolve()
    name = str(source.relative_to(cwd) if source.is_relative_to(cwd) else source)
    return "shearpin run" + ("" if name == "loop.toml" else f" -f {shlex.quote(name)}")
