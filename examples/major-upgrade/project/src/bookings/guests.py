from pydantic import BaseModel, Field, validator


class Guest(BaseModel):
    name: str
    email: str = Field(regex=r"^[^@ ]+@[^@ ]+$")
    phone: str | None

    class Config:
        anystr_strip_whitespace = True

    @validator("email")
    def lower_case(cls, value):
        return value.lower()
