"""This module defines the `[repeat]` table, which turns a one-off loop into a standing loop."""

import difflib
from datetime import UTC, datetime, tzinfo
from typing import Literal, Self
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError
from pydantic import field_validator, model_validator

from shearpin.core.spec_fields import Duration, Money, Positive, SettingsTable, Text

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_CRON_ADVICE = 'write the minute, hour, day, month and weekday, as in "0 2 * * *"'


class Repeat(SettingsTable):
    every: Duration | None = None
    cron: Text | None = None
    timezone: Text | None = None
    confirm: Positive = 1
    """The number of failing ticks, or rounds, in a row before the loop acts."""
    until: Text | None = None
    """A command that ends the loop when it passes."""
    ref: Text | None = None
    """The git ref to judge. The default is `HEAD`."""
    act: Literal["agent", "notify"] = "agent"
    """What the loop does when the checks fail: start a run, or only notify a person."""
    max_cost_per_day: Money | None = None
    max_turns_per_day: Positive | None = None

    @property
    def zone(self) -> tzinfo:
        """The time zone of `cron` and of the daily budget.

        The fallback to UTC rarely applies, because a running loop fills in `timezone` with the machine's zone.
        """
        if self.timezone:
            return ZoneInfo(self.timezone)
        return UTC

    @field_validator("act", mode="before")
    @classmethod
    def _normalise_act(cls, value: object) -> object:
        if isinstance(value, str):
            return value.strip().lower()
        return value

    @field_validator("cron")
    @classmethod
    def _validate_cron(cls, value: str | None) -> str | None:
        if value is None:
            return None
        cron = _NICKNAMES.get(value.strip().lower(), " ".join(value.split()))
        try:
            # Test the schedule by asking for its first time after an arbitrary date.
            next(CronSim(cron, datetime(2000, 1, 1)))
        except CronSimError as error:
            raise ValueError(f"{value!r} is not a schedule ({str(error).lower()}); {_CRON_ADVICE}") from None
        except StopIteration:
            raise ValueError(f"{value!r} names a day that never comes") from None
        return cron

    @field_validator("timezone")
    @classmethod
    def _validate_timezone(cls, value: str | None) -> str | None:
        if value is None:
            return None
        name = value.strip().replace(" ", "_")
        try:
            return ZoneInfo(name).key
        except (KeyError, ValueError, OSError):
            zones = {zone.lower(): zone for zone in sorted(available_timezones())}
        if name.lower() in zones:
            return zones[name.lower()]
        if not zones:
            raise ValueError("this machine has no time zone database; install the tzdata package")
        cities = [zone for zone in zones if zone.endswith(f"/{name.lower()}")]
        nearest = cities or difflib.get_close_matches(name.lower(), zones, n=1, cutoff=0.8)
        advice = 'write one such as "Europe/Paris"'
        if nearest:
            advice = f'did you mean "{zones[nearest[0]]}"?'
        raise ValueError(f"{value!r} is not a time zone; {advice}")

    @model_validator(mode="after")
    def _require_every_or_cron(self) -> Self:
        if self.every and self.cron:
            raise ValueError("every and cron cannot go together; keep one of them")
        if not self.every and not self.cron:
            raise ValueError('say when it ticks, with every = "15m" or cron = "0 2 * * *"')
        return self
