from bookings.settings import Settings


def test_the_defaults():
    assert (Settings().currency, Settings().longest_stay) == ("EUR", 28)


def test_the_environment_overrides_them(monkeypatch):
    monkeypatch.setenv("BOOKINGS_LONGEST_STAY", "7")
    assert Settings().longest_stay == 7
