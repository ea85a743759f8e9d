"""The one entry of `shearpin run` and `shearpin.run`: the audit's veto, then the kind of loop that the spec is."""

from collections.abc import Callable
from dataclasses import dataclass

from shearpin.auditing.audit import veto
from shearpin.core.errors import UsageError
from shearpin.core.events import Origin
from shearpin.core.findings import Finding
from shearpin.core.spec import Spec
from shearpin.core.summary import EXIT_CODES, Run
from shearpin.loop import lifecycle
from shearpin.loop.context import RunContext
from shearpin.loop.review import notifications
from shearpin.system.process import live_runs


@dataclass(frozen=True)
class LaunchResult:
    result: Run | list[Run]
    """A queue that does not stand gives the list of its runs."""
    exit_code: int
    """130 after Ctrl-C."""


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

    `once` does one tick of a standing loop, which is by hand unless it is `unattended`. `warn` gets the audit's
    warnings. The fleet gives the `name` of the run or standing loop, and its `batch`.
    """
    if unattended and not spec.repeat:
        raise UsageError("--unattended is for a standing loop, and this spec has no [repeat]")
    live_runs.refuse_if_latched()
    for warning in veto(spec, context.cwd):
        warn(warning)
    notifications.require(spec)
    if spec.plan and not spec.plans:
        spec = spec.model_copy(update={"plan": None, "protect": (*spec.protect, *spec.plan.writes)})
    run: Run
    # Each kind is imported only when it is wanted: together they would add a sixth to the start of every run.
    if spec.repeat:
        from shearpin.standing.scheduler import serve
        from shearpin.standing.standing_loop import LoopRequest

        order = LoopRequest(spec, context, once and not unattended, name, batch)
        run = serve(order, once=once)
    elif spec.queue:
        from shearpin.queue import entry_point

        shift = entry_point.work(spec, context)
        context.tell(shift.summary)
        return LaunchResult([folder.look()[1] for folder in shift.runs], shift.exit_code)
    elif spec.plan:
        from shearpin.loop import plan_stages

        run = plan_stages.advance(spec, context).look()[1]
    else:
        run = lifecycle.start(spec, context, origin=Origin(batch=batch), name=name).look()[1]
    return LaunchResult(run, exit_code(run))


def exit_code(run: Run) -> int:
    if run.cause == "ctrl-c":
        return 130
    # A tick that found its loop running had nothing to do.
    return 0 if run.outcome == "running" else EXIT_CODES[run.outcome]
