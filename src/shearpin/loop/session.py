"""Starting and resuming a run: all that must be true before the driver goes, and be undone after it."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path

from shearpin.agents.choose import choose
from shearpin.agents.protocol import Agent
from shearpin.core import redaction
from shearpin.core.errors import MachineError, UsageError
from shearpin.core.events import Conditions, Hired, Origin, Resumed, Snapshot, Started
from shearpin.core.spec import AgentSpec, Budget, Spec
from shearpin.core.state import State
from shearpin.core.text import listed
from shearpin.judging import records, terms
from shearpin.loop import guarding
from shearpin.loop.driver import Driver, Means, explain, is_disk_full
from shearpin.loop.handover import repository
from shearpin.loop.ledger import Ledger, Observer
from shearpin.loop.runs import RunFolder
from shearpin.loop.standing.tracking import within_day
from shearpin.loop.supervision import Stop, keeper_lease, stoppable
from shearpin.loop.turns import salvage
from shearpin.system import areas, environment, home, sandbox, stopping
from shearpin.system.awake import keep_awake
from shearpin.system.files import remove
from shearpin.system.keeper import Keeper
from shearpin.system.repository import Repository, Survey
from shearpin.system.store import Store

_LOST_KEY = "its spec holds a key, which is never recorded. Export it in a variable such as MY_API_KEY"


def start(
    spec: Spec,
    cwd: Path,
    own: Sequence[Agent] | None,
    observers: Sequence[Observer],
    *,
    origin: Origin | None = None,
    base: str | None = None,
    leave_out: Sequence[str | Path] = (),
    name: str | None = None,
) -> RunFolder:
    """One run, with no audit. `own` are the caller's agents, which replace the spec's, and `name` its id.

    With `base`, a ref or a commit, the run starts there and not from the user's files. The uncommitted state
    of the spec's file, and of the paths in `leave_out` (absolute, or from the root), is no part of the baseline.
    """
    if own and len(own) != len(spec.agent):
        spec = spec.model_copy(update={"agent": (spec.agent[0],) * len(own)})
    stopping.refuse_if_latched()
    repo = Repository.around(cwd)
    subfolder, left_out = repo.subfolder(cwd), [*leave_out, *filter(None, [spec.source])]
    commit = repo.head() if base is None else repo.resolve(base)
    if commit is None:
        raise UsageError(f"there is no commit {base!r} to start from")
    check_paths(spec, repo, subfolder)
    survey = repo.survey()
    plan = environment.plan(repo, survey, subfolder, spec)
    box, unconfined = sandbox.choose(spec, repo, plan)
    means = Means(own or _choose(spec.agent, cwd, box is not None), plan, box)
    _refuse_unguardable(spec, means)
    folder = RunFolder.create(name)
    with ExitStack() as stack:
        stack.enter_context(_explained(folder))
        try:
            keeper, stop = stack.enter_context(supervising(folder, repo, origin.loop if origin else None))
            store = Store.create(folder.store.path, repo)
            baseline = (
                baseline_at(store, repo, survey, commit)
                if base
                else store.take_baseline(repo, survey, commit, left_out)
            )
            started = Started(
                run=folder.id,
                spec=spec,
                agent=means.agents[0].name,
                repo=str(repo.root),
                folder=subfolder,
                base=baseline,
                uncommitted=baseline.commit != commit,
                conditions=_conditions(means),
                origin=origin or Origin(),
            )
            ledger = stack.enter_context(Ledger(folder, observers, started))
        except BaseException:
            remove(folder.path)
            raise
        _drive(ledger, means, survey, unconfined, keeper, stop)
    return folder


def resume(
    folder: RunFolder,
    budget: Callable[[Budget], Budget],
    answer: str | None,
    observers: Sequence[Observer],
) -> RunFolder:
    stopping.refuse_if_latched()
    with _explained(folder), Ledger(folder, observers) as ledger:
        state = ledger.state
        if state.review:
            raise UsageError(f"run {folder.id} was {state.review.review}; start a new run instead")
        if state.end and state.end.outcome == "passed":
            raise UsageError(f"run {folder.id} passed; `shearpin accept {folder.id}` takes its work")
        if _lost_key(state.spec):
            raise UsageError(f"run {folder.id} cannot be resumed: {_LOST_KEY}")
        totals, repo, (first, *rest) = budget(state.spec.budget), repository(state), state.spec.agent
        # The same agent as before, even if another has been installed since.
        first = first if first.command or first.acp else first.model_copy(update={"use": state.start.agent})
        survey = repo.survey()
        plan = environment.plan(repo, survey, state.start.folder, state.spec)
        box, unconfined = sandbox.choose(state.spec, repo, plan)
        means = Means(_choose([first, *rest], repo.root / state.start.folder, box is not None), plan, box)
        _refuse_unguardable(state.spec, means)
        stopping.sweep(folder.id)
        salvage(ledger)
        totals = within_day(ledger.state, totals)
        stopping.forget_stop(folder.id)
        records.forget(folder.verdicts, spare=_still_judged(state) if state.awaits_help else None)
        with supervising(folder, repo) as (keeper, stop):
            answer = answer and ledger.keys.redact(answer)
            ledger.record(Resumed(budget=totals, answer=answer, conditions=_conditions(means)))
            _drive(ledger, means, survey, unconfined, keeper, stop)
    return folder


def baseline_at(store: Store, repo: Repository, survey: Survey, commit: str) -> Snapshot:
    """A commit as the baseline, with none of the user's uncommitted work."""
    if not store.git.text("rev-parse", "--quiet", "--verify", f"{commit}^{{commit}}", ok=(0, 1)):
        # The clone of a shallow repository has only what its branches lead to.
        store.git("fetch", "--quiet", "--no-tags", "--update-shallow", "--", repo.root, commit)
    return store.take_baseline(repo, replace(survey, changed=[], removed=[], submodules=[]), commit)


