"""This module calls the examiner in a temporary workspace, which is deleted so that the builder cannot read
it.

The exam is hidden tests that one agent, the examiner, writes for another, the builder, which works on the
goal.
"""

import os
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from shearpin.agents.protocol import Agent
from shearpin.core.decisions.kinds import CallExaminer
from shearpin.core.errors import Interrupted, MachineError
from shearpin.core.events import ExaminerEnded, ExaminerStarted
from shearpin.core.goal.status import is_feature
from shearpin.core.text import one_line, tail
from shearpin.judging.diff import Diff
from shearpin.judging.exam.collection import collect_exam
from shearpin.judging.file_roles import FileRoles
from shearpin.loop import agent_process, exchange_folder
from shearpin.loop.call_recorder import SingleCallRecorder
from shearpin.loop.exam.examiner_prompt import build_prompt
from shearpin.loop.recorder import RunRecorder
from shearpin.loop.run_folder import NOTES_LIMIT
from shearpin.loop.workspace_setup import WorkspaceFactory
from shearpin.system.decoding import decode
from shearpin.system.files import read_untrusted, remove
from shearpin.system.git.snapshot_store import SnapshotStore
from shearpin.system.git.stored_tree import StoredTree
from shearpin.system.known_agents import KNOWN_AGENTS
from shearpin.system.process.keeper import Keeper
from shearpin.system.sandbox import Sandbox
from shearpin.system.sandbox.mounts import resolve_path
from shearpin.system.workspace import temp_dirs
from shearpin.system.workspace.workspace import Workspace


@dataclass(frozen=True)
class Examiner:
    agent: Agent
    role: temp_dirs.Role
    """The name of the examiner's workspace, and what the jobs in it may see."""


def call_examiner(
    recorder: RunRecorder,
    factory: WorkspaceFactory,
    keeper: Keeper,
    examiner: Examiner,
    decision: CallExaminer,
) -> None:
    """Have the examiner write its tests on the baseline, save them in the run's folder, and record the call."""
    folder, state = recorder.folder, recorder.state
    # The examiner gets a store of its own, because the builder can read every object in the run's store.
    store = SnapshotStore(folder.path / "examiner.git")
    try:
        _copy_store(folder.store, store)
        recorder.show_activity("making the examiner's checkout")
        sandbox = _keep_transcripts_private(factory)
        workspace = Workspace(folder.path, examiner.role, store, factory.copy_plan, keeper, sandbox)
        workspace.build(state.start.base)
        if failure := workspace.set_up(state.spec.setup, state.spec.budget.check_timeout):
            _, output = failure
            raise MachineError(
                f"`setup` failed in the examiner's workspace: {one_line(tail(output, 300), 300)}"
            )
        _run_examiner(recorder, workspace, examiner.agent, decision)
    finally:
        temp_dirs.discard(folder.path, examiner.role.name)
        remove(store.path)


def _run_examiner(recorder: RunRecorder, workspace: Workspace, agent: Agent, decision: CallExaminer) -> None:
    folder, state, store = recorder.folder, recorder.state, workspace.checkout.store
    turn = exchange_folder.start_exchange(recorder, workspace, role="examiner", number=0, decision=decision)
    baseline = StoredTree(store, state.start.base.tree)
    prompt = build_prompt(state, decision.timeout, turn.notes, baseline)
    exchange_folder.write_prompt(recorder, turn, prompt, folder.get_examiner_file("prompt.md"))
    start = ExaminerStarted(agent=decision.agent, name=agent.name, billing=agent.billing(turn.env))
    agent_exit = agent_process.run_agent(
        recorder, agent, workspace, turn, decision.timeout, SingleCallRecorder(recorder, start)
    )
    folder.get_examiner_file("output.log").write_bytes(agent_exit.output)

    result = workspace.checkout.take_snapshot("The exam")
    diff = Diff(baseline, StoredTree(store, result.snapshot.tree))
    roles = FileRoles(workspace.folder, baseline=(), references=())
    exam = collect_exam(diff, roles.is_test_side)
    if is_feature(state):
        notes = read_untrusted(turn.notes, NOTES_LIMIT) or b""
        exam = exam.model_copy(update={"interface": recorder.redactor.redact(decode(notes))})
    # Save the exam before recording `ExaminerEnded`. A resumed run that finds this event expects the exam to
    # exist.
    exam.save(folder.exam)
    has_changes = bool(result.changes)
    end = agent_process.complete_end_event(recorder, ExaminerEnded(), agent_exit, has_changes)
    recorder.record(end)
    agent_process.record_warnings(recorder, agent, workspace, agent_exit, has_changes)
    if workspace.advice:
        recorder.notice(workspace.advice)
    if end.ending == "stopped":
        raise Interrupted


def _copy_store(original: SnapshotStore, copy: SnapshotStore) -> None:
    """Copy the run's store, to which no turn has added anything yet. Objects never change, so they are hard-linked."""

    def link_or_copy(source: str, target: str) -> None:
        if "objects" in Path(source).relative_to(original.path).parts:
            os.link(source, target)
        else:
            shutil.copy2(source, target)

    remove(copy.path)
    shutil.copytree(original.path, copy.path, copy_function=link_or_copy)


def _keep_transcripts_private(factory: WorkspaceFactory) -> Sandbox | None:
    """Return the run's sandbox without any `writable` entry for an agent's own folder, which holds its transcripts."""
    sandbox = factory.sandbox
    if sandbox is None:
        return None
    variables = factory.copy_plan.variables
    agent_folders = [
        resolve_path(path) for agent in KNOWN_AGENTS.values() for path in agent.locate_folders(variables)
    ]
    writable = [path for path in sandbox.writable if not any(map(path.is_relative_to, agent_folders))]
    return replace(sandbox, writable=tuple(writable))
