from bookings.settings import Settings
from bookings.stays import Stay


def book(payload):
    return Stay.parse_obj(payload)


def extend(stay, nights):
    return stay.copy(update={"nights": stay.nights + nights})


def quote(stay):
    return {"cents": stay.nights * stay.room.cents_a_night, "currency": Settings().currency}


def guest_list(stay):
    return [guest.dict(exclude_none=True) for guest in stay.guests]


def store(stay):
    return stay.json()


def restore(text):
    return Stay.parse_raw(text)
