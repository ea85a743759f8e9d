import pytest
from bookings import api
from pydantic import ValidationError

ADA = {"name": "Ada", "email": "ada@example.com"}
ROOM = {"number": "101", "cents_a_night": 9000}
PAYLOAD = {"room": ROOM, "guests": [ADA], "arrival": "2030-05-01", "nights": 2}


def test_a_quote():
    assert api.quote(api.book(PAYLOAD)) == {"cents": 18_000, "currency": "EUR"}


def test_an_extension():
    assert api.extend(api.book(PAYLOAD), 3).nights == 5


def test_the_guest_list_leaves_out_what_is_unknown():
    assert api.guest_list(api.book(PAYLOAD)) == [ADA]


def test_a_stay_survives_storage():
    stay = api.book(PAYLOAD)
    assert api.restore(api.store(stay)) == stay


@pytest.mark.parametrize(
    ("field", "value"), [("nights", 0), ("nights", 29), ("guests", []), ("room", ROOM | {"number": "1"})]
)
def test_a_bad_booking_is_refused(field, value):
    with pytest.raises(ValidationError, match=field):
        api.book(PAYLOAD | {field: value})