def _still_judged(state: State) -> list[str]:
    """The baseline's verdict stays when turns have been kept: they are measured against it."""
    return [state.start.base.tree] if state.snapshot(state.head).tree != state.start.base.tree else []


def _choose(named: Sequence[AgentSpec], cwd: Path, sandboxed: bool) -> list[Agent]:
    """All of them now, so that a fallback that is not installed does not show only in the night."""
    return [choose(spec, os.environ, cwd, sandboxed=sandboxed) for spec in named]


def _refuse_unguardable(spec: Spec, means: Means) -> None:
    for agent in means.agents if spec.guard else ():
        guarding.endpoints(agent, _agent_variables(means))


def _agent_variables(means: Means) -> dict[str, str]:
    """An agent finds the project's own settings from PWD. Its workspace will have a copy of them."""
    return {**means.plan.variables, "PWD": os.path.join(means.plan.roots[0], means.plan.folder)}


def _lost_key(spec: Spec) -> bool:
    return redaction.MARK in str(spec.model_dump(exclude={"goal"}))


def _conditions(means: Means) -> Conditions:
    env = _agent_variables(means)
    agents = tuple(Hired(name=agent.name, billing=agent.billing(env)) for agent in means.agents)
    return Conditions(agents=agents, sandboxed=means.sandbox is not None)


def _drive(
    ledger: Ledger, means: Means, survey: Survey, unconfined: str | None, keeper: Keeper, stop: Stop
) -> None:
    ledger.folder.store.exclude(survey.apart)
    if _lost_key(ledger.keys.restore(ledger.state.start.spec)):
        ledger.notice(f"This run could not be resumed: {_LOST_KEY}.")
    if unconfined:
        ledger.notice(unconfined)
    if means.plan.left_out:
        names = listed(means.plan.left_out, 5)
        ledger.notice(
            f"Too large to copy to the checkouts: {names}. If a check needs one, name it with --carry."
        )
    with keep_awake():
        Driver(ledger, means, keeper, stop).run()


def check_paths(spec: Spec, repo: Repository, subfolder: str) -> None:
    if Path(home.home()).resolve().is_relative_to(repo.root):
        raise UsageError(
            f"Shearpin's state, {home.home()}, is in this repository; set SHEARPIN_HOME outside it"
        )
    areas.base(repo.root)
    terms.vet(spec, repo.root, subfolder)
    for document in spec.context:
        if not os.path.exists(repo.root / subfolder / document):
            raise UsageError(f"context: there is no {document!r} in {repo.root / subfolder}")


@contextmanager
def _explained(folder: RunFolder) -> Iterator[None]:
    """For an error that could not even be recorded."""
    try:
        yield
    except (OSError, MachineError) as error:
        message = explain(error)
        if is_disk_full(error) and folder.journal.exists():
            message += f". `shearpin resume {folder.id}` continues the run"
        raise MachineError(message) from error


@contextmanager
def supervising(
    folder: RunFolder, repo: Repository, loop: str | None = None
) -> Iterator[tuple[Keeper, Stop]]:
    """A keeper, a record by which `stop` finds it, and signals turned into a stop. Stopping `loop` stops it too."""
    names = [folder.id, *filter(None, [loop])]
    with (
        stoppable(names) as stop,
        ExitStack() as stack,
        closing(Keeper(stop, keeper_lease.get())) as keeper,
    ):
        for name in names:
            stack.enter_context(stopping.on_record(name, str(repo.root), keeper.processes, keeper.marker))
        yield keeper, stop
