"""This module sets up the workspaces for `[measure]`, and takes a run's pairs of benchmark samples.

No agent of the run can disturb a measurement. The driver does one thing at a time, so it first waits for
all of a turn's attempts, and the keepers kill every process that the agents started.
"""

from __future__ import annotations

import shlex
import time
from pathlib import Path
from typing import TYPE_CHECKING

from shearpin.core.attempts.candidates import focus_on, get_candidate
from shearpin.core.decisions.kinds import TakePair
from shearpin.core.events import CandidateMeasured, Noticed, PairMeasured, SampleFailed, Snapshot
from shearpin.core.spec import Spec
from shearpin.core.text import format_list
from shearpin.judging.boundaries.config import load_boundary_config
from shearpin.loop.recorder import RunRecorder
from shearpin.loop.run_folder import RunFolder
from shearpin.loop.workspace_setup import WorkspaceFactory
from shearpin.system.git.stored_tree import StoredTree
from shearpin.system.process.keeper import Keeper
from shearpin.system.workspace import temp_dirs
from shearpin.system.workspace.workspace import Workspace

if TYPE_CHECKING:
    from shearpin.judging.measuring.sampler import Sampler

_ROLE_PREFIX = "measure-"
_ACTIVITIES = {
    "baseline": "measuring the baseline against itself",
    "held-out": "trying the held-out workload",
    "turn": "measuring the turn against the best",
    "target": "testing the target",
    "final": "measuring the baseline against the best",
}


def make_sampler(
    spec: Spec, factory: WorkspaceFactory, folder: RunFolder, keeper: Keeper, base: Snapshot
) -> Sampler:
    assert spec.measure
    root, subfolder = factory.repo.root, factory.copy_plan.folder
    hidden_paths, hidden_copy = list_hidden_paths(spec, root / subfolder), None
    if hidden := spec.measure.hidden:
        folder.verdicts.mkdir(exist_ok=True)
        hidden_copy = load_boundary_config(spec, root, subfolder, folder.verdicts / "facts").input_files[
            hidden
        ]

    def make_workspace(name: str) -> tuple[Workspace, Path]:
        role = temp_dirs.Role(f"{_ROLE_PREFIX}{name}", trusted=False, hidden=hidden_paths)
        storage = temp_dirs.create(folder.path, f"{role.name}-saved", root)
        return factory.make_workspace(folder, role, keeper), storage / "files"

    from shearpin.judging.measuring.benchmark_files import find_benchmark

    benchmark = find_benchmark(spec, subfolder, StoredTree(folder.store, base.tree), str(root))
    from shearpin.judging.measuring.sampler import Sampler

    return Sampler(spec, make_workspace, benchmark.reads_clock, hidden_copy)


def list_hidden_paths(spec: Spec, cwd: Path) -> list[Path]:
    """Return the path of `measure.hidden`, the benchmark's input that the agent must not see, if there is
    one.

    A sandbox hides this path from the agent and from the code that the agent wrote.
    """
    if spec.measure and spec.measure.hidden:
        return [cwd / Path(spec.measure.hidden).expanduser()]
    return []


def announce_benchmark(recorder: RunRecorder, paths: list[str]) -> None:
    if paths:
        recorder.notice(
            f"The benchmark and its data may not change: {format_list(paths, 6)}. If one of these is what the agent "
            f"should improve, pass a flag such as --unlock {shlex.quote(paths[0])}. To add a file, use --protect."
        )


def discard_workspaces(folder: RunFolder) -> None:
    for role in temp_dirs.list_leftovers(folder.path):
        if role.startswith(_ROLE_PREFIX):
            temp_dirs.discard(folder.path, role)


def take_pair(recorder: RunRecorder, sampler: Sampler, decision: TakePair) -> None:
    """Take one pair, and record it or its failure."""
    state, stage, turn = recorder.state, decision.stage, decision.turn
    if decision.attempts:
        state = focus_on(state, get_candidate(state.steps[turn], decision.attempts))
    earlier, at_baseline = state.measure.get_pairs(stage, turn), state.measure.get_pairs("baseline", 0)
    recorder.show_activity(f"{_ACTIVITIES[stage]}, pair {len(earlier) + 1}")
    is_held_out = stage in ("held-out", "final") and bool(state.spec.measure and state.spec.measure.held_out)
    baseline = at_baseline[0].old if at_baseline else None
    sampler.deadline = time.monotonic() + decision.timeout

    def record(event: PairMeasured | SampleFailed) -> None:
        recorder.record(
            CandidateMeasured(attempts=decision.attempts, event=event) if decision.attempts else event
        )

    from shearpin.judging.measuring.sampler import SampleError, SampleOutOfTime

    try:
        pair = sampler.take_pair(
            state.snapshot(decision.against), state.snapshot(turn), earlier, baseline, is_held_out
        )
    except SampleOutOfTime:
        # Bypass `recorder.notice`, which drops a repeated message. `decide` learns the time only from events,
        # so without a new event it would not see that the time has run out.
        recorder.record(Noticed(message="The time ran out during a pair of samples, which was dropped."))
    except SampleError as error:
        record(SampleFailed(stage=stage, turn=turn, side=error.side, problem=error.problem))
    else:
        record(PairMeasured(stage=stage, turn=turn, pair=pair))
