"""This module starts and resumes runs. It sets up everything that the driver needs, and cleans up afterwards.

The driver (`driver.py`) carries out a run's decisions. The process in which it does so is the run's supervisor.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from shearpin.agents.choose import choose_agent
from shearpin.agents.protocol import Agent
from shearpin.core import redaction
from shearpin.core.errors import MachineError, UsageError
from shearpin.core.events import AgentInfo, Event, MachineConditions, Origin, Resumed, Started
from shearpin.core.spec import AgentSpec, Budget, Spec
from shearpin.core.state import RunState
from shearpin.core.text import format_list
from shearpin.judging import verdict_store
from shearpin.loop import turn_guard
from shearpin.loop.agent_turn import recover_interrupted_turn
from shearpin.loop.context import RunContext
from shearpin.loop.driver import Driver, RunResources
from shearpin.loop.error_text import explain_error, is_disk_full
from shearpin.loop.recorder import Observer, RunRecorder
from shearpin.loop.review.branch import open_repository
from shearpin.loop.run_folder import RunFolder
from shearpin.loop.spec_changes import digest_spec_file, explain_spec_change, list_added_hosts
from shearpin.loop.stop_signals import StopFinder
from shearpin.loop.supervision import supervise
from shearpin.loop.workspace_setup import WorkspaceFactory, check_paths
from shearpin.system.files import remove
from shearpin.system.git.repository import Repository
from shearpin.system.network import refusals
from shearpin.system.process import live_runs
from shearpin.system.process.keeper import Keeper
from shearpin.system.process.sleep_inhibitor import keep_awake


def start(
    spec: Spec,
    context: RunContext,
    *,
    origin: Origin | None = None,
    base: str | None = None,
    leave_out: Sequence[str | Path] = (),
    name: str | None = None,
) -> RunFolder:
    """Do one run to its end, and return its folder. The spec is not audited here. `name` is the run's id.

    The run starts from the user's files or, if `base` is given, from that ref or commit. The baseline leaves out
    uncommitted changes to the spec's file, the goal's file and the paths in `leave_out`. Each of those paths
    is absolute, or relative to the repository's root.
    """
    cwd, custom_agents = context.cwd, context.custom_agents
    origin = origin or Origin()
    if custom_agents and len(custom_agents) != len(spec.agent):
        # Give the spec one entry for each custom agent, because `decide` counts the agents in the spec.
        spec = spec.model_copy(update={"agent": (spec.agent[0],) * len(custom_agents)})
    live_runs.refuse_if_latched()
    repo = Repository.find_enclosing(cwd)
    subfolder = repo.locate_subfolder(cwd)
    goal_file = str(context.goal_file.resolve()) if context.goal_file else None
    leave_out = [*leave_out, *filter(None, (spec.source, goal_file))]
    commit = _resolve_base(repo, base)
    check_paths(spec, repo, subfolder)
    workspaces = WorkspaceFactory.inspect(spec, repo, subfolder)
    sandboxed = workspaces.sandbox is not None
    may_hold_exam = _may_hold_exam(spec, has_custom_agents=bool(custom_agents))
    resources = RunResources(
        custom_agents or _choose_agents(spec.agent, cwd, sandboxed),
        workspaces,
        _choose_examiner(spec, cwd, sandboxed) if may_hold_exam else None,
    )
    _refuse_unguardable(spec, resources)

    folder = RunFolder.create(name)
    with _explain_machine_errors(folder), ExitStack() as stack:
        try:
            keepers, find_stop = stack.enter_context(
                supervise(folder, repo, origin.loop, sandboxed=sandboxed, keeper_count=spec.parallel)
            )
            if base:
                baseline = workspaces.store_commit(folder, commit)
            else:
                baseline = workspaces.store_working_tree(folder, commit, leave_out)
            started = Started(
                run=folder.id,
                spec=spec,
                agent=resources.agents[0].name,
                repo=str(repo.root),
                folder=subfolder,
                base=baseline,
                uncommitted=baseline.commit != commit,
                conditions=_make_conditions(resources),
                origin=origin,
                # Save the command only for a one-off run whose checks a person named. Giving the command
                # again would not simply repeat other runs, such as those of a standing loop or a queue.
                command=tuple(context.command) if origin == Origin() else (),
                goal_file=goal_file,
                source_digest=None if origin.batch else digest_spec_file(spec),
                may_hold_exam=may_hold_exam,
                audit_warnings=tuple(context.audit_warnings),
            )
            recorder = stack.enter_context(RunRecorder(folder, context.observers, started))
        except BaseException:
            remove(folder.path)
            raise
        _drive(recorder, resources, keepers, find_stop)
    return folder


def resume(
    folder: RunFolder,
    budget: Callable[[Budget], Budget],
    answer: str | None,
    observers: Sequence[Observer],
    *,
    cap_to_daily_budget: Callable[[RunState, Budget], Budget],
    request: str | None = None,
    hosts: Sequence[str] = (),
) -> RunFolder:
    """Continue a run to its end, and return its folder.

    `budget` turns the run's old budget into the new one. `cap_to_daily_budget` lowers that to what the day has left, if
    the run belongs to a standing loop. `request` asks for changes, and so also reopens a run that has passed.
    `hosts` are added to the spec's `network`.
    """
    from shearpin.core.resume_flags import format_request_command
    from shearpin.loop.change_requests import make_request

    with _open_again(folder, observers) as recorder:
        state = recorder.state
        if state.end and state.end.outcome == "passed" and request is None:
            raise UsageError(
                f"run {folder.id} passed; `shearpin accept {folder.id}` takes its work, and "
                f"`{format_request_command(state, 'TEXT')}` asks for changes"
            )
        new_budget = budget(state.spec.budget)
        resources = _choose_resources_again(state)
        if added_hosts := list_added_hosts(state, hosts, resources.workspaces.sandbox):
            workspaces = replace(resources.workspaces, spec=state.spec.add_hosts(added_hosts))
            resources = replace(resources, workspaces=workspaces)
            # Forget the hosts that the gate has refused. They have been reported already. The notice about a
            # host depends on `network`, so with the new value each host would be reported a second time.
            remove(refusals.locate_list(folder.path))
        _clear_up_after_last_supervisor(recorder)
        new_budget = cap_to_daily_budget(recorder.state, new_budget)
        if answer:
            answer = recorder.redactor.redact(answer)
        resumed = Resumed(
            budget=new_budget, answer=answer, conditions=_make_conditions(resources), added_hosts=added_hosts
        )
        if request is not None:
            resumed = make_request(recorder, resumed, request)
        _drive_again(recorder, resources, [resumed])
    return folder


def judge_after_consent(
    folder: RunFolder, make_consent: Callable[[RunState], Event], observers: Sequence[Observer]
) -> RunFolder:
    """Record a person's consent, judge the run's work again, and end the run. No agent is called.

    `make_consent` is called once the run is locked, so that it can refuse a run that has changed in the meantime.
    """
    with _open_again(folder, observers) as recorder:
        state = recorder.state
        consent = make_consent(state)
        workspaces = WorkspaceFactory.inspect(state.spec, open_repository(state), state.start.folder)
        conditions = _describe_machine(state.conditions.agents, workspaces)
        _clear_up_after_last_supervisor(recorder)
        resumed = Resumed(budget=state.spec.budget, conditions=conditions)
        _drive_again(recorder, RunResources(agents=(), workspaces=workspaces), [resumed, consent])
    return folder


@contextmanager
def _open_again(folder: RunFolder, observers: Sequence[Observer]) -> Iterator[RunRecorder]:
    """Lock an earlier run and yield its recorder, unless the run cannot go on."""
    live_runs.refuse_if_latched()
    with _explain_machine_errors(folder), RunRecorder(folder, observers) as recorder:
        _refuse_unresumable(folder, recorder.state)
        yield recorder


def _choose_resources_again(state: RunState) -> RunResources:
    repo = open_repository(state)
    workspaces = WorkspaceFactory.inspect(state.spec, repo, state.start.folder)
    sandboxed = workspaces.sandbox is not None
    cwd, examiner = repo.root / state.start.folder, None
    if state.start.may_hold_exam and not state.exam.prepared and not state.turns:
        examiner = _choose_examiner(state.spec, cwd, sandboxed)
    resources = RunResources(_choose_agents(_pin_first_agent(state), cwd, sandboxed), workspaces, examiner)
    _refuse_unguardable(state.spec, resources)
    return resources


def _drive_again(recorder: RunRecorder, resources: RunResources, events: Sequence[Event]) -> None:
    """Record the events that continue a run, of which the first is `Resumed`, and drive the run to its end."""
    repo, sandboxed = open_repository(recorder.state), resources.workspaces.sandbox is not None
    keeper_count = recorder.state.spec.parallel if resources.agents else 1
    with supervise(recorder.folder, repo, sandboxed=sandboxed, keeper_count=keeper_count) as (
        keepers,
        find_stop,
    ):
        for event in events:
            recorder.record(event)
        _exclude_new_environments(recorder.folder, resources.workspaces)
        _drive(recorder, resources, keepers, find_stop)


def _clear_up_after_last_supervisor(recorder: RunRecorder) -> None:
    """Clear up after the process that last drove this run.

    Kill its leftover processes and save any turn that it left unfinished. Then remove any request to stop
    the run, and the cached verdicts that are out of date.
    """
    folder, trees_to_keep = recorder.folder, _list_trees_with_valid_verdicts(recorder.state)
    live_runs.kill_leftovers(folder.id)
    recover_interrupted_turn(recorder)
    live_runs.forget_stop(folder.id)
    verdict_store.forget_verdicts(folder.verdicts, trees_to_keep=trees_to_keep)


def _exclude_new_environments(folder: RunFolder, workspaces: WorkspaceFactory) -> None:
    """Keep out of the snapshots any environment, nested repository or large file that the user has added since the start.

    The new workspaces may get copies of those, which would otherwise look like the agent's work.
    """
    folder.store.exclude(workspaces.tree_status.excluded)


def _may_hold_exam(spec: Spec, has_custom_agents: bool) -> bool:
    """Return True if the run may have an exam.

    An agent object that was passed through the Python API may not know how to act as the examiner. With
    such an agent, there is an exam only if the spec asks for one.
    """
    is_asked_for = spec.exam == "on" or spec.examiner is not None
    return spec.allows_exam and (is_asked_for or not has_custom_agents)


def _choose_examiner(spec: Spec, cwd: Path, sandboxed: bool) -> Agent | None:
    if spec.examiner is None:
        return None
    return choose_agent(spec.examiner, os.environ, cwd, sandboxed=sandboxed)


def _resolve_base(repo: Repository, base: str | None) -> str:
    if base is None:
        return repo.head()
    commit = repo.resolve(base)
    if commit is None:
        raise UsageError(f"there is no commit {base!r} to start from")
    return commit


def _refuse_unresumable(folder: RunFolder, state: RunState) -> None:
    if state.review:
        raise UsageError(f"run {folder.id} was {state.review.review}; start a new run instead")
    if _has_redacted_secret(state.spec):
        raise UsageError(
            f"run {folder.id} cannot be resumed, because its spec contains a secret, and secrets are never saved. "
            "If the secret was in a variable, export that variable again. Otherwise export the secret in a "
            "variable such as MY_API_KEY, and start a new run"
        )


def _pin_first_agent(state: RunState) -> list[AgentSpec]:
    """Return the run's agents, with the first pinned to the agent that the run started with.

    Otherwise an agent that was installed since then might be chosen as the default.
    """
    first, *fallbacks = state.spec.agent
    if not first.command and not first.acp:
        first = first.model_copy(update={"use": state.start.agent})
    return [first, *fallbacks]


def _list_trees_with_valid_verdicts(state: RunState) -> list[str] | None:
    """Return the trees whose cached verdicts survive the resume, or None to keep every usable verdict.

    If the run ended asking for help, a person may have fixed the environment, so the verdicts are out of date.
    The baseline's verdict is still kept once a turn has been kept, because that turn was measured against it.
    """
    if not state.awaits_help:
        return None
    if state.snapshot(state.head).tree == state.start.base.tree:
        return []
    return [state.start.base.tree, state.reference.tree]


def _choose_agents(agent_specs: Sequence[AgentSpec], cwd: Path, sandboxed: bool) -> list[Agent]:
    """Choose every agent now, so that a fallback that is not installed is reported at once and not hours later."""
    return [choose_agent(spec, os.environ, cwd, sandboxed=sandboxed) for spec in agent_specs]


def _refuse_unguardable(spec: Spec, resources: RunResources) -> None:
    """Raise if the spec has `[guard]`, and some agent's traffic cannot be sent through the guard."""
    if not spec.guard:
        return
    for agent in filter(None, (*resources.agents, resources.examiner)):
        turn_guard.resolve_endpoints(agent, _make_agent_env(resources))


