"""This module defines `Spec`, the settings of a loop, and most of its tables.

Specs are stored in journals. So never tighten a validator, and declare a new key with `omitted_by_default`. The key
is then not stored while it has its default, and an older release can still read the journal.
"""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    SerializerFunctionWrapHandler,
    ValidationInfo,
    field_validator,
    model_serializer,
    model_validator,
)

from shearpin.core.guard_spec import RunGuard
from shearpin.core.measuring.spec import SEARCH_PATIENCE, Measure
from shearpin.core.record import omitted_by_default
from shearpin.core.repeat_spec import Repeat
from shearpin.core.review_spec import Review
from shearpin.core.spec_fields import (
    Duration,
    Money,
    NetworkEntries,
    Positive,
    SettingsTable,
    Share,
    Switch,
    Text,
    Texts,
    validate_text,
    wrap_single_value,
)

MAX_PARALLEL = 32
QUEUE_GOAL = "Make the check of each open row of the queue pass."
"""The goal of a spec with `[queue]` that gives none."""
WATCH_GOAL = "Tell a person when the checks fail."
"""The goal of a spec with `act = "notify"` that gives none."""


def _validate_coverage_target(value: object) -> object:
    if value == "baseline":
        return value
    if isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value <= 100:
        return value
    raise ValueError(f'must be a percentage from 0 to 100, or "baseline", not {value!r}')


class AgentSpec(SettingsTable):
    """With no `use`, `command` or `acp`, the agent is the one that is installed."""

    use: Text | None = None
    """The name of a known agent, such as "claude", or "builtin"."""
    model: Text | None = None
    args: Texts = ()
    command: Text | None = None
    """A shell command to run as the agent."""
    acp: Text | None = None
    """The command that starts an Agent Client Protocol agent."""
    base_url: Text | None = None

    @model_validator(mode="before")
    @classmethod
    def _expand_name(cls, value: object) -> object:
        if isinstance(value, str):
            return {"use": value}
        return value

    @model_validator(mode="after")
    def _require_one_kind(self) -> Self:
        if self.command and (self.use or self.model or self.args):
            raise ValueError("a command (--agent-cmd) cannot go with use, model or args (--agent, --model)")
        if self.acp and (self.use or self.command):
            raise ValueError("acp cannot go with use or command (--agent, --agent-cmd)")
        if self.base_url and self.use != "builtin":
            raise ValueError('base_url is for the built-in agent; add use = "builtin"')
        return self


class Check(SettingsTable):
    run: str = ""
    changed: Text | None = None
    """In place of `run`: a path that must be changed too, once a turn has changed any file."""
    hidden: Text | None = None
    """The path of held-out tests, which the agent cannot see."""
    matches: Text | None = None
    """The path of a reference for the command's output. A number in the output may differ by `tolerance`."""
    tolerance: Annotated[float, Field(strict=True, ge=0, allow_inf_nan=False)] | None = None
    count: Text | None = None
    """A regular expression that reads the distance from the output."""
    junit: Text | None = None
    sarif: Text | None = None
    """`junit` and `sarif` are the paths of reports in those formats that the command writes."""
    coverage: Text | None = None
    """The path of a coverage report that the command writes. The total must reach `at_least`."""
    at_least: Annotated[float | Literal["baseline"], BeforeValidator(_validate_coverage_target)] | None = None
    at_most: Literal["baseline"] | None = omitted_by_default(None)
    """For a `keep` check: the failures that it had at the baseline are allowed, and no others."""

    @property
    def label(self) -> str:
        return self.run or f"changed {self.changed}"

    @model_validator(mode="before")
    @classmethod
    def _expand_command(cls, value: object) -> object:
        if isinstance(value, str):
            return {"run": value}
        return value

    @field_validator("run")
    @classmethod
    def _validate_command(cls, command: str) -> str:
        if not command:
            # A `changed` check has no command.
            return command
        return validate_text(command)

    @field_validator("count")
    @classmethod
    def _validate_pattern(cls, pattern: str | None) -> str | None:
        try:
            re.compile(pattern or "")
        except (re.error, OverflowError, RecursionError) as error:
            raise ValueError(f"is not a regular expression: {error}") from None
        return pattern

    @model_validator(mode="after")
    def _validate_combination(self) -> Self:
        if self.changed and self.model_dump(exclude_defaults=True).keys() != {"changed"}:
            raise ValueError("changed is a check by itself, and takes no other key")
        if not self.run and not self.changed:
            raise ValueError("a check needs a command to run, which may not be empty")
        if self.tolerance is not None and not self.matches:
            raise ValueError('tolerance needs matches = "PATH", the reference to compare the output with')
        if "{hidden}" in self.run and not self.hidden:
            raise ValueError('{hidden} needs hidden = "PATH", the held-out tests')
        if self.at_least is not None and not self.coverage:
            raise ValueError('at_least needs coverage = "PATH", the report that the command writes')
        return self


