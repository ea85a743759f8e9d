"""The `[repeat]` table, which makes a loop a standing one."""

from typing import Literal

from shearpin.core.fields import Duration, Money, Positive, Table, Text


class Repeat(Table):
    every: Duration | None = None
    cron: Text | None = None
    timezone: Text | None = None
    confirm: Positive = 1
    until: Text | None = None
    ref: Text | None = None
    act: Literal["agent", "notify"] = "agent"
    max_cost_per_day: Money | None = None
    max_turns_per_day: Positive | None = None
