"""Plan, build, judge: a run that writes acceptance tests and, once a person accepts them, one that meets them."""

from collections.abc import Sequence
from pathlib import Path

from shearpin.agents.protocol import Agent
from shearpin.core.errors import UsageError
from shearpin.core.spec import Spec
from shearpin.loop.ledger import Observer
from shearpin.loop.runs import RunFolder


def advance(spec: Spec, cwd: Path, own: Sequence[Agent] | None, observers: Sequence[Observer]) -> RunFolder:
    """Do the run that is due, and return it. While a plan awaits a person nothing is due: that run is returned.

    `spec.done` may be empty, and the project's test runner is then the check.
    """
    raise UsageError("[plan] cannot be run yet")