def _make_agent_env(resources: RunResources) -> dict[str, str]:
    """Return the variables that an agent will have, before its workspace exists.

    Point PWD at the user's folder, because an agent's adapter finds the project's settings from PWD, and
    the workspace will have a copy of the same settings.
    """
    copy_plan = resources.workspaces.copy_plan
    users_checkout = copy_plan.roots[0]
    return {**copy_plan.variables, "PWD": os.path.join(users_checkout, copy_plan.folder)}


def _has_redacted_secret(spec: Spec) -> bool:
    """Return True if a setting holds a `[redacted]` label in place of a secret. A label in the goal does no harm."""
    return redaction.LABEL_PREFIX in str(spec.model_dump(exclude={"goal"}))


def _make_conditions(resources: RunResources) -> MachineConditions:
    env = _make_agent_env(resources)
    agents = tuple(AgentInfo(name=agent.name, billing=agent.billing(env)) for agent in resources.agents)
    return _describe_machine(agents, resources.workspaces)


def _describe_machine(agents: tuple[AgentInfo, ...], workspaces: WorkspaceFactory) -> MachineConditions:
    if workspaces.sandbox is None:
        return MachineConditions(agents=agents)
    return MachineConditions(agents=agents, sandboxed=True, sandbox_program=workspaces.sandbox.kind)


