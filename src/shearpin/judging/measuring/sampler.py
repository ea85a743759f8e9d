"""This module takes pairs of samples. Each side of a pair has a workspace of its own, in which no agent has worked.

A sample is one run of the benchmark, and its figure is the number that it gives. A pair is one sample
each of an old and a new snapshot. A job is a command that runs in a workspace.
"""

import math
import secrets
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from shearpin.core.durations import format_duration
from shearpin.core.errors import Interrupted
from shearpin.core.events import Snapshot
from shearpin.core.measuring.records import Calibration, Pair, Sample, Side
from shearpin.core.measuring.spec import JSON_PATH, Measure
from shearpin.core.spec import Spec
from shearpin.core.text import one_line, strip_controls, tail
from shearpin.judging.checks import build_caches, hidden_tests
from shearpin.judging.measuring import known_tools
from shearpin.judging.measuring.clean_state import CleanState
from shearpin.judging.measuring.figures import BenchmarkRun, NoFigure, SampleReader
from shearpin.judging.patterns.pattern_search import PatternSearch
from shearpin.system.files import remove
from shearpin.system.process.keeper import JobExit
from shearpin.system.process.output_capture import OutputCapture
from shearpin.system.sandbox.advice import START_ERROR_PREFIXES
from shearpin.system.workspace.workspace import OUTPUT_LIMIT, Workspace

_TIMER = Path(__file__).resolve().with_name("timer.py")
_MAX_SEED = 2**31 - 1
"""Every common random number generator takes a seed up to this."""


class SampleError(Exception):
    """One side of a pair gave no figure. `problem` has no subject, as in "exited with status 1"."""

    def __init__(self, side: Side, problem: str) -> None:
        super().__init__(problem)
        self.side, self.problem = side, problem


class SampleOutOfTime(Exception):
    """The deadline passed during a sample, which therefore says nothing."""


class BenchmarkWorkspace:
    """Runs the benchmark on one snapshot at a time, always from the same clean state."""

    def __init__(self, spec: Spec, measure: Measure, workspace: Workspace, storage: Path) -> None:
        self._spec, self._measure, self.workspace = spec, measure, workspace
        self._clean_state = CleanState(workspace.temp_dir, storage)
        self._env = build_caches.disable_caches(workspace.env)
        if not workspace.has_private_folders:
            self._env["TMPDIR"] = str(workspace.temp_dir / "tmp")
        self.tree: str | None = None
        """The tree that the workspace is built for."""

    def load(self, snapshot: Snapshot, deadline: float) -> None:
        """Bring the workspace to the clean state of a snapshot. Raise `NoFigure` if that cannot be built."""
        if self.tree == snapshot.tree and self._clean_state.restore():
            return
        self.tree, workspace, timeout = None, self.workspace, self._spec.budget.check_timeout
        workspace.rebuild(snapshot)
        (workspace.temp_dir / "tmp").mkdir()
        if failure := workspace.set_up(self._spec.setup, timeout):
            raise NoFigure(f"could not run, because `setup` {self._describe_failure(*failure)}")
        # Run a job even if there is nothing to build. The sandbox creates its folders during the first job,
        # and they must be part of the clean state. The shell's `:` does nothing.
        build = self._measure.prepare or known_tools.suggest_build(self._measure.run) or ":"
        job_exit, output = workspace.run_shell(build, timeout, self._env, lambda: time.monotonic() > deadline)
        if job_exit.kill_reason == "cancelled":
            raise SampleOutOfTime
        if job_exit.status != 0:
            problem = self._describe_failure(job_exit, output)
            raise NoFigure(f"could not run, because `{one_line(build, 60)}` {problem}")
        self._clean_state.record()
        self.tree = snapshot.tree

    def run(self, command: str, seed: int, deadline: float) -> BenchmarkRun | None:
        """Run a command once. Return None if this process was suspended meanwhile, which spoils the sample."""
        workspace = self.workspace
        self._remove_old_reports()
        stdout, stderr = OutputCapture(OUTPUT_LIMIT), OutputCapture(OUTPUT_LIMIT)
        job_exit = workspace.keeper.run(
            workspace.confine([sys.executable, "-IS", str(_TIMER), workspace.localise_paths(command)]),
            cwd=workspace.cwd,
            env=self._env | {"SHEARPIN_SEED": str(seed)},
            timeout=self._spec.budget.check_timeout,
            stdout=stdout,
            stderr=stderr,
            cancel=lambda: time.monotonic() > deadline,
        )
        workspace.record_refusals()
        if job_exit.kill_reason == "cancelled":
            raise SampleOutOfTime
        if job_exit.kill_reason == "stopped":
            raise Interrupted
        if job_exit.kill_reason == "lost":
            return None
        workspace.require_gate_survived(job_exit)
        if stderr.text().startswith(START_ERROR_PREFIXES):
            workspace.diagnose(stderr.text())
        # The last line of standard error is from `timer.py`.
        errors, _, timing = stderr.text().removesuffix("\n").rpartition("\n")
        output, errors = self._clean_text(stdout.text()), self._clean_text(errors)
        if job_exit.status != 0:
            workspace.diagnose(f"{errors}\n{output}")
            raise NoFigure(self._describe_failure(job_exit, f"{output}\n{errors}"))
        try:
            seconds, peak_bytes = timing.split()
            return BenchmarkRun(output, errors, float(seconds), int(peak_bytes), workspace.cwd)
        except ValueError:
            raise NoFigure("left a process behind that went on printing") from None

    def _remove_old_reports(self) -> None:
        """Remove any JSON file that a figure is read from, because the snapshot could hold a forged one."""
        for source in (self._measure.figure, self._measure.second):
            path = JSON_PATH.fullmatch(source or "")
            if path and path["file"]:
                report = self.workspace.cwd / path["file"]
                if report.parent.resolve().is_relative_to(self.workspace.root) and not report.is_dir():
                    remove(report)

    def _clean_text(self, text: str) -> str:
        """Remove control codes and the workspace's path, which differs between the sides of a pair."""
        return (
            strip_controls(text)
            .replace(f"{self.workspace.cwd}/", "")
            .replace(str(self.workspace.temp_dir), "")
        )

    def _describe_failure(self, job_exit: JobExit, output: str) -> str:
        if job_exit.kill_reason:
            return f"did not finish within check_timeout ({format_duration(self._spec.budget.check_timeout)})"
        last_words = one_line(
            tail(self.workspace.redactor.redact(self._clean_text(output)).strip(), 300), 300
        )
        return f"exited with status {job_exit.status}: {last_words}".removesuffix(": ")