class Budget(SettingsTable):
    """Durations are in seconds, and costs in USD."""

    max_turns: Positive = 25
    max_time: Duration = 2 * 3600.0
    max_cost: Money = 20.0
    max_tokens: Positive | None = None
    turn_timeout: Duration = 20 * 60.0
    check_timeout: Duration = 10 * 60.0
    patience: Positive = 3
    """The number of turns in a row without progress before a person is called."""
    allow_overage: Switch = False
    """If true, the agent may go on with paid credits when its subscription's quota is spent."""
    reserve: Share | None = None
    """The share of a subscription's quota to leave unused."""
    slack: Annotated[int, Field(strict=True, ge=0)] = 0
    """The number of turns that may be worse than the best before they are all reverted."""

    @property
    def cost_is_explicit(self) -> bool:
        """True if the user set `max_cost`.

        A limit that the user set always applies. The default limit applies neither to a subscription nor
        to an agent whose cost is unknown.
        """
        return "max_cost" in self.model_fields_set

    @model_serializer(mode="wrap")
    def _keep_default_cost_implicit(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """Leave out `max_cost` unless the user set it, so that `cost_is_explicit` survives being stored and loaded."""
        return {key: value for key, value in dump(self).items() if key != "max_cost" or self.cost_is_explicit}


def _raise_default_patience(budget: object) -> object:
    if isinstance(budget, Budget) and "patience" not in budget.model_fields_set:
        return budget.model_copy(update={"patience": SEARCH_PATIENCE})
    if isinstance(budget, dict):
        return {"patience": SEARCH_PATIENCE, **budget}
    return budget


class Queue(SettingsTable):
    file: Text


class Plan(SettingsTable):
    writes: Annotated[Texts, Field(min_length=1)] = ("PLAN.md", "tests/acceptance/")
    """The only paths that the planning run may write."""
    agent: AgentSpec | None = None
    """The agent that plans. By default it is the agent that builds."""


class Spec(SettingsTable):
    # `queue` comes first, because the validator of `repeat` reads it.
    queue: Queue | None = None
    plan: Plan | None = None
    goal: Text
    done: Annotated[tuple[Check, ...], BeforeValidator(wrap_single_value)]
    """Checks that pass once the goal is met. A spec may have none: see `lacks_check`."""
    agent: Annotated[tuple[AgentSpec, ...], BeforeValidator(wrap_single_value), Field(min_length=1)] = Field(
        default_factory=lambda: (AgentSpec(),)
    )
    """The first agent takes the turns. The run falls back on the others, in order."""
    parallel: Annotated[int, Field(strict=True, ge=1, le=MAX_PARALLEL)] = omitted_by_default(1)
    """The most attempts, or calls of an agent at the same time, in one turn."""
    exam: Literal["auto", "on", "off"] = omitted_by_default("auto")
    """Whether a second agent writes hidden tests from the goal. `core/decide.py` says when "auto" does."""
    examiner: AgentSpec | None = omitted_by_default(None)
    """The agent that writes the exam. By default it is the agent that builds."""
    sandbox: Literal["auto", "on", "off"] = "auto"
    writable: Texts = ()
    """Further paths that a sandboxed process may write."""
    network: NetworkEntries | None = omitted_by_default(None)
    """The only hosts that a sandboxed process may reach, besides an agent's model service. None leaves all open."""
    setup: Text | None = None
    """A command that runs in a workspace at the start, and again when a manifest or a lock file changes."""
    carry: Texts = ()
    """Git-ignored files that the checks need, and that are too large to be copied to a workspace by default.
    """
    context: Texts = ()
    """Documents that the agent is told to read."""
    protect: Texts = ()
    """Paths that may not change."""
    only: Texts = ()
    """If not empty, the only paths that may change."""
    unlock: Texts = ()
    """Existing tests or check settings that may change."""
    forbid: Texts = ()
    """Constructs that may not be added to the code."""
    keep: Annotated[tuple[Check, ...], BeforeValidator(wrap_single_value)] = ()
    """Checks that must hold after every turn."""
    measure: Measure | None = omitted_by_default(None)
    """A number to improve. The checks then only decide which turns are measured."""
    budget: Budget = Field(default_factory=Budget)
    repeat: Repeat | None = None
    guard: RunGuard | None = None
    review: Review = Field(default_factory=Review)
    waive: dict[str, Text] = {}
    """The reason for each audit rule that is waived."""
    source: str | None = None
    """The absolute path of the file that the spec was read from. It is not a key of that file."""

    @property
    def is_planning(self) -> bool:
        """True for a planning run. Such a run may write only a plan and its tests, so its checks are meant to fail."""
        return self.plan is not None and self.only == self.plan.writes

    @property
    def lacks_check(self) -> bool:
        """True if the spec has no check that could judge the work.

        A queue needs none, because its rows have their own checks. A spec with a planning run needs none,
        because that run finds the test runner. A spec with no `done` check is otherwise a feature or a
        refactor. Those need a person at their end, so they are not enough for a standing loop.
        """
        if self.done or self.measure or self.queue or self.needs_planning_run:
            return False
        return bool(self.repeat) or not (self.keep or self.needs_project_checks)

    @property
    def needs_project_checks(self) -> bool:
        """True if the spec names no check and asks for an exam, so that the project's own checks must be found."""
        names_work = self.done or self.keep or self.measure or self.queue or self.plan or self.repeat
        return not names_work and self.exam == "on"

    @property
    def allows_exam(self) -> bool:
        """False if the spec rules out an exam, or if its agent is a command that may not know how to write an exam's
        hidden tests.
        """
        if self.exam == "off" or self.is_planning:
            return False
        return self.exam == "on" or bool(self.examiner) or not any(agent.command for agent in self.agent)

    @property
    def needs_planning_run(self) -> bool:
        """True if the spec asks for a planning run and then a build.

        Planning needs a person to review the plan, so a queue or a standing loop never plans. There,
        `[plan]` only protects the plan's files.
        """
        return self.plan is not None and not (self.queue or self.repeat)

    @model_validator(mode="before")
    @classmethod
    def _fill_optional_keys(cls, value: object) -> object:
        """Supply `done` if there is none, and `goal` for the kinds of spec that need not have one."""
        if not isinstance(value, dict):
            return value
        value = {"done": (), **value}
        if value.get("measure") is not None:
            value["budget"] = _raise_default_patience(value.get("budget", {}))
        if value.get("queue") is not None:
            return {"goal": QUEUE_GOAL, **value}
        repeat = value.get("repeat")
        if isinstance(repeat, dict) and str(repeat.get("act")).strip().lower() == "notify":
            return {"goal": WATCH_GOAL, **value}
        return value

    @field_validator("done")
    @classmethod
    def _validate_done(cls, checks: tuple[Check, ...]) -> tuple[Check, ...]:
        if any(check.at_most for check in checks):
            raise ValueError("at_most is for [[keep]]; a done check must pass")
        return checks

    def add_hosts(self, hosts: tuple[str, ...]) -> "Spec":
        """Return the spec with more entries in `network`. An open network stays open."""
        if self.network is None:
            return self
        return self.model_copy(update={"network": (*self.network, *hosts)})

    @field_validator("network")
    @classmethod
    def _require_sandbox(
        cls, network: tuple[str, ...] | None, info: ValidationInfo
    ) -> tuple[str, ...] | None:
        if network is not None and info.data.get("sandbox") == "off":
            raise ValueError('needs the sandbox, so it cannot go with sandbox = "off"; remove one of them')
        return network

    @field_validator("measure")
    @classmethod
    def _refuse_measure_of_many_runs(cls, measure: Measure | None, info: ValidationInfo) -> Measure | None:
        if measure and (info.data.get("queue") or info.data.get("plan")):
            raise ValueError("cannot go with [queue] or [plan]; improve a figure in a run of its own")
        return measure

    @field_validator("repeat")
    @classmethod
    def _refuse_notify_with_queue(cls, repeat: Repeat | None, info: ValidationInfo) -> Repeat | None:
        if repeat and repeat.act == "notify" and info.data.get("queue"):
            raise ValueError('act = "notify" cannot go with [queue], whose rows are for an agent')
        return repeat