def _drive(
    recorder: RunRecorder, resources: RunResources, keepers: Sequence[Keeper], find_stop: StopFinder
) -> None:
    """Record the warnings about this run's setup, and then run the driver."""
    # Put the secrets back into the stored spec, as `resume` would. If a `[redacted]` label remains, no
    # environment variable contains that secret, so `resume` could not recover it.
    if _has_redacted_secret(recorder.redactor.restore(recorder.state.start.spec)):
        recorder.notice(
            "The spec contains a secret. Secrets are never saved, so you will not be able to resume this run. "
            "Export the secret in a variable such as MY_API_KEY."
        )
    if warning := explain_spec_change(recorder.state):
        recorder.notice(warning)
    if resources.workspaces.sandbox_warning:
        recorder.notice(resources.workspaces.sandbox_warning)
    if resources.workspaces.copy_plan.left_out:
        names = format_list(resources.workspaces.copy_plan.left_out, 5)
        recorder.notice(
            f"Too large to copy to the checkouts: {names}. If a check needs one, name it with --carry."
        )
    with keep_awake():
        Driver(recorder, resources, keepers, find_stop).run()


@contextmanager
def _explain_machine_errors(folder: RunFolder) -> Iterator[None]:
    """Reword an error that could not even be written to the journal, such as a full disk."""
    try:
        yield
    except (OSError, MachineError) as error:
        message = explain_error(error)
        if is_disk_full(error) and folder.journal.exists():
            message += f". `shearpin resume {folder.id}` continues the run"
        raise MachineError(message) from error
