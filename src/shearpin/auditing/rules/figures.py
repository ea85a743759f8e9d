"""These rules review `[measure]`."""

from collections.abc import Iterator

from shearpin.auditing.commands.programs import is_one_of
from shearpin.auditing.context import AuditContext
from shearpin.auditing.results import Fault
from shearpin.core.measuring.spec import PEAK_MEMORY, WALL_TIME

_LOCATION = ("measure", "run")


def find_measure_faults(context: AuditContext) -> Iterator[Fault]:
    spec, measure = context.spec, context.spec.measure
    if measure is None:
        return
    if spec.repeat and measure.target is None:
        message = "the figure has no target, so no tick can tell that it is missed"
        fix = "Give the figure to hold as `target` under `[measure]`."
        yield context.make_fault("no-automatic-check", ("measure",), None, message, fix=fix)
    benchmark = context.get_commands("measure")[0]
    if all(is_one_of(step.call, "echo|printf|true|:") for step in benchmark.steps):
        message = f"{benchmark.label} gives the same figure whatever the files hold"
        fix = "Give `run` a command that exercises the project."
        yield context.make_command_fault("undecidable-goal", benchmark, message, "warning", fix)
    if not context.has_agent:
        return
    if not spec.done and not spec.keep:
        message = "no check says that the work is still right, and doing less is the easiest way to improve a figure"
        fix = 'Add the tests, as in keep = "pytest -q" or --keep "pytest -q".'
        yield context.make_fault("no-boundary", _LOCATION, measure.run, message, "warning", fix)
    if measure.figure not in (None, WALL_TIME, PEAK_MEMORY):
        from shearpin.judging.measuring.benchmark_files import find_benchmark

        files = find_benchmark(spec, context.folder, context.files, str(context.files.root))
        for path in sorted(files.programs - set(files.paths)):
            message = f"the agent may change {path}, which prints the figure"
            fix = "Compute and print the figure in a file of its own, which the agent may not change."
            yield context.make_fault("self-judging", _LOCATION, measure.run, message, "warning", fix)
