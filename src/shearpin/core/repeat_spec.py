"""The `[repeat]` table, which makes a loop a standing one."""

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
_CRON = 'write the minute, hour, day, month and weekday, as in "0 2 * * *"'


class Repeat(SettingsTable):
    every: Duration | None = None
    cron: Text | None = None
    timezone: Text | None = None
    confirm: Positive = 1
    until: Text | None = None
    ref: Text | None = None
    act: Literal["agent", "notify"] = "agent"
    max_cost_per_day: Money | None = None
    max_turns_per_day: Positive | None = None

    @property
    def zone(self) -> tzinfo:
        """Of `cron`, and of the day that a budget is for. A loop fills in the machine's before it asks."""
        return ZoneInfo(self.timezone) if self.timezone else UTC

    @field_validator("act", mode="before")
    @classmethod
    def _any_case(cls, written: object) -> object:
        return written.strip().lower() if isinstance(written, str) else written

    @field_validator("cron")
    @classmethod
    def _comes_round(cls, written: str | None) -> str | None:
        if written is None:
            return None
        cron = _NICKNAMES.get(written.strip().lower(), " ".join(written.split()))
        try:
            next(CronSim(cron, datetime(2000, 1, 1)))
        except CronSimError as error:
            raise ValueError(f"{written!r} is not a schedule ({str(error).lower()}); {_CRON}") from None
        except StopIteration:
            raise ValueError(f"{written!r} names a day that never comes") from None
        return cron

    @field_validator("timezone")
    @classmethod
    def _known(cls, written: str | None) -> str | None:
        if written is None:
            return None
        name = written.strip().replace(" ", "_")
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
        advice = f'did you mean "{zones[nearest[0]]}"?' if nearest else 'write one such as "Europe/Paris"'
        raise ValueError(f"{written!r} is not a time zone; {advice}")

    @model_validator(mode="after")
    def _one_clock(self) -> Self:
        if self.every and self.cron:
            raise ValueError("every and cron cannot go together; keep one of them")
        if not self.every and not self.cron:
            raise ValueError('say when it ticks, with every = "15m" or cron = "0 2 * * *"')
        return self
