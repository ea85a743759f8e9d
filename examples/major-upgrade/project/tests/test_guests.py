import pytest
from bookings.guests import Guest
from pydantic import ValidationError


def test_a_guest_is_tidied():
    guest = Guest(name=" Ada ", email="Ada@Example.com", phone="1")
    assert (guest.name, guest.email) == ("Ada", "ada@example.com")


def test_the_phone_is_optional():
    assert Guest(name="Ada", email="ada@example.com").phone is None


def test_an_address_needs_an_at_sign():
    with pytest.raises(ValidationError, match="email"):
        Guest(name="Ada", email="ada", phone="1")
