"""A spec describes a loop.

Specs are stored in journals. Declare a new key with `omitted_by_default`, and never tighten a validator.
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
from pydantic_core import PydanticKnownError

from shearpin.core.guard_spec import RunGuard
from shearpin.core.record import omitted_by_default
from shearpin.core.repeat_spec import Repeat
from shearpin.core.review_spec import Review
from shearpin.core.spec_fields import (
    Duration,
    Money,
    Positive,
    SettingsTable,
    Share,
    Switch,
    Text,
    Texts,
    one_or_many,
    usable,
)

QUEUE_GOAL = "Make the check of each open row of the queue pass."
"""The goal of a spec with `[queue]` that gives none."""
WATCH_GOAL = "Tell a person when the checks fail."
"""That of one with `act = "notify"`."""
FOR_AUDIT = "for the audit"
"""The context of validation in which a spec may lack a check, since the audit has a rule for that."""


def _target(value: object) -> object:
    if value == "baseline" or (
        isinstance(value, int | float) and type(value) is not bool and 0 <= value <= 100
    ):
        return value
    raise ValueError(f'must be a percentage from 0 to 100, or "baseline", not {value!r}')


class AgentSpec(SettingsTable):
    """With no `use`, `command` or `acp`, the agent is the one that is installed."""

    use: Text | None = None
    model: Text | None = None
    args: Texts = ()
    command: Text | None = None
    acp: Text | None = None
    base_url: Text | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: object) -> object:
        return {"use": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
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
    hidden: Text | None = None
    matches: Text | None = None
    tolerance: Annotated[float, Field(strict=True, ge=0, allow_inf_nan=False)] | None = None
    count: Text | None = None
    junit: Text | None = None
    sarif: Text | None = None
    coverage: Text | None = None
    at_least: Annotated[float | Literal["baseline"], BeforeValidator(_target)] | None = None
    at_most: Literal["baseline"] | None = omitted_by_default(None)
    """For a `keep` check: the failures that it had at the baseline are allowed, and no others."""

    @property
    def label(self) -> str:
        return self.run or f"changed {self.changed}"

    @model_validator(mode="before")
    @classmethod
    def _from_command(cls, value: object) -> object:
        return {"run": value} if isinstance(value, str) else value

    @field_validator("run")
    @classmethod
    def _not_blank(cls, command: str) -> str:
        return command and usable(command)

    @field_validator("count")
    @classmethod
    def _compiles(cls, pattern: str | None) -> str | None:
        try:
            re.compile(pattern or "")
        except (re.error, OverflowError, RecursionError) as error:
            raise ValueError(f"is not a regular expression: {error}") from None
        return pattern

    @model_validator(mode="after")
    def _coherent(self) -> Self:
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
    allow_overage: Switch = False
    reserve: Share | None = None
    slack: Annotated[int, Field(strict=True, ge=0)] = 0

    @property
    def cost_is_explicit(self) -> bool:
        """The default binds neither a subscription nor an agent whose cost is unknown. The user's does."""
        return "max_cost" in self.model_fields_set

    @model_serializer(mode="wrap")
    def _keep_default_cost_implicit(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {key: value for key, value in dump(self).items() if key != "max_cost" or self.cost_is_explicit}


class Queue(SettingsTable):
    file: Text


class Plan(SettingsTable):
    writes: Annotated[Texts, Field(min_length=1)] = ("PLAN.md", "tests/acceptance/")
    """All that the planning run may write."""
    agent: AgentSpec | None = None
    """The planner. By default, the agent that builds."""


class Spec(SettingsTable):
    # These two come first, because `done` is validated in their light.
    queue: Queue | None = None
    plan: Plan | None = None
    goal: Text
    done: Annotated[tuple[Check, ...], BeforeValidator(one_or_many)]
    """Empty only with `queue`, whose rows have checks, or `plan`, which finds the test runner. Never in a run."""
    agent: Annotated[tuple[AgentSpec, ...], BeforeValidator(one_or_many), Field(min_length=1)] = Field(
        default_factory=lambda: (AgentSpec(),)
    )
    """The first takes the turns. The others are fallen back on, in order."""
    sandbox: Literal["auto", "on", "off"] = "auto"
    writable: Texts = ()
    setup: Text | None = None
    carry: Texts = ()
    context: Texts = ()
    protect: Texts = ()
    only: Texts = ()
    unlock: Texts = ()
    forbid: Texts = ()
    keep: Annotated[tuple[Check, ...], BeforeValidator(one_or_many)] = ()
    budget: Budget = Field(default_factory=Budget)
    repeat: Repeat | None = None
    guard: RunGuard | None = None
    review: Review = Field(default_factory=Review)
    waive: dict[str, Text] = {}
    """The reason for each audit rule that is waived."""
    source: str | None = None
    """The absolute path of the file that it was read from. Not a key of that file."""

    @property
    def is_planning(self) -> bool:
        """It may write a plan and nothing else, so its checks are there to fail."""
        return self.plan is not None and self.only == self.plan.writes

    @property
    def lacks_check(self) -> bool:
        return not (self.done or self.queue or self.plans)

    @property
    def plans(self) -> bool:
        """A plan is built once, with a person at hand. In a queue or a standing loop, it is only protected."""
        return self.plan is not None and not (self.queue or self.repeat)

    @model_validator(mode="before")
    @classmethod
    def _without_what_it_has_no_use_for(cls, value: object, info: ValidationInfo) -> object:
        if not isinstance(value, dict):
            return value
        if value.get("queue") is not None:
            return {"goal": QUEUE_GOAL, "done": (), **value}
        if (
            isinstance(repeat := value.get("repeat"), dict)
            and str(repeat.get("act")).strip().lower() == "notify"
        ):
            value = {"goal": WATCH_GOAL, **value}
        return {"done": (), **value} if value.get("plan") is not None or info.context == FOR_AUDIT else value

    @field_validator("done")
    @classmethod
    def _some(cls, checks: tuple[Check, ...], info: ValidationInfo) -> tuple[Check, ...]:
        if not (checks or info.data.get("queue") or info.data.get("plan") or info.context == FOR_AUDIT):
            raise PydanticKnownError("missing")
        if any(check.at_most for check in checks):
            raise ValueError("at_most is for [[keep]]; a done check must pass")
        return checks

    @field_validator("repeat")
    @classmethod
    def _acts_on_a_queue(cls, repeat: Repeat | None, info: ValidationInfo) -> Repeat | None:
        if repeat and repeat.act == "notify" and info.data.get("queue"):
            raise ValueError('act = "notify" cannot go with [queue], whose rows are for an agent')
        return repeat
