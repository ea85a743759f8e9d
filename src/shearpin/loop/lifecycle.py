"""Starting and resuming a run: all that must be true before the driver goes, and be undone after it."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from shearpin.agents.choose import choose
from shearpin.agents.protocol import Agent
from shearpin.core import redaction
from shearpin.core.errors import MachineError, UsageError
from shearpin.core.events import AgentInfo, MachineConditions, Origin, Resumed, Started
from shearpin.core.spec import AgentSpec, Budget, Spec
from shearpin.core.state import RunState
from shearpin.core.text import listed
from shearpin.judging import verdict_store
from shearpin.loop import turn_guard
from shearpin.loop.agent_turn import recover_interrupted_turn
from shearpin.loop.context import RunContext
from shearpin.loop.driver import Driver, RunResources, explain, is_disk_full
from shearpin.loop.recorder import Observer, RunRecorder
from shearpin.loop.review.branch import repository
from shearpin.loop.run_folder import RunFolder
from shearpin.loop.stop_signals import Stop, keeper_lease, stoppable
from shearpin.loop.workspace_setup import WorkspaceFactory, check_paths
from shearpin.system.files import remove
from shearpin.system.git.repository import Repository
from shearpin.system.process import live_runs
from shearpin.system.process.keeper import Keeper
from shearpin.system.process.sleep_inhibitor import keep_awake

_LOST_KEY = "its spec holds a key, which is never recorded. Export it in a variable such as MY_API_KEY"


def start(
    spec: Spec,
    context: RunContext,
    *,
    origin: Origin | None = None,
    base: str | None = None,
    leave_out: Sequence[str | Path] = (),
    name: str | None = None,
) -> RunFolder:
    """One run, with no audit. `name` is its id.

    With `base`, a ref or a commit, the run starts there and not from the user's files. The uncommitted state
    of the spec's file, and of the paths in `leave_out` (absolute, or from the root), is no part of the baseline.
    """
    cwd, own = context.cwd, context.own_agents
    if own and len(own) != len(spec.agent):
        spec = spec.model_copy(update={"agent": (spec.agent[0],) * len(own)})
    live_runs.refuse_if_latched()
    repo = Repository.around(cwd)
    subfolder, left_out = repo.subfolder(cwd), [*leave_out, *filter(None, [spec.source])]
    commit = repo.head() if base is None else repo.resolve(base)
    if commit is None:
        raise UsageError(f"there is no commit {base!r} to start from")
    check_paths(spec, repo, subfolder)
    workspaces = WorkspaceFactory.inspect(spec, repo, subfolder)
    sandboxed = workspaces.sandbox is not None
    means = RunResources(own or _choose(spec.agent, cwd, sandboxed), workspaces)
    _refuse_unguardable(spec, means)
    folder = RunFolder.create(name)
    with ExitStack() as stack:
        stack.enter_context(_explained(folder))
        try:
            keeper, stop = stack.enter_context(supervising(folder, repo, origin.loop if origin else None))
            if base:
                baseline = workspaces.store_commit(folder, commit)
            else:
                baseline = workspaces.store_working_tree(folder, commit, left_out)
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
            ledger = stack.enter_context(RunRecorder(folder, context.observers, started))
        except BaseException:
            remove(folder.path)
            raise
        _drive(ledger, means, keeper, stop)
    return folder


def resume(
    folder: RunFolder,
    budget: Callable[[Budget], Budget],
    answer: str | None,
    observers: Sequence[Observer],
    *,
    within_day: Callable[[RunState, Budget], Budget],
) -> RunFolder:
    """Continue a run. `budget` gives its new totals, and `within_day` holds them to its standing loop's day."""
    live_runs.refuse_if_latched()
    with _explained(folder), RunRecorder(folder, observers) as ledger:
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
        workspaces = WorkspaceFactory.inspect(state.spec, repo, state.start.folder)
        sandboxed = workspaces.sandbox is not None
        means = RunResources(_choose([first, *rest], repo.root / state.start.folder, sandboxed), workspaces)
        _refuse_unguardable(state.spec, means)
        live_runs.sweep(folder.id)
        recover_interrupted_turn(ledger)
        totals = within_day(ledger.state, totals)
        live_runs.forget_stop(folder.id)
        verdict_store.forget(folder.verdicts, spare=_still_judged(state) if state.awaits_help else None)
        with supervising(folder, repo) as (keeper, stop):
            answer = answer and ledger.keys.redact(answer)
            ledger.record(Resumed(budget=totals, answer=answer, conditions=_conditions(means)))
            folder.store.exclude(workspaces.survey.apart)
            _drive(ledger, means, keeper, stop)
    return folder


def _still_judged(state: RunState) -> list[str]:
    """The baseline's verdict stays when turns have been kept: they are measured against it."""
    return [state.start.base.tree] if state.snapshot(state.head).tree != state.start.base.tree else []


def _choose(named: Sequence[AgentSpec], cwd: Path, sandboxed: bool) -> list[Agent]:
    """All of them now, so that a fallback that is not installed does not show only in the night."""
    return [choose(spec, os.environ, cwd, sandboxed=sandboxed) for spec in named]


def _refuse_unguardable(spec: Spec, means: RunResources) -> None:
    for agent in means.agents if spec.guard else ():
        turn_guard.endpoints(agent, _agent_variables(means))


def _agent_variables(means: RunResources) -> dict[str, str]:
    """An agent finds the project's own settings from PWD. Its workspace will have a copy of them."""
    plan = means.workspaces.environment
    return {**plan.variables, "PWD": os.path.join(plan.roots[0], plan.folder)}


def _lost_key(spec: Spec) -> bool:
    return redaction.MARK in str(spec.model_dump(exclude={"goal"}))


def _conditions(means: RunResources) -> MachineConditions:
    env = _agent_variables(means)
    agents = tuple(AgentInfo(name=agent.name, billing=agent.billing(env)) for agent in means.agents)
    return MachineConditions(agents=agents, sandboxed=means.workspaces.sandbox is not None)


def _drive(ledger: RunRecorder, means: RunResources, keeper: Keeper, stop: Stop) -> None:
    if _lost_key(ledger.keys.restore(ledger.state.start.spec)):
        ledger.notice(f"This run could not be resumed: {_LOST_KEY}.")
    if means.workspaces.sandbox_warning:
        ledger.notice(means.workspaces.sandbox_warning)
    if means.workspaces.environment.left_out:
        names = listed(means.workspaces.environment.left_out, 5)
        ledger.notice(
            f"Too large to copy to the checkouts: {names}. If a check needs one, name it with --carry."
        )
    with keep_awake():
        Driver(ledger, means, keeper, stop).run()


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
            stack.enter_context(live_runs.on_record(name, str(repo.root), keeper.processes, keeper.marker))
        yield keeper, stop
