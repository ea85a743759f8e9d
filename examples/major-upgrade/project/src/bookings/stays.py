from datetime import date

from pydantic import BaseModel, Field, validator

from bookings.guests import Guest
from bookings.settings import Settings


class Room(BaseModel):
    number: str = Field(regex=r"^\d{3}$")
    cents_a_night: int = Field(gt=0)


class Stay(BaseModel):
    room: Room
    guests: list[Guest] = Field(min_items=1)
    arrival: date
    nights: int
    note: str | None

    @validator("nights")
    def within_limit(cls, value):
        if not 1 <= value <= Settings().longest_stay:
            raise ValueError("too short or too long a stay")
        return value
