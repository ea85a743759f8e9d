from pydantic import BaseSettings


class Settings(BaseSettings):
    currency: str = "EUR"
    longest_stay: int = 28

    class Config:
        env_prefix = "BOOKINGS_"
