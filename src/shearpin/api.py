"""What the commands do, for Python callers."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from shearpin.agents.protocol import Agent
from shearpin.auditing.audit import conclude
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
    """Read a spec file. Raises `UsageError`, with the file and line, for one that is wrong."""
    return specfile.load(Path(path), {})


def audit(spec: Spec, *, probe: bool = False, cwd: str | os.PathLike[str] = ".") -> Audit:
    """Review the design of a spec that would run in `cwd`. With `probe`, also try it on a copy."""
    design = AuditContext(spec, Path(cwd).absolute())
    return standalone_judge.probed(design) if probe else conclude(design)


def judge(spec: Spec, *, base: str = "HEAD", cwd: str | os.PathLike[str] = ".") -> Judgement:
    """Judge the working tree around `cwd` against `base`, with the spec's checks and boundaries and no agent."""
    return standalone_judge.inspect(spec, base, Path(cwd).absolute())


def run(
    spec: Spec,
    *,
    agent: Agent | list[Agent] | str | None = None,
    on_event: Callable[[Event], object] | None = None,
    cwd: str | os.PathLike[str] = ".",
    once: bool = False,
) -> Run | list[Run]:
    """Pursue the spec's goal in the repository around `cwd`, and return how the run ended.

    `agent` replaces the spec's: a preset's name, an `Agent` of your own, or a list of your own to fall back
    on. `on_event` is called with each event once it is in the journal; what it raises is ignored. A missed
    goal is a result. An exception, a `ShearpinError`, means that the run could not start or be recorded.
    Ctrl-C stops the run, and is then raised as usual.

    The spec is audited first, and an error is a `UsageError`. A spec with `[repeat]` stands until it ends or,
    with `once`, does one tick. One with `[queue]` alone gives the list of its rows' runs.
    """
    own: Sequence[Agent] = ()
    if isinstance(agent, str):
        named = next((named for named in spec.agent if named.use == agent), AgentSpec(use=agent))
        spec = spec.model_copy(update={"agent": (named,)})
    elif isinstance(agent, list):
        own = agent
    elif agent:
        own = [agent]

    def observe(news: Event | Activity, _: object) -> None:
        if on_event and not isinstance(news, Activity):
            on_event(news)

    launched = launch(spec, RunContext(Path(cwd).absolute(), own, [observe]), once=once)
    if launched.exit_code == 130:
        raise KeyboardInterrupt
    return launched.result
