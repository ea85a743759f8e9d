"""This module is the Python API. Its functions do what the commands of the same names do."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from shearpin.agents.protocol import Agent
from shearpin.auditing.audit import build_audit
from shearpin.auditing.context import AuditContext
from shearpin.auditing.results import Audit
from shearpin.core.events import Activity, Event
from shearpin.core.spec import AgentSpec, Spec
from shearpin.core.summary import Run
from shearpin.core.verdict import Judgement
from shearpin.launch import launch
from shearpin.loop import standalone_judge
from shearpin.loop.context import RunContext
from shearpin.specfile import load as specfile


def load(path: str | os.PathLike[str]) -> Spec:
    """Read a spec file. If the spec is wrong, raise `UsageError` with the file and line."""
    return specfile.load(Path(path), flags={})


def audit(spec: Spec, *, probe: bool = False, cwd: str | os.PathLike[str] = ".") -> Audit:
    """Review the design of a spec that would run in `cwd`. With `probe`, also try it on a copy."""
    context = AuditContext(spec, Path(cwd).absolute())
    if probe:
        return standalone_judge.audit_with_probe(context)
    return build_audit(context)


def judge(spec: Spec, *, base: str = "HEAD", cwd: str | os.PathLike[str] = ".") -> Judgement:
    """Judge the working tree around `cwd` against `base`, with the spec's checks and boundaries and no agent."""
    return standalone_judge.judge_working_tree(spec, base, Path(cwd).absolute())


def run(
    spec: Spec,
    *,
    agent: Agent | list[Agent] | str | None = None,
    on_event: Callable[[Event], object] | None = None,
    cwd: str | os.PathLike[str] = ".",
    once: bool = False,
) -> Run | list[Run]:
    """Pursue the spec's goal in the repository around `cwd`, and return how the run ended.

    `agent` replaces the spec's agent. It is an agent's name, an `Agent` of your own, or a list of your
    own agents to fall back on. `on_event` is called with each event once the event is in the journal, and
    anything that it raises is ignored.

    A missed goal is a result, not an exception. A `ShearpinError` means that the run could not start or
    could not be recorded. The spec is audited first, and an audit error raises `UsageError`. Ctrl-C stops
    the run, and is then raised as usual.

    A spec with `[repeat]` runs as a standing loop until the loop ends. With `once`, it does only one round
    of that loop. A spec with `[queue]` and no `[repeat]` returns a list with the run of each row.
    """
    custom_agents: Sequence[Agent] = ()
    if isinstance(agent, str):
        # If the spec already lists this preset, keep its model and arguments.
        agent_spec = next((entry for entry in spec.agent if entry.use == agent), AgentSpec(use=agent))
        spec = spec.model_copy(update={"agent": (agent_spec,)})
    elif isinstance(agent, list):
        custom_agents = agent
    elif agent:
        custom_agents = [agent]

    def observe(event: Event | Activity, _: object) -> None:
        if on_event and not isinstance(event, Activity):
            on_event(event)

    launch_result = launch(spec, RunContext(Path(cwd).absolute(), custom_agents, [observe]), once=once)
    if launch_result.exit_code == 130:
        # Ctrl-C stopped the run. Now that its end is recorded, pass the interrupt on to the caller.
        raise KeyboardInterrupt
    return launch_result.result
