"""This module is the entry point of both `shearpin run` and `shearpin.run`.

It audits the spec, and then starts the kind of loop that the spec describes: a standing loop, a queue, a
plan and its build, or a one-off loop.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

from shearpin.auditing.audit import enforce_audit, make_stored_warnings
from shearpin.core.errors import UsageError
from shearpin.core.events import Origin
from shearpin.core.findings import Finding
from shearpin.core.spec import Spec
from shearpin.core.summary import EXIT_CODES, Run
from shearpin.loop import lifecycle
from shearpin.loop.context import RunContext
from shearpin.loop.review import notifications
from shearpin.loop.run_folder import RunFolder
from shearpin.system.process import live_runs


@dataclass(frozen=True)
class LaunchResult:
    result: Run | list[Run]
    """The run or, for a queue without `[repeat]`, the list of its runs."""
    exit_code: int
    """The exit code of the command, which is 130 after Ctrl-C."""


def launch(
    spec: Spec,
    context: RunContext,
    *,
    once: bool = False,
    unattended: bool = False,
    name: str | None = None,
    batch: str | None = None,
    warn: Callable[[Finding], None] = lambda _: None,
) -> LaunchResult:
    """Audit a spec, then run it.

    `once` does one tick of a standing loop. A person is taken to be present for that tick, unless
    `unattended` is set. `warn` receives the audit's warnings. The fleet passes `name`, the id of the run
    or standing loop, and `batch`.
    """
    if unattended and not spec.repeat:
        raise UsageError("--unattended is for a standing loop, and this spec has no [repeat]")
    live_runs.refuse_if_latched()
    origin = Origin(batch=batch, found_checks=spec.needs_project_checks)
    if spec.needs_project_checks:
        from shearpin.loop.project_checks import add_project_checks

        spec = add_project_checks(spec, context.cwd)
    warnings = enforce_audit(spec, context.cwd)
    for warning in warnings:
        warn(warning)
    context = replace(context, audit_warnings=make_stored_warnings(warnings, spec, context.cwd))
    # Fail now if the spec asks for notifications and Apprise, the library that sends them, is not installed.
    notifications.require_apprise(spec)
    if spec.plan and not spec.needs_planning_run:
        # A queue or a standing loop never plans, so `[plan]` only protects the plan's files.
        spec = spec.model_copy(update={"plan": None, "protect": (*spec.protect, *spec.plan.writes)})
    run: Run
    # Import each kind of loop only when it is needed. Together they would add a sixth to the start-up time of
    # a run.
    if spec.repeat:
        from shearpin.standing.scheduler import run_standing_loop
        from shearpin.standing.standing_loop import LoopRequest

        request = LoopRequest(spec, context, by_hand=once and not unattended, name=name, batch=batch)
        run = run_standing_loop(request, once=once)
    elif spec.queue:
        from shearpin.queue import entry_point

        pass_result = entry_point.work_through_queue(spec, context)
        context.print_line(pass_result.summary)
        return LaunchResult([_load_run(folder) for folder in pass_result.runs], pass_result.exit_code)
    elif spec.plan:
        from shearpin.loop.plan import stages as plan_stages

        run = _load_run(plan_stages.run_next_stage(spec, context))
    else:
        run = _load_run(lifecycle.start(spec, context, origin=origin, name=name))
    return LaunchResult(run, choose_exit_code(run))


def _load_run(folder: RunFolder) -> Run:
    _state, run = folder.load_status()
    return run


def choose_exit_code(run: Run) -> int:
    if run.cause == "ctrl-c":
        return 130
    if run.outcome == "running":
        # This tick found that its standing loop was already running, so it had nothing to do.
        return 0
    return EXIT_CODES[run.outcome]