class Sampler:
    def __init__(
        self,
        spec: Spec,
        make_workspace: Callable[[str], tuple[Workspace, Path]],
        reads_clock: bool,
        hidden_files: Path | None,
    ) -> None:
        """`make_workspace` takes a name, and returns an empty workspace and a folder that its jobs cannot reach."""
        assert spec.measure
        self._measure, self._hidden_files = spec.measure, hidden_files
        # The names have the same length, because even the length of a path can change a program's speed.
        self._places = [BenchmarkWorkspace(spec, spec.measure, *make_workspace(name)) for name in ("a", "b")]
        self.workspaces = [place.workspace for place in self._places]
        search = PatternSearch(
            self.workspaces[0].keeper, self.workspaces[0].temp_dir, spec.budget.check_timeout
        )
        self._reader = SampleReader(spec.measure, search, reads_clock)
        self.deadline = math.inf
        """The time, by the monotonic clock, after which a sample raises `SampleOutOfTime`."""

    def take_pair(
        self,
        old: Snapshot,
        new: Snapshot,
        earlier: Sequence[Pair],
        baseline: Sample | Calibration | None,
        is_held_out: bool = False,
    ) -> Pair:
        """Measure both snapshots on one fresh seed, or raise `SampleError`.

        `earlier` has the pairs of this comparison so far, and `baseline` has the source and units, once known.
        """
        # If the previous new side was kept, it is now the old side. Swap the workspaces, so that it need not
        # be built again.
        if self._places[1].tree == old.tree != self._places[0].tree:
            self._places.reverse()
        sides: dict[Side, tuple[BenchmarkWorkspace, Snapshot]] = {
            "old": (self._places[0], old),
            "new": (self._places[1], new),
        }
        seed, order = _draw_seed(), _draw_order(earlier)
        side: Side = "old"
        try:
            warmup_seed = _draw_seed()
            for side in order:
                self._warm_up(*sides[side], warmup_seed)
            began, samples = time.monotonic(), {}
            for side in order:
                run = self._run_benchmark(*sides[side], seed, is_held_out)
                samples[side] = self._reader.read(run, baseline)
                baseline = baseline or samples[side]
        except NoFigure as error:
            raise SampleError(side, self.workspaces[0].redactor.redact(str(error))) from None
        seconds = round(time.monotonic() - began, 3)
        return Pair(seed=seed, first=order[0], old=samples["old"], new=samples["new"], seconds=seconds)

    def _warm_up(self, place: BenchmarkWorkspace, snapshot: Snapshot, seed: int) -> None:
        """Build a snapshot that is new to the workspace, and take the samples that the spec wants discarded."""
        if place.tree == snapshot.tree:
            return
        place.load(snapshot, self.deadline)
        for _ in range(self._measure.warmup):
            place.run(self._measure.run, seed, self.deadline)
            place.load(snapshot, self.deadline)

    def _run_benchmark(
        self, place: BenchmarkWorkspace, snapshot: Snapshot, seed: int, is_held_out: bool
    ) -> BenchmarkRun:
        run = None
        while run is None:
            place.load(snapshot, self.deadline)
            command = self._measure.run
            if is_held_out and self._measure.held_out:
                command = self._measure.held_out
            workload: AbstractContextManager[str] = nullcontext(command)
            if is_held_out and self._hidden_files:
                workload = hidden_tests.copy_into_checkout(self._hidden_files, place.workspace.cwd, command)
            with workload as full_command:
                run = place.run(full_command, seed, self.deadline)
        return run


def _draw_seed() -> int:
    return 1 + secrets.randbelow(_MAX_SEED)


def _draw_order(earlier: Sequence[Pair]) -> tuple[Side, Side]:
    """Choose at random which side runs first, but never the same side three times in a row.

    Running first may itself make a side faster or slower.
    """
    orders: list[tuple[Side, Side]] = [("old", "new"), ("new", "old")]
    latest = [pair.first for pair in earlier[-2:]]
    return secrets.choice([order for order in orders if latest != [order[0]] * 2])
